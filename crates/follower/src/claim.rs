//! The one call that turns a pool's pod into an instance.

use std::io;
use std::path::Path;

use hearth_dispatch::Process;
use hearth_model::{Failure, Reason};
use hearth_wire::claim::Answer;
use hearth_wire::tls::{Connector, Identity, Stream};
use hearth_wire::{Line, LineError};

use crate::event::{Delay, Spare};

pub enum Miss {
    Taken,
    /// The claim was not made.
    Unreachable(io::Error),
    /// The pod went away without an answer.
    Broken(Failure),
    /// Another pod would do no better.
    Failed(Failure),
}

/// Returns whether the instance is serial.
pub async fn claim(spare: &Spare, tls_dir: &Path, delay: &Delay) -> Result<bool, Miss> {
    let connector =
        Identity::read(tls_dir).and_then(|it| Connector::to_agent(spare.contact.fingerprint, &it));
    let connector = connector.map_err(|error| {
        Miss::Failed(Failure::new(
            Reason::RuntimeUnavailable,
            format!("the gateway's certificate is bad: {error}"),
        ))
    })?;
    let mut line = connector.connect(spare.contact.control).await.map_err(Miss::Unreachable)?;
    tokio::select! {
        biased;
        loaded = load(&mut line, spare, delay) => loaded,
        failure = spare.grip.exited() => Err(Miss::Broken(failure)),
    }
}

async fn load(line: &mut Line<Stream>, spare: &Spare, delay: &Delay) -> Result<bool, Miss> {
    let broken = |error: LineError| {
        Miss::Broken(Failure::new(
            Reason::SpecializationFailed,
            format!("the pod gave no answer to its claim: {error}"),
        ))
    };
    line.send(&spare.claim).await.map_err(broken)?;
    loop {
        match line.receive().await {
            Ok(Answer::Loaded { serial }) => return Ok(serial),
            Ok(Answer::Taken) => return Err(Miss::Taken),
            Ok(Answer::Failed(failure)) => return Err(Miss::Failed(failure)),
            Ok(Answer::Delay(text)) => delay.set(&text),
            // A load may take as long as its policy allows.
            Err(LineError::Silent) => {}
            Err(error) => return Err(broken(error)),
        }
    }
}
