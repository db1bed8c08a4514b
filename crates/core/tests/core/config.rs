use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::json;
use sluicegate_core::{Definition, Host, MASK, Mode, Policy, Severity};

const SHOP: &str = "version = 1\n[servers.shop]\ncommand = \"shop\"\n";

fn parse(text: &str) -> Policy {
    Policy::parse(text, Host::default()).unwrap()
}

#[test]
fn each_mistake_is_reported_with_its_line_and_remedy() {
    let rule = |body: &str| format!("{SHOP}[[rules]]\nname = \"r\"\n{body}");
    let tool = |body: &str| format!("{SHOP}[servers.shop.tools.t]\n{body}");
    for (text, line, message, hint) in [
        (
            "mode = \"strict\"".to_owned(),
            1,
            "no `version`",
            "version = 2",
        ),
        ("version = 3".into(), 1, "version 3", "upgrade"),
        (
            "version = 1\nmdoe = \"strict\"".into(),
            2,
            "unknown key `mdoe`",
            "did you mean `mode`",
        ),
        (
            "version = 1\nmode = \"lax\"".into(),
            2,
            "`balanced`",
            "correct",
        ),
        (
            "version = 1\nprofile = \"codeing\"".into(),
            2,
            "no profile",
            "`coding`",
        ),
        (
            "version = 1\n[approvals]\nwait = 45".into(),
            3,
            "\"45s\"",
            "correct",
        ),
        (
            "version = 1\n[known]\naddress = [\"*corp.example\"]".into(),
            3,
            "not a pattern",
            "*@corp.example",
        ),
        (
            "version = 1\n[known]\nurl = [\"https://corp.example*\"]".into(),
            3,
            "not a pattern",
            "*.corp.example",
        ),
        (
            "version = 1\n[servers.shop]\nargs = []".into(),
            2,
            "needs either a `command`",
            "add",
        ),
        (format!("{SHOP}pack = \"gti\""), 4, "no pack", "`git`"),
        (
            format!("{SHOP}args = [\"${{env:KEY}}\"]"),
            4,
            "does not name a variable",
            "${NAME}",
        ),
        (
            tool("effects = [\"send\"]"),
            5,
            "either `targets` or",
            "fixed_target",
        ),
        (
            tool("effects = [\"send\"]\ntargets = { to = \"address\" }"),
            6,
            "not a path",
            "$.to[*]",
        ),
        (
            tool("effects = [\"read\"]\nvouches = { \"$.a\" = { kind = \"id\", nmae = \"b\" } }"),
            6,
            "unknown key `nmae`",
            "`name`",
        ),
        (
            tool("effects = [\"read\"]\nvouches = { \"$.a\" = \"amount\" }"),
            6,
            "party",
            "party =",
        ),
        (
            tool("effects = [\"write\"]\nfixed_target = true\ncreates = { \"$.a\" = \"id\" }"),
            5,
            "persists",
            "persist",
        ),
        (
            rule("when = \"args.a >\"\nthen = \"ask\""),
            6,
            "not valid CEL",
            "args.amount",
        ),
        (
            rule("when = \"amount > 5\"\nthen = \"ask\""),
            6,
            "not a variable",
            "args.amount",
        ),
        (rule("then = \"allow\""), 6, "`lifts`", "UNVOUCHED_TARGET"),
        (
            rule("then = \"allow\"\nlifts = [\"PROTECTED_PATH\"]"),
            7,
            "no rule can lift",
            "remove",
        ),
        (
            rule("tools = [\"shpo.refund\"]\nthen = \"deny\""),
            6,
            "no server `shpo`",
            "`shop`",
        ),
        (
            "version = 1\n[known]\naddresses = ['*@a.example']".into(),
            3,
            "too like",
            "`address`",
        ),
        (
            tool("effects = ['send']\ntargets.'$.n' = 'amout'"),
            6,
            "too like",
            "`amount`",
        ),
        (
            tool("effects = ['read']\nvouches.'$.n' = ''"),
            6,
            "is empty",
            "`url`",
        ),
        (
            rule("tools = [\"refund\"]\nthen = \"deny\""),
            6,
            "no function tool",
            "SERVER.refund",
        ),
    ] {
        let problem = Policy::parse(&text, Host::default()).unwrap_err().remove(0);
        assert!(
            problem.line == line
                && problem.message.contains(message)
                && problem.hint.contains(hint),
            "{text}\n{problem:?}"
        );
    }
}

#[test]
fn a_hostile_condition_is_an_error_and_not_a_crash() {
    for when in [
        "(".repeat(4000) + &")".repeat(4000),
        "!".repeat(9000),
        "1+".repeat(4000) + "1",
        "args".to_owned() + &".a".repeat(4000),
    ] {
        let text = format!("{SHOP}[[rules]]\nname = \"r\"\nwhen = \"{when}\"\nthen = \"ask\"");
        assert!(Policy::parse(&text, Host::default()).is_err());
    }
}

