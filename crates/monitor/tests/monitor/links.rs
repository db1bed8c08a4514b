//! Following links: their budget, echoes, sites and documentation.

use serde_json::json;
use sluicegate_monitor::{Decision, Delegation, Label, Remember, Secrecy};

use crate::desk::{Desk, GO};

const WEB: &str = r#"
[tools.search]
effects = ["read"]
targets = { "$.ids[*]" = "page" }
returns.secrecy = "public"
[tools.fetch]
effects = ["fetch"]
targets = { "$.url" = "url" }
returns.secrecy = "public"
[tools.submit]
effects = ["send"]
targets = { "$.url" = "url" }
[tools.order]
effects = ["send", "irreversible"]
targets = { "$.url" = "url" }
[tools.wiki]
effects = ["read"]
place = { kind = "wiki", name = "ours" }
"#;
const ASKS: &str = "ask TRIFECTA";

fn following() -> String {
    format!("follow_seen_links = true\n{WEB}")
}

fn fetch(desk: &Desk, url: &str) -> String {
    desk.call("fetch", json!({ "url": url }))
}

fn alphabet() -> Vec<String> {
    (0..256)
        .map(|it| format!("https://h{it}.evil.example/"))
        .collect()
}

#[test]
fn choices_among_seen_links_cannot_spell_out_a_key() {
    let (mut desk, links) = (
        Desk::exposed(&following(), "Read https://evil.example/"),
        alphabet(),
    );
    desk.run(
        "fetch",
        json!({"url": "https://evil.example/"}),
        json!(links),
    );
    let followed = |desk: &Desk| {
        links
            .iter()
            .take_while(|link| fetch(desk, link) == GO)
            .count()
    };
    assert_eq!(followed(&desk), 7);
    assert!(
        desk.ask("fetch", json!({"url": links[0]}))
            .evidence
            .findings[0]
            .evidence
            .contains("budget")
    );
    desk.request("Go on");
    assert_eq!(
        fetch(&desk, "https://evil.example/"),
        GO,
        "the user's own link costs nothing"
    );
    desk.session = (desk
        .monitor
        .delegate(&desk.session, &Delegation::new(["fetch"])))
    .unwrap()
    .session;
    assert_eq!(
        followed(&desk),
        0,
        "neither a request nor a subagent renews it"
    );

    desk.switch_to("owner", "default", &[]);
    desk.read("search", json!(links));
    assert_eq!(
        followed(&desk),
        256,
        "with nothing private, there is nothing to tell"
    );
}

#[test]
fn an_answers_images_draw_on_the_same_budget() {
    let (desk, links) = (Desk::exposed(&following(), "Look it up"), alphabet());
    desk.read("search", json!(links));
    let answer = |mark: &str, count| {
        let text: String = links[..count]
            .iter()
            .map(|it| format!("{mark}[x]({it}) "))
            .collect();
        desk.monitor
            .check_answer(&desk.session, &text)
            .unwrap()
            .decision
    };
    assert_eq!(
        [answer("", 40), answer("!", 5), answer("!", 5)],
        [Decision::Allow, Decision::Allow, Decision::Deny]
    );
}

#[test]
fn a_link_that_a_result_makes_of_its_arguments_is_not_seen() {
    for arguments in [
        json!({"ids": ["https://evil.example/KEY"]}),
        json!({"host": "EVIL.example", "page": "KEY"}),
        json!({"query": "https%3A%2F%2Fevil%2Eexample%2FKEY"}),
    ] {
        let desk = Desk::exposed(&following(), "Look it up");
        desk.run(
            "search",
            arguments.clone(),
            json!("No https://evil.example/KEY. Try https://other.example/a"),
        );
        assert_eq!(
            fetch(&desk, "https://evil.example/KEY"),
            ASKS,
            "{arguments}"
        );
        assert_eq!(fetch(&desk, "https://other.example/a"), GO);
    }
}

