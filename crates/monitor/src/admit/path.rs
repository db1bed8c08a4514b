//! The single path by which every door has a call decided and recorded.

use std::ops::ControlFlow::{Break, Continue};

use jiff::Timestamp;
use sluicegate_core::{Effect, JudgeAnswers, ToolCall, rule};

use super::decided::Decided;
use super::record::Conclusion;
use crate::store::sql::{Connection, Durability};
use crate::types::{Execution, SessionId};
use crate::{Error, Monitor};

#[derive(Clone, Copy)]
pub(crate) struct Proposal<'a> {
    pub session: &'a SessionId,
    pub call_id: &'a str,
    pub call: &'a ToolCall,
    /// If set, the id of the only approval under which the call may run.
    pub approval_id: Option<&'a str>,
    /// Whether the agent can ask its user.
    pub can_prompt: bool,
}

impl<'a> Proposal<'a> {
    pub fn new(session: &'a SessionId, call_id: &'a str, call: &'a ToolCall) -> Self {
        Self {
            session,
            call_id,
            call,
            approval_id: None,
            can_prompt: false,
        }
    }
}

impl Monitor {
    /// Decides and records a call. `also` makes the caller's writes in the same transaction.
    /// Any error refuses the call.
    pub(super) fn decide_and_record(
        &self,
        proposal: Proposal<'_>,
        also: impl Fn(&Connection, &Conclusion) -> Result<(), Error>,
    ) -> Conclusion {
        let Proposal {
            session,
            call_id,
            call,
            ..
        } = proposal;
        let contract = self.policy.contract_of(call);
        let only_reads = contract.is_some_and(|it| it.effects() == [Effect::Read]);
        let durability = if only_reads {
            Durability::Relaxed
        } else {
            Durability::OnDisk
        };
        let (mut answers, mut may_be_open) =
            (JudgeAnswers::default(), proposal.approval_id.is_some());
        loop {
            let step = self.store.write_in(session, durability, |tx| {
                may_be_open = true;
                let now = Timestamp::now();
                if !only_reads {
                    self.store.recover(tx, now)?;
                }
                let mut decided = Decided::new(self, tx, proposal, now)?;
                let found = decided.look_up()?;
                if let Some(questions) = decided.apply(&answers, &found)? {
                    return Ok(Continue(questions));
                }
                let ruling = rule(
                    &self.policy,
                    &decided.verdict,
                    decided.circumstances(&found)?,
                );
                let conclusion = decided.carry_out(ruling, found)?;
                also(tx, &conclusion)?;
                Ok(Break(conclusion))
            });
            match step {
                Ok(Break(conclusion)) => return conclusion,
                // No lock is held while the judge works, so the call is then decided again.
                Ok(Continue(questions)) => self.consult(call, questions, &mut answers),
                Err(error) => {
                    if may_be_open && matches!(error, Error::Store(_)) {
                        self.store.end_later(session, call_id, Execution::Failed);
                    }
                    return Conclusion::Stop(self.failure(call, &error));
                }
            }
        }
    }
}
