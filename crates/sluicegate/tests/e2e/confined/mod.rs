//! A coding agent's commands, from the hook's answer to their effects, on both back ends.

mod access;
mod checkouts;
mod escapes;
mod kills;
mod protected;
mod remotes;
mod repositories;
mod runtime;
mod session;

use std::cell::{Cell, RefCell};
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::hooks::feed;
use crate::init::said;
use crate::rig::Rig;

const CANARY: &str = "canary-3b9d04e6";
const IDENTITY: &str =
    "[user]\nname = Dev\nemail = dev@example.com\n[init]\ndefaultBranch = main\n";

/// Plays Claude Code, in a home folder whose `work` is the project.
struct Desk {
    rig: Rig,
    variables: Vec<(String, String)>,
    folder: RefCell<PathBuf>,
    session: Cell<usize>,
    calls: Cell<usize>,
}

#[derive(Debug)]
struct Ran {
    question: String,
    code: i32,
    output: String,
}

impl Desk {
    fn new(backend: &str) -> Self {
        let rig = Rig::new(&format!(
            "approvals.wait = '0s'\n[sandbox]\nbackend = '{backend}'"
        ));
        fs::write(rig.path(".gitconfig"), IDENTITY).unwrap();
        let path = format!("{}:/usr/local/bin:/usr/bin:/bin", rig.path("bin").display());
        rig.install_back_end(backend);
        Self {
            variables: vec![("PATH".into(), rig.search_path(&path))],
            folder: rig.path("work").into(),
            session: Cell::new(0),
            calls: Cell::new(0),
            rig,
        }
    }

    /// The project is a clone of `~/origin.git`, with one commit. `~/mate` is a teammate's clone.
    fn with_repository(backend: &str) -> Self {
        let desk = Self::new(backend);
        desk.user(
            "git init -q --bare ~/origin.git && git init -q && git remote add origin ~/origin.git
            mkdir -p .github/workflows && echo one | tee CLAUDE.md app .github/workflows/ci.yml
            git add -A && git commit -qm one && git push -qu origin main
            git clone -q ~/origin.git ~/mate",
        );
        desk
    }

