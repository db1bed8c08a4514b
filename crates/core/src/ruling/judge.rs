//! A rule that consults the judge stops the call, unless the judge's answer is a clean yes.

use std::collections::HashMap;

use crate::model::{Decision, Finding, Lifted, Question, Reason, Verdict};

/// What the judge has said about one call, by the subject of each question. An error is a no.
#[derive(Default)]
pub struct JudgeAnswers(pub HashMap<String, Result<(), String>>);

impl JudgeAnswers {
    /// Writes the answers into `verdict`, and returns the questions still to be asked. One already `shown` to a person
    /// is left to them, so that repeating a call cannot get a second opinion from the judge.
    pub fn apply(&self, verdict: &mut Verdict, shown: &[Finding]) -> Vec<Question> {
        let mut open = Vec::new();
        for question in std::mem::take(&mut verdict.questions) {
            let is_its = |finding: &Finding| finding.subject == question.subject;
            let Some(finding) = verdict.findings.iter_mut().find(|finding| is_its(finding)) else {
                continue;
            };
            let rule = &question.rule;
            match self.0.get(&question.subject) {
                Some(Ok(())) => {
                    verdict.findings.retain(|finding| !is_its(finding));
                    verdict.lifted.push(Lifted {
                        reason: Reason::JudgeRefused,
                        by: format!("the judge's yes to rule `{rule}`"),
                    });
                }
                Some(Err(why)) => finding.evidence = format!("rule `{rule}`: {why}"),
                None if finding.decision == Decision::Ask && shown.iter().any(is_its) => {}
                None => open.push(question),
            }
        }
        let is_open = |finding: &Finding| open.iter().any(|open| open.subject == finding.subject);
        let is_denied = |finding: &Finding| finding.decision == Decision::Deny && !is_open(finding);
        if verdict.findings.iter().any(is_denied) {
            verdict.findings.retain(|finding| !is_open(finding));
            return Vec::new();
        }
        open
    }
}
