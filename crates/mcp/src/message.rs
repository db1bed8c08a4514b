//! JSON-RPC messages, apart from any transport.

mod envelope;

use serde_json::{Map, Value, json};

use crate::json;
pub(crate) use envelope::Envelope;

pub(crate) const PARSE_ERROR: i64 = -32700;
pub(crate) const INVALID_REQUEST: i64 = -32600;
pub(crate) const METHOD_NOT_FOUND: i64 = -32601;
pub(crate) const INVALID_PARAMS: i64 = -32602;
pub(crate) const INTERNAL_ERROR: i64 = -32603;

pub(crate) type Object = Map<String, Value>;

/// The `result` or the `error` of a response.
pub type Reply = Result<Value, Value>;

pub(crate) fn error(code: i64, message: impl Into<String>) -> Value {
    json!({"code": code, "message": message.into()})
}

/// An object with the given members, which are moved rather than copied as `json!` would.
pub(crate) fn object<const N: usize>(members: [(&str, Value); N]) -> Object {
    let owned = |(key, value): (&str, Value)| (key.to_owned(), value);
    members.into_iter().map(owned).collect()
}

pub(crate) enum Message {
    Request {
        id: Value,
        method: String,
        params: Object,
    },
    Notification {
        method: String,
        params: Object,
    },
    Response {
        id: Value,
        reply: Reply,
    },
    /// Not a message that may be acted on. Its envelope tells which request should fail.
    Refused {
        envelope: Envelope,
        fault: Fault,
    },
}

#[derive(Debug, Clone, Copy, thiserror::Error)]
pub(crate) enum Fault {
    #[error(transparent)]
    Json(#[from] json::Error),
    #[error("the message is not a single JSON-RPC 2.0 request, notification or response")]
    Shape,
}

impl Fault {
    pub fn to_error(self) -> Value {
        let code = match self {
            Self::Json(json::Error::Syntax(_) | json::Error::Encoding(_)) => PARSE_ERROR,
            _ => INVALID_REQUEST,
        };
        error(code, self.to_string())
    }
}

impl Message {
    pub fn read(bytes: &[u8]) -> Self {
        Self::read_with(bytes, |_| {})
    }

    /// Lets `edit` change the message before it is taken apart.
    pub fn read_with(bytes: &[u8], edit: impl FnOnce(&mut Value)) -> Self {
        let mut parsed = json::parse(bytes).map_err(Fault::from);
        parsed.as_mut().map(edit).ok();
        let message = parsed.and_then(|value| Self::from_value(value).ok_or(Fault::Shape));
        message.unwrap_or_else(|fault| {
            let mut envelope = Envelope::default();
            envelope.feed(bytes);
            Self::Refused { envelope, fault }
        })
    }

    fn from_value(value: Value) -> Option<Self> {
        let Value::Object(mut members) = value else {
            return None;
        };
        if members.get("jsonrpc")? != "2.0" {
            return None;
        }
        let id = members.remove("id");
        let Some(method) = members.remove("method") else {
            let reply = match members.remove("error") {
                None | Some(Value::Null) => Ok(members.remove("result")?),
                Some(error) => Err(error),
            };
            let id = id.unwrap_or_default();
            return Some(Self::Response { id, reply });
        };
        let method = method.as_str()?.to_owned();
        let params = match members.remove("params") {
            None | Some(Value::Null) => Object::new(),
            Some(Value::Object(params)) => params,
            Some(_) => return None,
        };
        match id {
            None => Some(Self::Notification { method, params }),
            Some(id) => is_id(&id).then_some(Self::Request { id, method, params }),
        }
    }
}

/// The member `key`, or null.
pub(crate) fn member<'a>(object: &'a Object, key: &str) -> &'a Value {
    object.get(key).unwrap_or(&Value::Null)
}

fn is_id(value: &Value) -> bool {
    value.is_string() || value.is_number()
}
