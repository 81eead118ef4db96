//! What holds for protobuf bodies, whatever the input. Property tests and a fuzz target both check it.

use prost::encoding::{WireType, encode_key, encode_varint};

pub use crate::selector::properties::check as check_selector;
use crate::web::protobuf::to_json;

const KINDS: [&str; 5] = ["Secret", "ConfigMap", "Namespace", "ServiceAccount", "DeleteOptions"];

fn field(tag: u32, content: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode_key(tag, WireType::LengthDelimited, &mut bytes);
    encode_varint(content.len() as u64, &mut bytes);
    [&bytes, content].concat()
}

fn enveloped(kind: &str, message: &[u8]) -> Vec<u8> {
    let type_meta = [field(1, b"v1"), field(2, kind.as_bytes())].concat();
    [b"k8s\0".to_vec(), field(1, &type_meta), field(2, message)].concat()
}

/// Bytes are the client's mistake or an object of the kind named, and a field of a later release changes nothing.
pub fn check_protobuf(bytes: &[u8]) {
    if let Err(refusal) = to_json(&[b"k8s\0", bytes].concat()) {
        assert!(refusal.code.is_client_error());
    }
    for kind in KINDS {
        match to_json(&enveloped(kind, bytes)) {
            Err(refusal) => assert!(refusal.code.is_client_error()),
            Ok(object) => {
                assert_eq!(object["kind"], kind);
                let extended = enveloped(kind, &[bytes, &field(999, b"new")].concat());
                assert_eq!(to_json(&extended).ok(), Some(object));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use base64::Engine;
    use base64::engine::general_purpose::STANDARD;
    use proptest::prelude::*;
    use serde_json::Value;

    use super::*;

    fn message() -> impl Strategy<Value = Vec<u8>> {
        prop::collection::vec(any::<u8>(), 0..4).prop_recursive(4, 24, 4, |inner| {
            prop::collection::vec((1..18_u32, inner), 0..4)
                .prop_map(|fields| fields.iter().flat_map(|(tag, content)| field(*tag, content)).collect())
        })
    }

    proptest! {
        #[test]
        fn any_message_is_an_object_or_the_clients_mistake(bytes in message()) {
            check_protobuf(&bytes);
        }

        #[test]
        fn a_secret_keeps_its_name_and_its_bytes(
            name in r"\PC{0,8}",
            data in prop::collection::btree_map(r"\PC{1,4}", any::<Vec<u8>>(), 0..4),
        ) {
            let entry = |(key, value): (&String, &Vec<u8>)| field(2, &[field(1, key.as_bytes()), field(2, value)].concat());
            let message = [field(1, &field(1, name.as_bytes())), data.iter().flat_map(entry).collect()].concat();
            let secret = to_json(&enveloped("Secret", &message)).ok().unwrap();
            prop_assert_eq!(&secret["metadata"]["name"], &name);
            let encoded: Value = data.iter().map(|(key, value)| (key.clone(), STANDARD.encode(value))).collect();
            prop_assert_eq!(&secret["data"], &encoded);
        }
    }
}
