//! Tells a function of changes to objects, one at a time and in order.

use bytes::Bytes;
use futures::StreamExt;
use hearth_model::{Connection, ObjectWatch};
use serde::Serialize;
use serde_json::Value;
use serde_json::ser::{PrettyFormatter, Serializer};

use crate::api::{Api, Sighting};
use crate::courier::{Courier, PATIENCE};
use crate::event::{Event, Kind};

/// Returns once the trigger is stopped.
pub async fn follow(courier: &Courier, api: &dyn Api, watch: &ObjectWatch) -> Option<()> {
    let mut sightings = api.watch(watch);
    loop {
        match courier.stop.run_until_cancelled(sightings.next()).await?? {
            Sighting::Watching => courier.set_connection(Connection::Made),
            Sighting::Failed(why) => courier.set_connection(Connection::Failed(why)),
            Sighting::Changed(change, object) => {
                let text = |key: &str| object["metadata"][key].as_str().unwrap_or_default();
                let id = format!("{}-{}-{change:?}", text("uid"), text("resourceVersion")).to_lowercase();
                let event = Event::new(Kind::Object(change), indented(&object));
                let event = Event { id: id.into(), subject: text("name"), ..event };
                courier.deliver(&event, 0, Some(PATIENCE)).await?;
            }
        }
    }
}

fn indented(object: &Value) -> Bytes {
    let mut text = Vec::new();
    // Neither a `Value` nor a `Vec` can fail.
    _ = object.serialize(&mut Serializer::with_formatter(&mut text, PrettyFormatter::with_indent(b"    ")));
    text.into()
}
