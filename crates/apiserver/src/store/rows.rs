//! The queries that read objects.

use bytes::Bytes;
use rusqlite::{Connection, OptionalExtension, Row};

use super::page::Page;
use super::secrets_key::SecretsKey;
use crate::limits;
use crate::object::Key;
use crate::selector::Selector;
use crate::status::Result;

pub fn revision(connection: &Connection) -> Result<u64> {
    let revision: i64 =
        connection.prepare_cached("SELECT revision FROM counter")?.query_row([], |row| row.get(0))?;
    Ok(revision.cast_unsigned())
}

pub fn body(connection: &Connection, secrets_key: &SecretsKey, key: &Key) -> Result<Option<Bytes>> {
    let mut query = connection
        .prepare_cached("SELECT body FROM objects WHERE resource = ? AND namespace = ? AND name = ?")?;
    let body = query.query_row([&key.resource, &key.namespace, &key.name], |row| row.get::<_, String>(0));
    body.optional()?.map(|stored| secrets_key.decode(key, stored)).transpose()
}

/// From a row that starts with the resource, namespace and name.
pub fn key(row: &Row) -> rusqlite::Result<Key> {
    Ok(Key { resource: row.get(0)?, namespace: row.get(1)?, name: row.get(2)? })
}

pub fn page(
    connection: &Connection,
    secrets_key: &SecretsKey,
    selector: &Selector,
    after: Option<&Key>,
    limit: Option<usize>,
) -> Result<Page> {
    let snapshot = connection.unchecked_transaction()?;
    let mut page = Page { revision: revision(&snapshot)?, items: Vec::new(), last: None };
    let mut query = snapshot.prepare_cached(
        "SELECT resource, namespace, name, body FROM objects
         WHERE resource = ? AND (namespace, name) > (?, ?) ORDER BY namespace, name",
    )?;
    let (namespace, name) = match after {
        Some(key) => (key.namespace.as_str(), key.name.as_str()),
        None => (selector.namespace.as_deref().unwrap_or_default(), ""),
    };
    let mut rows = query.query([selector.resource.as_str(), namespace, name])?;
    let mut bytes = 0;
    while let Some(row) = rows.next()? {
        let key = key(row)?;
        if selector.namespace.as_ref().is_some_and(|namespace| *namespace != key.namespace) {
            break;
        }
        let body = secrets_key.decode(&key, row.get(3)?)?;
        if !selector.matches(&key, &body)? {
            continue;
        }
        if limit.is_some_and(|limit| page.items.len() >= limit || bytes >= limits::BATCH_BYTES) {
            page.end_here();
            break;
        }
        bytes += body.len();
        page.items.push((key, body));
    }
    Ok(page)
}
