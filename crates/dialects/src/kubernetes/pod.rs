//! Containers and pod specs, as far as a sandbox on one machine can honour them.

use hearth_model::ObjectRef;
use serde::{Deserialize, Serialize};

use super::resources::{RESOURCES, Resources};
use super::security::{self, FIXED_SANDBOX, SecurityContext};
use super::variables::{self, ENV, ENV_FROM, EnvFromSource, EnvVar};
use super::volumes::{Mounted, VOLUME_MOUNTS, VOLUMES, Volume, VolumeMount};
use crate::review::Review;
use crate::shape::Shape::{Any, Flag, List, Object, Text};
use crate::shape::{Shape, field, refused_locally, warned_locally};

pub(crate) const NO_POD: &str = "has no effect: instances are sandboxes on this machine, not pods";
pub(crate) const OWN_WORKER: &str =
    "has no effect: hearth starts and watches its own worker, not the image's server";
pub(crate) const NO_TOKEN: &str = "has no effect: instances get no Kubernetes API token";
pub(crate) const NO_HOST: &str = "instances may not share the host's namespaces; remove it";
pub(crate) const ONE_CONTAINER: &str =
    "further containers are not supported unless the Environment runs its own image; remove it";

pub(crate) const CONTAINER: Shape = Object(&[
    field("name", Text),
    field("image", Text),
    field("env", ENV),
    field("envFrom", ENV_FROM),
    field("resources", RESOURCES),
    field("securityContext", security::OF_CONTAINER),
    field("volumeMounts", VOLUME_MOUNTS),
    refused_locally("volumeDevices", Any, "is not supported: instances get no devices; remove it"),
    warned_locally("command", Any, OWN_WORKER),
    warned_locally("args", Any, OWN_WORKER),
    warned_locally("workingDir", Any, OWN_WORKER),
    warned_locally("ports", Any, OWN_WORKER),
    warned_locally("lifecycle", Any, OWN_WORKER),
    warned_locally("livenessProbe", Any, OWN_WORKER),
    warned_locally("readinessProbe", Any, OWN_WORKER),
    warned_locally("startupProbe", Any, OWN_WORKER),
    warned_locally("imagePullPolicy", Any, NO_POD),
    warned_locally("resizePolicy", Any, NO_POD),
    warned_locally("restartPolicy", Any, NO_POD),
    warned_locally("restartPolicyRules", Any, NO_POD),
    warned_locally("terminationMessagePath", Any, NO_POD),
    warned_locally("terminationMessagePolicy", Any, NO_POD),
    warned_locally("stdin", Flag, NO_POD),
    warned_locally("stdinOnce", Flag, NO_POD),
    warned_locally("tty", Flag, NO_POD),
]);

pub(crate) const POD_SPEC: Shape = Object(&[
    field("containers", List(&CONTAINER)),
    field("volumes", VOLUMES),
    field("securityContext", security::OF_POD),
    refused_locally("initContainers", Any, ONE_CONTAINER),
    refused_locally("ephemeralContainers", Any, ONE_CONTAINER),
    refused_locally("hostNetwork", Flag, NO_HOST),
    refused_locally("hostPID", Flag, NO_HOST),
    refused_locally("hostIPC", Flag, NO_HOST),
    refused_locally("hostUsers", Any, FIXED_SANDBOX),
    refused_locally("runtimeClassName", Any, FIXED_SANDBOX),
    warned_locally("serviceAccount", Any, NO_TOKEN),
    warned_locally("serviceAccountName", Any, NO_TOKEN),
    warned_locally("automountServiceAccountToken", Flag, NO_TOKEN),
    warned_locally("activeDeadlineSeconds", Any, NO_POD),
    warned_locally("affinity", Any, NO_POD),
    warned_locally("dnsConfig", Any, NO_POD),
    warned_locally("dnsPolicy", Any, NO_POD),
    warned_locally("enableServiceLinks", Flag, NO_POD),
    warned_locally("hostAliases", Any, NO_POD),
    warned_locally("hostname", Any, NO_POD),
    warned_locally("hostnameOverride", Any, NO_POD),
    warned_locally("imagePullSecrets", Any, NO_POD),
    warned_locally("nodeName", Any, NO_POD),
    warned_locally("nodeSelector", Any, NO_POD),
    warned_locally("os", Any, NO_POD),
    warned_locally("overhead", Any, NO_POD),
    warned_locally("preemptionPolicy", Any, NO_POD),
    warned_locally("priority", Any, NO_POD),
    warned_locally("priorityClassName", Any, NO_POD),
    warned_locally("readinessGates", Any, NO_POD),
    warned_locally("resourceClaims", Any, NO_POD),
    warned_locally("resources", Any, NO_POD),
    warned_locally("restartPolicy", Any, NO_POD),
    warned_locally("schedulerName", Any, NO_POD),
    warned_locally("schedulingGates", Any, NO_POD),
    warned_locally("setHostnameAsFQDN", Flag, NO_POD),
    warned_locally("shareProcessNamespace", Flag, NO_POD),
    warned_locally("subdomain", Any, NO_POD),
    warned_locally("terminationGracePeriodSeconds", Any, NO_POD),
    warned_locally("tolerations", Any, NO_POD),
    warned_locally("topologySpreadConstraints", Any, NO_POD),
]);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Container {
    pub name: String,
    pub image: String,
    pub env: Vec<EnvVar>,
    pub env_from: Vec<EnvFromSource>,
    pub resources: Resources,
    pub volume_mounts: Vec<VolumeMount>,
    security_context: SecurityContext,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct PodSpec {
    pub containers: Vec<Container>,
    pub volumes: Vec<Volume>,
}

impl PodSpec {
    /// `overlays` make up one container of this pod.
    pub fn mounts_of<'a>(&'a self, overlays: impl Iterator<Item = &'a Container>) -> Vec<Mounted<'a>> {
        overlays.flat_map(|it| &it.volume_mounts).filter_map(|mount| mount.with(&self.volumes)).collect()
    }

    /// The Secrets and ConfigMaps that such a container's variables and volumes are read from.
    pub fn configs_of<'a>(
        &'a self,
        overlays: impl Iterator<Item = &'a Container> + Clone,
        namespace: &str,
    ) -> Vec<ObjectRef> {
        let mounts = self.mounts_of(overlays.clone());
        let of_volumes = mounts.into_iter().flat_map(|(_, volume)| volume.references(namespace));
        let of_variables = overlays.flat_map(|it| variables::references(&it.env, &it.env_from, namespace));
        of_variables.chain(of_volumes).collect()
    }
}

impl Container {
    pub fn check(&self, path: &str, review: &mut Review) {
        variables::check(&self.env, &self.env_from, path, review);
        self.resources.check(&format!("{path}.resources"), review);
        self.security_context.check(path, review);
    }
}
