//! The words for a container that has ended. Pure.

use hearth_model::{Failure, Reason};

/// What programs name when a change of user or owner fails, and what the kernel then says.
const CHANGES_OF_USER: [&str; 11] = [
    "setuid",
    "setgid",
    "setgroups",
    "initgroups",
    "setresuid",
    "setresgid",
    "chown",
    "changing ownership",
    "failed switching to",
    "set groups",
    "change group",
];
const REFUSALS: [&str; 2] = ["invalid argument", "not permitted"];

/// Why a container's root cannot change its user or a file's owner.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    OneUser,
    DroppedCapabilities,
}

impl Obstacle {
    pub fn of(user: u32, has_other_users: bool, capabilities: &[String]) -> Option<Self> {
        let is_able =
            ["CHOWN", "SETUID", "SETGID"].iter().all(|it| capabilities.iter().any(|held| held == it));
        match (user, has_other_users, is_able) {
            (0, false, _) => Some(Self::OneUser),
            (0, true, false) => Some(Self::DroppedCapabilities),
            _ => None,
        }
    }
}

/// `what` happened. The container's own message stands in for its output.
pub fn ending(
    reason: Reason,
    what: &str,
    message: &str,
    output: &str,
    obstacle: Option<Obstacle>,
) -> Failure {
    let is_refused_change = |line: &str| {
        CHANGES_OF_USER.iter().any(|it| line.contains(it)) && REFUSALS.iter().any(|it| line.contains(it))
    };
    let hint = match obstacle.filter(|_| output.to_lowercase().lines().any(is_refused_change)) {
        Some(Obstacle::OneUser) => {
            ". It seems to change its user or a file's owner, and a container here has only one user; set \
             securityContext.runAsUser to the one that it wants"
        }
        Some(Obstacle::DroppedCapabilities) => {
            ". It seems to change its user or a file's owner, which securityContext.capabilities.drop forbids; \
             leave it CHOWN, SETUID and SETGID, or set securityContext.runAsUser to the user that it wants"
        }
        None => "",
    };
    match message.trim_end() {
        "" => Failure::new(reason, format!("{what}{hint}")).with_output(output),
        message => Failure::new(reason, format!("{what}{hint}\n{message}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refused_change_of_user_gets_a_remedy_only_under_root() {
        let output = "nginx: [emerg] chown(\"/var/cache/nginx\", 101) failed (22: Invalid argument)\n";
        let ending = |what, message, output, obstacle| {
            ending(Reason::InstanceExited, what, message, output, obstacle).detail
        };
        let (all, one_user) =
            (hearth_model::Container::CAPABILITIES.map(str::to_owned), Some(Obstacle::OneUser));
        assert_eq!([Obstacle::of(0, false, &all), Obstacle::of(0, true, &all)], [one_user, None]);
        assert!(ending("it exited", "", output, one_user).contains("only one user"));
        assert!(ending("it exited", "", output, Obstacle::of(0, true, &[])).contains("capabilities.drop"));
        assert_eq!(
            ending("it exited", "", output, Obstacle::of(7, false, &all)),
            format!("it exited\n{}", output.trim_end())
        );
        assert_eq!(ending("it exited", "no database", "ran chown", one_user), "it exited\nno database");
    }
}
