//! Asks a language's container about its toolchain.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use hearth_shim::Start;
use tokio::time::timeout;

use super::starter::{Event, Starter};

/// A pod may have only a sliver of a core.
const PATIENCE: Duration = Duration::from_secs(120);
const KEPT_BYTES: usize = 8 << 10;

/// Returns what the command has written, to either stream.
pub async fn run(
    starter: Starter,
    command: Vec<String>,
    env: BTreeMap<String, String>,
) -> Result<String, String> {
    let start = Start { command, env, directory: "/".into(), is_worker: false };
    let mut child = starter.start(start).await.map_err(|error| error.to_string())?;
    let mut output = Vec::new();
    let gather = async {
        loop {
            match child.next().await {
                Event::Output(more) => output.extend(more.iter().take(KEPT_BYTES - output.len())),
                Event::End(end) => return end,
            }
        }
    };
    let end =
        timeout(PATIENCE, gather).await.map_err(|_| format!("no answer in {} s", PATIENCE.as_secs()))?;
    let output = String::from_utf8_lossy(&output).trim().to_owned();
    if end.is_success() { Ok(output) } else { Err(format!("it {end}: {output}")) }
}

/// The version and the real path in a probe's output, which warnings may surround.
pub fn parse(output: &str) -> Result<(String, PathBuf), String> {
    let mut lines = output.lines();
    let version = lines.find(|line| !numbers(line).is_empty());
    let found = version.zip(lines.find(|line| line.starts_with('/')));
    let (version, path) = found.ok_or_else(|| format!("it did not tell its version: {output}"))?;
    Ok((version.to_owned(), path.into()))
}

pub fn numbers(version: &str) -> Vec<u32> {
    version.split('.').map_while(|part| part.parse().ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_probe_is_understood_among_warnings() {
        let found = parse("/bin/sh: warning: no such locale\n17.0.2\nnote\n/opt/java\n/etc/java");
        assert_eq!(found, Ok(("17.0.2".to_owned(), "/opt/java".into())));
        assert!(parse("\n/opt/java").is_err());
    }
}
