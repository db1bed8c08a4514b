//! Tells a name in a request from an ordinary word, which a stranger could take as the name of a thing of theirs.

use std::collections::HashMap;

use super::{Part, Request};
use crate::text::{fold, is_separator, is_unspaced, is_word_character};

/// German capitalises every noun, so beside these words a capital marks no name.
const GERMAN: &str = "bitte das dem den der die ein eine einen für mein meine meinem meinen meiner mir und von zu zum";

/// How clearly a request sets a value off from its ordinary words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Mention {
    Absent,
    Ordinary,
    /// It has a capital within a sentence, a hyphen or a number.
    Name,
    /// It is quoted, follows `#` or `@`, or is spelled as no word is.
    Marked,
}

impl Request {
    /// How `value` stands in the request, as whole tokens and letter for letter.
    pub(crate) fn mention(&self, value: &str) -> Mention {
        match self.has_exactly(value) {
            true => self.marking(&fold(value)),
            false => Mention::Absent,
        }
    }

    /// Like [`mention`](Self::mention), for a folded value in any letter case.
    pub(crate) fn mention_in_any_case(&self, value: &str) -> Mention {
        match self.has_name(value, &[]) {
            true => self.marking(value),
            false => Mention::Absent,
        }
    }

    /// Strangers make no tables, so "the orders table" names one, though `orders` is an ordinary word.
    pub(crate) fn names_table(&self, name: &str) -> bool {
        [
            format!("{name} table"),
            format!("{name} tables"),
            format!("table {name}"),
        ]
        .iter()
        .any(|it| self.has_name(it, &[]))
    }

    /// Whether `number` follows one of these words, alone or in a list, as in "orders 7, 8 and 9". A label may be `#`.
    pub(crate) fn has_numbered(&self, labels: &[String], number: &str) -> bool {
        let is_label = |word: &str| labels.iter().any(|it| it.eq_ignore_ascii_case(word));
        self.own.iter().any(|text| {
            let mut is_listing = false;
            words(text).any(|(before, word)| {
                let is_number = word.bytes().all(|it| it.is_ascii_digit());
                let goes_on = is_number
                    || ["and", "or", "id", "ids", "no", "number"].contains(&&*word.to_lowercase());
                let is_apart = before.trim_end().ends_with(['.', '!', '?', '$', '€', '£']);
                is_listing = is_label(word) || goes_on && is_listing && !is_apart;
                word == number && (is_listing || before.ends_with('#') && is_label("#"))
            })
        })
    }

    /// Whether `text` is the user's own words, as they wrote them or in lower case. Any other spelling could carry data.
    pub(crate) fn has_words(&self, text: &str) -> bool {
        self.has_exactly(text) || fold(text) == text && self.has_name(text, &[])
    }

    /// The clauses that say to delete one of these things, as in "delete the order 7". They only take authority away
    /// from a request that merely names a row.
    pub(crate) fn deletions_of(&self, things: &[String]) -> Vec<Self> {
        let clauses = self
            .own
            .iter()
            .flat_map(|it| it.split([';', '\n', '?', '!']))
            .flat_map(|it| it.split(". "));
        let deleting = clauses.filter_map(|clause| {
            let all = Vec::from_iter(
                words(clause).map(|(before, word)| (before.len(), word.to_lowercase())),
            );
            let at = all
                .iter()
                .position(|it| ["delete", "erase", "purge", "remove"].contains(&&*it.1))?;
            let is_denied = all[..at]
                .iter()
                .any(|it| ["never", "not", "t", "without"].contains(&&*it.1));
            let has_thing = all[at + 1..]
                .iter()
                .take(2)
                .any(|it| things.contains(&it.1));
            (has_thing && !is_denied).then(|| Self::new("", &clause[all[at].0..]))
        });
        deleting.collect()
    }

    fn marking(&self, folded: &str) -> Mention {
        let marked = self.marked.get_or_init(|| marked_in(&self.parts));
        let of_words = words(folded)
            .map(|(_, word)| shape(word).max(marked.get(word).map_or(Mention::Ordinary, |it| *it)));
        (of_words.chain(marked.get(folded).copied())).fold(Mention::Ordinary, Mention::max)
    }
}

/// Each word without its punctuation, and all the text before it.
pub(super) fn words(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let tokens = text.split(|c| is_separator(c) || is_unspaced(c) || "'’,;()[]—–…".contains(c));
    let words = tokens.map(|token| token.trim_matches(|c| !is_word_character(c)));
    (words.filter(|word| !word.is_empty()))
        .map(move |word| (&text[..word.as_ptr().addr() - text.as_ptr().addr()], word))
}

pub(super) fn shape(word: &str) -> Mention {
    let has = |test: fn(char) -> bool| word.contains(test);
    if !has(|c| c.is_ascii() && !c.is_ascii_alphabetic()) {
        Mention::Ordinary
    } else if has(char::is_alphabetic)
        && has(|c| c.is_ascii() && !c.is_ascii_alphabetic() && c != '-')
    {
        Mention::Marked
    } else {
        Mention::Name
    }
}

/// Whether the word has a capital that is not just the start of a sentence or of an item in a list.
pub(super) fn is_capitalised(before: &str, word: &str) -> bool {
    let before = before.trim_end_matches([' ', '\t']);
    let goes_on = before.ends_with(|c: char| c.is_alphanumeric() || ",(&".contains(c));
    let mut letters = word.chars();
    let (first, mut rest) = (letters.next(), letters.peekable());
    rest.peek().is_some()
        && (goes_on && first.is_some_and(char::is_uppercase) || rest.any(char::is_uppercase))
}

/// The folded words and phrases that their surroundings mark.
fn marked_in(parts: &[Part]) -> HashMap<String, Mention> {
    let own = parts.iter().filter_map(|part| match part {
        Part::Own(text) => Some(words(text)),
        _ => None,
    });
    let all: Vec<(&str, &str)> = own.flatten().collect();
    let is_headline = all.len() > 2
        && !all
            .iter()
            .any(|(_, word)| word.starts_with(char::is_lowercase));
    let is_german = all
        .iter()
        .any(|(_, word)| GERMAN.split(' ').any(|it| it == *word));
    let names = (all.iter())
        .filter(|(before, word)| !is_headline && !is_german && is_capitalised(before, word));
    let mut marked: HashMap<_, _> = names.map(|(_, word)| (fold(word), Mention::Name)).collect();
    let tagged = all
        .iter()
        .filter(|(before, _)| before.ends_with(['#', '@']));
    marked.extend(tagged.map(|(_, word)| (fold(word), Mention::Marked)));
    for part in parts {
        if let Part::Quoted(text) = part {
            marked.insert(fold(text), Mention::Marked);
        }
    }
    marked
}
