//! Whom a container runs as, by the image's own `/etc/passwd` and `/etc/group`.

use std::io::Read;
use std::path::Path;

use super::tree::Tree;
use crate::container::{ContainerSpec, Id, Identity};
use crate::error::{Error, Result};

const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_HOME_BYTES: usize = 4096;

pub fn identify(root: &Tree, spec: &ContainerSpec) -> Result<Identity> {
    let read = |path: &str| {
        let mut bytes = Vec::new();
        if let Ok(file) = root.open_file(Path::new(path), false) {
            _ = file.take(MAX_FILE_BYTES).read_to_end(&mut bytes);
        }
        String::from_utf8_lossy(&bytes).into_owned()
    };
    let identity = look_up(&spec.user, spec.group.as_ref(), &read("/etc/passwd"), || read("/etc/group"))?;
    if spec.refuses_root && identity.user == 0 {
        let cause =
            "it has runAsNonRoot, and would run as root; set securityContext.runAsUser to another user";
        return Err(Error(cause.into()));
    }
    Ok(identity)
}

fn look_up(user: &Id, group: Option<&Id>, users: &str, groups: impl FnOnce() -> String) -> Result<Identity> {
    let account = find(users, user);
    let field = |index: usize| account.as_ref().and_then(|(_, fields)| fields.get(index).copied());
    let group = match group {
        Some(group) => number(group, find(&groups(), group).map(|it| it.0), "group", "group", "runAsGroup"),
        None => Ok(field(3).and_then(|number| number.parse().ok()).unwrap_or(0)),
    };
    let home = field(5).filter(|home| (1..=MAX_HOME_BYTES).contains(&home.len())).unwrap_or("/").to_owned();
    let user = number(user, account.map(|it| it.0), "user", "passwd", "runAsUser")?;
    Ok(Identity { user, group: group?, home })
}

/// Both files have a name in the first field of a line, and its number in the third.
fn find<'a>(file: &'a str, id: &Id) -> Option<(u32, Vec<&'a str>)> {
    file.lines().find_map(|line| {
        let fields: Vec<_> = line.split(':').collect();
        let number = fields.get(2)?.parse().ok()?;
        let is_wanted = match id {
            Id::Number(wanted) => *wanted == number,
            Id::Name(wanted) => wanted == fields[0],
        };
        is_wanted.then_some((number, fields))
    })
}

fn number(id: &Id, listed: Option<u32>, what: &str, file: &str, field: &str) -> Result<u32> {
    match id {
        Id::Number(number) => Ok(*number),
        Id::Name(name) => listed.ok_or_else(|| {
            Error(format!(
                "the image runs as the {what} \"{name:.64}\", which its /etc/{file} does not list; \
                 set securityContext.{field}"
            ))
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const USERS: &str = "# note\nroot:x:0:0::/root:/bin/sh\nbroken\napp:x:1000:50::/home/app:/bin/sh\n";

    fn identity(user: Id, group: Option<Id>) -> Result<(u32, u32, String)> {
        let found = look_up(&user, group.as_ref(), USERS, || "staff:x:60:\n".into())?;
        Ok((found.user, found.group, found.home))
    }

    #[test]
    fn a_listed_user_brings_its_group_and_home_by_name_or_number() {
        for user in [Id::Name("app".into()), Id::Number(1000)] {
            assert_eq!(identity(user.clone(), None).unwrap(), (1000, 50, "/home/app".into()));
            assert_eq!(identity(user, Some(Id::Name("staff".into()))).unwrap().1, 60);
        }
    }

    #[test]
    fn a_number_need_not_be_listed_but_a_name_must() {
        assert_eq!(identity(Id::Number(2020), None).unwrap(), (2020, 0, "/".into()));
        assert!(identity(Id::Name("web".into()), None).unwrap_err().0.contains("runAsUser"));
        assert!(identity(Id::Number(0), Some(Id::Name("web".into()))).unwrap_err().0.contains("runAsGroup"));
    }
}
