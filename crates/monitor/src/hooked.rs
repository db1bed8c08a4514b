//! Calls that a coding agent's hook reports. One process decides the call, the agent runs it, and
//! another process reports its result. If it goes to an MCP server, the gateway takes it over.

use std::borrow::Cow;
use std::cell::RefCell;
use std::time::Duration;

use jiff::Timestamp;
use sluicegate_core::{Effect, Need, Reason, ToolCall, canonical_json};

use crate::hearing::Ruling;
use crate::monitor::check_name;
use crate::store::hooked::{self, Hooked};
use crate::store::sessions::{self, SessionId};
use crate::store::{Durability, calls, memory, new_id};
use crate::{Admission, Card, Error, Execution, Monitor, Output, Permit, Refusal};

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

    /// The same, with what a confined command is to be given if it runs.
    #[doc(hidden)]
    pub fn admit_widened(
        &self,
        session: &SessionId,
        call: &ToolCall,
        key: &str,
        can_prompt: bool,
    ) -> (Passage, Vec<Need>) {
        let widening = RefCell::default();
        let passage = self.pass(session, call, key, can_prompt, &widening);
        (
            passage.unwrap_or_else(|error| Passage::Stop(self.failure(call, &error))),
            widening.into_inner(),
        )
    }

    /// Whether a request of the session holds `text`. That vouches nothing.
    #[doc(hidden)]
    pub fn was_mentioned(&self, session: &SessionId, text: &str) -> Result<bool, Error> {
        let requests = self.store.read(|db| memory::requests(db, session))?;
        Ok(requests.iter().any(|(_, request)| request.contains(text)))
    }

    fn pass(
        &self,
        session: &SessionId,
        call: &ToolCall,
        key: &str,
        can_prompt: bool,
        widening: &RefCell<Vec<Need>>,
    ) -> Result<Passage, Error> {
        check_name("tool", &call.tool)?;
        // The gateway will know the call by the handles in it, and an approver by their values.
        let (written, mut filled) = (call, Cow::Borrowed(call));
        if !call.is_agents_own() && self.policy.hides_anything() {
            filled = Cow::Owned(call.clone().with_handles(false));
            self.fill(session, filled.to_mut())?;
        }
        let call = &*filled;
        let can_prompt = can_prompt && call.handle_uses().is_empty();
        let only_reads = self
            .policy
            .contract_of(call)
            .is_some_and(|contract| contract.effects() == [Effect::Read]);
        let durability = if only_reads {
            Durability::Relaxed
        } else {
            Durability::OnDisk
        };
        let (call_id, now) = (new_id("c")?, Timestamp::now());
        let after = |span: Duration| now.checked_add(span).unwrap_or(Timestamp::MAX);
        self.write_with_judge(session, durability, call, |tx, opinions| {
            let now = Timestamp::now();
            let hearing = self
                .hear(tx, session, &call_id, call, now)?
                .with(opinions)?;
            widening.replace(hearing.verdict().widening.clone());
            let is_prompted = can_prompt && hearing.needs_answer()?;
            let ruling = if is_prompted {
                hearing.delegate()
            } else {
                hearing.rule(None)
            };
            let card = match ruling? {
                Ruling::Go(card, _) => card,
                Ruling::Stop(refusal) => return Ok(Passage::Stop(refusal)),
                Ruling::Wait(refusal) => {
                    calls::stop_waiting(tx, &call_id, now)?;
                    return Ok(Passage::Stop(refusal));
                }
            };
            let row = Hooked {
                decision_id: card.decision_id.clone(),
                session: session.clone(),
                was_prompted: is_prompted,
            };
            let claim_until = (!call.is_agents_own()).then(|| after(CLAIM_LIFETIME));
            hooked::insert(
                tx,
                &row,
                &self.store.digest(&[key]),
                &self.digest_of(written),
                claim_until,
            )?;
            calls::hand_over(
                tx,
                &card.decision_id,
                after(self.policy.approval_lifetime()),
            )?;
            if is_prompted {
                return Ok(Passage::Prompt(card));
            }
            hooked::cover_request(tx, &card, now)?;
            if call.shell_command().is_some()
                && has_no_sandbox(call)
                && card.reasons.contains(&Reason::UnconfinedExecution)
            {
                hooked::cover_for_session(tx, &card.decision_id, now)?;
            }
            Ok(Passage::Go)
        })
    }

    /// Records the end of the call that was admitted under `key`, unless a gateway already has.
    /// Returns the output as the model may see it.
    pub fn report_hooked(
        &self,
        session: &SessionId,
        key: &str,
        call: &ToolCall,
        mut output: Output,
    ) -> Result<serde_json::Value, Error> {
        let now = Timestamp::now();
        let found = self.store.write_in(session, Durability::Relaxed, |tx| {
            let found = hooked::take(tx, session, &self.store.digest(&[key]))?;
            if let Some(row) = found.as_ref().filter(|row| row.was_prompted) {
                let reasons = hooked::confirm(tx, row, now)?;
                if call.shell_command().is_some()
                    && has_no_sandbox(call)
                    && reasons.contains(&Reason::UnconfinedExecution)
                {
                    hooked::cover_for_session(tx, &row.decision_id, now)?;
                }
            }
            Ok(found)
        })?;
        match found
            .map(|row| self.deliver_reported(session, &row.decision_id, output.clone(), None))
        {
            Some(Ok(delivery)) => return Ok(delivery.output),
            Some(Err(Error::Conflict(_))) => self.contain(output.json_mut()),
            Some(Err(error)) => return Err(error),
            // The model sees the result even if no hook saw the call.
            None => {
                let contract = self.policy.contract_of(call);
                let label = contract.map_or(crate::Label::UNKNOWN, |contract| contract.returns());
                let label = label.join(crate::Label::FOREIGN);
                return self.observe_content(session, &call.name(), label, output.into_json());
            }
        }
        Ok(output.into_json())
    }

    /// Whether the agent may still be asking its user a question of ours. True if that cannot be told.
    pub fn has_open_prompt(&self, session: &SessionId, call: &ToolCall) -> bool {
        self.store
            .read(|db| hooked::is_prompted(db, session, &self.digest_of(call)))
            .unwrap_or(true)
    }

    /// Takes over a call that a hook has just let through, so that it is not decided twice. `None`
    /// if there is no such call, or one in several sessions: then `gateways`, the gateway's own, decides.
    pub fn claim(&self, gateways: &SessionId, call: &ToolCall) -> Option<Admission> {
        self.take_over(gateways, call)
            .unwrap_or_else(|error| Some(Admission::Stop(self.failure(call, &error))))
    }

    fn take_over(&self, gateways: &SessionId, call: &ToolCall) -> Result<Option<Admission>, Error> {
        // The hook was not shown these, and has recorded a dispatch that heeds none of them.
        if call.dry_run || call.idempotency_key.is_some() || call.undoes.is_some() {
            return Ok(None);
        }
        let now = Timestamp::now();
        // Most gateways have no hook before them, and must not pay for a digest or a write.
        if !self.store.peek(|db| hooked::any_claim(db, now))? {
            return Ok(None);
        }
        let digest = self.digest_of(call);
        self.store.write_in(gateways, Durability::Relaxed, |tx| {
            // A gateway that was given no client's name may be any agent's.
            let client = sessions::load(tx, gateways)?.0.principal.agent;
            let agent = Some(client.as_str()).filter(|name| *name != UNNAMED_CLIENT);
            let Some(row) = hooked::claim(tx, &digest, agent, now)? else {
                return Ok(None);
            };
            let mut running = calls::running(tx, &row.session, &row.decision_id)?;
            let Some(hook) = running.dispatch.call.hook() else {
                return Ok(None);
            };
            if row.was_prompted {
                hooked::confirm(tx, &row, now)?;
            }
            let (mut call, call_id) = (call.clone().through(hook.clone()), new_id("c")?);
            Self::fill_from(tx, &row.session, &mut call)?;
            let hearing = self
                .hear(tx, &row.session, &call_id, &call, now)?
                .without_judge();
            let (card, is_unsafe) = (
                hearing.card_of_claim(&row.decision_id),
                hearing.verdict().is_unsafe_to_repeat(),
            );
            if let Some(hidden) = &hearing.verdict().hidden {
                running.dispatch.hidden = Some(hidden.clone());
                calls::amend(tx, &row.decision_id, &running.dispatch)?;
            }
            if let Some(Ruling::Stop(refusal)) = hearing.overrule()? {
                calls::finish(tx, &running, Execution::Failed, now)?;
                return Ok(Some(Admission::Stop(refusal)));
            }
            hooked::give_to(tx, &row.decision_id, self.owner.id(), is_unsafe)?;
            Ok(Some(Admission::Go(Permit {
                session: row.session,
                call,
                card,
                running: Box::new(running),
            })))
        })
    }

    fn digest_of(&self, call: &ToolCall) -> String {
        self.store
            .digest(&[&call.server, &call.tool, &canonical_json(&call.arguments)])
    }
}

fn has_no_sandbox(call: &ToolCall) -> bool {
    call.hook().is_some_and(|hook| !hook.project.has_sandbox)
}
