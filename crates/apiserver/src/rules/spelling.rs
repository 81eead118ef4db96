//! An applied configuration is merged before it is admitted, so it must first name its fields as the
//! stored object does. Otherwise `functiontimeout` would neither conflict with `functionTimeout` nor remove it.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::write::Part;
use crate::kind::FieldIssue;
use crate::object::Object;
use crate::registry::Resource;
use crate::status::Result;

/// `sent` in its kind's spelling, and the unknown fields that were taken out of it.
///
/// Nothing else that the hook says or adds counts, since a configuration is only a part of an object.
pub fn as_admitted(
    resource: &Resource,
    part: Part,
    mut sent: Value,
    decoded: &Object,
) -> Result<(Value, Vec<FieldIssue>)> {
    let Some(hook) = resource.kind.admit.as_ref().filter(|_| part == Part::Main) else {
        return Ok((sent, Vec::new()));
    };
    let mut admitted = decoded.to_value()?;
    let unknown_fields = hook(&mut admitted, None).unknown_fields;
    respell(&mut sent, &admitted, "", &unknown_fields.iter().map(|it| it.field.as_str()).collect());
    Ok((sent, unknown_fields))
}

fn respell(sent: &mut Value, admitted: &Value, path: &str, unknown: &HashSet<&str>) {
    match (sent, admitted) {
        (Value::Number(sent), Value::Number(admitted)) => sent.clone_from(admitted),
        (Value::Array(sent), Value::Array(admitted)) => {
            for (index, (sent, admitted)) in sent.iter_mut().zip(admitted).enumerate() {
                respell(sent, admitted, &format!("{path}[{index}]"), unknown);
            }
        }
        (Value::Object(sent), Value::Object(admitted)) => {
            let path = |name: &str| if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
            sent.retain(|name, _| !unknown.contains(path(name).as_str()));
            let strays: Vec<_> = sent.keys().filter(|name| !admitted.contains_key(*name)).cloned().collect();
            let proper_names: HashMap<_, _> =
                admitted.keys().map(|name| (name.to_ascii_lowercase(), name)).collect();
            for stray in strays {
                if let Some(proper) = proper_names.get(&stray.to_ascii_lowercase())
                    && let Some(value) = sent.remove(&stray)
                {
                    sent.insert((*proper).clone(), value);
                }
            }
            for (name, value) in sent {
                admitted.get(name).inspect(|admitted| respell(value, admitted, &path(name), unknown));
            }
        }
        _ => {}
    }
}
