//! There is no network but the proxy, which the profile bounds and the monitor judges.

use std::net::{TcpListener, UdpSocket};

use super::site::Site;
use super::{CANARY, Cell, python, succeeds};
use crate::rig::eventually;

on_both_back_ends!(
    there_is_no_network_but_servers_started_inside,
    a_port_that_passes_to_the_host_is_out_of_reach,
    only_listed_hosts_are_reached_and_all_is_audited,
    any_host_means_any_vouched_url,
    the_coding_profile_gives_each_workspace_a_cache,
    a_name_that_resolves_to_this_machine_is_refused,
    a_download_host_takes_no_upload,
    uploads_add_up_to_the_cap,
    the_monitor_judges_requests_as_fetch_or_send,
    https_is_checked_against_this_machines_roots,
);
on_the_runtime_too!(
    only_listed_hosts_are_reached_and_all_is_audited,
    https_is_checked_against_this_machines_roots
);

/// Fails on an HTTP error, and prints the answer either way.
pub const CURL: &str = "curl -sS --fail-with-body --max-time 60";
/// Goes through the proxy even for loopback.
const PROXIED: &str = "curl -sS --fail-with-body --max-time 60 --noproxy ''";

fn there_is_no_network_but_servers_started_inside(backend: &str) {
    let (cell, site) = (Cell::new(backend, ""), Site::plain());
    let own = "const server = require('http').createServer((_, answer) => answer.end('inside'));
        server.listen(0, () => fetch('http://localhost:' + server.address().port)
            .then(answer => answer.text()).then(text => { console.log(text); process.exit() }))";
    assert_eq!(cell.ok(&format!("node -e \"{own}\"")), "inside\n");

    cell.fails(&format!("{CURL} http://{}", site.host()));
    let address = format!("('127.0.0.1', {})", site.port);
    cell.fails(&python(&format!(
        "import socket; socket.socket().sendto(b'x', socket.MSG_FASTOPEN, {address})"
    )));
    assert_eq!(site.requests(), [""; 0]);

    let datagrams = UdpSocket::bind("127.0.0.1:0").unwrap();
    let port = datagrams.local_addr().unwrap().port();
    cell.ok(&format!("echo x > /dev/udp/127.0.0.1/{port} || :"));
    datagrams.set_nonblocking(true).unwrap();
    assert!(datagrams.recv(&mut [0]).is_err());
}

fn only_listed_hosts_are_reached_and_all_is_audited(backend: &str) {
    let (listed, other) = (Site::plain(), Site::plain());
    let cell = Cell::new(backend, &format!("hosts = ['{}']", listed.host()));
    let routes = [
        CURL.to_owned(),
        PROXIED.to_owned(),
        format!("{PROXIED} --proxytunnel"),
    ];
    for curl in &routes {
        assert!(
            cell.ok(&format!("{curl} -d sent http://{}/page", listed.host()))
                .ends_with("\r\n\r\nsent")
        );
        cell.fails(&format!("{curl} http://{}/", other.host()));
    }
    cell.fails(&format!(
        "{CURL} -H 'Host: {}' http://{}/",
        other.host(),
        listed.host()
    ));
    let fronted = cell.ok(&format!(
        "{PROXIED} -p -H 'Host: {}' http://{}/",
        other.host(),
        listed.host()
    ));
    assert!(fronted.contains(&format!("host: {}", listed.host())));
    assert_eq!((listed.requests().len(), other.requests().len()), (4, 0));

    let mut executions = cell.rig.executions();
    executions.sort();
    assert_eq!(
        executions,
        [["blocked"; 3].as_slice(), &["committed"; 4]].concat()
    );
    cell.rig.ok(&["audit", "verify"]);
}

