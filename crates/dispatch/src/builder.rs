use futures::future::BoxFuture;
use hearth_model::{Build, Digest};
use hearth_telemetry::Log;

/// A place where builds run. Its futures are polled on the control plane's runtime.
pub trait Builder: Send + Sync + 'static {
    /// Runs the build, and puts its result into the artifact store. The error says in one sentence why
    /// there is none; the particulars are in `log`. Dropping the future ends the build.
    fn build(&self, build: Build, log: Log) -> BoxFuture<'_, Result<Digest, String>>;
}
