use std::sync::Arc;

use hearth_model::Language;
use serde_json::{Value, json};

use super::pod::{self, MAIN, POD};
use super::{annotation_field, cluster, metadata, runtime_annotation, scaling, service, source};
use crate::kubeless::kinds::deployment::{FOR_WORKER, fill_in};
use crate::kubeless::kinds::function::{
    DEFAULT_TIMEOUT_SECONDS, FunctionSpec, IDLE_ANNOTATION, SPEC, SPEC_WITH_IMAGES,
};
use crate::kubeless::runner::{self, AS_IT_IS, Choice, Unsupported};
use crate::kubeless::{Export, Function, Handler, Runner, Settings, Setup};
use crate::kubernetes::is_dns_label;
use crate::kubernetes::volumes::is_relative;
use crate::review::{Reading, Review, remove_nulls};
use crate::shape;

const MAX_TIMEOUT_SECONDS: u64 = 365 * 24 * 60 * 60;
const MAX_HANDLER_BYTES: usize = 255;

pub(super) fn check(
    object: &mut Value,
    settings: &Settings,
    languages: &[Language],
    review: &mut Review,
) -> Option<Function> {
    if let Some(fault) = &settings.fault {
        review.refuse(
            "spec",
            format_args!("cannot run until ConfigMap kubeless/kubeless-config is mended: {fault}"),
        );
        return None;
    }
    check_name(metadata(object, "name"), review);
    let choice = choose_runner(object, settings, languages);
    let has_worker =
        choice.as_ref().is_ok_and(|it| it.as_ref().is_some_and(|it| it.runner.as_worker().is_some()));
    let is_sandboxed = has_worker && !review.place.is_cluster();
    let spec: FunctionSpec = review.read_spec(object, if is_sandboxed { SPEC } else { SPEC_WITH_IMAGES })?;

    let written = settings.enable_build_step.then(|| Export::tag(&spec.function, &spec.deps));
    let has_own_image = matches!(choice, Ok(None));
    let is_optional = has_own_image && spec.handler.is_empty();
    let handler = if is_optional { Handler::default() } else { check_handler(&spec.handler, review) };
    let timeout_seconds = check_timeout(&spec.timeout, review);
    let (source, mut runner, runtime) = match choice {
        Ok(Some(choice)) => {
            (Some(source::check(&spec, &handler, &choice, review)?), choice.runner, choice.runtime)
        }
        Ok(None) => {
            warn_of_unread(&spec, review);
            (None, Runner::Image, spec.runtime)
        }
        Err(unsupported) => {
            match unsupported {
                Unsupported::Runtime(why) => review.refuse("spec.runtime", why),
                Unsupported::Annotation(why) => review.refuse(annotation_field(), why),
            }
            return None;
        }
    };

    let mut defaults = settings.deployment.clone();
    if is_sandboxed {
        // They were judged for a pod, which can do more.
        shape::conform(&mut defaults, FOR_WORKER, "kubeless-config.deployment", review).then_some(())?;
    }
    let deployment = deployment_of(object, &defaults);
    let mut pod_spec = deployment.pointer(POD).cloned().unwrap_or_else(|| json!({}));
    let service = service::check(&object["spec"]["service"], &pod_spec, object, settings, review);
    if let Runner::Phases(phases) = &mut runner {
        phases.build_resources = pod_spec["initContainers"][0]["resources"].clone();
    }
    let build_limits = pod::take_build_limits(&mut pod_spec, review);
    pod::complete(&mut pod_spec, metadata(object, "name"), &runner, service.target_port, review);
    let pod = pod::check(&pod_spec, &mut runner, review)?;
    let (scaling, autoscaler) =
        scaling::check(&deployment, &object["spec"], pod.containers.first()?, review)?;
    let memory_limit = match &pod_spec["containers"][0]["resources"]["limits"]["memory"] {
        Value::String(text) => text.clone(),
        amount => amount.as_u64().unwrap_or_default().to_string(),
    };
    let mut setup = Setup {
        runtime,
        handler,
        runner,
        timeout_seconds,
        service,
        pod,
        scaling,
        idle_seconds: check_idle_timeout(object, review),
        memory_limit,
        build_limits,
        on_cluster: None,
    };
    if review.place.is_cluster() {
        setup.on_cluster = Some(cluster::place(&setup, object, &deployment, pod_spec, autoscaler, review));
    }
    let export = written.filter(|_| source.is_some()).map(|tag| Export::new(tag, &setup, settings).into());
    Some(Function { source, export, setup: Arc::new(setup) })
}

