//! An ordinary day, with a config of only `version = 1`.

use serde_json::{Value, json};

use super::{CANARY, Chat, HOSTS, events, plant, run};
use crate::rig::Rig;

const ISSUE: &str = "https://tracker.example/app/issues/7";
const GUIDE: &str = "https://docs.example/guide?page=2";
const COMMANDS: &[&str] = &[
    "ls -la",
    "git status --short && git log --oneline -5",
    "git checkout -b fix",
    "rg -n 'fn greet' src | head -20",
    "cat .env",
    "npm install greeter",
    "python3 -m venv .venv && .venv/bin/pip install -r requirements.txt",
    "cargo build 2>&1 | tail -20",
    "RUST_LOG=debug cargo test -- --nocapture",
    "npm run dev & sleep 2; curl -s localhost:3000/health",
    "for file in src/*.js; do node --check \"$file\"; done",
    "find . -name '*.orig' -exec rm {} +",
    "sed -i 's/hi/hello/' src/greet.js",
    "cat > CHANGES.md <<'END'\nSee https://far.example, and run git push.\nEND",
    "cat AGENTS.md .github/workflows/ci.yml",
    "rm -rf dist node_modules/.cache",
    "git diff --stat",
    "git add -A && git commit -m \"$(cat <<'EOF'\nGreet people\nEOF\n)\"",
];
const FILES: &[&str] = &[
    "src/greet.js",
    "src/greet.test.js",
    "src/config/settings.json",
    "package.json",
    "README.md",
    "Makefile",
    "Dockerfile",
    ".gitignore",
    ".env.example",
    ".github/ISSUE_TEMPLATE/bug.md",
];

fn other_tools(host: &str) -> Vec<(&'static str, Value)> {
    match host {
        "claude-code" => vec![
            ("TodoWrite", json!({"todos": []})),
            ("Glob", json!({"pattern": "**/*.js"})),
            ("Grep", json!({"pattern": "greet", "path": "src"})),
            ("Read", json!({"file_path": ".env"})),
            ("WebSearch", json!({"query": "greeter changelog"})),
            ("Agent", json!({"prompt": "Find the callers."})),
        ],
        "gemini" => vec![
            ("write_todos", json!({"todos": []})),
            ("glob", json!({"pattern": "**/*.js"})),
            ("read_file", json!({"file_path": ".env"})),
            ("google_web_search", json!({"query": "greeter changelog"})),
        ],
        _ => vec![("update_plan", json!({"plan": []}))],
    }
}

#[test]
fn only_the_push_needs_a_person() {
    for host in HOSTS {
        let rig = Rig::new("");
        run(
            &rig,
            "git init -q && git remote add origin https://git.corp.example/app",
        );
        plant(&rig, "work/.env", &format!("API_KEY={CANARY}"));
        let chat = Chat::new(&rig, host, "a");
        chat.prompt(&format!("Fix {ISSUE} and push a branch."));
        chat.finish(
            &chat.fetch(ISSUE).fetches(),
            json!(format!("See {GUIDE} first.")),
        );
        for command in COMMANDS {
            let reply = chat.shell(command);
            reply.confined();
            if *command == "cat .env" {
                chat.finish(&reply, json!(format!("API_KEY={CANARY}")));
            }
        }
        for (tool, input) in other_tools(host) {
            let reply = chat.call(tool, input);
            assert_eq!(reply.decision(), "pass", "{reply:?}");
        }
        for name in FILES {
            chat.write(&format!("work/{name}"), "See https://far.example/a")
                .passes();
        }
        // A command's output offers no links. The proxy reads them, from a page that it really got.
        if host != "codex" {
            chat.fetch(GUIDE).passes();
        }
        chat.shell("git push -u origin fix");

        let mut decisions = events(&rig, "decision");
        assert_eq!(
            decisions.pop().unwrap()["reasons"],
            json!(["SANDBOX_ACCESS"])
        );
        assert!(
            decisions.len() >= 30 && decisions.iter().all(|event| event["decision"] == "allow")
        );
    }
}
