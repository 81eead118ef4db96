//! The lasting conversations, with a gateway and with an agent.

use hearth_wire::agent::{Contact, FromAgent};
use hearth_wire::gateway::Peer;
use hearth_wire::tls::Stream;
use hearth_wire::{Badge, Line, LineError};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::Ending;
use crate::Cluster;
use crate::state::Outbox;

/// A change of settings can change every target and route at once.
const GATEWAY_BACKLOG: usize = 1 << 16;
const AGENT_BACKLOG: usize = 256;
const MESSAGES_PER_WRITE: usize = 256;

pub async fn with_gateway(cluster: &Cluster, line: Line<Stream>, peer: Peer) -> Result<(), Ending> {
    let (outbox, queued) = Outbox::new(GATEWAY_BACKLOG);
    let (name, id, hang_up) = (peer.name.clone(), outbox.id, outbox.hang_up.clone());
    let snapshot = cluster.update(|state| state.gateway_joined(peer, outbox));
    tracing::info!("the gateway {name} has joined");
    let hear = |message| cluster.update(|state| state.hear_gateway(&name, id, message));
    let ending = converse(line, snapshot, queued, &hang_up, hear).await;
    cluster.update(|state| state.gateway_left(&name, id));
    tracing::info!("the gateway {name} has left");
    Ok(ending?)
}

pub async fn with_agent(
    cluster: &Cluster,
    mut line: Line<Stream>,
    badge: Badge,
    contact: Contact,
) -> Result<(), Ending> {
    let refused = |why| Ending::Refused(format!("it calls itself the agent of {}, but {why}", badge.pod));
    cluster.read(|state| state.check_badge(&badge)).map_err(refused)?;
    let FromAgent::State(stage) = line.receive().await? else {
        return Err(refused("it does not begin with its state"));
    };
    let line = line.quietened()?;
    let (outbox, queued) = Outbox::new(AGENT_BACKLOG);
    let (id, hang_up) = (outbox.id, outbox.hang_up.clone());
    cluster.update(|state| state.agent_joined(&badge, contact, stage, outbox)).map_err(refused)?;
    let hear = |message| cluster.update(|state| state.hear_agent(&badge.pod, id, message));
    let ending = converse(line, Vec::<()>::new(), queued, &hang_up, hear).await;
    cluster.update(|state| state.agent_left(&badge.pod, id));
    Ok(ending?)
}

async fn converse<Heard: DeserializeOwned>(
    line: Line<Stream>,
    first: Vec<impl Serialize + Sync>,
    mut queued: mpsc::Receiver<impl Serialize>,
    hang_up: &CancellationToken,
    hear: impl Fn(Heard),
) -> Result<(), LineError> {
    let (mut reader, mut writer) = line.split();
    let speak = async {
        for messages in first.chunks(MESSAGES_PER_WRITE) {
            writer.send_all(messages).await?;
        }
        drop(first);
        writer.pump(&mut queued).await
    };
    let listen = async {
        loop {
            hear(reader.receive().await?);
        }
    };
    tokio::select! {
        ending = speak => ending,
        ending = listen => ending,
        () = hang_up.cancelled() => Ok(()),
    }
}