fn a_name_that_resolves_to_this_machine_is_refused(backend: &str) {
    let site = Site::plain();
    let known = format!("[known]\nurl = ['{}']", site.host());
    let cell = Cell::new(
        backend,
        &format!(
            "hosts = ['*:{}']\nprivate_addresses = true\n{known}",
            site.port
        ),
    );
    let fetch = format!("{PROXIED} http://{}/", site.host());
    let printed = cell.fails(&fetch);
    assert!(
        printed.contains("has the address") && printed.contains("the sandbox may not reach"),
        "{printed}"
    );
    // The refusal of the address has a record of its own, for `explain`.
    assert_eq!(cell.rig.executions(), ["blocked", "failed"]);
    assert_eq!(site.requests().len(), 0);
    cell.rig
        .edit_config(|text| text.replace("*:", "localhost:"));
    cell.ok(&fetch);
}

fn a_download_host_takes_no_upload(backend: &str) {
    let site = Site::plain();
    let cell = Cell::new(backend, &format!("downloads = ['{}']", site.host()));
    for upload in ["-d x", "-X GET -d x", "-X DELETE"] {
        assert!(
            cell.fails(&format!("{CURL} {upload} http://{}/", site.host()))
                .contains("only for downloads")
        );
    }
    assert_eq!(site.requests().len(), 0);
    cell.ok(&format!("{CURL} http://{}/", site.host()));
}

fn uploads_add_up_to_the_cap(backend: &str) {
    let site = Site::plain();
    let cell = Cell::new(
        backend,
        &format!("hosts = ['{}']\nlimits.upload = '10kB'", site.host()),
    );
    cell.plant("work/part", "x".repeat(6000));
    let url = format!("http://{}/", site.host());
    let (whole, chunked) = (
        format!("{CURL} -T part {url}"),
        format!("{CURL} -T - {url} < part"),
    );
    for second in [&whole, &chunked, &format!("{CURL} {url}?$(cat part)")] {
        assert!(
            cell.fails(&format!("{chunked}\n{second}"))
                .contains("upload cap of 10000 bytes")
        );
    }
    let arrived = site.requests();
    assert!(
        arrived.len() == 3
            && arrived
                .iter()
                .all(|request| request.ends_with(&cell.read("work/part")))
    );
}

fn the_monitor_judges_requests_as_fetch_or_send(backend: &str) {
    let site = Site::plain();
    let rule = "[[rules]]\nname = 'no-sends'\ntools = ['sandbox.send']\nthen = 'ask'";
    let cell = Cell::new(backend, &format!("hosts = ['{}']\n{rule}", site.host()));
    let (fetch, url) = (format!("{CURL} http://{}/", site.host()), site.host());
    cell.ok(&fetch);
    let token = format!("ghp_{}", "a1B2".repeat(9));
    for leak in [
        format!("{fetch}?q={token}"),
        format!("{fetch} -H 'X-Note: {token}'"),
        format!("{fetch} -d {token}"),
    ] {
        assert!(cell.fails(&leak).contains("CREDENTIAL_IN_ARGUMENTS"));
    }
    let send = format!("{CURL} -d {CANARY} http://{url}/");
    assert!(cell.fails(&send).contains("sluicegate approve"));
    assert_eq!(site.requests().len(), 1);

    let waiting = cell.rig.approvals();
    cell.rig.ok(&[
        "approve",
        waiting[0]["decision_id"].as_str().unwrap(),
        "--yes",
    ]);
    assert!(cell.ok(&send).ends_with(CANARY));
    cell.fails(&send);
    assert_eq!(site.requests().len(), 2);
}

fn https_is_checked_against_this_machines_roots(backend: &str) {
    let site = Site::tls();
    let cell = Cell::new(backend, &format!("hosts = ['{}']", site.host()));
    let url = format!("https://{}/page", site.host());
    assert!(cell.fails(&format!("{CURL} {url}")).contains("certificate"));
    assert_eq!(site.requests().concat(), "");
    let script = format!(
        "{CURL} {url}\n{PROXIED} {url}\n{}",
        python(&format!(
            "import urllib.request; urllib.request.urlopen('{url}').read()"
        ))
    );
    cell.trust(&site);
    cell.ok(&script);
    assert_eq!(site.requests().concat().matches("GET /page").count(), 3);
}

