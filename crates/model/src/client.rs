//! Sends a prompt over HTTP, within one deadline, a few attempts and a bounded answer.

use std::io::Read;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use reqwest::blocking::{RequestBuilder, Response};
use reqwest::header::{CONTENT_TYPE, HeaderValue, RETRY_AFTER};
use serde_json::{Map, Value};
use sluicegate_core::{Api, Endpoint};

use crate::{Error, Prompt, Reply, anthropic, openai, responses};

const LARGEST_ANSWER: u64 = 4 << 20;
const FIRST_PAUSE: Duration = Duration::from_millis(250);

/// Making one costs nothing: it connects on first use, and then keeps its connections.
#[derive(Default)]
pub struct Client {
    direct: OnceLock<Result<reqwest::blocking::Client, String>>,
    proxied: OnceLock<Result<reqwest::blocking::Client, String>>,
}

impl Client {
    /// Blocks for at most the endpoint's time-out, retries included.
    pub fn complete(&self, endpoint: &Endpoint, prompt: &Prompt) -> Result<Reply, Error> {
        // The blocking HTTP client panics on a thread of an async runtime, which the caller's may be.
        std::thread::scope(|scope| {
            let asking = std::thread::Builder::new()
                .spawn_scoped(scope, || self.ask(endpoint, prompt))
                .map_err(|error| Error::Unreachable(error.to_string()))?;
            asking.join().unwrap_or(Err(Error::Malformed))
        })
    }

    fn ask(&self, endpoint: &Endpoint, prompt: &Prompt) -> Result<Reply, Error> {
        let deadline = Instant::now() + endpoint.timeout;
        let left = || deadline.saturating_duration_since(Instant::now());
        let mut body = match endpoint.api {
            Api::OpenAi => openai::request(endpoint, prompt),
            Api::Responses => responses::request(endpoint, prompt),
            Api::Anthropic => anthropic::request(endpoint, prompt),
        };
        add_options(&mut body, &endpoint.options);
        if let Some(temperature) = endpoint.temperature {
            body["temperature"] = temperature.into();
        }
        let body = body.to_string();
        let mut attempts = 0;
        loop {
            let request = self.post(endpoint)?.body(body.clone()).timeout(left());
            let mut pause = FIRST_PAUSE * 2_u32.saturating_pow(attempts);
            let attempt = request.send().map_err(unreachable).and_then(|response| {
                pause = retry_after(&response).unwrap_or(pause);
                let answer = read(response)?;
                match endpoint.api {
                    Api::OpenAi => openai::reply(&answer),
                    Api::Responses => responses::reply(&answer),
                    Api::Anthropic => anthropic::reply(&answer),
                }
            });
            match attempt {
                Ok(reply) => return Ok(reply),
                Err(_) if left().is_zero() => return Err(Error::TimedOut(endpoint.timeout)),
                Err(error) if may_pass(&error) && attempts < endpoint.retries && pause < left() => {
                    std::thread::sleep(pause);
                }
                Err(error) => return Err(error),
            }
            attempts += 1;
        }
    }

    fn post(&self, endpoint: &Endpoint) -> Result<RequestBuilder, Error> {
        let (path, key_header, scheme) = match endpoint.api {
            Api::OpenAi => (openai::PATH, "authorization", "Bearer "),
            Api::Responses => (responses::PATH, "authorization", "Bearer "),
            Api::Anthropic => (anthropic::PATH, "x-api-key", ""),
        };
        let mut url = endpoint.url.clone();
        let base = match url.path().trim_end_matches('/') {
            "" => "/v1",
            base => base.strip_suffix(path).unwrap_or(base),
        };
        url.set_path(&format!("{}/{path}", base.trim_end_matches('/')));
        let mut request = self
            .http(endpoint)?
            .post(url)
            .header(CONTENT_TYPE, "application/json");
        if endpoint.api == Api::Anthropic {
            request = request.header("anthropic-version", anthropic::VERSION);
        }
        if let Some(key) = &endpoint.key {
            let mut value =
                HeaderValue::from_str(&format!("{scheme}{key}")).map_err(|_| Error::Key)?;
            value.set_sensitive(true);
            request = request.header(key_header, value);
        }
        Ok(request)
    }

    fn http(&self, endpoint: &Endpoint) -> Result<&reqwest::blocking::Client, Error> {
        let is_local = endpoint.is_local();
        let slot = if is_local {
            &self.direct
        } else {
            &self.proxied
        };
        let client = slot.get_or_init(|| {
            // It fails only if the program has chosen a provider already.
            #[expect(deprecated, reason = "ring is the provider that the workspace builds")]
            let _ = rustls::crypto::ring::default_provider().install_default();
            // A redirect would take the key and the prompt to a host that nobody configured.
            let mut builder =
                reqwest::blocking::Client::builder().redirect(reqwest::redirect::Policy::none());
            if is_local {
                builder = builder.no_proxy();
            }
            builder.build().map_err(|error| root_cause(&error))
        });
        client
            .as_ref()
            .map_err(|cause| Error::Unreachable(cause.clone()))
    }
}

/// Adds what the request does not say already, so that no option can replace a part of it.
fn add_options(body: &mut Value, options: &Map<String, Value>) {
    let Some(body) = body.as_object_mut() else {
        return;
    };
    for (name, option) in options {
        match (body.get_mut(name), option) {
            (None, _) => _ = body.insert(name.clone(), option.clone()),
            (Some(own), Value::Object(inner)) => add_options(own, inner),
            (Some(_), _) => {}
        }
    }
}

fn read(response: Response) -> Result<Value, Error> {
    let status = response.status();
    let mut bytes = Vec::new();
    let read = response.take(LARGEST_ANSWER + 1).read_to_end(&mut bytes);
    if read.map_err(|error| Error::Unreachable(root_cause(&error)))? as u64 > LARGEST_ANSWER {
        return Err(Error::TooLarge);
    }
    let body = serde_json::from_slice::<Value>(&bytes);
    if status.is_success() {
        return body.map_err(|_| Error::Malformed);
    }
    let body = body.unwrap_or_default();
    let detail = body["error"]["message"].as_str().unwrap_or_default();
    if status == 413
        || body["error"]["code"] == "context_length_exceeded"
        || detail.starts_with("prompt is too long")
    {
        return Err(Error::ContextFull);
    }
    Err(Error::Status {
        code: status.as_u16(),
        detail: detail.to_owned(),
    })
}

fn may_pass(error: &Error) -> bool {
    matches!(
        error,
        Error::Unreachable(_)
            | Error::Busy
            | Error::Status {
                code: 408 | 429 | 500..,
                ..
            }
    )
}

fn retry_after(response: &Response) -> Option<Duration> {
    let seconds = response.headers().get(RETRY_AFTER)?.to_str().ok()?;
    seconds.trim().parse().ok().map(Duration::from_secs)
}

fn unreachable(error: reqwest::Error) -> Error {
    Error::Unreachable(root_cause(&error.without_url()))
}

fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
