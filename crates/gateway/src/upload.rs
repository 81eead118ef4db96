//! Gives up on a request's body that has stopped arriving.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::Context;
use std::time::Duration;

use hearth_model::{Failure, Reason};
use tokio::time::{Sleep, sleep};

/// It counts only while the body is wanted, so a wait in a queue or a slow instance is not the caller's fault.
pub struct Patience {
    length: Duration,
    alarm: Option<Pin<Box<Sleep>>>,
    is_stream: Option<Arc<AtomicBool>>,
}

/// Once its reply has begun, a body of no stated length is one half of a stream, which may be quiet.
pub struct UntilReply(Arc<AtomicBool>);

impl Patience {
    pub fn new(length: Duration, has_stated_length: bool) -> (Self, Option<UntilReply>) {
        let is_stream = (!has_stated_length).then(Arc::default);
        (Self { length, alarm: None, is_stream: is_stream.clone() }, is_stream.map(UntilReply))
    }

    pub fn renew(&mut self) {
        self.alarm = None;
    }

    /// For each time that nothing has come.
    pub fn wait(&mut self, cx: &mut Context<'_>) -> Result<(), Failure> {
        if self.is_stream.as_ref().is_some_and(|it| it.load(Relaxed)) {
            return Ok(());
        }
        let length = self.length;
        if self.alarm.get_or_insert_with(|| Box::pin(sleep(length))).as_mut().poll(cx).is_pending() {
            return Ok(());
        }
        let detail = format!("nothing came of the request's body for {} s", length.as_secs());
        Err(Failure::new(Reason::SlowClient, detail))
    }
}

impl Drop for UntilReply {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}
