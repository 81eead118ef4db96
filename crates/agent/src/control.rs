//! The port on which a gateway claims the pod.

use std::sync::Arc;
use std::time::Duration;

use hearth_wire::LineError;
use hearth_wire::claim::Answer;
use hearth_wire::tls::Acceptor;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;

use crate::desk::Desk;
use crate::listen;

const MAX_UNSENT_ANSWERS: usize = 16;
/// For the gateway to hang up first, so that no reset overtakes the last answer.
const PARTING: Duration = Duration::from_secs(1);

pub async fn serve(listener: TcpListener, acceptor: Acceptor, desk: Arc<Desk>) {
    listen::each(listener, |socket| {
        let (acceptor, desk) = (acceptor.clone(), desk.clone());
        async move {
            if let Err(error) = converse(socket, &acceptor, &desk).await {
                tracing::debug!("a call to the control port has failed: {error}");
            }
        }
    })
    .await;
}

async fn converse(socket: TcpStream, acceptor: &Acceptor, desk: &Desk) -> Result<(), LineError> {
    let (mut line, true) = acceptor.accept(socket).await? else { return Ok(()) };
    let claim = line.greeting().await?;
    let (claimant, mut answers) = mpsc::channel(MAX_UNSENT_ANSWERS);
    desk.claim(claim, claimant);
    let (mut reader, mut writer) = line.split();
    writer.pump::<Answer>(&mut answers).await?;
    _ = tokio::time::timeout(PARTING, reader.receive::<()>()).await;
    Ok(())
}
