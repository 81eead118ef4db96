//! Lets the API's listener carry what a client on another machine needs.

use std::io;
use std::sync::Arc;

use hearth_apiserver::{About, Front, Reserved};
use hearth_client::Endpoints;
use hearth_control::Control;
use hearth_dialects::{fission, knative, kubeless};

use super::listeners::Listeners;

pub fn front(
    control: &Control,
    operator: &axum::Router,
    token: &str,
    listeners: &Listeners,
    endpoints: &Endpoints,
) -> io::Result<Front> {
    let about = About {
        gateway: listeners.public.local_addr()?,
        https: listeners.https.as_ref().map(|it| it.local_addr()).transpose()?,
        api: listeners.api.local_addr()?,
        domain: endpoints.domain.clone(),
    };
    let reserved = Reserved {
        settings: vec![knative::SETTINGS_NAMESPACE.into(), kubeless::SETTINGS_NAMESPACE.into()],
        private: vec![hearth_acme::NAMESPACE.into()],
        open_statuses: vec![format!("packages.{}", fission::GROUP), format!("functions.{}", kubeless::GROUP)],
    };
    let for_tokens = control.token_api(operator.clone(), token);
    let judge = for_tokens.clone();
    Ok(Front {
        about: Some(about),
        operator: operator.clone(),
        operator_for_tokens: Arc::new(move |namespace| for_tokens.router(namespace)),
        reserved: Arc::new(reserved),
        images: Arc::new(move |namespace, image| judge.image_refusal(namespace, image)),
    })
}
