use hearth_model::{Cors, Origins};
use http::{HeaderName, HeaderValue, Method, Uri};

use crate::duration;
use crate::fission::kinds::trigger::CorsConfig;
use crate::review::Review;

/// `methods` are the trigger's own, which are allowed unless others are named.
pub(super) fn check(config: &CorsConfig, methods: &[Method], review: &mut Review) -> Cors {
    let own_methods: Vec<_> = methods.iter().map(Method::to_string).collect();
    let methods = if config.allow_methods.is_empty() { &own_methods } else { &config.allow_methods };
    let max_age = (!config.max_age.is_empty()).then(|| duration::parse(&config.max_age));
    let max_age = max_age.transpose().map_err(|why| review.refuse("spec.corsConfig.maxAge", why));
    Cors {
        origins: check_origins(config, review),
        methods: check_list(methods, "allowMethods", review),
        request_headers: check_list(&config.allow_headers, "allowHeaders", review),
        exposed_headers: check_list(&config.expose_headers, "exposeHeaders", review),
        credentials: config.allow_credentials,
        max_age_seconds: max_age.ok().flatten().map(|age| age.as_secs()).filter(|seconds| *seconds > 0),
    }
}

fn check_origins(config: &CorsConfig, review: &mut Review) -> Origins {
    for (index, origin) in config.allow_origins.iter().enumerate() {
        let field = format_args!("spec.corsConfig.allowOrigins[{index}]");
        if origin == "*" && config.allow_credentials {
            review.refuse(
                field,
                "cannot be \"*\" with allowCredentials, which browsers refuse; name each origin",
            );
        } else if origin != "*" && !is_origin(origin) {
            review.refuse(
                field,
                "must be \"*\", or a scheme and a host such as https://app.example.com, with no path, final \
                 \"/\" or wildcard",
            );
        }
    }
    match &config.allow_origins {
        named if named.is_empty() => Origins::None,
        named if named.iter().any(|origin| origin == "*") => Origins::Any,
        named => Origins::Only(named.clone()),
    }
}

fn is_origin(text: &str) -> bool {
    let has_only_a_host = |(_, rest): (&str, &str)| !rest.contains(['/', '?', '#', '@', '*']);
    let has_both = |uri: Uri| uri.scheme().is_some() && uri.host().is_some_and(|host| !host.is_empty());
    text.split_once("://").is_some_and(has_only_a_host) && text.parse().is_ok_and(has_both)
}

fn check_list(names: &[String], field: &str, review: &mut Review) -> Option<HeaderValue> {
    for (index, name) in names.iter().enumerate() {
        // Methods and header names are made of the same characters.
        if !name.split(',').all(|token| HeaderName::try_from(token.trim_matches(' ')).is_ok()) {
            review
                .refuse(format_args!("spec.corsConfig.{field}[{index}]"), "must be one name, without spaces");
        }
    }
    HeaderValue::try_from(names.join(", ")).ok().filter(|list| !list.is_empty())
}
