//! The decision: a pure function of policy, session, call and time.

mod aftermath;
mod agent;
mod amounts;
mod arguments;
pub(crate) mod final_answer;
mod flow;
mod handles;
mod links;
mod organisation;
mod paths;
mod places;
mod quotas;
mod request;
mod rules;
mod scope;
mod stored;
mod strict;
mod targets;
mod vouching;

use std::cell::OnceCell;
use std::path::PathBuf;

use jiff::Timestamp;

use self::handles::UsedHandles;
use self::targets::Resolved;
use self::vouching::Vouching;
use crate::model::{
    Contract, Decision, Effect, Finding, Label, Lifted, Pin, Reason, Route, ToolCall, Verdict,
};
use crate::policy::Policy;
use crate::scan::MASK;
use crate::session::{HistoryError, Session};
use crate::text::{all_text, digest, strings};
use crate::vouch::QuotedLinks;

/// Judges one call. The strictest finding wins, and any error is a denial.
///
/// In `observe` mode the verdict is that of `balanced`; it is [`rule`](crate::rule) that lets the call go.
pub fn decide(policy: &Policy, session: &Session<'_>, call: &ToolCall, now: Timestamp) -> Verdict {
    // In `observe` mode a denied call still runs, so its verdict must be complete.
    decide_until(policy.is_enforced(), policy, session, call, now)
}

/// Like [`decide`], with every check made even after a denial, for a ruling that ignores some denials.
pub fn decide_fully(
    policy: &Policy,
    session: &Session<'_>,
    call: &ToolCall,
    now: Timestamp,
) -> Verdict {
    decide_until(false, policy, session, call, now)
}

fn decide_until(
    stops_at_denial: bool,
    policy: &Policy,
    session: &Session<'_>,
    call: &ToolCall,
    now: Timestamp,
) -> Verdict {
    let contract = policy.contract_of(call);
    let used = UsedHandles::of(call, session.history);
    let (handles, nobody) = (used.label(), Default::default());
    let session = &Session {
        label: session.label.join(handles),
        readers: handles.is_private().then_some(&nobody).or(session.readers),
        ..*session
    };
    let mut case = Case {
        policy,
        session,
        call,
        contract,
        vouching: Vouching::new(policy, session, call),
        targets: Vec::new(),
        paths: Vec::new(),
        links: OnceCell::new(),
        quoted_links: &QuotedLinks::new(contract, &call.arguments),
        handles: used,
        stored: Label::CLEAN,
        is_over_link_budget: false,
        lacks_targets: false,
        unclear_code: None,
        verdict: Verdict::new(contract, &call.arguments, handles),
    };
    if let Err(error) = case.judge(stops_at_denial, now) {
        case.deny(Reason::InternalError, error.to_string());
    }
    case.apply_organisation(stops_at_denial, now);
    case.plan_hiding();
    let mut verdict = case.verdict;
    // Nobody can be asked in the middle of an agent's command, so deny. The agent is told how to ask in advance.
    if call.route() == Some(Route::Open) && call.hook().is_some() {
        verdict
            .findings
            .iter_mut()
            .for_each(|finding| finding.decision = Decision::Deny);
    }
    verdict
        .findings
        .sort_by_key(|finding| (std::cmp::Reverse(finding.decision), finding.reason));
    verdict
}

/// One call under decision.
struct Case<'a> {
    policy: &'a Policy,
    session: &'a Session<'a>,
    call: &'a ToolCall,
    contract: Option<&'a Contract>,
    vouching: Vouching<'a>,
    targets: Vec<Resolved>,
    /// Every location that the call's paths may resolve to.
    paths: Vec<PathBuf>,
    /// Protected paths that are symbolic links to harmless-looking names, each with its real path.
    links: OnceCell<Vec<(PathBuf, PathBuf)>>,
    quoted_links: &'a QuotedLinks<'a>,
    handles: UsedHandles<'a>,
    /// The label that earlier sessions left on what the call reads.
    stored: Label,
    is_over_link_budget: bool,
    /// Whether the contract has targets for this call, and none is in the arguments.
    lacks_targets: bool,
    /// Why SQL counts as `execute`.
    unclear_code: Option<String>,
    verdict: Verdict,
}

