//! The flags that bound what all functions may take of the machine together.

use std::num::NonZeroU32;

use hearth_backend_local::{Allowance, LocalBackend};
use hearth_dispatch::{Bounds, DEFAULT_MAX_WAITING};

const HEADING: &str = "Capacity";
/// Less would not hold one worker.
const LEAST_MEMORY_MIB: u32 = 64;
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
    #[arg(value_parser = memory)]
    max_memory: Option<u32>,
    /// How many requests may wait for an instance, of all functions together
    #[arg(long, value_name = "COUNT", default_value_t = DEFAULT_MAX_WAITING, help_heading = HEADING)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    max_waiting: u32,
    /// How much disk an instance may fill in each temporary folder that has no limit of its own [default: 8192]
    #[arg(long, value_name = "MIB", value_parser = mebibytes, help_heading = HEADING)]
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

pub fn mebibytes(text: &str) -> Result<NonZeroU32, &'static str> {
    let (count, unit) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    let factor = match unit {
        "" | "Mi" | "MiB" => Some(1),
        "Gi" | "GiB" => Some(1 << 10),
        "Ti" | "TiB" => Some(1 << 20),
        _ => None,
    };
    let size = factor.and_then(|factor| NonZeroU32::new(count.parse::<u32>().ok()?.checked_mul(factor)?));
    size.ok_or("write a whole number of MiB above 0, or a size such as 512Mi or 2Gi")
}

fn memory(text: &str) -> Result<u32, String> {
    let size = Some(mebibytes(text)?.get()).filter(|size| *size >= LEAST_MEMORY_MIB);
    size.ok_or_else(|| format!("give at least {LEAST_MEMORY_MIB} MiB"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_is_in_mebibytes_unless_it_names_a_unit() {
        assert_eq!(["2048", "2048Mi", "2Gi", "2GiB"].map(|it| memory(it).ok()), [Some(2048); 4]);
        for bad in ["", "0", "63", "2G", "1.5Gi", "-1", "4096Ti"] {
            assert!(memory(bad).unwrap_err().contains("MiB"), "{bad}");
        }
    }
}
