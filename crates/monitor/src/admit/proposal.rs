//! What is worked out from a call alone, before the store is touched.

use std::borrow::Cow;

use sluicegate_core::{ToolCall, canonical_json};

use super::ahead::Size;
use crate::ids::new_id;
use crate::size::fits;
use crate::store::tables::sessions::SessionRow;
use crate::types::SessionId;
use crate::{Error, Monitor};

pub(crate) struct Proposal<'a> {
    pub session: &'a SessionId,
    pub call_id: String,
    pub call: &'a ToolCall,
    pub digest: String,
    pub size: Size,
    pub names_env_file: bool,
    /// If set, the id of the only approval under which the call may run.
    pub approval_id: Option<&'a str>,
    /// Whether the agent can ask its user.
    pub can_prompt: bool,
}

impl Monitor {
    pub(crate) fn propose<'a>(
        &self,
        session: &'a SessionId,
        call: &'a ToolCall,
    ) -> Result<Proposal<'a>, Error> {
        Ok(Proposal {
            session,
            call_id: new_id("c")?,
            call,
            digest: self.digest_of(call),
            size: Size::of(|bytes| fits(&call.arguments, bytes)),
            names_env_file: call.names_env_file(self.policy.host()),
            approval_id: None,
            can_prompt: false,
        })
    }

    pub(crate) fn digest_of(&self, call: &ToolCall) -> String {
        self.store
            .digest(&[&call.server, &call.tool, &canonical_json(&call.arguments)])
    }
}

impl Proposal<'_> {
    /// False if a read is sure to write more than a journal's entry holds, as a hook's does.
    pub(super) fn may_be_journalled(&self) -> bool {
        self.size == Size::Small && self.approval_id.is_none() && self.call.hook().is_none()
    }
}

/// The session with the roles that the call's token states.
pub(super) fn as_stated<'a>(
    mut session: Cow<'a, SessionRow>,
    call: &ToolCall,
) -> Cow<'a, SessionRow> {
    if let Some(roles) = (call.stated_roles.as_ref()).filter(|it| **it != session.principal.roles) {
        session.to_mut().principal.roles.clone_from(roles);
    }
    session
}
