//! What the controller does for the installation itself.

mod admission;
mod authority;
mod credentials;
mod health;
mod lease;
mod settings;
mod webhook;

pub use admission::{Admission, Admit};
pub use credentials::{Keys, Renewer};
pub use health::serve_health;
pub use lease::Lease;
pub use settings::follow_settings;
pub use webhook::serve_webhook;

const MANAGER: &str = "hearth-controller";

fn own_labels() -> serde_json::Value {
    serde_json::json!({"app.kubernetes.io/name": "hearth", "app.kubernetes.io/component": "controller"})
}
