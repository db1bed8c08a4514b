//! Why a model gave no usable answer.

use std::time::Duration;

/// Why a model gave no usable answer. Its message quotes neither the prompt nor the answer.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("it did not answer within its `timeout` of {0:?}")]
    TimedOut(Duration),
    #[error("it could not be reached ({0}); check its `url`, and that it is running")]
    Unreachable(String),
    #[error("it answered with HTTP status {code}; {}", remedy(*code))]
    Status {
        code: u16,
        /// The endpoint's own words, which may quote the prompt or the key.
        detail: String,
    },
    #[error("its `key` has characters that an HTTP header cannot hold")]
    Key,
    #[error("its answer is larger than 4 MiB")]
    TooLarge,
    #[error("its answer is not in the format of its `api`")]
    Malformed,
    #[error("its answer was cut short; raise its `max_tokens`")]
    CutShort,
    #[error("it declined to answer")]
    Declined,
}

fn remedy(status: u16) -> &'static str {
    match status {
        401 | 403 => "check its `key`",
        408 | 429 | 500.. => "try again later",
        _ => "check its `url`, `api` and `model`",
    }
}
