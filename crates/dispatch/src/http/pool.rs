//! The HTTP/1.1 connections to one instance that are kept between requests.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::connection::Connection;
use super::plain::Plain;

const MAX_KEPT: usize = 1024;
/// How often those that have been idle for as long are closed.
const MAX_IDLE: Duration = Duration::from_secs(30);
/// No server gives up on a connection sooner, so its close cannot cross a request on the way.
const SURELY_OPEN: Duration = Duration::from_millis(900);

pub enum Http1 {
    Plain(Box<Plain>),
    Driven(Box<Connection>),
}

impl Http1 {
    fn is_idle(&mut self) -> bool {
        match self {
            Self::Plain(plain) => plain.is_idle(),
            Self::Driven(connection) => connection.is_idle(),
        }
    }

    fn is_surely_idle(&mut self) -> bool {
        match self {
            Self::Plain(plain) => plain.is_surely_idle(),
            Self::Driven(connection) => connection.is_surely_idle(),
        }
    }
}

#[derive(Default)]
pub struct Pool {
    state: Mutex<State>,
    needs_tending: Notify,
}

#[derive(Default)]
struct State {
    /// With the times since which they are idle, the longest idle first.
    kept: VecDeque<(Instant, Http1)>,
    is_tended: bool,
}

impl Pool {
    /// A request that cannot be sent twice gets only a connection that was in use a moment ago.
    pub fn take(&self, is_repeatable: bool) -> Option<Http1> {
        loop {
            let (since, mut connection) = self.state.lock().kept.pop_back()?;
            let is_usable = match is_repeatable {
                true => connection.is_idle(),
                false => since.elapsed() < SURELY_OPEN && connection.is_surely_idle(),
            };
            // One that is passed over is closed, as a server with one thread may be waiting on it.
            if is_usable {
                return Some(connection);
            }
        }
    }

    pub fn keep(&self, mut connection: Http1) {
        if !connection.is_idle() {
            return;
        }
        let mut state = self.state.lock();
        if state.kept.len() < MAX_KEPT {
            state.kept.push_back((Instant::now(), connection));
        }
        if !std::mem::replace(&mut state.is_tended, true) {
            self.needs_tending.notify_one();
        }
    }

    pub fn clear(&self) {
        let kept = std::mem::take(&mut self.state.lock().kept);
        drop(kept);
    }

    /// Closes what a burst has left behind. An empty pool sets no timer.
    pub async fn tend(&self) -> ! {
        loop {
            self.needs_tending.notified().await;
            while self.state.lock().is_tended {
                tokio::time::sleep(MAX_IDLE).await;
                let mut state = self.state.lock();
                let count = state.kept.partition_point(|(since, _)| since.elapsed() >= MAX_IDLE);
                let _closed: Vec<_> = state.kept.drain(..count).collect();
                state.is_tended = !state.kept.is_empty();
                drop(state);
            }
        }
    }
}
