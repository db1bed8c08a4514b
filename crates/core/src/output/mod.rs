//! Filters, masks and frames a tool's result before the model sees it.

mod alerts;
mod credentials;
mod fields;
mod fixed_shape;
mod frame;
pub(crate) mod handles;
mod schema;
mod shape;

use std::borrow::Cow;

use serde_json::Value;

pub use self::frame::Frame;
use self::shape::{DEEPEST_JSON_IN_TEXT, as_text, json_in};
pub use self::shape::{Output, Piece};
use crate::model::Containment;
use crate::scan::markup::inert;

impl Containment {
    /// Leaves only the fields that the contract lists, if it lists any.
    pub fn keep_fields(&self, output: &mut Output) {
        if let Some(paths) = &self.keep {
            fields::keep(output, paths);
        }
    }

    /// Makes markup inert and caps the size, as far as the contract asks.
    pub fn tame(&self, output: &mut Output) {
        if self.inert {
            make_inert(output.json_mut(), 0);
        }
        // Truncation can leave a code span unclosed, which makes the markup inside it active again.
        if self.max_size.is_some_and(|most| cap(output, most)) && self.inert {
            make_inert(output.json_mut(), 0);
        }
    }
}

/// Returns whether anything changed, so that JSON in a string otherwise keeps its layout.
fn make_inert(value: &mut Value, depth: usize) -> bool {
    let changed = |text: &str| match inert(text) {
        Cow::Owned(new) if new != text => Some(new),
        _ => None,
    };
    let any = |values: &mut dyn Iterator<Item = &mut Value>| {
        values
            .map(|value| make_inert(value, depth))
            .filter(|changed| *changed)
            .count()
            > 0
    };
    match value {
        Value::String(text) => {
            let new = match json_in(text).filter(|_| depth < DEEPEST_JSON_IN_TEXT) {
                Some(mut data) => {
                    // Check the raw text too, since parsing drops the first value of a duplicate key.
                    let has_changed = make_inert(&mut data, depth + 1) || changed(text).is_some();
                    has_changed.then(|| data.to_string())
                }
                None => changed(text),
            };
            new.map(|new| *text = new).is_some()
        }
        Value::Array(items) => any(&mut items.iter_mut()),
        Value::Object(fields) => {
            let has_markup = fields.keys().any(|key| changed(key).is_some());
            if has_markup {
                let old = std::mem::take(fields).into_iter();
                fields.extend(old.map(|(key, field)| (inert(&key).into_owned(), field)));
            }
            any(&mut fields.values_mut()) || has_markup
        }
        _ => false,
    }
}

/// Returns whether anything was cut.
fn cap(output: &mut Output, most: usize) -> bool {
    if output.json().to_string().len() <= most {
        return false;
    }
    let mut room = Some(most);
    output.rebuild(|piece| {
        let Some(left) = room else {
            return "".into();
        };
        let (whole, is_media) = match piece {
            Piece::Data(data) => (data, false),
            Piece::Text(text) => (text.into(), false),
            Piece::Media(block) => (block, true),
        };
        let text = as_text(whole.clone());
        room = left.checked_sub(text.len());
        if room.is_some() {
            return whole;
        }
        let kept = if is_media { "" } else { &text[..text.floor_char_boundary(left)] };
        format!("{kept}\n(Sluicegate cut this result at {most} bytes. Ask the tool for less, or for the next part.)").into()
    });
    room.is_none()
}
