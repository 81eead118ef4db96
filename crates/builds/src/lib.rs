//! What is done before and after a build, in a sandbox or in a pod.

pub mod disk;
pub mod limits;
pub mod result;
pub mod scripts;
pub mod secrecy;

/// Where a build finds its workspace, as in Fission's builder. The names below are of its parts.
pub const MOUNT_POINT: &str = "/packages";

pub const SOURCE: &str = "source";
/// The build makes it.
pub const RESULT: &str = "deployarchive";
pub const HOME: &str = ".home";
pub const TEMPORARY: &str = ".tmp";
/// It lasts from one of a namespace's builds to the next.
pub const CACHE: &str = ".cache";

/// The line in a build's log before a step's output.
pub fn announcement(step: &hearth_model::Container) -> String {
    format!("hearth: running {} in {}", step.name, step.image)
}

pub async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, String> + Send + 'static,
) -> Result<T, String> {
    tokio::task::spawn_blocking(work).await.map_err(|panic| panic.to_string())?
}
