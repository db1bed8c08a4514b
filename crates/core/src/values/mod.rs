//! The kinds of value that carry authority, and the one spelling in which each is compared.

pub(crate) mod address;
pub(crate) mod amount;
pub(crate) mod argument_path;
pub(crate) mod currency;
pub(crate) mod link;
pub(crate) mod network;
pub(crate) mod path;
pub(crate) mod protected;
pub(crate) mod sites;

use serde_json::Value;

use crate::text::{fold, scalar};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Address,
    Url,
    Path,
    Amount,
    /// Must be the user's own words.
    Literal,
    /// Only under `vouches`: the links inside a text, which may be fetched and quoted.
    Link,
    /// An id that is compared exactly and means something to one server only.
    Other(String),
}

impl Kind {
    pub fn parse(name: &str) -> Self {
        match name.trim().to_lowercase().as_str() {
            "address" => Self::Address,
            "url" => Self::Url,
            "path" => Self::Path,
            "amount" => Self::Amount,
            "literal" => Self::Literal,
            "link" => Self::Link,
            other => Self::Other(other.to_owned()),
        }
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Address => "address",
            Self::Url => "url",
            Self::Path => "path",
            Self::Amount => "amount",
            Self::Literal => "literal",
            Self::Link => "link",
            Self::Other(name) => name,
        }
    }

    /// The name under which records of this kind are kept.
    pub fn scoped(&self, scope: &str) -> String {
        match self {
            Self::Address | Self::Path => self.name().to_owned(),
            Self::Url | Self::Link => "url".to_owned(),
            Self::Amount | Self::Literal | Self::Other(_) => format!("{}@{scope}", self.name()),
        }
    }

    /// `None` if the value is not one of this kind.
    pub fn canonical(&self, value: &Value) -> Option<String> {
        match self {
            Self::Address => address::canonical(value.as_str()?),
            Self::Url | Self::Link => {
                link::Link::parse(value.as_str()?).map(|link| link.to_string())
            }
            Self::Path => path::canonical(value.as_str()?),
            Self::Amount => {
                amount::Amount::from_argument(value).map(|amount| amount.value.to_string())
            }
            Self::Literal => scalar(value).map(|text| fold(&text)),
            Self::Other(_) => scalar(value),
        }
    }
}

/// The canonical name of the party that an amount or a record belongs to.
pub(crate) fn party(value: &Value) -> Option<String> {
    scalar(value).map(|text| address::canonical(&text).unwrap_or(text))
}
