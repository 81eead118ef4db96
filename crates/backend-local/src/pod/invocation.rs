//! Lays a container's settings over its image's, as Kubernetes does. Pure.

use std::collections::BTreeMap;
use std::path::Path;

use hearth_model::{Account, Container, ImageConfig, Sensitive};
use hearth_sandbox::{Id, Invocation};

const DEFAULT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// `None` if neither names a command.
pub fn invocation(container: &Container, image: &ImageConfig, hostname: &str) -> Option<Invocation> {
    let reveal = |words: &[Sensitive<String>]| words.iter().map(|word| word.0.clone()).collect::<Vec<_>>();
    let command = match (reveal(&container.command), reveal(&container.args)) {
        (command, args) if !command.is_empty() => [command, args],
        (_, args) if !args.is_empty() => [image.entrypoint.clone(), args],
        _ => [image.entrypoint.clone(), image.cmd.clone()],
    };
    // An entry point of one empty word is how an image drops the one that it inherits.
    let command: Vec<_> = command.concat().into_iter().skip_while(String::is_empty).collect();

    let defaults = [("PATH", DEFAULT_PATH), ("HOSTNAME", hostname)];
    let mut env: BTreeMap<_, _> = defaults.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
    env.extend(image.env.iter().cloned());
    env.extend(container.env.iter().map(|(name, value)| (name.clone(), value.0.clone())));
    let directory = container.working_dir.as_ref().or(image.working_dir.as_ref());
    let directory = Path::new("/").join(directory.map_or("", String::as_str));
    let capabilities = container.capabilities.clone();
    (!command.is_empty()).then_some(Invocation { command, env, directory, capabilities })
}

/// A user of the container's own choosing does not get the group that the image chose for another.
pub fn user_and_group(container: &Container, image: &ImageConfig) -> (Id, Option<Id>) {
    let id = |account: &Account| match account {
        Account::Id(number) => Id::Number(*number),
        Account::Name(name) => Id::Name(name.clone()),
    };
    let user = container.user.map(Id::Number).or(image.user.as_ref().map(id));
    let images_group = image.group.as_ref().filter(|_| container.user.is_none()).map(id);
    (user.unwrap_or(Id::Number(0)), container.group.map(Id::Number).or(images_group))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn container() -> Container {
        Container::new("app", "example.com/app".parse().unwrap())
    }

    fn command(entrypoint: &[&str], cmd: &[&str], command: &[&str], args: &[&str]) -> Option<String> {
        let owned = |words: &[&str]| words.iter().map(|word| word.to_string()).collect::<Vec<_>>();
        let hidden = |words| owned(words).into_iter().map(Sensitive).collect();
        let image = ImageConfig { entrypoint: owned(entrypoint), cmd: owned(cmd), ..ImageConfig::default() };
        let container = Container { command: hidden(command), args: hidden(args), ..container() };
        invocation(&container, &image, "box").map(|it| it.command.join(" "))
    }

    #[test]
    fn a_command_drops_the_images_arguments_and_arguments_keep_its_entry_point() {
        assert_eq!(command(&["run"], &["a"], &[], &[]).unwrap(), "run a");
        assert_eq!(command(&["run"], &["a"], &["own"], &[]).unwrap(), "own");
        assert_eq!(command(&["run"], &["a"], &[], &["b"]).unwrap(), "run b");
        assert_eq!(command(&["run"], &["a"], &["own"], &["b"]).unwrap(), "own b");
        assert_eq!(command(&[""], &["a"], &[], &[]).unwrap(), "a");
        assert_eq!(command(&[], &[], &[], &[]), None);
    }

    #[test]
    fn the_images_group_goes_with_its_user() {
        let (user, group) = (Some(Account::Name("app".into())), Some(Account::Id(5)));
        let image = ImageConfig { user, group, ..ImageConfig::default() };
        assert_eq!(user_and_group(&container(), &image), (Id::Name("app".into()), Some(Id::Number(5))));
        assert_eq!(
            user_and_group(&Container { user: Some(7), ..container() }, &image),
            (Id::Number(7), None)
        );
    }
}
