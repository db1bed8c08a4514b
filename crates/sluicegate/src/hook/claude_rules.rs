//! Evaluates Claude Code's own permission rules, which it cannot match against a command that is wrapped for the
//! sandbox.
//!
//! This allows only what Claude Code would have allowed for the original command. In doubt, its prompt appears.

use std::path::{Path, PathBuf};

use serde_json::Value;
use sluicegate_core::{Hook, Host, Script};
use sluicegate_mcp::json;
use wildmatch::WildMatchPattern;

const MANAGED: [&str; 2] = [
    "/etc/claude-code",
    "/Library/Application Support/ClaudeCode",
];
/// The read-only programs that Claude Code also runs without asking.
const UNASKED: &[&str] = &[
    "cat", "cd", "diff", "du", "echo", "git", "grep", "head", "ls", "pwd", "stat", "tail", "wc",
];

/// The patterns of the `Bash` rules.
pub struct Rules {
    root: PathBuf,
    folder: PathBuf,
    allowing: Vec<String>,
    stopping: Vec<String>,
}

impl Rules {
    pub fn load(host: &Host, hook: &Hook) -> Self {
        let root = &hook.project.root;
        // Rules that cannot be read may hold one that stops the command.
        let layers = layers(host, root).unwrap_or_default();
        let patterns = |list: &str| -> Vec<String> {
            let rules = layers
                .iter()
                .filter_map(|layer| layer["permissions"][list].as_array())
                .flatten();
            rules
                .filter_map(Value::as_str)
                .filter_map(pattern)
                .collect()
        };
        Self {
            root: root.clone(),
            folder: hook.folder.clone(),
            allowing: patterns("allow"),
            stopping: [patterns("deny"), patterns("ask")].concat(),
        }
    }

    /// Whether the user has written a rule for this command, and no part of it needs a prompt.
    pub fn allow(&self, command: &str) -> bool {
        self.would_not_ask(command)
            && read(command)
                .commands()
                .any(|words| matches(&self.allowing, words))
    }

    pub fn would_not_ask(&self, command: &str) -> bool {
        let script = read(command);
        let mut folder = self.folder.clone();
        let allows_all = self.allowing.iter().any(|pattern| pattern == "*");
        (allows_all || script.is_only_commands())
            && script.commands().all(|words| {
                let is_unasked = words
                    .first()
                    .is_some_and(|program| UNASKED.contains(&program.as_str()));
                let only_looks = Script::only_looks(words, &mut folder, &self.root);
                !matches(&self.stopping, words)
                    && (matches(&self.allowing, words) || is_unasked && only_looks)
            })
    }
}

/// The settings that Claude Code goes by. `None` if one of the files cannot be read.
pub fn layers(host: &Host, root: &Path) -> Option<Vec<Value>> {
    let parse = |files: Vec<PathBuf>| -> Option<Vec<Value>> {
        let contents = files.iter().filter(|file| file.exists()).map(std::fs::read);
        contents
            .map(|bytes| match bytes.ok()?.trim_ascii() {
                [] => Some(Value::Null),
                bytes => json::parse(bytes).ok(),
            })
            .collect()
    };
    let managed = MANAGED.into_iter().map(Path::new).flat_map(|folder| {
        let fragments = folder.join("managed-settings.d").read_dir().into_iter();
        let fragments = fragments.flatten().flatten().map(|entry| entry.path());
        fragments
            .filter(|file| file.extension().is_some_and(|end| end == "json"))
            .chain([folder.join("managed-settings.json")])
    });
    let mut layers = parse(managed.collect())?;
    if !layers
        .iter()
        .any(|managed| managed["allowManagedPermissionRulesOnly"] == true)
    {
        let named = |variable| {
            host.variable(variable)
                .filter(|path| !path.is_empty())
                .map(PathBuf::from)
        };
        let own = named("CLAUDE_CONFIG_DIR").unwrap_or(host.home.join(".claude"));
        // The folder where Claude Code was started, which may be below the top of the repository.
        let project = named("CLAUDE_PROJECT_DIR").unwrap_or(root.to_owned());
        layers.extend(parse(vec![
            own.join("settings.json"),
            project.join(".claude/settings.json"),
            project.join(".claude/settings.local.json"),
        ])?);
    }
    Some(layers)
}

/// Parses a command as Claude Code does. It writes a commit's message as a quoted here-document, and treats that as
/// plain text.
fn read(command: &str) -> Script {
    let simpler = command
        .split_once(" \"$(cat <<'EOF'\n")
        .and_then(|(before, rest)| {
            let after = format!("\n{rest}")
                .split_once("\nEOF")?
                .1
                .strip_prefix('\n')?
                .trim_start()
                .strip_prefix(")\"")?
                .to_owned();
            Script::read(before)
                .is_only_commands()
                .then(|| format!("{before} 'text'{after}"))
        });
    Script::read(simpler.as_deref().unwrap_or(command))
}

fn pattern(rule: &str) -> Option<String> {
    let pattern = match rule.strip_prefix("Bash")? {
        "" => "*",
        rest => rest.strip_prefix('(')?.strip_suffix(')')?,
    };
    // "Don't ask again" saves the program's name in quotes, as the `echo` module writes it.
    let pattern = if pattern.starts_with('\'') {
        pattern.replacen('\'', "", 2)
    } else {
        pattern.to_owned()
    };
    Some(
        pattern
            .strip_suffix(":*")
            .map_or_else(|| pattern.clone(), |prefix| format!("{prefix} *")),
    )
}

/// A last ` *` stands for any further words, or none.
fn matches(patterns: &[String], words: &[String]) -> bool {
    let command = shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default();
    patterns.iter().any(|pattern| {
        WildMatchPattern::<'*', '\0'>::new(pattern).matches(&command)
            || pattern.strip_suffix(" *") == Some(&command)
    })
}
