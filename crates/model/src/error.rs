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
    #[error(
        "the conversation does not fit its context window; give it less text, or choose a `model` with a larger window"
    )]
    ContextFull,
    #[error(
        "its answer did not fit the schema; try again, or use a simpler schema or another `model`"
    )]
    MissedSchema,
    #[error("its reasoning ran out of time; lower `reasoning_effort` in its `options`")]
    ReasonedTooLong,
    #[error("it failed partway through its answer; try again later")]
    Busy,
    #[error(
        "it stopped with `{0}` before its answer was whole; check its `options`, and look that word up in its provider's manual"
    )]
    Stopped(String),
}

impl Error {
    /// Only a short word is repeated, since an endpoint could put the prompt here.
    pub(crate) fn stopped(reason: &str) -> Self {
        let is_word =
            reason.len() <= 40 && reason.bytes().all(|it| matches!(it, b'a'..=b'z' | b'_'));
        Self::Stopped(if is_word { reason } else { "unknown" }.to_owned())
    }
}

fn remedy(status: u16) -> &'static str {
    match status {
        401 | 403 => "check its `key`",
        408 | 429 | 500.. => "try again later",
        400 | 422 => "check its `api`, `model`, `temperature` and `options`",
        _ => "check its `url`, `api` and `model`",
    }
}
