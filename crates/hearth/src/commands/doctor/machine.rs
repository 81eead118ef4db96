//! The kernel, the ports and the languages of this machine.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::net::{SocketAddr, TcpListener};
use std::path::Path;

use futures::future::join_all;
use hearth_backend_local::{SandboxReport, ToolchainReport, examine_sandbox, examine_toolchain};
use rustix::fs::inotify;
use rustix::process::{Resource, getrlimit};

use super::{Finding, Level};
use crate::up::Isolation;

/// An instance takes about ten.
const ENOUGH_FILES: u64 = 8192;
const ENOUGH_WATCHES: u64 = 8192;

pub async fn isolation(choice: Isolation, data_dir: &Path) -> Vec<Finding> {
    const SUBJECT: &str = "isolation";
    let flaw = |level, text: &str| {
        let (message, remedy) = split_remedy(text);
        let otherwise = "run hearth as root on Linux 5.13 or later, with --isolation auto";
        Finding::new(level, SUBJECT, message, remedy.as_deref().unwrap_or(otherwise))
    };
    match examine_sandbox(choice.into(), data_dir).await {
        Ok(SandboxReport { means, warnings }) => {
            let working = (!means.is_empty()).then(|| Finding::ok(SUBJECT, means.join(", ")));
            working.into_iter().chain(warnings.iter().map(|it| flaw(Level::Warning, it))).collect()
        }
        Err(error) => vec![flaw(Level::Error, &error.to_string())],
    }
}

/// The server's warnings have their remedy in a sentence of its own.
fn split_remedy(text: &str) -> (String, Option<String>) {
    let (remedies, rest): (Vec<_>, Vec<_>) =
        text.split(". ").partition(|sentence| sentence.starts_with("To ") || sentence.starts_with("Run "));
    (rest.join(". "), (!remedies.is_empty()).then(|| remedies.join(". ")))
}

pub fn port(flag: &str, address: SocketAddr) -> Finding {
    let Err(error) = TcpListener::bind(address) else {
        return Finding::ok("port", format!("{address} is free for {flag}"));
    };
    let cure = match error.kind() {
        ErrorKind::AddrInUse => format!("stop what `ss -ltnp sport = :{}` shows, or ", address.port()),
        ErrorKind::PermissionDenied => "give hearth CAP_NET_BIND_SERVICE, or ".to_owned(),
        _ => String::new(),
    };
    let remedy = format!("{cure}choose another address with `hearth up {flag}`");
    Finding::new(Level::Error, "port", format!("cannot listen on {address}: {error}"), &remedy)
}

pub fn open_files() -> Finding {
    const SUBJECT: &str = "open files";
    match getrlimit(Resource::Nofile).maximum {
        Some(limit @ ..ENOUGH_FILES) => {
            let message = format!("at most {limit}, which is enough for about {} instances", limit / 10);
            let remedy =
                "raise the hard limit: nofile in /etc/security/limits.conf, or LimitNOFILE in a systemd unit";
            Finding::new(Level::Warning, SUBJECT, message, remedy)
        }
        limit => Finding::ok(SUBJECT, limit.map_or("no limit".to_owned(), |it| format!("up to {it}"))),
    }
}

pub fn file_watching() -> Finding {
    const SUBJECT: &str = "file watching";
    let flaw = |message, setting: &str| {
        let remedy = format!("sysctl fs.inotify.{setting}; until then `hearth dev` may have to poll");
        Finding::new(Level::Warning, SUBJECT, message, &remedy)
    };
    if let Err(error) = inotify::init(inotify::CreateFlags::CLOEXEC) {
        return flaw(format!("inotify cannot be used: {error}"), "max_user_instances=1024");
    }
    let limit = std::fs::read_to_string("/proc/sys/fs/inotify/max_user_watches");
    match limit.ok().and_then(|it| it.trim().parse::<u64>().ok()) {
        Some(limit @ ..ENOUGH_WATCHES) => flaw(format!("at most {limit} folders"), "max_user_watches=524288"),
        limit => Finding::ok(SUBJECT, limit.map_or("works".to_owned(), |it| format!("up to {it} folders"))),
    }
}

/// One for each folder of workers, since those share a toolchain.
pub async fn toolchains() -> Vec<Finding> {
    let mut seen = HashSet::new();
    let workers = hearth_runtimes::languages().into_iter().filter_map(|it| hearth_runtimes::worker(it.name));
    let workers = workers.filter(|it| it.toolchain.is_some() && seen.insert(it.folder));
    join_all(workers.map(async |worker| {
        let title = worker.language.title;
        match examine_toolchain(worker).await {
            Ok(ToolchainReport { found, lack: None }) => Finding::ok(title, found),
            Ok(ToolchainReport { found, lack: Some((program, remedy)) }) => {
                Finding::new(Level::Warning, title, format!("{found}, but without {program}"), remedy)
            }
            Err(lack) => {
                let remedy = worker.toolchain.as_ref().map_or("", |it| it.remedy);
                let message = lack.strip_suffix(remedy).unwrap_or(&lack).trim_end_matches("; ");
                Finding::new(Level::Note, title, message.replace("the server's PATH", "PATH"), remedy)
            }
        }
    }))
    .await
}
