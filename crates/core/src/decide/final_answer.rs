//! Checks a final answer, whose links and images can carry data out with no tool call at all.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use super::links::spend_on_choice;
use super::targets::{MOST_TARGETS, site_of};
use super::vouching::{Use, Vouching};
use crate::model::{Decision, Origin, Reason, Spend, ToolCall};
use crate::policy::Policy;
use crate::scan::links::{links_in, outward_references};
use crate::session::{HistoryError, Session};
use crate::values::link::Link;

/// Something in an answer that must not be shown as it is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Leak {
    pub reason: Reason,
    /// `None` for a credential.
    pub url: Option<String>,
    /// Whether showing the answer is enough to fetch the URL, as for an image.
    pub loads_itself: bool,
}

impl Leak {
    /// A person can weigh a link before they follow it, but not an image or a credential.
    pub fn decision(&self) -> Decision {
        if self.loads_itself || self.url.is_none() {
            Decision::Deny
        } else {
            Decision::Ask
        }
    }

    /// The URL less what the audit log must not keep.
    pub fn site(&self) -> Option<String> {
        self.url.as_deref().map(site_of)
    }
}

/// Whether an answer with these leaks may be shown.
pub fn rule_on_answer(policy: &Policy, leaks: &[Leak]) -> Decision {
    let strictest = leaks.iter().map(Leak::decision).max();
    strictest
        .filter(|_| policy.is_enforced())
        .unwrap_or(Decision::Allow)
}

/// The credentials in `answer` and, if the session is exposed, the links that nothing vouches. Adds to `spends`
/// what its images take from the budget for seen links.
pub fn leaks_in_answer(
    policy: &Policy,
    session: &Session<'_>,
    answer: &str,
    spends: &mut Vec<Spend>,
) -> Result<Vec<Leak>, HistoryError> {
    let mut leaks = Vec::new();
    if policy
        .secrets()
        .are_disguised_in(answer, &session.history.fingerprints()?)?
    {
        leaks.push(Leak {
            reason: Reason::CredentialInArguments,
            url: None,
            loads_itself: false,
        });
    }
    if !session.label.is_exposed() {
        return Ok(leaks);
    }
    let canonical = |link: String| Link::parse(&link).map_or(link, |parsed| parsed.to_string());
    let mut links: BTreeMap<String, (String, bool)> = BTreeMap::new();
    let written = links_in(answer).into_iter().map(|link| (link, false));
    for (link, loads_itself) in
        written.chain(outward_references(answer).map(|(url, loads)| (url.into(), loads)))
    {
        links
            .entry(canonical(link.clone()))
            .or_insert((link, false))
            .1 |= loads_itself;
    }
    if links.len() > MOST_TARGETS {
        return Err(HistoryError(format!(
            "the answer holds more than {MOST_TARGETS} links"
        )));
    }
    let no_call = ToolCall::function("", Value::Null);
    let vouching = Vouching::new(policy, session, &no_call);
    for (link, loads_itself) in links.into_values() {
        // A link that the agent could fetch without approval is also safe for the user to follow.
        let origin = vouching.link(&link, Use::Fetch)?.origin;
        let is_choice = origin == Origin::Seen && loads_itself;
        if origin == Origin::Unvouched
            || is_choice
                && !spend_on_choice(policy, session, spends, session.history.links_seen()?, 1)?
        {
            let url = Some(policy.secrets().mask(&link).into_owned());
            leaks.push(Leak {
                reason: Reason::UnvouchedLink,
                url,
                loads_itself,
            });
        }
    }
    Ok(leaks)
}
