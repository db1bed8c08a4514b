//! Credentials: masked on the way to the model, and refused on the way out.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, BuildError, MatchKind};
use regex::{NoExpand, Regex};
use serde_json::Value;

use super::fingerprints::{self, Fingerprints};
use super::normalise::SHORTEST_SECRET;
use super::patterns::{CREDENTIAL_OPENINGS, credentials};
use super::words::{Counts, names_password};

/// What the model sees in place of a credential.
pub const MASK: &str = "[sluicegate:masked]";

/// From this length on it is worth compiling [`CREDENTIAL`], which skips most of a text.
const LONG_TEXT: usize = 256 << 10;

#[expect(
    clippy::expect_used,
    reason = "the patterns are constants that a test compiles"
)]
static CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
    let formats = credentials::FORMATS.iter();
    let formats: Vec<String> = formats
        .map(|&(opening, rest)| [opening, rest].concat())
        .collect();
    Regex::new(&format!("(?-u){}", formats.join("|"))).expect("valid patterns")
});

/// The values that the config gives to servers, together with well-known credential formats.
#[derive(Clone)]
pub struct Secrets {
    /// Finds every spelling of the `distinctive` values.
    configured: AhoCorasick,
    distinctive: Vec<String>,
    words: Vec<(String, Counts)>,
    pub(crate) values: Vec<String>,
}

impl std::fmt::Debug for Secrets {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("Secrets(..)")
    }
}

impl Secrets {
    pub(crate) fn new(values: &[String]) -> Result<Self, BuildError> {
        let (mut distinctive, mut words) = (Vec::new(), Vec::new());
        for value in values.iter().filter(|it| it.len() >= SHORTEST_SECRET) {
            match Counts::of(value) {
                Some(counts) => words.push((value.clone(), counts)),
                None => distinctive.push(value.clone()),
            }
        }
        let spellings = distinctive.iter().flat_map(|value| {
            let json = Value::from(value.as_str()).to_string();
            let in_json = json[1..json.len() - 1].to_owned();
            let in_url = url::form_urlencoded::byte_serialize(value.as_bytes()).collect();
            // Logs are masked a line at a time.
            let lines = value.lines().map(str::trim).filter(|line| line.len() >= 16);
            [value.clone(), in_json, in_url]
                .into_iter()
                .chain(lines.map(str::to_owned))
        });
        let configured = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .build(spellings)?;
        Ok(Self {
            configured,
            distinctive,
            words,
            values: values.to_vec(),
        })
    }

    /// For credentials that the config does not know, such as tokens that are issued later.
    pub fn of(values: &[String]) -> Result<Self, String> {
        Self::new(values).map_err(|error| error.to_string())
    }

    /// These secrets and `more`.
    pub fn and(&self, more: &[String]) -> Result<Self, BuildError> {
        let mut values = [&self.values, more].concat();
        values.sort();
        values.dedup();
        Self::new(&values)
    }

    pub fn mask<'text>(&self, text: &'text str) -> Cow<'text, str> {
        if !self.are_in(text) {
            return Cow::Borrowed(text);
        }
        let mut masked = String::with_capacity(text.len());
        self.configured
            .replace_all_with(text, &mut masked, |_, _, output| {
                output.push_str(MASK);
                true
            });
        Cow::Owned(self.mask_words(&CREDENTIAL.replace_all(&masked, NoExpand(MASK))))
    }

    fn mask_words(&self, text: &str) -> String {
        let mut spans: Vec<_> = self.words_in(text).collect();
        spans.sort_by_key(|span| span.start);
        let (mut masked, mut done) = (String::with_capacity(text.len()), 0);
        for span in spans {
            masked.extend(
                text.get(done..span.start)
                    .into_iter()
                    .flat_map(|kept| [kept, MASK]),
            );
            done = done.max(span.end);
        }
        masked + &text[done..]
    }

    fn words_in(&self, text: &str) -> impl Iterator<Item = Range<usize>> {
        (self.words.iter()).flat_map(move |(word, counts)| counts.find(word, text))
    }

    /// Masks every string, key and number in `value`.
    pub fn mask_json(&self, value: &mut Value) {
        match value {
            Value::String(text) => {
                if let Cow::Owned(masked) = self.mask(text) {
                    *text = masked;
                }
            }
            Value::Number(number) if self.configured.is_match(number.as_str()) => {
                *value = MASK.into()
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask_json(item)),
            Value::Object(fields) => {
                if fields.keys().any(|key| self.are_in(key)) {
                    *fields = std::mem::take(fields)
                        .into_iter()
                        .map(|(key, field)| (self.mask(&key).into_owned(), field))
                        .collect();
                }
                for (key, field) in fields {
                    match self.words.iter().any(|(word, _)| field == word) && names_password(key) {
                        true => *field = MASK.into(),
                        false => self.mask_json(field),
                    }
                }
            }
            _ => {}
        }
    }

    /// Whether any view of `text` holds one of these, or a credential that the session has read.
    pub(crate) fn are_disguised_in(
        &self,
        text: &str,
        read: &Fingerprints,
    ) -> Result<bool, BuildError> {
        if self.are_in(text) {
            return Ok(true);
        }
        fingerprints::holds_any(text, &self.distinctive, read, |view| self.are_in(view))
    }

    pub(crate) fn are_in(&self, text: &str) -> bool {
        let may_match = || text.len() >= LONG_TEXT || CREDENTIAL_OPENINGS.matches(text) != 0;
        let is_configured = || {
            !self.distinctive.is_empty() && self.configured.is_match(text)
                || self.words_in(text).next().is_some()
        };
        text.len() >= SHORTEST_SECRET
            && (is_configured() || (may_match() && CREDENTIAL.is_match(text)))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_configured_value_is_masked_in_every_spelling_and_place() {
        let secrets = Secrets::new(&["p\"ss word".into(), "90817263".into(), "on".into()]).unwrap();
        let mut value = json!({"p\"ss word": ["a p\"ss word", r#"{"k":"p\"ss word"}"#, "?k=p%22ss+word", 90817263, "on"]});
        secrets.mask_json(&mut value);
        let wanted = [
            format!("a {MASK}"),
            format!(r#"{{"k":"{MASK}"}}"#),
            format!("?k={MASK}"),
            MASK.into(),
            "on".into(),
        ];
        assert_eq!(value, json!({MASK: wanted}));
    }

    #[test]
    fn known_formats_are_masked_and_look_alike_words_are_not() {
        let secrets = Secrets::new(&[]).unwrap();
        let key = format!(
            "-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----",
            "Q".repeat(64)
        );
        for credential in [
            format!("ghp_{}", "a".repeat(36)),
            format!("AKIA{}", "B".repeat(16)),
            key,
        ] {
            assert_eq!(
                secrets.mask(&format!("x={credential};")),
                format!("x={MASK};")
            );
        }
        let prose = "task-management-and-planning-for-the-whole-year, ghp_short, -----BEGIN PRIVATE KEY-----";
        assert_eq!(secrets.mask(prose), prose);
    }
}
