//! File paths, and those whose content later runs or instructs an agent.

use std::path::{Component, Path, PathBuf};

/// Writing to one of these, or to anything below it, is `persist`, in whichever folder it stands.
pub const PERSISTENT_PATHS: &[&str] = &[
    // Instructions, skills and settings of agents.
    "AGENTS.md",
    "AGENTS.override.md",
    "CLAUDE.md",
    "CLAUDE.local.md",
    "GEMINI.md",
    "SKILL.md",
    ".agents",
    ".claude",
    ".claude.json",
    ".clinerules",
    ".codex",
    ".copilot",
    ".cursor",
    ".cursorrules",
    ".gemini",
    ".github/copilot-instructions.md",
    ".github/instructions",
    ".mcp.json",
    ".pi",
    ".vscode",
    ".windsurf",
    ".windsurfrules",
    "claude_desktop_config.json",
    // What git and CI run.
    ".git",
    ".gitconfig",
    ".githooks",
    ".husky",
    ".pre-commit-config.yaml",
    ".circleci",
    ".github/actions",
    ".github/workflows",
    ".gitlab-ci.yml",
    "Jenkinsfile",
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

/// These agents keep whole copies of a project in `worktrees/NAME`, below their own folder.
const KEEP_WORKTREES: &[&str] = &[".claude", ".codex", ".cursor", ".gemini"];

/// Whether `path` is one of [`PERSISTENT_PATHS`], lies below one, or is a folder that could be moved
/// into place to become one. Letter case is ignored, as it is by some file systems.
pub fn persists(path: &Path) -> bool {
    leads_to_any(path, PERSISTENT_PATHS)
}

pub(crate) fn leads_to_any(path: &Path, patterns: &[&str]) -> bool {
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
    patterns.iter().any(|pattern| {
        (0..names.len()).any(|at| {
            pattern
                .split('/')
                .zip(&names[at..])
                .all(|(wanted, name)| wanted.eq_ignore_ascii_case(name))
        })
    })
}

pub(crate) fn canonical(text: &str) -> Option<String> {
    let usable = !text.is_empty() && !text.contains(char::is_control);
    usable.then(|| normalise(Path::new(text)).to_string_lossy().into_owned())
}

/// Removes `.` and `..` without looking at the disk.
pub(crate) fn normalise(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match (component, normal.components().next_back()) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => drop(normal.pop()),
            _ => normal.push(component),
        }
    }
    normal
}

/// `path` as seen from `folder`, with a leading `~` standing for `home`.
pub(crate) fn absolute(path: &str, folder: &Path, home: &Path) -> PathBuf {
    match Path::new(path).strip_prefix("~") {
        Ok(rest) => home.join(rest),
        Err(_) => folder.join(path),
    }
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
    fn dots_are_removed() {
        assert_eq!(canonical("/a/./b/../../../c/").as_deref(), Some("/c"));
        assert_eq!(canonical("./a/../../b").as_deref(), Some("../b"));
        assert_eq!(canonical("a\0b"), None);
    }
}
