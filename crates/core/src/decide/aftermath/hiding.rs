//! Which of a call's output is to be hidden behind handles.

use crate::decide::Case;
use crate::model::{Hidden, Label, Reason, Trust};

impl Case<'_> {
    /// Keeps hidden output out of the session's label, and hidden values out of the findings' advice and errors.
    pub(in crate::decide) fn plan_hiding(&mut self) {
        let call = self.call;
        if !call.hides_output() {
            return;
        }
        let uses_handles = !call.handle_uses().is_empty();
        for finding in self.verdict.findings.iter_mut().filter(|_| uses_handles) {
            match finding.reason {
                Reason::UnknownHandle | Reason::UnknownOutcome | Reason::ToolChanged => {}
                Reason::InvalidArguments => finding.advise(
                    "The cause is not shown, since it could quote a hidden value. `extract` gives a value of the type that you ask for.",
                ),
                Reason::RuleFailed => finding.evidence = "a rule failed on hidden values".into(),
                _ => finding.advice = None,
            }
        }
        let returns = self.verdict.returns;
        // A JSONPath filter that marks fields untrusted may test a field that is removed before
        // hiding, and so miss them.
        let may_miss_fields = self.contract.is_some_and(|contract| {
            let mut fields = contract.returns.fields.iter();
            let containment = self.policy.containment_of(call);
            (containment.is_some_and(|it| it.keep.is_some())
                || !self.verdict.remove_fields.is_empty())
                && fields.any(|field| field.path.to_string().contains('?'))
        });
        let is_whole = uses_handles || self.stored.is_exposed() || may_miss_fields;
        let shows_own = self.contract.is_some_and(|contract| {
            let mut fields = contract.returns.fields.iter();
            contract.returns.label.trust == Trust::Own
                || fields.any(|field| field.trust == Some(Trust::Own))
        });
        self.verdict.hidden = Some(Hidden {
            label: returns.join(self.verdict.handles).join(Label::FOREIGN),
            is_whole,
            names: Hidden::names_in(self.contract, call.definition.as_deref()),
        });
        // A hook cannot know that a gateway will hide the result.
        if call.hook().is_none() {
            self.verdict.returns = match shows_own && !is_whole {
                true => Label {
                    trust: Trust::Own,
                    ..returns
                },
                false => Label::CLEAN,
            };
        }
    }
}
