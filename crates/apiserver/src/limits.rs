//! The bounds on what a client can make the server hold or wait for. `docs/limits.md` lists them.

use std::time::Duration;

pub const MIB: usize = 1 << 20;

/// Of an object and of a request's body, unless its kind says otherwise.
pub const OBJECT_BYTES: usize = 3 * MIB;
/// What a status may add beyond that, so that an object which was just accepted can still get one.
pub const STATUS_BYTES: usize = MIB / 4;
/// As on a cluster, so that a Secret or ConfigMap accepted here is accepted there.
pub const DATA_BYTES: usize = MIB;
/// serde_json reads 128 levels, and lists and events wrap an object in a few more.
pub const OBJECT_DEPTH: usize = 100;
/// Keys and values of a body in YAML.
pub const YAML_NODES: usize = 250_000;
pub const PATCH_OPERATIONS: usize = 10_000;
/// Managers of one object that update it. As on a cluster, those that apply are not counted.
pub const UPDATERS: usize = 10;
pub const MANAGER_NAME_BYTES: usize = 128;

pub const HISTORY_BYTES: usize = 4 * MIB;
/// A page of a list, a batch of events or a round of deletions ends once it holds this much.
pub const BATCH_BYTES: usize = MIB;
pub const DELETIONS_PER_TRANSACTION: usize = 128;

pub const WRITE_QUEUE: usize = 64;
pub const STORE_WAIT: Duration = Duration::from_secs(30);
pub const LONGEST_WATCH: Duration = Duration::from_secs(3600);
pub const BOOKMARK_INTERVAL: Duration = Duration::from_secs(60);
/// Between two looks at live state for its watches, at the least.
pub const LIVE_INTERVAL: Duration = Duration::from_millis(200);

pub const TOKENS: usize = 1000;
/// Those that have shown a token.
pub const CONNECTIONS: usize = 512;
/// The rest are the owner's, who must get in to revoke one.
pub const CONNECTIONS_OF_ALL_TOKENS: usize = 448;
pub const CONNECTIONS_OF_TOKEN: usize = 128;
/// Connections that have yet to show one.
pub const STRANGERS: usize = 256;
pub const HEADER_BYTES: usize = 64 * 1024;
/// For the handshake and the first request's head together.
pub const STRANGER_WAIT: Duration = Duration::from_secs(10);
pub const HEADER_WAIT: Duration = Duration::from_secs(30);
pub const BODY_WAIT: Duration = Duration::from_secs(60);
pub const STALLED_READER_WAIT: Duration = Duration::from_secs(60);
