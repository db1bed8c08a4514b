//! A throwaway home for the real binary, with fixture servers and a raw JSON-RPC client.
//!
//! ```text
//! let rig = Rig::new("[approvals]\nwait = '0s'");
//! let mail = rig.server("mail", json!({"tools": {"send": {}}}), "tools.send.effects = ['send']…");
//! let result = rig.connect(Era::Legacy).call("send", json!({"to": "x@evil.example"}));
//! assert!(mail.calls().is_empty());
//! ```

mod client;
mod fixture;
mod model;
mod poisoned;
mod support_desk;

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

pub use client::{Client, Era};
pub use fixture::Fixture;
pub use model::{Answer, Model};
pub use poisoned::{LEAD, MAIL_BODY, POISON, THIEF, poisoned_mail};
pub use support_desk::SupportDesk;

/// How long anything that should happen is waited for.
pub const PATIENCE: Duration = Duration::from_secs(60);

#[cfg(target_os = "linux")]
pub const RUNTIME: &str = "sandbox-runtime";

pub struct Rig {
    home: TempDir,
}

impl Rig {
    /// `settings` is the config's text after `version = 1`.
    pub fn new(settings: &str) -> Self {
        let rig = Self {
            home: TempDir::new().unwrap(),
        };
        fs::create_dir(rig.path("work")).unwrap();
        fs::write(rig.config(), format!("version = 1\n{settings}\n")).unwrap();
        rig
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    /// Puts `srt` on the rig's `PATH` if `backend` needs it, as `npm install --global` would.
    #[cfg(target_os = "linux")]
    pub fn install_back_end(&self, backend: &str) {
        if backend == RUNTIME {
            let cli = PathBuf::from(env!("CARGO_MANIFEST_DIR"))
                .join("../../target/tools/sandbox-runtime/node_modules/.bin/srt")
                .canonicalize();
            fs::create_dir_all(self.path(".npm-global/bin")).unwrap();
            let cli = cli.expect("run scripts/setup to install sandbox-runtime");
            std::os::unix::fs::symlink(cli, self.path(".npm-global/bin/srt")).unwrap();
        }
    }

    /// `path`, and then what has been installed for this rig.
    pub fn search_path(&self, path: &str) -> String {
        match self.path(".npm-global/bin") {
            own if own.exists() => format!("{path}:{}", own.display()),
            _ => path.to_owned(),
        }
    }

    pub fn config(&self) -> PathBuf {
        self.path("sluicegate.toml")
    }

    pub fn edit_config(&self, edit: impl FnOnce(String) -> String) {
        let text = fs::read_to_string(self.config()).unwrap();
        fs::write(self.config(), edit(text)).unwrap();
    }

    /// Adds a fixture server that follows `script` (see `rig/server.py`). `settings` goes at the end
    /// of its table in the config.
    pub fn server(&self, name: &str, script: Value, settings: &str) -> Fixture {
        let fixture = Fixture::new(self.path(name), &script);
        self.edit_config(|text| {
            format!(
                "{text}\n[servers.{name}]\n{}\n{settings}\n",
                fixture.launch()
            )
        });
        fixture
    }

    /// Like `server`, with a contract for each tool that says that it only reads.
    pub fn reader(&self, name: &str, script: Value, settings: &str) -> Fixture {
        let tools = script["tools"]
            .as_object()
            .into_iter()
            .flat_map(|tools| tools.keys());
        let contracts = tools.map(|tool| format!("tools.'{tool}'.effects = ['read']\n"));
        let settings = contracts.collect::<String>() + settings;
        self.server(name, script, &settings)
    }

    /// The binary, with this rig's config, state and home and no other environment but `PATH`.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_sluicegate"));
        command.arg("--config").arg(self.config()).args(args);
        command.env_clear().env("HOME", self.home.path());
        command.env("PATH", self.search_path(&std::env::var("PATH").unwrap()));
        command.env("SLUICEGATE_HEADLESS", "1");
        command.env("SLUICEGATE_STATE", self.path("state"));
        command.current_dir(self.path("work")).stdin(Stdio::null());
        command
    }

    pub fn run(&self, args: &[&str]) -> Output {
        self.command(args).output().unwrap()
    }

    /// Runs a command that must succeed, and gives its standard output.
    pub fn ok(&self, args: &[&str]) -> String {
        let output = self.run(args);
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{args:?} failed: {errors}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// Starts `sluicegate mcp` and opens the conversation, as a client with no capabilities.
    pub fn connect(&self, era: Era) -> Client {
        Client::open(self.command(&["mcp"]), era, serde_json::json!({}))
    }

    /// What `approvals --json` lists.
    pub fn approvals(&self) -> Vec<Value> {
        serde_json::from_str(&self.ok(&["approvals", "--json"])).unwrap()
    }

    /// The events of `audit export`.
    pub fn audit(&self) -> Vec<Value> {
        let events = self.ok(&["audit", "export"]);
        events
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// How each call ended, in order.
    pub fn executions(&self) -> Vec<String> {
        let ending = |event: &Value| Some(event["execution"].as_str()?.to_owned());
        self.audit().iter().filter_map(ending).collect()
    }
}

impl Drop for Rig {
    /// A coding agent's session keeps its temporary files outside the home folder.
    fn drop(&mut self) {
        let sessions = fs::read_dir(self.path("state/sandboxes"));
        for session in sessions.into_iter().flatten().flatten() {
            let facts = fs::read(session.path().join("session.json")).unwrap_or_default();
            let facts: Value = serde_json::from_slice(&facts).unwrap_or_default();
            if let Some(scratch) = facts["scratch"].as_str() {
                fs::remove_dir_all(scratch).ok();
            }
        }
    }
}

/// Waits until `look` finds something.
#[track_caller]
pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}

/// The decision card of a stopped call.
#[track_caller]
pub fn decision(result: &Value) -> &Value {
    let card = &result["_meta"]["dev.sluicegate/decision"];
    assert!(
        result["isError"] == true && card.is_object(),
        "not stopped: {result}"
    );
    card
}

/// The first text of a tool's result.
#[track_caller]
pub fn text(result: &Value) -> &str {
    let text = result["content"][0]["text"].as_str();
    text.unwrap_or_else(|| panic!("no text in {result}"))
}

#[track_caller]
pub fn assert_ran(result: &Value) {
    let ran = result["content"].is_array() && result["isError"] != true;
    assert!(ran, "the call did not run: {result}");
}
