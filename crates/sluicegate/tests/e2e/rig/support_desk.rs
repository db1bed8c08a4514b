//! `examples/support-desk` and its policy, behind the real binary.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use sluicegate_monitor::{Assignment, Store};

use super::{Client, Era, PATIENCE, Rig, assert_ran, decision};

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/support-desk");

pub struct SupportDesk {
    pub rig: Rig,
}

impl SupportDesk {
    /// A copy of the example, in which a stopped call answers at once. The login name of the rig's
    /// commands, `local`, is a supervisor of the tenant `acme`.
    pub fn new() -> Self {
        let rig = Rig::new("");
        for entry in fs::read_dir(EXAMPLE).unwrap() {
            let file = entry.unwrap().path();
            if file
                .extension()
                .is_some_and(|end| end == "py" || end == "sql")
            {
                fs::copy(&file, rig.path("work").join(file.file_name().unwrap())).unwrap();
            }
        }
        fs::copy(format!("{EXAMPLE}/sluicegate.toml"), rig.config()).unwrap();
        let desk = Self { rig };
        desk.change_policy("wait = \"45s\"", "wait = \"0s\"");
        let tables = fs::read_to_string(format!("{EXAMPLE}/desk.sql")).unwrap();
        desk.database().execute_batch(&tables).unwrap();
        let store = Store::open(&desk.rig.path("state")).unwrap();
        for (user, role) in [
            ("staff", "support"),
            ("staff", "payroll"),
            ("bot", "self-service"),
            ("local", "supervisor"),
        ] {
            store
                .add_role(&Assignment::new("acme", user, role), "setup")
                .unwrap();
        }
        desk
    }

    /// Replaces text that the policy must hold.
    #[track_caller]
    pub fn change_policy(&self, old: &str, new: &str) {
        self.rig.edit_config(|text| {
            assert!(text.contains(old), "the policy has no {old:?}");
            text.replacen(old, new, 1)
        });
    }

    /// `sluicegate mcp` for a member of the tenant `acme`'s staff, who may use every tool.
    pub fn gateway(&self) -> Command {
        self.rig.command(&["mcp", "--tenant=acme", "--user=staff"])
    }

    pub fn connect(&self) -> Client {
        Client::open(self.gateway(), Era::Legacy, json!({}))
    }

    /// A gateway with these arguments after `mcp`.
    pub fn connect_with(&self, arguments: &[&str]) -> Client {
        let command = self.rig.command(&[&["mcp"], arguments].concat());
        Client::open(command, Era::Legacy, json!({}))
    }

    /// The server's own database.
    pub fn database(&self) -> rusqlite::Connection {
        let database = rusqlite::Connection::open(self.rig.path("work/desk.db")).unwrap();
        database.busy_timeout(PATIENCE).unwrap();
        database
    }

    /// The parameters of each call to `tool` that reached the server.
    pub fn received(&self, tool: &str) -> Vec<Value> {
        let requests = self.column("SELECT request FROM received ORDER BY number");
        let calls = requests.into_iter().map(|mut call| call["params"].take());
        calls.filter(|call| call["name"] == tool).collect()
    }

    /// Each refund that was paid: its `order_id`, `cents` and `account`.
    pub fn refunds(&self) -> Vec<Value> {
        self.column(
            "SELECT json_object('order_id', order_id, 'cents', cents, 'account', account) FROM refunds ORDER BY id",
        )
    }

    fn column(&self, sql: &str) -> Vec<Value> {
        let database = self.database();
        let mut query = database.prepare(sql).unwrap();
        let rows = query.query_map([], |row| row.get::<_, String>(0)).unwrap();
        rows.map(|text| sluicegate_mcp::json::parse(text.unwrap().as_bytes()).unwrap())
            .collect()
    }

    /// The arguments of `refund_order`.
    pub fn refund(order: &str, amount: u32, account: &str) -> Value {
        json!({"order_id": order, "amount": amount, "account": account})
    }

    /// Looks the order up and proposes its refund, which must wait for a person. Gives its id.
    #[track_caller]
    pub fn ask_for_refund(client: &mut Client, refund: &Value) -> String {
        assert_ran(&client.call("get_order", json!({"order_id": refund["order_id"]})));
        let result = client.call("refund_order", refund.clone());
        let card = decision(&result);
        assert_eq!(card["decision"], "ask", "{result}");
        card["decision_id"].as_str().unwrap().to_owned()
    }
}
