//! Runs the catalogue's installers for hearth's image. `scripts/worker-libraries` calls it.

use std::path::PathBuf;

use anyhow::{Context, anyhow, ensure};
use hearth_builds::disk::copy_tree;
use hearth_runtimes::{Worker, catalogue};

#[derive(clap::Args)]
pub struct Args {
    /// Gets WORKER/any for each worker that has nothing there yet
    folder: PathBuf,
    /// Where they are installed first
    #[arg(long, value_name = "DIR")]
    cache_dir: PathBuf,
    /// Only for the workers of this family. May be repeated
    #[arg(long = "family", value_name = "NAME")]
    families: Vec<String>,
}

pub async fn copy(Args { folder, cache_dir, families }: Args) -> anyhow::Result<()> {
    for family in &families {
        ensure!(catalogue().iter().any(|it| it.language.family == family), "there is no family {family:?}");
    }
    let is_wanted = |worker: &&Worker| {
        let is_chosen = families.is_empty() || families.iter().any(|it| it == worker.language.family);
        let is_needed = worker.installer.as_ref().is_some_and(|it| it.is_needed_in_pods);
        is_chosen && is_needed && !folder.join(worker.language.name).exists()
    };
    let cache_dir = std::path::absolute(cache_dir)?;
    for worker in catalogue().iter().filter(is_wanted) {
        let installed = hearth_backend_local::install_libraries(worker, &cache_dir).await;
        let (installed, place) =
            (installed.map_err(|it| anyhow!(it.detail))?, folder.join(worker.language.name));
        let copied = std::fs::create_dir_all(&place).and_then(|()| copy_tree(&installed, &place.join("any")));
        copied.with_context(|| format!("cannot write {}", place.display()))?;
    }
    Ok(())
}
