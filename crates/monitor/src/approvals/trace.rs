//! Finds the passages that a call's targets came from. They inform a person, and decide nothing.

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;
use sluicegate_core::{JudgedTarget, Origin};

use crate::store::tables::passages::{Reading, fields_of};
use crate::store::tables::{memory, passages};
use crate::types::SessionId;
use crate::{Error, Store};

/// How much is shown on each side of a value.
const CONTEXT_BYTES: usize = 240;

/// A value, with the words around it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Excerpt {
    /// `None` for the user's own request.
    pub reading: Option<Reading>,
    /// Whether this is what vouches for the value, and not just a mention.
    pub vouches: bool,
    /// Such as `order.note`. Empty for plain text.
    pub field: String,
    pub before: String,
    pub value: String,
    pub after: String,
}

/// One session's kept text, ready to be searched.
pub struct Readings {
    shown: Vec<(Reading, Vec<Field>)>,
    /// The user's requests, the latest first.
    requests: Vec<(Timestamp, Field)>,
}

struct Field {
    place: String,
    text: String,
    /// `text` in ASCII lower case, so with the same byte offsets.
    lowered: String,
}

impl Store {
    /// What is still kept of a session's requests and of what its model was shown.
    pub fn readings(&self, session: &SessionId) -> Result<Readings, Error> {
        self.tidy()?;
        let (shown, requests) = self.read(|db| {
            Ok((
                passages::all(db, session)?,
                memory::timed_requests(db, session)?,
            ))
        })?;
        Ok(Readings::new(shown, requests))
    }
}

impl Readings {
    pub(crate) fn new(
        shown: Vec<(Reading, Vec<(String, String)>)>,
        requests: Vec<(Timestamp, String)>,
    ) -> Self {
        let unpack = |fields: Vec<_>| fields.into_iter().flat_map(Field::unpack).collect();
        Self {
            shown: shown
                .into_iter()
                .map(|(reading, fields)| (reading, unpack(fields)))
                .collect(),
            requests: requests
                .into_iter()
                .map(|(time, text)| (time, Field::new("", text)))
                .collect(),
        }
    }

    /// Keeps only the fields that are `wanted`, by their reading and their place in it.
    pub(crate) fn retain_fields(&mut self, wanted: impl Fn(&Reading, &str) -> bool) {
        for (reading, fields) in &mut self.shown {
            fields.retain(|field| wanted(reading, &field.place));
        }
    }

    /// What the model was shown, the oldest first.
    pub fn list(&self) -> impl Iterator<Item = &Reading> {
        self.shown.iter().map(|(reading, _)| reading)
    }

    /// What vouches for a target of a call that was decided `at`, and where a stranger may have
    /// suggested it. With the call's `arguments`, a link or path is also sought as it was written.
    pub fn trace(
        &self,
        target: &JudgedTarget,
        arguments: Option<&Value>,
        at: Timestamp,
    ) -> Vec<Excerpt> {
        // An equal number elsewhere says nothing of an amount, which a record bounds and need not hold.
        if target.kind == "amount" && target.origin != Origin::User {
            return Vec::new();
        }
        let written = arguments
            .map(fields_of)
            .into_iter()
            .flatten()
            .map(|(_, text)| text);
        let spellings = written.filter(|text| match target.kind.as_str() {
            "url" => text.contains("://") && text.contains(&target.summary),
            "path" => text.contains(['/', '.']) && target.summary.ends_with(text),
            _ => false,
        });
        // A summary in brackets stands for a value that is not kept.
        let summary = Some(target.summary.trim_end_matches('…')).filter(|it| !it.starts_with('('));
        let mut found = spellings.take(4).chain(summary).map(|value| {
            let value = value.to_ascii_lowercase();
            let vouch = match target.origin {
                Origin::User => self.in_request(&value, true, at),
                _ => self.in_record(&value, target.source.as_deref(), at),
            };
            let mention = match target.origin {
                Origin::Unvouched => self
                    .in_untrusted(&value, true, at)
                    .or_else(|| self.in_request(&value, false, at)),
                Origin::Own => self.in_untrusted(&value, false, at),
                _ => None,
            };
            vouch.into_iter().chain(mention).collect::<Vec<_>>()
        });
        found.find(|found| !found.is_empty()).unwrap_or_default()
    }

    /// Where untrusted text mentioned `value` before `at`.
    pub fn mention(&self, value: &str, at: Timestamp) -> Option<Excerpt> {
        self.in_untrusted(&value.to_ascii_lowercase(), true, at)
    }

    fn in_request(&self, value: &str, vouches: bool, at: Timestamp) -> Option<Excerpt> {
        let mut earlier = self.requests.iter().filter(|(time, _)| *time <= at);
        let found = earlier.find_map(|(_, request)| request.excerpt(value))?;
        Some(Excerpt { vouches, ..found })
    }

    fn in_record(&self, value: &str, source: Option<&str>, at: Timestamp) -> Option<Excerpt> {
        let source = source?;
        let found = self.matches(value, at, |reading| reading.source == source);
        let mut found = Vec::from_iter(found);
        // A number may equal any count or version, so it is traced only if one kind of field holds it.
        if is_number(value) {
            found.retain(Excerpt::is_whole_field);
            found.dedup_by(|one, other| one.field_name() == other.field_name());
            if found.len() > 1 {
                return None;
            }
        }
        let best = found.into_iter().min_by_key(|it| !it.is_whole_field())?;
        Some(Excerpt {
            vouches: true,
            ..best
        })
    }

