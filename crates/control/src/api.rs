//! The Kubernetes API, as plain JSON.

use std::borrow::Cow;
use std::time::Duration;

use hearth_dialects::knative::domain_claim;
use hearth_dialects::kubernetes::cluster::{CORE_SERVICES, ENDPOINTS, PODS};
use hearth_dialects::kubernetes::{CLAIMS, CONFIG_MAPS, SECRETS, SERVICE_ACCOUNTS};
use hearth_model::ObjectRef;
use kube::api::{
    Api, ApiResource, DeleteParams, GroupVersionKind, ObjectMeta, Patch, PatchParams, PostParams,
    Preconditions,
};
use kube::core::{DynamicResourceScope, Status};
use kube::{Client, Resource};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub const REVISIONS: &str = "controllerrevisions.apps";

/// In `managedFields`.
pub const MANAGER: &str = "hearth-control";
const CALL_TIMEOUT: Duration = Duration::from_secs(30);

/// A kind that is read or written.
pub struct Kind {
    /// As in an [`ObjectRef`].
    pub resource: String,
    pub api: ApiResource,
}

impl Kind {
    pub fn all() -> impl Iterator<Item = Self> {
        let dialects = hearth_dialects::kinds().iter().chain([&domain_claim::KIND]);
        let dialects = dialects.map(|it| (it.group, it.version, it.kind, it.plural));
        let built_in = [
            ("", "v1", "Secret", SECRETS),
            ("", "v1", "ConfigMap", CONFIG_MAPS),
            ("", "v1", "ServiceAccount", SERVICE_ACCOUNTS),
            ("", "v1", "PersistentVolumeClaim", CLAIMS),
            ("apps", "v1", "ControllerRevision", "controllerrevisions"),
            ("", "v1", "Service", CORE_SERVICES),
            ("", "v1", "Endpoints", ENDPOINTS),
            ("discovery.k8s.io", "v1", "EndpointSlice", "endpointslices"),
            ("apps", "v1", "Deployment", "deployments"),
            ("", "v1", "Pod", PODS),
            ("networking.k8s.io", "v1", "Ingress", "ingresses"),
        ];
        dialects.chain(built_in).map(|(group, version, kind, plural)| Self {
            resource: if group.is_empty() { plural.to_owned() } else { format!("{plural}.{group}") },
            api: ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(group, version, kind), plural),
        })
    }

    pub fn of(object: &ObjectRef) -> Option<Self> {
        Self::all().find(|kind| kind.resource == *object.resource)
    }

    /// The object that an item of `ownerReferences` names.
    pub fn owner(reference: &Value, namespace: &str) -> Option<ObjectRef> {
        let kind = Self::all()
            .find(|it| reference["apiVersion"] == it.api.api_version && reference["kind"] == it.api.kind)?;
        Some(ObjectRef::new(&kind.resource, namespace, reference["name"].as_str()?))
    }
}

/// Any JSON at all. With kube's `DynamicObject`, one object's bad metadata would fail a whole list.
#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "Value", into = "Value")]
pub struct Raw {
    /// Only what a watcher needs in order to resume.
    metadata: ObjectMeta,
    pub json: Value,
}

impl From<Value> for Raw {
    fn from(json: Value) -> Self {
        let text = |key: &str| json["metadata"][key].as_str().map(str::to_owned);
        let metadata = ObjectMeta {
            name: text("name"),
            resource_version: text("resourceVersion"),
            ..ObjectMeta::default()
        };
        Self { metadata, json }
    }
}

impl From<Raw> for Value {
    fn from(raw: Raw) -> Self {
        raw.json
    }
}

/// Leaves out the content, which may be a Secret's.
impl std::fmt::Debug for Raw {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.metadata.name.fmt(f)
    }
}

impl Resource for Raw {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(api: &ApiResource) -> Cow<'_, str> {
        api.kind.as_str().into()
    }

    fn group(api: &ApiResource) -> Cow<'_, str> {
        api.group.as_str().into()
    }

    fn version(api: &ApiResource) -> Cow<'_, str> {
        api.version.as_str().into()
    }

    fn plural(api: &ApiResource) -> Cow<'_, str> {
        api.plural.as_str().into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