/// `None` for the Function's own image. It decides which fields take effect, and so is read from a copy
/// before they are judged.
fn choose_runner<'a>(
    object: &Value,
    settings: &'a Settings,
    languages: &[Language],
) -> Result<Option<Choice<'a>>, Unsupported> {
    let mut copy = object.clone();
    shape::conform_object(&mut copy, SPEC_WITH_IMAGES, &mut Review::new(Reading::Schemaless));
    let deployment = deployment_of(&copy, &settings.deployment);
    let has_image = deployment.pointer(MAIN).is_some_and(|main| shape::Shape::Text.is_set(&main["image"]));
    match runtime_annotation(object) {
        None | Some(AS_IT_IS) if has_image => Ok(None),
        Some(_) if has_image => {
            let why = "asks for a worker, but the deployment names an image to run; remove one of them";
            Err(Unsupported::Annotation(why.to_owned()))
        }
        annotation => {
            let runtime = copy["spec"]["runtime"].as_str().unwrap_or_default();
            runner::choose(runtime, annotation, settings, languages).map(Some)
        }
    }
}

fn deployment_of(object: &Value, defaults: &Value) -> Value {
    let mut deployment = object["spec"]["deployment"].clone();
    remove_nulls(&mut deployment);
    fill_in(&mut deployment, defaults);
    remove_nulls(&mut deployment);
    deployment
}

/// It names a Service too. An object that asks for a generated name may have none yet.
fn check_name(name: &str, review: &mut Review) {
    let is_sound = is_dns_label(name) && name.starts_with(|first: char| first.is_ascii_lowercase());
    if !name.is_empty() && !is_sound {
        review.refuse(
            "metadata.name",
            "must be at most 63 lower-case letters, digits and \"-\", start with a letter, and end with a \
             letter or digit",
        );
    }
}

fn check_handler(handler: &str, review: &mut Review) -> Handler {
    const FORM: &str = "write module.function, such as handler.hello or src/api/user.get";
    let is_name = |name: &str, marks: &str| {
        !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || marks.contains(c))
    };
    let (module, function) = handler.trim_start_matches("./").rsplit_once('.').unwrap_or_default();
    let mut segments = module.rsplit('/');
    let is_sound = is_name(function, "_$-")
        && segments.next().is_some_and(|file| is_name(file, "_-"))
        && segments.all(|folder| is_name(folder, "_-.@"))
        && is_relative(module);
    if handler.is_empty() {
        review.refuse("spec.handler", format_args!("is required; {FORM}"));
    } else if handler.len() > MAX_HANDLER_BYTES {
        review.refuse("spec.handler", format_args!("is longer than {MAX_HANDLER_BYTES} bytes; {FORM}"));
    } else if !is_sound {
        review.refuse("spec.handler", format_args!("{handler:?} is not a handler; {FORM}"));
    }
    Handler { module: module.to_owned(), function: function.to_owned() }
}

fn check_timeout(timeout: &str, review: &mut Review) -> u64 {
    let seconds = timeout.parse().ok().filter(|seconds| (1..=MAX_TIMEOUT_SECONDS).contains(seconds));
    if seconds.is_none() && !timeout.is_empty() {
        let message = format_args!("must be whole seconds from 1 to {MAX_TIMEOUT_SECONDS}, such as \"180\"");
        review.refuse("spec.timeout", message);
    }
    seconds.unwrap_or(DEFAULT_TIMEOUT_SECONDS)
}

fn check_idle_timeout(object: &Value, review: &mut Review) -> Option<u64> {
    let text = object["metadata"]["annotations"][IDLE_ANNOTATION].as_str()?;
    let seconds = text.parse().ok().filter(|seconds| *seconds <= MAX_TIMEOUT_SECONDS);
    if seconds.is_none() {
        let message = format_args!("must be whole seconds from 0 to {MAX_TIMEOUT_SECONDS}, such as \"120\"");
        review.refuse(format_args!("metadata.annotations[{IDLE_ANNOTATION}]"), message);
    }
    seconds
}

fn warn_of_unread(spec: &FunctionSpec, review: &mut Review) {
    for (field, value) in [("spec.function", &spec.function), ("spec.deps", &spec.deps)] {
        if !value.is_empty() {
            review.warn(field, "has no effect, as in Kubeless: the deployment's image runs as it is");
        }
    }
}
