//! The recent history of targets.

use std::time::Duration;

use hearth_model::{ObjectRef, Overview, Series};

use crate::{Result, Server, url};

/// Of `targets` added up, or of all if there are none. `window` is at most an hour.
pub async fn series(server: &Server, targets: &[ObjectRef], window: Duration) -> Result<Series> {
    let mut query = format!("window={}", window.as_secs());
    for target in targets {
        let [resource, namespace, name] =
            [&target.resource, &target.namespace, &target.name].map(|part| url::segment(part));
        query += &format!("&resource={resource}&namespace={namespace}&name={name}");
    }
    server.internal.get(&format!("/hearth/v1/series?{query}")).await
}

/// The last five minutes of every target that did anything in them.
pub async fn overview(server: &Server) -> Result<Overview> {
    server.internal.get("/hearth/v1/series/targets").await
}
