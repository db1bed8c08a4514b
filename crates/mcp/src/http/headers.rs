//! The headers that repeat parts of a modern request, for whatever routes it on the way.

use axum::http::{HeaderMap, HeaderName, HeaderValue};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use crate::message::{Object, error, member};
use crate::protocol::HEADER_MISMATCH;

pub const SESSION: HeaderName = HeaderName::from_static("mcp-session-id");
pub const VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
const METHOD: HeaderName = HeaderName::from_static("mcp-method");
const NAME: HeaderName = HeaderName::from_static("mcp-name");

pub const JSON: &str = "application/json";
pub const EVENT_STREAM: &str = "text/event-stream";

pub fn text<'a>(headers: &'a HeaderMap, name: &HeaderName) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

pub fn has_type(headers: &HeaderMap, wanted: &str) -> bool {
    let given =
        text(headers, &axum::http::header::CONTENT_TYPE).and_then(|given| given.split(';').next());
    given.is_some_and(|given| given.trim().eq_ignore_ascii_case(wanted))
}

/// The headers that every modern request has, with what they must say.
fn standard<'a>(
    version: &'a str,
    method: &'a str,
    params: &'a Object,
) -> impl Iterator<Item = (HeaderName, &'a str)> {
    let name = match method {
        "tools/call" | "prompts/get" => member(params, "name").as_str(),
        "resources/read" => member(params, "uri").as_str(),
        _ => None,
    };
    [(VERSION, version), (METHOD, method)]
        .into_iter()
        .chain(name.map(|name| (NAME, name)))
}

pub fn add_standard(headers: &mut HeaderMap, version: &str, method: &str, params: &Object) {
    headers.extend(
        standard(version, method, params).filter_map(|(name, value)| Some((name, encode(value)?))),
    );
}

pub fn check_standard(
    headers: &HeaderMap,
    version: &str,
    method: &str,
    params: &Object,
) -> Result<(), Value> {
    standard(version, method, params)
        .try_for_each(|(name, wanted)| check(headers, &name, |sent| sent == Some(wanted)))
}

/// The arguments of a tool that travel in headers too, each with its path.
#[derive(Default)]
pub struct Mirrored(Vec<(HeaderName, Vec<String>)>);

impl Mirrored {
    /// An annotation that cannot name a header, or repeats one, is passed over.
    pub fn of(tool: &Value) -> Self {
        let mut mirrored = Self::default();
        mirrored.collect(&tool["inputSchema"], &mut Vec::new());
        mirrored
    }

    fn collect<'a>(&mut self, schema: &'a Value, path: &mut Vec<&'a str>) {
        for (key, property) in schema["properties"].as_object().into_iter().flatten() {
            path.push(key);
            if let Some(name) = property["x-mcp-header"]
                .as_str()
                .filter(|name| !name.is_empty())
                && let Ok(name) = HeaderName::try_from(format!("mcp-param-{name}"))
                && self.0.len() < MAX_MIRRORED
                && self.0.iter().all(|(taken, _)| *taken != name)
            {
                self.0
                    .push((name, path.iter().map(|&key| key.to_owned()).collect()));
            }
            self.collect(property, path);
            path.pop();
        }
    }

    pub fn add(&self, headers: &mut HeaderMap, arguments: &Value) {
        for (name, value) in self.values(arguments) {
            headers.extend(spelling(value).and_then(|text| Some((name.clone(), encode(&text)?))));
        }
    }

    pub fn check(&self, headers: &HeaderMap, arguments: &Value) -> Result<(), Value> {
        self.values(arguments).try_for_each(|(name, value)| {
            check(headers, name, |sent| match value.as_f64() {
                Some(number) => sent.and_then(|sent| sent.parse().ok()) == Some(number),
                None => sent == spelling(value).as_deref(),
            })
        })
    }

    fn values<'a>(
        &'a self,
        arguments: &'a Value,
    ) -> impl Iterator<Item = (&'a HeaderName, &'a Value)> {
        let at = move |path: &[String]| path.iter().fold(arguments, |value, key| &value[key]);
        self.0.iter().map(move |(name, path)| (name, at(path)))
    }
}

/// Servers refuse a request with more headers than about this.
const MAX_MIRRORED: usize = 100;

fn spelling(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

fn check(
    headers: &HeaderMap,
    name: &HeaderName,
    agrees: impl Fn(Option<&str>) -> bool,
) -> Result<(), Value> {
    let mut sent = headers.get_all(name).iter().map(decode);
    let agreed = match (sent.next(), sent.next()) {
        (None, _) => agrees(None),
        (Some(Some(value)), None) => agrees(Some(&value)),
        _ => false,
    };
    let mismatch = || {
        error(
            HEADER_MISMATCH,
            format!("the header `{name}` is missing, or does not say what the body says"),
        )
    };
    agreed.then_some(()).ok_or_else(mismatch)
}

fn encoded_part(text: &str) -> Option<&str> {
    text.strip_prefix("=?base64?")?.strip_suffix("?=")
}

fn encode(text: &str) -> Option<HeaderValue> {
    let is_plain = text.bytes().all(|byte| (b' '..=b'~').contains(&byte))
        && text.trim() == text
        && encoded_part(text).is_none();
    match is_plain {
        true => text.parse().ok(),
        false => format!("=?base64?{}?=", BASE64_STANDARD.encode(text))
            .parse()
            .ok(),
    }
}

fn decode(value: &HeaderValue) -> Option<String> {
    let text = value.to_str().ok()?;
    match encoded_part(text) {
        Some(encoded) => String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok(),
        None => Some(text.to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn any_text_crosses_in_a_header_and_a_changed_one_is_refused() {
        let schema =
            json!({"properties": {"in": {"properties": {"zone": {"x-mcp-header": "Zone"}}}}});
        let mirrored = Mirrored::of(&json!({"inputSchema": schema}));
        for zone in [
            json!("west"),
            json!(" 字\r\nX: y"),
            json!("=?base64?eA==?="),
            json!(""),
            json!(7),
            json!(true),
        ] {
            let (arguments, mut headers) = (json!({"in": {"zone": zone}}), HeaderMap::new());
            assert!(mirrored.check(&headers, &arguments).is_err());
            mirrored.add(&mut headers, &arguments);
            assert!(headers["mcp-param-zone"].to_str().is_ok());
            assert_eq!(mirrored.check(&headers, &arguments), Ok(()));
            assert!(
                mirrored
                    .check(&headers, &json!({"in": {"zone": "east"}}))
                    .is_err()
            );
            assert!(mirrored.check(&headers, &json!({})).is_err());
        }
    }
}
