//! Adds the agent to a user's PodSpec.

use hearth_model::Digest;
use hearth_wire::pod::{self, Post};
use serde_json::{Map, Value, json};

use super::manifests::TICKET_KEY;
use super::names::{AGENT, FETCHER, is_own};
use super::{Blueprint, DeploymentName, Site, worker};

/// Not the user of most images, so that a shared volume's modes keep the two apart.
const AGENT_USER: u32 = 65532;
/// Of [`pod::RUNTIME_VOLUMES`], the one that the runtime may write to.
const CODE_VOLUME: &str = "userfunc";
/// Of those, the one that is never written to the node's disk.
const SECRETS_VOLUME: &str = "secrets";
const CONFIG_MAPS_VOLUME: &str = "configmaps";

type Object = Map<String, Value>;

pub fn with_agent(blueprint: &Blueprint, name: &DeploymentName, site: &Site) -> Result<Value, String> {
    let Blueprint { template, post, copies, .. } = blueprint;
    let mut spec = template.spec.as_object().cloned().ok_or("the pod has no spec")?;
    spec.entry("automountServiceAccountToken").or_insert(false.into());
    // It is told the probes of containers that serve, and of no others.
    let agent_probes = matches!(post, Post::Proxy | Post::Server { .. });
    let sidecars = list(&mut spec, "containers")?.iter().filter(|it| it["name"] != *template.main);
    let has_probe = |it: &&Value| !it["readinessProbe"].is_null() || !it["startupProbe"].is_null();
    let probed = sidecars.filter(|it| !agent_probes && has_probe(it));
    let probed = probed.filter_map(|it| Some(it["name"].as_str()?.to_owned())).collect();
    let has_one_log = template.has_one_log && matches!(post, Post::Worker(_));
    let mut agent = agent(post, probed, has_one_log, name, site)?;

    // Any volume at all costs a start the kubelet's polling period, so a plain container's pod has none.
    let shared = shared_volumes(post);
    let private = (*post != Post::Proxy).then_some(pod::AGENT_VOLUME);
    let var_log = blueprint.collects_var_log.then_some(pod::VAR_LOG_VOLUME);
    for (volume, path) in shared.iter().copied().chain(private).chain(var_log) {
        let medium = if volume == SECRETS_VOLUME { json!({"medium": "Memory"}) } else { json!({}) };
        add_once(list(&mut spec, "volumes")?, "name", json!({"name": volume, "emptyDir": medium}));
        list(&mut agent, "volumeMounts")?.push(json!({"name": volume, "mountPath": path}));
    }
    if let (Post::Packer, Some((volume, _))) = (post, copies.first()) {
        work_on(&mut agent, volume, &spec)?;
    }
    add_fetchers(&mut spec, copies, name, site)?;

    let containers = list(&mut spec, "containers")?;
    if *post != Post::Packer && !containers.iter().any(|container| container["name"] == *template.main) {
        return Err(format!("the pod has no container named {}", template.main));
    }
    for container in containers.iter_mut().filter_map(Value::as_object_mut) {
        let container_name = container.get("name").cloned().unwrap_or_default();
        let is_main = container_name == *template.main;
        adapt(container, is_main, agent_probes);
        for (volume, path) in shared.iter().filter(|_| is_main) {
            share(list(container, "volumeMounts")?, volume, path);
        }
        if let Some((volume, _)) = var_log {
            let mount = json!({"name": volume, "mountPath": "/var/log", "subPath": container_name});
            add_once(list(container, "volumeMounts")?, "mountPath", mount);
        }
    }
    // Containers are started in turn, and the others need longer than the agent to get going.
    containers.push(agent.into());
    // A native sidecar's or an init container's last words explain a failed start too.
    let init = spec.get_mut("initContainers").and_then(Value::as_array_mut).into_iter().flatten();
    init.filter_map(Value::as_object_mut).for_each(keep_last_words);
    hide_token(&mut spec)?;

    let mut spec = Value::Object(spec);
    if let Post::Worker(runtime) | Post::Builder(Some(runtime)) = post {
        worker::equip(&mut spec, &template.main, AGENT, runtime)?;
    }
    if has_one_log {
        worker::make_sidecar(&mut spec);
    }
    Ok(spec)
}

