//! Makes the Function that the plugin makes of one entry of `functions`, less its code.

use serde_json::{Value, json};

use super::draft::{Draft, Entry};
use super::events::kebab_case;
use super::setting::Setting;
use crate::object::KUBELESS_FUNCTION;
use crate::source::{MAX_NAME_LENGTH, check_name, valid_name};

/// Those that the provider sets for all functions, and a function for itself.
pub const SHARED_KEYS: [&str; 11] = [
    "runtime",
    "namespace",
    "timeout",
    "image",
    "memorySize",
    "cpu",
    "environment",
    "affinity",
    "tolerations",
    "volumes",
    "volumeMounts",
];
const OWN_KEYS: [&str; 10] = [
    "handler",
    "description",
    "labels",
    "annotations",
    "port",
    "servicePort",
    "secrets",
    "sequence",
    "package",
    "events",
];
const DESCRIPTION: &str = "kubeless.serverless.com/description";
const DEFAULT_PORT: u16 = 8080;
const DEFAULT_TIMEOUT: &str = "180";
const POD: &str = "spec.deployment.spec.template.spec";
const CONTAINER: &str = "spec.deployment.spec.template.spec.containers[0]";

/// `None` for an entry that is not one to deploy.
pub fn draft(entry: &Entry) -> Option<Draft> {
    let Entry { name, own, .. } = entry;
    own.expect_keys(&[&OWN_KEYS[..], &SHARED_KEYS].concat());
    let steps: Vec<_> = own.get("sequence").items().iter().filter_map(Setting::text).collect();
    if !steps.is_empty() {
        let steps = steps.join(", then ");
        let advice = "give each one's reply to the next with `hearth invoke NAME --data`";
        own.get("sequence").warn(format!("is run only by `serverless invoke`; to call {steps}, {advice}"));
    }
    let Some(handler) = own.get("handler").text() else {
        if steps.is_empty() {
            own.warn("is not deployed, since it has no handler; add one, such as handler.hello");
        }
        return None;
    };
    // Said here, or else each of its triggers would say it again.
    if check_name("", name).is_err() {
        let example = valid_name(&kebab_case(name)).map(|it| format!(", such as {it}")).unwrap_or_default();
        own.refuse(format!(
            "is not a valid name; use up to {MAX_NAME_LENGTH} lower-case letters, digits and inner hyphens{example}"
        ));
        return None;
    }

    let mut draft = entry.draft(KUBELESS_FUNCTION, name, own);
    draft.object["metadata"]["labels"]["function"] = json!(name);
    let (annotations, description) = (own.get("annotations"), own.get("description").text());
    let mut texts = annotations.texts();
    texts.extend(description.map(|text| (DESCRIPTION.to_owned(), text.into())));
    draft.copy("metadata.annotations", &annotations, texts);

    let (runtime, timeout) = (entry.inherited("runtime"), entry.inherited("timeout"));
    draft.set("spec.handler", &own.get("handler"), handler.trim_start_matches("./"));
    draft.set("spec.runtime", &runtime, runtime.text().unwrap_or_default());
    let seconds = timeout.text().filter(|seconds| seconds != "0");
    draft.set("spec.timeout", &timeout, seconds.as_deref().unwrap_or(DEFAULT_TIMEOUT));
    add_service(&mut draft, entry);
    add_container(&mut draft, entry);
    add_volumes(&mut draft, entry);
    for name in ["affinity", "tolerations"] {
        let setting = entry.inherited(name);
        if setting.is_set() {
            draft.copy(&format!("{POD}.{name}"), &setting, setting.json());
        }
    }
    if draft.object["spec"].get("deployment").is_some() {
        draft.put(&format!("{CONTAINER}.name"), *name);
    }
    Some(draft)
}

fn add_service(draft: &mut Draft, Entry { name, own, .. }: &Entry) {
    let ports = json!([{"name": "http-function-port", "protocol": "TCP"}]);
    draft.put("spec.service", json!({"ports": ports, "selector": {"function": name}, "type": "ClusterIP"}));
    for (field, port) in
        [("targetPort", own.get("port")), ("port", own.get("servicePort").or(own.get("port")))]
    {
        draft.set(&format!("spec.service.ports[0].{field}"), &port, port.port().unwrap_or(DEFAULT_PORT));
    }
}

fn add_container(draft: &mut Draft, entry: &Entry) {
    let [image, memory, cpu] = ["image", "memorySize", "cpu"].map(|name| entry.inherited(name));
    if let Some(text) = image.text() {
        draft.set(&format!("{CONTAINER}.image"), &image, text);
    }
    let with_unit =
        |size: String| if size.ends_with(|it: char| it.is_ascii_digit()) { size + "Mi" } else { size };
    for (name, setting, quantity) in
        [("memory", &memory, memory.text().map(with_unit)), ("cpu", &cpu, cpu.text())]
    {
        let Some(quantity) = quantity else { continue };
        for bound in ["limits", "requests"] {
            draft.set(&format!("{CONTAINER}.resources.{bound}.{name}"), setting, quantity.as_str());
        }
    }

    // Duplicates stay, and the last one counts.
    let mut fields = (0..).map(|index| format!("{CONTAINER}.env[{index}]"));
    for environment in [&entry.provider, &entry.own].map(|it| it.get("environment")) {
        if environment.is_list() {
            for (variable, field) in environment.items().iter().zip(&mut fields) {
                let mut object = variable.json();
                if let Some(value) = object.get_mut("value") {
                    *value = variable.get("value").forced_text().into();
                }
                draft.copy(&field, variable, object);
            }
        } else {
            for ((name, value), field) in environment.entries().iter().zip(&mut fields) {
                draft.set(&field, value, json!({"name": name, "value": value.forced_text()}));
            }
        }
    }
}

fn add_volumes(draft: &mut Draft, entry: &Entry) {
    let [volumes, mounts] = ["volumes", "volumeMounts"].map(|name| entry.inherited(name).items());
    for (index, volume) in volumes.iter().enumerate() {
        draft.copy(&format!("{POD}.volumes[{index}]"), volume, with_modes(volume.json()));
    }
    for (index, mount) in mounts.iter().enumerate() {
        draft.copy(&format!("{CONTAINER}.volumeMounts[{index}]"), mount, mount.json());
    }
    for (index, secret) in entry.own.get("secrets").items().iter().enumerate() {
        let name = secret.text().unwrap_or_default();
        let volume = json!({"name": format!("{name}-vol"), "secret": {"secretName": name}});
        let mount = json!({"name": volume["name"], "mountPath": format!("/{name}")});
        draft.set(&format!("{POD}.volumes[{}]", volumes.len() + index), secret, volume);
        draft.set(&format!("{CONTAINER}.volumeMounts[{}]", mounts.len() + index), secret, mount);
    }
}

/// `0400` is read as text, for the sake of variables. As a file's mode it is octal.
fn with_modes(value: Value) -> Value {
    let field = |(name, value): (String, Value)| {
        let digits =
            value.as_str().filter(|it| it.starts_with('0') && ["mode", "defaultMode"].contains(&&*name));
        let mode = digits.and_then(|digits| u32::from_str_radix(digits, 8).ok());
        (name, mode.map_or_else(|| with_modes(value), Value::from))
    };
    match value {
        Value::Array(items) => items.into_iter().map(with_modes).collect(),
        Value::Object(fields) => fields.into_iter().map(field).collect(),
        scalar => scalar,
    }
}
