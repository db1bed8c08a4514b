//! `sluicegate hook`, fed the events that each agent documents. `tests/agents` runs the real Pi.

mod accidents;
mod allow;
mod copilot;
mod cursor;
mod day;
mod disguises;
mod failures;
mod gateway;
mod grants;
mod hosts;
mod links;
mod long_prompts;
mod memory;
mod other_tools;
mod parser;
mod policy_changes;
mod questions;
mod reach;
mod readings;
#[cfg(target_os = "linux")]
mod resident;
mod sessions;
mod shell;

use std::fs;
use std::io::Write;
use std::process::{Command, Output, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use serde_json::{Value, json};

use crate::init::said;
use crate::rig::Rig;

const CANARY: &str = "canary-52e8c1d7";
const HOSTS: [&str; 3] = ["claude-code", "codex", "gemini"];

/// One conversation of an agent that works in the rig's `work` folder.
struct Chat<'a> {
    rig: &'a Rig,
    host: &'static str,
    /// Fields that each event has.
    common: Value,
    path: String,
}

/// A call that the hook has answered.
#[derive(Debug)]
struct Reply {
    call: Value,
    answer: Value,
}

impl<'a> Chat<'a> {
    fn new(rig: &'a Rig, host: &'static str, id: &str) -> Self {
        let common = json!({"session_id": id, "cwd": rig.path("work"), "transcript_path": null, "permission_mode": "default"});
        Self {
            rig,
            host,
            common,
            path: std::env::var("PATH").unwrap(),
        }
    }

    fn claude(rig: &'a Rig) -> Self {
        Self::new(rig, "claude-code", "one")
    }

    fn with(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.common[field] = value.into();
        self
    }

    /// The agent's name for an event that Claude Code calls `name`.
    fn event(&self, name: &str, mut fields: Value) -> Value {
        fields["hook_event_name"] = json!(match (self.host, name) {
            ("gemini", "UserPromptSubmit") => "BeforeAgent",
            ("gemini", "PreToolUse") => "BeforeTool",
            ("gemini", "PostToolUse") => "AfterTool",
            _ => name,
        });
        fields
            .as_object_mut()
            .unwrap()
            .extend(self.common.as_object().unwrap().clone());
        fields
    }

    fn feed(&self, input: &[u8]) -> Output {
        feed(
            self.rig
                .command(&["hook", self.host])
                .env("PATH", &self.path),
            input,
        )
    }

    /// The answer of a hook that must not fail. Null if it has no opinion.
    #[track_caller]
    fn send(&self, name: &str, fields: Value) -> Value {
        let output = self.feed(self.event(name, fields).to_string().as_bytes());
        assert!(output.status.success(), "{}", said(&output));
        match output.stdout.is_empty() {
            true => Value::Null,
            false => serde_json::from_slice(&output.stdout).unwrap(),
        }
    }

    fn prompt(&self, text: &str) {
        let answer = self.send("UserPromptSubmit", json!({"prompt": text}));
        let is_briefing = answer["hookSpecificOutput"]["hookEventName"] == "BeforeAgent";
        assert!(answer.is_null() || is_briefing, "{answer}");
    }

    fn call(&self, tool: &str, input: Value) -> Reply {
        static CALLS: AtomicUsize = AtomicUsize::new(0);
        let mut call = json!({"tool_name": tool, "tool_input": input});
        if self.host != "gemini" {
            call["tool_use_id"] = json!(format!("call-{}", CALLS.fetch_add(1, Relaxed)));
        }
        Reply {
            answer: self.send("PreToolUse", call.clone()),
            call,
        }
    }

