//! Query parameters and `DeleteOptions`. Those that are not read here are ignored, as on a cluster.

use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;

use super::target::Target;
use crate::limits;
use crate::registry::Resource;
use crate::rules::FieldValidation;
use crate::rules::deletion::Propagation;
use crate::selector::Selector;
use crate::status::{ApiError, Result};
use crate::store::Position;
use crate::verbs::delete::Delete;
use crate::verbs::read::ListOptions;
use crate::verbs::watch::{Start, WatchOptions};

const VERSION_MATCH: &str = "resourceVersionMatch";

pub struct Query(Vec<(String, String)>);

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct DeleteOptions {
    propagation_policy: Option<String>,
    orphan_dependents: Option<bool>,
    preconditions: Option<Preconditions>,
    dry_run: Option<Vec<String>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Preconditions {
    uid: Option<String>,
    resource_version: Option<String>,
}

impl Query {
    pub fn parse(query: &str) -> Self {
        Self(form_urlencoded::parse(query.as_bytes()).into_owned().collect())
    }

    pub fn is_watch(&self) -> bool {
        self.flag("watch") == Some(true)
    }

    pub fn dry_run(&self) -> Result<bool> {
        is_dry_run(self.all("dryRun"))
    }

    /// Without a `fieldManager`, it is the first word of the `User-Agent`.
    pub fn manager(&self, user_agent: &str) -> Result<String> {
        let limit = limits::MANAGER_NAME_BYTES;
        match self.text("fieldManager") {
            Some(name) if name.len() <= limit && !name.contains(char::is_control) => Ok(name.into()),
            Some(_) => Err(ApiError::invalid_request(
                "fieldManager",
                format!("must be at most {limit} printable bytes"),
            )),
            None => {
                let product = user_agent.split('/').next().filter(|it| !it.is_empty()).unwrap_or("unknown");
                Ok(product.chars().filter(|c| !c.is_control()).take(limit).collect())
            }
        }
    }

    /// Whether an apply takes the fields that it conflicts over.
    pub fn apply_force(&self) -> Result<bool> {
        match self.text("fieldManager") {
            Some(_) => Ok(self.flag("force") == Some(true)),
            None => {
                Err(ApiError::invalid_request("fieldManager", "Required value: is required for apply patch"))
            }
        }
    }

    pub fn refuse_force(&self) -> Result<()> {
        match self.flag("force") {
            Some(_) => {
                Err(ApiError::invalid_request("force", "Forbidden: may not be specified for non-apply patch"))
            }
            None => Ok(()),
        }
    }

    pub fn field_validation(&self) -> Result<FieldValidation> {
        match self.text("fieldValidation") {
            Some("Strict") => Ok(FieldValidation::Strict),
            Some("Warn") | None => Ok(FieldValidation::Warn),
            Some("Ignore") => Ok(FieldValidation::Ignore),
            Some(_) => Err(ApiError::invalid_request("fieldValidation", "must be Strict, Warn or Ignore")),
        }
    }

    pub fn selector(&self, target: &Target) -> Result<Arc<Selector>> {
        let [labels, fields] =
            ["labelSelector", "fieldSelector"].map(|name| self.text(name).unwrap_or_default());
        // These come first, where no backslash of the caller's can swallow them.
        let fields = format!("{}{fields}", target.only);
        Selector::parse(&target.resource, target.namespace.clone(), labels, &fields).map(Arc::new)
    }

    pub fn list_options(&self) -> Result<ListOptions> {
        if self.flag("sendInitialEvents").is_some() {
            return Err(ApiError::invalid_request("sendInitialEvents", "is only for watches"));
        }
        let version = self.version()?;
        let from = match (self.text("continue"), self.text(VERSION_MATCH), version) {
            (Some(token), None, None) => Some(Position::from_token(token)?),
            (Some(_), ..) => {
                return Err(ApiError::bad_request("a list that continues takes no resourceVersion"));
            }
            (None, Some("Exact"), Some(revision)) => Some(Position { revision, after: None }),
            (None, None | Some("NotOlderThan"), _) => None,
            (None, Some(_), _) => {
                let rule = "must be NotOlderThan, or Exact with a resourceVersion";
                return Err(ApiError::invalid_request(VERSION_MATCH, rule));
            }
        };
        let limit = self.number("limit")?.filter(|limit| *limit > 0);
        Ok(ListOptions { from, not_older_than: version.unwrap_or(0), limit })
    }

    pub fn watch_options(&self) -> Result<WatchOptions> {
        let initial_events = self.flag("sendInitialEvents");
        if self.text(VERSION_MATCH) != initial_events.map(|_| "NotOlderThan") {
            let rule = "must be NotOlderThan if sendInitialEvents is given, and absent otherwise";
            return Err(ApiError::invalid_request(VERSION_MATCH, rule));
        }
        let start = match (initial_events, self.version()?) {
            (Some(true), version) => Start::Existing { not_older_than: version.unwrap_or(0), mark_end: true },
            (_, Some(version)) => Start::After(version),
            (Some(false), None) => Start::Now,
            (None, None) => Start::Existing { not_older_than: 0, mark_end: false },
        };
        let timeout = self.number("timeoutSeconds")?.filter(|seconds| *seconds > 0).map(Duration::from_secs);
        Ok(WatchOptions {
            start,
            bookmarks: self.flag("allowWatchBookmarks") == Some(true),
            timeout: timeout.unwrap_or(Duration::MAX).min(limits::LONGEST_WATCH),
        })
    }

    /// Options come in the body or in the query.
    pub fn deletion(&self, resource: Arc<Resource>, body: &[u8]) -> Result<Delete> {
        let options: DeleteOptions = match body.trim_ascii() {
            [] => DeleteOptions::default(),
            json => serde_json::from_slice(json)
                .map_err(|error| ApiError::bad_request(format!("cannot read the DeleteOptions: {error}")))?,
        };
        let named = options.propagation_policy.as_deref().or(self.text("propagationPolicy"));
        let policy = match (named, options.orphan_dependents.or(self.flag("orphanDependents"))) {
            (None, None) => None,
            (Some("Background"), None) | (None, Some(false)) => Some(Propagation::Background),
            (Some("Foreground"), None) => Some(Propagation::Foreground),
            (Some("Orphan"), None) | (None, Some(true)) => Some(Propagation::Orphan),
            (Some(_), _) => {
                let rule = "must be Background, Foreground or Orphan, and come without orphanDependents";
                return Err(ApiError::invalid_request("propagationPolicy", rule));
            }
        };
        let preconditions = options.preconditions.unwrap_or_default();
        Ok(Delete {
            resource,
            policy,
            uid: preconditions.uid.unwrap_or_default(),
            resource_version: preconditions.resource_version.unwrap_or_default(),
            dry_run: is_dry_run(
                self.all("dryRun").chain(options.dry_run.iter().flatten().map(String::as_str)),
            )?,
        })
    }

    /// `0` means any version, as none does.
    fn version(&self) -> Result<Option<u64>> {
        Ok(self.number("resourceVersion")?.filter(|version| *version > 0))
    }

    fn all(&self, name: &'static str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub fn text(&self, name: &'static str) -> Option<&str> {
        self.all(name).find(|value| !value.is_empty())
    }

    pub fn flag(&self, name: &'static str) -> Option<bool> {
        self.all(name).next().map(|value| value != "0" && !value.eq_ignore_ascii_case("false"))
    }

    pub fn number<T: FromStr>(&self, name: &'static str) -> Result<Option<T>> {
        let refuse = |text| ApiError::bad_request(format!("{name} must be a whole number, not {text:?}"));
        self.text(name).map(|text| text.parse().map_err(|_| refuse(text))).transpose()
    }
}

fn is_dry_run<'a>(mut values: impl Iterator<Item = &'a str>) -> Result<bool> {
    values.try_fold(false, |_, value| match value {
        "All" => Ok(true),
        _ => Err(ApiError::invalid_request("dryRun", "must be All")),
    })
}
