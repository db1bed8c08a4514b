//! A handle on one scriptable server; `server.py` says what a script can do.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::eventually;

const PROGRAM: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/rig/server.py");

pub struct Fixture {
    folder: PathBuf,
}

impl Fixture {
    pub(super) fn new(folder: PathBuf, script: &Value) -> Self {
        fs::create_dir(&folder).unwrap();
        fs::write(folder.join("script.json"), script.to_string()).unwrap();
        Self { folder }
    }

    /// The `command` and `args` lines of a config entry for this server.
    pub fn launch(&self) -> String {
        let args = json!(["-IS", PROGRAM, self.folder]);
        format!("command = 'python3'\nargs = {args}")
    }

    /// Changes the script, even while the server runs.
    pub fn edit(&self, edit: impl FnOnce(&mut Value)) {
        let (path, next) = (self.folder.join("script.json"), self.folder.join("next"));
        let mut script = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        edit(&mut script);
        fs::write(&next, script.to_string()).unwrap();
        fs::rename(next, path).unwrap();
    }

    /// Lets `{"wait_for": name}` steps go on.
    pub fn release(&self, name: &str) {
        fs::write(self.folder.join(name), "").unwrap();
    }

    /// Every line received, as it came.
    pub fn transcript(&self) -> String {
        fs::read_to_string(self.folder.join("received.jsonl")).unwrap_or_default()
    }

    /// The messages received with this method.
    pub fn received(&self, method: &str) -> Vec<Value> {
        let mut messages = self.records("received.jsonl");
        messages.retain(|message| message["method"] == method);
        messages
    }

    /// Waits for the first message with this method.
    pub fn await_message(&self, method: &str) -> Value {
        eventually(method, || self.received(method).into_iter().next())
    }

    /// The parameters of each `tools/call` received.
    pub fn calls(&self) -> Vec<Value> {
        let calls = self.received("tools/call").into_iter();
        calls.map(|mut call| call["params"].take()).collect()
    }

    /// The `pid`, `time`, `cwd`, `args` and `env` of each process that ran this script.
    pub fn starts(&self) -> Vec<Value> {
        self.records("starts.jsonl")
    }

    /// The `pid` of each process that a `be_stubborn` step started.
    pub fn descendants(&self) -> Vec<Value> {
        self.records("descendants.jsonl")
    }

    fn records(&self, name: &str) -> Vec<Value> {
        let bytes = fs::read(self.folder.join(name)).unwrap_or_default();
        let lines = bytes.split_inclusive(|&byte| byte == b'\n');
        let whole = lines.filter(|line| line.ends_with(b"\n"));
        whole
            .map(|line| sluicegate_mcp::json::parse(line).unwrap())
            .collect()
    }
}
