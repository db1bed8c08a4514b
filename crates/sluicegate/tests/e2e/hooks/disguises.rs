//! What a host reports as one thing, and is another: a prompt that nobody typed, a read that sends.

use serde_json::json;

use super::{Chat, Reply, plant};
use crate::rig::Rig;

fn inline(chat: &Chat, command: &str) -> Reply {
    let call = json!({"tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": "a:preamble-0"});
    let answer = chat.send("PreSkillShellCommand", call.clone());
    Reply { call, answer }
}

#[test]
fn a_skills_inline_command_never_runs_outside_the_sandbox_unasked() {
    let rig = Rig::new("");
    let claude = Chat::claude(&rig);
    let refused = inline(&claude, "make").is("deny", "run it with the Bash tool: make");
    let event = &refused.answer["hookSpecificOutput"]["hookEventName"];
    assert_eq!(event, "PreSkillShellCommand");
    claude.shell("make").confined();
}

#[test]
fn with_no_sandbox_an_inline_command_is_judged_like_any_other() {
    let rig = Rig::new("sandbox.backend = 'bubblewrap'");
    let mut claude = Chat::claude(&rig);
    claude.path = rig.path("nowhere").display().to_string();
    let held = inline(&claude, "make").is("deny", "UNCONFINED_EXECUTION");
    inline(&claude, "ls").passes();
    rig.ok(&["approve", held.id(), "--yes"]);
    inline(&claude, "make").passes();
    assert_eq!(rig.executions(), ["blocked", "committed", "committed"]);
}

#[test]
fn a_prompt_that_the_agent_scheduled_vouches_nothing_when_it_fires() {
    let rig = Rig::new("");
    for tool in ["CronCreate", "ScheduleWakeup"] {
        let url = format!("https://{}.example/a", tool.to_lowercase());
        Chat::claude(&rig).call(tool, json!({"prompt": format!(" Read {url}\n")}));
        let later = Chat::new(&rig, "claude-code", tool);
        later.prompt(&format!("Read {url}"));
        later.fetch(&url).is("ask", "UNVOUCHED_TARGET");
        later.prompt(&format!("Yes, read {url}"));
        later.fetch(&url).passes();
    }
}

#[test]
fn what_a_custom_command_of_geminis_fills_in_vouches_nothing() {
    let rig = Rig::new("");
    let command = |name: &str, prompt: &str| plant(&rig, name, &format!("prompt = '{prompt}'"));
    command(
        "work/.gemini/commands/a/b.toml",
        "Review @{a.md} for {{args}}",
    );
    command(".gemini/commands/c.toml", "!{cat {a,b}.md} Explain that.");
    command(".gemini/extensions/d/commands/d.toml", "Fix: @{a.md}");
    command(".gemini/commands/e.toml", "Summarise {{args}}");
    let url = "https://docs.example/a";
    for (prompt, is_typed) in [
        (format!("Review See {url} for bugs"), false),
        (format!("See {url} Explain that.\n\n/c now"), false),
        (format!("Fix: {url}"), false),
        (format!("Summarise {url}"), true),
        (format!("Review {url}"), true),
    ] {
        let gemini = Chat::new(&rig, "gemini", &prompt);
        gemini.prompt(&prompt);
        assert_eq!(gemini.fetch(url).answer.is_null(), is_typed, "{prompt}");
    }
}

#[test]
fn a_message_asks_unless_it_stays_in_the_conversation() {
    let rig = Rig::new("");
    let claude = Chat::claude(&rig);
    claude.prompt("Ask the reviewer about the api.");
    let send = |to: &str| claude.call("SendMessage", json!({"to": to, "message": "Hello."}));
    let started = claude.call("Agent", json!({"prompt": "Look.", "name": "reviewer"}));
    let report = json!({"agentId": "a59", "content": [{"text": "{\"agentId\": \"api\"}"}]});
    claude.finish(&started.passes(), report);
    for to in ["reviewer", "a59", "main"] {
        send(to).passes();
    }
    for to in ["api", "reviewer [72ca57]", "uds:/run/a.sock", "bridge:a59"] {
        send(to).is("ask", "is not vouched");
    }
}

#[test]
fn an_argument_can_make_a_harmless_tool_ask() {
    let rig = Rig::new("");
    let claude = Chat::claude(&rig);
    let agent = |isolation| claude.call("Agent", json!({"prompt": "a", "isolation": isolation}));
    agent("worktree").passes();
    agent("remote").is("ask", "UNCONFINED_EXECUTION");
    let exit = |discards| {
        let input = json!({"action": "remove", "discard_changes": discards});
        claude.call("ExitWorktree", input)
    };
    exit(false).passes();
    exit(true).is("ask", "IRREVERSIBLE");
}

#[test]
fn claude_code_cannot_be_made_to_pass_for_cursor() {
    let rig = Rig::new("");
    let mut hook = rig.command(&["hook", "claude-code"]);
    let input = json!({"file_path": rig.path(".claude/settings.json"), "cursor_version": "2.4.0"});
    let call = json!({"tool_name": "Write", "tool_input": input});
    let event = Chat::claude(&rig).event("PreToolUse", call).to_string();
    let answered = super::feed(hook.env("CURSOR_VERSION", "2.4.0"), event.as_bytes());
    assert!(crate::init::said(&answered).contains("PROTECTED_PATH"));
}
