//! Points kubectl and Fission's CLI at a server.

use std::ffi::OsString;

use hearth_dialects::fission::storage_login;
use hearth_dialects::fission::views::INSTALL_NAMESPACE;

use crate::Server;

/// The environment variables that those tools read. With them, Fission's CLI works in `namespace`.
pub fn tool_variables(server: &Server, namespace: &str) -> Vec<(&'static str, OsString)> {
    let internal = &server.internal.url;
    let storage = internal.replacen("://", &format!("://{}@", storage_login(server.internal.token())), 1);
    vec![
        ("KUBECONFIG", server.data_dir.kubeconfig().into()),
        ("FISSION_NAMESPACE", INSTALL_NAMESPACE.into()),
        ("FISSION_DEFAULT_NAMESPACE", namespace.into()),
        ("FISSION_ROUTER_URL", internal.into()),
        ("FISSION_STORAGESVC_URL", storage.into()),
    ]
}
