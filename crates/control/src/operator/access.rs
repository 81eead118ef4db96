//! Who may call the operator's API.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use hearth_dialects::fission::storage_login;
use subtle::ConstantTimeEq;

use super::Refusal;

/// The credentials that open some paths, each with its scheme.
#[derive(Clone)]
pub struct Access {
    accepted: Arc<[(&'static str, String)]>,
    advice: &'static str,
}

impl Access {
    pub fn operator(token: &str) -> Self {
        let advice = "send `Authorization: Bearer <token>`, with the token from the data folder's kubeconfig";
        Self { accepted: [("Bearer", token.to_owned())].into(), advice }
    }

    pub fn storage(token: &str) -> Self {
        let login = BASE64_STANDARD.encode(storage_login(token));
        let advice =
            "use the FISSION_STORAGESVC_URL that `hearth env` prints, or the kubeconfig's bearer token";
        Self { accepted: [("Bearer", token.to_owned()), ("Basic", login)].into(), advice }
    }

    fn admits(&self, header: &str) -> bool {
        let (scheme, presented) = header.split_once(' ').unwrap_or_default();
        self.accepted.iter().any(|(accepted_scheme, secret)| {
            scheme.eq_ignore_ascii_case(accepted_scheme)
                && !secret.is_empty()
                && presented.as_bytes().ct_eq(secret.as_bytes()).into()
        })
    }
}

pub async fn authenticate(State(access): State<Access>, request: Request, next: Next) -> Response {
    let header = request.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok());
    if header.is_some_and(|header| access.admits(header)) {
        return next.run(request).await;
    }
    // Basic is not offered, so that no browser asks for the login and then sends it for any page.
    ([(WWW_AUTHENTICATE, "Bearer")], Refusal::new(StatusCode::UNAUTHORIZED, access.advice)).into_response()
}

#[cfg(test)]
mod tests {
    use super::Access;

    #[test]
    fn only_the_whole_token_is_accepted() {
        for access in [Access::operator("secret"), Access::storage("secret")] {
            assert!(access.admits("Bearer secret") && access.admits("bearer secret"));
            for header in ["", "secret", "Bearer", "Bearer secre", "Bearer secrets", "Basic secret"] {
                assert!(!access.admits(header), "{header}");
            }
        }
        assert!(!Access::operator("").admits("Bearer "));
    }
}
