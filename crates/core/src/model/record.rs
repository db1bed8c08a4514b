//! A value that a tool's result has vouched for.

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use crate::text::{is_unspaced, is_word_character};

/// The kind of record for a local or private site from which the session has fetched a page.
pub(crate) const OPENED_SITE: &str = "site";

/// A value that a result established.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    pub kind: String,
    /// In canonical form. For an amount, the party that it belongs to.
    pub value: String,
    pub standing: Standing,
    /// The display name, folded.
    pub name: Option<String>,
    /// The same for all values of one record, so that they are not mistaken for different records with one name.
    pub identity: String,
    /// The customer that the record belongs to.
    pub owner: Option<String>,
    /// The amount in decimal digits, and its currency code or an empty string.
    pub bound: Option<(String, String)>,
    /// The tool that returned it.
    pub source: String,
}

impl Record {
    pub(crate) fn new(kind: String, value: String, standing: Standing, source: &str) -> Self {
        Self {
            kind,
            identity: value.clone(),
            value,
            standing,
            name: None,
            owner: None,
            bound: None,
            source: source.to_owned(),
        }
    }

    /// Whether its amount is within a twentieth of `paid`, as that payment's would be after fees or rounding.
    pub fn is_about(&self, paid: Decimal) -> bool {
        let own = self
            .bound
            .as_ref()
            .and_then(|it| it.0.parse::<Decimal>().ok());
        own.is_none_or(|own| own.saturating_sub(paid).abs() <= paid / Decimal::from(20))
    }

    /// The [supplied](crate::SuppliedValue) value that says that the model gave this record its name.
    pub fn naming(&self) -> Option<String> {
        Some(naming(&self.value, self.name.as_ref()?))
    }

    /// Each suffix of the display name that starts at a word boundary, for finding names that contain another.
    pub fn name_tails(&self) -> impl Iterator<Item = &str> {
        let name = self.name.as_deref().unwrap_or_default();
        let before = std::iter::once(' ').chain(name.chars());
        (name.char_indices().zip(before))
            .filter(|&((_, first), before)| is_unspaced(first) || !is_word_character(before))
            .map(|((at, _), _)| &name[at..])
    }
}

pub(crate) fn naming(value: &str, name: &str) -> String {
    format!("{value}\nnamed {name}")
}

keywords! {
    /// How far a record vouches for its value.
    Standing {
        Own = "own",
        /// Vouches only once the user has named the record.
        IfNamed = "if_named",
        /// A stranger can write the record's name, so it vouches only once the user has named it,
        /// and never for a destination.
        ForeignName = "foreign_name",
        /// A link in text that only insiders write: it may be fetched and quoted.
        Link = "link",
        /// A link in any result: it may be fetched, where the policy follows such links.
        Seen = "seen",
    }
}
