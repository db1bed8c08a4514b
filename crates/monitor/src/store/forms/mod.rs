//! The JSON that the store's columns hold. Users' state depends on every name in this folder.
//!
//! A column takes only a `Stored` type. Most forms mirror a type of the program, so changing that
//! type fails to compile here. Keep the stored name with `#[serde(rename)]`, and give a new field
//! `#[serde(default)]`. Any other change takes a migration.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sluicegate_core::Effect;

/// Stores each type by the functions that serde derives for its form.
macro_rules! stored {
    ($($live:ty as $form:ty),* $(,)?) => {$(
        impl $crate::store::sql::Stored for $live {
            fn write<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                <$form>::serialize(self, to)
            }

            fn read<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                <$form>::deserialize(from)
            }
        }
    )*};
}

/// Like `stored!`, for a form that is converted to and from its type with `From`.
macro_rules! converted {
    ($($live:ty as $form:ty),* $(,)?) => {$(
        impl $crate::store::sql::Stored for $live {
            fn write<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                <$form>::from(self).serialize(to)
            }

            fn read<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                <$form>::deserialize(from).map(Into::into)
            }
        }
    )*};
}

mod call;
mod card;
mod rows;
#[cfg(test)]
mod tests;

// These types are their own forms, since no Rust name reaches their JSON. Core spells out keywords such as effects.
stored!(
    Value as Value,
    Effect as Effect,
    (String, String) as (String, String)
);

/// For a field that a release added, so that earlier rows are written back as they were.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
