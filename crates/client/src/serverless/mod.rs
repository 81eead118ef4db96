//! Turns a serverless.yml into the objects that the Serverless Framework's Kubeless plugin would make of it.

mod code;
mod draft;
mod events;
mod function;
mod http;
mod locate;
mod package;
mod setting;
mod surroundings;
#[cfg(test)]
mod tests;
mod variables;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::Path;

pub use draft::Draft;
use draft::Entry;
pub use events::queue_trigger_name;
use hearth_dialects::kubeless::Catalogue;
pub use locate::{is_service, locate};
use package::Packer;
use setting::Setting;
pub use variables::Options;
use variables::Resolver;
#[cfg(fuzzing)]
pub use variables::properties;

use crate::Problem;
use crate::manifest::clean;
use crate::manifest::origin::Origin;

/// Names the service that an object was made for, so that what leaves the file can be found.
pub const SERVICE_ANNOTATION: &str = "hearth/service";
const RESOLVED_KEYS: [&str; 6] = ["service", "provider", "functions", "package", "plugins", "useDotenv"];
const NAMING_KEYS: [&str; 4] = ["service", "service.name", "provider", "provider.name"];

#[derive(Debug)]
pub struct Service {
    pub name: String,
    /// Those of its provider and its functions.
    pub namespaces: BTreeSet<String>,
}

pub struct Translation {
    pub service: Service,
    /// The file, with its variables resolved.
    pub origin: Origin,
    pub drafts: Vec<Draft>,
    pub used_options: BTreeSet<String>,
}

pub struct Context<'a> {
    pub namespace: &'a str,
    pub data_dir: &'a Path,
    pub options: &'a Options,
    pub catalogue: &'a Catalogue,
}

/// Blocks. With `None`, `problems` say why.
pub fn translate(written: &Origin, context: &Context, problems: &mut Vec<Problem>) -> Option<Translation> {
    let folder = written.folder.clone().unwrap_or_else(|| clean(Path::new(".")));
    let mut resolver =
        Resolver::new(written.node(), &folder, context.options, |name| std::env::var(name).ok());
    let origin = written.with_node(resolver.document(&RESOLVED_KEYS));
    let found = RefCell::default();
    let root = Setting::root(&origin, &found);
    // Another provider's file has variables that only that provider knows, and they are not the point.
    let is_named = resolver.failures.iter().all(|(key, _)| !NAMING_KEYS.contains(&key.as_str()));
    let name = is_named.then(|| surroundings::service_name(&root));
    if name != Some(None) {
        problems.extend(resolver.failures.iter().map(|(key, message)| origin.error(key, message)));
    }
    let read = name.flatten().filter(|_| resolver.failures.is_empty()).map(|name| {
        surroundings::review(&root, |key| resolver.used_custom.contains(key));
        let mut packer = Packer::new(&folder, written.file_name(), context.data_dir, root.get("package"));
        let mut drafts = drafts(&root, &mut packer, context);
        for draft in &mut drafts {
            draft.object["metadata"]["annotations"][SERVICE_ANNOTATION] = name.as_str().into();
        }
        let usual = root.get("provider").get("namespace").text().unwrap_or(context.namespace.to_owned());
        let namespaces = drafts.iter().map(|draft| draft.key.namespace.clone()).chain([usual]).collect();
        (Service { name, namespaces }, drafts)
    });
    problems.extend(found.into_inner());
    read.map(|(service, drafts)| Translation { service, origin, drafts, used_options: resolver.used_options })
}

fn drafts<'a>(root: &Setting<'a>, packer: &mut Packer<'a>, context: &Context<'a>) -> Vec<Draft> {
    // It may be a list of maps, each from a file.
    let functions: Vec<_> = root.get("functions").items().iter().flat_map(Setting::entries).collect();
    if functions.is_empty() {
        root.get("functions").warn("names no function, so there is nothing to deploy");
    }
    let mut drafts = Vec::new();
    for (name, own) in functions {
        let entry = Entry { name, own, provider: root.get("provider"), default_namespace: context.namespace };
        let Some(mut function) = function::draft(&entry) else { continue };
        // An image of the function's own runs as it is, and would never see the code.
        if entry.inherited("image").is_set() {
            entry.own.get("package").warn_if_set("has no effect, since the function's image runs as it is");
        } else {
            code::add(&mut function, &entry, packer.archive(&entry.own.get("package")), context.catalogue);
        }
        drafts.push(function);
        drafts.extend(events::drafts(&entry));
    }
    drafts
}
