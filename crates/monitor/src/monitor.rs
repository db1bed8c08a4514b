//! The monitor itself, and what it is told about sessions.

use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, json};
use sluicegate_core::{Label, Policy, Principal, Request, Rights};

use crate::Error;
use crate::store::audit::{self, About};
use crate::store::owners::Owner;
use crate::store::passages::{self, Shown};
use crate::store::recording::{self, Step};
use crate::store::sessions::{self, SessionId};
use crate::store::{Durability, Scope, Store, memory};

const LONGEST_REQUEST: usize = 1 << 20;
const LONGEST_NAME: usize = 256;

/// One policy over one store. It can be shared between threads, and the store between processes.
/// Its calls block, usually for well under a millisecond; one that a rule puts to the judge,
/// for as long as the judge takes.
pub struct Monitor {
    pub(crate) policy: Policy,
    pub(crate) store: Arc<Store>,
    pub(crate) owner: Arc<Owner>,
    pub(crate) models: sluicegate_model::Client,
}

#[derive(Clone, Debug)]
pub struct NewSession {
    pub(crate) principal: Principal,
    pub(crate) key: Option<String>,
    pub(crate) label: Label,
    pub(crate) rights: Rights,
}

impl NewSession {
    /// A fresh session, for a host that reports everything that its model sees.
    pub fn clean(principal: Principal) -> Self {
        Self {
            principal,
            key: None,
            label: Label::CLEAN,
            rights: Rights::default(),
        }
    }

    /// The session that this principal has under `key`, made if there is none. The model may have
    /// seen anything, so it starts exposed and private.
    pub fn ongoing(principal: Principal, key: impl Into<String>) -> Self {
        Self {
            principal,
            key: Some(key.into()),
            label: Label::UNKNOWN,
            rights: Rights::default(),
        }
    }

    /// From `end` on, every call of the new session is denied.
    #[must_use]
    pub fn until(mut self, end: Timestamp) -> Self {
        self.rights.ends_at = Some(end);
        self
    }
}

/// Whose words a request holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Speaker<'a> {
    /// Somebody with authority over the agent.
    Operator,
    /// A member of the public, by the id that their records carry. Their words vouch nothing.
    Customer(&'a str),
}

impl Monitor {
    /// Opens the store in the folder `state`, which is created if need be.
    pub fn open(policy: Policy, state: &Path) -> Result<Self, Error> {
        Self::with_store(policy, Store::open(state)?)
    }

    /// For a store that was opened by [`Store::connect`]. Its password is masked from here on.
    pub fn with_store(mut policy: Policy, store: Store) -> Result<Self, Error> {
        if !store.credentials().is_empty() {
            policy
                .add_secrets(store.credentials())
                .map_err(Error::Invalid)?;
        }
        let store = Arc::new(store);
        Ok(Self {
            policy,
            models: Default::default(),
            owner: Arc::new(Owner::claim(&store)?),
            store,
        })
    }

    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    /// Approvals, grants, sessions and the audit log.
    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn open_session(&self, new: NewSession) -> Result<SessionId, Error> {
        let principal = &new.principal;
        for (what, name) in [
            ("user", &principal.user),
            ("tenant", &principal.tenant),
            ("agent", &principal.agent),
        ] {
            check_name(what, name)?;
        }
        self.store.write_in(
            Scope::Tenant(&principal.tenant),
            Durability::Relaxed,
            |tx| sessions::open(tx, &new, Timestamp::now()),
        )
    }

    /// Adds what a person asked for, and returns the id of the session's intent. Call it only with
    /// words that came by an authenticated channel, never with anything that a model or tool wrote.
    pub fn add_request(
        &self,
        session: &SessionId,
        speaker: Speaker<'_>,
        text: &str,
    ) -> Result<String, Error> {
        self.request(session, speaker, text, false)
    }

    /// Like [`add_request`](Self::add_request), but does nothing if `text` is already the session's
    /// latest request, so that a restart does not make its amounts spendable again.
    pub fn keep_request(&self, session: &SessionId, text: &str) -> Result<String, Error> {
        self.request(session, Speaker::Operator, text, true)
    }

