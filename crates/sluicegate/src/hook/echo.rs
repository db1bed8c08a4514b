//! An agent matches its own permission rules against the rewritten command. So that they still apply, the rewrite
//! repeats each simple command of the original, in a shell branch that never runs.

use sluicegate_core::{Agent, Script};

/// Linux passes no argument of more than 128 KiB, so the echo of a long word is cut.
const LONGEST_WORD: usize = 500;
/// A dummy command that stands for other syntax, such as a redirection, so that rules for the plain commands alone do
/// not allow the line.
const AND_MORE: &str = "and-more-than-plain-commands";
const KEYWORDS: &[&str] = &[
    "case",
    "coproc",
    "do",
    "done",
    "elif",
    "else",
    "end",
    "esac",
    "fi",
    "for",
    "foreach",
    "function",
    "if",
    "nocorrect",
    "repeat",
    "select",
    "then",
    "time",
    "until",
    "while",
];

/// The line that runs `confined` and nothing else. Each form is one that the agent's parser reads, and
/// in which none of the user's aliases can start a command.
pub fn around(agent: Agent, script: &Script, confined: &str) -> String {
    let mut commands: Vec<String> = script
        .commands()
        .filter(|words| !words.is_empty())
        .map(|words| command(agent, words))
        .collect();
    let has_allow_rules = matches!(
        agent,
        Agent::Copilot | Agent::Cursor | Agent::Gemini | Agent::OpenCode
    );
    if has_allow_rules && (commands.is_empty() || !script.is_only_commands()) {
        commands.push(AND_MORE.into());
    }
    match agent {
        _ if commands.is_empty() => confined.to_owned(),
        Agent::OpenClaw | Agent::Pi => confined.to_owned(),
        Agent::ClaudeCode => format!("true || {} && {confined}", commands.join(" || ")),
        Agent::Codex => format!("exec {confined} && {}", commands.join(" && ")),
        Agent::Copilot | Agent::Cursor | Agent::Gemini | Agent::OpenCode => {
            format!("true || {{ {}; }} && {confined}", commands.join("; "))
        }
    }
}

fn command(agent: Agent, words: &[String]) -> String {
    let quoted = words.iter().enumerate().map(|(at, word)| {
        let word: String = word
            .chars()
            .take(LONGEST_WORD)
            .map(|c| if c.is_control() || c == '\'' { ' ' } else { c })
            .collect();
        let is_special =
            at == 0 && (agent == Agent::ClaudeCode || KEYWORDS.contains(&word.as_str()));
        let is_plain = !word.is_empty()
            && word
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_./:@+,".contains(c));
        if is_plain && !is_special {
            word
        } else {
            format!("'{word}'")
        }
    });
    quoted.collect::<Vec<_>>().join(" ")
}
