//! Reads the two things that can vouch for a value: the user's requests and tools' results.

mod echoes;
mod quoted_links;
mod records;
mod request;
mod seen_links;
mod vouched;

pub(crate) use self::echoes::words_of;
pub(crate) use self::quoted_links::QuotedLinks;
pub use self::records::{Harvest, harvest};
pub(crate) use self::request::Mention;
pub use self::request::Request;
pub(crate) use self::seen_links::offers_links;
pub(crate) use self::vouched::Vouched;
