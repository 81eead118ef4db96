use hearth_model::Digest;

/// Turns a hash that covers the values of Secrets into one that may be shown. Without the server's
/// secret, nobody can test a guess against it. A salt would not do, as it would lie beside the hash.
#[derive(Clone, Default)]
pub struct Seal(String);

impl Seal {
    /// `secret` must outlive a restart, or what was sealed is loaded or built once more.
    pub fn new(secret: &str) -> Self {
        Self(secret.to_owned())
    }

    pub(crate) fn on(&self, digest: Digest) -> Digest {
        Digest::of(format!("hearth seal\n{}\n{digest}", self.0).as_bytes())
    }
}
