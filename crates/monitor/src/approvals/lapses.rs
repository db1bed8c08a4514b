//! Whether a grant still fits its tool. Most subjects are digests that hold the tool's definition, so they match
//! nothing once another one is pinned. A grant also lapses when the organisation's file changes.

use jiff::Timestamp;
use sluicegate_core::{Definition, Organisation};

use super::offers::Offer;
use crate::config::pins::{LockFile, Pins};
use crate::store::tables::approvals::ApprovalRow;
use crate::store::tables::grants::Grant;
use crate::store::tables::{approvals, grants};
use crate::{Error, Store};

impl Store {
    /// [`grants`](Self::grants), with those marked that have lapsed under these pins and this file.
    #[doc(hidden)]
    pub fn grants_under(
        &self,
        pins: &Pins,
        under: Option<&Organisation>,
    ) -> Result<Vec<Grant>, Error> {
        let mut grants = self.grants()?;
        self.mark_lapsed(&mut grants, pins, under)?;
        Ok(grants)
    }

    #[doc(hidden)]
    pub fn mark_lapsed(
        &self,
        grants: &mut [Grant],
        pins: &Pins,
        under: Option<&Organisation>,
    ) -> Result<(), Error> {
        if grants.is_empty() {
            return Ok(());
        }
        let lock = pins.read()?;
        self.read(|db| {
            for grant in grants {
                let approval = approvals::get(db, &grant.decision_id, Timestamp::now())?;
                grant.has_lapsed = grant.subjects.iter().all(|it| is_for_one_tool(it))
                    && self.has_tool_changed(&approval, lock.as_ref())
                    || !grants::is_in_force(db, &grant.decision_id, under)?;
            }
            Ok(())
        })
    }

    /// Whether making a grant that was offered with the call `id` would allow anything that is not allowed yet.
    #[doc(hidden)]
    pub fn would_add(
        &self,
        id: &str,
        offer: &Offer,
        lock: Option<&LockFile>,
        under: Option<&Organisation>,
    ) -> Result<bool, Error> {
        let now = Timestamp::now();
        self.read(|db| {
            let approval = approvals::get(db, id, now)?;
            let mut is_new = false;
            for subject in &offer.subjects {
                if is_for_one_tool(subject) && self.has_tool_changed(&approval, lock) {
                    return Ok(false);
                }
                is_new |= !grants::stands(db, &approval.card, subject, under, now)?;
            }
            Ok(is_new && grants::is_in_force(db, id, under)?)
        })
    }

    /// The start of an approval's binding: the user, tenant, agent and session, and the digests of the call, of its
    /// tool's definition and of the policy.
    pub(crate) fn bound_call(
        &self,
        who: [&str; 4],
        call: &str,
        definition: &str,
        policy: &str,
    ) -> String {
        self.digest(&[&who[..], &[call, definition, policy]].concat())
    }

    /// An approval keeps no definition, but its binding is a digest of one, and of things that it does keep.
    fn has_tool_changed(&self, approval: &ApprovalRow, lock: Option<&LockFile>) -> bool {
        let (about, card) = (&approval.about, &approval.card);
        let is_bound_to = |definition: &str| {
            approval.binding.starts_with(&self.bound_call(
                [
                    &about.user,
                    &about.tenant,
                    &about.agent,
                    approval.session.as_str(),
                ],
                about.input_digest.as_deref().unwrap_or_default(),
                definition,
                &card.policy_version,
            ))
        };
        let mut servers = lock.into_iter().flat_map(|lock| &lock.servers);
        let pinned = servers.find_map(|(server, pinned)| {
            let tool = card.action.strip_prefix(server)?.strip_prefix('.')?;
            Some(pinned.tools.get(tool))
        });
        // A hook's calls and plain functions have no definition.
        let Some(pinned) = pinned.filter(|_| !is_bound_to("")) else {
            return false;
        };
        pinned.is_none_or(|tool| !is_bound_to(Definition::new(tool.clone()).hash()))
    }
}

/// The subjects that all tools share begin with a word, such as `site`.
fn is_for_one_tool(subject: &str) -> bool {
    !subject.contains(' ')
}
