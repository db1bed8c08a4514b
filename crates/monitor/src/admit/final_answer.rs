//! The check of what an agent is about to show to a person.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;
use sluicegate_core::{Decision, Leak, leaks_in_answer, rule_on_answer};

use super::ahead::Size;
use super::history::StoredHistory;
use crate::store::sql::{Connection, Durability};
use crate::store::tables::audit::About;
use crate::store::tables::sessions::SessionRow;
use crate::store::tables::{audit, usage};
use crate::types::SessionId;
use crate::{Error, Monitor};

const LONGEST_ANSWER: usize = 1 << 20;
const MOST_SITES_LOGGED: usize = 20;

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct AnswerCheck {
    /// `Allow`: show it. `Ask`: it has links that nothing vouches, so warn the reader or show them
    /// as plain text. `Deny`: rendering it would leak, with no click.
    pub decision: Decision,
    pub leaks: Vec<Leak>,
}

impl Monitor {
    /// Looks in a final answer for credentials, and for links and images that could carry data out.
    pub fn check_answer(&self, id: &SessionId, answer: &str) -> Result<AnswerCheck, Error> {
        if answer.len() > LONGEST_ANSWER {
            return Err(Error::Invalid(
                "the answer is longer than 1 MiB; check it in parts".into(),
            ));
        }
        let judge = |db: &Connection, session: &SessionRow, now: Timestamp| {
            let history = StoredHistory {
                db,
                session,
                digest: "",
                under: self.policy.organisation(),
                now,
            };
            let mut spends = Vec::new();
            let leaks = history
                .as_session(&self.policy, |seen| {
                    leaks_in_answer(&self.policy, seen, answer, &mut spends)
                })?
                .map_err(|error| Error::Invalid(error.0))?;
            Ok((leaks, spends))
        };
        let how = (
            id,
            Size::of(|bytes| answer.len() <= bytes),
            Durability::Relaxed,
        );
        self.judge_and_record(
            how,
            judge,
            |_| Ok(()),
            |tx, session, (leaks, spends), now| {
                if !spends.is_empty() {
                    usage::spend(tx, &session.principal.tenant, &spends)?;
                    session.save(tx, now)?;
                }
                if !leaks.is_empty() {
                    let sites: BTreeSet<String> = leaks
                        .iter()
                        .filter_map(Leak::site)
                        .take(MOST_SITES_LOGGED)
                        .collect();
                    let details = json!({
                        "alerts": ["answer_leak"],
                        "source": "the final answer",
                        "sites": sites,
                    });
                    audit::append(tx, "alert", &About::session(&session), details, now)?;
                }
                Ok(Some(AnswerCheck {
                    decision: rule_on_answer(&self.policy, &leaks),
                    leaks,
                }))
            },
        )
    }
}
