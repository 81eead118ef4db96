//! Calls functions on schedules, for changes to objects and for brokers' messages.
//!
//! Each trigger is a task with a source (`clock`, `objects` or `consumer`) and a `courier`, which takes its
//! events through the gateway and notes on a `board` what became of them.

mod api;
mod board;
mod brokers;
mod caller;
mod clock;
mod commands;
mod consumer;
mod courier;
mod engine;
mod event;
mod failures;
mod intake;
mod message;
mod objects;
mod seat;

pub use api::{Api, Sighting};
pub use board::TriggerCounts;
pub use caller::{CallError, Caller, RemoteGateways, ReplyBody};
pub use commands::{CommandError, Fired, Replayed};
pub use engine::Triggers;
pub use event::Change;
pub use failures::{FORMAT as RECORD_FORMAT, RecordError, Recorded};
