//! Reads the kubeconfig that `hearth up` writes. kube's own loader would also read proxy variables.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderValue;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::Value;

use crate::Error;
use crate::object::text;

pub struct Credentials {
    /// In DER.
    pub authorities: Vec<Vec<u8>>,
    pub server_name: Option<String>,
    pub token: String,
}

impl Credentials {
    pub fn parse(kubeconfig: &str) -> Result<Self, String> {
        // The parser's own message quotes the file, and so perhaps the token.
        let config: Value = serde_saphyr::from_str(kubeconfig).map_err(|_| "it is not YAML")?;
        let cluster = &config["clusters"][0]["cluster"];
        let pem = BASE64_STANDARD.decode(text(cluster, "/certificate-authority-data")).unwrap_or_default();
        let authorities: Vec<_> =
            CertificateDer::pem_slice_iter(&pem).flatten().map(|der| der.to_vec()).collect();
        if authorities.is_empty() {
            return Err("it has no certificate".into());
        }
        let token = config["users"][0]["user"]["token"].as_str().ok_or("it has no token")?;
        bearer(token).ok_or("its token is not valid")?;
        Ok(Self {
            authorities,
            server_name: cluster["tls-server-name"].as_str().map(Into::into),
            token: token.to_owned(),
        })
    }
}

pub fn token_of(user: &kube::config::AuthInfo) -> crate::Result<String> {
    match (serde_json::json!(user)["token"].as_str(), &user.token_file) {
        (Some(token), _) => Ok(token.to_owned()),
        (None, Some(path)) => {
            Ok(std::fs::read_to_string(path).map_err(Error::reading(path.as_ref()))?.trim().into())
        }
        (None, None) => Err(Error::input(
            "a hearth server needs a token or a tokenFile in the kubeconfig",
            "use the one that `hearth token create` prints",
        )),
    }
}

pub fn bearer(token: &str) -> Option<HeaderValue> {
    let mut authorization = HeaderValue::try_from(format!("Bearer {token}")).ok()?;
    authorization.set_sensitive(true);
    Some(authorization)
}
