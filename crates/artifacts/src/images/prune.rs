//! Removes the images that nothing needs.

use std::collections::HashSet;

use hearth_model::{ImageReference, Pruned};

use super::Images;
use super::error::Result;
use crate::bin::Bin;
use crate::pin;

impl Images {
    /// What [`Self::prune`] would remove now.
    pub fn unused(&self, in_use: &HashSet<ImageReference>) -> Pruned {
        self.0.catalogue.lock().unused(in_use).report
    }

    /// Removes each image that is neither held nor `in_use`, and each layer that no image has. Blocks.
    pub fn prune(&self, in_use: &HashSet<ImageReference>) -> Result<Pruned> {
        let layout = &self.0.layout;
        // Emptied last, when pulls no longer wait.
        let mut bin = Bin::new(&layout.temporaries);
        let _changing = self.0.changing.lock();
        let _no_pins = pin::exclude(&layout.dir)?;
        let unused = {
            let mut catalogue = self.0.catalogue.lock();
            let unused = catalogue.unused(in_use);
            unused.names.iter().for_each(|name| _ = catalogue.names.remove(name));
            unused.layers.iter().for_each(|layer| _ = catalogue.layers.remove(layer));
            unused
        };
        // Names go first, so that a crash leaves none without its layers.
        layout.remove_names(&unused.names)?;
        unused.layers.iter().try_for_each(|layer| layout.take_layer(*layer, &mut bin))?;
        layout.sync_layers()?;
        Ok(unused.report)
    }
}