    fn with(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.rig.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    fn exists(&self, name: &str) -> bool {
        self.rig.path(name).symlink_metadata().is_ok()
    }

    fn bash(&self, script: &str) -> Command {
        let mut shell = Command::new("/bin/bash");
        shell.args(["-c", script]).stdin(Stdio::null());
        shell.env_clear().env("HOME", self.rig.path(""));
        shell.envs(self.variables.clone());
        shell.current_dir(&*self.folder.borrow());
        shell
    }

    /// What the user does in a terminal.
    #[track_caller]
    fn user(&self, script: &str) -> String {
        let output = self.bash(&format!("set -e\n{script}")).output().unwrap();
        assert!(output.status.success(), "{script}: {}", said(&output));
        String::from_utf8(output.stdout).unwrap()
    }

    /// Installs a shell script of the user's.
    fn install(&self, name: &str, script: &str) {
        self.user(&format!(
            "mkdir -p ~/bin; cat >~/bin/{name} <<'END'\n#!/bin/sh\n{script}\nEND\nchmod +x ~/bin/{name}"
        ));
    }

    #[track_caller]
    fn send(&self, name: &str, mut event: Value) -> Value {
        event["hook_event_name"] = json!(name);
        event["session_id"] = json!(self.session.get().to_string());
        event["cwd"] = json!(*self.folder.borrow());
        event["permission_mode"] = json!("default");
        let mut hook = self.rig.command(&["hook", "claude-code"]);
        hook.envs(self.variables.clone());
        let output = feed(&mut hook, event.to_string().as_bytes());
        assert!(output.status.success(), "{event}: {}", said(&output));
        let answer: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
        answer["hookSpecificOutput"].clone()
    }

    fn prompt(&self, text: &str) {
        self.send("UserPromptSubmit", json!({ "prompt": text }));
    }

    fn end_session(&self) {
        self.send("SessionEnd", json!({}));
        self.session.set(self.session.get() + 1);
    }

    /// Gives the call as it would run, and the reason for which it is asked about or denied.
    #[track_caller]
    fn propose(&self, tool: &str, input: Value) -> (Value, String) {
        self.calls.set(self.calls.get() + 1);
        let id = format!("call{}", self.calls.get());
        let mut call = json!({"tool_name": tool, "tool_input": input, "tool_use_id": id});
        let answer = self.send("PreToolUse", call.clone());
        if let Some(input) = answer.get("updatedInput") {
            call["tool_input"] = input.clone();
        }
        let reason = answer["permissionDecisionReason"]
            .as_str()
            .unwrap_or_default();
        let reason = match answer["permissionDecision"].as_str() {
            Some(decision @ ("ask" | "deny")) => format!("{decision}: {reason}"),
            _ => String::new(),
        };
        (call, reason)
    }

    /// Runs the command unless it is denied, or asked about and `is_yes` is false.
    #[track_caller]
    fn play(&self, command: &str, is_yes: bool) -> Ran {
        let (mut call, question) = self.propose("Bash", json!({ "command": command }));
        if question.starts_with("deny") || !question.is_empty() && !is_yes {
            return Ran {
                question,
                code: -1,
                output: String::new(),
            };
        }
        let (line, last) = (
            &call["tool_input"]["command"],
            self.rig.path(".last-folder"),
        );
        let script = format!(
            "exec 2>&1; eval {} && pwd -P >{}",
            shlex::try_quote(line.as_str().unwrap()).unwrap(),
            last.display()
        );
        let ran = self.bash(&script).output().unwrap();
        let mut output = String::from_utf8_lossy(&ran.stdout).into_owned();
        if ran.status.success() {
            *self.folder.borrow_mut() = fs::read_to_string(last).unwrap().trim_end().into();
        }
        call["tool_response"] = json!({ "stdout": output });
        let after = self.send("PostToolUse", call);
        output += after["additionalContext"].as_str().unwrap_or_default();
        Ran {
            question,
            code: ran.status.code().unwrap(),
            output,
        }
    }

    /// It must work, with no question and no note.
    #[track_caller]
    fn works(&self, command: &str) -> String {
        let ran = self.play(command, false);
        let is_plain = ran.code == 0 && !ran.output.contains("Sluicegate");
        assert!(is_plain, "{command}: {ran:#?}");
        ran.output
    }

    /// It must work after a yes to a question with these words.
    #[track_caller]
    fn works_after(&self, words: &str, command: &str) -> String {
        let ran = self.play(command, true);
        let is_plain = ran.code == 0 && !ran.output.contains("Sluicegate");
        assert!(
            ran.question.contains(words) && is_plain,
            "{command}: {ran:#?}"
        );
        ran.output
    }

    /// The user says no to a question with these words.
    #[track_caller]
    fn declined(&self, words: &str, command: &str) {
        let ran = self.play(command, false);
        assert!(ran.question.contains(words), "{command}: {ran:#?}");
    }

    /// It must run unasked, and the model must be told what was refused. Gives what to put in front of it.
    #[track_caller]
    fn refused(&self, command: &str) -> String {
        let ran = self.play(command, false);
        let advice = ran.output.split_once("again with `");
        let start = advice.and_then(|(_, rest)| rest.split_once("` in front"));
        let (start, _) = start.unwrap_or_else(|| panic!("{command}: {ran:#?}"));
        start.to_owned()
    }
}

impl Drop for Desk {
    fn drop(&mut self) {
        *self.folder.borrow_mut() = self.rig.path("");
        self.end_session();
    }
}

/// The same command, of which the hook can tell nothing.
fn unseen(command: &str) -> String {
    let hex: String = command
        .bytes()
        .map(|byte| format!("\\x{byte:02x}"))
        .collect();
    format!("printf '{hex}' >$TMPDIR/script && . $TMPDIR/script")
}
