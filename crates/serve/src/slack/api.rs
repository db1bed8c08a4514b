//! Slack's Web API.

use std::time::Duration;

use reqwest::StatusCode;
use reqwest::header::RETRY_AFTER;
use serde_json::Value;
use sluicegate_mcp::{http_client, why_failed};
use sluicegate_monitor::Policy;
use url::Url;

pub const TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_REPLY: usize = 1 << 20;
const LONGEST_PAUSE: u64 = 300;

pub enum Trouble {
    /// Slack's limit on rate, and how long it says to wait.
    TooFast(Duration),
    Failed(String),
}

impl<Cause: Into<String>> From<Cause> for Trouble {
    fn from(cause: Cause) -> Self {
        Self::Failed(cause.into())
    }
}

pub async fn call(policy: &Policy, method: &str, body: &Value) -> Result<Value, Trouble> {
    let slack = policy.notices().slack();
    let slack = slack.ok_or("the config no longer has [approvals.slack]")?;
    let token = slack.token(policy.host()).map_err(|it| it.to_string())?;
    let url = Url::parse(&format!("{}/{method}", slack.api())).map_err(|it| it.to_string())?;
    let client = http_client(&url).timeout(TIMEOUT).build();
    let request = (client.map_err(why_failed)?.post(url))
        .bearer_auth(token)
        .header("content-type", "application/json; charset=utf-8")
        .body(body.to_string());
    let mut response = request.send().await.map_err(why_failed)?;
    let status = response.status();
    if status == StatusCode::TOO_MANY_REQUESTS {
        let seconds = response.headers().get(RETRY_AFTER);
        let seconds = seconds.and_then(|it| it.to_str().ok()?.parse::<u64>().ok());
        let seconds = seconds.unwrap_or(1).clamp(1, LONGEST_PAUSE);
        return Err(Trouble::TooFast(Duration::from_secs(seconds)));
    }
    let mut bytes = Vec::new();
    while bytes.len() < LONGEST_REPLY
        && let Some(chunk) = response.chunk().await.map_err(why_failed)?
    {
        bytes.extend(chunk);
    }
    // Slack refuses with status 200 and `"ok": false`.
    let reply: Value = serde_json::from_slice(&bytes).unwrap_or_default();
    if status.is_success() && reply["ok"] == true {
        return Ok(reply);
    }
    // The cause goes to the audit log, which holds no free text.
    let is_code = |it: &&str| it.bytes().all(|it| it.is_ascii_lowercase() || it == b'_');
    Err(match reply["error"].as_str().filter(is_code) {
        Some(code) => format!("Slack refused {method}: {code:.64}{}", remedy(code)).into(),
        None => format!("Slack did not confirm {method}, and answered {status}").into(),
    })
}

fn remedy(code: &str) -> &'static str {
    match code {
        "not_in_channel" | "channel_not_found" => {
            "; check the channel's id, and invite the app to it"
        }
        "invalid_auth" | "token_revoked" | "account_inactive" => {
            "; check `token` under [approvals.slack]"
        }
        "missing_scope" => "; give the app the scope chat:write",
        _ => "",
    }
}
