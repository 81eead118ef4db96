//! One connection that carries many small requests from a gateway to an agent.
//!
//! A packet between two pods costs more than all that a gateway does with a request. On a trunk, the
//! requests of one moment share a packet, and so do their replies. The agent's side is [`serve`].

mod codec;
mod far;
mod line;
mod near;
#[cfg(any(test, fuzzing))]
pub mod properties;

pub use far::{Caller, opens_trunk, serve};
pub(crate) use near::{Rest, Trunks};

/// How many requests a trunk has open at once. A request's id, modulo this, is its seat.
const SEATS: u32 = 256;
/// A reply of up to this size is one frame. Any other comes in parts of up to this size.
const MAX_PART: usize = 16 << 10;
/// How many parts of one reply may be on their way, so that a caller who reads nothing holds up no other.
const WINDOW: usize = 8;

fn seat_of(id: u32) -> usize {
    (id % SEATS) as usize
}
