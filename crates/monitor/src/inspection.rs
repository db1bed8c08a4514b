//! Looks at what a model is about to see: for credentials to remember, and for alerts to raise.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sluicegate_core::{Alert, Label, Output, Secrecy};

use crate::store::audit::{self, About};
use crate::store::calls::Running;
use crate::store::sessions::{self, SessionId};
use crate::store::{Durability, fingerprints};
use crate::{Error, Monitor};

/// Of each kind, so that a flood of one cannot push out another.
const MOST_ALERTS: usize = 5;

/// An alert that stands in a session.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RaisedAlert {
    pub kind: Alert,
    /// The tool, or the name of the reported content.
    pub source: String,
    /// Of the call whose output raised it.
    pub decision_id: Option<String>,
}

impl std::fmt::Display for RaisedAlert {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{} {}", self.source, self.kind.sentence())
    }
}

/// Where an output comes from.
pub(crate) struct Provenance<'a> {
    pub session: &'a SessionId,
    pub source: &'a str,
    pub label: Label,
    pub call: Option<&'a About>,
    pub is_env_file: bool,
}

impl<'a> Provenance<'a> {
    pub fn of(session: &'a SessionId, running: &'a Running, has_failed: bool) -> Self {
        let dispatch = &running.dispatch;
        Self {
            session,
            source: running.about.action.as_deref().unwrap_or_default(),
            label: match (&dispatch.hidden, has_failed) {
                (Some(hidden), _) => hidden.label,
                (None, true) => dispatch.returns.join(Label::FOREIGN),
                (None, false) => dispatch.returns,
            },
            call: Some(&running.about),
            is_env_file: dispatch.names_env_file,
        }
    }
}

impl Monitor {
    /// Like [`observe`](Self::observe), with the content itself. Returns the copy to show the model.
    pub fn observe_content(
        &self,
        session: &SessionId,
        source: &str,
        label: Label,
        content: Value,
    ) -> Result<Value, Error> {
        crate::monitor::check_name("source", source)?;
        let mut output = Output::value(content);
        self.inspect(
            &Provenance {
                session,
                source,
                label,
                call: None,
                is_env_file: false,
            },
            &mut output,
        )?;
        self.observe_shown(session, source, label, output.json())?;
        Ok(output.into_json())
    }

    /// Masks `output`, and records what was found in it.
    pub(crate) fn inspect(&self, from: &Provenance<'_>, output: &mut Output) -> Result<(), Error> {
        let mut credentials = Vec::new();
        if from.is_env_file {
            credentials = output.credentials_of_env_file();
        }
        match credentials.is_empty() {
            true => self.contain(output.json_mut()),
            false => self
                .policy
                .secrets()
                .and(&credentials)
                .map_err(too_many)?
                .mask_json(output.json_mut()),
        }
        if from.label.secrecy == Secrecy::Secret {
            credentials.extend(output.credentials());
        }
        let alerts = if from.label.is_exposed() {
            output.alerts()
        } else {
            Vec::new()
        };
        if credentials.is_empty() && alerts.is_empty() {
            return Ok(());
        }
        let now = Timestamp::now();
        self.store
            .write_in(from.session, Durability::Relaxed, |tx| {
                let mut session =
                    sessions::resume(tx, from.session, self.policy.idle_limit(), now)?;
                if !credentials.is_empty() {
                    fingerprints::add(tx, &session, &credentials)?;
                }
                if alerts.is_empty() {
                    return Ok(());
                }
                let about = from
                    .call
                    .cloned()
                    .unwrap_or_else(|| About::session(&session));
                let source = self.policy.secrets().mask(from.source).into_owned();
                for &kind in &alerts {
                    let alert = RaisedAlert {
                        kind,
                        source: source.clone(),
                        decision_id: about.decision_id.clone(),
                    };
                    note_alert(&mut session.alerts, alert);
                }
                session.save(tx, now)?;
                audit::append(
                    tx,
                    "alert",
                    &about,
                    json!({ "alerts": alerts, "source": source }),
                    now,
                )
            })
    }
}

/// Keeps the latest alert of each kind from each of the latest sources.
pub(crate) fn note_alert(alerts: &mut Vec<RaisedAlert>, new: RaisedAlert) {
    let mut of_kind = 0;
    alerts.retain(|old| {
        of_kind += usize::from(old.kind == new.kind);
        old.kind != new.kind || (old.source != new.source && of_kind < MOST_ALERTS)
    });
    alerts.insert(0, new);
}

fn too_many(cause: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("the `.env` file is too large to mask: {cause}"))
}
