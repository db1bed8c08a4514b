//! A POST that is signed as the Standard Webhooks specification says.

use std::time::Duration;

use anyhow::{Context as _, Result, anyhow};
use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use reqwest::blocking::Client;
use reqwest::{StatusCode, redirect};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::Sha256;

const TIMEOUT: Duration = Duration::from_secs(10);
/// The pause before each further attempt, in seconds.
const PAUSES: [u64; 2] = [1, 5];

#[derive(Serialize, Deserialize)]
pub struct Webhook {
    url: String,
    secret: String,
    body: String,
}

impl Webhook {
    pub fn new(url: String, secret: String, data: Value) -> Self {
        let body =
            json!({ "type": "approval.waiting", "timestamp": Timestamp::now(), "data": data });
        Self {
            url,
            secret,
            body: body.to_string(),
        }
    }

    /// An error does not name the address, which may itself be a credential.
    pub fn send(&self, id: &str) -> Result<()> {
        #[expect(deprecated, reason = "ring is the provider that the workspace builds")]
        rustls::crypto::ring::default_provider()
            .install_default()
            .ok();
        let client = Client::builder()
            .timeout(TIMEOUT)
            .redirect(redirect::Policy::none())
            .build()?;
        let mut pauses = PAUSES.into_iter();
        loop {
            let time = Timestamp::now().as_second();
            let sent = client
                .post(&self.url)
                .header("content-type", "application/json")
                .header("webhook-id", id)
                .header("webhook-timestamp", time)
                .header("webhook-signature", self.signature(id, time)?)
                .body(self.body.clone())
                .send();
            let (error, may_pass) = match sent.map(|response| response.status()) {
                Ok(status) if status.is_success() => return Ok(()),
                Ok(status) => (
                    anyhow!("the receiver answered {status}"),
                    status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS,
                ),
                Err(error) => (error.without_url().into(), true),
            };
            match pauses.next().filter(|_| may_pass) {
                Some(pause) => std::thread::sleep(Duration::from_secs(pause)),
                None => return Err(error),
            }
        }
    }

    fn signature(&self, id: &str, time: i64) -> Result<String> {
        let key = match self.secret.strip_prefix("whsec_") {
            Some(encoded) => BASE64_STANDARD
                .decode(encoded)
                .ok()
                .context("what follows `whsec_` in the secret is not Base64")?,
            None => self.secret.clone().into_bytes(),
        };
        let mac = Hmac::<Sha256>::new_from_slice(&key)?
            .chain_update(format!("{id}.{time}.{}", self.body));
        Ok(format!(
            "v1,{}",
            BASE64_STANDARD.encode(mac.finalize().into_bytes())
        ))
    }
}
