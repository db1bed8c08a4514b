//! A request's body, read strictly and taken apart so that each error names its field.

use std::time::Duration;

use axum::body::HttpBody;
use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use sluicegate_mcp::json;

use crate::failure::Failure;

const LONGEST_UPLOAD: Duration = Duration::from_secs(60);

pub struct Fields(Map<String, Value>);

impl<State: Sync> FromRequest<State> for Fields {
    type Rejection = Failure;

    async fn from_request(request: Request, _: &State) -> Result<Self, Failure> {
        let too_large = || {
            let message = "the body is larger than 32 MiB, or was cut short";
            Failure::new(StatusCode::PAYLOAD_TOO_LARGE, message)
        };
        let body = request.into_body();
        if body.size_hint().lower() > json::MAX_BYTES as u64 {
            return Err(too_large());
        }
        let bytes =
            tokio::time::timeout(LONGEST_UPLOAD, axum::body::to_bytes(body, json::MAX_BYTES))
                .await
                .map_err(|_| {
                    Failure::new(
                        StatusCode::REQUEST_TIMEOUT,
                        "the body took over a minute to arrive",
                    )
                })?
                .map_err(|_| too_large())?;
        if bytes.is_empty() {
            return Ok(Self(Map::new()));
        }
        let parsed = tokio::task::spawn_blocking(move || json::parse(&bytes)).await?;
        match parsed.map_err(Failure::invalid)? {
            Value::Object(fields) => Ok(Self(fields)),
            _ => Err(Failure::invalid("the body must be a JSON object")),
        }
    }
}

impl Fields {
    /// The value exactly as it came. Deserialising it again could change it, such as a long number.
    pub fn verbatim(&mut self, name: &str) -> Option<Value> {
        self.0.remove(name).filter(|value| !value.is_null())
    }

    pub fn optional<T: DeserializeOwned>(&mut self, name: &str) -> Result<Option<T>, Failure> {
        self.verbatim(name)
            .map(serde_json::from_value)
            .transpose()
            .map_err(|error| Failure::invalid(format!("`{name}`: {error}")))
    }

    pub fn required<T: DeserializeOwned>(&mut self, name: &str) -> Result<T, Failure> {
        self.optional(name)?
            .ok_or_else(|| Failure::invalid(format!("the body needs the field `{name}`")))
    }

    /// Refuses any field that was not taken, so that a misspelt one is not silently ignored.
    pub fn finish(self) -> Result<(), Failure> {
        match self.0.keys().next() {
            None => Ok(()),
            Some(name) => Err(Failure::invalid(format!(
                "the field `{name:.64}` does not belong in this body; see /v1/openapi.json"
            ))),
        }
    }
}
