//! What a token may do with objects. Pure.

use std::sync::Arc;

use http::Method;

use super::references;
use crate::builtin::CONFIG_MAPS;
use crate::kind::Verdict;
use crate::registry::Resource;
use crate::rules::write::Part;
use crate::web::Target;

/// The server restores what these say, and so must be their only writer.
const RECORDS: &str = "controllerrevisions.apps";

/// What is the server's own, and no token's: these namespaces, and every status.
#[derive(Clone, Debug, Default)]
pub struct Reserved {
    /// Their ConfigMaps may be read, as clients judge objects by them.
    pub settings: Vec<String>,
    pub private: Vec<String>,
    /// The resources whose status a token may write after all, as a client asks for a build in that way.
    pub open_statuses: Vec<String>,
}

impl Reserved {
    pub(crate) fn all(&self) -> impl Iterator<Item = &String> {
        self.settings.iter().chain(&self.private)
    }
}

/// Given a namespace and an image's name, says why a token of that namespace may not run it.
pub type ImageRule = Arc<dyn Fn(&str, &str) -> Option<String> + Send + Sync>;

/// A request that carries none is the owner's, or the server's.
#[derive(Clone)]
pub struct Rights {
    pub name: String,
    /// `None` for all that are not reserved.
    pub namespace: Option<String>,
    pub reserved: Arc<Reserved>,
    pub images: ImageRule,
}

impl Rights {
    /// The error says why not.
    pub fn reach(&self, namespace: &str) -> Result<(), String> {
        match &self.namespace {
            Some(own) if own != namespace => {
                Err(format!("token {} is confined to namespace {own}", self.name))
            }
            _ if self.reserved.all().any(|it| it == namespace) => {
                Err(format!("namespace {namespace} is the server's own, and takes the owner's kubeconfig"))
            }
            _ => Ok(()),
        }
    }

    /// Refuses a request, or narrows it to what the token may see and write.
    pub fn confine(&self, method: &Method, target: &mut Target) -> Result<(), String> {
        let (is_read, resource) = (method == Method::GET, target.resource.kind.resource_name());
        match (target.namespace.as_ref(), target.object.as_ref()) {
            (Some(namespace), _)
                if is_read && resource == CONFIG_MAPS && self.reserved.settings.contains(namespace) => {}
            (Some(_), _) if resource == RECORDS && !is_read && method != Method::DELETE => {
                return Err("only the server records versions".into());
            }
            // It would skip admission, and the server trusts what it finds there, such as an image's digest.
            (_, Some((_, Part::Status))) if !is_read && !self.reserved.open_statuses.contains(&resource) => {
                return Err("only the server writes a status".into());
            }
            (Some(namespace), _) => self.reach(namespace)?,
            (None, Some((name, _))) if target.resource.is_namespace() => {
                self.reach(name)?;
                if method == Method::DELETE && self.namespace.is_some() {
                    return Err(format!("token {} cannot delete its own namespace", self.name));
                }
            }
            // The name of a new one is judged with its body.
            (None, None) if target.resource.is_namespace() => target.only = self.fields("metadata.name"),
            (None, None) if is_read && target.resource.kind.namespaced => {
                target.only = self.fields("metadata.namespace");
                target.namespace.clone_from(&self.namespace);
            }
            (None, _) if is_read && self.namespace.is_none() => {}
            (None, _) => return Err("it is not within a namespace, and takes the owner's kubeconfig".into()),
        }
        if !is_read {
            target.resource = Arc::new(self.judging(&target.resource));
        }
        Ok(())
    }

    /// Terms of a field selector, each with its comma.
    fn fields(&self, field: &str) -> String {
        let own = self.namespace.iter().map(|own| format!("{field}={own},"));
        own.chain(self.reserved.all().map(|it| format!("{field}!={it},"))).collect()
    }

    /// Admission sees the object as it would be stored, whatever patch has made it.
    fn judging(&self, resource: &Resource) -> Resource {
        let (rights, is_namespace) = (self.clone(), resource.is_namespace());
        let mut kind = resource.kind.clone();
        let own = kind.admit.take();
        kind.admit = Some(Arc::new(move |object, old| {
            let mut verdict = own.as_ref().map_or_else(Verdict::default, |own| own(object, old));
            let name = object["metadata"]["name"].as_str().unwrap_or_default();
            if is_namespace && let Err(why) = rights.reach(name) {
                verdict.refuse("metadata.name", why);
            }
            verdict.errors.extend(references::out_of_reach(&rights, object, old));
            verdict
        }));
        Resource { kind, ..*resource }
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use crate::kind::Kind;
    use crate::registry::Registry;

    pub fn rights(namespace: Option<&str>) -> Rights {
        Rights {
            name: "ci".into(),
            namespace: namespace.map(Into::into),
            reserved: Arc::new(Reserved {
                settings: vec!["settings".into()],
                private: vec!["keys".into()],
                open_statuses: vec!["builds.x".into()],
            }),
            images: Arc::new(|_, image| (image == "theirs").then(|| "no".into())),
        }
    }

    #[test]
    fn each_request_is_open_to_these_tokens() {
        let claims = Kind { namespaced: false, ..Kind::custom("x", "v1", "Claim", "claims") };
        let [builds, runs] = [("Build", "builds"), ("Run", "runs")]
            .map(|(kind, plural)| Kind { status_subresource: true, ..Kind::custom("x", "v1", kind, plural) });
        let registry = Registry::new(vec![claims, builds, runs], &[]).unwrap();
        for (request, expected) in [
            ("PUT api/v1/namespaces/own/secrets/a", [true, true]),
            ("GET api/v1/namespaces/other/secrets/a", [false, true]),
            ("GET api/v1/namespaces/keys/secrets", [false, false]),
            ("GET api/v1/namespaces/keys/configmaps", [false, false]),
            ("GET api/v1/namespaces/settings/configmaps", [true, true]),
            ("GET api/v1/namespaces/settings/secrets", [false, false]),
            ("DELETE api/v1/namespaces/settings/configmaps", [false, false]),
            ("DELETE api/v1/secrets", [false, false]),
            ("PUT api/v1/namespaces/own", [true, true]),
            ("DELETE api/v1/namespaces/own", [false, true]),
            ("DELETE api/v1/namespaces/keys", [false, false]),
            ("PUT api/v1/namespaces/keys/status", [false, false]),
            ("POST apis/apps/v1/namespaces/own/controllerrevisions", [false, false]),
            ("GET apis/x/v1/namespaces/own/runs/a/status", [true, true]),
            ("PUT apis/x/v1/namespaces/own/runs/a/status", [false, false]),
            ("PATCH apis/x/v1/namespaces/own/runs/a/status", [false, false]),
            ("PUT apis/x/v1/namespaces/own/builds/a/status", [true, true]),
            ("PUT apis/x/v1/namespaces/other/builds/a/status", [false, true]),
            ("GET apis/x/v1/claims", [false, true]),
            ("POST apis/x/v1/claims", [false, false]),
        ] {
            let (method, path) = request.split_once(' ').unwrap();
            let is_open = |namespace| {
                let mut target = Target::parse(&registry, &Vec::from_iter(path.split('/'))).unwrap();
                rights(namespace).confine(&method.parse().unwrap(), &mut target).is_ok()
            };
            assert_eq!([Some("own"), None].map(is_open), expected, "{request}");
        }
    }
}
