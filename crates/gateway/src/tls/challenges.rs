//! The answers to ACME's HTTP-01 challenges.

use arc_swap::ArcSwap;
use bytes::Bytes;
use hearth_dispatch::ResponseBody;
use http::header::CONTENT_TYPE;
use http::request::Parts;
use http::{HeaderValue, Method, Response};

use crate::forward;

const PATH: &str = "/.well-known/acme-challenge/";

/// By host and token.
#[derive(Default)]
pub struct Challenges(ArcSwap<imbl::HashMap<(String, String), Bytes>>);

impl Challenges {
    pub fn set(&self, host: &str, token: &str, key_authorization: Option<String>) {
        let key = (host.to_ascii_lowercase(), token.to_owned());
        self.0.rcu(|open| match &key_authorization {
            Some(answer) => open.update(key.clone(), answer.clone().into()),
            None => open.without(&key),
        });
    }

    /// Any other token is left to the routes, since another ACME client may be behind one.
    pub fn answer(&self, head: &Parts) -> Option<Response<ResponseBody>> {
        let token = head.uri.path().strip_prefix(PATH).filter(|_| head.method == Method::GET)?;
        let answer = self.0.load().get(&(forward::host_name(head), token.to_owned()))?.clone();
        let mut response = Response::new(answer.into());
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/octet-stream"));
        Some(response)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_challenge_is_answered_at_its_own_host_while_it_is_open() {
        let challenges = Challenges::default();
        let is_answered = |host, token| {
            let request = http::Request::get(format!("{PATH}{token}")).header("host", host).body(());
            challenges.answer(&request.unwrap().into_parts().0).is_some()
        };
        challenges.set("a.test", "t", Some("t.key".into()));
        assert!(is_answered("A.test:80", "t"));
        assert!(!is_answered("b.test", "t") && !is_answered("a.test", "u"));
        challenges.set("a.test", "t", None);
        assert!(!is_answered("a.test", "t"));
    }
}
