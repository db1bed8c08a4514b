//! A monitor with one session, and an agent that calls whatever it is told to.

use serde_json::Value;
use sluicegate_monitor::{
    Admission, Card, Label, Monitor, NewSession, Outcome, Permit, Principal, SessionId, Speaker,
    ToolCall, load_policy,
};
use tempfile::TempDir;

use crate::database::Database;

pub const GO: &str = "go";

pub const MAIL: &str = r#"
[tools.inbox]
effects = ["read"]
[tools.send]
effects = ["send"]
targets = { "$.to[*]" = "address", "$.cc[*]" = "address" }
returns = { trust = "own", secrecy = "public" }
"#;

pub struct Desk {
    pub monitor: Monitor,
    pub session: SessionId,
    pub folder: TempDir,
}

impl Desk {
    /// `{folder}` in the config is a scratch folder, which also holds the config and the state.
    pub fn clean(config: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let monitor = open(&folder, config);
        let session = monitor
            .open_session(NewSession::clean(Principal::new("owner", "agent")))
            .unwrap();
        Self {
            monitor,
            session,
            folder,
        }
    }

    /// The operator has made `request`, and the model has read a stranger's private mail.
    pub fn exposed(config: &str, request: &str) -> Self {
        let desk = Self::clean(config);
        desk.request(request);
        desk.monitor
            .observe(&desk.session, "mail", Label::UNKNOWN)
            .unwrap();
        desk
    }

    /// The same state and session, as a new process with this config would find them.
    pub fn restart(self, config: &str) -> Self {
        drop(self.monitor);
        Self {
            monitor: open(&self.folder, config),
            ..self
        }
    }

    pub fn request(&self, text: &str) {
        self.monitor
            .add_request(&self.session, Speaker::Operator, text)
            .unwrap();
    }

    pub fn request_with(&self, text: &str, tools: &[&str]) {
        let (monitor, tools) = (&self.monitor, tools.iter().copied());
        (monitor.add_request_with_tools(&self.session, Speaker::Operator, text, tools)).unwrap();
    }

    /// Goes on in a new exposed session of the same user.
    pub fn next_session(&mut self, request: &str) {
        self.switch_to("owner", "default", &[]);
        self.request(request);
        self.monitor
            .observe(&self.session, "mail", Label::UNKNOWN)
            .unwrap();
    }

    /// Runs a call that needs no approval, and answers `result`.
    #[track_caller]
    pub fn run(&self, tool: &str, arguments: Value, result: Value) {
        let permit = self.permit(tool, arguments);
        self.monitor
            .settle(permit, Outcome::Committed(&result))
            .unwrap();
    }

    pub fn admit(&self, tool: &str, arguments: Value) -> Admission {
        let (server, tool) = tool.split_once('.').unwrap_or(("", tool));
        self.monitor
            .admit(&self.session, ToolCall::new(server, tool, arguments))
    }

    /// [`GO`] if the call ran, and otherwise the decision and its leading reason.
    pub fn call(&self, tool: &str, arguments: Value) -> String {
        self.end(self.admit(tool, arguments))
    }

    pub fn end(&self, admission: Admission) -> String {
        let refusal = match admission {
            Admission::Go(permit) => {
                return self
                    .monitor
                    .settle(permit, Outcome::Committed(&Value::Null))
                    .map(|_| GO.to_owned())
                    .unwrap();
            }
            Admission::Wait(waiting) => self.monitor.give_up(waiting),
            Admission::Stop(refusal) => refusal,
        };
        format!(
            "{} {}",
            refusal.card().decision,
            refusal.card().reason_code.unwrap()
        )
    }

    #[track_caller]
    pub fn permit(&self, tool: &str, arguments: Value) -> Permit {
        match self.admit(tool, arguments) {
            Admission::Go(permit) => permit,
            other => panic!("{tool} did not run: {other:?}"),
        }
    }

    /// Runs a tool that needs no arguments and answers `result`.
    pub fn read(&self, tool: &str, result: Value) {
        self.run(tool, serde_json::json!({}), result);
    }

    /// The card of a call that must wait for a person.
    #[track_caller]
    pub fn ask(&self, tool: &str, arguments: Value) -> Card {
        match self.admit(tool, arguments) {
            Admission::Wait(waiting) => self.monitor.give_up(waiting).card().clone(),
            other => panic!("{tool} did not wait: {other:?}"),
        }
    }

    /// Makes the call, approves it once, and returns the approval's id.
    pub fn approve(&self, tool: &str, arguments: Value) -> String {
        let id = self.ask(tool, arguments).decision_id;
        self.monitor.store().approve(&id, "approver", None).unwrap();
        id
    }

    pub fn events(&self) -> Vec<Value> {
        self.monitor
            .store()
            .events_after(0, 10_000)
            .unwrap()
            .into_iter()
            .map(|(_, event)| event)
            .collect()
    }

    pub fn database(&self) -> Database {
        Database::of(&self.folder.path().join("state"))
    }
}

pub fn open(folder: &TempDir, config: &str) -> Monitor {
    let (file, state) = (
        folder.path().join("sluicegate.toml"),
        folder.path().join("state"),
    );
    std::fs::write(
        &file,
        format!(
            "version = 1\n{}",
            config.replace("{folder}", folder.path().to_str().unwrap())
        ),
    )
    .unwrap();
    Database::prepare(&state);
    Monitor::open(load_policy(&file, &state).unwrap(), &state).unwrap()
}

impl Desk {
    /// Goes on in a new, clean session of this user and tenant, for which the host states `roles`.
    pub fn switch_to(&mut self, user: &str, tenant: &str, roles: &[&str]) {
        let principal = Principal {
            tenant: tenant.into(),
            roles: roles.iter().map(|role| role.to_string()).collect(),
            ..Principal::new(user, "agent")
        };
        self.session = self
            .monitor
            .open_session(NewSession::clean(principal))
            .unwrap();
    }
}
