//! Applies the operator's rules.

use jiff::Timestamp;
use serde_json::json;

use super::Case;
use crate::model::{Decision, Lifted, Question, Reason};
use crate::policy::{Condition, Facts, Rule};
use crate::values::Kind;

impl Case<'_> {
    pub(super) fn apply_rules(&mut self, now: Timestamp) {
        let mut facts = None;
        for rule in self.policy.rules.covering(&self.call.name()) {
            // Skip a rule whose arguments this built-in call lacks: a pattern such as `shop.*` is written for tools.
            let is_absent = |name: &String| self.call.arguments.get(name).is_none();
            if self.call.built_in.is_some()
                && let Some(Ok(when)) = rule.when.as_ref().map(|it| it.get())
                && when.arguments.iter().any(is_absent)
            {
                continue;
            }
            let name = &rule.name;
            match (self.applies(rule, &mut facts, now), rule.then) {
                (Err(cause), _) => {
                    _ = self.deny(Reason::RuleFailed, format!("rule `{name}` failed: {cause}"))
                }
                (Ok(false), _) => {}
                (Ok(true), Decision::Allow) => self.lift(rule),
                (Ok(true), _) if rule.judge.is_some() => self.refer_to_judge(rule),
                (Ok(true), decision) => {
                    let evidence = format!("{}rule `{name}` says {decision}", rule.whose);
                    let finding = self.find(decision, Reason::Rule, name, evidence);
                    finding.risk = rule.risk.unwrap_or(finding.risk);
                }
            }
        }
    }

    fn refer_to_judge(&mut self, rule: &Rule) {
        let name = &rule.name;
        let evidence = format!("rule `{name}`: the judge has not said yes");
        let finding = self.find(rule.then, Reason::JudgeRefused, name, evidence);
        let question = Question {
            subject: finding.subject.clone(),
            rule: name.clone(),
            text: rule.judge.iter().map(ToString::to_string).collect(),
        };
        self.verdict.questions.push(question);
    }

    /// A condition on the session's label is also tried at each lower label and with fewer alerts,
    /// so that reading more can never switch a restriction off or a permission on.
    fn applies(
        &self,
        rule: &Rule,
        facts: &mut Option<Facts>,
        now: Timestamp,
    ) -> Result<bool, String> {
        let Some(condition) = rule.when.as_ref().map(|it| it.get()).transpose()? else {
            return Ok(true);
        };
        let facts = facts.get_or_insert_with(Facts::new);
        self.gather_facts(condition, facts, now);
        if !condition.names.contains("session") {
            return condition.holds(facts);
        }
        let mut answers = Vec::new();
        for label in self.session.label.and_below() {
            for alerts in subsets(self.session.alerts.iter().copied()) {
                facts.set("session", &json!({ "exposed": label.is_exposed(), "private": label.is_private(), "secrecy": label.secrecy, "alerts": alerts }));
                answers.push(condition.holds(facts)?);
            }
        }
        Ok(if rule.then == Decision::Allow {
            !answers.contains(&false)
        } else {
            answers.contains(&true)
        })
    }

    fn gather_facts(&self, condition: &Condition, facts: &mut Facts, now: Timestamp) {
        let call = self.call;
        let effects = self.verdict.effects.as_deref().unwrap_or_default();
        let tool = || json!({ "server": call.server, "name": call.tool, "effects": effects });
        facts.offer(condition, "args", || &call.arguments);
        facts.offer(condition, "tool", tool);
        facts.offer(condition, "principal", || json!(self.session.principal));
        facts.offer(condition, "only_to_readers", || {
            json!(self.goes_only_to_readers())
        });
        facts.offer(condition, "now", || json!(now.as_second()));
    }

    /// Whether every destination could already read all the private data that the session has seen.
    fn goes_only_to_readers(&self) -> bool {
        let Some(readers) = self.session.readers else {
            return true;
        };
        let mut destinations = self
            .targets
            .iter()
            .filter(|target| target.is_destination)
            .peekable();
        destinations.peek().is_some()
            && destinations.all(|target| {
                target.kind == Kind::Address
                    && target
                        .value
                        .as_ref()
                        .is_some_and(|address| readers.contains(address))
            })
    }

    fn lift(&mut self, rule: &Rule) {
        let lifted = self.verdict.findings.extract_if(.., |finding| {
            finding.decision == Decision::Ask && rule.lifts.contains(&finding.reason)
        });
        self.verdict.lifted.extend(lifted.map(|finding| Lifted {
            reason: finding.reason,
            by: format!("rule `{}`", rule.name),
        }));
    }
}

fn subsets<T: Copy>(items: impl IntoIterator<Item = T>) -> Vec<Vec<T>> {
    items.into_iter().fold(vec![Vec::new()], |without, item| {
        let with = without.iter().map(|subset| [subset, &[item][..]].concat());
        with.chain(without.clone()).collect()
    })
}
