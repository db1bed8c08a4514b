//! Reads the two things that can vouch for a value: the user's requests and tools' results.

mod records;
mod request;

pub use self::records::{Harvest, harvest};
pub use self::request::Request;
