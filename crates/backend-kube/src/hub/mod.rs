//! Where gateways and agents call. It answers from memory, and so goes on while the API is away.

mod lines;
mod transfers;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use hearth_wire::tls::Acceptor;
use hearth_wire::{Hello, LineError};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::Cluster;

/// Callers that have not yet said who they are.
const MOST_STRANGERS: usize = 1024;
const GREETING_TIMEOUT: Duration = Duration::from_secs(5);
/// After a failure to accept, as when descriptors have run out.
const PAUSE: Duration = Duration::from_millis(100);

#[derive(Debug)]
enum Ending {
    Refused(String),
    Lost(LineError),
}

impl<T: Into<LineError>> From<T> for Ending {
    fn from(error: T) -> Self {
        Self::Lost(error.into())
    }
}

pub async fn serve(cluster: &Cluster, listener: TcpListener) -> io::Error {
    let mut identity = cluster.0.identity.clone();
    let (strangers, mut callers) = (Arc::new(Semaphore::new(MOST_STRANGERS)), JoinSet::new());
    loop {
        let present = identity.borrow_and_update().clone();
        let acceptor = match Acceptor::of_controller(&present) {
            Ok(acceptor) => acceptor,
            Err(error) => return error,
        };
        cluster.update(|state| state.set_authority(present.authority));
        loop {
            let accept = async { (strangers.clone().acquire_owned().await, listener.accept().await) };
            tokio::select! {
                accepted = accept => match accepted {
                    (Ok(turn), Ok((socket, address))) => {
                        callers.spawn(answer(cluster.clone(), acceptor.clone(), socket, address, turn));
                    }
                    (_, accepted) => {
                        tracing::warn!("the hub cannot take a call: {:?}", accepted.err());
                        tokio::time::sleep(PAUSE).await;
                    }
                },
                Some(_) = callers.join_next() => {}
                Ok(()) = identity.changed() => break,
            }
        }
    }
}

async fn answer(
    cluster: Cluster,
    acceptor: Acceptor,
    socket: TcpStream,
    address: SocketAddr,
    turn: OwnedSemaphorePermit,
) {
    let talk = async {
        let (mut line, is_gateway) = acceptor.accept(socket).await?;
        let hello = timeout(GREETING_TIMEOUT, line.greeting()).await.map_err(|_| LineError::Silent)??;
        drop(turn);
        match hello {
            Hello::Gateway(peer) if is_gateway => lines::with_gateway(&cluster, line, peer).await,
            Hello::Gateway(_) => Err(Ending::Refused("it has no gateway's certificate".into())),
            Hello::Agent(badge, contact) => lines::with_agent(&cluster, line, badge, contact).await,
            Hello::Download { badge, artifact } => {
                transfers::download(&cluster, line, &badge, artifact).await
            }
            Hello::Upload { badge, artifact, bytes } => {
                transfers::upload(&cluster, line, &badge, artifact, bytes).await
            }
        }
    };
    match talk.await {
        Ok(()) => {}
        Err(Ending::Refused(why)) => tracing::warn!("refused a call from {address}: {why}"),
        Err(Ending::Lost(error)) => tracing::debug!("the line to {address} has ended: {error}"),
    }
}
