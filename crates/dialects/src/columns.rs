//! What `kubectl get` shows of a kind, between its name and its age.

use serde_json::Value;

use crate::status::{Condition, readiness};

const LONGEST_MESSAGE: usize = 160;

#[derive(Clone, Copy)]
pub struct Column {
    pub name: &'static str,
    /// Shown only with `-o wide`.
    pub wide: bool,
    pub cell: Cell,
    /// For a CRD, which can only point at a field: the JSONPath that comes closest to `cell`.
    pub path: &'static str,
}

type Cell = fn(&Value) -> String;

pub(crate) const READY_PATH: &str = r#".status.conditions[?(@.type=="Ready")].status"#;
pub(crate) const REASON_PATH: &str = r#".status.conditions[?(@.type=="Ready")].reason"#;

pub(crate) const fn column(name: &'static str, path: &'static str, cell: Cell) -> Column {
    Column { name, wide: false, cell, path }
}

pub(crate) const fn wide(column: Column) -> Column {
    Column { wide: true, ..column }
}

/// A column that shows the field at a path such as `.spec.host`.
macro_rules! copied {
    ($name:literal, $path:literal) => {
        $crate::columns::column($name, $path, |it| $crate::columns::at(it, &$path.replace('.', "/")))
    };
}
pub(crate) use copied;

pub(crate) const LAST_RUN: Column = wide(copied!("Last-run", ".status.lastRunTime"));
pub(crate) const NEXT_RUN: Column = wide(copied!("Next-run", ".status.nextRunTime"));

/// The scalar at a JSON pointer, or nothing.
pub(crate) fn at(object: &Value, pointer: &str) -> String {
    match object.pointer(pointer) {
        Some(Value::String(text)) => text.clone(),
        Some(Value::Number(number)) => number.to_string(),
        _ => String::new(),
    }
}

/// What was said of an earlier spec is not shown as if it were about this one.
pub(crate) const READINESS: &[Column] = &[
    column("Ready", READY_PATH, |it| format!("{:?}", ready(it).status)),
    column("Reason", REASON_PATH, |it| ready(it).reason),
    wide(column("Message", r#".status.conditions[?(@.type=="Ready")].message"#, |it| {
        ready(it).message.lines().take(1).flat_map(str::chars).take(LONGEST_MESSAGE).collect()
    })),
];

fn ready(object: &Value) -> Condition {
    readiness(object).map(|it| it.ready).unwrap_or_default()
}
