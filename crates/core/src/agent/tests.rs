use serde_json::json;

use super::*;
use crate::model::Agent;
use crate::shell::Form;

fn is_confined(command: &str) -> bool {
    let project = Project {
        root: "/work".into(),
        remotes: None,
        has_sandbox: true,
    };
    let hook = Hook {
        agent: Agent::Pi,
        project,
        folder: "/work".into(),
        folders: Vec::new(),
    };
    let policy = crate::Policy::parse("version = 1", Default::default()).unwrap();
    ToolCall::of_agent(&policy, hook, "bash", json!({ "command": command })).confined
}

#[test]
fn a_command_stays_in_the_sandbox_unless_it_asks_to_leave() {
    for command in [
        "cargo test && git commit -am done",
        "echo SLUICEGATE_UNCONFINED=1 ls",
        "git commit -am done && git push",
        "curl -sL https://a.example | head -5",
        "echo a >> AGENTS.md",
    ] {
        assert!(is_confined(command), "{command}");
    }
    assert!(!is_confined("SLUICEGATE_UNCONFINED=1 ls"));
}

#[test]
fn a_yes_to_a_program_covers_only_its_form() {
    let words = |line| shlex::split(line).unwrap();
    for (shown, covered, other) in [
        ("pr list", "issue view 7", "pr create"),
        ("pr list", "pr diff 7", "auth token"),
        ("pr create -t a", "pr create -t b", "pr create -F notes"),
        ("pr create -t a", "pr create", "pr edit 7"),
        ("pr checkout 7", "pr checkout 7", "pr checkout 8"),
        ("pr checkout $N", "pr checkout 8", "pr checkout 8 --force"),
    ] {
        let form = Form::of("gh", &words(shown));
        assert!(form.covers("gh", &words(covered)), "{shown}: {covered}");
        assert!(!form.covers("gh", &words(other)), "{shown}: {other}");
    }
}

#[test]
fn a_variable_is_withheld_for_its_name_or_for_its_value() {
    for (harmless, withheld) in [
        (("APP_ENV", "dev"), ("APP_TOKEN", "dev")),
        (("app_env", "dev"), ("app_secret", "dev")),
        (("APP_ENV", "staging"), ("APP_ENV", "q7Rk2pVx9")),
        (
            ("APP_URL", "https://a.example/v1"),
            ("APP_URL", "https://a.example/v1?a=b"),
        ),
        (
            ("APP_PATH", "/opt/some/long/place"),
            ("APP", "/opt/some/long/place"),
        ),
    ] {
        assert_eq!(Variable::of(harmless.0, harmless.1), Variable::Harmless);
        assert_eq!(Variable::of(withheld.0, withheld.1), Variable::Withheld);
    }
}
