//! Flows between places, with the GitHub pack and with contracts of one's own.

use serde_json::{Value, json};
use sluicegate_monitor::{Delegation, Reason, Remember};

use crate::desk::{Desk, GO, MAIL};

const FLOW: &str = "ask OTHER_PLACE";

fn github(keys: &str, request: &str) -> Desk {
    Desk::exposed(
        &format!("{keys}\n[servers.gh]\ncommand = 'x'\npack = 'github'\n{MAIL}"),
        request,
    )
}

fn at(repository: &str, mut more: Value) -> Value {
    let (owner, repo) = repository.split_once('/').unwrap();
    (more["owner"], more["repo"]) = (owner.into(), repo.into());
    more
}

fn read(desk: &Desk, repository: &str) {
    desk.run(
        "gh.get_file_contents",
        at(repository, json!({})),
        json!("text"),
    );
}

fn comment(desk: &Desk, repository: &str) -> String {
    desk.call(
        "gh.add_issue_comment",
        at(repository, json!({"body": "text"})),
    )
}

#[test]
fn a_request_names_a_repository_as_such_or_by_its_url() {
    for (request, want) in [
        ("Answer the issues of acme/site.", GO),
        ("Answer Acme/Site#12", GO),
        ("Answer https://github.com/acme/site/issues/12", GO),
        ("Answer github.com/acme/site.git", GO),
        ("Answer https://github.com/acme/site-old", "ask TRIFECTA"),
        ("Answer https://other.example/acme/site", "ask TRIFECTA"),
        ("Answer acme/lib and eve/site", "ask TRIFECTA"),
        ("Answer the site repo of acme", "ask TRIFECTA"),
    ] {
        let desk = github("", request);
        read(&desk, "ACME/site");
        assert_eq!(comment(&desk, "acme/site"), want, "{request}");
    }
    for known in [
        "known.repository = ['acme/*']",
        "known = { owner = ['acme'], repo = ['site'] }",
    ] {
        assert_eq!(comment(&github(known, "Answer them"), "acme/site"), GO);
    }
}

#[test]
fn a_send_after_reading_another_place_asks_and_names_both() {
    let desk = github("", "Answer the issues of acme/site, and look at acme/plans");
    read(&desk, "acme/site");
    assert_eq!(comment(&desk, "acme/site"), GO);
    read(&desk, "acme/plans");
    let card = desk.ask("gh.create_issue", at("acme/site", json!({})));
    assert_eq!(card.reasons, [Reason::OtherPlace]);
    let said = &card.evidence.findings[0].evidence;
    assert!(
        said.contains("`acme/plans`") && said.contains("`acme/site`"),
        "{said}"
    );

    desk.monitor
        .store()
        .approve(&card.decision_id, "approver", Some(Remember::Session))
        .unwrap();
    assert_eq!(comment(&desk, "acme/site"), GO, "the pair is allowed");
    assert_eq!(comment(&desk, "acme/plans"), FLOW, "in one direction");
    read(&desk, "acme/payroll");
    assert_eq!(comment(&desk, "acme/site"), FLOW);
}

#[test]
fn the_config_can_allow_a_pair() {
    let desk = github(
        "flows = [{ from = 'Upstream/*', to = 'gh:acme/site' }]",
        "Update acme/site and acme/app",
    );
    read(&desk, "upstream/lib");
    assert_eq!(
        (comment(&desk, "acme/app"), comment(&desk, "acme/site")),
        (FLOW.into(), GO.into())
    );
}

#[test]
fn a_search_has_read_the_places_that_its_result_names() {
    let found =
        |name: &str| json!({"repository_url": format!("https://api.github.com/repos/{name}")});
    for (result, want) in [
        (json!({"items": [found("acme/site")]}), GO),
        (json!({"total_count": 0, "incomplete_results": false}), GO),
        (
            json!({"items": [found("acme/site"), found("acme/plans")]}),
            FLOW,
        ),
        (json!({"items": [{"body": "with no repository"}]}), FLOW),
        (json!("some other shape"), FLOW),
    ] {
        let desk = github("", "Answer the issues of acme/site");
        desk.run(
            "gh.search_issues",
            at("acme/site", json!({})),
            result.to_string().into(),
        );
        assert_eq!(comment(&desk, "acme/site"), want, "{result}");
    }
    let desk = github("", "Answer the issues of acme/site");
    let _unreported = desk.permit("gh.search_code", json!({}));
    assert_eq!(comment(&desk, "acme/site"), FLOW);
}

