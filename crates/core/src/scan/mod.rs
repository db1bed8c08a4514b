//! Searches of text for credentials, links and injected instructions, however they are disguised.

mod alerts;
mod env_files;
mod fingerprints;
pub(crate) mod links;
pub(crate) mod markup;
mod named_values;
pub(crate) mod normalise;
pub(crate) mod patterns;
mod secrets;
mod settings;
mod words;

pub use self::alerts::Alert;
pub use self::env_files::{credentials_in_env_file, is_env_file};
pub use self::fingerprints::{Fingerprint, Fingerprints, Reduction};
pub(crate) use self::named_values::{has_credential_name, is_named_credential};
pub use self::secrets::{MASK, Secrets};
pub(crate) use self::settings::is_setting;
pub(crate) use self::words::Counts;
