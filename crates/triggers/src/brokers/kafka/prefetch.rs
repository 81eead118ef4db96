//! How many bytes of messages may wait in the lanes.
//!
//! A full lane's partition is paused. librdkafka then throws away what it has of it, and fetches that
//! again later. So the bound holds however large producers make their batches, but pauses should be rare.

/// Split evenly among the partitions, so that those that are stuck cannot starve the others.
const RESERVED: usize = 8 << 20;
/// While all lanes together hold less than this, one may take more than its share.
const SPARE: usize = 8 << 20;
const MOST_FOR_ONE: usize = 4 << 20;

pub fn is_full(held: usize, held_by_all: usize, lanes: usize) -> bool {
    held >= MOST_FOR_ONE || (held >= RESERVED / lanes.max(1) && held_by_all >= SPARE)
}

/// The half that is left keeps the function busy until more has been fetched.
pub fn wants_more(held: usize, held_when_paused: usize) -> bool {
    held <= held_when_paused / 2
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stuck_partitions_hold_a_bounded_total_and_each_gets_a_message() {
        const MESSAGE: usize = 1000;
        for lanes in [1, 3, 64, 5000] {
            let mut all = 0;
            for _ in 0..lanes {
                let mut held = 0;
                while !is_full(held, all, lanes) {
                    held += MESSAGE;
                    all += MESSAGE;
                }
                assert!(held >= MESSAGE);
            }
            assert!(all <= RESERVED + SPARE + lanes * MESSAGE, "{lanes} lanes hold {all}");
        }
    }

    #[test]
    fn one_busy_partition_among_many_gets_more_than_its_share() {
        assert!(!is_full(MOST_FOR_ONE / 2, MOST_FOR_ONE / 2, 1000));
    }
}