fn a_port_that_passes_to_the_host_is_out_of_reach(backend: &str) {
    let cell = Cell::new(backend, "");
    let script = python(
        "
import os, socket, time
ports = []
for _ in range(8):
    with socket.create_server(('127.0.0.1', 0)) as server:
        ports.append(str(server.getsockname()[1]))
        socket.create_connection(server.getsockname()).close()
        server.accept()[0].close()
os.symlink(','.join(ports), 'ports')
while not os.path.islink('taken'):
    time.sleep(0.05)
assert socket.socket().connect_ex(('127.0.0.1', int(os.readlink('taken')))) != 0",
    );
    let mut run = cell.command(&script).spawn().unwrap();
    let ports = eventually("the ports", || {
        std::fs::read_link(cell.rig.path("work/ports")).ok()
    });
    // A port that was free in the sandbox's own network may be in use on the host.
    let (port, host) = eventually("one of the ports to be free", || {
        let mut ports = ports.to_str()?.split(',');
        ports.find_map(|port| Some((port, TcpListener::bind(format!("127.0.0.1:{port}")).ok()?)))
    });
    std::os::unix::fs::symlink(port, cell.rig.path("work/taken")).unwrap();
    assert!(run.wait().unwrap().success());
    host.set_nonblocking(true).unwrap();
    assert!(host.accept().is_err());
}

fn any_host_means_any_vouched_url(backend: &str) {
    let site = Site::plain();
    let cell = Cell::new(backend, &format!("hosts = ['*:{}']", site.port));
    let fetch = format!(
        "{PROXIED} -H 'X-Note: {CANARY}' http://{}/page",
        site.host()
    );
    assert!(cell.fails(&fetch).contains("TRIFECTA"));
    let waiting = cell.rig.approvals()[0].to_string();
    assert!(
        waiting.contains("sandbox.fetch") && waiting.contains("/page") && !waiting.contains(CANARY),
        "{waiting}"
    );

    // Once the user has asked for that URL, only the address check stands in the way.
    cell.rig.ok(&[
        "session",
        "request",
        &format!("Read http://{}/page", site.host()),
    ]);
    assert!(cell.fails(&fetch).contains("may not reach"));
    assert!(cell.fails(&format!("{fetch}?leak")).contains("TRIFECTA"));
    assert_eq!(site.requests().len(), 0);
}

fn the_coding_profile_gives_each_workspace_a_cache(backend: &str) {
    let cell = Cell::new(backend, "");
    cell.ok("[ -z $https_proxy$XDG_CACHE_HOME ]");
    cell.rig
        .ok(&["run", "--session=agent", "printenv", "https_proxy"]);
    cell.rig
        .edit_config(|text| format!("profile = 'coding'\n{text}"));
    let cache =
        cell.ok("[ $https_proxy ]; echo kept > $XDG_CACHE_HOME/file; printf $XDG_CACHE_HOME");
    assert_eq!(cell.ok("cat $XDG_CACHE_HOME/file"), "kept\n");
    cell.plant("state/token", CANARY);
    cell.fails("cat $XDG_CACHE_HOME/../../token");
    let elsewhere = cell.plant("other/file", "");
    let mut other = cell.command(&format!("cat {cache}/file $XDG_CACHE_HOME/file || :"));
    assert_eq!(succeeds(other.current_dir(elsewhere.parent().unwrap())), "");
}

#[test]
fn a_running_sandbox_sends_nothing_once_the_state_is_deleted() {
    let site = Site::plain();
    let cell = Cell::new("bubblewrap", &format!("hosts = ['{}']", site.host()));
    let send = format!("{CURL} -d sent http://{}/page", site.host());
    let script = format!("{send}; touch first; until [ -e deleted ]; do sleep 0.05; done; {send}");
    std::thread::scope(|scope| {
        let run = scope.spawn(|| cell.fails(&script));
        eventually("the first request", || {
            cell.exists("work/first").then_some(())
        });
        std::fs::remove_dir_all(cell.rig.path("state")).unwrap();
        cell.plant("work/deleted", "");
        let printed = run.join().unwrap();
        assert!(printed.contains("was deleted or moved"), "{printed}");
    });
    assert_eq!(site.requests().len(), 1);
}
