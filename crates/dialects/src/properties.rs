//! What holds for quantities, whatever the input. Property tests and a fuzz target both check it.

use crate::kubernetes::thousandths;

fn read(text: &str) -> Option<u64> {
    thousandths(&text.into())
}

/// A quantity survives being written, and zeros before its digits change nothing.
pub fn check_quantity(text: &str) {
    let Some(amount) = read(text) else { return };
    assert_eq!(read(&format!("{amount}m")), Some(amount));
    assert_eq!(read(&format!("00{}", text.trim().trim_start_matches('+'))), Some(amount));
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Each with its worth in billionths.
    const SUFFIXES: [(&str, u128); 9] = [
        ("n", 1),
        ("m", 1_000_000),
        ("e-2", 10_000_000),
        ("", 1_000_000_000),
        ("k", 1_000_000_000_000),
        ("E3", 1_000_000_000_000),
        ("Ki", 1_000_000_000 << 10),
        ("Gi", 1_000_000_000 << 30),
        ("Ei", 1_000_000_000 << 60),
    ];

    proptest! {
        #[test]
        fn any_text_is_a_sound_quantity_or_none(text in r"[ +-]?[0-9.]{0,42}([numkKMGE]i?|[eE][+-]?[0-9]{1,11}|\PC)?") {
            check_quantity(&text);
        }

        #[test]
        fn a_quantity_is_its_digits_times_its_suffix_rounded_up(
            whole in 0..100_000_u128,
            hundredths in 0..100_u128,
            (suffix, worth) in prop::sample::select(&SUFFIXES[..]),
        ) {
            let exact = ((whole * 100 + hundredths) * worth).div_ceil(100 * 1_000_000);
            let expected = u64::try_from(exact).unwrap_or(u64::MAX);
            prop_assert_eq!(read(&format!("{whole}.{hundredths:02}{suffix}")), Some(expected));
        }
    }
}
