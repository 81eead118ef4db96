//! The parts of Kubernetes' own API that dialects embed in their kinds or refer to.

pub(crate) mod autoscaling;
pub mod cluster;
mod config;
pub(crate) mod containers;
pub(crate) mod glossary;
pub(crate) mod image_pod;
pub(crate) mod keys;
mod metadata;
mod packed;
mod patch;
pub(crate) mod pod;
mod quantity;
pub(crate) mod resources;
pub(crate) mod security;
mod spelling;
pub(crate) mod variables;
pub mod views;
pub(crate) mod volumes;
pub(crate) mod wording;

pub(crate) use config::secret_values;
pub use config::{CONFIG_MAPS, Config, Configs, SECRETS, decode_base64};
pub use containers::{PinnedImages, Supply, WantedImage};
pub use image_pod::ImagePod;
pub use metadata::Metadata;
pub(crate) use metadata::{child_name, is_label, is_word, owner_reference};
pub use metadata::{is_dns_label, is_dns_subdomain};
pub use packed::Packed;
pub(crate) use patch::merge_patch;
pub(crate) use quantity::Quantity;
pub use quantity::thousandths;
pub use spelling::correct_spelling;

pub const CLAIMS: &str = "persistentvolumeclaims";
pub const SERVICE_ACCOUNTS: &str = "serviceaccounts";
