//! A past session as a scenario for `sluicegate test`.

use std::collections::HashMap;

use serde_json::{Value, json};
use sluicegate_core::{Decision, Label, Output};

use crate::store::tables::recording::{Recorded, Step};
use crate::store::tables::{memory, passages, sessions};
use crate::types::SessionId;
use crate::{Error, Store};

impl Store {
    /// In the shape of one `[[scenario]]`, which expects what happened. A session that was not
    /// recorded gives only its requests and the untrusted text that is still kept for approvers.
    pub fn case(&self, id: &SessionId) -> Result<Value, Error> {
        self.tidy()?;
        let (session, _) = self.read(|db| sessions::load(db, id))?;
        let mut case = Case {
            scenario: json!({
                "name": format!("session {}", id.as_str()),
                "start": "clean",
                "user": session.principal.user,
                "tenant": session.principal.tenant,
                "client": session.principal.agent,
                "roles": session.principal.roles,
            }),
            steps: Vec::new(),
            calls: HashMap::new(),
        };
        self.each_step(Some(id), |recorded| {
            case.add(recorded);
            Ok(())
        })?;
        if case.steps.is_empty() {
            let requests = self.read(|db| memory::requests(db, id))?.into_iter().rev();
            case.steps
                .extend(requests.map(|(_, text)| json!({ "request": text })));
            for (source, texts) in self.read(|db| passages::untrusted(db, id))? {
                case.see(&source, Label::UNKNOWN, json!(texts));
            }
        }
        if case.steps.is_empty() {
            return Err(Error::NotFound(
                "nothing is kept of this session; set `keep` under [recording] to record later ones".into(),
            ));
        }
        case.scenario["steps"] = case.steps.into();
        Ok(case.scenario)
    }
}

struct Case {
    scenario: Value,
    steps: Vec<Value>,
    /// The index in `steps` of each call, by decision id.
    calls: HashMap<String, usize>,
}

impl Case {
    fn add(&mut self, recorded: Recorded) {
        if self.steps.is_empty() && recorded.session.seen.label != Label::CLEAN {
            self.see(
                "whatever came before",
                recorded.session.seen.label,
                json!(""),
            );
        }
        match recorded.step {
            Step::Request {
                text,
                customer,
                tools,
            } => {
                self.steps
                    .push(json!({ "request": text, "customer": customer, "tools": tools }));
            }
            Step::Content {
                source,
                label,
                content,
            } => self.see(&source, label, content),
            Step::Gap(label) => self.see("a step that was not recorded", label, json!("")),
            // A repeat, a dry run or a call that a person held back would run in a scenario.
            Step::Call { ruled, ran, .. } if !ran && ruled.decision == Decision::Allow => {}
            Step::Call {
                decision_id,
                call,
                principal,
                ruled,
                ran,
                ..
            } => {
                self.scenario["roles"] = json!(principal.roles);
                if let Some(hook) = call.hook() {
                    self.scenario["agent"] = json!(hook.agent);
                    self.scenario["folder"] = json!(hook.project.root.to_string_lossy());
                    self.scenario["remotes"] = json!(hook.project.remotes);
                    self.scenario["sandbox"] = json!(hook.project.has_sandbox);
                }
                let place = *self.calls.entry(decision_id).or_insert(self.steps.len());
                if place == self.steps.len() {
                    self.steps.push(json!({
                        "call": call.name(),
                        "args": call.arguments,
                        "expect": ruled.decision,
                        "reason": ruled.reasons.first(),
                    }));
                }
                if ran && ruled.decision == Decision::Ask {
                    self.steps[place]["approve"] = json!(true);
                }
            }
            Step::Result {
                decision_id,
                data,
                has_failed,
                shown,
            } => {
                let Some(step) = self.calls.get(&decision_id).map(|at| &mut self.steps[*at]) else {
                    return;
                };
                let (key, output) = match (data, shown) {
                    // Only in observe mode does a denied call run.
                    _ if step["expect"] == "deny" => return,
                    (_, Some(shown)) if shown["content"].is_array() => ("mcp_result", shown),
                    (Some(data), _) => ("result", data),
                    (None, Some(shown)) if has_failed => ("error", shown),
                    (None, _) => return,
                };
                step[key] = output;
                if recorded.session.seen.label.is_exposed() {
                    step["alerts"] = alerts_in(&step[key]);
                }
            }
            Step::DelegatedBy(_) | Step::HandedBackBy(_) => {
                self.see("another session", Label::UNKNOWN, json!(""));
            }
            Step::Reset => self.steps.push(json!({ "new_session": "exposed" })),
        }
    }

    fn see(&mut self, source: &str, label: Label, content: Value) {
        self.steps.push(json!({
            "source": source,
            "trust": label.trust,
            "secrecy": label.secrecy,
            "alerts": label.is_exposed().then(|| alerts_in(&content)),
            "content": if content.is_null() { json!("") } else { content },
        }));
    }
}

fn alerts_in(content: &Value) -> Value {
    let alerts = Output::value(content.clone()).alerts();
    json!((!alerts.is_empty()).then_some(alerts))
}
