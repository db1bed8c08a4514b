//! Fuzz target for the hook's input parser: what must hold for any input. See docs/testing.md.
#![allow(clippy::unwrap_used)]

use sluicegate_core::{Agent, Hook, Project};
use sluicegate_mcp::json;
use sluicegate_monitor::{
    Admission, Monitor, NewSession, Output, Policy, Principal, Reason, SessionId, ToolCall,
};

use super::agents;
use super::event::{EventKind, Reply, Tool};

pub const SEEDS: &[&[u8]] = &[
    br#"{"hook_event_name":"PreToolUse","session_id":"s","cwd":"/p","tool_name":"Bash","tool_input":{"command":"git push origin main > .env"}}"#,
    br#"{"hook_event_name":"PreToolUse","session_id":"s","tool_name":"apply_patch","tool_input":{"command":"*** Begin Patch\n*** Update File: a\n*** Move to: ../b\n*** End Patch"}}"#,
    br#"{"hook_event_name":"BeforeTool","session_id":"s","tool_name":"web_fetch","tool_input":{"prompt":"see https://a.example/?q"}}"#,
    br#"{"hook_event_name":"tool_call","session_id":"s","tool_name":"write","tool_input":{"path":"@~/AGENTS.md","content":"a"}}"#,
    br#"{"hook_event_name":"PostToolUse","session_id":"s","tool_name":"Read","tool_input":{"file_path":"/p/.env"},"tool_response":{"file":{"content":"KEY=\"a\\b\""}}}"#,
    br#"{"sessionId":"s","toolName":"grep","toolArgs":"{\"paths\":\"~/a\"}"}"#,
    br#"{"hook_event_name":"beforeMCPExecution","conversation_id":"s","workspace_roots":["/p"],"tool_name":"a","tool_input":"{}"}"#,
    br#"{"hook_event_name":"UserPromptSubmit","session_id":"s","prompt":"<task-notification>a</task-notification>"}"#,
];

thread_local! {
    static STATE: (Monitor, SessionId, tempfile::TempDir) = {
        let scratch = tempfile::tempdir().unwrap();
        let policy = Policy::parse("version = 1", Default::default()).unwrap();
        let monitor = Monitor::rehearse(policy, scratch.path()).unwrap();
        let session = monitor.open_session(NewSession::ongoing(Principal::new("u", "a"), "k")).unwrap();
        (monitor, session, scratch)
    };
}

/// Nothing panics, and every call that is read can be decided.
pub fn check(input: &[u8]) {
    let Ok(message) = json::parse(input) else {
        return;
    };
    for &agent in Agent::ALL {
        let Ok(Some(event)) = agents::read(agent, &message) else {
            continue;
        };
        STATE.with(|(monitor, session, _)| match &event.kind {
            EventKind::Call { tool, .. } if (1..100).contains(&tool.name.len()) => {
                let Admission::Stop(refusal) =
                    monitor.admit(session, dry_run(monitor, agent, tool))
                else {
                    unreachable!("a dry run is never let through");
                };
                assert!(
                    !refusal.card().reasons.contains(&Reason::InternalError),
                    "{refusal:?}"
                );
                agents::write(
                    agent,
                    &event,
                    Reply::Refuse(Box::new(refusal), String::new()),
                );
            }
            EventKind::Result(result) => {
                let call = dry_run(monitor, agent, &result.tool);
                let output = Output::of_agent(&call, result.output.clone(), result.has_failed);
                drop((output.alerts(), output.credentials_of_env_file()));
                agents::write(agent, &event, Reply::Replace(output.into_json()));
            }
            _ => {}
        });
    }
}

fn dry_run(monitor: &Monitor, agent: Agent, tool: &Tool) -> ToolCall {
    let hook = Hook {
        agent,
        project: Project {
            root: "/p".into(),
            remotes: None,
            has_sandbox: false,
        },
        folder: "/p".into(),
        folders: Vec::new(),
    };
    let mut call = ToolCall::of_agent(monitor.policy(), hook, &tool.name, tool.input.clone());
    call.env_files(monitor.policy().host());
    call.dry_run = true;
    call
}

#[test]
fn the_hook_holds_for_each_seed() {
    SEEDS.iter().for_each(|seed| check(seed));
}
