//! Redis's lists and streams.

mod connection;
pub mod list;
pub mod stream;

use std::time::Duration;

const MESSAGES_PER_SLOT: usize = 8;
/// How long a read waits in the server. Each that returns shows that the server is alive.
const BLOCK: Duration = Duration::from_secs(2);
/// For the same proof while there is no room to read.
const KEEP_PERIOD: Duration = Duration::from_secs(2);
