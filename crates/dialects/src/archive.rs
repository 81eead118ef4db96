//! Where a function's code is to be had.

use hearth_model::{Digest, Sensitive};

use crate::fission::storage_url;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Archive {
    /// In the object itself.
    Literal(Digest),
    /// Uploaded or built.
    Stored(Digest),
    Remote {
        url: Sensitive<String>,
        sum: Option<Digest>,
    },
}

impl Archive {
    /// An upload's id is its checksum, so one that does not have `sum` is never taken.
    pub fn at(url: &str, sum: Option<Digest>) -> Self {
        match storage_url(url).and_then(|it| it.archive) {
            Some(digest) => Self::Stored(sum.unwrap_or(digest)),
            None => Self::Remote { url: Sensitive(url.to_owned()), sum },
        }
    }

    /// `None` if only fetching it can tell.
    pub fn digest(&self) -> Option<Digest> {
        match self {
            Self::Literal(digest) | Self::Stored(digest) => Some(*digest),
            Self::Remote { sum, .. } => *sum,
        }
    }

    /// Tells it from any other archive, without giving its URL away.
    pub fn identity(&self) -> Digest {
        match self {
            Self::Literal(digest) | Self::Stored(digest) => *digest,
            Self::Remote { url, sum } => sum.unwrap_or_else(|| Digest::of(url.0.as_bytes())),
        }
    }
}

pub(crate) fn is_web_url(url: &str) -> bool {
    url.split_once("://").is_some_and(|(scheme, rest)| {
        ["http", "https"].iter().any(|known| scheme.eq_ignore_ascii_case(known))
            && rest.starts_with(|first: char| first.is_alphanumeric() || first == '[')
    })
}