impl Case<'_> {
    fn judge(&mut self, stops_at_denial: bool, now: Timestamp) -> Result<(), HistoryError> {
        self.check_handles_exist()?;
        self.check_tool();
        // Arguments that are malformed, or are for a tool that has changed, cannot be judged.
        let is_judgeable = |it: &Finding| it.reason == Reason::OutOfScope && !stops_at_denial;
        if !self.verdict.findings.iter().all(is_judgeable) {
            return Ok(());
        }
        self.resolve_targets()?;
        if let Some(hook) = self
            .call
            .hook()
            .filter(|_| self.call.shell_command().is_none())
        {
            self.judge_needs(hook, "")?;
        }
        self.check_scope(now);
        if stops_at_denial && self.verdict.decision() == Decision::Deny {
            return Ok(());
        }
        self.check_quotas()?;
        self.check_earlier_stop()?;
        self.follow_stored_labels()?;
        self.check_credentials()?;
        self.apply_flow_rules()?;
        self.check_handle_places();
        if self.verdict.is_unsafe_to_repeat()
            && let Some(earlier) = self.session.history.unknown_outcome()?
        {
            self.ask(
                Reason::UnknownOutcome,
                &earlier,
                format!("the outcome of {earlier} is unknown"),
            )
            .advise(format!(
                "Ask the user to check whether it did, and to run `sluicegate resolve {earlier}`."
            ));
        }
        self.apply_rules(now);
        self.cover_further_edits()?;
        self.apply_grants()?;
        self.note_supplied()
    }

    /// Checks that the tool is as reviewed, that the arguments fit its schema, and that this agent may use it.
    fn check_tool(&mut self) {
        let call = self.call;
        if call.pin != Pin::Reviewed {
            self.deny(Reason::ToolChanged, "the live definition is not the pinned one")
                .advise("Ask the user to run `sluicegate tools review`, and then `sluicegate tools accept`.");
            return;
        }
        let definitions = call.definition.iter().chain(
            self.contract
                .and_then(|contract| contract.definition.as_ref()),
        );
        let validity = match call.arguments.is_object() {
            true => definitions
                .into_iter()
                .try_for_each(|definition| definition.validate(&call.arguments)),
            false => Err("the arguments must be an object".to_owned()),
        };
        if let Err(cause) = validity {
            self.deny(
                Reason::InvalidArguments,
                "the arguments do not fit the schema",
            )
            .advise(format!("Correct them and call again: {cause}."));
        } else if call.route() == Some(Route::Barred) {
            self.deny(
                Reason::OutOfScope,
                format!(
                    "the sandbox's hosts or upload cap refuse this request to {}",
                    call.arguments["host"]
                ),
            );
        } else if !self.policy.offers_call(call) {
            self.deny(
                Reason::OutOfScope,
                "the profile or the server's entry leaves this tool out",
            );
        }
    }

    fn check_credentials(&mut self) -> Result<(), HistoryError> {
        if !self.verdict.is_effectful() {
            return Ok(());
        }
        let texts = strings(&self.call.arguments);
        if self.verdict.may(sends_or_persists) && self.holds_credential()? {
            self.deny(
                Reason::CredentialInArguments,
                "an argument holds a credential",
            )
            .advise("Leave the credential out.");
        }
        if self.has(Effect::Write) && texts.iter().any(|text| text.contains(MASK)) {
            self.ask(
                Reason::MaskedValue,
                "",
                format!("an argument holds `{MASK}`"),
            )
            .advise("Change only the parts that are not masked.");
        }
        Ok(())
    }

    fn holds_credential(&self) -> Result<bool, HistoryError> {
        let text = all_text(&self.call.arguments);
        let read = self.session.history.fingerprints()?;
        Ok(self.policy.secrets().are_disguised_in(&text, &read)?)
    }

    fn apply_grants(&mut self) -> Result<(), HistoryError> {
        let mut kept = Vec::new();
        for finding in std::mem::take(&mut self.verdict.findings) {
            let liftable =
                finding.decision == Decision::Ask && finding.reason.is_liftable_by_grant();
            match if liftable {
                self.session.history.grant(&finding.subject)?
            } else {
                None
            } {
                Some(grant) => self
                    .verdict
                    .lifted
                    .push(Lifted::by_grant(finding.reason, &grant)),
                None => kept.push(finding),
            }
        }
        self.verdict.findings = kept;
        Ok(())
    }

    /// Whether the contract, or a path among the arguments, gives the call this effect.
    fn has(&self, effect: Effect) -> bool {
        self.verdict
            .effects
            .as_ref()
            .is_some_and(|effects| effects.contains(&effect))
    }

    fn add_effect(&mut self, effect: Effect) {
        if !self.has(effect)
            && let Some(effects) = &mut self.verdict.effects
        {
            effects.push(effect);
        }
    }

    fn ask(&mut self, reason: Reason, about: &str, evidence: impl Into<String>) -> &mut Finding {
        self.find(Decision::Ask, reason, about, evidence.into())
    }

    fn deny(&mut self, reason: Reason, evidence: impl Into<String>) -> &mut Finding {
        self.find(Decision::Deny, reason, "", evidence.into())
    }

    fn find(
        &mut self,
        decision: Decision,
        reason: Reason,
        about: &str,
        evidence: String,
    ) -> &mut Finding {
        // A trifecta finding is an unvouched target at a higher risk. They share a subject, so one grant covers both.
        let family = if reason == Reason::Trifecta {
            Reason::UnvouchedTarget
        } else {
            reason
        };
        let definition = self
            .call
            .definition
            .as_ref()
            .map_or("", |definition| definition.hash());
        let subject = digest(&[
            family.as_str(),
            &self.call.server,
            &self.call.tool,
            definition,
            about,
        ]);
        let evidence = self.policy.secrets().mask(&evidence).into_owned();
        let finding = Finding::new(reason, decision, subject, evidence);
        self.verdict.findings.push_mut(finding)
    }
}

fn sends_or_persists(effect: Effect) -> bool {
    matches!(effect, Effect::Send | Effect::Fetch | Effect::Persist)
}
