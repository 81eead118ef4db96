//! Decides which traces are recorded.

use crate::context::TraceId;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sampler {
    /// Whether a caller's decision stands.
    pub follows_parent: bool,
    /// From 0 to 1.
    pub ratio: f64,
}

impl Sampler {
    /// By the id alone, so that all who see a trace with the same ratio agree.
    pub fn samples(self, trace: TraceId, by_parent: Option<bool>) -> bool {
        // Only the right half is sure to be random.
        let roll = trace.0.get() as u64 >> 1;
        let by_ratio = roll < (self.ratio * (1_u64 << 63) as f64) as u64;
        by_parent.filter(|_| self.follows_parent).unwrap_or(by_ratio)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ratio_divides_the_ids_unless_a_parent_is_followed() {
        let ids = ["10000000000000000", "3fffffffffffffff", "4000000000000000", "ffffffffffffffff"];
        let sampled = |follows_parent, ratio, by_parent| {
            let sampler = Sampler { follows_parent, ratio };
            ids.iter().filter(|id| sampler.samples(TraceId::parse(id).unwrap(), by_parent)).count()
        };
        assert_eq!([0.0, 0.25, 1.0].map(|ratio| sampled(true, ratio, None)), [0, 2, 4]);
        assert_eq!([true, false].map(|parent| sampled(true, 0.25, Some(parent))), [4, 0]);
        assert_eq!([true, false].map(|parent| sampled(false, 0.25, Some(parent))), [2, 2]);
    }
}
