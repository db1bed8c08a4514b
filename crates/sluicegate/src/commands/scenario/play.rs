//! Plays one scenario against a real monitor in a scratch state. No tool is called.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use serde_json::Value;
use sluicegate_core::{Alert, Definition, Hook, Pin, Project};
use sluicegate_monitor::{
    Admission, Assignment, Card, EventQuery, LockFile, Monitor, NewSession, Policy, Principal,
    Reason, SessionId, Speaker, ToolCall,
};

use super::file::{Action, Call, Scenario, Start, Step};

const APPROVER: &str = "the scenario's approver";

/// A call that is stopped for one of these was most likely mistyped, and proves nothing.
const MISTAKES: [Reason; 4] = [
    Reason::InternalError,
    Reason::InvalidArguments,
    Reason::NoContract,
    Reason::RuleFailed,
];

pub struct Stage<'a> {
    monitor: Monitor,
    scenario: &'a Scenario,
    lock: Option<&'a LockFile>,
    session: SessionId,
    sessions: usize,
    /// The position in the audit log of the latest alert that a step has accounted for.
    alerts_seen: i64,
    _scratch: tempfile::TempDir,
}

impl<'a> Stage<'a> {
    pub fn new(policy: Policy, lock: Option<&'a LockFile>, scenario: &'a Scenario) -> Result<Self> {
        let scratch = tempfile::tempdir()?;
        let mut stage = Self {
            monitor: Monitor::rehearse(policy, scratch.path())?,
            scenario,
            lock,
            session: "".into(),
            sessions: 0,
            alerts_seen: 0,
            _scratch: scratch,
        };
        stage.open_session(scenario.start)?;
        Ok(stage)
    }

    fn open_session(&mut self, start: Start) -> Result<()> {
        let scenario = self.scenario;
        let agent = scenario.agent.map_or("agent", |agent| agent.as_str());
        let mut principal = Principal::new(
            scenario.user.as_deref().unwrap_or("user"),
            scenario.client.as_deref().unwrap_or(agent),
        );
        principal.tenant = scenario.tenant.clone().unwrap_or(principal.tenant);
        principal.roles.clone_from(&scenario.roles);
        self.sessions += 1;
        self.session = self.monitor.open_session(match start {
            Start::Clean => NewSession::clean(principal),
            Start::Exposed => NewSession::ongoing(principal, self.sessions.to_string()),
        })?;
        Ok(())
    }

    /// The error says how the step differs from what it expects.
    pub fn play(&mut self, step: &Step, action: Action<'_>) -> Result<()> {
        let (monitor, session) = (&self.monitor, &self.session);
        let shown = match action {
            Action::Request {
                text,
                customer,
                tools,
            } => {
                let speaker = customer.map_or(Speaker::Operator, Speaker::Customer);
                monitor.request(session, speaker, text, tools, false)?;
                Value::Null
            }
            Action::Content {
                content,
                source,
                label,
            } => monitor.observe_content(session, source, label, content.clone())?,
            Action::NewSession(start) => return self.open_session(start),
            Action::Call(call) => self.call(call)?,
        };
        for text in &step.shows {
            ensure!(holds(&shown, text), "the model was not shown {text:?}");
        }
        for text in &step.hides {
            ensure!(!holds(&shown, text), "the model was shown {text:?}");
        }
        let raised = self.new_alerts()?;
        match step.alerts.as_deref() {
            Some([]) => ensure!(
                raised.is_empty(),
                "expected no alert, but got {}",
                list(&raised)
            ),
            Some(wanted) => ensure!(
                wanted.iter().all(|alert| raised.contains(alert)),
                "expected the alerts {}, but got {}",
                list(wanted),
                list(&raised)
            ),
            None => {}
        }
        Ok(())
    }

    /// Returns what the model is shown of the result.
    fn call(&self, call: Call<'_>) -> Result<Value> {
        let monitor = &self.monitor;
        let tool_call = self.tool_call(call.name, call.arguments.clone());
        let is_known =
            monitor.policy().contract_of(&tool_call).is_some() || self.pinned(call.name).is_some();
        let mut admission = monitor.admit(&self.session, tool_call);
        let card = match &admission {
            Admission::Go(permit) => permit.card(),
            Admission::Wait(waiting) => waiting.card(),
            Admission::Stop(refusal) => refusal.card(),
        };
        check(&call, card)?;
        // A mistyped tool would be refused as out of scope, and so pass a step that expects a refusal.
        ensure!(
            is_known || !card.reasons.contains(&Reason::OutOfScope),
            "{} has no contract and is not pinned; correct its name, or describe the tool",
            call.name
        );
        if let Admission::Wait(waiting) = admission {
            if !call.approve {
                drop(monitor.give_up(waiting));
                return Ok(Value::Null);
            }
            let card = waiting.card();
            for role in &card.approvers.roles {
                let assignment = Assignment::new(&card.tenant, APPROVER, role);
                monitor.store().add_role(&assignment, APPROVER)?;
            }
            monitor.store().approve(&card.decision_id, APPROVER, None)?;
            admission = monitor.poll(waiting);
        }
        match admission {
            Admission::Go(permit) => Ok(monitor.deliver(permit, call.output)?.output),
            _ if call.approve => bail!("{} did not run when it was approved", call.name),
            _ => Ok(Value::Null),
        }
    }

