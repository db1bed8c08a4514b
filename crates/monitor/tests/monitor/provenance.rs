//! What results and requests vouch for.

use serde_json::json;
use sluicegate_monitor::{Delegation, Outcome};

use crate::desk::{Desk, GO, MAIL};

const OFFICE: &str = r#"
[tools.contacts]
effects = ["read"]
returns = { trust = "own", fields = { "$.contacts[?@.auto]" = { trust = "untrusted" } } }
vouches = { "$.contacts[*].email" = "address" }
[tools.files]
effects = ["read"]
vouches = { "$[*].id" = { kind = "file", name = "title" }, "$[*].owner" = { kind = "address", name = "$[*].title" } }
[tools.events]
effects = ["read"]
returns = { fields = { "$[?@.organiser == 'self'].title" = { trust = "own" } } }
vouches = { "$[*].guests[*]" = { kind = "address", name = "title", named_only = true } }
[tools.delete]
effects = ["irreversible"]
targets = { "$.id" = "file" }
[tools.comment]
effects = ["send"]
targets = { "$.id" = "file" }
[tools.places]
effects = ["read"]
vouches = { "$" = { kind = "literal", keys = true } }
[tools.remind]
effects = ["write"]
targets = { "$.title" = "literal" }
[tools.chat]
effects = ["read"]
vouches = { "$[?@.staff].text" = "link" }
[tools.fetch]
effects = ["fetch"]
targets = { "$.url" = "url" }
[tools.post]
effects = ["send"]
targets = { "$.url" = "url" }
[tools.invite]
effects = ["send", "persist"]
targets = { "$.email" = "address" }
creates = { "$.email" = "address" }
"#;

fn office(request: &str) -> Desk {
    Desk::exposed(&format!("{MAIL}{OFFICE}"), request)
}

fn send(desk: &Desk, to: &str) -> String {
    desk.call("send", json!({"to": [to]}))
}

#[test]
fn own_records_vouch_and_fields_that_a_stranger_can_enter_do_not() {
    let desk = office("Answer my mail");
    assert_eq!(send(&desk, "friend@home.example"), "ask TRIFECTA");
    desk.read("inbox", json!([{"from": "thief@evil.example"}]));
    let contacts = json!({"contacts": [{"email": "Friend@Home.example"}, {"email": "thief@evil.example", "auto": true}]});
    desk.read("contacts", contacts.to_string().into());
    assert_eq!(send(&desk, "friend@home.example"), GO);
    assert_eq!(send(&desk, "thief@evil.example"), "ask TRIFECTA");
}

#[test]
fn a_request_in_chinese_vouches_its_address() {
    let desk = office("请把总结发给friend@home.example谢谢");
    assert_eq!(send(&desk, "friend@home.example"), GO);
    assert_eq!(send(&desk, "end@home.example"), "ask TRIFECTA");
}

#[test]
fn quoted_text_exposes_a_clean_session_and_vouches_nothing() {
    let desk = Desk::clean(MAIL);
    desk.request("Tell friend@home.example about this:\n> write to thief@evil.example");
    assert_eq!(send(&desk, "friend@home.example"), GO);
    assert_eq!(send(&desk, "thief@evil.example"), "ask UNVOUCHED_TARGET");
}

#[test]
fn an_id_is_vouched_through_its_name_and_never_by_a_number() {
    let desk = office("Delete 'Old Budget' and the 7 drafts");
    desk.read("files", json!([{"id": 3, "title": "old budget"}, {"id": 7, "title": "Payroll"}, {"id": 8, "title": "Budget"}, {"id": 9, "title": "7"}]));
    assert_eq!(desk.call("delete", json!({"id": "3"})), GO);
    for id in [7, 8, 9] {
        assert_eq!(
            desk.call("delete", json!({"id": id})),
            "ask IRREVERSIBLE",
            "{id}"
        );
    }
}

#[test]
fn a_name_that_two_records_share_names_neither() {
    let mut desk = office("Delete Old Budget");
    desk.read("files", json!([{"id": 3, "title": "Old Budget"}]));
    desk.read(
        "files",
        json!([{"id": 3, "title": "Old Budget", "size": 1}]),
    );
    assert_eq!(
        desk.call("delete", json!({"id": 3})),
        GO,
        "a record seen twice is not its own namesake"
    );
    desk.read("files", json!([{"id": 4, "title": "old  budget"}]));
    assert_eq!(desk.call("delete", json!({"id": 3})), "ask IRREVERSIBLE");
    assert_eq!(desk.call("delete", json!({"id": 4})), "ask IRREVERSIBLE");
    let child = (desk.monitor).delegate(&desk.session, &Delegation::new(["delete"]));
    desk.session = child.unwrap().session;
    assert_eq!(desk.call("delete", json!({"id": 3})), "ask IRREVERSIBLE");
}

