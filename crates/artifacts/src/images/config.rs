//! An image's config. Pure.

use std::collections::BTreeMap;

use hearth_model::{Account, Digest, ExposedPort, ImageConfig, parse_oci_digest};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::error::{Result, refused};
use super::manifest::{Platform, parse_json};
use super::tarball::quoted;

/// As many as Docker can make, and well below what overlayfs can mount.
const MAX_LAYERS: usize = 128;
/// From number 1 on.
const SIGNALS: &str = "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT \
    STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS";
const SIGRTMIN: u8 = 34;
const SIGRTMAX: u8 = 64;

#[derive(Debug)]
pub struct Config {
    pub platform: Platform,
    /// From the lowest layer up.
    pub diff_ids: Vec<Digest>,
    pub run: ImageConfig,
}

/// Go writes `null` for whatever is empty.
#[derive(Deserialize)]
struct Written {
    #[serde(flatten)]
    platform: Platform,
    rootfs: RootFs,
    config: Option<Run>,
}

#[derive(Deserialize)]
struct RootFs {
    diff_ids: Option<Vec<String>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Run {
    user: Option<String>,
    entrypoint: Option<Vec<String>>,
    cmd: Option<Vec<String>>,
    env: Option<Vec<String>>,
    working_dir: Option<String>,
    exposed_ports: Option<BTreeMap<String, IgnoredAny>>,
    stop_signal: Option<String>,
}

impl Config {
    pub fn parse(content: &str) -> Result<Self> {
        let Written { platform, rootfs, config } = parse_json("its config", content.as_bytes())?;
        let diff_ids = each("diff id", rootfs.diff_ids.unwrap_or_default(), parse_oci_digest)?;
        if diff_ids.len() > MAX_LAYERS {
            return Err(refused(format_args!("it has more than {MAX_LAYERS} layers; merge some")));
        }
        let run = config.unwrap_or_default();
        let user = run.user.unwrap_or_default();
        let (user, group) = user.split_once(':').unwrap_or((&user, ""));
        let mut ports = each("port", run.exposed_ports.unwrap_or_default().into_keys(), port)?;
        ports.sort();
        let run = ImageConfig {
            user: account(user),
            group: account(group),
            entrypoint: run.entrypoint.unwrap_or_default(),
            cmd: run.cmd.unwrap_or_default(),
            env: run.env.iter().flatten().map(|text| variable(text)).collect(),
            working_dir: run.working_dir.filter(|folder| !folder.is_empty()),
            ports,
            stop_signal: each("stop signal", run.stop_signal.filter(|it| !it.is_empty()), signal)?.pop(),
        };
        Ok(Self { platform, diff_ids, run })
    }
}

fn each<T>(
    what: &str,
    texts: impl IntoIterator<Item = String>,
    read: fn(&str) -> Option<T>,
) -> Result<Vec<T>> {
    let invalid = |text: &str| refused(format_args!("its config has an invalid {what}, {}", quoted(text)));
    texts.into_iter().map(|text| read(&text).ok_or_else(|| invalid(&text))).collect()
}

fn account(text: &str) -> Option<Account> {
    (!text.is_empty()).then(|| text.parse().map_or_else(|_| Account::Name(text.to_owned()), Account::Id))
}

fn variable(text: &str) -> (String, String) {
    let (name, value) = text.split_once('=').unwrap_or((text, ""));
    (name.to_owned(), value.to_owned())
}

fn port(text: &str) -> Option<ExposedPort> {
    let (range, protocol) = text.split_once('/').unwrap_or((text, "tcp"));
    let (first, last) = range.split_once('-').unwrap_or((range, range));
    Some(ExposedPort {
        first: first.parse().ok()?,
        last: last.parse().ok()?,
        protocol: protocol.to_lowercase(),
    })
}

fn signal(text: &str) -> Option<u8> {
    let text = text.to_ascii_uppercase();
    let name = text.strip_prefix("SIG").unwrap_or(&text);
    let from = |base: u8, offset: &str| match offset {
        "" => Some(base),
        _ => base.checked_add_signed(offset.parse().ok()?),
    };
    let number = match name.split_at_checked("RTMIN".len()) {
        Some(("RTMIN", offset)) => from(SIGRTMIN, offset),
        Some(("RTMAX", offset)) => from(SIGRTMAX, offset),
        _ => SIGNALS.split(' ').zip(1..).find(|(known, _)| *known == name).map(|(_, number)| number),
    };
    number.or_else(|| text.parse().ok()).filter(|number| (1..=SIGRTMAX).contains(number))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signal_is_a_name_or_a_number() {
        for (text, number) in [("SIGTERM", 15), ("quit", 3), ("SIGWINCH", 28), ("9", 9), ("SIGRTMIN+3", 37)] {
            assert_eq!(signal(text), Some(number), "{text}");
        }
        for text in ["SIGNAL", "0", "65", "RTMAX+1", "éééé"] {
            assert_eq!(signal(text), None, "{text}");
        }
    }

    #[test]
    fn null_and_empty_say_nothing() {
        let text = r#"{"rootfs": {"diff_ids": null}, "config": {"User": "", "Cmd": null, "WorkingDir": "",
            "StopSignal": "", "ExposedPorts": null}}"#;
        assert_eq!(Config::parse(text).unwrap().run, ImageConfig::default());
    }
}
