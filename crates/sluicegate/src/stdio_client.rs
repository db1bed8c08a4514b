//! A blocking MCP client for a child process, used by the commands that start their own gateway.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, anyhow, bail};
use serde_json::{Value, json};
use sluicegate_mcp::Reply;

pub const PROTOCOL: &str = "2025-11-25";

pub struct StdioClient {
    server: Child,
    replies: Lines<BufReader<ChildStdout>>,
    last_id: u64,
}

impl StdioClient {
    /// Declares no capabilities, so that no server can ask it anything.
    pub fn connect(mut command: Command, name: &str) -> Result<Self> {
        let mut server = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let replies = BufReader::new(server.stdout.take().context("no output")?).lines();
        let mut client = Self {
            server,
            replies,
            last_id: 0,
        };
        let about = json!({"name": name, "version": env!("CARGO_PKG_VERSION")});
        let greeting =
            json!({"protocolVersion": PROTOCOL, "capabilities": {}, "clientInfo": about});
        client.result("initialize", greeting)?;
        client.write(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))?;
        Ok(client)
    }

    /// For a request that must not fail.
    pub fn result(&mut self, method: &str, params: Value) -> Result<Value> {
        let reply = self.request(method, params)?;
        reply.map_err(|error| anyhow!("`{method}` failed: {error}"))
    }

    pub fn request(&mut self, method: &str, params: Value) -> Result<Reply> {
        self.last_id += 1;
        let id = self.last_id;
        self.write(&json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}))?;
        for line in &mut self.replies {
            let mut message = sluicegate_mcp::json::parse(line?.as_bytes())?;
            if message["id"] == id && message.get("method").is_none() {
                let result = message.get_mut("result").map(Value::take);
                return Ok(result.ok_or_else(|| message["error"].take()));
            }
        }
        bail!("the server ended before it answered `{method}`")
    }

    fn write(&mut self, message: &Value) -> Result<()> {
        let input = self.server.stdin.as_mut().context("no input")?;
        // Not an `io::Error`: `main` would take its broken pipe for a closed standard output, and
        // exit quietly.
        writeln!(input, "{message}").map_err(|error| anyhow!("the server has ended: {error}"))
    }
}

impl Drop for StdioClient {
    fn drop(&mut self) {
        // This closes the server's input first, which is how a stdio server is asked to end.
        let _ = self.server.wait();
    }
}
