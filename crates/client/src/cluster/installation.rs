//! Finds hearth on a cluster, and reads what `hearth install` has recorded there.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use hearth_dialects::Cluster;
use hearth_model::KindInfo;
use serde::Deserialize;
use serde_json::Value;

use crate::object::{CONFIG_MAP, Key, SECRET, text};
use crate::server::Api;
use crate::{Error, Result};

pub(super) const SELECTOR: &str = "app.kubernetes.io/name=hearth";
const USUAL_NAMESPACE: &str = "hearth-system";
const RECORD: &str = "hearth";
const TOKEN: &str = "hearth-token";
/// By API group: the name in `--dialects`, and the title.
const DIALECTS: [(&str, &str, &str); 3] = [
    ("fission.io", "fission", "Fission"),
    (hearth_dialects::knative::GROUP, "knative", "Knative"),
    (hearth_dialects::kubeless::GROUP, "kubeless", "Kubeless"),
];

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Installation {
    #[serde(skip)]
    pub namespace: String,
    /// Both are by language.
    pub images: BTreeMap<String, String>,
    pub builder_images: BTreeMap<String, String>,
    cluster_domain: Option<String>,
    allow_host_access: bool,
    istio: bool,
    /// If one of these is empty, all are served.
    dialects: Vec<String>,
    namespaces: Vec<String>,
}

impl Installation {
    /// Few users may look through all namespaces, so that comes last.
    pub async fn find(api: &Api, context: &str) -> Result<Self> {
        let usual = match api.get(&Key::new(CONFIG_MAP, USUAL_NAMESPACE, RECORD)).await {
            Ok(Some(record)) => return Self::read(&record),
            Err(error @ Error::Connection { .. }) => return Err(error),
            other => other,
        };
        let selector = format!("{SELECTOR},app.kubernetes.io/component=settings");
        match api.list_selected(CONFIG_MAP, "", &selector).await {
            Ok(records) => Self::only_one(records, context),
            Err(error) => Err(usual.err().unwrap_or(error)),
        }
    }

    /// A cluster has one installation. Anyone can make a record, and to believe it is to send them code.
    fn only_one(mut records: Vec<Value>, context: &str) -> Result<Self> {
        records.retain(|record| text(record, "/metadata/name") == RECORD);
        match &records[..] {
            [record] => Self::read(record),
            [] => Err(Error::input(
                format!("hearth is not installed on the cluster of context {context}"),
                "install it with `hearth install --image REF`, or choose another --context",
            )),
            several => {
                let places = Vec::from_iter(several.iter().map(|it| text(it, "/metadata/namespace")));
                Err(Error::input(
                    format!("several namespaces claim to hold hearth: {}", places.join(", ")),
                    format!("delete the ConfigMap {RECORD} from those that do not"),
                ))
            }
        }
    }

    fn read(record: &Value) -> Result<Self> {
        let key = Key::of(CONFIG_MAP, record);
        let values: Self = serde_json::from_str(text(record, "/data/values.json")).map_err(|error| {
            Error::input(format!("values.json in {key} is damaged: {error}"), "run `hearth install` again")
        })?;
        Ok(Self { namespace: key.namespace, ..values })
    }

    pub fn rules(&self) -> Cluster {
        Cluster {
            allows_host_access: self.allow_host_access,
            uses_istio: self.istio,
            namespace: self.namespace.clone(),
            cluster_domain: self.cluster_domain.clone().unwrap_or_else(|| Cluster::default().cluster_domain),
            ..Cluster::default()
        }
    }

    /// That of the operator's API.
    pub async fn token(&self, api: &Api) -> Result<String> {
        let key = Key::new(SECRET, &self.namespace, TOKEN);
        let secret = api.get(&key).await?.unwrap_or_default();
        let token = BASE64_STANDARD
            .decode(text(&secret, "/data/token"))
            .ok()
            .and_then(|it| String::from_utf8(it).ok());
        token.filter(|token| !token.is_empty()).ok_or_else(|| {
            let hint = format!("the controller makes it; see `kubectl get pods -n {}`", self.namespace);
            Error::input(format!("there is no token in {key}"), hint)
        })
    }

    pub fn serves_kind(&self, kind: KindInfo) -> bool {
        self.unserved_dialect(kind).is_none()
    }

    fn serves_namespace(&self, namespace: &str) -> bool {
        self.namespaces.is_empty() || self.namespaces.iter().any(|it| it == namespace)
    }

    /// Nobody would ever look at any other object, and a command would wait in vain.
    pub fn require(&self, kind: KindInfo, namespace: &str) -> Result<()> {
        if let Some((name, title)) = self.unserved_dialect(kind) {
            return Err(Error::input(
                format!("hearth on this cluster does not serve {title}'s objects"),
                format!("add {name} to the --dialects of `hearth install`"),
            ));
        }
        if kind.group.is_empty() || namespace.is_empty() || self.serves_namespace(namespace) {
            return Ok(());
        }
        Err(Error::input(
            format!("hearth on this cluster does not serve namespace {namespace}"),
            format!(
                "use one of {}, or add it to the --namespaces of `hearth install`",
                self.namespaces.join(", ")
            ),
        ))
    }

    fn unserved_dialect(&self, kind: KindInfo) -> Option<(&'static str, &'static str)> {
        let (_, name, title) = DIALECTS.into_iter().find(|(group, ..)| *group == kind.group)?;
        (!self.dialects.is_empty() && self.dialects.iter().all(|it| it != name)).then_some((name, title))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::object::{FUNCTION, SERVICE};

    #[test]
    fn of_two_records_neither_is_believed() {
        let record =
            |at| json!({"metadata": {"namespace": at, "name": RECORD}, "data": {"values.json": "{}"}});
        assert_eq!(Installation::only_one(vec![record("ops")], "c").unwrap().namespace, "ops");
        let error = Installation::only_one(vec![record("a"), record("ops")], "c").unwrap_err();
        assert!(error.to_string().ends_with("a, ops"));
    }

    #[test]
    fn what_an_installation_does_not_serve_is_refused_by_name() {
        let values = json!({"dialects": ["fission"], "namespaces": ["a"], "gateways": 2}).to_string();
        let installation = Installation::read(&json!({"data": {"values.json": values}})).unwrap();
        let refusal = |kind, namespace| installation.require(kind, namespace).err().map(|it| it.to_string());
        assert_eq!([refusal(FUNCTION, "a"), refusal(SECRET, "b")], [None, None]);
        assert!(refusal(FUNCTION, "b").unwrap().ends_with("namespace b"));
        assert!(refusal(SERVICE, "a").unwrap().ends_with("Knative's objects"));
        assert!(Installation::default().require(SERVICE, "b").is_ok());
    }
}
