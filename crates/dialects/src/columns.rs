//! What `kubectl get` shows of a kind, between its name and its age.

use serde_json::Value;

#[derive(Clone, Copy)]
pub struct Column {
    pub name: &'static str,
    /// Shown only with `-o wide`.
    pub wide: bool,
    pub cell: Cell,
}

type Cell = fn(&Value) -> String;

pub(crate) const fn column(name: &'static str, cell: Cell) -> Column {
    Column { name, wide: false, cell }
}

pub(crate) const fn wide(name: &'static str, cell: Cell) -> Column {
    Column { name, wide: true, cell }
}

/// The scalar at a JSON pointer, or nothing.
pub(crate) fn at(object: &Value, pointer: &str) -> String {
    match object.pointer(pointer) {
        Some(Value::String(text)) => text.clone(),
        Some(Value::Number(number)) => number.to_string(),
        _ => String::new(),
    }
}
