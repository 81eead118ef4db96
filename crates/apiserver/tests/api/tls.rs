use std::fs;
use std::net::SocketAddr;
use std::os::unix::fs::PermissionsExt;
use std::pin::pin;

use futures::{StreamExt, TryStreamExt};
use hearth_apiserver::{Credentials, CredentialsError};
use kube::api::{Patch, PatchParams, WatchEvent, WatchParams};
use kube::config::Kubeconfig;
use kube::{Client, Config};
use serde_json::json;
use tokio::io::AsyncReadExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;

use crate::harness::*;

async fn serve(api: &Fixture, credentials: &Credentials) -> (SocketAddr, JoinHandle<()>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, server, credentials) =
        (listener.local_addr().unwrap(), api.server.clone(), credentials.clone());
    (
        address,
        tokio::spawn(async move { server.serve(listener, &credentials, Default::default()).await.unwrap() }),
    )
}

async fn config(credentials: &Credentials, address: SocketAddr) -> Config {
    let kubeconfig = Kubeconfig::from_yaml(&credentials.kubeconfig(&format!("https://{address}"))).unwrap();
    let mut config = Config::from_custom_kubeconfig(kubeconfig, &Default::default()).await.unwrap();
    config.proxy_url = None;
    config
}

async fn ask_version(config: Config) -> kube::Result<String> {
    soon(Client::try_from(config).unwrap().apiserver_version()).await.map(|version| version.major)
}

fn credentials(api: &Fixture) -> Credentials {
    Credentials::load_or_create(api.folder.path(), &[]).unwrap()
}

#[tokio::test]
async fn the_kubeconfig_writes_and_watches_until_the_server_is_dropped() {
    let api = Fixture::start().await;
    let (address, server) = serve(&api, &credentials(&api)).await;
    let widgets = widgets(Client::try_from(config(&credentials(&api), address).await).unwrap());
    // This returns only if the response's head is sent before any event.
    let mut events = pin!(soon(widgets.watch(&WatchParams::default(), "0")).await.unwrap());
    api.add("a").await;
    assert!(matches!(soon(events.try_next()).await, Ok(Some(WatchEvent::Added(_)))));

    let grow = |bytes| Patch::Merge(json!({"spec": {"filler": "x".repeat(bytes)}}));
    let refusal = widgets.patch("a", &PatchParams::default(), &grow(8 << 20)).await;
    assert!(matches!(refusal, Err(kube::Error::Api(status)) if status.code == 413));
    widgets.patch("a", &PatchParams::default(), &grow(1)).await.unwrap();
    assert!(matches!(soon(events.try_next()).await, Ok(Some(WatchEvent::Modified(_)))));

    server.abort();
    assert!(!matches!(soon(events.next()).await, Some(Ok(_))));
}

#[tokio::test]
async fn a_missing_or_wrong_token_is_unauthorized() {
    let api = Fixture::start().await;
    let credentials = credentials(&api);
    let (address, _server) = serve(&api, &credentials).await;
    let right = credentials.token();
    for token in [None, Some(right[1..].to_owned()), Some(format!("{right}x")), Some("x".repeat(right.len()))]
    {
        let mut config = config(&credentials, address).await;
        config.auth_info.token = token.map(Into::into);
        assert!(matches!(ask_version(config).await, Err(kube::Error::Api(status)) if status.code == 401));
    }
}

#[tokio::test]
async fn an_old_kubeconfig_works_after_the_addresses_change() {
    let api = Fixture::start().await;
    let old = credentials(&api);
    let new = Credentials::load_or_create(api.folder.path(), &["192.0.2.7".parse().unwrap()]).unwrap();
    let (address, _server) = serve(&api, &new).await;
    // Only the name that the certificate is checked against varies; the connection is to loopback.
    for (name, valid) in [("localhost", true), ("::1", true), ("192.0.2.7", true), ("192.0.2.8", false)] {
        let mut config = config(&old, address).await;
        config.tls_server_name = Some(name.into());
        assert_eq!(ask_version(config).await.is_ok(), valid, "{name}");
    }
}

#[tokio::test]
async fn a_silent_connection_holds_up_nobody_and_is_closed() {
    let api = Fixture::start().await;
    let (address, _server) = serve(&api, &credentials(&api)).await;
    let mut silent = TcpStream::connect(address).await.unwrap();
    assert_eq!(ask_version(config(&credentials(&api), address).await).await.unwrap(), "1");
    assert_eq!(soon(silent.read(&mut [0])).await.unwrap(), 0);
}

#[test]
fn credentials_are_private_and_never_replaced_silently() {
    let parent = tempfile::tempdir().unwrap();
    let folder = parent.path().join("new");
    Credentials::load_or_create(&folder, &[]).unwrap();
    let file = folder.join("api-credentials.json");
    assert_eq!(
        [&folder, &file].map(|path| path.metadata().unwrap().permissions().mode() & 0o777),
        [0o700, 0o600]
    );

    fs::write(&file, "{}").unwrap();
    assert!(matches!(Credentials::load_or_create(&folder, &[]), Err(CredentialsError::Damaged { .. })));
}
