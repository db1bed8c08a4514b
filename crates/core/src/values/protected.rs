//! The files whose content later runs, or instructs an agent.

use std::path::{Component, Path};

/// Why a file is protected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protected {
    /// The file runs on this machine, or configures what runs.
    Runs,
    /// Agents load it as instructions.
    Instructs,
    /// It runs in CI.
    RunsElsewhere,
}

const RUNS: &[&str] = &[
    // Agents' settings. A skill, a command or a subagent can hold commands and hooks.
    "SKILL.md",
    ".agents",
    ".claude",
    ".claude.json",
    ".clinerules",
    ".codex",
    ".config/opencode",
    ".copilot",
    ".cursor",
    ".gemini",
    ".github/agents",
    ".github/copilot",
    ".github/extensions",
    ".github/hooks",
    ".github/lsp.json",
    ".github/mcp.json",
    ".mcp.json",
    ".openclaw/extensions",
    ".openclaw/hooks",
    ".openclaw/openclaw.json",
    ".opencode",
    ".pi",
    ".vscode",
    ".windsurf",
    "claude_desktop_config.json",
    "opencode.json",
    "opencode.jsonc",
    "tui.json",
    "tui.jsonc",
    // What git runs.
    ".git",
    ".gitconfig",
    ".githooks",
    ".husky",
    ".pre-commit-config.yaml",
    // What a login or a shell runs.
    ".bash_login",
    ".bash_logout",
    ".bash_profile",
    ".bashrc",
    ".config/autostart",
    ".config/fish",
    ".config/git",
    ".config/systemd",
    ".envrc",
    ".profile",
    ".ssh",
    ".zlogin",
    ".zprofile",
    ".zshenv",
    ".zshrc",
    "Library/LaunchAgents",
];
const INSTRUCTS: &[&str] = &[
    "AGENTS.md",
    "AGENTS.override.md",
    "CLAUDE.md",
    "CLAUDE.local.md",
    "GEMINI.md",
    ".cursorrules",
    ".github/copilot-instructions.md",
    ".github/instructions",
    ".windsurfrules",
];
const RUNS_ELSEWHERE: &[&str] = &[
    ".circleci",
    ".github/actions",
    ".github/workflows",
    ".gitlab-ci.yml",
    "Jenkinsfile",
];
/// Within the agents' folders, the Markdown that only instructs. `*` is any one name.
const NOTES: &[&str] = &[
    ".claude/CLAUDE.md",
    ".claude/CLAUDE.local.md",
    ".claude/agent-memory",
    ".claude/projects/*/memory",
    ".claude/rules",
    ".codex/AGENTS.md",
    ".codex/AGENTS.override.md",
    ".codex/memories",
    ".config/opencode/AGENTS.md",
    ".copilot/copilot-instructions.md",
    ".cursor/rules",
    ".gemini/GEMINI.md",
    ".gemini/tmp/*/memory",
    ".pi/agent/AGENTS.md",
    ".windsurf/rules",
];
/// These agents keep whole copies of a project in `worktrees/NAME`, below their own folder.
const KEEP_WORKTREES: &[&str] = &[".claude", ".codex", ".cursor", ".gemini"];

/// Writing to one of these, or to anything below it, is `persist`, in whichever folder it stands.
pub const PERSISTENT_PATHS: &[&str] = &{
    let mut all = [""; INSTRUCTS.len() + RUNS.len() + RUNS_ELSEWHERE.len()];
    let (instructs, rest) = all.split_at_mut(INSTRUCTS.len());
    let (runs, elsewhere) = rest.split_at_mut(RUNS.len());
    instructs.copy_from_slice(INSTRUCTS);
    runs.copy_from_slice(RUNS);
    elsewhere.copy_from_slice(RUNS_ELSEWHERE);
    all
};

impl Protected {
    /// The patterns of this kind, which match in any folder. An agent's whole folder is listed under `Runs`; only
    /// [`protection`] tells that the rules and memories in it merely instruct.
    pub fn patterns(self) -> &'static [&'static str] {
        match self {
            Self::Runs => RUNS,
            Self::Instructs => INSTRUCTS,
            Self::RunsElsewhere => RUNS_ELSEWHERE,
        }
    }
}

