//! One user, who trades a password for a short-lived token that opens all routes of one kind.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use hearth_dispatch::BoxError;
use hearth_model::{Reason, Route};
use http_body::Body;
use http_body_util::{BodyExt, Limited};
use jsonwebtoken::{EncodingKey, Header};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::tokens::TokenRules;
use super::{Doorkeeper, GUESSES, Refusal, Source};

pub const LOGIN_PATH: &str = "/auth/login";
const MAX_BODY: usize = 4 << 10;
const BODY_TIMEOUT: Duration = Duration::from_secs(10);

pub struct LoginSettings {
    /// The `<plural>.<group>` of the objects whose public routes want its tokens.
    pub covered_resource: &'static str,
    pub user: String,
    pub password: String,
    pub signing_key: Vec<u8>,
    pub issuer: String,
    pub lifetime: Duration,
}

pub struct Login {
    settings: LoginSettings,
    rules: Arc<TokenRules>,
}

impl Login {
    pub fn new(settings: LoginSettings) -> Self {
        Self { rules: Arc::new(TokenRules::signed_with(&settings.signing_key)), settings }
    }

    pub(crate) fn covers(&self, route: &Route) -> bool {
        &*route.owner.resource == self.settings.covered_resource
    }

    pub(super) fn rules(&self) -> Arc<TokenRules> {
        self.rules.clone()
    }

    fn knows(&self, form: &Value) -> bool {
        let is = |field: &str, right: &str| {
            let given = Sha256::digest(form[field].as_str().unwrap_or_default());
            given.as_slice().ct_eq(Sha256::digest(right).as_slice())
        };
        (is("username", &self.settings.user) & is("password", &self.settings.password)).into()
    }

    fn token(&self) -> Option<String> {
        let LoginSettings { user, signing_key, issuer, lifetime, .. } = &self.settings;
        let now = jsonwebtoken::get_current_timestamp();
        let claims =
            json!({"iss": issuer, "sub": user, "nbf": now, "exp": now.saturating_add(lifetime.as_secs())});
        jsonwebtoken::encode(&Header::default(), &claims, &EncodingKey::from_secret(signing_key).ok()?).ok()
    }
}

impl Doorkeeper {
    /// Returns the reply's body.
    pub async fn log_in<B>(&self, login: &Login, body: B, source: &Source) -> Result<Value, Refusal>
    where
        B: Body<Data = Bytes, Error: Into<BoxError>>,
    {
        let body = tokio::time::timeout(BODY_TIMEOUT, Limited::new(body, MAX_BODY).collect()).await;
        let body = body.map_err(|_| Reason::SlowClient)?.map_err(|_| Reason::BadRequest)?.to_bytes();
        let form = serde_json::from_slice(&body).ok().filter(Value::is_object).ok_or(Reason::BadRequest)?;
        let guesser = (LOGIN_PATH, source);
        self.allowances.peek(guesser, GUESSES).map_err(Refusal::too_soon)?;
        if !login.knows(&form) {
            _ = self.allowances.take(guesser, GUESSES);
            return Err(Reason::Unauthorized.into());
        }
        Ok(json!({"accesstoken": login.token().ok_or(Reason::RuntimeUnavailable)?, "tokentype": "Bearer"}))
    }
}
