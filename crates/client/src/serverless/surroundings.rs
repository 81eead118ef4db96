//! Reviews the keys of a serverless.yml that make no object.

use super::function::SHARED_KEYS;
use super::http;
use super::setting::Setting;

const TOP_KEYS: [&str; 14] = [
    "service",
    "provider",
    "functions",
    "package",
    "plugins",
    "custom",
    "params",
    "useDotenv",
    // These steer the Framework itself, and say nothing about what runs.
    "frameworkVersion",
    "configValidationMode",
    "variablesResolutionMode",
    "unresolvedVariablesNotificationMode",
    "deprecationNotificationMode",
    "disabledDeprecations",
];
const PROVIDER_KEYS: [&str; 6] = ["name", "stage", "hostname", "defaultDNSResolution", "ingress", "deploy"];
const OWN_PLUGIN: &str = "serverless-kubeless";
const BUNDLERS: [&str; 5] = ["webpack", "esbuild", "typescript", "bundle", "parcel"];

/// `None` if the file is not one for Kubeless.
pub fn service_name(root: &Setting) -> Option<String> {
    let (service, provider) = (root.get("service"), root.get("provider"));
    let platform =
        if provider.is_set() && !provider.is_map() { provider.clone() } else { provider.get("name") };
    match platform.text() {
        Some(name) if name == "kubeless" => {}
        other => {
            let found = other.map_or("is missing".to_owned(), |name| format!("is {name:?}"));
            platform.refuse(format!("{found}; hearth runs a serverless.yml whose provider.name is kubeless"));
            return None;
        }
    }
    let name = if service.is_map() { service.get("name") } else { service };
    if !name.is_set() {
        name.refuse("is required; name the service, as in `service: shop`");
    }
    Some(name.text().unwrap_or_default())
}

/// `referenced` says whether a variable has read a key of `custom`.
pub fn review(root: &Setting, referenced: impl Fn(&str) -> bool) {
    root.expect_keys(&TOP_KEYS);
    let (service, provider) = (root.get("service"), root.get("provider"));
    if service.is_map() {
        service.expect_keys(&["name"]);
    }
    if provider.is_map() {
        provider.expect_keys(&[&PROVIDER_KEYS[..], &SHARED_KEYS].concat());
    }
    if root.get("useDotenv").flag() {
        root.get("useDotenv").warn("has no effect; export the variables first, as with `set -a; . ./.env`");
    }
    http::review(&provider);
    review_strategy(&provider.get("deploy"));
    review_plugins(&root.get("plugins"));
    let custom = Some(root.get("custom")).filter(Setting::is_map);
    for (_, setting) in custom.iter().flat_map(Setting::entries).filter(|(name, _)| !referenced(name)) {
        setting.warn("has no effect: no variable reads it, and hearth runs no plugin that would");
    }
}

fn review_strategy(deploy: &Setting) {
    deploy.expect_keys(&["strategy", "options"]);
    let strategy = deploy.get("strategy");
    match strategy.text().as_deref() {
        None | Some("Base64ZipContent") => deploy.get("options").warn_if_set("has no effect with this strategy"),
        Some("S3ZipContent") => strategy.warn(
            "no bucket is used, nor deploy.options: hearth keeps large archives in its own store, where no link expires",
        ),
        Some(_) => strategy.refuse("must be Base64ZipContent or S3ZipContent"),
    }
}

fn review_plugins(plugins: &Setting) {
    let modules = if plugins.is_map() { plugins.get("modules") } else { plugins.clone() };
    for plugin in modules.items() {
        let Some(name) = plugin.text().filter(|name| name != OWN_PLUGIN) else { continue };
        let advice = match BUNDLERS.iter().any(|bundler| name.contains(bundler)) {
            true => "it installs dependencies and bundles a TypeScript handler itself",
            false => {
                "if it changes what is deployed, run `serverless package` and name the zip in package.artifact"
            }
        };
        plugin.warn(format!("hearth does not run the plugin {name}; {advice}"));
    }
}
