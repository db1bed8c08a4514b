//! The single path by which every door has a call decided and recorded.

use std::ops::ControlFlow::{Break, Continue};

use jiff::Timestamp;
use sluicegate_core::{Effect, JudgeAnswers, rule};

use super::decided::Decided;
use super::judge::Consultation;
use super::proposal::Proposal;
use super::record::Conclusion;
use crate::store::sql::{Connection, Durability};
use crate::types::Execution;
use crate::{Error, Monitor};

impl Monitor {
    /// Decides and records a call. `also` makes the caller's writes in the same transaction.
    /// Any error refuses the call.
    pub(super) fn decide_and_record(
        &self,
        proposal: &Proposal<'_>,
        also: impl Fn(&Connection, &Conclusion) -> Result<(), Error>,
    ) -> Conclusion {
        let Proposal { session, call, .. } = *proposal;
        let contract = self.policy.contract_of(call);
        let only_reads = contract.is_some_and(|it| it.effects() == [Effect::Read]);
        let durability = if only_reads {
            Durability::Relaxed
        } else {
            Durability::OnDisk
        };
        let mut answers = JudgeAnswers::default();
        let conclude = |mut decided: Decided, answers: &JudgeAnswers| {
            let (tx, found) = (decided.tx, decided.look_up()?);
            if let Some(questions) = decided.apply(answers, &found)? {
                return Ok(Continue(questions));
            }
            let ruling = rule(
                &self.policy,
                &decided.verdict,
                decided.circumstances(&found)?,
            );
            let conclusion = decided.carry_out(ruling, found)?;
            also(tx, &conclusion).map(|()| Break::<_, Consultation>(conclusion))
        };
        let mut may_be_journalled = only_reads && proposal.may_be_journalled();
        let mut may_be_open = proposal.approval_id.is_some();
        loop {
            let journalled = match std::mem::take(&mut may_be_journalled) {
                true => self.write_unlocked(|db| {
                    let decided = Decided::new(self, db, proposal, Timestamp::now())?;
                    may_be_open = true;
                    conclude(decided, &answers)
                }),
                false => Ok(None),
            };
            let step = journalled.transpose().unwrap_or_else(|| {
                self.with_decided(proposal, durability, |decided| {
                    may_be_open = true;
                    conclude(decided, &answers)
                })
                .inspect(|_| self.store.trust_journal())
            });
            match step {
                Ok(Break(conclusion)) => return conclusion,
                // No lock is held while the judge works, so the call is then decided again.
                Ok(Continue(questions)) => self.consult(call, questions, &mut answers),
                Err(error) => {
                    if may_be_open && matches!(error, Error::Store(_)) {
                        (self.store).end_later(session, &proposal.call_id, Execution::Failed);
                    }
                    return Conclusion::Stop(self.failure(call, &error));
                }
            }
        }
    }
}
