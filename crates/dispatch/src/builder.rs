use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use hearth_model::{Build, BuilderPool, Digest, ObjectRef};
use hearth_telemetry::Log;

/// In the words for a pod that lacks an image, which may yet come.
pub const UNPULLED: &str = "cannot be pulled; check its name and the image pull secrets";

/// A place where builds run. Its futures are polled on the control plane's runtime.
pub trait Builder: Send + Sync + 'static {
    /// Runs the build, and puts its result into the artifact store. The error says in one sentence why
    /// there is none; the particulars are in `log`. Dropping the future ends the build.
    fn build(&self, build: Build, log: Log) -> BoxFuture<'_, Result<Digest, String>>;

    /// Not every backend keeps builders waiting.
    fn set_builder(&self, _pool: BuilderPool) {}

    fn remove_builder(&self, _name: &ObjectRef) {}

    /// Removes the dependency caches of other namespaces than these, once unused for `grace`. Blocks.
    fn collect_caches(&self, _namespaces: &HashSet<Arc<str>>, _grace: Duration) {}
}
