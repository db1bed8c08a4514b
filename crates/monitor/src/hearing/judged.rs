//! Where the judge's opinions enter a hearing.

use super::Hearing;
use crate::Error;
use crate::Reason;
use crate::judge::{Consultation, Opinions, REQUESTS_SHOWN};
use crate::store::{approvals, memory};

impl Hearing<'_> {
    /// If an opinion is missing, it is noted as wanted, and the error rolls the transaction back.
    pub fn with(mut self, opinions: &mut Opinions) -> Result<Self, Error> {
        if self.verdict.questions.is_empty() {
            return Ok(self);
        }
        let approval = approvals::live(self.tx, &self.session, &self.digest, self.now)?;
        let binding = self.binding();
        let shown = approval
            .filter(|approval| approval.binding == binding)
            .map_or_else(Vec::new, |approval| approval.card.evidence.findings);
        let questions = opinions.apply(&mut self.verdict, |finding| {
            shown.iter().any(|shown| shown.subject == finding.subject)
        });
        if questions.is_empty() {
            return Ok(self);
        }
        let latest = memory::requests(self.tx, &self.session.id)?.into_iter();
        let requests = latest.take(REQUESTS_SHOWN).rev().map(|(_, text)| text);
        opinions.wanted = Some(Consultation {
            questions,
            requests: requests.collect(),
        });
        Err(Error::Conflict("the judge has yet to be asked".into()))
    }

    /// For a call that a hook has just put to the judge.
    pub fn without_judge(mut self) -> Self {
        let findings = &mut self.verdict.findings;
        findings.retain(|finding| finding.reason != Reason::JudgeRefused);
        self
    }
}
