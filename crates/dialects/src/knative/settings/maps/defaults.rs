//! `config-defaults`.

use serde_json::{Value, json};

use super::keys::{Keys, at_least, boolean, one_of};
use crate::knative::wording::invalid;
use crate::knative::{NameTemplate, Settings};
use crate::kubernetes::Quantity;

pub(super) fn read(keys: &mut Keys, settings: &mut Settings) {
    read_timeouts(keys, settings);
    let (default, limit) = ("container-concurrency", "container-concurrency-max-limit");
    keys.set(default, &mut settings.container_concurrency, at_least(0));
    keys.set(limit, &mut settings.container_concurrency_max_limit, at_least(1));
    keys.require_order(
        (default, settings.container_concurrency),
        (limit, settings.container_concurrency_max_limit),
    );
    keys.set("allow-container-concurrency-zero", &mut settings.allow_container_concurrency_zero, boolean);
    keys.set("container-name-template", &mut settings.container_name_template, name_template);
    keys.set("init-container-name-template", &mut settings.init_container_name_template, name_template);
    let links = one_of(&[("true", Some(true)), ("false", Some(false)), ("default", None)]);
    keys.set("enable-service-links", &mut settings.enable_service_links, links);
    if settings.enable_service_links != Some(false) {
        keys.warn("enable-service-links", "an instance gets no variables that name other Services");
    }
    read_resources(keys, settings);
}

fn read_timeouts(keys: &mut Keys, settings: &mut Settings) {
    let (default, limit) = ("revision-timeout-seconds", "max-revision-timeout-seconds");
    keys.set(default, &mut settings.revision_timeout_seconds, at_least(1));
    keys.set(limit, &mut settings.max_revision_timeout_seconds, at_least(1));
    let total = (default, settings.revision_timeout_seconds);
    keys.require_order(total, (limit, settings.max_revision_timeout_seconds));
    for (key, seconds) in [
        ("revision-response-start-timeout-seconds", &mut settings.revision_response_start_timeout_seconds),
        ("revision-idle-timeout-seconds", &mut settings.revision_idle_timeout_seconds),
    ] {
        keys.set(key, seconds, at_least(0));
        keys.require_order((key, *seconds), total);
    }
}

fn read_resources(keys: &mut Keys, settings: &mut Settings) {
    let quantity = |text: &str| match Quantity::try_from(Value::from(text)) {
        Ok(amount) => Ok((text.to_owned(), amount.thousandths)),
        Err(why) => Err(invalid(text, why)),
    };
    for resource in ["cpu", "memory", "ephemeral-storage"] {
        let [request_key, limit_key] = ["request", "limit"].map(|it| format!("revision-{resource}-{it}"));
        let (request, limit) = (keys.read(&request_key, quantity), keys.read(&limit_key, quantity));
        if request.as_ref().zip(limit.as_ref()).is_some_and(|(request, limit)| request.1 > limit.1) {
            keys.refuse(&request_key, format_args!("is more than {limit_key}; change one"));
        }
        settings.resource_requests.extend(request.map(|(amount, _)| (resource.to_owned(), amount)));
        settings.resource_limits.extend(limit.map(|(amount, _)| (resource.to_owned(), amount)));
    }
}

fn name_template(text: &str) -> Result<NameTemplate, String> {
    let template = NameTemplate::parse(text).map_err(|why| invalid(text, why))?;
    template.render_for(&json!({})).transpose().map_err(|why| invalid(text, why))?;
    Ok(template)
}
