//! The command holds a placeholder, and the proxy adds the credential only where it is bound.

use super::network::CURL;
use super::site::Site;
use super::{CANARY, Cell, refuses, succeeds};

on_both_back_ends!(
    a_credential_goes_only_to_its_host_method_and_path,
    a_credential_from_a_command_is_short_lived,
    a_credential_that_cannot_be_had_stops_the_request,
);
on_the_runtime_too!(a_credential_goes_only_to_its_host_method_and_path);

const SIGNED: &str = "-H \"Authorization: Bearer $TOKEN\"";

fn credential(url: &str, source: &str) -> String {
    format!(
        "[[sandbox.credentials]]\nvariable = 'TOKEN'\nurl = '{url}'\nmethods = ['GET']\n{source}"
    )
}

fn a_credential_goes_only_to_its_host_method_and_path(backend: &str) {
    let (api, other) = (Site::tls(), Site::plain());
    let (api_url, other_url) = (
        format!("https://{}", api.host()),
        format!("http://{}", other.host()),
    );
    let hosts = format!("hosts = ['{}', '{}']", api.host(), other.host());
    let cell = Cell::new(
        backend,
        &format!(
            "{hosts}\n{}",
            credential(&format!("{api_url}/repos/acme"), "")
        ),
    );
    cell.trust(&api);
    let run = |script: &str| succeeds(cell.command(script).env("TOKEN", CANARY));

    // The site echoes each request, so this also shows that an echo is masked.
    let seen = run(&format!("env; {CURL} {SIGNED} {api_url}/repos/acme/issues"));
    assert!(
        seen.contains("TOKEN=sluicegate-placeholder")
            && seen.contains("Bearer ***")
            && !seen.contains(CANARY)
    );
    assert!(api.requests()[0].contains(&format!("authorization: Bearer {CANARY}\r\n")));

    for unbound in [
        format!("{SIGNED} {other_url}/repos/acme/issues"),
        format!("{SIGNED} -X DELETE {api_url}/repos/acme"),
        format!("{SIGNED} -H 'X-HTTP-Method-Override: DELETE' {api_url}/repos/acme"),
        format!("{SIGNED} {api_url}/repos/acme-evil"),
        format!("{SIGNED} --path-as-is {api_url}/repos/acme/../evil"),
        format!("-H \"X-Note: $TOKEN\" {api_url}/repos/acme/$TOKEN"),
    ] {
        assert!(
            run(&format!("{CURL} {unbound}")).contains("sluicegate-placeholder"),
            "{unbound}"
        );
    }
    assert_eq!(
        [api.requests(), other.requests()]
            .concat()
            .concat()
            .matches(CANARY)
            .count(),
        1
    );
    assert!(!cell.rig.ok(&["audit", "export"]).contains(CANARY));
}

fn a_credential_from_a_command_is_short_lived(backend: &str) {
    let site = Site::plain();
    let url = format!("http://{}/", site.host());
    let mint = "command = ['sh', '-c', 'echo >> ~/minted; echo token-number-$(wc -l < ~/minted)']\nlifetime = '1h'";
    let cell = Cell::new(backend, &credential(&url, mint));
    cell.ok("true");
    assert!(!cell.exists("minted"));
    let twice = format!("{CURL} {SIGNED} {url}\nsleep 0.1\n{CURL} {SIGNED} {url}");
    cell.ok(&twice);
    cell.rig.edit_config(|text| text.replace("'1h'", "'50ms'"));
    cell.ok(&twice);
    let number = |request: &String| request.split_once("token-number-").unwrap().1[..1].to_owned();
    assert_eq!(
        site.requests().iter().map(number).collect::<String>(),
        "1123"
    );
    assert!(
        cell.fails(&format!("{CURL} {SIGNED} -d x {url}"))
            .contains("a credential is bound to")
    );
    assert_eq!(site.requests().len(), 4);
}

fn a_credential_that_cannot_be_had_stops_the_request(backend: &str) {
    let site = Site::plain();
    let url = format!("http://{}/", site.host());
    let unset = Cell::new(backend, &credential(&url, ""));
    assert!(refuses(&mut unset.command("echo ran")).contains("TOKEN is not set"));
    let failing = Cell::new(backend, &credential(&url, "command = ['false']"));
    assert!(
        failing
            .fails(&format!("{CURL} {SIGNED} {url}"))
            .contains("command failed")
    );
    assert_eq!(site.requests().concat(), "");
}
