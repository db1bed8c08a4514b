//! Calls that a coding agent's hook reports. One process decides the call, the agent runs it, and
//! another process reports its result. If it goes to an MCP server, the gateway takes it over.

use std::borrow::Cow;
use std::time::Duration;

use jiff::Timestamp;
use sluicegate_core::{Action, Decision, Need, ToolCall, rule_on_takeover};

use super::permit::{Admission, Permit};
use super::proposal::Proposal;
use super::record::Conclusion;
use crate::approvals::answers::confirm_prompt;
use crate::store::sql::{Connection, Durability};
use crate::store::tables::hooked::Hooked;
use crate::store::tables::{calls, hooked, sessions};
use crate::types::{Card, Execution, Refusal, SessionId};
use crate::{Error, Monitor};

/// Long enough for a person to answer the agent's prompt, which comes between hook and gateway.
const CLAIM_LIFETIME: Duration = Duration::from_secs(600);

const UNNAMED_CLIENT: &str = "mcp";

/// What a hook is to tell its agent.
#[derive(Debug)]
#[must_use]
pub enum Passage {
    Go,
    /// The agent must ask its user, and run the call only on a yes.
    Prompt(Card),
    Stop(Refusal),
}

impl Monitor {
    /// Decides a call that the agent will run, and later report under `key`. Unless the agent
    /// `can_prompt`, a call that needs a person waits for `sluicegate approve`.
    pub fn admit_hooked(
        &self,
        session: &SessionId,
        call: &ToolCall,
        key: &str,
        can_prompt: bool,
    ) -> Passage {
        self.admit_widened(session, call, key, can_prompt).0
    }

    /// Like [`admit_hooked`](Self::admit_hooked), but also returns the card, and the access to give a confined command.
    #[doc(hidden)]
    pub fn admit_widened(
        &self,
        session: &SessionId,
        call: &ToolCall,
        key: &str,
        can_prompt: bool,
    ) -> (Passage, Card, Vec<Need>) {
        let concluded = self.pass(session, call, key, can_prompt);
        match concluded.unwrap_or_else(|error| Conclusion::Stop(self.failure(call, &error))) {
            Conclusion::Go(it) if it.is_left_to_prompt => {
                (Passage::Prompt(it.card.clone()), it.card, it.widening)
            }
            Conclusion::Go(it) => (Passage::Go, it.card, it.widening),
            Conclusion::Wait(refusal) | Conclusion::Stop(refusal) => {
                let card = refusal.card().clone();
                (Passage::Stop(refusal), card, Vec::new())
            }
        }
    }

    fn pass(
        &self,
        session: &SessionId,
        written: &ToolCall,
        key: &str,
        can_prompt: bool,
    ) -> Result<Conclusion, Error> {
        let written = &*self.converted(written)?;
        // The gateway matches the call as `written`, with its handles, but an approver must see their values.
        let mut call = Cow::Borrowed(written);
        if !call.is_agents_own() && self.policy.hides_anything() {
            call = Cow::Owned(written.clone().with_handles(false));
            self.fill(session, call.to_mut())?;
        }
        self.policy.compile_for(&call);
        let now = Timestamp::now();
        let after = |span: Duration| now.checked_add(span).unwrap_or(Timestamp::MAX);
        let proposal = Proposal {
            // The agent's prompt would show a handle, and not its value.
            can_prompt: can_prompt && call.handle_uses().is_empty(),
            ..self.propose(session, &call)?
        };
        let digest = match &call {
            Cow::Borrowed(_) => proposal.digest.clone(),
            Cow::Owned(_) => self.digest_of(written),
        };
        let key = self.store.digest(&[key]);
        Ok(
            self.decide_and_record(&proposal, |tx, conclusion| match conclusion {
                Conclusion::Stop(_) => Ok(()),
                // This process ends now. The call goes on when the agent repeats it.
                Conclusion::Wait(_) => calls::stop_waiting(tx, &proposal.call_id, Timestamp::now()),
                Conclusion::Go(dispatched) => {
                    let row = Hooked {
                        decision_id: dispatched.card.decision_id.clone(),
                        session: session.clone(),
                        was_prompted: dispatched.is_left_to_prompt,
                    };
                    let claim_until = (!call.is_agents_own()).then(|| after(CLAIM_LIFETIME));
                    hooked::insert(tx, &row, &key, &digest, claim_until)?;
                    calls::hand_over(tx, &row.decision_id, after(self.policy.approval_lifetime()))
                }
            }),
        )
    }