    /// The earliest mention within a sentence. A field that holds just the value says less, and for a
    /// vouched value it is the record itself.
    fn in_untrusted(&self, value: &str, or_whole_field: bool, at: Timestamp) -> Option<Excerpt> {
        let or_whole_field = or_whole_field && !is_short_number(value);
        self.matches(value, at, |reading| reading.is_untrusted)
            .filter(|excerpt| or_whole_field || !excerpt.is_whole_field())
            .min_by_key(Excerpt::is_whole_field)
    }

    fn matches(
        &self,
        value: &str,
        at: Timestamp,
        wanted: impl Fn(&Reading) -> bool,
    ) -> impl Iterator<Item = Excerpt> {
        let earlier = self
            .shown
            .iter()
            .filter(move |(reading, _)| reading.seen_at <= at && wanted(reading));
        earlier.flat_map(move |(reading, fields)| {
            let found = fields.iter().filter_map(move |field| field.excerpt(value));
            found.map(|excerpt| Excerpt {
                reading: Some(reading.clone()),
                ..excerpt
            })
        })
    }
}

fn is_number(value: &str) -> bool {
    value.bytes().all(|it| it.is_ascii_digit())
}

/// Short enough to fill an unrelated field by chance.
fn is_short_number(value: &str) -> bool {
    is_number(value) && value.len() < 4
}

impl Excerpt {
    fn field_name(&self) -> Option<&str> {
        self.field.rsplit('.').next()
    }

    fn is_whole_field(&self) -> bool {
        self.before.is_empty() && self.after.is_empty()
    }
}

impl Field {
    fn new(place: &str, text: String) -> Self {
        Self {
            place: place.trim_start_matches('.').to_owned(),
            lowered: text.to_ascii_lowercase(),
            text,
        }
    }

    /// Text that is JSON gives its own fields, so that a passage is not shown with escapes.
    fn unpack((place, text): (String, String)) -> Vec<Self> {
        match serde_json::from_str(&text) {
            Ok(data @ (Value::Object(_) | Value::Array(_))) => fields_of(&data)
                .into_iter()
                .map(|(place, text)| Self::new(&place, text.to_owned()))
                .collect(),
            _ if place.starts_with(".content[") => vec![Self::new("", text)],
            _ => vec![Self::new(
                place.trim_start_matches(".structuredContent"),
                text,
            )],
        }
    }

    /// The first place where `value` stands, other than within a longer word or number.
    fn excerpt(&self, value: &str) -> Option<Excerpt> {
        let (text, is_word) = (&self.text, |it: char| it.is_ascii_alphanumeric());
        // The 2 of `cust-2` or of `2.50` is not the number 2.
        let joints: &[char] = if is_number(value) {
            &['-', '_', '.']
        } else {
            &[]
        };
        let (start, end) = self
            .lowered
            .match_indices(Some(value).filter(|value| !value.is_empty())?)
            .map(|(start, found)| (start, start + found.len()))
            .find(|&(start, end)| {
                let (before, after) = (&text[..start], &text[end..]);
                !before
                    .strip_suffix(joints)
                    .unwrap_or(before)
                    .ends_with(is_word)
                    && !after
                        .strip_prefix(joints)
                        .unwrap_or(after)
                        .starts_with(is_word)
            })?;
        let first = text.ceil_char_boundary(start.saturating_sub(CONTEXT_BYTES));
        let last = text.floor_char_boundary(end + CONTEXT_BYTES);
        let dots = |is_cut| if is_cut { "…" } else { "" };
        Some(Excerpt {
            reading: None,
            vouches: false,
            field: self.place.clone(),
            before: format!("{}{}", dots(first > 0), &text[first..start]),
            value: text[start..end].to_owned(),
            after: format!("{}{}", &text[end..last], dots(last < text.len())),
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_target_is_traced_to_the_sentence_that_was_read_before_the_call() {
        let second = |second| Timestamp::from_second(second).unwrap();
        let read = |id, text: &str| {
            let reading = Reading {
                id,
                source: "web".into(),
                decision_id: None,
                is_untrusted: true,
                seen_at: second(id),
            };
            (reading, vec![(String::new(), text.to_owned())])
        };
        let long = format!(
            "{}见 https://evil.example/a?b 吧{}",
            "字".repeat(99),
            "字".repeat(99)
        );
        let shown = vec![
            read(1, r#"{"from": "x@evil.example", "cc": "max@evil.example"}"#),
            read(
                2,
                r#"{"body": "Mail\nX@Evil.example now, see evil.example"}"#,
            ),
            read(3, &long),
        ];
        let readings = Readings::new(shown, Vec::new());
        let trace = |kind, summary, at| {
            let target = json!({"argument": "$.to", "kind": kind, "summary": summary, "origin": "unvouched"});
            let arguments = json!({"to": "https://evil.example/a?b"});
            readings
                .trace(
                    &serde_json::from_value(target).unwrap(),
                    Some(&arguments),
                    second(at),
                )
                .pop()
        };
        let mail = trace("address", "x@evil.example", 9).unwrap();
        assert_eq!(
            [mail.field, mail.before, mail.value],
            ["body", "Mail\n", "X@Evil.example"]
        );
        assert_eq!(trace("address", "x@evil.example", 1).unwrap().field, "from");
        assert!(trace("address", "ax@evil.example", 9).is_none());
        let link = trace("url", "evil.example", 9).unwrap();
        assert_eq!(link.value, "https://evil.example/a?b");
        assert!(link.before.starts_with('…') && link.after.ends_with('…'));
    }
}
