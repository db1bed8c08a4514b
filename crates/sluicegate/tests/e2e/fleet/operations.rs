//! One server's metrics, log, limits and drain.

use std::io::Write;
use std::net::TcpStream;
use std::process::Stdio;

use serde_json::json;

use super::served::{APPROVER, HOST, Reply, Served, request};
use super::{POLICY, mail};
use crate::rig::{Rig, eventually};

fn serve(options: &[&str]) -> (Rig, Served) {
    let rig = Rig::new(POLICY);
    let served = Served::start(rig.command(&[&["serve"], options].concat()));
    (rig, served)
}

/// A call that the server has begun, and whose last byte, `}`, is still to come.
fn unfinished_call(served: &Served, session: &str) -> TcpStream {
    let whole = request(
        HOST,
        &format!("{session}/calls"),
        Some(&mail("lead@corp.example")),
    );
    let mut stream = served.connect().unwrap();
    stream
        .write_all(whole.strip_suffix('}').unwrap().as_bytes())
        .unwrap();
    // The other is the one that asks.
    let has_begun = || served.metric("http_requests_in_flight") == Some(2.0);
    eventually("the request", || has_begun().then_some(()));
    stream
}

#[test]
fn metrics_and_the_log_count_what_happened_and_hold_no_content() {
    let (_rig, served) = serve(&["--log=debug"]);
    let session = served.open_exposed("canary-tenant");
    served.decides(&session, &mail("lead@corp.example"), "allow");
    let asked = served.decides(&session, &mail("canary@far.example"), "ask");
    assert_eq!(served.get("/canary?token=canary").status, 404);
    assert_eq!(served.send("canary", "/v1/approvals", None).status, 401);

    for (series, value) in [
        (r#"decisions_total{decision="allow",reason="none"}"#, 1.0),
        (r#"decisions_total{decision="ask",reason="TRIFECTA"}"#, 1.0),
        (r#"decision_duration_seconds_bucket{le="+Inf"}"#, 2.0),
        (
            r#"http_requests_total{route="/v1/sessions/{session_id}/calls",status="200"}"#,
            2.0,
        ),
        (r#"http_requests_total{route="none",status="404"}"#, 1.0),
        (
            r#"http_requests_total{route="/v1/approvals",status="401"}"#,
            1.0,
        ),
        ("approvals_waiting", 1.0),
        ("store_up", 1.0),
    ] {
        assert_eq!(served.metric(series), Some(value), "{series}");
    }
    assert!(!served.get("/metrics").text.contains("canary"));

    served.signal("TERM");
    served.await_log("stopped");
    let log = served.log();
    let line = log
        .iter()
        .find(|line| line["decision_id"] == asked)
        .unwrap();
    assert!(line["reason_code"] == "TRIFECTA" && line["tenant"] == "canary-tenant");
    assert!(log.iter().any(|line| line["status"] == 401));
    let text = json!(log).to_string().replace("canary-tenant", "");
    assert!(!text.contains("canary"), "{text}");
}

#[test]
fn a_log_that_nobody_reads_holds_up_no_call() {
    let rig = Rig::new(POLICY);
    let command = rig.command(&["serve", "--log=debug"]);
    let served = Served::logging_to(command, |_| Stdio::piped());
    let session = served.open("acme");
    let probes = "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n".repeat(250)
        + &request(HOST, "/healthz", None);
    while served.metric("log_lines_dropped_total") == Some(0.0) {
        let mut stream = served.connect().unwrap();
        stream.write_all(probes.as_bytes()).unwrap();
        assert_eq!(Reply::read(stream).text.matches("200 OK").count(), 250);
    }
    served.decides(&session, &mail("lead@corp.example"), "allow");
}

#[test]
fn a_token_past_its_rate_is_refused_and_no_other_is() {
    let (rig, served) = serve(&["--max-rate=1"]);
    let calls = format!("{}/calls", served.open("acme"));
    let call = || served.send(HOST, &calls, Some(&json!({"tool": "inbox"})));
    let mut allowed = 0;
    let refused = eventually("a refusal", || {
        let reply = call();
        allowed += usize::from(reply.status == 200);
        (reply.status != 200).then_some(reply)
    });
    assert_eq!(refused.status, 429);
    assert!(refused.head.contains("retry-after: 1") && refused.text.contains("--max-rate"));
    assert_eq!(served.send(APPROVER, "/v1/approvals", None).status, 200);
    assert_eq!(served.get("/readyz").status, 200);
    assert_eq!(
        rig.audit()
            .iter()
            .filter(|it| it["event"] == "decision")
            .count(),
        allowed
    );
    eventually("the next second", || (call().status == 200).then_some(()));
}

#[test]
fn a_connection_past_the_limit_is_told_so_and_probes_still_answer() {
    let (rig, served) = serve(&["--max-connections=1"]);
    let session = served.open("acme");
    // The one seat may not be free again yet, and then the call is refused at once.
    let mut held = eventually("the seat", || {
        let whole = request(
            HOST,
            &format!("{session}/calls"),
            Some(&json!({"tool": "inbox"})),
        );
        let mut stream = served.connect().unwrap();
        stream
            .write_all(whole.strip_suffix('}').unwrap().as_bytes())
            .unwrap();
        let is_held = |_| served.metric("http_requests_in_flight") == Some(2.0);
        ((0..20).any(is_held) && (0..5).all(is_held)).then_some(stream)
    });
    let (calls, call) = (format!("{session}/calls"), mail("lead@corp.example"));
    let refused = served.send(HOST, &calls, Some(&call));
    assert!(
        refused.status == 503 && refused.text.contains("--max-connections"),
        "{refused:?}"
    );
    assert_eq!(served.get("/readyz").status, 200);
    assert!(rig.audit().is_empty());

    held.write_all(b"}").unwrap();
    assert_eq!(Reply::read(held).json["decision"], "allow");
    eventually("a free seat", || {
        (served.send(HOST, &calls, Some(&call)).status == 200).then_some(())
    });
}

#[test]
fn a_stopping_server_takes_no_new_connection_and_finishes_what_it_began() {
    let (_rig, mut served) = serve(&["--drain-timeout=10m"]);
    let mut call = unfinished_call(&served, &served.open("acme"));
    let _idle = served.connect().unwrap();
    served.signal("TERM");
    eventually("a closed port", || served.connect().err());
    call.write_all(b"}").unwrap();
    assert_eq!(Reply::read(call).json["decision"], "allow");
    assert!(served.wait().success());
    assert_eq!(served.await_log("stopped")["drained"], true);
}

#[test]
fn during_the_delay_a_server_is_unready_and_serves_and_a_second_signal_ends_it() {
    let (_rig, mut served) = serve(&["--drain-delay=10m"]);
    assert_eq!(served.get("/readyz").status, 200);
    served.signal("TERM");
    served.await_status("/readyz", 503);
    assert_eq!(served.get("/healthz").status, 200);
    served.decides(&served.open("acme"), &mail("lead@corp.example"), "allow");
    served.signal("TERM");
    assert!(served.wait().success());
}

#[test]
fn a_stalled_client_cannot_keep_a_server_from_stopping() {
    let (rig, mut served) = serve(&["--drain-timeout=100ms"]);
    let _stalled = unfinished_call(&served, &served.open("acme"));
    served.signal("TERM");
    assert!(served.wait().success());
    assert_eq!(served.await_log("stopped")["drained"], false);
    assert!(rig.audit().is_empty());
}