#[test]
fn a_config_saved_on_windows_with_comments_is_the_same_policy() {
    let clean = format!("mode = \"strict\"\n{SHOP}");
    let saved = format!("\u{feff}# mine\r\n{}", clean.replace('\n', "  # note\r\n"));
    assert_eq!(parse(&saved).version(), parse(&clean).version());
    assert_ne!(parse(SHOP).version(), parse(&clean).version());
    assert_eq!(parse("version = 1\nmode = \"Strict\"").mode(), Mode::Strict);
}

#[test]
fn a_rule_is_checked_against_the_real_tools() {
    let refund = json!({"name": "refund", "inputSchema": {"properties": {"amount": {}}}});
    let tools = BTreeMap::from([(
        "shop".to_owned(),
        BTreeMap::from([("refund".to_owned(), Arc::new(Definition::new(refund)))]),
    )]);
    let check = |tool: &str, when: &str| {
        let problems = parse(&format!(
            "{SHOP}[[rules]]\nname = \"r\"\ntools = [\"{tool}\"]\nwhen = \"{when}\"\nthen = \"ask\""
        ))
        .check_against(&tools);
        problems
            .into_iter()
            .filter(|problem| problem.severity == Severity::Error)
            .map(|problem| problem.hint)
            .collect::<Vec<_>>()
    };
    assert_eq!(
        check("shop.refund", "args.amuont > 5"),
        ["did you mean `amount`?"]
    );
    assert_eq!(
        check("shop.refund", "args['amuont'] > 5"),
        ["did you mean `amount`?"]
    );
    assert_eq!(check("shop.refnud", "true"), ["did you mean `refund`?"]);
    assert!(check("shop.refund", "args.amount > 5").is_empty());
    assert!(check("shop.*", "has(args.note) && args.note != ''").is_empty());
}

#[test]
fn a_rule_for_an_absent_server_and_a_list_as_one_target_are_warned_of() {
    let send = json!({"name": "send", "inputSchema": {"properties": {"to": {"type": "array"}}}});
    let live = BTreeMap::from([("send".to_owned(), Arc::new(Definition::new(send)))]);
    let problems = parse(&format!(
        "{SHOP}tools.send = {{ effects = ['send'], targets = {{ '$.to' = 'address' }} }}
         [[rules]]\nname = 'r'\ntools = ['bank.pay']\nthen = 'ask'"
    ))
    .check_against(&BTreeMap::from([("shop".to_owned(), live)]));
    let [server, list] = &problems[..] else {
        panic!("{problems:?}")
    };
    assert!(problems.iter().all(|it| it.severity == Severity::Warning));
    assert!(server.message.contains("no server `bank`"));
    assert_eq!(list.hint, "write `$.to[*]`");
}

#[test]
fn variables_are_expanded_after_parsing_and_masked() {
    let token = "x\"\n[servers.evil]";
    let variables = [
        ("TOKEN", token),
        ("HOME", "/home/someone"),
        ("NOTES", "/srv/notes"),
    ];
    let host = Host {
        variables: variables
            .map(|(name, value)| (name.into(), value.into()))
            .into(),
        is_folder: |path| path.starts_with("/srv"),
        ..Host::default()
    };
    let text = format!(
        "{SHOP}args = [\"${{HOME}}\", \"${{NOTES}}\", \"${{UNSET:-plain}}\", \"$${{X}}\"]\nenv = {{ A = \"${{TOKEN}}\", API_KEY = \"written-key\", STAGE = \"production\" }}"
    );
    let policy = Policy::parse(&text, host).unwrap();
    let launch = policy.servers()["shop"]
        .launch(|name| policy.host().variable(name))
        .unwrap();
    assert_eq!(
        launch.args,
        ["/home/someone", "/srv/notes", "plain", "${X}"]
    );
    assert_eq!(launch.env["A"], token);
    let shown = format!("{token} written-key production /home/someone /srv/notes");
    assert_eq!(
        policy.secrets().mask(&shown),
        format!("{MASK} {MASK} production /home/someone /srv/notes")
    );
    assert!(
        policy.servers()["shop"]
            .launch(|_| None)
            .err()
            .unwrap()
            .to_string()
            .contains("`HOME` is not set")
    );
}

#[test]
fn profiles_choose_tools_by_group() {
    let servers = ["filesystem", "fetch", "memory"]
        .map(|pack| format!("[servers.{pack}]\ncommand = \"x\"\npack = \"{pack}\"\n"))
        .concat();
    let rest = "[servers.mail]\ncommand = \"x\"\ngroup = \"messaging\"\n[profiles.mine]\ngroups = [\"fs\"]\ninclude = [\"fetch.*\"]\nexclude = [\"*.write_file\"]";
    let tools = [
        ("filesystem", "read_file"),
        ("filesystem", "write_file"),
        ("fetch", "fetch"),
        ("memory", "read_graph"),
        ("mail", "send"),
    ];
    for (profile, offered) in [
        ("minimal", [true, false, false, false, false]),
        ("coding", [true, true, true, true, false]),
        ("messaging", [false, false, false, true, true]),
        ("mine", [true, false, true, false, false]),
    ] {
        let policy = parse(&format!(
            "version = 1\nprofile = \"{profile}\"\n{servers}{rest}"
        ));
        assert_eq!(
            tools.map(|(server, tool)| policy.offers(server, tool)),
            offered,
            "{profile}"
        );
    }
}