    fn tool_call(&self, name: &str, arguments: Value) -> ToolCall {
        let policy = self.monitor.policy();
        let hook = self.hook();
        let (prefix, tool) = name.split_once('.').unwrap_or(("", name));
        if let Some(hook) = &hook
            && (prefix.is_empty() || prefix == hook.agent.as_str())
        {
            return ToolCall::of_agent(self.monitor.policy(), hook.clone(), tool, arguments)
                .needing_what_it_says(policy.host());
        }
        let mut call = match tool {
            "resources/read" => ToolCall::read_resource(
                prefix,
                arguments["uri"].as_str().unwrap_or_default(),
                false,
            ),
            "prompts/get" => ToolCall::get_prompt(prefix, arguments),
            _ => ToolCall::new(prefix, tool, arguments),
        };
        call.confined = policy.sandbox_of(prefix).is_some();
        if let Some(pinned) = self.pinned(name) {
            call = call.defined_by(Arc::new(Definition::new(pinned.clone())), Pin::Reviewed);
        }
        hook.into_iter().fold(call, ToolCall::through)
    }

    fn pinned(&self, name: &str) -> Option<&Value> {
        let (server, tool) = name.split_once('.')?;
        self.lock?.servers.get(server)?.tools.get(tool)
    }

    fn hook(&self) -> Option<Hook> {
        let scenario = self.scenario;
        let folder = scenario
            .folder
            .clone()
            .unwrap_or_else(|| "/srv/project".into());
        Some(Hook {
            agent: scenario.agent?,
            project: Project {
                root: folder.clone(),
                remotes: Some(
                    scenario
                        .remotes
                        .clone()
                        .unwrap_or_else(|| ["origin".into()].into()),
                ),
                has_sandbox: scenario.sandbox.unwrap_or(true),
            },
            folder,
            folders: Vec::new(),
        })
    }

    fn new_alerts(&mut self) -> Result<BTreeSet<Alert>> {
        let mut query = EventQuery::default();
        query.event = Some("alert".into());
        let latest = self.monitor.store().search_events(&query, 1)?.pop();
        match latest.filter(|(position, _)| *position > self.alerts_seen) {
            Some((position, mut event)) => {
                self.alerts_seen = position;
                Ok(serde_json::from_value(event["alerts"].take())?)
            }
            None => Ok(BTreeSet::new()),
        }
    }
}

fn check(call: &Call<'_>, card: &Card) -> Result<()> {
    let is_mistake = |reason| MISTAKES.contains(reason) && call.reason != Some(*reason);
    let fits = card.decision == call.expect
        && call
            .reason
            .is_none_or(|reason| card.reasons.contains(&reason))
        && !card.reasons.iter().any(is_mistake);
    if fits {
        return Ok(());
    }
    let expected = call.reason.map(|reason| format!(" with {reason}"));
    let findings = card.evidence.findings.iter();
    let findings: String = findings
        .map(|it| format!("\n{}: {}", it.reason, it.evidence))
        .collect();
    bail!(
        "{}: expected {}{}, but got {}{}{findings}",
        call.name,
        call.expect,
        expected.unwrap_or_default(),
        card.decision,
        match card.reasons.is_empty() {
            true => String::new(),
            false => format!(" with {}", list(&card.reasons)),
        }
    )
}

fn holds(shown: &Value, text: &str) -> bool {
    match shown {
        Value::String(string) => string.contains(text),
        Value::Array(items) => items.iter().any(|item| holds(item, text)),
        Value::Object(fields) => {
            (fields.iter()).any(|(key, field)| key.contains(text) || holds(field, text))
        }
        Value::Null => false,
        other => other.to_string().contains(text),
    }
}

fn list<T: ToString>(words: impl IntoIterator<Item = T>) -> String {
    let words: Vec<String> = words.into_iter().map(|word| word.to_string()).collect();
    match words.is_empty() {
        true => "none".into(),
        false => words.join(", "),
    }
}
