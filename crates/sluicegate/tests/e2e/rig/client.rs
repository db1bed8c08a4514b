//! An MCP client that speaks raw JSON-RPC to a gateway process.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::Instant;

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::{PATIENCE, eventually};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Era {
    Legacy,
    Modern,
}

impl Era {
    pub const BOTH: [Self; 2] = [Self::Legacy, Self::Modern];

    /// As a fixture's script spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Legacy => "legacy",
            Self::Modern => "modern",
        }
    }
}

pub struct Client {
    /// The result of `initialize` or `server/discover`.
    pub welcome: Value,
    /// Messages that have come and that no one has asked for yet, oldest first.
    pub unread: Vec<Value>,
    /// Every line that has been read.
    pub transcript: String,
    era: Era,
    capabilities: Value,
    child: Child,
    lines: mpsc::Receiver<String>,
    stderr: NamedTempFile,
    last_id: u64,
}

impl Client {
    /// Starts the gateway and says nothing yet.
    pub fn spawn(mut command: Command, era: Era, capabilities: Value) -> Self {
        let stderr = NamedTempFile::new().unwrap();
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.stderr(stderr.reopen().unwrap()).spawn().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        let (sender, lines) = mpsc::channel();
        std::thread::spawn(move || {
            output
                .lines()
                .map_while(Result::ok)
                .try_for_each(|line| sender.send(line))
        });
        Self {
            welcome: Value::Null,
            unread: Vec::new(),
            transcript: String::new(),
            era,
            capabilities,
            child,
            lines,
            stderr,
            last_id: 0,
        }
    }

    /// Starts the gateway and opens the conversation.
    pub fn open(command: Command, era: Era, capabilities: Value) -> Self {
        let mut client = Self::spawn(command, era, capabilities.clone());
        if era == Era::Modern {
            client.welcome = client.result("server/discover", json!({}));
            return client;
        }
        let params = json!({
            "protocolVersion": "2025-11-25",
            "capabilities": capabilities,
            "clientInfo": {"name": "rig", "version": "1"},
        });
        client.welcome = client.result("initialize", params);
        client.notify("notifications/initialized", json!({}));
        client
    }

    pub fn send_line(&mut self, line: &str) {
        let input = self.child.stdin.as_mut().unwrap();
        input.write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.send_line(&json!({"jsonrpc": "2.0", "method": method, "params": params}).to_string());
    }

    /// Answers a request from the gateway.
    pub fn answer(&mut self, request: &Value, result: &Value) {
        self.send_line(
            &json!({"jsonrpc": "2.0", "id": request["id"], "result": result}).to_string(),
        );
    }

    /// Sends a request, and gives its id.
    pub fn start(&mut self, method: &str, mut params: Value) -> Value {
        if self.era == Era::Modern {
            params["_meta"]["io.modelcontextprotocol/protocolVersion"] = json!("2026-07-28");
            params["_meta"]["io.modelcontextprotocol/clientCapabilities"] =
                self.capabilities.clone();
        }
        self.last_id += 1;
        let request =
            json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params});
        self.send_line(&request.to_string());
        json!(self.last_id)
    }

    pub fn start_call(&mut self, tool: &str, arguments: Value) -> Value {
        self.start("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    /// Waits for the first unread message that is `wanted`.
    #[track_caller]
    pub fn next(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        let deadline = Instant::now() + PATIENCE;
        loop {
            if let Some(index) = self.unread.iter().position(&wanted) {
                return self.unread.remove(index);
            }
            match self
                .lines
                .recv_timeout(deadline.saturating_duration_since(Instant::now()))
            {
                Ok(line) => self.keep(&line),
                Err(cause) => panic!("{cause}\nunread: {:?}\n{}", self.unread, self.stderr()),
            }
        }
    }

    /// Waits for a request or notification with this method.
    #[track_caller]
    pub fn message(&mut self, method: &str) -> Value {
        self.next(|message| message["method"] == method)
    }

    /// Waits for the whole response to request `id`.
    #[track_caller]
    pub fn response(&mut self, id: &Value) -> Value {
        self.next(|message| message.get("id") == Some(id) && message.get("method").is_none())
    }

    /// Waits for the result of request `id`, which must not fail.
    #[track_caller]
    pub fn finish(&mut self, id: &Value) -> Value {
        let mut response = self.response(id);
        assert!(
            response["result"].is_object(),
            "{response}\n{}",
            self.stderr()
        );
        response["result"].take()
    }

    #[track_caller]
    pub fn result(&mut self, method: &str, params: Value) -> Value {
        let id = self.start(method, params);
        self.finish(&id)
    }

    /// The error of a request that must fail.
    #[track_caller]
    pub fn error(&mut self, method: &str, params: Value) -> Value {
        let id = self.start(method, params);
        let mut response = self.response(&id);
        assert!(response["error"].is_object(), "{response}");
        response["error"].take()
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let id = self.start_call(tool, arguments);
        self.finish(&id)
    }

    pub fn tools(&mut self) -> Vec<Value> {
        let listed = self.result("tools/list", json!({}));
        listed["tools"].as_array().unwrap().clone()
    }

    pub fn tool_names(&mut self) -> Vec<String> {
        let name = |tool: &Value| tool["name"].as_str().unwrap().to_owned();
        self.tools().iter().map(name).collect()
    }

    /// What the gateway has written to its standard error so far.
    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(self.stderr.path()).unwrap()).into_owned()
    }

    #[track_caller]
    pub fn await_stderr(&self, text: &str) {
        eventually(text, || self.stderr().contains(text).then_some(()));
    }

    /// Sends the gateway a signal, such as `TERM` or `KILL`.
    pub fn signal(&self, name: &str) {
        let pid = self.child.id().to_string();
        let mut kill = Command::new("sh");
        assert!(
            kill.args(["-c", "kill -s $0 $1", name, &pid])
                .status()
                .unwrap()
                .success()
        );
    }

    pub fn close_input(&mut self) {
        self.child.stdin.take();
    }

    /// Waits for the gateway to exit, and reads all that it wrote.
    pub fn wait(&mut self) -> ExitStatus {
        let status = eventually("the gateway to exit", || self.child.try_wait().unwrap());
        while let Ok(line) = self.lines.recv_timeout(PATIENCE) {
            self.keep(&line);
        }
        status
    }

    /// Closes the gateway's input, after which it must exit cleanly.
    #[track_caller]
    pub fn close(&mut self) {
        self.close_input();
        assert!(self.wait().success(), "{}", self.stderr());
    }

    fn keep(&mut self, line: &str) {
        self.unread
            .push(sluicegate_mcp::json::parse(line.as_bytes()).unwrap());
        self.transcript.extend([line, "\n"]);
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}
