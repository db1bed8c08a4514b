//! Ordinary tools work with the defaults, and install packages from a registry that the test starts.

use std::path::Path;
use std::process::Command;

use super::site::Site;
use super::{Cell, installed, succeeds};

on_both_back_ends!(
    cargo_downloads_builds_and_tests,
    npm_installs_and_tests,
    pytest_runs
);

/// Serves the package `greeter` to npm, pip and cargo. The first two are the MCP server of the test rig.
pub fn registry() -> Site {
    let site = Site::tls();
    let tests = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/e2e");
    let mut publish = Command::new("python3");
    publish
        .arg(tests.join("sandbox/publish.py"))
        .arg(site.folder())
        .arg(format!("https://{}", site.host()));
    succeeds(publish.arg(tests.join("rig/server.py")));
    site
}

/// A sandbox's settings under which tools reach `registry` as they would a public one: by `CONNECT`.
pub fn downloads_from(registry: &Site) -> String {
    format!(
        "downloads = ['{}']\nregistries = false\nenv = {{ no_proxy = '', NO_PROXY = '' }}",
        registry.host()
    )
}

fn coding(backend: &str, registry: &Site) -> Cell {
    let cell = Cell::new(backend, &downloads_from(registry));
    cell.trust(registry);
    cell
}

fn cargo_downloads_builds_and_tests(backend: &str) {
    let site = registry();
    let cell = coding(backend, &site);
    let source = format!(
        "source.crates-io.replace-with = 'own'\nsource.own.registry = 'sparse+https://{}/cargo/'",
        site.host()
    );
    cell.plant(".cargo/config.toml", source);
    cell.plant(
        "work/Cargo.toml",
        "[package]\nname = 'app'\nedition = '2021'\n[dependencies]\ngreeter = '1'",
    );
    cell.plant(
        "work/src/lib.rs",
        "#[test] fn greets() { assert_eq!(greeter::WORD, \"hello\") }",
    );
    let cargo = |script: &str| {
        let toolchain =
            ["RUSTUP_HOME", "RUSTUP_TOOLCHAIN"].map(|name| Some((name, std::env::var_os(name)?)));
        succeeds(cell.command(script).envs(toolchain.into_iter().flatten()))
    };
    assert!(cargo("cargo test --lib").contains("1 passed"));
    let downloads = site.requests().len();
    assert!(cargo("cargo test --lib --offline").contains("1 passed"));
    assert!(downloads > 0 && site.requests().len() == downloads && !cell.exists(".cargo/registry"));
}

fn npm_installs_and_tests(backend: &str) {
    let site = registry();
    let cell = coding(backend, &site);
    cell.plant(".npmrc", format!("registry=https://{}/npm/", site.host()));
    cell.plant("work/.npmrc", "cafile=other-roots.pem");
    cell.plant("work/other-roots.pem", &Site::tls().certificate);
    cell.plant(
        "work/package.json",
        r#"{"name": "app", "scripts": {"test": "node --test"}}"#,
    );
    cell.plant("work/app.test.js", "require('node:test')('greets', () => require('assert').equal(require('greeter'), 'hello'))");
    assert!(
        cell.ok("npm install greeter && npm test")
            .contains("pass 1")
    );
    assert!(cell.exists("work/node_modules/greeter/AGENTS.md"));
    cell.ok("rm -r node_modules; npm ci --offline");
    assert!(cell.rig.approvals().is_empty() && !cell.exists(".npm"));
}

fn pytest_runs(backend: &str) {
    let cell = Cell::new(backend, "");
    let test = "
import http.server, multiprocessing, threading, urllib.request
def test_a_pool():
    with multiprocessing.Pool(2) as pool:
        assert pool.map(abs, [-1, -2]) == [1, 2]
def test_a_local_server(tmp_path):
    (tmp_path / 'file').write_text('x')
    server = http.server.HTTPServer(('', 0), http.server.SimpleHTTPRequestHandler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    assert urllib.request.urlopen(f'http://127.0.0.1:{server.server_port}/').status == 200";
    cell.plant("work/test_app.py", test);
    let path = format!(
        "{}:{}",
        installed("python/bin").display(),
        cell.rig.search_path(&std::env::var("PATH").unwrap())
    );
    assert!(succeeds(cell.command("pytest").env("PATH", path)).contains("2 passed"));
}
