//! Delegated sessions: a subagent with its parent's labels, some of its rights, and little time.

use std::borrow::Cow;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;
use sluicegate_core::{Label, Rights};

use super::audit::{self, About};
use super::recording::{self, Step};
use super::sessions::{self, SessionId, SessionRow};
use super::sql::Connection;
use super::{Durability, approvals, roles};
use crate::monitor::check_name;
use crate::{Error, Monitor, NewSession};

const USUAL_LIFETIME: Duration = Duration::from_secs(15 * 60);
const LONGEST_LIFETIME: Duration = Duration::from_secs(24 * 3600);
const DEEPEST: usize = 8;
const MOST_NAMES: usize = 1000;

/// The rights to hand to a subagent.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Delegation {
    /// Exact names: `server.tool`, or that of a function tool.
    pub tools: Vec<String>,
    /// The sensitive fields that it may see, if its parent may. None by default.
    pub fields: Vec<String>,
    /// 15 minutes by default, at most a day, and never past its parent's end.
    pub lifetime: Duration,
}

impl Delegation {
    pub fn new(tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            tools: tools.into_iter().map(Into::into).collect(),
            fields: Vec::new(),
            lifetime: USUAL_LIFETIME,
        }
    }

    fn check(&self) -> Result<(), Error> {
        if self.lifetime.is_zero() || self.lifetime > LONGEST_LIFETIME {
            return Err(Error::Invalid(
                "a delegation must last more than no time, and at most a day".into(),
            ));
        }
        if self.tools.len().max(self.fields.len()) > MOST_NAMES {
            return Err(Error::Invalid(format!(
                "a delegation can list at most {MOST_NAMES} tools, and as many fields"
            )));
        }
        self.tools
            .iter()
            .try_for_each(|tool| check_name("tool", tool))?;
        self.fields
            .iter()
            .try_for_each(|field| check_name("field", field))
    }
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Delegated {
    pub session: SessionId,
    pub expires_at: Timestamp,
}

/// The session's rights, which end with those of any session above it.
pub(crate) fn rights<'a>(
    db: &Connection,
    session: &'a SessionRow,
) -> Result<Cow<'a, Rights>, Error> {
    let mut rights = Cow::Borrowed(&session.rights);
    for ancestor in &session.ancestors {
        let ends = [
            rights.ends_at,
            sessions::load(db, ancestor)?.0.rights.ends_at,
        ];
        rights.to_mut().ends_at = ends.into_iter().flatten().min();
    }
    Ok(rights)
}

impl Monitor {
    /// Opens a session for a subagent. It has its parent's principal, customer, intent, quotas, labels
    /// and vouched values. Call [`hand_back`](Self::hand_back) before the parent sees its work.
    pub fn delegate(&self, parent: &SessionId, wanted: &Delegation) -> Result<Delegated, Error> {
        wanted.check()?;
        self.store.write_in(parent, Durability::Relaxed, |tx| {
            let now = Timestamp::now();
            let parent = sessions::resume(tx, parent, self.policy.idle_limit(), now)?;
            let expires_at = self.check_subset(tx, &parent, wanted, now)?;
            let mut new = NewSession::clean(parent.principal.clone()).until(expires_at);
            new.rights.tools = Some(wanted.tools.clone());
            new.rights.fields = Some(wanted.fields.clone());
            let (mut child, _) = sessions::load(tx, &sessions::open(tx, &new, now)?)?;
            child.customer.clone_from(&parent.customer);
            child.intent.clone_from(&parent.intent);
            child.ancestors = [&parent.ancestors[..], std::slice::from_ref(&parent.id)].concat();
            recording::keep(tx, &self.policy, &child, now, || {
                Ok(Step::DelegatedBy(parent.id.clone()))
            })?;
            inherit(tx, &parent, &mut child, now)?;
            let details = json!({ "parent": parent.id, "rights": child.rights });
            audit::append(tx, "delegation", &About::session(&child), details, now)?;
            Ok(Delegated {
                session: child.id,
                expires_at,
            })
        })
    }

