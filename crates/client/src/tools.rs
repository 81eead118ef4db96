//! Points kubectl and Fission's CLI at a server.

use std::convert::Infallible;
use std::ffi::OsString;
use std::io::Write;
use std::net::Ipv4Addr;

use hearth_dialects::fission::storage_login;
use hearth_dialects::fission::views::INSTALL_NAMESPACE;
use serde_json::json;
use tempfile::NamedTempFile;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use crate::cluster::{Forward, Part};
use crate::server::OnCluster;
use crate::{Error, Progress, Result, Server};

const MAX_FORWARDED: usize = 32;

/// The environment variables that those tools read. With them, Fission's CLI works in one namespace.
pub struct Tools {
    pub variables: Vec<(&'static str, OsString)>,
    forwarded: Option<(Forward, [TcpListener; 2])>,
    /// A kubeconfig that only chooses the context. It comes first, so the user's own stays as it is.
    _choice: Option<NamedTempFile>,
}

impl Tools {
    /// Variables that outlast this process. On a cluster they cannot name ports, which it would forward.
    pub async fn lasting(server: &Server, namespace: &str, progress: &dyn Progress) -> Result<Self> {
        let afar = server.afar.as_ref().map(|it| &it.cluster);
        let Some(cluster) = server.on_cluster.as_ref().map(|it| &it.cluster).or(afar) else {
            let mut tools = Self::new(server.data_dir.kubeconfig().into(), namespace);
            tools.add_urls(&server.internal.url, &server.internal.url, server.internal.token().await?);
            return Ok(tools);
        };
        let other_form = match afar {
            Some(_) => "give the tool its own flags, or run it on the server",
            None => "run the tool with `hearth env -- COMMAND`",
        };
        if !cluster.is_current() {
            let message =
                format!("no variable can choose context {}, which is not the current one", cluster.context());
            return Err(Error::input(message, other_form));
        }
        let other_form = afar.map_or(other_form, |_| "run Fission's CLI on the server");
        progress.note(&format!("for `fission fn test`, and for archives of 256 KiB or more, {other_form}"));
        Ok(Self::new(cluster.files.clone(), namespace))
    }

    /// Variables that hold while [`Tools::serve`] runs.
    pub async fn open(server: &Server, namespace: &str, progress: &dyn Progress) -> Result<Self> {
        let Some(OnCluster { cluster, forward, .. }) = &server.on_cluster else {
            return Self::lasting(server, namespace, progress).await;
        };
        let token = server.internal.token().await?;
        let prepare = async {
            let mut choice = NamedTempFile::new()?;
            write!(
                choice,
                "{}",
                json!({"apiVersion": "v1", "kind": "Config", "current-context": cluster.context()})
            )?;
            let bind = || TcpListener::bind((Ipv4Addr::LOCALHOST, 0));
            let (router, storage) = (bind().await?, bind().await?);
            let files = [choice.path().as_os_str(), &cluster.files].join(":".as_ref());
            let mut tools = Self::new(files, namespace);
            let url =
                |listener: &TcpListener| listener.local_addr().map(|address| format!("http://{address}"));
            tools.add_urls(&url(&router)?, &url(&storage)?, token);
            Ok(Self { forwarded: Some((forward.clone(), [router, storage])), _choice: Some(choice), ..tools })
        };
        prepare.await.map_err(|error: std::io::Error| {
            Error::input(
                format!("cannot prepare to forward ports: {error}"),
                "check TMPDIR and the loopback interface",
            )
        })
    }

    /// Never ends.
    pub async fn serve(&self, progress: &dyn Progress) -> Infallible {
        let Some((forward, [router, storage])) = &self.forwarded else { return std::future::pending().await };
        let mut open = JoinSet::<Result<()>>::new();
        loop {
            let has_room = open.len() < MAX_FORWARDED;
            let (mut stream, part) = tokio::select! {
                Ok((stream, _)) = router.accept(), if has_room => (stream, Part::Gateway),
                Ok((stream, _)) = storage.accept(), if has_room => (stream, Part::Controller),
                Some(end) = open.join_next() => {
                    end.ok().and_then(Result::err).inspect(|error| progress.warn(&error.to_string()));
                    continue;
                }
                else => {
                    progress.warn("cannot accept connections, so no port is forwarded any more");
                    return std::future::pending().await;
                }
            };
            let forward = forward.clone();
            open.spawn(async move {
                // The tool sees a broken connection for itself.
                _ = tokio::io::copy_bidirectional(&mut stream, &mut forward.open(part).await?).await;
                Ok(())
            });
        }
    }

    fn new(kubeconfig: OsString, namespace: &str) -> Self {
        let variables = vec![
            ("KUBECONFIG", kubeconfig),
            ("FISSION_NAMESPACE", INSTALL_NAMESPACE.into()),
            ("FISSION_DEFAULT_NAMESPACE", namespace.into()),
        ];
        Self { variables, forwarded: None, _choice: None }
    }

    fn add_urls(&mut self, router: &str, storage: &str, token: &str) {
        let storage = storage.replacen("://", &format!("://{}@", storage_login(token)), 1);
        self.variables
            .extend([("FISSION_ROUTER_URL", router.into()), ("FISSION_STORAGESVC_URL", storage.into())]);
    }
}
