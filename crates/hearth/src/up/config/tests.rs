use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use clap::CommandFactory;

use super::*;
use crate::cli::Cli;

/// What the file adds to `hearth up --config FILE FLAGS...`, with its folder shown as `DIR`.
fn added(text: impl AsRef<[u8]>, flags: &[&str]) -> Result<String, String> {
    static FILES: AtomicU32 = AtomicU32::new(0);
    let folder =
        std::env::temp_dir().join(format!("hearth-{}-{}", std::process::id(), FILES.fetch_add(1, Relaxed)));
    let path = folder.join("c.yaml");
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(&path, text).unwrap();
    let words = Vec::from_iter(
        ["hearth", "up", "--config", path.to_str().unwrap()].iter().chain(flags).map(OsString::from),
    );
    let command = Cli::command().mut_arg("data_dir", |arg| arg.env(None));
    let result = complete(|| command, words.clone());
    std::fs::remove_dir_all(&folder).unwrap();
    let shown = |text: String| text.replace(folder.to_str().unwrap(), "DIR");
    let all = result.map_err(|error| shown(format!("{error:#}")))?;
    Ok(shown(Vec::from_iter(all[words.len()..].iter().map(|it| it.to_str().unwrap())).join(" ")))
}

#[test]
fn each_kind_of_value_becomes_its_flag() {
    for (text, expected) in [
        ("", ""),
        ("# nothing yet\n---\n", ""),
        ("listen: 9000\nisolation: none", "--listen=9000 --isolation=none"),
        ("listen: '[::1]:9000'", "--listen=[::1]:9000"),
        ("host-port: [1, 2]", "--host-port=1 --host-port=2"),
        ("host-port: 1,2", "--host-port=1,2"),
        ("host-port: []", ""),
        ("watch-any-namespace: yes", "--watch-any-namespace"),
        ("watch-any-namespace: false", ""),
        ("data-dir: data\npaths: [/a, b]", "--data-dir=DIR/data /a DIR/b"),
        ("\u{feff}{\"listen\": 9000}\r\n", "--listen=9000"),
    ] {
        assert_eq!(added(text, &[]).as_deref(), Ok(expected), "{text}");
    }
}

#[test]
fn a_flag_replaces_a_setting_and_may_depend_on_one() {
    let text = "listen: 1\nhost-port: [1, 2]\ndata-dir: d\nnats-url: nats://n";
    let flags = ["--listen=2", "--host-port=3", "--data-dir=e", "--nats-credentials=c"];
    assert_eq!(added(text, &flags).as_deref(), Ok("--nats-url=nats://n"));
}

#[test]
fn a_mistake_names_its_line_and_the_remedy() {
    for (text, expected) in [
        ("\nlisen: 1", "c.yaml:2: there is no setting \"lisen\"; did you mean listen?"),
        ("dataDir: d", "did you mean data-dir?"),
        ("--api_listen: 1", "did you mean api-listen?"),
        ("zzz: 1", "`hearth up --help`"),
        ("config: other.yaml", "there is no setting"),
        ("listen:", "c.yaml:1: listen has no value"),
        ("listen: [1, 2]", "takes one value"),
        ("listen: {port: 1}", "takes a plain value"),
        ("listen: 99999", "listen cannot be 99999: write a port"),
        ("listen: [::]:80", "put an IPv6 address in quotes"),
        ("isolation: ful", "write one of auto, full"),
        ("host-port: [1, 0]", "host-port cannot be 0"),
        ("data-dir: ''", "give it a value"),
        ("watch-any-namespace: 1", "write true or false"),
        ("listen: 1\nlisten: 2", "c.yaml:2: duplicate"),
        ("listen: 1\n---\nisolation: full", "c.yaml:3: a second document"),
        ("listen = 1", "`name: value`"),
        ("a: 1\nb: 2", "c.yaml:2:"),
        ("nats-credentials: c", "c.yaml: the following required arguments were not provided: --nats-url"),
    ] {
        let error = added(text, &[]).unwrap_err();
        assert!(error.contains(expected), "{text}: {error}");
    }
}

#[test]
fn the_file_may_have_a_mebibyte() {
    assert_eq!(added("\n".repeat(1 << 20), &[]).as_deref(), Ok(""));
    assert!(added("\n".repeat((1 << 20) + 1), &[]).unwrap_err().contains("over 1 MiB"));
}

#[test]
fn every_flag_is_of_a_kind_that_the_file_can_set() {
    let mut command = Cli::command();
    command.build();
    for arg in settings(command.find_subcommand(COMMAND).unwrap()) {
        assert!(matches!(arg.get_action(), ArgAction::Set | ArgAction::Append | ArgAction::SetTrue), "{arg}");
    }
}
