//! Objects as rows, which is how `kubectl get` asks for them.

mod age;

use bytes::Bytes;
use jiff::Timestamp;
use serde_json::{Value, json};

pub use age::age;

use crate::kind::Kind;
use crate::object::read_stored;
use crate::status::{ApiError, Result};
use crate::view::{View, partial};

/// A column of `kubectl get`.
#[derive(Clone, Copy)]
pub struct Column {
    pub name: &'static str,
    /// Shown only with `-o wide`.
    pub wide: bool,
    /// Its text for an object. An empty one is shown as `<none>`.
    pub cell: fn(&Value) -> String,
}

impl Column {
    pub const NAME: Self = Self::new("Name", |object| text(&object["metadata"]["name"]));
    pub const AGE: Self =
        Self::new("Age", |object| age(&object["metadata"]["creationTimestamp"], Timestamp::now()));

    pub const fn new(name: &'static str, cell: fn(&Value) -> String) -> Self {
        Self { name, wide: false, cell }
    }

    pub const fn wide(name: &'static str, cell: fn(&Value) -> String) -> Self {
        Self { name, wide: true, cell }
    }

    fn definition(&self) -> Value {
        // kubectl puts the kind before a name when it prints several kinds.
        let format = if self.name == Self::NAME.name { "name" } else { "" };
        let priority = u8::from(self.wide);
        json!({"name": self.name, "type": "string", "format": format, "description": "", "priority": priority})
    }
}

/// How a read is answered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Objects(View),
    /// With this much of each row's object.
    Table(Option<View>),
}

impl Form {
    /// The first form in an `Accept` header that is served.
    pub fn negotiate(accept: &str, include_object: Option<&str>) -> Result<Self> {
        let mut passed_over = accept.split(',').take_while(|range| View::of_media_range(range).is_none());
        if !passed_over.any(names_table) {
            return View::negotiate(accept).map(Self::Objects);
        }
        match include_object {
            None | Some("Metadata") => Ok(Self::Table(Some(View::Metadata))),
            Some("Object") => Ok(Self::Table(Some(View::Whole))),
            Some("None") => Ok(Self::Table(None)),
            Some(_) => Err(ApiError::bad_request("includeObject must be None, Metadata or Object")),
        }
    }

    pub fn object(self, kind: &Kind, body: Bytes) -> Result<Bytes> {
        match self {
            Self::Objects(view) => view.object(body),
            Self::Table(included) => {
                let object: Value = read_stored(&body)?;
                let metadata = json!({"resourceVersion": object["metadata"]["resourceVersion"]});
                Ok(table(kind, metadata, vec![row(kind, object, included)]).to_string().into())
            }
        }
    }

    pub fn list(self, kind: &Kind, metadata: Value, items: impl Iterator<Item = Bytes>) -> Result<Bytes> {
        match self {
            Self::Objects(view) => view.list(kind, metadata, items),
            Self::Table(included) => {
                let rows = items.map(|body| Ok(row(kind, read_stored(&body)?, included)));
                Ok(table(kind, metadata, rows.collect::<Result<_>>()?).to_string().into())
            }
        }
    }

    /// An object with no content, as in a bookmark.
    pub fn stub(self, kind: &Kind, metadata: Value) -> Value {
        match self {
            Self::Objects(view) => view.stub(kind, metadata),
            Self::Table(_) => table(kind, metadata, Vec::new()),
        }
    }
}

/// A string as it is, nothing for null, and anything else as JSON.
pub fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

fn names_table(range: &str) -> bool {
    let parts: Vec<&str> = range.split(';').map(str::trim).collect();
    ["application/json", "as=Table", "v=v1", "g=meta.k8s.io"].iter().all(|part| parts.contains(part))
}

fn table(kind: &Kind, metadata: Value, rows: Vec<Value>) -> Value {
    let columns: Vec<Value> = kind.columns.iter().map(Column::definition).collect();
    let mut table = json!({"apiVersion": "meta.k8s.io/v1", "kind": "Table", "columnDefinitions": columns});
    (table["metadata"], table["rows"]) = (metadata, rows.into());
    table
}

fn row(kind: &Kind, mut object: Value, included: Option<View>) -> Value {
    let cell = |column: &Column| match (column.cell)(&object) {
        text if text.is_empty() => "<none>".to_owned(),
        text => text,
    };
    let mut row = json!({"cells": kind.columns.iter().map(cell).collect::<Vec<_>>()});
    row["object"] = match included {
        Some(View::Whole) => object,
        Some(View::Metadata) => partial(object["metadata"].take()),
        None => Value::Null,
    };
    row
}

#[cfg(test)]
mod tests {
    use super::*;

    const TABLE: &str = "application/json;as=Table;v=v1;g=meta.k8s.io";

    #[test]
    fn a_table_is_sent_only_if_nothing_served_is_preferred() {
        let form = |accept: &str| Form::negotiate(accept, None).unwrap();
        assert_eq!(form(&format!("text/csv,{TABLE},application/json")), Form::Table(Some(View::Metadata)));
        assert_eq!(form(&format!("application/json,{TABLE}")), Form::Objects(View::Whole));
        assert_eq!(form(&format!("{},*/*", TABLE.replace("v1", "v1beta1"))), Form::Objects(View::Whole));
        assert_eq!(form(""), Form::Objects(View::Whole));
        assert_eq!(Form::negotiate(TABLE, Some("All")).unwrap_err().code, 400);
    }
}
