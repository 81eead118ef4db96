//! Makes a whole split of the shares that a user has named.

use super::{History, Version};
use crate::object::Key;
use crate::{Error, Result};

pub const ALL: u32 = 100;

/// They add up to 100. A version that is named keeps its place, even with nothing.
pub fn complete<'a>(
    history: &'a History,
    key: &Key,
    named: &[(String, u32)],
) -> Result<Vec<(&'a Version, u32)>> {
    let mut shares = Vec::<(&Version, u32)>::new();
    for (word, percent) in named {
        let version = history.find(key, word)?;
        if shares.iter().any(|(other, _)| other.id == version.id) {
            return Err(Error::input(
                format!("version {} is named twice", version.id),
                "give each one share",
            ));
        }
        if *percent > 0 && !version.current {
            version.require_usable(key)?;
        }
        shares.push((version, *percent));
    }
    let sum = shares.iter().fold(0_u32, |sum, (_, percent)| sum.saturating_add(*percent));
    let unnamed = || history.versions.iter().filter(|it| shares.iter().all(|(named, _)| named.id != it.id));
    let mut others = Vec::from_iter(unnamed().filter(|it| it.percent > 0).map(|it| (it, it.percent)));
    if others.is_empty() {
        let is_in_waiting = |it: &&Version| it.current || (it.is_canary() && it.problem.is_none());
        others.extend(unnamed().find(is_in_waiting).map(|it| (it, 1)));
    }
    if sum > ALL || (sum < ALL && others.is_empty()) {
        return Err(Error::input(format!("the shares add up to {sum}%"), "make them add up to 100"));
    }
    let rest = scaled(&Vec::from_iter(others.iter().map(|(_, weight)| u64::from(*weight))), ALL - sum);
    shares
        .extend(others.into_iter().map(|(version, _)| version).zip(rest).filter(|(_, percent)| *percent > 0));
    Ok(shares)
}

/// `total` in proportion to `weights`. The heaviest gets what rounding leaves.
pub fn scaled(weights: &[u64], total: u32) -> Vec<u32> {
    let sum = weights.iter().map(|weight| u128::from(*weight)).sum::<u128>().max(1);
    let part = |weight: &u64| u32::try_from(u128::from(*weight) * u128::from(total) / sum).unwrap_or(total);
    let mut parts = Vec::from_iter(weights.iter().map(part));
    let left = total - parts.iter().sum::<u32>();
    if let Some((heaviest, _)) = parts.iter_mut().zip(weights).max_by_key(|(_, weight)| **weight) {
        *heaviest += left;
    }
    parts
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::object::SERVICE;

    fn split(now: [u32; 3], named: &[(&str, u32)]) -> String {
        let version = |(id, percent): (&str, u32)| Version {
            id: id.into(),
            percent,
            current: id == "2",
            ..Version::default()
        };
        let key = Key::new(SERVICE, "default", "s");
        let history = History::new(&key, ["canary", "2", "1"].into_iter().zip(now).map(version).collect());
        let named = Vec::from_iter(named.iter().map(|(word, percent)| ((*word).to_owned(), *percent)));
        match complete(&history, &key, &named) {
            Ok(all) => {
                Vec::from_iter(all.iter().map(|(it, percent)| format!("{}={percent}", it.id))).join(" ")
            }
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn what_is_left_goes_to_those_that_have_requests() {
        assert_eq!(split([10, 90, 0], &[("canary", 25)]), "canary=25 2=75");
        assert_eq!(split([0, 67, 33], &[("latest", 50)]), "canary=50 2=34 1=16");
        assert_eq!(split([0, 100, 0], &[("current", 80)]), "2=80 canary=20");
        assert_eq!(split([100, 0, 0], &[("canary", 0)]), "canary=0 2=100");
        assert_eq!(split([10, 90, 0], &[("1", 100)]), "1=100");
    }

    #[test]
    fn shares_that_cannot_make_a_whole_are_refused() {
        assert_eq!(split([10, 90, 0], &[("canary", 60), ("2", 60)]), "the shares add up to 120%");
        assert_eq!(split([10, 90, 0], &[("canary", 10), ("2", 10)]), "the shares add up to 20%");
        assert_eq!(split([10, 90, 0], &[("2", 50), ("current", 50)]), "version 2 is named twice");
        assert_eq!(split([10, 90, 0], &[("7", 50)]), "Service s has no version \"7\"");
    }
}
