//! MCP servers live in separate compartments, each with its own files, hosts and keys.

use serde_json::json;

use super::network::CURL;
use super::site::Site;
use super::tools::{downloads_from, registry};
use super::{CANARY, Cell, ROOTS, installed, printed};
use crate::rig::{Client, Era, assert_ran, text};

on_both_back_ends!(
    each_server_has_only_its_own_files_hosts_and_keys,
    a_server_whose_sandbox_cannot_be_enforced_never_starts,
    npx_and_uvx_servers_download_themselves_and_run,
);

/// A server whose one tool runs a shell script.
const SHELL_SERVER: &str = r"
import json, subprocess, sys
for request in map(json.loads, sys.stdin):
    answer = {'error': {'code': -32601, 'message': 'no such method'}}
    if request['method'] == 'initialize':
        answer = {'result': {'protocolVersion': '2025-06-18', 'capabilities': {'tools': {}}, 'serverInfo': {'name': 'shell', 'version': '1'}}}
    elif request['method'] == 'tools/list':
        answer = {'result': {'tools': [{'name': sys.argv[1], 'inputSchema': {'type': 'object'}}]}}
    elif request['method'] == 'tools/call':
        ran = subprocess.run(['bash', '-c', request['params']['arguments']['script']], stdin=subprocess.DEVNULL, capture_output=True, text=True)
        answer = {'result': {'content': [{'type': 'text', 'text': ran.stdout}]}}
    if 'id' in request:
        print(json.dumps({'jsonrpc': '2.0', 'id': request['id'], **answer}), flush=True)";

fn shell_server(name: &str, settings: &str) -> String {
    let args = json!(["-IS", "-c", SHELL_SERVER, name]);
    let contract = format!("tools.{name} = {{ effects = ['execute'], fixed_target = true }}");
    format!(
        "[servers.{name}]\ncommand = 'python3'\nargs = {args}\nsandbox = '{name}'\n{contract}\n{settings}\n"
    )
}

fn each_server_has_only_its_own_files_hosts_and_keys(backend: &str) {
    let site = Site::plain();
    let settings = [
        "[sandboxes.reader]\nread = ['~/inbox']\n".to_owned(),
        format!(
            "[sandboxes.writer]\nwrite = ['~/outbox']\nhosts = ['{}']\n",
            site.host()
        ),
        shell_server("reader", ""),
        shell_server("writer", "env = { KEY = '${WRITER_KEY}' }"),
    ];
    let cell = Cell::new(backend, &settings.concat());
    cell.plant("inbox/mail", "mail\n");
    cell.plant("outbox/old", "");
    let mut gateway = cell.rig.command(&["mcp"]);
    gateway.env("WRITER_KEY", CANARY);
    let mut client = Client::open(gateway, Era::Legacy, json!({}));
    let script = format!(
        "cat ~/inbox/mail; echo $KEY$WRITER_KEY | tee ~/outbox/key &>/dev/null && echo wrote; [ $KEY$WRITER_KEY ] && echo keyed
        {CURL} -H \"X-Key: $KEY\" http://{}/ >/dev/null && echo fetched; cat {:?}",
        site.host(), cell.rig.config(),
    );
    assert_eq!(
        text(&client.call("reader", json!({"script": script}))),
        "mail\n"
    );
    assert!(site.requests().is_empty() && !cell.exists("outbox/key"));
    assert_eq!(
        text(&client.call("writer", json!({"script": script}))),
        "wrote\nkeyed\nfetched\n"
    );
    assert!(site.requests()[0].contains(CANARY));

    // The server's request was judged in the session of the call that caused it.
    let events = cell.rig.audit();
    let session_of = |action: &str| {
        &events
            .iter()
            .find(|event| event["action"] == action)
            .unwrap()["session_id"]
    };
    assert!(
        session_of("sandbox.fetch").is_string()
            && session_of("sandbox.fetch") == session_of("writer.writer")
    );
}

fn a_server_whose_sandbox_cannot_be_enforced_never_starts(backend: &str) {
    let cell = Cell::new(
        backend,
        "[sandboxes.own]\nwrite = ['~/notes']\nread = ['~/missing']",
    );
    let fixture = cell
        .rig
        .reader("notes", json!({"tools": {"list": {}}}), "sandbox = 'own'");
    let mut client = cell.rig.connect(Era::Legacy);
    assert!(!client.tool_names().contains(&"list".to_owned()));
    client.await_stderr("missing cannot be granted");
    assert!(printed(&cell.rig.run(&["check", "--locked"])).contains("missing cannot be granted"));
    assert!(fixture.starts().is_empty());

    cell.rig
        .edit_config(|text| text.replace("~/missing", env!("CARGO_MANIFEST_DIR")));
    assert_ran(&cell.rig.connect(Era::Legacy).call("list", json!({})));
}

fn npx_and_uvx_servers_download_themselves_and_run(backend: &str) {
    let site = registry();
    let host = site.host();
    let uvx = installed("uv/bin/uvx");
    for (launcher, args) in [
        ("npx", format!("'-y', '--registry=https://{host}/npm/'")),
        (
            uvx.to_str().unwrap(),
            format!("'--default-index=https://{host}/simple'"),
        ),
    ] {
        let sandbox = format!(
            "[sandboxes.own]\nwrite = ['~/notes']\n{}",
            downloads_from(&site)
        );
        let cell = Cell::new(backend, &sandbox);
        let fixture = cell
            .rig
            .reader("notes", json!({"tools": {"list": {}}}), "sandbox = 'own'");
        let launch = format!(
            "command = '{launcher}'\nargs = [{args}, 'greeter', {:?}]",
            cell.rig.path("notes")
        );
        cell.rig
            .edit_config(|text| text.replace(&fixture.launch(), &launch));
        cell.trust(&site);
        let mut gateway = cell.rig.command(&["mcp"]);
        gateway.env("SSL_CERT_FILE", cell.rig.path(ROOTS));
        let mut client = Client::open(gateway, Era::Legacy, json!({}));
        assert_eq!(client.tool_names(), ["list"], "{}", client.stderr());
        assert_ran(&client.call("list", json!({})));
        assert_eq!(fixture.calls().len(), 1);
    }
}