    /// Gives the moment at which the delegation ends.
    fn check_subset(
        &self,
        db: &Connection,
        parent: &SessionRow,
        wanted: &Delegation,
        now: Timestamp,
    ) -> Result<Timestamp, Error> {
        let held = rights(db, parent)?;
        let principal = roles::current(db, &parent.principal, now)?;
        let lacks = |list: &Option<Vec<String>>, name| {
            list.as_ref().is_some_and(|list| !list.contains(name))
        };
        let mut tools = wanted.tools.iter();
        let mut fields = wanted.fields.iter();
        let beyond = tools
            .find(|tool| lacks(&held.tools, *tool) || !self.policy.entitles(&principal, tool, now))
            .or_else(|| fields.find(|field| lacks(&held.fields, *field)));
        let end = now.checked_add(wanted.lifetime).unwrap_or(now);
        let refusal = match (beyond, held.ends_at) {
            (_, Some(own_end)) if own_end <= now => {
                "this session has ended, so it has no rights to delegate".into()
            }
            (Some(name), _) => format!(
                "this session has no right to {name:?}, so it cannot delegate one; leave it out"
            ),
            _ if parent.ancestors.len() >= DEEPEST => {
                format!("delegations can be at most {DEEPEST} deep")
            }
            (None, own_end) => return Ok(own_end.map_or(end, |own_end| own_end.min(end))),
        };
        Err(Error::Forbidden(refusal))
    }

    /// Ends a delegated session, and joins all that it has seen into its parent, whose label is
    /// returned. If this fails, nothing of the subagent's may be shown to the parent's model.
    pub fn hand_back(&self, id: &SessionId) -> Result<Label, Error> {
        self.store.write_in(id, Durability::OnDisk, |tx| {
            let now = Timestamp::now();
            let (mut child, _) = sessions::load(tx, id)?;
            let parent = child.ancestors.last().ok_or_else(|| {
                Error::Conflict(
                    "this session was not delegated, so it has no parent to hand back to".into(),
                )
            })?;
            let mut parent = sessions::resume(tx, parent, self.policy.idle_limit(), now)?;
            recording::keep(tx, &self.policy, &parent, now, || {
                Ok(Step::HandedBackBy(id.clone()))
            })?;
            pass_on(tx, &child, &mut parent, now)?;
            child.rights.ends_at = child.rights.ends_at.min(Some(now));
            child.save(tx, now)?;
            approvals::end_with_session(tx, id)?;
            let details = json!({ "parent": parent.id, "label": child.label });
            audit::append(tx, "hand_back", &About::session(&child), details, now)?;
            Ok(parent.label)
        })
    }
}

/// Gives a new session all that its parent has seen, and all that vouches in it.
pub(crate) fn inherit(
    tx: &Connection,
    parent: &SessionRow,
    child: &mut SessionRow,
    now: Timestamp,
) -> Result<(), Error> {
    for sql in [
        "INSERT INTO requests (session, intent, text, made_at) SELECT ?, intent, text, made_at FROM requests WHERE session = ? ORDER BY number",
        "INSERT INTO records SELECT ?, kind, value, record_json, name, record_key FROM records WHERE session = ?",
        "INSERT INTO name_tails SELECT ?, kind, tail, value, record_key FROM name_tails WHERE session = ?",
    ] {
        tx.run(sql, [child.id.as_str(), parent.id.as_str()])?;
    }
    pass_on(tx, parent, child, now)
}

/// Makes `to` a session that has seen and supplied all that `from` has.
pub(crate) fn pass_on(
    tx: &Connection,
    from: &SessionRow,
    to: &mut SessionRow,
    now: Timestamp,
) -> Result<(), Error> {
    for sql in [
        "INSERT INTO sources SELECT ?, name, label_json FROM sources WHERE session = ? ON CONFLICT DO NOTHING",
        "INSERT INTO supplied SELECT ?, kind, digest FROM supplied WHERE session = ? ON CONFLICT DO NOTHING",
    ] {
        tx.run(sql, [to.id.as_str(), from.id.as_str()])?;
    }
    to.label = to.label.join(from.label);
    for alert in from.alerts.iter().rev() {
        crate::inspection::note_alert(&mut to.alerts, alert.clone());
    }
    to.has_changed_things |= from.has_changed_things;
    to.learn_readers(from.readers_now(), false);
    to.save(tx, now)
}
