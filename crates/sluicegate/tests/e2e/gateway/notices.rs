//! Progress, logging, cancellation and change notices, in every pair of eras.

use serde_json::{Value, json};

use super::{ERAS, bridge};
use crate::rig::{Client, Era, assert_ran, eventually};

const SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";

/// The parameters of the unread notifications with this method.
fn heard(client: &mut Client, method: &str) -> Vec<Value> {
    let notices = client
        .unread
        .extract_if(.., |message| message["method"] == method);
    notices.map(|mut notice| notice["params"].take()).collect()
}

fn listen(client: &mut Client, filter: &Value) -> Value {
    let id = client.start("subscriptions/listen", json!({"notifications": filter}));
    let acknowledged = client.message("notifications/subscriptions/acknowledged");
    assert_eq!(
        acknowledged["params"],
        json!({"notifications": filter, "_meta": {SUBSCRIPTION: id}})
    );
    id
}

#[test]
fn progress_comes_before_the_result_under_the_clients_token() {
    let steps =
        json!([{"progress": {"progress": 1, "message": "half"}}, {"progress": {"progress": 2}}]);
    for eras in ERAS {
        let (_rig, _server, mut client) =
            bridge(eras, json!({"tools": {"work": {"steps": steps}}}));
        client.result(
            "tools/call",
            json!({"name": "work", "_meta": {"progressToken": "mine"}}),
        );
        let wanted = [
            json!({"progressToken": "mine", "progress": 1, "message": "half"}),
            json!({"progressToken": "mine", "progress": 2}),
        ];
        assert_eq!(heard(&mut client, "notifications/progress"), wanted);
        client.call("work", json!({}));
        assert!(heard(&mut client, "notifications/progress").is_empty());
    }
}

#[test]
fn logs_pass_at_the_level_that_the_client_chose() {
    let logs = ["info", "error"].map(|level| json!({"level": level, "data": level}));
    let script = json!({"tools": {"work": {"steps": [{"log": logs[0]}, {"log": logs[1]}]}}});
    for eras in ERAS {
        let (_rig, server, mut client) = bridge(eras, script.clone());
        client.call("work", json!({}));
        let unasked = heard(&mut client, "notifications/message");
        assert_eq!(
            unasked,
            if eras.0 == Era::Legacy {
                &logs[..]
            } else {
                &[]
            }
        );

        let mut call = json!({"name": "work"});
        match eras.0 {
            Era::Legacy => drop(client.result("logging/setLevel", json!({"level": "warning"}))),
            Era::Modern => call["_meta"] = json!({"io.modelcontextprotocol/logLevel": "warning"}),
        }
        client.result("tools/call", call);
        assert_eq!(heard(&mut client, "notifications/message"), logs[1..]);
        let told = match eras.1 {
            Era::Legacy => server.await_message("logging/setLevel")["params"]["level"].take(),
            Era::Modern => server.calls()[1]["_meta"]["io.modelcontextprotocol/logLevel"].take(),
        };
        assert_eq!(told, "warning");
    }
}

#[test]
fn a_cancellation_reaches_the_server_and_the_call_is_never_answered() {
    let script = json!({"tools": {"slow": {"steps": [{"wait_for": "go"}]}, "echo": {}}});
    for eras in ERAS {
        let (rig, server, mut client) = bridge(eras, script.clone());
        let id = client.start_call("slow", json!({}));
        let call = server.await_message("tools/call");
        client.notify("notifications/cancelled", json!({"requestId": id}));
        let cancelled = server.await_message("notifications/cancelled");
        assert_eq!(cancelled["params"]["requestId"], call["id"]);
        server.release("go");
        assert_ran(&client.call("echo", json!({})));
        client.close();
        assert!(client.unread.is_empty(), "{:?}", client.unread);
        assert_eq!(rig.executions(), ["unknown", "committed"]);
    }
}

#[test]
fn list_changes_pass_through() {
    let notify = |list| json!({"notify": {"method": format!("notifications/{list}/list_changed")}});
    let steps = [notify("prompts"), notify("resources"), notify("tools")];
    let script = json!({"tools": {"grow": {"steps": steps}}, "prompts": [], "resources": []});
    for eras in ERAS {
        let (_rig, server, mut client) = bridge(eras, script.clone());
        assert_eq!(client.tool_names(), ["grow"]);
        let filter = json!({"toolsListChanged": true, "resourcesListChanged": true});
        let id = (eras.0 == Era::Modern).then(|| listen(&mut client, &filter));
        server.edit(|script| script["tools"]["added"] = json!({}));
        client.call("grow", json!({}));

        client.message("notifications/resources/list_changed");
        let notice = client.message("notifications/tools/list_changed");
        assert_eq!(notice["params"]["_meta"].get(SUBSCRIPTION), id.as_ref());
        let prompts = heard(&mut client, "notifications/prompts/list_changed");
        assert_eq!(prompts.len(), usize::from(eras.0 == Era::Legacy));
        assert_eq!(client.tool_names(), ["grow", "added"]);
    }
}

#[test]
fn a_resource_subscription_survives_a_restart_and_can_be_ended() {
    let update =
        json!({"method": "notifications/resources/updated", "params": {"uri": "notes://a"}});
    let script = json!({
        "resources": [{"uri": "notes://a", "name": "a"}],
        "tools": {"touch": {"steps": [{"notify": update}]}, "crash": {"steps": [{"exit": 1}]}},
    });
    for eras in ERAS {
        let (_rig, server, mut client) = bridge(eras, script.clone());
        client.tools();
        let id = match eras.0 {
            Era::Modern => Some(listen(
                &mut client,
                &json!({"resourceSubscriptions": ["notes://a"]}),
            )),
            Era::Legacy => {
                client.result("resources/subscribe", json!({"uri": "notes://a"}));
                None
            }
        };
        for _ in 0..2 {
            client.call("touch", json!({}));
            let notice = client.message("notifications/resources/updated");
            assert_eq!(notice["params"]["uri"], "notes://a");
            assert_eq!(notice["params"]["_meta"].get(SUBSCRIPTION), id.as_ref());
            client.call("crash", json!({}));
        }
        client.call("touch", json!({}));
        match id {
            Some(id) => client.notify("notifications/cancelled", json!({"requestId": id})),
            None => drop(client.result("resources/unsubscribe", json!({"uri": "notes://a"}))),
        }
        let (asked, ended) = match eras.1 {
            Era::Legacy => ("resources/subscribe", "resources/unsubscribe"),
            Era::Modern => ("subscriptions/listen", "notifications/cancelled"),
        };
        eventually("the subscription to end", || server.received(ended).pop());
        let about_it = |request: &&Value| request.to_string().contains("notes://a");
        assert_eq!(server.received(asked).iter().filter(about_it).count(), 3);
    }
}

#[test]
fn an_open_listen_is_closed_gracefully() {
    let (_rig, _server, mut client) = bridge(ERAS[3], json!({}));
    let id = listen(&mut client, &json!({"toolsListChanged": true}));
    client.close();
    assert_eq!(client.finish(&id)["_meta"][SUBSCRIPTION], id);
}