#[derive(Clone)]
pub enum Call {
    Get,
    Create(Value),
    Patch(Value),
    /// Server-side, and whoever else has set the same fields.
    Apply(Value),
    PatchStatus(Value),
    Delete,
    /// Only the object that has this uid.
    DeleteIf(String),
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum CallError {
    #[error("the object was not found")]
    NotFound,
    /// It exists already, or has changed since it was read.
    #[error("the object has changed")]
    Conflict,
    #[error("{0}")]
    Other(String),
}

/// Once begun, the call runs to its end even if this future is dropped.
pub async fn call(client: Client, object: ObjectRef, call: Call) -> Result<Value, CallError> {
    let kind = Kind::of(&object).ok_or(CallError::NotFound)?;
    let api = Api::<Raw>::namespaced_with(client, &object.namespace, &kind.api);
    let name = object.name.clone();
    let posting = PostParams { field_manager: Some(MANAGER.into()), ..PostParams::default() };
    let patching = PatchParams { field_manager: Some(MANAGER.into()), ..PatchParams::default() };
    let request = async move {
        match call {
            Call::Get => api.get(&name).await.map(Value::from),
            Call::Create(object) => api.create(&posting, &object.into()).await.map(Value::from),
            Call::Patch(patch) => api.patch(&name, &patching, &Patch::Merge(patch)).await.map(Value::from),
            Call::Apply(object) => {
                api.patch(&name, &patching.force(), &Patch::Apply(object)).await.map(Value::from)
            }
            Call::PatchStatus(patch) => {
                api.patch_status(&name, &patching, &Patch::Merge(patch)).await.map(Value::from)
            }
            Call::Delete => api.delete(&name, &DeleteParams::default()).await.map(|_| Value::Null),
            Call::DeleteIf(uid) => {
                let only = Preconditions { uid: Some(uid), resource_version: None };
                api.delete(&name, &DeleteParams::default().preconditions(only)).await.map(|_| Value::Null)
            }
        }
    };
    send(format!("{} {object}", kind.api.kind), request).await
}

/// One that exists already is as good.
pub async fn create_namespace(client: Client, name: &str) -> Result<(), CallError> {
    let kind = ApiResource::from_gvk(&GroupVersionKind::gvk("", "v1", "Namespace"));
    let object = Raw::from(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}));
    let request = async move {
        Api::<Raw>::all_with(client, &kind).create(&PostParams::default(), &object).await.map(Value::from)
    };
    unless_overtaken(send(format!("Namespace {name}"), request).await)
}

/// A write has nothing left to do if its object has changed or gone.
pub fn unless_overtaken(outcome: Result<Value, CallError>) -> Result<(), CallError> {
    match outcome {
        Ok(_) | Err(CallError::Conflict | CallError::NotFound) => Ok(()),
        Err(error) => Err(error),
    }
}

async fn send(
    about: String,
    request: impl Future<Output = kube::Result<Value>> + Send + 'static,
) -> Result<Value, CallError> {
    let cause = match tokio::spawn(tokio::time::timeout(CALL_TIMEOUT, request)).await {
        Ok(Ok(Ok(reply))) => return Ok(reply),
        Ok(Ok(Err(kube::Error::Api(status)))) if is_gone(&status) => return Err(CallError::NotFound),
        Ok(Ok(Err(kube::Error::Api(status)))) if status.code == 409 => return Err(CallError::Conflict),
        Ok(Ok(Err(kube::Error::Api(status)))) => status.message,
        Ok(Ok(Err(error))) => error.to_string(),
        Ok(Err(_)) => format!("the API server did not answer within {} s", CALL_TIMEOUT.as_secs()),
        Err(panic) => panic.to_string(),
    };
    tracing::warn!("an API call for {about} failed and will be repeated: {cause}");
    Err(CallError::Other(cause))
}

/// What a namespace that is being deleted refuses to have is as good as gone.
pub fn is_gone(status: &Status) -> bool {
    let mut causes = status.details.iter().flat_map(|details| &details.causes);
    status.code == 404 || causes.any(|cause| cause.reason == "NamespaceTerminating")
}
