//! Brings an image from a registry, as its pull policy says.

use hearth_model::{ImageReference, PullPolicy};

use super::assemble::{Source, bounded};
use super::error::{Cause, Result};
use super::registry::{Access, Registry};
use super::transport::Transport;
use super::{Image, Images, Keychain, Progress};

impl Images {
    /// Dropping the future stops the pull. Whole layers stay, for the next try or until a prune.
    pub async fn pull(
        &self,
        name: &ImageReference,
        policy: PullPolicy,
        keychain: &Keychain,
        progress: &Progress,
    ) -> Result<Image> {
        let pull = async {
            if let Some(image) = self.without_asking(name, policy)? {
                return Ok(image);
            }
            let registry = self.registry(name, keychain).await?;
            let digest = registry.resolve().await?;
            if let Some(known) = self.get(&name.pinned(digest)) {
                return self.name(name, known.record.clone()).await;
            }
            let source = Source::Registry(&registry);
            let plan = source.plan(digest, None).await?;
            self.assemble(name, plan, &source, progress).await
        };
        bounded(pull).await.map_err(|error| error.within(format_args!("cannot pull {name}")))
    }

    /// The `repository@digest` that a name stands for now. Downloads no layer.
    pub async fn resolve(
        &self,
        name: &ImageReference,
        policy: PullPolicy,
        keychain: &Keychain,
    ) -> Result<ImageReference> {
        let digest = async {
            match self.without_asking(name, policy)? {
                Some(image) => Ok(image.summary.digest),
                None => self.registry(name, keychain).await?.resolve().await,
            }
        };
        let digest = digest.await.map_err(|error| error.within(format_args!("cannot resolve {name}")))?;
        Ok(name.pinned(digest))
    }

    /// `None` if the registry is to be asked.
    fn without_asking(&self, name: &ImageReference, policy: PullPolicy) -> Result<Option<Image>> {
        match (policy, self.get(name)) {
            (PullPolicy::Always, _) => Ok(None),
            (PullPolicy::Never, None) => Err(Cause::Missing
                .with("it is not on this machine, and the pull policy is Never; pull or import it first")),
            (_, image) => Ok(image),
        }
    }

    async fn registry(&self, name: &ImageReference, keychain: &Keychain) -> Result<Registry> {
        let transport = self.0.transport.get_or_try_init(Transport::new).await?;
        Registry::new(transport.clone(), name, keychain, Access::Pull).await
    }
}
