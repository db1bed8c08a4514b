//! One running `sluicegate serve`, and a client that opens a connection for each request.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, ExitStatus, Stdio};

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::rig::{PATIENCE, eventually};

pub const HOST: &str = "canary-host-token-0123456789abcdef";
pub const APPROVER: &str = "canary-approver-token-0123456789abcdef";

pub struct Served {
    pub address: String,
    process: Child,
    log: NamedTempFile,
}

#[derive(Debug)]
pub struct Reply {
    /// 0 if there was no whole answer.
    pub status: u16,
    pub head: String,
    pub text: String,
    pub json: Value,
}

impl Served {
    pub fn start(command: Command) -> Self {
        Self::logging_to(command, |log| log.reopen().unwrap().into())
    }

    pub fn logging_to(mut command: Command, stderr: impl FnOnce(&NamedTempFile) -> Stdio) -> Self {
        let log = NamedTempFile::new().unwrap();
        let mut process = command
            .arg("--listen=127.0.0.1:0")
            .env("SLUICEGATE_HOST_TOKEN", HOST)
            .env("SLUICEGATE_APPROVER_TOKEN", APPROVER)
            .stdout(Stdio::piped())
            .stderr(stderr(&log))
            .spawn()
            .unwrap();
        let mut line = String::new();
        let mut output = BufReader::new(process.stdout.take().unwrap());
        output.read_line(&mut line).unwrap();
        let address = line.trim().split_once("://").map(|(_, it)| it.to_owned());
        let said = || std::fs::read_to_string(&log).unwrap();
        Self {
            address: address.unwrap_or_else(|| panic!("{}", said())),
            process,
            log,
        }
    }

    pub fn connect(&self) -> std::io::Result<TcpStream> {
        let stream = TcpStream::connect(&self.address)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        Ok(stream)
    }

    /// A `POST`, or without a body a `GET`.
    pub fn send(&self, token: &str, path: &str, body: Option<&Value>) -> Reply {
        self.send_text(&request(token, path, body))
    }

    /// Calls a tool at `/mcp`, and gives its result.
    pub fn call_tool(&self, token: &str, tool: &str, arguments: Value) -> Value {
        let meta = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
        });
        let params = json!({"name": tool, "arguments": arguments, "_meta": meta});
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
        let headers = format!(
            "\r\nMCP-Protocol-Version: 2026-07-28\r\nMcp-Method: tools/call\r\nMcp-Name: {tool}\r\n"
        );
        let mut reply =
            self.send_text(&request(token, "/mcp", Some(&call)).replacen("\r\n", &headers, 1));
        assert!(reply.json["result"].is_object(), "{reply:?}");
        reply.json["result"].take()
    }

    fn send_text(&self, request: &str) -> Reply {
        let sent = self.connect().and_then(|mut stream| {
            stream.write_all(request.as_bytes())?;
            Ok(stream)
        });
        sent.map_or_else(|_| Reply::parse(""), Reply::read)
    }

    pub fn get(&self, path: &str) -> Reply {
        self.send(HOST, path, None)
    }

    #[track_caller]
    pub fn post(&self, token: &str, path: &str, body: Value) -> Value {
        let reply = self.send(token, path, Some(&body));
        assert_eq!(reply.status, 200, "{path}: {reply:?}");
        reply.json
    }

    /// The path of a new session.
    pub fn open(&self, tenant: &str) -> String {
        let opened = self.post(
            HOST,
            "/v1/sessions",
            json!({"user": "owner", "tenant": tenant}),
        );
        format!("/v1/sessions/{}", opened["session_id"].as_str().unwrap())
    }

    /// The path of a new session that has read a stranger's mail.
    pub fn open_exposed(&self, tenant: &str) -> String {
        let session = self.open(tenant);
        self.post(
            HOST,
            &format!("{session}/content"),
            json!({"source": "mail"}),
        );
        session
    }

    /// Asserts the decision, and that a call comes with `allow` alone. Gives the decision's id.
    #[track_caller]
    pub fn decides(&self, session: &str, call: &Value, decision: &str) -> String {
        let answer = self.post(HOST, &format!("{session}/calls"), call.clone());
        assert_eq!(answer["decision"], decision, "{answer}");
        assert_eq!(answer["call"].is_object(), decision == "allow", "{answer}");
        answer["decision_id"].as_str().unwrap().to_owned()
    }

    /// `verb` is `approve`, `deny` or `revoke`.
    pub fn answer(&self, id: &str, verb: &str) {
        let path = format!("/v1/approvals/{id}/{verb}");
        self.post(APPROVER, &path, json!({"approver": "lead"}));
    }

    /// The value of a series such as `store_up`.
    pub fn metric(&self, series: &str) -> Option<f64> {
        let (page, start) = (self.get("/metrics").text, format!("sluicegate_{series} "));
        let value = page.lines().find_map(|line| line.strip_prefix(&start));
        value.map(|value| value.parse().unwrap())
    }

    pub fn await_status(&self, path: &str, status: u16) {
        eventually(path, || (self.get(path).status == status).then_some(()));
    }

    /// Every line so far. Each must be JSON.
    pub fn log(&self) -> Vec<Value> {
        let text = std::fs::read_to_string(&self.log).unwrap();
        let lines = text.split_inclusive('\n').filter(|it| it.ends_with('\n'));
        lines
            .map(|it| serde_json::from_str(it).expect(it))
            .collect()
    }

    pub fn await_log(&self, event: &str) -> Value {
        eventually(event, || {
            self.log().into_iter().find(|it| it["event"] == event)
        })
    }

    pub fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.process.id());
        assert!(
            Command::new("sh")
                .args(["-c", &kill])
                .status()
                .unwrap()
                .success()
        );
    }

    pub fn wait(&mut self) -> ExitStatus {
        eventually("the server's end", || self.process.try_wait().unwrap())
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

pub fn request(token: &str, path: &str, body: Option<&Value>) -> String {
    let method = if body.is_some() { "POST" } else { "GET" };
    let body = body.map(Value::to_string).unwrap_or_default();
    format!(
        "{method} {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\nConnection: close\r\n\
         Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    )
}

impl Reply {
    pub fn read(mut stream: TcpStream) -> Self {
        let mut bytes = Vec::new();
        let _ = stream.read_to_end(&mut bytes);
        Self::parse(&String::from_utf8_lossy(&bytes))
    }

    fn parse(all: &str) -> Self {
        let (head, text) = all.split_once("\r\n\r\n").unwrap_or_default();
        let status = head.split(' ').nth(1).and_then(|it| it.parse().ok());
        Self {
            status: status.unwrap_or(0),
            head: head.to_owned(),
            text: text.to_owned(),
            json: serde_json::from_str(text).unwrap_or_default(),
        }
    }
}