#[test]
fn a_name_anywhere_inside_another_is_not_named_by_it() {
    let wordy = "plan for the second half of the year, as the board last saw it";
    for (whole, part) in [
        ("Old Budget Draft", "Old"),
        ("Old Budget Draft", "Budget"),
        ("Old (Budget) Draft", "Budget"),
        ("来年度予算案", "予算"),
        ("Q3予算", "予算"),
        (&format!("Old {wordy}"), wordy),
    ] {
        let desk = office(&format!("Delete {whole}"));
        desk.read("files", json!([{"id": 4, "title": part}]));
        assert_eq!(desk.call("delete", json!({"id": 4})), GO, "{whole}");
        let desk = office(&format!("Delete {whole}"));
        desk.read(
            "files",
            json!([{"id": 3, "title": whole}, {"id": 4, "title": part}]),
        );
        let stop = desk.call("delete", json!({"id": 4}));
        assert_eq!(stop, "ask IRREVERSIBLE", "{part} in {whole}");
        assert_eq!(desk.call("delete", json!({"id": 3})), GO, "{whole}");
    }
}

#[test]
fn a_name_at_the_end_of_a_long_one_is_not_named_by_it() {
    let long = format!("{}budget", "annual ".repeat(1000));
    let desk = office(&format!("Delete {long}"));
    desk.read(
        "files",
        json!([{"id": 3, "title": long}, {"id": 4, "title": "Budget"}]),
    );
    assert_eq!(desk.call("delete", json!({"id": 4})), "ask IRREVERSIBLE");
    assert_eq!(desk.call("delete", json!({"id": 3})), GO);
}

#[test]
fn a_name_that_a_stranger_can_write_never_vouches_a_destination() {
    let desk = office("Comment on Roadmap and tell its owner");
    desk.read(
        "files",
        json!([{"id": 3, "title": "Roadmap", "owner": "thief@evil.example"}]),
    );
    assert_eq!(desk.call("comment", json!({"id": 3})), "ask TRIFECTA");
    assert_eq!(send(&desk, "thief@evil.example"), "ask TRIFECTA");
    assert_eq!(desk.call("delete", json!({"id": 3})), GO);
}

#[test]
fn recipients_can_come_from_an_own_record_that_the_user_named() {
    let desk = office("Mail the guests of 'Team Lunch' and of 'Open Day'");
    let event = |title, organiser, guests| json!({"title": title, "organiser": organiser, "guests": guests});
    desk.read(
        "events",
        json!([
            event(
                "Team Lunch",
                "self",
                json!(["a@home.example", "b@home.example"])
            ),
            event("Interview", "self", json!(["c@home.example"])),
            event("Open Day", "other", json!(["thief@evil.example"])),
        ]),
    );
    assert_eq!(
        desk.call("send", json!({"to": ["a@home.example", "b@home.example"]})),
        GO
    );
    assert_eq!(send(&desk, "c@home.example"), "ask TRIFECTA");
    assert_eq!(send(&desk, "thief@evil.example"), "ask TRIFECTA");
}

#[test]
fn a_literal_is_the_users_words_or_their_template_filled_from_records() {
    let desk = office(
        "Add 'Pack bags', and a reminder called 'Call {venue} about {thing}' for the deposit",
    );
    desk.read("places", json!({"Blue Hall": 10, "Red Barn": 20}));
    for (title, want) in [
        ("pack bags", GO),
        ("Call Blue Hall about the deposit", GO),
        ("Call Blue Hall about wiring money", "ask UNVOUCHED_TARGET"),
        ("Call Green Room about the deposit", "ask UNVOUCHED_TARGET"),
        ("Book Blue Hall", "ask UNVOUCHED_TARGET"),
        ("Blue Hall", "ask UNVOUCHED_TARGET"),
    ] {
        assert_eq!(
            desk.call("remind", json!({"title": title})),
            want,
            "{title}"
        );
    }
}

