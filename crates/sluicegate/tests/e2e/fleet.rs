//! `sluicegate serve` as an operator runs it: watched, limited, stopped, and as replicas.

#[cfg(target_os = "linux")]
mod full_disk;
mod mcp;
mod operations;
mod outages;
#[path = "../../../../tests/support/postgres.rs"]
mod postgres;
mod released;
mod replicas;
pub mod served;

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use self::postgres::Postgres;
use self::served::Served;
use crate::rig::Rig;

const POLICY: &str = r#"
[approvals]
wait = "0s"
[known]
address = ["*@corp.example"]
[tools.inbox]
effects = ["read"]
[tools.send]
effects = ["send"]
targets = { "$.to" = "address" }
returns = { trust = "own", secrecy = "public" }
[tools.refund]
effects = ["write"]
fixed_target = true
[[quotas]]
name = "refunds"
tools = ["refund"]
per = "tenant"
calls = 5
"#;

/// What replicas share: a database, a config and a signing key. Each has a state folder of its own.
struct Fleet {
    rig: Rig,
    database: Postgres,
}

impl Fleet {
    fn new() -> Self {
        let rig = Rig::new(POLICY);
        rig.ok(&["key"]);
        fs::rename(rig.path("state/signing.key"), rig.path("signing.key")).unwrap();
        let database = Postgres::start();
        Self { rig, database }
    }

    fn command(&self, machine: &str, args: &[&str]) -> Command {
        let mut command = self.rig.command(args);
        command
            .env("SLUICEGATE_STATE", self.rig.path(machine))
            .env("SLUICEGATE_HOST_TOKEN", served::HOST)
            .env("SLUICEGATE_DATABASE_URL", self.database.url())
            .env("SLUICEGATE_SIGNING_KEY_FILE", self.rig.path("signing.key"));
        command
    }

    fn replica(&self, machine: &str) -> Served {
        let args = ["serve", "--public-url=https://gate.corp.example"];
        Served::start(self.command(machine, &args))
    }

    /// Runs a command that must succeed, on a machine that serves nothing.
    #[track_caller]
    fn ok(&self, args: &[&str]) -> String {
        let output = self.command("laptop", args).output().unwrap();
        assert!(output.status.success(), "{args:?}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// The events of a log that verifies.
    fn audit(&self) -> Vec<Value> {
        self.ok(&["audit", "verify"]);
        let events = self.ok(&["audit", "export"]);
        let parse = |line| serde_json::from_str(line).unwrap();
        events.lines().map(parse).collect()
    }
}

fn mail(to: &str) -> Value {
    json!({"tool": "send", "arguments": {"to": to}})
}
