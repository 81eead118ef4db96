//! Image references, lengths of time and htpasswd files.

use crate::{ImageReference, duration, parse_htpasswd};

pub fn check(text: &str) {
    if let Ok(image) = ImageReference::parse(text) {
        assert_eq!(ImageReference::parse(&image.to_string()).as_ref(), Ok(&image));
        // It becomes a part of a URL.
        assert!(image.repository().split('/').all(|part| !matches!(part, "" | "." | "..")));
        assert!(!image.registry().contains(['/', '@', '?', '#']));
    }
    match duration::parse(text) {
        Ok(length) => assert!(i64::try_from(length.as_nanos()).is_ok()),
        Err(why) => assert!(why.contains("such as")),
    }
    if let Ok(users) = parse_htpasswd(text) {
        assert!(!users.is_empty());
        assert!(users.iter().all(|(user, hash)| text.contains(&format!("{user}:{}", hash.text.0))));
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn what_is_read_is_sound(text in r"([a-cA1]{1,3}|[./:@_\n-]|localhost|1\.5h|\{SHA\}[a-z]{27}=|\PC){0,9}") {
            check(&text);
        }

        #[test]
        fn a_length_of_time_is_the_sum_of_its_parts(hours in 0..999_u64, seconds in 0..999_u64, millis in 0..999_u64) {
            let sum = Duration::from_millis((hours * 3600 + seconds) * 1000 + millis);
            prop_assert_eq!(duration::parse(&format!("{millis}ms{hours}h{seconds}s")), Ok(sum));
        }
    }
}
