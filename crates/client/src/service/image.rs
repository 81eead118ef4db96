//! Brings the image of a deployment, as its Revision would. Its digest and its port go into the Service.

use hearth_dialects::knative::Settings;
use hearth_model::{ImageReference, ImageSummary, PullPolicy, PullRequest};
use serde_json::Value;

use super::serving_container;
use crate::object::{Key, SECRET, SERVICE_ACCOUNT, items, text};
use crate::{Error, Progress, Result, Server, list_images, pull_image};

pub async fn bring(
    server: &Server,
    image: &ImageReference,
    service: &Value,
    settings: &Settings,
    progress: &dyn Progress,
) -> Result<ImageSummary> {
    let is_it = |it: &ImageSummary| match image.digest() {
        Some(digest) => it.name.pinned(it.digest) == image.pinned(digest),
        None => it.name == *image,
    };
    let stored = list_images(server).await?.into_iter().find(is_it);
    let asked = serde_json::from_value(serving_container(service)["imagePullPolicy"].clone()).ok();
    let policy = settings.pull_policy(image, asked);
    let fallback = match (stored, policy) {
        (Some(stored), Some(PullPolicy::IfNotPresent | PullPolicy::Never)) => return Ok(stored),
        (Some(stored), None) if stored.imported || image.digest().is_some() => return Ok(stored),
        (None, Some(PullPolicy::Never)) => {
            let message = format!("{image} is not on this machine, and no registry is asked for it");
            return Err(Error::input(message, "bring it with `hearth image import FILE`"));
        }
        (stored, policy) => stored.filter(|_| policy.is_none()),
    };
    let namespace = text(service, "/metadata/namespace").to_owned();
    let secrets = pull_secrets(server, service, progress).await?;
    let request = PullRequest { image: image.clone(), policy: PullPolicy::Always, namespace, secrets };
    match (pull_image(server, &request, progress).await.map(|mut images| images.pop()), fallback) {
        (Ok(Some(pulled)), _) => Ok(pulled),
        // The Revision asks again, and goes on only if the registry is away.
        (Err(Error::NotReady { causes, .. }), Some(stored)) => {
            progress.warn(&format!("going by the stored image: {}", causes.join("; ")));
            Ok(stored)
        }
        (Err(Error::NotReady { causes, .. }), None) => {
            let is_named = !items(service, "/spec/template/spec/imagePullSecrets").is_empty();
            let advice = match request.secrets.join(", ") {
                tried if !tried.is_empty() => {
                    format!("check the image's name, and the login in Secret {tried}")
                }
                _ if is_named => {
                    "create the pull secret, with `kubectl create secret docker-registry`".into()
                }
                _ => "a private image needs --pull-secret, and a local one `hearth image import`".into(),
            };
            Err(Error::NotReady { causes, hint: Some(format!("nothing was changed; {advice}")) })
        }
        (Err(error), _) => Err(error),
        (Ok(None), _) => {
            Err(Error::Connection { url: server.internal.url.clone(), cause: "it named no image".into() })
        }
    }
}

/// The template's and its ServiceAccount's, as far as they exist.
async fn pull_secrets(server: &Server, service: &Value, progress: &dyn Progress) -> Result<Vec<String>> {
    let (namespace, pod) = (text(service, "/metadata/namespace"), &service["spec"]["template"]["spec"]);
    let account = pod["serviceAccountName"].as_str().filter(|name| !name.is_empty()).unwrap_or("default");
    let account = server.api.get(&Key::new(SERVICE_ACCOUNT, namespace, account)).await?.unwrap_or_default();
    let mut names = Vec::new();
    for reference in [pod, &account].into_iter().flat_map(|holder| items(holder, "/imagePullSecrets")) {
        let secret = Key::new(SECRET, namespace, text(reference, "/name"));
        match server.api.get(&secret).await? {
            Some(_) => names.push(secret.name),
            None => progress.warn(&format!("{secret} does not exist, so the pull does without it")),
        }
    }
    Ok(names)
}