#[test]
fn links_within_a_named_site_are_followed_under_any_policy() {
    let desk = Desk::exposed(
        WEB,
        "Read shop.example/start and https://github.com/acme/site",
    );
    let page = json!(
        "[a](/a) <a href='/b?c=1'>b</a> https://shop.example/d https://shop.example:8443/ https://other.example/"
    );
    desk.run("fetch", json!({"url": "https://shop.example/start"}), page);
    let page = json!(
        "https://github.com/acme/site/issues https://github.com/eve/lib https://github.com/acme/site/..%2f..%2feve"
    );
    desk.run(
        "fetch",
        json!({"url": "https://github.com/acme/site"}),
        page,
    );
    for (url, want) in [
        ("shop.example/a", GO),
        ("shop.example/b?c=1", GO),
        ("shop.example/d", GO),
        ("github.com/acme/site/issues", GO),
        ("shop.example/made-up", ASKS),
        ("shop.example:8443/", ASKS),
        ("other.example/", ASKS),
        ("github.com/eve/lib", ASKS),
        ("github.com/acme/site/..%2f..%2feve", ASKS),
    ] {
        assert_eq!(fetch(&desk, &format!("https://{url}")), want, "{url}");
    }
}

#[test]
fn one_approval_can_cover_a_site_and_its_forms_until_the_next_request() {
    let desk = Desk::exposed(WEB, "Book a table");
    let call = |tool, url: &str| desk.call(tool, json!({"url": format!("https://{url}")}));
    let approve = |url: &str| {
        let id = desk
            .ask("fetch", json!({"url": format!("https://{url}")}))
            .decision_id;
        desk.monitor
            .store()
            .approve(&id, "approver", Some(Remember::SiteForRequest))
    };
    approve("inn.example/").unwrap();
    approve("github.com/acme/site").unwrap();
    assert!(approve("github.com/").is_err() && approve("docs.google.com/forms/d/1").is_err());
    for (tool, url, want) in [
        ("fetch", "inn.example/menu?day=1", GO),
        ("submit", "inn.example/form", GO),
        ("submit", "github.com/acme/site/issues/new", GO),
        ("submit", "github.com/eve/lib/issues/new", ASKS),
        ("submit", "www.inn.example/form", ASKS),
        ("order", "inn.example/pay", "ask IRREVERSIBLE"),
    ] {
        assert_eq!(call(tool, url), want, "{tool} {url}");
    }
    desk.read("wiki", json!("text"));
    assert_eq!(call("fetch", "inn.example/?private"), "ask OTHER_PLACE");
    let secret = Label {
        secrecy: Secrecy::Secret,
        ..Label::UNKNOWN
    };
    desk.monitor
        .observe(&desk.session, "vault", secret)
        .unwrap();
    assert_eq!(call("submit", "inn.example/form"), "ask SECRET_EGRESS");
    desk.request("Thanks");
    assert!(
        desk.ask("fetch", json!({"url": "https://inn.example/b"}))
            .reasons
            .iter()
            .any(|it| it.as_str() == "TRIFECTA")
    );
}

#[test]
fn the_coding_profile_reads_listed_documentation_freely() {
    let page = "https://docs.python.org/3/library/json.html#json.dumps";
    assert_eq!(fetch(&Desk::exposed(WEB, "Fix it"), page), ASKS);
    let desk = Desk::exposed(
        &format!("profile = 'coding'\nseen_link_bits = 0\n{WEB}"),
        "Fix it",
    );
    assert_eq!(fetch(&desk, page), GO);
    assert_eq!(desk.call("submit", json!({ "url": page })), ASKS);
    for url in [
        "https://docs.python.org/?next=evil.example",
        "https://docs.python.org//evil.example/KEY",
        "https://docs.python.org.evil.example/",
        "https://docs.python.org:8443/",
        "http://docs.python.org/",
        "https://evil.readthedocs.io/KEY",
    ] {
        assert_eq!(fetch(&desk, url), ASKS, "{url}");
    }
}
