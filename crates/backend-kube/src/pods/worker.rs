//! Makes the container of a language's image run hearth's workers or builds.

use hearth_model::Runtime;
use hearth_wire::pod::{ENDED_FILE, SHIM_FILE, WORKER_VOLUME};
use serde_json::{Value, json};

/// `spec` is a PodSpec that has both containers.
pub fn equip(spec: &mut Value, main: &str, agent: &str, runtime: &Runtime) -> Result<(), String> {
    hearth_runtimes::worker(&runtime.language)
        .ok_or_else(|| format!("hearth has no worker for {:?}", runtime.language))?;
    let (name, path) = WORKER_VOLUME;
    push(&mut container(spec, agent)?["volumeMounts"], json!({"name": name, "mountPath": path}));

    let main = container(spec, main)?;
    // Sockets and pipes work on a read-only mount, and the agent can trust what it finds there.
    push(&mut main["volumeMounts"], json!({"name": name, "mountPath": path, "readOnly": true}));
    main["command"] = json!(["/bin/sh", "-c", wait_for_starter()]);
    main.as_object_mut().map(|fields| fields.remove("args"));
    push(&mut spec["volumes"], json!({"name": name, "emptyDir": {}}));
    Ok(())
}

/// The agent brings the starter, since an init container would cost each pod a second. Pods' specs hold these
/// paths, so a later release must go on using them.
fn wait_for_starter() -> String {
    format!(
        "trap 'exit 0' TERM; until [ -e {SHIM_FILE} ]; do [ -e {ENDED_FILE} ] && exit 0; sleep 0.02 || sleep 1 || exit; \
         done; exec {SHIM_FILE} shim start {}",
        WORKER_VOLUME.1
    )
}

/// The API gives a log without a container's name only for a pod that has one container. The agent repeats the
/// worker's output, so it is that one. The worker's then starts before it, and stops after it.
pub fn make_sidecar(spec: &mut Value) {
    let Some(containers) = spec["containers"].as_array_mut() else { return };
    // The agent would wait for such a probe, and the worker for the agent.
    if matches!(&containers[..], [main, _agent] if main["startupProbe"].is_null()) {
        let mut main = containers.remove(0);
        main["restartPolicy"] = "Always".into();
        push(&mut spec["initContainers"], main);
    }
}

fn container<'a>(spec: &'a mut Value, name: &str) -> Result<&'a mut Value, String> {
    let mut containers = spec.get_mut("containers").and_then(Value::as_array_mut).into_iter().flatten();
    containers.find(|it| it["name"] == name).ok_or_else(|| format!("the pod has no container named {name}"))
}

fn push(list: &mut Value, item: Value) {
    match list.as_array_mut() {
        Some(items) => items.push(item),
        None => *list = json!([item]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_worker_becomes_the_last_init_container_unless_the_pod_has_others_anyway() {
        let (main, agent, fetcher) =
            (json!({"name": "main"}), json!({"name": "agent"}), json!({"name": "fetcher"}));
        let mut spec = json!({"initContainers": [fetcher], "containers": [main, agent]});
        make_sidecar(&mut spec);
        let sidecar = json!({"name": "main", "restartPolicy": "Always"});
        assert_eq!(spec, json!({"initContainers": [fetcher, sidecar], "containers": [agent]}));

        let crowded = json!({"containers": [main, {"name": "own"}, agent]});
        let mut spec = crowded.clone();
        make_sidecar(&mut spec);
        assert_eq!(spec, crowded);
    }

    #[test]
    fn the_language_s_container_runs_the_starter() {
        let mut spec = json!({"containers": [{"name": "main", "args": ["server.js"]}, {"name": "agent"}]});
        equip(&mut spec, "main", "agent", &Runtime { language: "node".into(), version: None }).unwrap();
        let main = &spec["containers"][0];
        assert!(main["command"][2].as_str().unwrap().ends_with("exec /hearth/shim shim start /hearth"));
        assert_eq!(main.get("args"), None);
        assert_eq!(main["volumeMounts"][0]["readOnly"], true);
    }
}
