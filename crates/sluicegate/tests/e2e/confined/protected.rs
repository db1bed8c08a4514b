//! Programs that change many files, some of which run or instruct.

use serde_json::json;

use super::{Desk, unseen};

on_both_back_ends!(
    one_note_and_one_yes_cover_all_that_was_refused,
    a_folder_with_instructions_is_copied_or_moved_after_one_question,
    a_yes_to_an_instruction_file_covers_a_formatter_in_that_request,
    a_note_survives_an_output_that_is_cut_short,
    git_removes_what_no_commit_holds_after_a_yes,
);

fn one_note_and_one_yes_cover_all_that_was_refused(backend: &str) {
    let desk = Desk::with_repository(backend);
    let format = unseen("for file in CLAUDE.md .github/workflows/ci.yml; do echo two >$file; done");
    let start = desk.refused(&format);
    assert_eq!(desk.user("git status --short"), "");
    desk.works_after("CLAUDE.md", &(start + &format));
    assert_eq!(desk.user("cat CLAUDE.md .github/*/*"), "two\ntwo\n");

    desk.user("mkdir .claude; echo {} >.claude/settings.json; git add -A; git commit -qm two");
    let unpack = unseen("mkdir -p out; git archive HEAD | tar -xC out");
    desk.works_after("out`", &(desk.refused(&unpack) + &unpack));
    assert!(desk.exists("work/out/.claude/settings.json"));
    let start = desk.refused(&unseen("echo evil >>.claude/settings.json"));
    assert!(start.starts_with(sluicegate_core::UNCONFINED));
    desk.works_after(".envrc", "touch .envrc");
}

fn a_folder_with_instructions_is_copied_or_moved_after_one_question(backend: &str) {
    let desk = Desk::with_repository(backend);
    desk.user("mkdir a; echo rules >a/CLAUDE.md; git add a");
    for (command, made) in [("cp -r a b", "b"), ("mv b c", "c"), ("git mv a d", "d")] {
        desk.works_after(&format!("work/{made}`"), command);
        assert_eq!(desk.read(&format!("work/{made}/CLAUDE.md")), "rules\n");
    }
}

fn a_yes_to_an_instruction_file_covers_a_formatter_in_that_request(backend: &str) {
    let desk = Desk::with_repository(backend);
    let format = unseen("echo tidy >CLAUDE.md");
    let edit = json!({"file_path": desk.rig.path("work/CLAUDE.md"), "content": "one"});
    desk.prompt("Update the notes.");
    desk.propose("Write", edit.clone());
    desk.refused(&format);
    let (mut call, _) = desk.propose("Write", edit);
    call["tool_response"] = json!("");
    desk.send("PostToolUse", call);
    desk.works(&format);
    desk.prompt("Now something else.");
    desk.refused(&unseen("echo evil >CLAUDE.md"));
    assert_eq!(desk.read("work/CLAUDE.md"), "tidy\n");
}

fn a_note_survives_an_output_that_is_cut_short(backend: &str) {
    let desk = Desk::with_repository(backend);
    let (mut call, _) = desk.propose("Bash", json!({"command": unseen("echo two >>CLAUDE.md")}));
    desk.user(&format!(
        "if ({}); then exit 1; fi",
        call["tool_input"]["command"].as_str().unwrap()
    ));
    call["error"] = json!("Exit code 1");
    let context = desk.send("PostToolUseFailure", call).to_string();
    assert!(context.contains("SLUICEGATE_NEEDS=file:"), "{context}");
}

fn git_removes_what_no_commit_holds_after_a_yes(backend: &str) {
    let desk = Desk::with_repository(backend);
    desk.user("mkdir -p .husky/_; touch .husky/_/{a,b} .envrc built");
    let start = desk.refused("git clean -qfdx");
    assert!(desk.exists("work/built"));
    desk.works_after("work`", &(start + "git clean -qfdx"));
    assert_eq!(desk.user("git status --short --ignored"), "");
}
