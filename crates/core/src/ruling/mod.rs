//! From a verdict to what becomes of the call. No call runs unless a function here says so.

mod approval;
mod judge;
#[cfg(test)]
mod tests;

pub use self::approval::Binding;
pub use self::judge::JudgeAnswers;
use crate::model::{ApprovalState, Changed, Decision, Reason, Verdict};
use crate::policy::Policy;

/// A person cannot work through more, and a fooled agent must not fill the disk.
const MOST_WAITING: usize = 200;
/// An agent can open more sessions by delegating.
const MOST_WAITING_IN_TENANT: usize = 5000;

/// What bears on a call beside its verdict.
#[derive(Clone, Copy, Debug, Default)]
pub struct Circumstances {
    /// The approval of this very call, and what has changed since it was asked for.
    pub approval: Option<(ApprovalState, Option<Changed>)>,
    /// Set if the idempotency key is taken: whether by the same call of the same principal.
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
    /// It runs by its approval, which is spent.
    RunApproved,
    /// The agent asks its user, and runs the call only on a yes.
    LeaveToPrompt,
    Ask,
    KeepWaiting,
    DryRun,
    /// For the verdict's reasons.
    Deny,
    /// For a reason that is not the verdict's.
    Refuse(Reason),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ruling {
    pub action: Action,
    /// Why the call's approval no longer counts.
    pub voids: Option<Changed>,
}

/// The first row that fits wins.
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
        _ if given.waiting.0 >= MOST_WAITING || given.waiting.1 >= MOST_WAITING_IN_TENANT => {
            Action::Refuse(Reason::ApprovalUnavailable)
        }
        _ => Action::Ask,
    };
    let voids = changed.filter(|changed| match action {
        Action::Run | Action::Ask => true,
        Action::Refuse(Reason::ApprovalUnavailable) => state.is_some_and(ApprovalState::is_open),
        // What denies the call may pass, as an hour's quota does, and the approval is then good.
        Action::Deny => !matches!(changed, Changed::Reasons | Changed::Resource),
        _ => false,
    });
    Ruling { action, voids }
}

/// For a call that a hook has let through, and that the gateway decides again with the tool's definition.
pub fn rule_on_takeover(policy: &Policy, verdict: &mut Verdict) -> Action {
    // The hook has put this very call to the judge, and counted it against the quotas.
    verdict
        .findings
        .retain(|it| it.reason != Reason::JudgeRefused);
    match enforced(policy, verdict, &[Reason::QuotaExceeded]) {
        Decision::Deny => Action::Deny,
        _ => Action::Run,
    }
}

/// For the `read` by which Sluicegate learns the version of what a `proposed` call acts on.
/// `None` if nobody is to be asked about that call, and so no read is needed.
pub fn rule_on_version_check(
    policy: &Policy,
    proposed: &Verdict,
    read: &Verdict,
) -> Option<Action> {
    // These limit what the agent may use and see, and no model sees the result.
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

/// The strictest finding that counts. In `observe` mode only an error does.
fn enforced(policy: &Policy, verdict: &Verdict, ignored: &[Reason]) -> Decision {
    let findings = verdict.findings.iter();
    findings
        .filter(|it| policy.is_enforced() || it.reason == Reason::InternalError)
        .filter(|it| !ignored.contains(&it.reason))
        .fold(Decision::Allow, |strictest, it| strictest.max(it.decision))
}