fn shared_volumes(post: &Post) -> Vec<(&'static str, &'static str)> {
    let runtime = pod::RUNTIME_VOLUMES.into_iter();
    match post {
        Post::Proxy | Post::Fetcher(_) | Post::Packer => Vec::new(),
        Post::Worker(_) => runtime.chain([pod::CODE_ROOT_VOLUME]).collect(),
        Post::Server { .. } => runtime.collect(),
        Post::Builder(_) => {
            runtime.filter(|(name, _)| *name == CONFIG_MAPS_VOLUME).chain([pod::BUILDER_VOLUME]).collect()
        }
    }
}

fn agent(
    post: &Post,
    probed_sidecars: Vec<String>,
    repeats_output: bool,
    name: &DeploymentName,
    site: &Site,
) -> Result<Object, String> {
    let settings = pod::Settings {
        controller: site.settings.hub.clone(),
        authority: site.authority.to_owned(),
        deployment: name.name.to_string(),
        post: post.clone(),
        probed_sidecars,
        repeats_output,
    };
    // The kubelet expands `$(NAME)`, and turns `$$` into `$`.
    let settings = serde_json::to_string(&settings).map_err(|it| it.to_string())?.replace('$', "$$");
    let field = |name, path| json!({"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}});
    let ticket = json!({"secretKeyRef": {"name": name.name, "key": TICKET_KEY}});
    let ready = json!({"path": pod::READY_PATH, "port": pod::KUBELET_PORT});
    let agent = &site.settings.agent;
    let container = json!({
        "name": AGENT,
        "image": agent.image,
        "imagePullPolicy": agent.pull_policy,
        "args": ["agent"],
        "env": [
            {"name": pod::SETTINGS_VARIABLE, "value": settings},
            {"name": pod::TICKET_VARIABLE, "valueFrom": ticket},
            field(pod::NAME_VARIABLE, "metadata.name"),
            field(pod::NAMESPACE_VARIABLE, "metadata.namespace"),
            field(pod::ADDRESS_VARIABLE, "status.podIP"),
            {"name": "HEARTH_LOG", "value": agent.log_level},
        ],
        "ports": [
            {"name": "hearth-data", "containerPort": pod::DATA_PORT},
            {"name": "hearth-control", "containerPort": pod::CONTROL_PORT},
            {"name": "hearth-metrics", "containerPort": pod::KUBELET_PORT},
        ],
        "resources": agent.resources,
        // Asked often until the pod is Ready, which no request waits for, and seldom once it idles.
        "startupProbe": {"httpGet": ready, "periodSeconds": 1, "timeoutSeconds": 5, "failureThreshold": i32::MAX},
        "readinessProbe": {"httpGet": ready, "periodSeconds": 60, "timeoutSeconds": 10, "failureThreshold": 1},
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": {
            "runAsNonRoot": true,
            "runAsUser": AGENT_USER,
            "runAsGroup": AGENT_USER,
            "allowPrivilegeEscalation": false,
            "readOnlyRootFilesystem": true,
            "capabilities": {"drop": ["ALL"]},
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    });
    let mut container = container.as_object().cloned().unwrap_or_default();
    container.retain(|_, value| !value.is_null() && *value != "");
    Ok(container)
}

/// Puts an init container that fills each of `copies` before all others.
fn add_fetchers(
    spec: &mut Object,
    copies: &[(String, Digest)],
    name: &DeploymentName,
    site: &Site,
) -> Result<(), String> {
    for (index, (volume, artifact)) in copies.iter().enumerate() {
        let mut fetcher = agent(&Post::Fetcher(*artifact), Vec::new(), false, name, site)?;
        fetcher.retain(|field, _| field != "ports" && !field.ends_with("Probe"));
        fetcher.insert("name".into(), format!("{FETCHER}-{index}").into());
        let (private, path) = pod::AGENT_VOLUME;
        add_once(list(spec, "volumes")?, "name", json!({"name": private, "emptyDir": {}}));
        list(&mut fetcher, "volumeMounts")?.push(json!({"name": private, "mountPath": path}));
        work_on(&mut fetcher, volume, spec)?;
        list(spec, "initContainers")?.insert(index, fetcher.into());
    }
    Ok(())
}

/// Gives a container of hearth's a volume whose files are the pod's user's, and so makes it that user. None of
/// the user's own containers runs meanwhile.
fn work_on(container: &mut Object, volume: &str, spec: &Object) -> Result<(), String> {
    list(container, "volumeMounts")?.push(json!({"name": volume, "mountPath": pod::COPY_FOLDER}));
    let user = spec.get("securityContext").and_then(|it| it["runAsUser"].as_u64());
    if let Some((user, security)) = user.zip(container.get_mut("securityContext")) {
        (security["runAsUser"], security["runAsNonRoot"]) = (user.into(), (user != 0).into());
    }
    Ok(())
}

fn adapt(container: &mut Object, is_main: bool, agent_probes: bool) {
    // The agent runs these, far more often, and also reaches a port on the loopback.
    if agent_probes && container.get("readinessProbe").is_some_and(|probe| probe["exec"].is_null()) {
        container.remove("readinessProbe");
    }
    keep_last_words(container);
    let lifecycle = container.entry("lifecycle").or_insert(Value::Null);
    if (is_main || lifecycle["preStop"].is_null()) && (lifecycle.is_null() || lifecycle.is_object()) {
        lifecycle["preStop"] = json!({"httpGet": {"path": pod::DRAIN_PATH, "port": pod::KUBELET_PORT}});
    }
}

fn keep_last_words(container: &mut Object) {
    container.entry("terminationMessagePolicy").or_insert("FallbackToLogsOnError".into());
}

fn share(mounts: &mut Vec<Value>, volume: &str, path: &str) {
    let inside = format!("{path}/");
    // The place for another mount cannot be made in one that is read-only.
    let has_inner =
        mounts.iter().any(|it| it["mountPath"].as_str().is_some_and(|it| it.starts_with(&inside)));
    let is_writable =
        [CODE_VOLUME, pod::CODE_ROOT_VOLUME.0, pod::BUILDER_VOLUME.0].contains(&volume) || has_inner;
    add_once(mounts, "mountPath", json!({"name": volume, "mountPath": path, "readOnly": !is_writable}));
}

/// Kubernetes gives the pod's API token to each container that has nothing at the token's place.
fn hide_token(spec: &mut Object) -> Result<(), String> {
    const VOLUME: &str = "hearth-no-token";
    if spec.get("automountServiceAccountToken").is_some_and(|it| *it == false) {
        return Ok(());
    }
    list(spec, "volumes")?.push(json!({"name": VOLUME, "emptyDir": {}}));
    let path = "/var/run/secrets/kubernetes.io/serviceaccount";
    let lists =
        spec.iter_mut().filter(|(field, _)| ["containers", "initContainers"].contains(&field.as_str()));
    let containers = lists.filter_map(|(_, list)| list.as_array_mut()).flatten();
    let own = containers.filter(|it| it["name"].as_str().is_some_and(is_own));
    for container in own.filter_map(Value::as_object_mut) {
        list(container, "volumeMounts")?.push(json!({"name": VOLUME, "mountPath": path, "readOnly": true}));
    }
    Ok(())
}

fn list<'a>(object: &'a mut Object, field: &str) -> Result<&'a mut Vec<Value>, String> {
    let value = object.entry(field).or_insert(Value::Null);
    if value.is_null() {
        *value = json!([]);
    }
    value.as_array_mut().ok_or_else(|| format!("the pod's {field} is not a list"))
}

fn add_once(list: &mut Vec<Value>, key: &str, item: Value) {
    if !list.iter().any(|it| it[key] == item[key]) {
        list.push(item);
    }
}
