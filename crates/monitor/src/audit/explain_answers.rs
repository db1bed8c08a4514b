//! The six answers. They depend on the dossier alone, so a bundle can be explained offline.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use sluicegate_core::Changed;

use super::explain::{Answer, Dossier, Explanation};
use super::explain::{missing, text};
use crate::Error;

struct Story<'a> {
    dossier: &'a Dossier,
    /// The decision event that led to the dispatch, or else the latest.
    decision: &'a Value,
}

impl Dossier {
    pub fn explain(&self) -> Result<Explanation, Error> {
        let id = &self.decision_id;
        let dispatch = self.find(id, "dispatch").next();
        let decision = self
            .find(id, "decision")
            .rfind(|it| dispatch.is_none_or(|dispatch| dispatch["call_id"] == it["call_id"]))
            .ok_or_else(|| missing(id))?;
        let story = Story {
            dossier: self,
            decision,
        };
        let answers = [
            (
                "authorised",
                "What did the user authorise?",
                story.authorised(),
            ),
            ("proposed", "What did the model propose?", story.proposed()),
            ("policy", "What did policy see?", story.policy()),
            ("approval", "Did the approval match?", story.approval()),
            ("ran", "What ran?", story.ran()),
            ("ran_twice", "Did it run twice?", story.ran_twice()),
        ];
        let answers = answers.map(|(topic, question, (answer, details, facts))| Answer {
            topic: topic.into(),
            question: question.into(),
            answer,
            details,
            facts,
        });
        Ok(Explanation {
            decision_id: id.clone(),
            action: text(decision, "action").into(),
            session_id: text(decision, "session_id").into(),
            answers: answers.into(),
        })
    }

    fn all(&self, kind: &str) -> impl DoubleEndedIterator<Item = &Value> {
        self.events.iter().filter(move |it| it["event"] == kind)
    }

    fn find(&self, id: &str, kind: &str) -> impl DoubleEndedIterator<Item = &Value> {
        self.all(kind).filter(move |it| it["decision_id"] == id)
    }
}

/// An answer, its details and its facts.
type Told = (String, Vec<String>, Value);

