//! The loop that reads, handles and acknowledges, for brokers that acknowledge each message by itself.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::hold::{Hold, Ticket, Window};
use crate::intake::{Handled, Intake};
use crate::message::Message;

/// What a broker is told about the messages that were taken from it. Each call ends in a bounded time.
pub trait Ledger: Sync {
    type Receipt: Clone + Send + Sync;

    fn acknowledge(&self, handled: &[Self::Receipt]) -> impl Future<Output = Result<(), String>> + Send;

    /// How often to call [`Ledger::keep`], if at all.
    fn keep_period(&self) -> Option<Duration> {
        None
    }

    /// Says that these are still being worked on.
    fn keep(&self, _held: &[Self::Receipt]) -> impl Future<Output = Result<(), String>> + Send {
        async { Ok(()) }
    }

    /// The last call. Gives these back, and makes sure that the acknowledgements have arrived.
    fn release(&self, unhandled: &[Self::Receipt]) -> impl Future<Output = Result<(), String>> + Send;
}

/// `read` fills the hold until its connection fails. It is dropped as soon as the trigger is stopping.
pub async fn run<L: Ledger, F>(
    intake: &Intake,
    window: Window,
    ledger: &L,
    read: impl FnOnce(Arc<Hold<L::Receipt>>) -> F,
) -> Result<(), String>
where
    F: Future<Output = Result<Infallible, String>>,
{
    let (arrivals, waiting) = unbounded_channel();
    let (done, handled) = unbounded_channel();
    let hold = Arc::new(Hold::new(window, arrivals));
    let reading = async {
        tokio::select! {
            Err(why) = read(hold.clone()) => Err(why),
            () = intake.stopping() => Ok(()),
        }
    };
    let handling = async {
        handle(intake, window.concurrency, waiting, done).await;
        Ok(())
    };
    let working = async { tokio::try_join!(reading, handling, acknowledge(ledger, &hold, handled)) };
    tokio::select! {
        ended = working => ended?,
        Err(why) = keep(ledger, &hold) => return Err(why),
    };
    ledger.release(&hold.all_receipts()).await
}

/// Starts messages in the order of their arrival.
async fn handle(
    intake: &Intake,
    concurrency: usize,
    mut waiting: UnboundedReceiver<(Ticket, Message)>,
    done: UnboundedSender<Ticket>,
) {
    let mut running = FuturesUnordered::new();
    let mut stopping = pin!(intake.stopping());
    let mut is_open = true;
    loop {
        tokio::select! {
            biased;
            () = &mut stopping, if is_open => is_open = false,
            Some((ticket, message)) = waiting.recv(), if is_open && running.len() < concurrency => {
                running.push(async move { (ticket, intake.handle(&message).await) });
            }
            Some((ticket, handled)) = running.next() => {
                if matches!(handled, Handled::Done) && done.send(ticket).is_err() {
                    return;
                }
            }
            else => return,
        }
    }
}

/// What is handled during one call to the broker goes into the next as a batch.
async fn acknowledge<L: Ledger>(
    ledger: &L,
    hold: &Hold<L::Receipt>,
    mut handled: UnboundedReceiver<Ticket>,
) -> Result<(), String> {
    const BATCH: usize = 512;
    let mut tickets = Vec::new();
    while handled.recv_many(&mut tickets, BATCH).await > 0 {
        ledger.acknowledge(&hold.receipts(&tickets)).await?;
        // Only now, so that an empty hold means that the broker has nothing out with this reader.
        hold.remove(&tickets);
        tickets.clear();
    }
    Ok(())
}

async fn keep<L: Ledger>(ledger: &L, hold: &Hold<L::Receipt>) -> Result<Infallible, String> {
    let Some(period) = ledger.keep_period() else { return std::future::pending().await };
    loop {
        tokio::time::sleep(period).await;
        ledger.keep(&hold.all_receipts()).await?;
    }
}