    fn request(
        &self,
        id: &SessionId,
        speaker: Speaker<'_>,
        text: &str,
        unless_latest: bool,
    ) -> Result<String, Error> {
        if text.len() > LONGEST_REQUEST {
            return Err(Error::Invalid(
                "the request is longer than 1 MiB; report attached text as content instead".into(),
            ));
        }
        let text = self.policy.secrets().mask(text);
        let now = Timestamp::now();
        self.store.write_in(id, Durability::Relaxed, |tx| {
            let mut session = sessions::resume(tx, id, self.policy.idle_limit(), now)?;
            if !session.ancestors.is_empty() {
                return Err(Error::Conflict(
                    "a delegated session works on its parent's requests; what a model tells it is content".into(),
                ));
            }
            if unless_latest && memory::latest_request(tx, id)?.is_some_and(|latest| latest == text)
            {
                return Ok(session.intent);
            }
            recording::keep(tx, &self.policy, &session, now, || {
                let customer = match speaker {
                    Speaker::Operator => None,
                    Speaker::Customer(customer) => Some(customer.to_owned()),
                };
                Ok(Step::Request { text: text.to_string(), customer })
            })?;
            match speaker {
                Speaker::Operator => {
                    // A customer starts no intent, or asking again would renew every bound.
                    session.intent = crate::store::new_id("i")?;
                    memory::add_request(tx, id, &session.intent, &text, now)?;
                    if Request::new("", &text).quotes_others() {
                        session.sees(tx, "text quoted in a request", Label::FOREIGN)?;
                    }
                }
                Speaker::Customer(customer) => {
                    check_name("customer", customer)?;
                    if session
                        .customer
                        .as_deref()
                        .is_some_and(|earlier| earlier != customer)
                    {
                        return Err(Error::Conflict(
                            "this session belongs to another customer; open one for each".into(),
                        ));
                    }
                    session.customer = Some(customer.to_owned());
                    let (source, label) = ("a customer's request", Label::FOREIGN);
                    session.sees(tx, source, label)?;
                    let shown = Shown { source, decision_id: None, label, content: &json!(text) };
                    passages::keep(tx, &self.policy, id, &shown, now)?;
                }
            }
            session.save(tx, now)?;
            let author = if speaker == Speaker::Operator {
                "operator"
            } else {
                "customer"
            };
            let details = json!({ "speaker": author, "input_digest": self.store.digest(&[&text]) });
            audit::append(tx, "request", &About::session(&session), details, now)?;
            Ok(session.intent)
        })
    }

    /// Records that the model is about to see something other than a tool's result, such as a
    /// server's log line or an attachment. If this fails, it must not be shown.
    pub fn observe(&self, id: &SessionId, source: &str, label: Label) -> Result<(), Error> {
        self.observe_shown(id, source, label, &Value::Null)
    }

    /// `content` is already masked. An approver can later be shown in it where a target came from.
    pub(crate) fn observe_shown(
        &self,
        id: &SessionId,
        source: &str,
        label: Label,
        content: &Value,
    ) -> Result<(), Error> {
        check_name("source", source)?;
        let now = Timestamp::now();
        self.store.write_in(id, Durability::Relaxed, |tx| {
            let mut session = sessions::resume(tx, id, self.policy.idle_limit(), now)?;
            recording::keep(tx, &self.policy, &session, now, || {
                let (source, content) = (source.to_owned(), content.clone());
                Ok(Step::Content {
                    source,
                    label,
                    content,
                })
            })?;
            session.sees(tx, source, label)?;
            if label.is_exposed() {
                let shown = Shown {
                    source,
                    decision_id: None,
                    label,
                    content,
                };
                passages::keep(tx, &self.policy, id, &shown, now)?;
            }
            session.save(tx, now)
        })
    }

    /// Masks the credentials in a message for the model. A call's own output goes through
    /// [`deliver`](Self::deliver), which does this and more.
    pub fn contain(&self, value: &mut Value) {
        self.policy.secrets().mask_json(value);
    }
}

pub(crate) fn check_name(what: &str, name: &str) -> Result<(), Error> {
    match name.len() {
        1..=LONGEST_NAME => Ok(()),
        _ => Err(Error::Invalid(format!(
            "the {what} needs a name of 1 to {LONGEST_NAME} bytes"
        ))),
    }
}
