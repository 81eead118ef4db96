use serde_json::Value;

/// JSON that is kept for each object and seldom read. As text it takes a fraction of the room.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Packed(Box<str>);

impl Packed {
    pub fn of(value: &Value) -> Self {
        // A copy of the exact size, which leaves no sliver of the larger buffer behind.
        Self(value.to_string().as_str().into())
    }

    pub fn unpack(&self) -> Value {
        serde_json::from_str(&self.0).unwrap_or_default()
    }
}