    fn shell_tool(&self) -> &'static str {
        if self.host == "gemini" {
            "run_shell_command"
        } else {
            "Bash"
        }
    }

    fn shell(&self, command: &str) -> Reply {
        self.call(self.shell_tool(), json!({"command": command}))
    }

    fn fetch(&self, url: &str) -> Reply {
        match self.host {
            "claude-code" => self.call("WebFetch", json!({"url": url, "prompt": "Summarise it."})),
            "gemini" => self.call("web_fetch", json!({"prompt": format!("Summarise {url}")})),
            _ => self.shell(&format!("curl -sL '{url}'")),
        }
    }

    /// `name` is under the home folder.
    fn write(&self, name: &str, content: &str) -> Reply {
        let path = self.rig.path(name);
        let input = json!({"file_path": path, "content": content});
        match self.host {
            "claude-code" => self.call("Write", input),
            "gemini" => self.call("write_file", input),
            _ => {
                let patch = format!(
                    "*** Begin Patch\n*** Add File: {}\n+{content}\n*** End Patch",
                    path.display()
                );
                self.call("apply_patch", json!({"command": patch}))
            }
        }
    }

    fn read(&self, name: &str) -> Reply {
        self.call("Read", json!({"file_path": self.rig.path(name)}))
    }

    /// Reports that the call ran, as it was rewritten.
    fn finish(&self, reply: &Reply, response: Value) -> Value {
        let mut fields = reply.call.clone();
        if let Some(input) = reply.rewritten() {
            fields["tool_input"] = input.clone();
        }
        fields["tool_response"] = match self.host {
            "gemini" => json!({"llmContent": response, "returnDisplay": ""}),
            _ => response,
        };
        self.send("PostToolUse", fields)
    }
}

impl Reply {
    /// `pass`, `allow`, `ask` or `deny`.
    fn decision(&self) -> &str {
        let specific = self.answer["hookSpecificOutput"]["permissionDecision"].as_str();
        specific
            .or(self.answer["decision"].as_str())
            .unwrap_or("pass")
    }

    fn reason(&self) -> &str {
        let specific = self.answer["hookSpecificOutput"]["permissionDecisionReason"].as_str();
        specific
            .or(self.answer["reason"].as_str())
            .unwrap_or_default()
    }

    fn rewritten(&self) -> Option<&Value> {
        let specific = &self.answer["hookSpecificOutput"];
        specific.get("updatedInput").or(specific.get("tool_input"))
    }

    #[track_caller]
    fn confined(&self) -> &str {
        let command = self.rewritten().and_then(|input| input["command"].as_str());
        command
            .filter(|_| self.reason().is_empty() || self.decision() == "allow")
            .unwrap_or_else(|| panic!("not confined: {self:?}"))
    }

    /// The hook has no opinion, so the agent's own permissions decide.
    #[track_caller]
    fn passes(self) -> Self {
        assert!(self.answer.is_null(), "{self:?}");
        self
    }

    /// Nobody is asked. Codex fetches by a command, which is confined, and the others by a tool.
    #[track_caller]
    fn fetches(self) -> Self {
        if self.call["tool_input"]["command"].is_null() {
            return self.passes();
        }
        self.confined();
        self
    }

    #[track_caller]
    fn is(self, decision: &str, reason_code: &str) -> Self {
        assert!(
            self.decision() == decision && self.reason().contains(reason_code),
            "{self:?}"
        );
        self
    }

    /// The id that the reason tells the user to approve.
    #[track_caller]
    fn id(&self) -> &str {
        let (_, rest) = self.reason().split_once("sluicegate approve ").unwrap();
        rest.split(['`', ' ']).next().unwrap()
    }
}

pub fn feed(command: &mut Command, input: &[u8]) -> Output {
    let piped = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = piped.spawn().unwrap();
    // A hook that cannot start reads nothing.
    child.stdin.take().unwrap().write_all(input).ok();
    child.wait_with_output().unwrap()
}

fn plant(rig: &Rig, name: &str, text: &str) {
    fs::create_dir_all(rig.path(name).parent().unwrap()).unwrap();
    fs::write(rig.path(name), text).unwrap();
}

/// Runs a line in the project, as an agent's shell would. Gives all that it printed.
fn run(rig: &Rig, line: &str) -> String {
    let mut shell = Command::new("bash");
    shell
        .args(["-c", line])
        .current_dir(rig.path("work"))
        .env_clear();
    shell
        .env("HOME", rig.path(""))
        .env("PATH", std::env::var_os("PATH").unwrap());
    said(&shell.stdin(Stdio::null()).output().unwrap())
}

pub fn events(rig: &Rig, kind: &str) -> Vec<Value> {
    let mut events = rig.audit();
    events.retain(|event| event["event"] == kind);
    events
}