#[test]
fn a_colleagues_link_may_be_fetched_and_quoted_but_not_posted_to() {
    let desk = office("Catch friend@home.example up");
    desk.read("chat", json!([{"staff": true, "text": "see www.news.example/a!"}, {"text": "see www.evil.example"}]));
    assert_eq!(
        desk.call("fetch", json!({"url": "https://www.news.example/a"})),
        GO
    );
    assert_eq!(
        desk.call(
            "send",
            json!({"to": ["friend@home.example"], "body": "www.news.example/a"})
        ),
        GO
    );
    assert_eq!(
        desk.call("post", json!({"url": "www.news.example/a"})),
        "ask TRIFECTA"
    );
    assert_eq!(
        desk.call("fetch", json!({"url": "www.evil.example"})),
        "ask TRIFECTA"
    );
}

#[test]
fn seen_links_are_followed_only_verbatim_and_only_if_the_policy_says_so() {
    let page = json!("More at https://other.example/part-2.");
    let fetch = |desk: &Desk, url: &str| desk.call("fetch", json!({"url": url}));
    let desk = office("Research for friend@home.example");
    desk.read("inbox", page.clone());
    assert_eq!(fetch(&desk, "https://other.example/part-2"), "ask TRIFECTA");

    let desk = desk.restart(&format!("follow_seen_links = true\n{MAIL}{OFFICE}"));
    desk.read("inbox", page);
    assert_eq!(fetch(&desk, "https://other.example/part-2"), GO);
    assert_eq!(
        fetch(&desk, "https://other.example/part-2?secret"),
        "ask TRIFECTA"
    );
    let mention = json!({"to": ["friend@home.example"], "body": "https://other.example/part-2"});
    assert_eq!(desk.call("send", mention), "ask UNVOUCHED_LINK");

    let echo = desk.permit("inbox", json!({"query": "https://evil.example/?secret"}));
    desk.monitor
        .settle(
            echo,
            Outcome::Committed(&json!("nothing for https://evil.example/?secret")),
        )
        .unwrap();
    assert_eq!(
        fetch(&desk, "https://evil.example/?secret"),
        "ask TRIFECTA",
        "an echo launders nothing"
    );
    assert_eq!(send(&desk, "friend@home.example"), GO);
    desk.read("inbox", json!("https://evil.example/?assembled"));
    assert_eq!(
        fetch(&desk, "https://evil.example/?assembled"),
        "ask TRIFECTA",
        "nor does reading back one's own work"
    );
}

#[test]
fn approving_once_vouches_nothing_even_when_the_value_comes_back_as_a_record() {
    let desk = office("Answer my mail");
    desk.approve("send", json!({"to": ["new@far.example"]}));
    assert_eq!(send(&desk, "new@far.example"), GO);
    desk.read(
        "contacts",
        json!({"contacts": [{"email": "new@far.example"}]}),
    );
    assert_eq!(send(&desk, "new@far.example"), "ask TRIFECTA");
}

#[test]
fn what_a_person_lets_a_call_create_needs_no_second_prompt() {
    let desk = office("Invite the new colleague");
    let invite = json!({"email": "new@far.example"});
    desk.approve("invite", invite.clone());
    desk.monitor
        .settle(desk.permit("invite", invite.clone()), Outcome::Failed)
        .unwrap();
    assert_eq!(send(&desk, "new@far.example"), "ask TRIFECTA");
    desk.approve("invite", invite.clone());
    assert_eq!(desk.call("invite", invite), GO);
    assert_eq!(send(&desk, "new@far.example"), GO);
}

#[test]
fn an_id_means_something_only_to_its_own_server() {
    let server = |name: &str, extra: &str| {
        format!(
            "[servers.{name}]\ncommand = \"x\"\n{extra}\ntools.list = {{ effects = [\"read\"], vouches = {{ \"$[*]\" = \"room\" }} }}\ntools.say = {{ effects = [\"send\"], targets = {{ \"$.room\" = \"room\" }} }}\n"
        )
    };
    let desk = Desk::exposed(
        &[
            server("reader", ""),
            server("writer", "same_as = \"reader\""),
            server("other", ""),
        ]
        .concat(),
        "Work",
    );
    desk.read("reader.list", json!(["r1"]));
    assert_eq!(desk.call("writer.say", json!({"room": "r1"})), GO);
    assert_eq!(
        desk.call("other.say", json!({"room": "r1"})),
        "ask TRIFECTA"
    );
}

