//! The flags that bound what all functions may take of the machine together.

use std::num::NonZeroU32;

use hearth_backend_local::{Allowance, LocalBackend};
use hearth_dispatch::{Bounds, DEFAULT_MAX_WAITING};

const HEADING: &str = "Capacity";
/// Less would not hold one worker.
const LEAST_MEMORY_MIB: i64 = 64;
const MOST_INSTANCES: i64 = 1_000_000;

#[derive(clap::Args)]
#[group(id = "capacity")]
pub struct Args {
    /// How many instances may run, of all functions together [default: one for every 16 MiB of --max-memory]
    #[arg(long, value_name = "COUNT", help_heading = HEADING)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=MOST_INSTANCES))]
    max_instances: Option<u32>,
    /// How much memory all instances and builds may use together [default: 90% of what the server can have]
    #[arg(long, value_name = "MIB", help_heading = HEADING)]
    #[arg(value_parser = clap::value_parser!(u32).range(LEAST_MEMORY_MIB..))]
    max_memory: Option<u32>,
    /// How many requests may wait for an instance, of all functions together
    #[arg(long, value_name = "COUNT", default_value_t = DEFAULT_MAX_WAITING, help_heading = HEADING)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    max_waiting: u32,
    /// How much disk an instance may fill in each temporary folder that has no limit of its own [default: 8192]
    #[arg(long, value_name = "MIB", help_heading = HEADING)]
    max_scratch: Option<NonZeroU32>,
}

impl Args {
    pub fn allowance(&self) -> Allowance {
        let bytes = |mebibytes: u32| u64::from(mebibytes) << 20;
        Allowance {
            memory_bytes: self.max_memory.map(bytes),
            scratch_bytes: self.max_scratch.map_or(Allowance::DEFAULT.scratch_bytes, |it| bytes(it.get())),
        }
    }

    pub fn bounds(&self, backend: &LocalBackend) -> Bounds {
        let instances = self.max_instances.unwrap_or_else(|| backend.default_max_instances());
        Bounds { instances, waiting: self.max_waiting }
    }
}
