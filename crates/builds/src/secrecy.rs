//! Keeps credentials out of a build's log and its result.
//!
//! This stops accidents, such as `set -x` or a copied configuration file. A build that is given a
//! credential can always disguise it.

use std::fs::File;
use std::io::{self, Read};
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;

use hearth_model::Sensitive;
use regex::bytes::Regex;

const MASK: &[u8] = b"****";
/// Masking anything shorter would garble the log, and thereby reveal it. Anything longer is no token or key.
const MASKED_BYTES: RangeInclusive<usize> = 4..=16 << 10;
const READ_BYTES: u64 = 1 << 20;

/// Text that gives a credential away.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Credential {
    pub text: String,
    /// Whether it would never occur by chance, as a password such as `secret` might.
    pub is_unmistakable: bool,
}

pub struct Secrets {
    masked: Arc<Texts>,
    /// The operator's. What the Package's own namespace gave the build, its result may hold.
    forbidden: Texts,
}

struct Texts {
    all: Vec<Vec<u8>>,
    pattern: Option<Regex>,
}

/// Masks a stream, in which a secret may be split between two pieces.
pub struct Mask {
    texts: Arc<Texts>,
    withheld: Vec<u8>,
}

impl Secrets {
    pub fn new(of_operator: &[Credential], of_build: &[Sensitive<String>]) -> Result<Self, String> {
        let masked = of_operator.iter().map(|it| &it.text).chain(of_build.iter().map(|it| &it.0));
        let forbidden = of_operator.iter().filter(|it| it.is_unmistakable).map(|it| &it.text);
        Ok(Self { masked: Texts::new(masked)?.into(), forbidden: Texts::new(forbidden)? })
    }

    pub fn mask(&self) -> Mask {
        Mask { texts: self.masked.clone(), withheld: Vec::new() }
    }

    pub fn masked(&self, text: &str) -> String {
        let mut mask = self.mask();
        String::from_utf8_lossy(&[mask.apply(text.as_bytes()), mask.apply(&[])].concat()).into_owned()
    }

    pub fn are_in(&self, path: &Path) -> io::Result<bool> {
        let Some(pattern) = &self.forbidden.pattern else { return Ok(false) };
        let (file, mut window) = (File::open(path)?, Vec::new());
        while (&file).take(READ_BYTES).read_to_end(&mut window)? > 0 {
            if pattern.is_match(&window) {
                return Ok(true);
            }
            window.drain(..window.len() - self.forbidden.open_end(&window));
        }
        Ok(false)
    }
}

impl Texts {
    fn new<'a>(texts: impl Iterator<Item = &'a String>) -> Result<Self, String> {
        let mut texts: Vec<_> = texts.filter(|text| MASKED_BYTES.contains(&text.len())).collect();
        // Of alternatives that start at one place, the first wins.
        texts.sort_by_key(|text| std::cmp::Reverse(text.len()));
        let alternatives: Vec<_> = texts.iter().map(|text| regex::escape(text)).collect();
        let pattern = (!texts.is_empty()).then(|| Regex::new(&alternatives.join("|"))).transpose();
        let pattern = pattern.map_err(|_| "the builder's Secrets are too large to keep out of its log")?;
        Ok(Self { all: texts.into_iter().map(|text| text.clone().into_bytes()).collect(), pattern })
    }

    /// The length of the longest end of `bytes` that more bytes could make into one of the texts.
    fn open_end(&self, bytes: &[u8]) -> usize {
        let longest = |text: &Vec<u8>| (1..text.len()).rev().find(|length| bytes.ends_with(&text[..*length]));
        self.all.iter().filter_map(longest).max().unwrap_or_default()
    }
}

impl Mask {
    /// What can be shown now. An empty piece ends the stream.
    pub fn apply(&mut self, piece: &[u8]) -> Vec<u8> {
        let Some(pattern) = &self.texts.pattern else { return piece.to_vec() };
        self.withheld.extend_from_slice(piece);
        let open_end = if piece.is_empty() { 0 } else { self.texts.open_end(&self.withheld) };
        let settled = self.withheld.len() - open_end;
        let (mut shown, mut done) = (Vec::new(), 0);
        for found in pattern.find_iter(&self.withheld).take_while(|found| found.start() < settled) {
            shown.extend_from_slice(&self.withheld[done..found.start()]);
            shown.extend_from_slice(MASK);
            done = found.end();
        }
        shown.extend(self.withheld.drain(..settled.max(done)).skip(done));
        shown
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn secrets() -> Secrets {
        let credential = |text: &str, is_unmistakable| Credential { text: text.into(), is_unmistakable };
        let of_operator =
            [credential("me:secret@", true), credential("secret", false), credential("on", false)];
        Secrets::new(&of_operator, &[Sensitive("secret2s".into())]).unwrap()
    }

    #[test]
    fn a_secret_is_masked_however_the_output_is_split() {
        let (secrets, output) = (secrets(), b"on //me:secret@h secret2ssecret sec");
        for size in 1..=output.len() {
            let mut mask = secrets.mask();
            let shown: Vec<_> = output.chunks(size).chain([&[][..]]).flat_map(|it| mask.apply(it)).collect();
            assert_eq!(String::from_utf8(shown).unwrap(), "on //****h ******** sec", "{size}");
        }
    }

    #[test]
    fn only_what_cannot_be_chance_condemns_a_file() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for (end, expected) in [("me:secret@", true), ("a secret2s", false)] {
            std::fs::write(&file, " ".repeat(READ_BYTES as usize - 3) + end).unwrap();
            assert_eq!(secrets().are_in(file.path()).unwrap(), expected);
        }
    }
}
