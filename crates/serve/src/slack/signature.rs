//! Checks that a request comes from Slack, and is recent.

use axum::http::HeaderMap;
use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use sha2::Sha256;

const MOST_SECONDS_APART: u64 = 300;

pub fn check(
    secret: &str,
    headers: &HeaderMap,
    body: &[u8],
    now: Timestamp,
) -> Result<(), &'static str> {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let signed_time = || {
        let time = header("x-slack-request-timestamp")?;
        let given = hex::decode(header("x-slack-signature")?.strip_prefix("v0=")?).ok()?;
        let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).ok()?;
        let mac = mac.chain_update(format!("v0:{time}:")).chain_update(body);
        mac.verify_slice(&given).ok()?;
        time.parse::<i64>().ok()
    };
    match signed_time() {
        Some(time) if time.abs_diff(now.as_second()) <= MOST_SECONDS_APART => Ok(()),
        Some(_) => {
            Err("the request's time is over five minutes from this server's; check its clock")
        }
        None => Err("the request is not signed with the `signing_secret` under [approvals.slack]"),
    }
}