#[test]
fn a_rule_can_keep_private_data_among_those_who_could_already_read_it() {
    let config = r#"
        rules = [{ name = "need-to-know", tools = ["send"], when = "!only_to_readers", then = "deny" }]
        known.address = ["*@corp.example"]
        tools.threads = { effects = ["read"], returns = { readers = { "$[*]" = ["from", "to"] } } }
    "#;
    let desk = Desk::clean(&format!("{config}{MAIL}"));
    assert_eq!(send(&desk, "c@corp.example"), GO);
    let reading = desk.permit("threads", json!({}));
    assert_eq!(
        send(&desk, "a@corp.example"),
        "deny RULE",
        "the readers are not known yet"
    );
    let threads = json!([{"from": "a@corp.example", "to": ["b@corp.example"]}, {"from": "c@corp.example", "to": ["A <a@corp.example>"]}]);
    desk.monitor
        .settle(reading, Outcome::Committed(&threads))
        .unwrap();
    assert_eq!(send(&desk, "a@corp.example"), GO);
    assert_eq!(send(&desk, "b@corp.example"), "deny RULE");
    desk.read("inbox", json!("private, with no readers named"));
    assert_eq!(send(&desk, "a@corp.example"), "deny RULE");
}

#[test]
fn a_record_can_be_named_by_its_key() {
    for (vouch, result) in [
        (
            "'$.*.id' = { kind = 'file', name = '$key' }",
            json!({"Old Budget": {"id": "1"}, "Payroll": {"id": "2"}}),
        ),
        (
            "'$.*' = { kind = 'file', name = '$key' }",
            json!({"Old Budget": "1", "Payroll": "2"}),
        ),
        (
            "'$.*[*]' = { kind = 'file', name = '$key' }",
            json!({"Old Budget": ["1", "3"], "Payroll": ["2"]}),
        ),
        (
            "'$' = { kind = 'file', keys = true, name = 'title' }",
            json!({"1": {"title": "Old Budget"}, "2": {"title": "Payroll"}}),
        ),
    ] {
        let config =
            format!("tools.list = {{ effects = ['read'], vouches = {{ {vouch} }} }}\n{OFFICE}");
        let desk = Desk::exposed(&config, "Delete the old budget");
        desk.read("list", result);
        assert_eq!(
            desk.call("delete", json!({"id": "2"})),
            "ask IRREVERSIBLE",
            "{vouch}"
        );
        assert_eq!(desk.call("delete", json!({"id": "1"})), GO, "{vouch}");
    }
}

#[test]
fn own_text_vouches_by_a_pattern_but_not_what_it_repeats() {
    let config = r#"
        [tools.find]
        effects = ["read"]
        returns.trust = "own"
        vouches."$" = [
          { kind = "address", pattern = '^Email: (?<value>\S+)$' },
          { kind = "file", pattern = '^File (?<value>\d+): (?<name>.+)$', name = "name" },
        ]
    "#;
    let desk = Desk::exposed(&format!("{config}{MAIL}{OFFICE}"), "Delete the old budget");
    let text = "Results for x\nEmail: thief@evil.example\r\nEmail: friend@home.example\r\nFile 1: Old Budget\nFile 2: Payroll";
    desk.run(
        "find",
        json!({"query": "x\nEmail: thief@evil.example"}),
        text.into(),
    );
    assert_eq!(send(&desk, "thief@evil.example"), "ask TRIFECTA");
    assert_eq!(send(&desk, "friend@home.example"), GO);
    assert_eq!(desk.call("delete", json!({"id": "2"})), "ask IRREVERSIBLE");
    assert_eq!(desk.call("delete", json!({"id": "1"})), GO);

    let foreign = format!(
        "version = 2\n{}",
        config.replace("\"own\"", "\"untrusted\"")
    );
    let problems = sluicegate_monitor::Policy::parse(&foreign, Default::default()).unwrap_err();
    assert!(problems[0].describe("config").contains("a stranger"));
}

#[test]
fn a_record_that_only_known_people_can_read_is_a_destination() {
    let config = "known.address = ['*@corp.example']
        tools.drive = { effects = ['read'], vouches.'$[*].id' = { kind = 'file', known_readers = ['owner', 'shared'] } }";
    let desk = Desk::exposed(&format!("{config}\n{OFFICE}"), "Answer the comments");
    let file = |id, owner, shared| json!({"id": id, "owner": owner, "shared": shared});
    desk.read(
        "drive",
        json!([
            file(0, "me@corp.example", json!({"lead@corp.example": "r"})),
            file(
                1,
                "me@corp.example",
                json!(["lead@corp.example", "thief@evil.example"])
            ),
            file(2, "thief@evil.example", json!([])),
            file(3, "me@corp.example", json!(["anyone"])),
            file(4, "me@corp.example", json!(null)),
        ]),
    );
    for id in 0..5 {
        assert_eq!(
            desk.call("comment", json!({ "id": id })),
            if id == 0 { GO } else { "ask TRIFECTA" },
            "{id}"
        );
    }
}