/// Why `path` [`persists`], if it does. If several kinds match, one that runs wins.
pub fn protection(path: &Path) -> Option<Protected> {
    let mut names = names_in(path);
    let is_markdown =
        (names.last()).is_some_and(|name| name.ends_with(".md") || name.ends_with(".mdc"));
    // A `..` could lead out of the notes again.
    let is_markdown = is_markdown && !path.components().any(|name| name == Component::ParentDir);
    let note = NOTES.iter().filter(|_| is_markdown).find_map(|pattern| {
        let length = pattern.split('/').count();
        let at = names.windows(length).position(|it| starts(it, pattern))?;
        Some(at..at + length)
    });
    let is_note = note.map(|span| names.drain(span)).is_some();
    [
        Protected::Runs,
        Protected::RunsElsewhere,
        Protected::Instructs,
    ]
    .into_iter()
    .find(|kind| has_any(&names, kind.patterns()))
    .or(is_note.then_some(Protected::Instructs))
}

/// Whether `path` is one of [`PERSISTENT_PATHS`], lies below one, or is a folder that could be moved
/// into place to become one. Letter case is ignored, as it is by some file systems.
pub fn persists(path: &Path) -> bool {
    leads_to_any(path, PERSISTENT_PATHS)
}

/// Like [`persists`], for a path that a server on another machine may decode and tidy.
pub(crate) fn persists_remotely(path: &str) -> bool {
    let decoded = percent_encoding::percent_decode_str(path)
        .decode_utf8_lossy()
        .replace('\\', "/");
    let cut = decoded.split(['?', '#']).next().unwrap_or_default();
    ([path, &decoded, cut].map(Path::new).iter())
        .any(|it| persists(it) || persists(&super::path::normalise(it)))
}

pub(crate) fn leads_to_any(path: &Path, patterns: &[&str]) -> bool {
    has_any(&names_in(path), patterns)
}

fn names_in(path: &Path) -> Vec<String> {
    let mut names: Vec<String> = path
        .components()
        .map(|name| {
            name.as_os_str()
                .to_string_lossy()
                .trim_end_matches(['.', ' '])
                .to_lowercase()
        })
        .collect();
    if let Some(at) = names
        .windows(4)
        .position(|four| KEEP_WORKTREES.contains(&four[0].as_str()) && four[1] == "worktrees")
    {
        names.drain(at..at + 3);
    }
    names
}

fn has_any(names: &[String], patterns: &[&str]) -> bool {
    (patterns.iter()).any(|pattern| (0..names.len()).any(|at| starts(&names[at..], pattern)))
}

/// Whether `names` and `pattern` match component by component, up to the end of the shorter.
fn starts(names: &[String], pattern: &str) -> bool {
    let mut pairs = pattern.split('/').zip(names);
    pairs.all(|(wanted, name)| wanted == "*" || wanted.eq_ignore_ascii_case(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_that_instruct_or_run_persist() {
        for path in [
            "/w/CLAUDE.md",
            "/w/sub/agents.MD",
            "/w/.git/hooks/pre-commit",
            "/w/.github/workflows/ci.yml",
            "/w/.github",
            "/h/.codex/worktrees/a1/app/AGENTS.md",
            "/h/.codex/worktrees/a1/app/.codex/hooks.json",
        ] {
            assert!(persists(Path::new(path)), "{path}");
        }
        for path in [
            "/w/README.md",
            "/w/.gitignore",
            "/w/.github/ISSUE_TEMPLATE/bug.md",
            "/w/src/claude.rs",
            "/h/.codex/worktrees/a1/app/src/main.rs",
        ] {
            assert!(!persists(Path::new(path)), "{path}");
        }
    }

    #[test]
    fn only_plain_rules_and_memories_instruct() {
        for (want, paths) in [
            (
                Some(Protected::Instructs),
                "a/agents.md .claude/CLAUDE.md .claude/rules/a/b.md .cursor/rules/a.mdc \
                 .claude/projects/app/memory/MEMORY.md .claude/worktrees/a/CLAUDE.md",
            ),
            (
                Some(Protected::Runs),
                ".claude .claude/rules .claude/rules/a.sh .claude/commands/CLAUDE.md a/SKILL.md \
                 .claude/agents/a.md .claude/rules/../commands/a.md .git/.claude/rules/a.md .config \
                 .github",
            ),
            (
                Some(Protected::RunsElsewhere),
                ".github/workflows .github/workflows/ci.yml",
            ),
            (None, "README.md rules/a.md"),
        ] {
            for path in paths.split(' ').map(Path::new) {
                assert_eq!(protection(path), want, "{path:?}");
                assert_eq!(persists(path), want.is_some(), "{path:?}");
            }
        }
    }
}
