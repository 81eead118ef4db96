//! What the server and a service manager say to each other. Without a manager, none of it does anything.

use std::collections::BTreeMap;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail};
use hearth_control::Health;
use listenfd::ListenFd;
use sd_notify::NotifyState;

/// Takes the sockets that were passed to this process, by their names. None reaches a child afterwards.
pub fn take_sockets(known: &[&'static str]) -> anyhow::Result<BTreeMap<&'static str, TcpListener>> {
    let mut passed = ListenFd::from_env();
    let names = std::env::var("LISTEN_FDNAMES").unwrap_or_default();
    let mut sockets = BTreeMap::new();
    for (index, name) in socket_names(&names, passed.len(), known)?.into_iter().enumerate() {
        let socket = passed.take_tcp_listener(index).ok().flatten();
        let socket = socket.filter(|it| rustix::net::sockopt::socket_acceptconn(it).unwrap_or(false));
        let socket = socket.with_context(|| {
            format!(
                "the socket {name} does not listen on TCP; give it a ListenStream= with a port, and Accept=no"
            )
        })?;
        sockets.insert(name, socket);
    }
    Ok(sockets)
}

/// A lone socket that was given no name is the first of `known`.
fn socket_names(given: &str, count: usize, known: &[&'static str]) -> anyhow::Result<Vec<&'static str>> {
    let mut names = Vec::new();
    for given in given.split(':').chain(std::iter::repeat("")).take(count) {
        let is_unnamed = ["", "unknown"].contains(&given) || given.ends_with(".socket");
        let by_default = known.first().filter(|_| is_unnamed && count == 1);
        let Some(&name) = known.iter().find(|it| **it == given).or(by_default) else {
            bail!(
                "hearth was passed a socket named {given:?}; set FileDescriptorName= to one of {}",
                known.join(", ")
            );
        };
        if names.contains(&name) {
            bail!(
                "hearth was passed two sockets named {name}, and takes one; \
                 to replace an address, put an empty ListenStream= before the new one"
            );
        }
        names.push(name);
    }
    Ok(names)
}

/// Whether what is said goes to a log that others may read, and that outlasts the server.
pub fn output_is_kept() -> bool {
    // A desktop's terminals inherit the variable, so it names the stream that it is about.
    let stream = rustix::fs::fstat(std::io::stderr()).map(|it| format!("{}:{}", it.st_dev, it.st_ino));
    is_service() || stream.is_ok_and(|stream| std::env::var("JOURNAL_STREAM") == Ok(stream))
}

fn is_service() -> bool {
    std::env::var_os("NOTIFY_SOCKET").is_some()
}

/// Also shows clients the way to the data folder. systemd removes that link when the service stops.
pub fn ready(data_dir: &Path) {
    let runtime = std::env::var_os("RUNTIME_DIRECTORY").map(PathBuf::from);
    if let Some(link) = runtime.filter(|it| is_service() && it.ends_with("hearth")).map(|it| it.join("data"))
    {
        _ = std::fs::remove_file(&link);
        if let Err(error) = std::os::unix::fs::symlink(data_dir, &link) {
            tracing::warn!("commands will need --data-dir, as {} cannot be made: {error}", link.display());
        }
    }
    notify(&[NotifyState::Ready]);
}

pub fn stopping(at_most: Duration) {
    let micros = u32::try_from(at_most.as_micros()).unwrap_or(u32::MAX);
    notify(&[NotifyState::Stopping, NotifyState::ExtendTimeoutUsec(micros)]);
}

/// systemd restarts a server that stops saying that it is alive.
pub async fn feed_watchdog(health: Health) {
    let Some(patience) = sd_notify::watchdog_enabled() else { return };
    loop {
        tokio::time::sleep(patience / 4).await;
        match health.check().await {
            Ok(()) => notify(&[NotifyState::Watchdog]),
            Err(cause) => tracing::error!("{cause}"),
        }
    }
}

fn notify(states: &[NotifyState<'_>]) {
    if let Err(error) = sd_notify::notify(states) {
        tracing::warn!("cannot reach the service manager at NOTIFY_SOCKET: {error}");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(given: &str, count: usize) -> Result<Vec<&'static str>, String> {
        socket_names(given, count, &["http", "api"]).map_err(|error| error.to_string())
    }

    #[test]
    fn sockets_go_by_name_and_only_a_lone_one_needs_none() {
        assert_eq!(names("api:http", 2), Ok(vec!["api", "http"]));
        assert_eq!(names("left:over", 0), Ok(vec![]));
        for unnamed in ["", "unknown", "hearth.socket"] {
            assert_eq!(names(unnamed, 1), Ok(vec!["http"]));
        }
        // A misspelt private side must not become the public one.
        for (given, count) in [("apy", 1), ("", 2), ("api", 2), ("api:hearth.socket", 2)] {
            assert!(names(given, count).unwrap_err().contains("FileDescriptorName= to one of http, api"));
        }
        assert!(names("http:http", 2).unwrap_err().contains("two sockets named http"));
    }
}
