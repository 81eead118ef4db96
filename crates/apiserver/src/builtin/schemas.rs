//! What `kubectl explain` says of the built-in kinds, and of the fields that every kind has.

use serde_json::{Map, Value, json};

/// A name, a type and a description. The type `map` has strings for values.
type Field = (&'static str, &'static str, &'static str);

const IMMUTABLE: Field = ("immutable", "boolean", "If true, the data cannot change any more.");
const SPEC: Field = ("spec", "object", "Those fields of Kubernetes' own spec that apply to one machine.");
const STATUS: Field = ("status", "object", "Its state at this moment.");

const METADATA: &[Field] = &[
    ("name", "string", "Unique among the objects of this kind in the namespace."),
    ("generateName", "string", "If there is no name, the server makes one that starts with this."),
    ("namespace", "string", "The namespace that holds the object."),
    ("labels", "map", "What selectors match."),
    ("annotations", "map", "Notes for tools."),
    ("ownerReferences", "array", "The object is deleted once all of these have gone."),
    ("finalizers", "array", "A deleted object stays until this list is empty."),
    ("managedFields", "array", "Which client set which field."),
    ("uid", "string", "Set by the server. Tells this object from an earlier one of its name."),
    ("resourceVersion", "string", "Set by the server. Changes with every write."),
    ("generation", "integer", "Set by the server. Rises when the spec changes."),
    ("creationTimestamp", "string", "Set by the server. When the object was created."),
    ("deletionTimestamp", "string", "Set by the server. When its deletion was asked for."),
];

pub fn of(kind: &str) -> Value {
    match kind {
        "Namespace" => object(
            "A scope for names. Deleting it deletes all that it holds.",
            &[
                ("spec", "object", "Its finalizers."),
                ("status", "object", "Its phase: Active or Terminating."),
            ],
        ),
        "Secret" => object(
            "Confidential values, which reach running code as files or variables.",
            &[
                ("data", "map", "The values, in base64."),
                ("stringData", "map", "Values as plain text. They are moved into data."),
                ("type", "string", "Opaque by default. It cannot change."),
                IMMUTABLE,
            ],
        ),
        "ConfigMap" => object(
            "Settings, which reach running code as files or variables.",
            &[
                ("data", "map", "Values that are text."),
                ("binaryData", "map", "Values in base64."),
                IMMUTABLE,
            ],
        ),
        "ControllerRevision" => object(
            "A version of another object, as a controller recorded it.",
            &[
                ("data", "object", "The version. It cannot change."),
                ("revision", "integer", "Its place among its owner's versions."),
            ],
        ),
        "PersistentVolumeClaim" => object(
            "A folder that lasts until the claim is deleted and nothing runs on it.",
            &[SPEC, ("status", "object", "Its phase, which is always Bound.")],
        ),
        "ServiceAccount" => object(
            "A list of logins for the Revisions that name it. It is nobody's identity.",
            &[("imagePullSecrets", "array", "The Secrets to try when an image is pulled.")],
        ),
        "Pod" => object("A read-only view of an instance.", &[SPEC, STATUS]),
        "Service" => object("A read-only view of a name that clients look for.", &[SPEC, STATUS]),
        "Deployment" => object("A read-only view of a group of like instances.", &[SPEC, STATUS]),
        "Event" => object(
            "A read-only note of something that happened to an object. Events are kept in memory.",
            &[
                ("involvedObject", "object", "The object that it happened to."),
                ("type", "string", "Normal or Warning."),
                ("reason", "string", "What happened, in one word."),
                ("message", "string", "The particulars."),
                ("count", "integer", "How often it has happened."),
                ("firstTimestamp", "string", "When it first happened."),
                ("lastTimestamp", "string", "When it last happened."),
            ],
        ),
        _ => object("", &[]),
    }
}

/// `schema`, with the fields that every kind has.
pub fn with_common_fields(mut schema: Value) -> Value {
    let common = [
        ("apiVersion", property("string", "The group and version of the kind.")),
        ("kind", property("string", "What kind of object this is.")),
        ("metadata", object("The object's name, labels and history.", METADATA)),
    ];
    for (name, property) in common {
        schema["properties"][name] = property;
    }
    schema
}

fn object(description: &str, fields: &[Field]) -> Value {
    let properties: Map<String, Value> = fields
        .iter()
        .map(|(name, of, description)| ((*name).to_owned(), property(of, description)))
        .collect();
    json!({"type": "object", "description": description, "properties": properties})
}

fn property(of: &str, description: &str) -> Value {
    match of {
        "map" => {
            json!({"type": "object", "description": description, "additionalProperties": {"type": "string"}})
        }
        "array" => json!({"type": "array", "description": description, "items": {}}),
        _ => json!({"type": of, "description": description}),
    }
}
