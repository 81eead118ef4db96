//! Builds the dependencies alone, or finds them built, and lays the code over them.

use std::sync::atomic::Ordering::Relaxed;

use hearth_model::{Build, Digest};

use super::separable::{self, Lists};
use super::{Builds, Order, on_disk};

impl Builds {
    /// `settings` stands for all of the build but its source.
    pub(super) async fn run_in_layers(&self, order: &Order, settings: Digest) -> Result<Digest, String> {
        let (store, source, build) = (&self.0.store, order.build.source, order.build.clone());
        let _source = store.hold(source);
        let judged = on_disk(store, move |store| {
            store.materialize(source, true).map(|folder| separable::lists(&build, &folder))
        });
        let Lists { names, digest } = match judged.await?.map_err(|error| error.to_string())? {
            Ok(lists) => lists,
            Err(cause) => {
                order.log.note(&format!("hearth: every change is built in full, since {cause}"));
                return self.run_once(order, &order.build, order.keys.whole).await;
            }
        };
        let key = Digest::of(format!("{settings} {digest}").as_bytes());
        let built = on_disk(store, move |store| store.built(key)).await?.filter(|_| order.may_reuse);
        let dependencies = match built {
            Some(dependencies) => {
                order.has_begun.store(true, Relaxed);
                order.log.note("hearth: the dependencies have not changed, so nothing is installed");
                dependencies
            }
            None => {
                let names = names.clone();
                let lists = on_disk(store, move |store| store.excerpt(source, &names)).await?;
                let lists = lists.map_err(|error| error.to_string())?;
                let _lists = store.hold(lists);
                self.run_once(order, &Build { source: lists, ..order.build.clone() }, key).await?
            }
        };
        let result = on_disk(store, move |store| store.overlay(dependencies, source, &names)).await?;
        result.map_err(|error| error.to_string())
    }
}
