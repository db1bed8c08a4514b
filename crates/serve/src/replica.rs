//! Warns when this replica's tokens, key, policy or address differ from the previous replica's.

use serde_json::json;
use sluicegate_runtime::LiveMonitor;
use sluicegate_runtime::log;
use url::Url;

use crate::auth::Tokens;

/// A difference is no error, since a rolling update changes one replica at a time.
pub fn compare(
    live: &LiveMonitor,
    tokens: &Tokens,
    public_url: Option<&Url>,
) -> anyhow::Result<()> {
    let monitor = live.current();
    let store = monitor.store();
    if !store.is_shared() {
        return Ok(());
    }
    let pins = live.context().pins().read().ok().flatten();
    let own = [
        ("the host and approver tokens", tokens.fingerprint()),
        (
            "the signing key",
            store.public_keys()?.to_json().to_string(),
        ),
        ("the policy", monitor.policy().version().to_owned()),
        ("sluicegate.lock", json!(pins).to_string()),
        (
            "--public-url",
            json!(public_url.map(Url::as_str)).to_string(),
        ),
    ];
    for (what, value) in own {
        if !store.agrees_with_last_replica(what, &value)? {
            let message = format!(
                "the replica that started before this one differs in {what}; give all the same"
            );
            log::warn("replicas_differ", json!({ "in": what, "message": message }));
        }
    }
    Ok(())
}