impl Story<'_> {
    fn own(&self, kind: &str) -> impl DoubleEndedIterator<Item = &Value> {
        self.dossier.find(&self.dossier.decision_id, kind)
    }

    fn precedes_decision(&self, event: &Value) -> bool {
        event["sequence"].as_i64() < self.decision["sequence"].as_i64()
    }

    fn authorised(&self) -> Told {
        let (mut details, mut requests) = (Vec::new(), Vec::new());
        for request in self.dossier.all("request") {
            if !self.precedes_decision(request) {
                continue;
            }
            let words = self.dossier.requests.get(text(request, "input_digest"));
            let said = match (text(request, "speaker"), words) {
                ("operator", Some(words)) => format!("the operator asked: {}", json!(words)),
                ("operator", None) => "the operator asked; the words are no longer stored".into(),
                _ => "a customer spoke, which authorises nothing".into(),
            };
            details.push(format!("{} {said}", when(request)));
            let mut facts = pick(request, &["time", "speaker", "intent_id", "input_digest"]);
            facts["text"] = json!(words);
            requests.push(facts);
        }
        let [user, tenant, agent] = ["user", "tenant", "agent"].map(|it| text(self.decision, it));
        let who = format!("The agent {agent} acted for {user} of the tenant {tenant}");
        let answer = match requests.iter().any(|it| it["speaker"] == "operator") {
            true => format!("{who}, after these requests."),
            false => format!("{who}. No request from an operator is on record."),
        };
        let mut facts = pick(self.decision, &["user", "tenant", "agent", "intent_id"]);
        facts["requests"] = requests.into();
        (answer, details, facts)
    }

    fn proposed(&self) -> Told {
        let decision = self.decision;
        let targets = list(&decision["evidence"]["targets"]);
        let mut details: Vec<String> = targets
            .map(|it| format!("{} = {}", text(it, "argument"), it["summary"]))
            .collect();
        let arguments = &self.dossier.arguments;
        details.extend(arguments.iter().map(|all| format!("all arguments: {all}")));
        details.push(format!(
            "digest of the arguments: {}",
            text(decision, "input_digest")
        ));
        let first = self.own("decision").next().unwrap_or(decision);
        let (action, time) = (text(decision, "action"), when(first));
        let answer = match decision["undoes"].as_object() {
            Some(_) => format!(
                "Not the model: {} proposed {action} at {time}, to undo {}.",
                text(&decision["undoes"], "by"),
                text(&decision["undoes"], "decision_id")
            ),
            None => format!("A call to {action}, at {time}."),
        };
        let mut facts = pick(decision, &["action", "resource", "input_digest", "undoes"]);
        facts["targets"] = decision["evidence"]["targets"].clone();
        facts["arguments"] = json!(arguments);
        (answer, details, facts)
    }

    fn policy(&self) -> Told {
        // Once an approval is spent the call is allowed; what policy itself said came before.
        let asked = self.own("decision").find(|it| it["decision"] == "ask");
        let decision = asked.unwrap_or(self.decision);
        let evidence = &decision["evidence"];
        let [trust, secrecy] = ["trust", "secrecy"].map(|it| text(&evidence["session"], it));
        let mut details = vec![format!("the session had seen {trust}, {secrecy} content")];
        details.extend(list(&evidence["targets"]).map(|target| {
            let source = target["source"].as_str().map(|it| format!(", from {it}"));
            let (kind, origin) = (text(target, "kind"), text(target, "origin"));
            let (value, source) = (&target["summary"], source.unwrap_or_default());
            format!("the {kind} {value} had the origin: {origin}{source}")
        }));
        let findings = list(&evidence["findings"]);
        details
            .extend(findings.map(|it| format!("{}: {}", text(it, "reason"), text(it, "evidence"))));
        let lifted = list(&evidence["lifted"]);
        details.extend(
            lifted.map(|it| format!("{} was lifted by {}", text(it, "reason"), text(it, "by"))),
        );
        let version = decision["resource_version"].as_str();
        details.extend(version.map(|it| format!("the resource was at version {it}")));
        let reasons: Vec<&str> = list(&decision["reasons"])
            .filter_map(Value::as_str)
            .collect();
        let why = match reasons.is_empty() {
            true => "nothing stood against it".to_owned(),
            false => reasons.join(", "),
        };
        let [version, mode, said, risk] =
            ["policy_version", "mode", "decision", "risk"].map(|it| text(decision, it));
        let under = sluicegate_core::Organisation::version_in(version);
        details.extend(
            under.map(|it| format!("an organisation's file lay under the config, at version {it}")),
        );
        let answer =
            format!("Policy {version}, in {mode} mode, said {said} at {risk} risk: {why}.");
        let fields = [
            "decision",
            "reasons",
            "risk",
            "mode",
            "policy_version",
            "resource_version",
            "evidence",
        ];
        (answer, details, pick(decision, &fields))
    }

    fn approval(&self) -> Told {
        let mut details = Vec::new();
        for event in self.own("approval") {
            let [who, said] = ["approver", "answer"].map(|it| text(&event["approval"], it));
            details.push(format!("{} {said} by {who}", when(event)));
        }
        let grants = self.own("grant");
        details.extend(grants.map(|it| format!("{} made a grant by {}", when(it), text(it, "by"))));
        let revocations = self.own("revocation");
        details.extend(revocations.map(|it| format!("{} revoked by {}", when(it), text(it, "by"))));
        let dispatch = self.own("dispatch").next();
        let spent = dispatch.filter(|it| it["approval"].is_object());
        let given = self.own("approval").next_back();
        let was_asked = self.own("decision").any(|it| it["decision"] == "ask");
        let (matched, answer) = match (spent, given) {
            (Some(spent), Some(given)) => match differences(given, spent) {
                None => (
                    Some(true),
                    format!(
                        "Yes. {} approved this tool and these arguments, in this session and under this policy.",
                        text(&spent["approval"], "approver")
                    ),
                ),
                Some(changed) => (Some(false), format!("No. It ran with {changed}.")),
            },
            (Some(spent), None) => (
                None,
                format!(
                    "No answer is on record: {}.",
                    text(&spent["approval"], "approver")
                ),
            ),
            (None, _) if dispatch.is_some() => (None, "It ran without one.".to_owned()),
            (None, _) if !was_asked => (None, "Nobody was asked.".to_owned()),
            (None, _) => {
                let state = self
                    .dossier
                    .approval
                    .map(|state| format!("; it is {state}"));
                (
                    None,
                    format!("No approval was spent{}.", state.unwrap_or_default()),
                )
            }
        };
        let other = self
            .earlier_approval()
            .filter(|_| spent.is_none() && was_asked);
        let superseded = self
            .own("decision")
            .map(|it| &it["supersedes"])
            .find(|it| it.is_object());
        details.extend(other.filter(|_| superseded.is_none()).map(|other| {
            let why = differences(other, self.decision)
                .map_or("it was no longer in force".into(), |changed| {
                    format!("this call has {changed}")
                });
            format!(
                "the earlier approval {} did not cover it: {why}",
                text(other, "decision_id")
            )
        }));
        details.extend(superseded.and_then(|it| {
            let changed = Changed::deserialize(&it["changed"]).ok()?;
            Some(format!(
                "{} no longer counted: {}",
                text(it, "decision_id"),
                changed.sentence()
            ))
        }));
        let facts = json!({
            "supersedes": superseded,
            "matched": matched.or(other.map(|_| false)),
            "state": self.dossier.approval,
            "approver": given.map(|it| &it["approval"]["approver"]),
            "earlier_approval": other.map(|it| &it["decision_id"]),
        });
        (answer, details, facts)
    }

    /// An approval for this tool that was given before the call, and not spent before it.
    fn earlier_approval(&self) -> Option<&Value> {
        self.dossier.all("approval").rfind(|it| {
            let id = text(it, "decision_id");
            id != self.dossier.decision_id
                && it["approval"]["answer"] == "approved"
                && it["session_id"] == self.decision["session_id"]
                && self.precedes_decision(it)
                && !(self.dossier.find(id, "dispatch")).any(|it| self.precedes_decision(it))
        })
    }

    fn ending_of(&self, dispatch: &Value) -> Option<&Value> {
        let mut outcomes = self.dossier.all("outcome");
        outcomes.find(|it| it["call_id"] == dispatch["call_id"])
    }

    fn ran(&self) -> Told {
        let dispatch = self.own("dispatch").next();
        let outcome = dispatch.map_or(self.own("outcome").next_back(), |it| self.ending_of(it));
        let outcome = outcome.unwrap_or(&Value::Null);
        let answer = match (dispatch, outcome["execution"].as_str()) {
            (None, Some("dry_run")) => "Nothing: it was a dry run.".to_owned(),
            (None, Some(_)) => "Nothing: the call was blocked.".to_owned(),
            (None, None) => "Nothing so far: the call waits.".to_owned(),
            (Some(dispatch), ending) => format!(
                "{} was dispatched at {}, and {}.",
                text(dispatch, "action"),
                when(dispatch),
                ending.map_or("has not ended".into(), |it| format!("its outcome is {it}"))
            ),
        };
        let reference = outcome["reference"].as_str();
        let mut details =
            Vec::from_iter(reference.map(|it| format!("the provider's reference: {it}")));
        let mut facts = pick(
            outcome,
            &["execution", "reference", "duration_ms", "repeat_of"],
        );
        details.extend(
            outcome["repeat_of"]
                .as_str()
                .map(|it| format!("it repeated {it}")),
        );
        facts["dispatched"] = dispatch.is_some().into();
        let events = self.dossier.events.iter();
        for event in events.filter(|it| it["decision_id"] == self.dossier.decision_id) {
            let (field, line) = match text(event, "event") {
                "cancellation" => ("event", "its cancellation was requested".to_owned()),
                "resolution" => (
                    "resolved_as",
                    format!(
                        "{} found that it had {}",
                        text(event, "by"),
                        text(event, "resolved_as")
                    ),
                ),
                "compensation" => (
                    "undone_by",
                    format!(
                        "{} had {} dispatched to undo it",
                        text(event, "by"),
                        text(event, "undone_by")
                    ),
                ),
                "effects" => (
                    "remaining",
                    format!("effects that remain: {}", text(event, "remaining")),
                ),
                _ => continue,
            };
            details.push(format!("{} {line}", when(event)));
            match field {
                "event" => facts["cancellation_requested"] = true.into(),
                field => facts[field] = event[field].clone(),
            }
        }
        (answer, details, facts)
    }

    fn ran_twice(&self) -> Told {
        let alike = |it: &&Value| it["input_digest"] == self.decision["input_digest"];
        let (mut details, mut others, mut may_have) = (Vec::new(), Vec::new(), 0);
        let (mut own, mut committed) = (0, 0);
        for dispatch in self.dossier.all("dispatch").filter(alike) {
            let id = text(dispatch, "decision_id");
            let resolved = self.dossier.find(id, "resolution").next();
            let ending = (resolved.map(|it| text(it, "resolved_as")))
                .or_else(|| self.ending_of(dispatch).map(|it| text(it, "execution")))
                .unwrap_or("running");
            committed += usize::from(ending == "committed");
            may_have += usize::from(ending != "failed");
            if id == self.dossier.decision_id {
                own += 1;
            } else {
                details.push(format!(
                    "{} the same call was dispatched as {id}: {ending}",
                    when(dispatch)
                ));
                others.push(json!({ "decision_id": id, "execution": ending }));
            }
        }
        let repeats = self.own("repeat").count();
        details.extend(
            self.own("repeat")
                .map(|it| format!("{} it was submitted again, and not sent", when(it))),
        );
        let only_reads = self
            .own("dispatch")
            .any(|it| it["effects"] == json!(["read"]));
        let (twice, answer) = match (own, committed, may_have) {
            (0, ..) => (Some(false), "No. It was never dispatched."),
            (2.., ..) => (
                Some(true),
                "Yes. One decision was dispatched twice, which must never happen.",
            ),
            (_, 2.., _) => (
                Some(true),
                "Yes. The same tool and arguments took effect more than once, under separate decisions.",
            ),
            (_, _, 2..) => (
                None,
                "Perhaps. The same call was dispatched more than once, and not every outcome is known.",
            ),
            _ if only_reads => (
                Some(false),
                "No. It was dispatched once, and it only reads.",
            ),
            _ => (Some(false), "No. It was dispatched once."),
        };
        let facts = json!({ "ran_twice": twice, "dispatches": own, "repeats": repeats, "same_call": others });
        (answer.to_owned(), details, facts)
    }
}

/// How a call departs from what was approved.
fn differences(approved: &Value, call: &Value) -> Option<String> {
    let changed: Vec<&str> = [
        ("input_digest", "other arguments"),
        ("policy_version", "another policy"),
        ("session_id", "another session"),
    ]
    .into_iter()
    .filter_map(|(field, words)| (approved[field] != call[field]).then_some(words))
    .collect();
    (!changed.is_empty()).then(|| changed.join(" and "))
}

fn pick(event: &Value, fields: &[&str]) -> Value {
    let copy = |field: &&str| ((*field).to_owned(), event[field].clone());
    Value::Object(fields.iter().map(copy).collect())
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn when(event: &Value) -> String {
    let time = text(event, "time").parse::<Timestamp>();
    time.map(|time| format!("{time:.0}")).unwrap_or_default()
}
