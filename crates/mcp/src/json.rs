//! A strict JSON reader for everything that crosses a trust boundary.
//!
//! `serde_json` alone keeps the last of two equal keys, stops at 127 levels, rejects the lone
//! surrogates that JavaScript writes, and reads an object with the key
//! `$serde_json::private::Number` as a number. So the structure is read here, and only scalars are
//! left to it.

#[cfg(test)]
mod tests;

use serde_json::map::Entry;
use serde_json::{Map, Value};

/// The largest message, in bytes.
pub const MAX_BYTES: usize = 32 * 1024 * 1024;
/// The most arrays and objects that may enclose one another.
pub const MAX_DEPTH: usize = 128;

/// Why a text was refused. It quotes nothing from the text, which may hold a secret.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the message is larger than 32 MiB")]
    TooLarge,
    #[error("the message is nested more than 128 levels deep")]
    TooDeep,
    #[error("the message has a duplicate key at byte {0}")]
    DuplicateKey(usize),
    #[error("the message is not valid UTF-8 at byte {0}")]
    Encoding(usize),
    #[error("the message is not valid JSON at byte {0}")]
    Syntax(usize),
}

/// Reads one JSON value. Numbers keep every digit, and keys their order. A leading byte order mark
/// is skipped, and a lone surrogate escape becomes U+FFFD.
pub fn parse(bytes: &[u8]) -> Result<Value, Error> {
    if bytes.len() > MAX_BYTES {
        return Err(Error::TooLarge);
    }
    let text = str::from_utf8(bytes).map_err(|error| Error::Encoding(error.valid_up_to()))?;
    let at = text.len() - text.strip_prefix('\u{feff}').unwrap_or(text).len();
    let mut reader = Reader { text, at };
    let value = reader.value(0)?;
    match reader.peek() {
        None => Ok(value),
        Some(_) => Err(Error::Syntax(reader.at)),
    }
}

struct Reader<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Reader<'a> {
    fn value(&mut self, depth: usize) -> Result<Value, Error> {
        match self.peek() {
            Some(b'{' | b'[') if depth == MAX_DEPTH => Err(Error::TooDeep),
            Some(b'{') => self.object(depth + 1),
            Some(b'[') => self.array(depth + 1),
            Some(b'"') => self.string().map(Value::String),
            _ => self.word(),
        }
    }

    fn object(&mut self, depth: usize) -> Result<Value, Error> {
        self.expect(b'{')?;
        let mut object = Map::new();
        while !self.eat(b'}') {
            if !object.is_empty() {
                self.expect(b',')?;
            }
            let key_at = self.at;
            let Entry::Vacant(slot) = object.entry(self.string()?) else {
                return Err(Error::DuplicateKey(key_at));
            };
            self.expect(b':')?;
            slot.insert(self.value(depth)?);
        }
        Ok(Value::Object(object))
    }

    fn array(&mut self, depth: usize) -> Result<Value, Error> {
        self.expect(b'[')?;
        let mut items = Vec::new();
        while !self.eat(b']') {
            if !items.is_empty() {
                self.expect(b',')?;
            }
            items.push(self.value(depth)?);
        }
        Ok(Value::Array(items))
    }

    fn string(&mut self) -> Result<String, Error> {
        self.expect(b'"')?;
        let start = self.at - 1;
        let invalid = Error::Syntax(start);
        loop {
            let quote = self.rest().find('"').ok_or(invalid)?;
            let before = &self.rest()[..quote];
            self.at += quote + 1;
            let backslashes = before.len() - before.trim_end_matches('\\').len();
            if backslashes.is_multiple_of(2) {
                break;
            }
        }
        let literal = &self.text[start..self.at];
        serde_json::from_str(literal)
            .or_else(|_| serde_json::from_str(&without_lone_surrogates(literal)))
            .map_err(|_| invalid)
    }

    /// A number, `true`, `false` or `null`.
    fn word(&mut self) -> Result<Value, Error> {
        let in_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
        let word = &self.rest()[..self.rest().bytes().take_while(in_word).count()];
        let value = match word {
            "true" => Value::Bool(true),
            "false" => Value::Bool(false),
            "null" => Value::Null,
            number => Value::Number(number.parse().map_err(|_| Error::Syntax(self.at))?),
        };
        self.at += word.len();
        Ok(value)
    }

    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    /// The next byte that is not white space.
    fn peek(&mut self) -> Option<u8> {
        loop {
            match self.text.as_bytes().get(self.at) {
                Some(b' ' | b'\t' | b'\r' | b'\n') => self.at += 1,
                other => return other.copied(),
            }
        }
    }

    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    fn expect(&mut self, byte: u8) -> Result<(), Error> {
        self.eat(byte).then_some(()).ok_or(Error::Syntax(self.at))
    }
}

/// JavaScript writes half of a surrogate pair when it cuts a string in the middle of an emoji.
fn without_lone_surrogates(literal: &str) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let mut repaired = String::with_capacity(literal.len());
    let mut rest = literal;
    while let Some(backslash) = rest.find('\\') {
        repaired.push_str(&rest[..backslash]);
        rest = &rest[backslash..];
        let (length, replacement) = match (unit(rest), rest.get(6..).and_then(unit)) {
            (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => (12, None),
            (Some(0xD800..=0xDFFF), _) => (6, Some("\u{fffd}")),
            _ if rest.starts_with("\\\\") => (2, None),
            _ => (1, None),
        };
        repaired.push_str(replacement.unwrap_or(&rest[..length]));
        rest = &rest[length..];
    }
    repaired + rest
}
