//! Containers and pod specs, as far as a sandbox on one machine can honour them.

use hearth_model::ObjectRef;
use serde::{Deserialize, Serialize};

use super::resources::{RESOURCES, Resources};
use super::security::{self, FIXED_SANDBOX, SecurityContext};
use super::variables::{self, ENV, ENV_FROM, EnvFromSource, EnvVar};
use super::volumes::{Mounted, VOLUME_MOUNTS, VOLUMES, Volume, VolumeMount};
use crate::review::Review;
use crate::shape::Shape::{Any, Flag, List, Object, Text};
use crate::shape::{Shape, field, refused, warned};

pub(crate) const NO_POD: &str = "has no effect: instances are sandboxes on this machine, not pods";
const OWN_WORKER: &str = "has no effect: hearth starts and watches its own worker, not the image's server";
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
    refused("volumeDevices", Any, "is not supported: instances get no devices; remove it"),
    warned("command", Any, OWN_WORKER),
    warned("args", Any, OWN_WORKER),
    warned("workingDir", Any, OWN_WORKER),
    warned("ports", Any, OWN_WORKER),
    warned("lifecycle", Any, OWN_WORKER),
    warned("livenessProbe", Any, OWN_WORKER),
    warned("readinessProbe", Any, OWN_WORKER),
    warned("startupProbe", Any, OWN_WORKER),
    warned("imagePullPolicy", Any, NO_POD),
    warned("resizePolicy", Any, NO_POD),
    warned("restartPolicy", Any, NO_POD),
    warned("restartPolicyRules", Any, NO_POD),
    warned("terminationMessagePath", Any, NO_POD),
    warned("terminationMessagePolicy", Any, NO_POD),
    warned("stdin", Flag, NO_POD),
    warned("stdinOnce", Flag, NO_POD),
    warned("tty", Flag, NO_POD),
]);

pub(crate) const POD_SPEC: Shape = Object(&[
    field("containers", List(&CONTAINER)),
    field("volumes", VOLUMES),
    field("securityContext", security::OF_POD),
    refused("initContainers", Any, ONE_CONTAINER),
    refused("ephemeralContainers", Any, ONE_CONTAINER),
    refused("hostNetwork", Flag, NO_HOST),
    refused("hostPID", Flag, NO_HOST),
    refused("hostIPC", Flag, NO_HOST),
    refused("hostUsers", Any, FIXED_SANDBOX),
    refused("runtimeClassName", Any, FIXED_SANDBOX),
    warned("serviceAccount", Any, NO_TOKEN),
    warned("serviceAccountName", Any, NO_TOKEN),
    warned("automountServiceAccountToken", Flag, NO_TOKEN),
    warned("activeDeadlineSeconds", Any, NO_POD),
    warned("affinity", Any, NO_POD),
    warned("dnsConfig", Any, NO_POD),
    warned("dnsPolicy", Any, NO_POD),
    warned("enableServiceLinks", Flag, NO_POD),
    warned("hostAliases", Any, NO_POD),
    warned("hostname", Any, NO_POD),
    warned("hostnameOverride", Any, NO_POD),
    warned("imagePullSecrets", Any, NO_POD),
    warned("nodeName", Any, NO_POD),
    warned("nodeSelector", Any, NO_POD),
    warned("os", Any, NO_POD),
    warned("overhead", Any, NO_POD),
    warned("preemptionPolicy", Any, NO_POD),
    warned("priority", Any, NO_POD),
    warned("priorityClassName", Any, NO_POD),
    warned("readinessGates", Any, NO_POD),
    warned("resourceClaims", Any, NO_POD),
    warned("resources", Any, NO_POD),
    warned("restartPolicy", Any, NO_POD),
    warned("schedulerName", Any, NO_POD),
    warned("schedulingGates", Any, NO_POD),
    warned("setHostnameAsFQDN", Flag, NO_POD),
    warned("shareProcessNamespace", Flag, NO_POD),
    warned("subdomain", Any, NO_POD),
    warned("terminationGracePeriodSeconds", Any, NO_POD),
    warned("tolerations", Any, NO_POD),
    warned("topologySpreadConstraints", Any, NO_POD),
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
