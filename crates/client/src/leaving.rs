//! An object that is being deleted still takes writes, and goes all the same.

use serde_json::Value;

use crate::object::{CLAIM, Key, NAMESPACE, items};
use crate::{Error, Result};

pub struct Leaving {
    pub fate: String,
    pub advice: &'static str,
}

impl Leaving {
    pub fn of(key: &Key, live: &Value) -> Option<Self> {
        live["metadata"]["deletionTimestamp"].as_str()?;
        let again = "run this again once it has gone, which makes it anew";
        let (when, advice) = match key.kind {
            CLAIM => (
                "with its files once nothing uses it".to_owned(),
                "copy out what you need while it is in use, then delete what uses it and run this again for an empty one",
            ),
            NAMESPACE => ("with all that it holds".to_owned(), again),
            _ => {
                let finalizers = items(live, "/metadata/finalizers").iter().filter_map(Value::as_str);
                (
                    format!("once its finalizers are removed ({})", Vec::from_iter(finalizers).join(", ")),
                    again,
                )
            }
        };
        Some(Self { fate: format!("is being deleted, which cannot be undone, and goes {when}"), advice })
    }

    pub fn refuse(key: &Key, live: Option<&Value>) -> Result<()> {
        let leaving = live.and_then(|live| Self::of(key, live));
        leaving.map_or(Ok(()), |Self { fate, advice }| Err(Error::input(format!("{key} {fate}"), advice)))
    }
}