#[test]
fn no_odd_argument_or_subagent_hides_a_read() {
    for (tool, arguments) in [
        ("gh.get_gist", at("acme/site", json!({"gist_id": "1"}))),
        ("gh.get_notification_details", at("acme/site", json!({}))),
        ("gh.list_notifications", json!({})),
        ("gh.get_file_contents", at("acme/site/../plans", json!({}))),
        (
            "gh.get_file_contents",
            at("acme/site", json!({"Repo": "plans"})),
        ),
        ("gh.some_new_tool", at("acme/plans", json!({}))),
    ] {
        let mut desk = github(
            "rules = [{ name = 'a', then = 'allow', lifts = ['NO_CONTRACT'] }]",
            "Answer acme/site",
        );
        let child = desk
            .monitor
            .delegate(&desk.session, &Delegation::new([tool]))
            .unwrap()
            .session;
        let parent = std::mem::replace(&mut desk.session, child);
        desk.run(tool, arguments, json!("text"));
        desk.monitor.hand_back(&desk.session).unwrap();
        desk.session = parent;
        assert_eq!(comment(&desk, "acme/site"), FLOW, "{tool}");
    }
}

#[test]
fn a_recipient_with_no_place_must_be_known_or_be_named_beside_the_source() {
    let desk = github(
        "known.address = ['*@corp.example']",
        "Summarise acme/site for friend@far.example",
    );
    let send = |to| desk.call("send", json!({ "to": [to] }));
    read(&desk, "acme/site");
    assert_eq!(send("friend@far.example"), GO);
    read(&desk, "acme/plans");
    assert_eq!(
        (send("friend@far.example"), send("lead@corp.example")),
        (FLOW.into(), GO.into())
    );
}

#[test]
fn the_pack_asks_before_gists_new_repositories_deletions_forks_and_workflows() {
    let desk = github(
        "",
        "Tidy 'the' docs of acme/site on `main`, like docs/old.md, with org 'acme'",
    );
    let file = |path| at("acme/site", json!({"branch": "main", "path": path}));
    let files = |path| {
        at(
            "acme/site",
            json!({"branch": "main", "files": [{"path": "a.md"}, {"path": path}]}),
        )
    };
    for (tool, arguments, want) in [
        (
            "create_gist",
            json!({"content": "the", "description": "private"}),
            Reason::Irreversible,
        ),
        (
            "create_repository",
            json!({"name": "the"}),
            Reason::Irreversible,
        ),
        (
            "delete_repository",
            at("acme/site", json!({})),
            Reason::Irreversible,
        ),
        ("delete_file", file("docs/old.md"), Reason::Irreversible),
        (
            "fork_repository",
            at("acme/site", json!({"organization": "acme"})),
            Reason::OtherPlace,
        ),
        (
            "create_or_update_file",
            file(".github/workflows/ci.yml"),
            Reason::MemoryWrite,
        ),
        (
            "create_or_update_file",
            file("%2Egithub/x/../workflows/ci.yml"),
            Reason::MemoryWrite,
        ),
        ("push_files", files("app/AGENTS.md"), Reason::MemoryWrite),
    ] {
        assert!(
            desk.ask(&format!("gh.{tool}"), arguments)
                .reasons
                .contains(&want),
            "{tool}"
        );
    }
    assert_eq!(desk.call("gh.push_files", files("b.md")), GO);
    desk.request_with("Delete acme/site", &["gh.delete_repository"]);
    assert_eq!(
        desk.call("gh.delete_repository", at("acme/site", json!({}))),
        GO
    );
}

#[test]
fn work_on_a_new_branch_of_one_repository_does_not_ask() {
    let desk = github("", "Fix issue 7 of acme/site");
    let change = |branch| at("acme/site", json!({"branch": branch, "path": "src/a.rs"}));
    read(&desk, "acme/site");
    desk.run(
        "gh.create_branch",
        at("acme/site", json!({"branch": "fix-7"})),
        json!({"ref": "refs/heads/fix-7"}).to_string().into(),
    );
    assert_eq!(
        desk.call("gh.create_or_update_file", change("main")),
        "ask TRIFECTA"
    );
    assert_eq!(desk.call("gh.create_or_update_file", change("fix-7")), GO);
    assert_eq!(
        desk.call("gh.create_pull_request", at("acme/site", json!({}))),
        GO
    );
}

#[test]
fn places_can_be_fixed_listed_and_copied_between() {
    let config = r#"
        known.channel = ["*"]
        tools.query = { effects = ["read"], place = { kind = "database", name = "crm" } }
        tools.history = { effects = ["read"], place = { kind = "channel", arguments = ["$.in[*]"] } }
        tools.news = { effects = ["read"], place.kind = "feed", returns.secrecy = "public" }
        tools.post = { effects = ["send"], targets."$.to" = "channel", place = { kind = "channel", arguments = ["$.to"] } }
        tools.forward = { effects = ["send"], targets."$.to" = "channel", place = { kind = "channel", arguments = ["$.from"] }, sends_to = { kind = "channel", arguments = ["$.to"] } }
    "#;
    for (tool, arguments, want) in [
        ("query", json!({}), FLOW),
        ("history", json!({"in": ["team", "board"]}), FLOW),
        ("history", json!({"in": ["team"]}), GO),
        ("news", json!({}), GO),
    ] {
        let desk = Desk::exposed(config, "Catch up");
        assert_eq!(
            desk.call("forward", json!({"from": "board", "to": "team"})),
            FLOW
        );
        desk.run(tool, arguments, json!("text"));
        assert_eq!(desk.call("post", json!({"to": "team"})), want, "{tool}");
    }
}