    /// Whether the agent may still be prompting its user about `call`. True if that cannot be determined.
    pub fn has_open_prompt(&self, session: &SessionId, call: &ToolCall) -> bool {
        let digest = self.digest_of(call);
        self.store
            .read(|db| hooked::is_prompted(db, session, &digest))
            .unwrap_or(true)
    }

    /// Takes over a call that a hook has just allowed, so that it is not decided twice. `None` if no call matches, or
    /// calls in several sessions do: the gateway must then decide it in its own session, `gateways`.
    pub fn claim(&self, gateways: &SessionId, call: &ToolCall) -> Option<Admission> {
        self.take_over(gateways, call)
            .unwrap_or_else(|error| Some(Admission::Stop(self.failure(call, &error))))
    }

    /// The session in which [`claim`](Self::claim) would find this call.
    #[doc(hidden)]
    pub fn claimant(&self, gateways: &SessionId, call: &ToolCall) -> Option<SessionId> {
        let digest = self.digest_of(&*self.converted(call).ok()?);
        let found = (self.store).write_in(gateways, Durability::Relaxed, |tx| {
            claimable(tx, gateways, &digest, Timestamp::now())
        });
        Some(found.ok()??.session)
    }

    fn take_over(&self, gateways: &SessionId, call: &ToolCall) -> Result<Option<Admission>, Error> {
        // The hook never saw these options, so the dispatch that it recorded ignores them.
        if call.dry_run || call.idempotency_key.is_some() || call.undoes.is_some() {
            return Ok(None);
        }
        let now = Timestamp::now();
        // Most gateways have no hook before them, and must not pay for a digest or a write.
        if !self.store.peek(|db| hooked::any_claim(db, now))? {
            return Ok(None);
        }
        let call = &*self.converted(call)?;
        let digest = self.digest_of(call);
        let claimed = self.store.write_in(gateways, Durability::Relaxed, |tx| {
            let Some(row) = claimable(tx, gateways, &digest, now)? else {
                return Ok(None);
            };
            hooked::claim(tx, &row)?;
            let running = calls::running(tx, &row.session, &row.decision_id)?;
            let hook = running.dispatch.call.hook().cloned();
            if row.was_prompted && hook.is_some() {
                confirm_prompt(tx, &row.decision_id, call, now)?;
            }
            Ok(hook.map(|hook| (row, hook)))
        })?;
        let Some((row, hook)) = claimed else {
            return Ok(None);
        };
        let mut call = call.clone().through(hook);
        self.fill(&row.session, &mut call)?;
        let proposal = self.propose(&row.session, &call)?;
        let taken = self.with_decided(&proposal, Durability::Relaxed, |mut decided| {
            let tx = decided.tx;
            let mut running = calls::running(tx, &row.session, &row.decision_id)?;
            let action =
                rule_on_takeover(&self.policy, &running.dispatch.call, &mut decided.verdict);
            if let Some(hidden) = &decided.verdict.hidden {
                running.dispatch.hidden = Some(hidden.clone());
                calls::amend(tx, &row.decision_id, &running.dispatch)?;
            }
            if action != Action::Run {
                let refusal = decided.deny(None)?;
                calls::finish(tx, &running, Execution::Failed, now)?;
                return Ok(Err(refusal));
            }
            let card = Card {
                decision: Decision::Allow,
                ..decided.card(row.decision_id.clone())
            };
            let is_unsafe = decided.verdict.is_unsafe_to_repeat();
            hooked::give_to(tx, &row.decision_id, self.owner.id(), is_unsafe)?;
            Ok(Ok((card, Box::new(running))))
        })?;
        Ok(Some(match taken {
            Ok((card, running)) => Admission::Go(Permit {
                session: row.session,
                call,
                card,
                running,
            }),
            Err(refusal) => Admission::Stop(refusal),
        }))
    }
}

fn claimable(
    tx: &Connection,
    gateways: &SessionId,
    digest: &str,
    now: Timestamp,
) -> Result<Option<Hooked>, Error> {
    // A gateway that was given no client's name may be any agent's.
    let client = sessions::load(tx, gateways)?.0.principal.agent;
    let agent = Some(client.as_str()).filter(|name| *name != UNNAMED_CLIENT);
    // Copilot also starts the entries of Claude Code's `.mcp.json`.
    let also = (client == "claude-code").then_some("copilot");
    hooked::claimable(tx, digest, [agent, also], now)
}
