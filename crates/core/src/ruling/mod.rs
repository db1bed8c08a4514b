//! Turns a verdict into the action to take. No call runs unless a function here says so.

mod approval;
mod judge;
#[cfg(test)]
mod tests;

pub use self::approval::Binding;
pub use self::judge::JudgeAnswers;
use crate::model::{ApprovalState, Changed, Decision, Reason, ToolCall, Verdict};
use crate::policy::Policy;

/// The most open approvals in a session. A person cannot review more, and a fooled agent must not fill the disk.
const MOST_WAITING: usize = 200;
/// The same limit for a tenant, since an agent can open more sessions by delegating.
const MOST_WAITING_IN_TENANT: usize = 5000;

/// The facts besides the verdict that determine what happens to a call.
#[derive(Clone, Copy, Debug, Default)]
pub struct Circumstances {
    /// The approval of this very call, and what has changed since it was asked for.
    pub approval: Option<(ApprovalState, Option<Changed>)>,
    /// Set if the idempotency key is already in use: true if by the same call from the same principal.
    pub repeats_call: Option<bool>,
    pub is_dry_run: bool,
    /// Whether the agent has a prompt of its own, in which it can ask its user.
    pub can_prompt: bool,
    /// The open approvals of the session, and of its tenant.
    pub waiting: (usize, usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Run,
    /// Run the call, and mark its approval as spent.
    RunApproved,
    /// The agent asks its user, and runs the call only on a yes.
    LeaveToPrompt,
    Ask,
    KeepWaiting,
    DryRun,
    /// Deny the call for the verdict's reasons.
    Deny,
    /// Deny the call for a reason outside the verdict.
    Refuse(Reason),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ruling {
    pub action: Action,
    /// The change that invalidates the call's approval, if it is to be closed.
    pub voids: Option<Changed>,
}

/// Chooses what happens to a decided call. The first matching arm of the `match` wins.
pub fn rule(policy: &Policy, verdict: &Verdict, given: Circumstances) -> Ruling {
    use ApprovalState::{Approved, Pending};
    let decision = enforced(policy, verdict, &[]);
    let is_denied = decision == Decision::Deny;
    let (state, changed) = (
        given.approval.map(|it| it.0),
        given.approval.and_then(|it| it.1),
    );
    // An agent's prompt cannot tell who answers it.
    let may_prompt = given.can_prompt && !policy.approvers(verdict.risk()).are_restricted();
    // The first call may have used up a quota, which must not hide that it took effect.
    let may_repeat = enforced(policy, verdict, &[Reason::QuotaExceeded]) != Decision::Deny;
    let is_full = given.waiting.0 >= MOST_WAITING || given.waiting.1 >= MOST_WAITING_IN_TENANT;

    let action = match (given.repeats_call, state) {
        (Some(true), _) if may_repeat => Action::Refuse(Reason::Duplicate),
        (Some(false), _) if may_repeat => Action::Refuse(Reason::IdempotencyConflict),
        _ if given.is_dry_run && !is_denied => Action::DryRun,
        (_, Some(state)) if !state.is_open() => Action::Refuse(state.reason_once_closed()),
        _ if is_denied => Action::Deny,
        (_, Some(Approved)) if changed.is_none() => Action::RunApproved,
        _ if decision == Decision::Allow => Action::Run,
        (_, None | Some(Pending)) if may_prompt => Action::LeaveToPrompt,
        (_, Some(Pending)) if changed.is_none() => Action::KeepWaiting,
        _ if state.is_none() && is_full => Action::Refuse(Reason::ApprovalUnavailable),
        _ => Action::Ask,
    };
    let voids = changed.filter(|changed| match action {
        Action::Run | Action::Ask => true,
        // A denial may be temporary, as with an hourly quota, so keep an approval that could be valid afterwards.
        Action::Deny => !matches!(changed, Changed::Reasons | Changed::Resource),
        _ => false,
    });
    Ruling { action, voids }
}

/// Rules on a call that a hook has allowed, and that the gateway decides again with the tool's definition.
pub fn rule_on_takeover(policy: &Policy, judged: &ToolCall, verdict: &mut Verdict) -> Action {
    // Nobody was asked about the page that a browser has moved to since.
    if judged.was_for_other_sites(verdict) {
        (verdict.findings.iter_mut()).for_each(|it| it.decision = Decision::Deny);
    }
    // The hook has put this very call to the judge, and counted it against the quotas.
    verdict
        .findings
        .retain(|it| it.reason != Reason::JudgeRefused);
    match enforced(policy, verdict, &[Reason::QuotaExceeded]) {
        Decision::Deny => Action::Deny,
        _ => Action::Run,
    }
}

/// Rules on the `read` by which Sluicegate learns the version of the resource that a `proposed` call acts on. `None` if
/// that call needs no approval, and so no read.
pub fn rule_on_version_check(
    policy: &Policy,
    proposed: &Verdict,
    read: &Verdict,
) -> Option<Action> {
    // These reasons limit what the agent may use and see. They do not apply, since no model sees this result.
    let agents_own = [
        Reason::OutOfScope,
        Reason::QuotaExceeded,
        Reason::SensitiveField,
    ];
    let may_read = !read.is_effectful() && enforced(policy, read, &agents_own) == Decision::Allow;
    (enforced(policy, proposed, &[]) == Decision::Ask).then_some(match may_read {
        true => Action::Run,
        false => Action::Refuse(Reason::ResourceUnread),
    })
}

/// The strictest decision among the findings that are not `ignored`. In `observe` mode only an error counts.
fn enforced(policy: &Policy, verdict: &Verdict, ignored: &[Reason]) -> Decision {
    let findings = verdict.findings.iter();
    findings
        .filter(|it| policy.is_enforced() || it.reason == Reason::InternalError)
        .filter(|it| !ignored.contains(&it.reason))
        .fold(Decision::Allow, |strictest, it| strictest.max(it.decision))
}
