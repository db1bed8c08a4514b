//! A result may repeat its call's arguments, reshaped or not. What it repeats is the model's word, and vouches nothing.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::model::ToolCall;
use crate::scan::links::links_in;
use crate::text::{all_text, digest};
use crate::values::link::Link;

/// With more words than this in the arguments, anything in the result may be an echo.
const MOST_WORDS: usize = 2000;
const ANYTHING: &str = "*";

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || "._-".contains(character)
}

fn digests(text: &str) -> impl Iterator<Item = String> {
    let words = text
        .split(|c| !is_in_word(c))
        .map(|it| it.trim_matches(|c: char| !c.is_alphanumeric()));
    (words.filter(|word| !word.is_empty()))
        .map(|word| digest(&[&word.to_lowercase()])[..12].to_owned())
}

/// Digests of the words in the arguments, and of the hosts that a decoder would find there.
pub(crate) fn words_of(arguments: &Value) -> Vec<String> {
    let text = all_text(arguments);
    let decoded = percent_encoding::percent_decode_str(&text).decode_utf8_lossy();
    let links = links_in(&text)
        .into_iter()
        .filter_map(|it| Link::parse(&it));
    let hosts =
        Vec::from_iter(links.filter_map(|link| Some(link.url.host_str()?.to_owned()))).join(" ");
    let mut words = BTreeSet::new();
    for word in [&*text, &*decoded, &hosts].into_iter().flat_map(digests) {
        words.insert(word);
        if words.len() > MOST_WORDS {
            return vec![ANYTHING.into()];
        }
    }
    Vec::from_iter(words)
}

/// Whether every word that `part` of `text` touches was in the call's arguments.
pub(super) fn is_echo(call: &ToolCall, text: &str, part: std::ops::Range<usize>) -> bool {
    let start = text[..part.start].trim_end_matches(is_in_word).len();
    let end = text.len() - text[part.end..].trim_start_matches(is_in_word).len();
    call.words == [ANYTHING]
        || digests(&text[start..end]).all(|it| call.words.binary_search(&it).is_ok())
}
