//! Ends a build whose steps were the pod's init containers.

use hearth_artifacts::Store;
use hearth_builds::off_thread;
use hearth_builds::result::{self, Finished};
use hearth_builds::secrecy::Secrets;
use hearth_model::{Build, Digest};
use hearth_telemetry::Log;
use hearth_wire::pod::{AGENT_VOLUME, COPY_FOLDER};

use crate::site::Site;

pub async fn upload_result(site: &Site, build: Build, log: Log) -> Result<Digest, String> {
    let (folder, store) = (site.path(COPY_FOLDER), site.path(AGENT_VOLUME.1).join("built"));
    let packed = off_thread(move || {
        let (store, secrets) = (Store::open(&store).map_err(|it| it.to_string())?, Secrets::new(&[], &[])?);
        let finished = Finished { build: &build, path: &folder, wrapper: None, secrets: &secrets };
        result::store(&finished, &store, &log).map(|digest| store.path(digest))
    });
    site.hub.upload(&packed.await?).await
}
