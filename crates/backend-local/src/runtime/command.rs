use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

const QUOTED_LINES: usize = 8;

/// Runs one of the host's own tools with the operator's environment, and returns what it printed.
pub async fn run(command: &[String], folder: &Path, limit: Duration) -> Result<String, String> {
    let (program, arguments) = command.split_first().ok_or("there is no command")?;
    let mut child = tokio::process::Command::new(program);
    child.args(arguments).current_dir(folder).stdin(Stdio::null()).kill_on_drop(true);
    let output = match tokio::time::timeout(limit, child.output()).await {
        Ok(Ok(output)) => output,
        Ok(Err(error)) => return Err(format!("cannot run {program}: {error}")),
        Err(_) => return Err(format!("{program} did not finish within {} s", limit.as_secs())),
    };
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    // Maven and MSBuild print their errors on standard output.
    let said = if output.stderr.trim_ascii().is_empty() { &output.stdout } else { &output.stderr };
    let errors = String::from_utf8_lossy(said);
    let lines: Vec<_> = errors.trim().lines().collect();
    Err(format!("{program} failed:\n{}", lines[lines.len().saturating_sub(QUOTED_LINES)..].join("\n")))
}
