//! Between AMQP's messages and hearth's.

use bytes::Bytes;
use jiff::Timestamp;
use lapin::BasicProperties;
use lapin::types::{AMQPValue, FieldTable, ShortString};
use serde_json::{Value, json};

use crate::message::Message;

const CONTENT_TYPE: &str = "Content-Type";
const PERSISTENT: u8 = 2;
/// All properties must fit in one frame, or the connection ends.
const HEADER_BYTES: usize = 64 << 10;
/// RabbitMQ routes by these, and refuses them as text.
const ROUTING_HEADERS: [&str; 2] = ["CC", "BCC"];

pub fn incoming(queue: &str, properties: &BasicProperties, body: Vec<u8>) -> Message {
    let mut headers: Vec<_> =
        properties.headers().iter().flatten().map(|(name, value)| (name.to_string(), text(value))).collect();
    if let Some(content_type) = properties.content_type() {
        headers.retain(|(name, _)| !name.eq_ignore_ascii_case(CONTENT_TYPE));
        headers.push((CONTENT_TYPE.into(), content_type.to_string().into()));
    }
    Message {
        id: properties.message_id().as_ref().map(ToString::to_string),
        topic: queue.into(),
        time: properties.timestamp().and_then(|it| Timestamp::from_second(it.try_into().ok()?).ok()),
        key: None,
        headers,
        body: body.into(),
    }
}

pub fn outgoing_properties(message: &Message) -> BasicProperties {
    const FIELD_OVERHEAD: usize = 6;
    let mut properties = BasicProperties::default().with_delivery_mode(PERSISTENT);
    let (mut table, mut room) = (FieldTable::default(), HEADER_BYTES);
    for (name, value) in &message.headers {
        if name.eq_ignore_ascii_case(CONTENT_TYPE) {
            if let Ok(content_type) = ShortString::try_new(String::from_utf8_lossy(value)) {
                properties = properties.with_content_type(content_type);
            }
        } else if !ROUTING_HEADERS.contains(&name.as_str())
            && let Ok(name) = ShortString::try_new(name)
            && let Some(left) = room.checked_sub(name.len() + value.len() + FIELD_OVERHEAD)
        {
            room = left;
            table.insert(name, AMQPValue::LongString(value.to_vec().into()));
        }
    }
    properties.with_headers(table)
}

/// A string as it is, and any other value as JSON.
fn text(value: &AMQPValue) -> Bytes {
    match value {
        AMQPValue::LongString(it) => Bytes::copy_from_slice(it.as_bytes()),
        AMQPValue::ByteArray(it) => Bytes::copy_from_slice(it.as_slice()),
        AMQPValue::ShortString(it) => it.to_string().into(),
        other => to_json(other).to_string().into(),
    }
}

fn to_json(value: &AMQPValue) -> Value {
    match value {
        AMQPValue::Boolean(it) => json!(it),
        AMQPValue::ShortShortInt(it) => json!(it),
        AMQPValue::ShortShortUInt(it) => json!(it),
        AMQPValue::ShortInt(it) => json!(it),
        AMQPValue::ShortUInt(it) => json!(it),
        AMQPValue::LongInt(it) => json!(it),
        AMQPValue::LongUInt(it) => json!(it),
        AMQPValue::LongLongInt(it) => json!(it),
        AMQPValue::Timestamp(it) => json!(it),
        AMQPValue::Float(it) => json!(it),
        AMQPValue::Double(it) => json!(it),
        AMQPValue::DecimalValue(it) => json!(f64::from(it.value) / 10_f64.powi(it.scale.into())),
        AMQPValue::ShortString(it) => it.as_str().into(),
        AMQPValue::LongString(it) => String::from_utf8_lossy(it.as_bytes()).into(),
        AMQPValue::ByteArray(it) => String::from_utf8_lossy(it.as_slice()).into(),
        AMQPValue::FieldArray(items) => items.into_iter().map(to_json).collect(),
        AMQPValue::FieldTable(table) => {
            table.into_iter().map(|(name, it)| (name.as_str(), to_json(it))).collect()
        }
        AMQPValue::Void => Value::Null,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn headers(pairs: &[(&str, &str)]) -> Vec<(String, Bytes)> {
        pairs.iter().map(|(name, value)| (name.to_string(), value.to_string().into())).collect()
    }

    #[test]
    fn typed_headers_become_text() {
        let mut table = FieldTable::default();
        table.insert("count".into(), AMQPValue::LongInt(3));
        table.insert("name".into(), AMQPValue::LongString("ada".into()));
        table.insert("tags".into(), AMQPValue::FieldArray(vec![AMQPValue::LongString("a".into())].into()));
        let properties = BasicProperties::default().with_headers(table).with_content_type("text/csv".into());
        let expected = [("count", "3"), ("name", "ada"), ("tags", r#"["a"]"#), ("Content-Type", "text/csv")];
        assert_eq!(incoming("orders", &properties, Vec::new()).headers, headers(&expected));
    }

    #[test]
    fn headers_that_would_break_a_publish_are_left_out() {
        let (long_name, huge) = ("n".repeat(256), "v".repeat(HEADER_BYTES));
        let all = [("CC", "x"), (&long_name, "x"), ("huge", &huge), ("kept", "1"), ("content-type", "a/b")];
        let properties = outgoing_properties(&Message { headers: headers(&all), ..Message::default() });
        let received = incoming("orders", &properties, Vec::new());
        assert_eq!(received.headers, headers(&[("kept", "1"), ("Content-Type", "a/b")]));
    }
}
