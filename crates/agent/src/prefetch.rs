//! Fills a volume before the pod's other containers start, which then need no shell or tool of their own.

use std::io;

use hearth_builds::disk::open_to_any_user;
use hearth_model::Digest;
use hearth_wire::Badge;
use hearth_wire::pod::COPY_FOLDER;

use crate::hub::Hub;
use crate::site::Site;
use crate::{Config, fetch};

pub async fn prefetch(config: Config, artifact: Digest) -> io::Result<()> {
    let Config { settings, pod, ticket, root, .. } = config;
    let badge = Badge { pod: pod.clone(), deployment: settings.deployment, ticket };
    let (hub, _no_line) = Hub::new(settings.controller, &settings.authority, badge)?;
    let site = Site::new(pod, root, hub, Vec::new());
    tokio::select! {
        placed = fetch::place(&site, artifact, true, COPY_FOLDER, "") => placed.map_err(io::Error::other)?,
        never = site.hub.locate() => never,
    }
    open_to_any_user(&site.path(COPY_FOLDER));
    Ok(())
}
