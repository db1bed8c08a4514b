use serde_json::json;

use super::*;

#[test]
fn every_agents_pack_is_valid() {
    for agent in Agent::ALL {
        assert!(
            !build_pack(agent.pack())
                .unwrap_or_else(|error| panic!("{agent}: {error}"))
                .is_empty()
        );
    }
}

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
    ToolCall::of_agent(hook, "bash", json!({ "command": command })).confined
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
