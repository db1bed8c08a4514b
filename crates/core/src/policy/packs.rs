//! Packs: files of contracts, which ship with Sluicegate or which a user keeps.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::OnceLock;

use serde_json::Value;
use toml::Spanned;

use super::contracts;
use super::error::{ConfigError, Problems, suggestion};
use super::file::PackFile;
use crate::model::{Agent, Browser, Contract, Locator, ToolCall};

macro_rules! shipped {
    ($($name:literal),+) => {
        &[$(($name, include_str!(concat!("../../packs/", $name, ".toml")))),+]
    };
}

const PACKS: &[(&str, &str)] = shipped![
    "atlassian",
    "chrome-devtools",
    "context7",
    "dbhub",
    "desktop-commander",
    "fetch",
    "filesystem",
    "git",
    "github",
    "gmail",
    "google-workspace",
    "kubernetes",
    "memory",
    "notion",
    "playwright",
    "sentry",
    "sequential-thinking",
    "slack",
    "sqlite",
    "supabase",
    "time"
];

pub fn pack_names() -> impl Iterator<Item = &'static str> {
    PACKS.iter().map(|(name, _)| *name)
}

/// The pack's contracts by tool name.
pub fn pack(name: &str) -> Option<BTreeMap<String, Contract>> {
    Some(build(source(name)?).ok()?.contracts)
}

fn source(name: &str) -> Option<&'static str> {
    PACKS
        .iter()
        .find(|(pack, _)| pack.eq_ignore_ascii_case(name))
        .map(|(_, source)| *source)
}

#[derive(Debug, Default)]
pub(super) struct Pack {
    pub contracts: BTreeMap<String, Contract>,
    /// The place of the tools whose contracts give none.
    pub place: Option<Locator>,
    pub browser: Option<Browser>,
}

/// Gives the path and the text of the pack file that a config names.
pub type PackReader<'a> = &'a dyn Fn(&str) -> Result<(PathBuf, String), String>;

/// One entry of a server's `pack`.
#[derive(Debug)]
pub(super) struct NamedPack {
    pub source: Cow<'static, str>,
    pub file: Option<PathBuf>,
    /// A shipped pack is parsed on first use, since a hook reads the config anew for each call.
    parsed: OnceLock<Pack>,
}

impl NamedPack {
    pub fn all(
        written: &Spanned<toml::Value>,
        read: PackReader,
        problems: &mut Problems,
    ) -> Vec<Self> {
        let value = written.get_ref();
        let entries = (value.as_array()).map_or(std::slice::from_ref(value), Vec::as_slice);
        let found = entries.iter().filter_map(|entry| {
            Self::find(entry.as_str(), read)
                .map_err(|(message, hint)| problems.error(written.span(), message, hint))
                .ok()
        });
        found.collect()
    }

    fn find(name: Option<&str>, read: PackReader) -> Result<Self, (String, String)> {
        let hint =
            "write a pack's name, a file's path such as \"packs/crm.toml\", or a list of these";
        let name = name.ok_or(("this is not a pack".to_owned(), hint.to_owned()))?;
        if !name.contains(['/', '\\']) && !name.to_lowercase().ends_with(".toml") {
            let unknown = || {
                (
                    format!("there is no pack `{name}`"),
                    suggestion(name, pack_names(), "packs"),
                )
            };
            return Ok(Self {
                source: source(name).ok_or_else(unknown)?.into(),
                file: None,
                parsed: OnceLock::new(),
            });
        }
        let (file, text) = read(name).map_err(|cause| {
            let hint =
                "the path starts from the config's folder, and the file must be saved as UTF-8";
            (
                format!("cannot read the pack `{name}`: {cause}"),
                hint.to_owned(),
            )
        })?;
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let pack = build(&text).map_err(
            |ConfigError {
                 line,
                 column,
                 message,
                 hint,
                 ..
             }| { (format!("in {name}:{line}:{column}: {message}"), hint) },
        )?;
        Ok(Self {
            source: text.into(),
            file: Some(file),
            parsed: pack.into(),
        })
    }

    /// A broken pack has no contracts, so all its tools ask.
    pub fn get(&self) -> &Pack {
        (self.parsed).get_or_init(|| build(&self.source).unwrap_or_default())
    }
}

fn build(source: &str) -> Result<Pack, ConfigError> {
    let mut problems = Problems::new(source);
    let mut pack = Pack::default();
    match toml::from_str::<PackFile>(source) {
        Err(error) => problems.syntax(&error),
        Ok(file) => {
            // These name other tools, which only a config can check.
            for (name, _) in
                (file.tools.iter()).filter(|it| it.1.undo.is_some() || it.1.reread.is_some())
            {
                let hint = "move this contract into the config";
                problems.error(name.span(), "a pack cannot have `undo` or `reread`", hint);
            }
            pack = Pack {
                contracts: contracts::build_all(file.tools, &mut problems),
                place: (file.place).map(|table| super::places::locator(table, &mut problems)),
                browser: file.browser,
            };
        }
    }
    problems.found.into_iter().next().map_or(Ok(pack), Err)
}

/// One line of an agent's pack. It is parsed on first use, since a hook's process needs only one.
struct AgentTool {
    name: &'static str,
    line: &'static str,
    parsed: OnceLock<Option<Contract>>,
}

impl AgentTool {
    /// A broken line gives no contract, so its tool asks.
    fn contract(&self) -> Option<&Contract> {
        let parse = || {
            build(&format!("[tools]\n{}", self.line))
                .ok()?
                .contracts
                .remove(self.name)
        };
        self.parsed.get_or_init(parse).as_ref()
    }
}

impl Agent {
    fn tools(self) -> &'static [AgentTool] {
        static PACKS: [OnceLock<Vec<AgentTool>>; Agent::ALL.len()] = [const { OnceLock::new() }; _];
        PACKS[self as usize].get_or_init(|| {
            let lines = self.pack().lines().filter(|line| !line.starts_with('#'));
            let tools = lines.filter_map(|line| {
                let name = line
                    .split_once(" = ")?
                    .0
                    .trim_end_matches(".effects")
                    .trim_matches('\'');
                Some(AgentTool {
                    name,
                    line,
                    parsed: OnceLock::new(),
                })
            });
            tools.collect()
        })
    }

    pub(super) fn contracts(self) -> impl Iterator<Item = (&'static str, &'static Contract)> {
        (self.tools().iter()).filter_map(|it| Some((it.name, it.contract()?)))
    }

    /// An entry named `TOOL(NAME)` or `TOOL(NAME=VALUE)` is for calls with that argument, and comes first.
    /// A call that fits two has no contract, since nothing says which the agent will heed.
    pub(crate) fn contract(self, tool: &str, arguments: &Value) -> Option<&'static Contract> {
        let pack = self.tools();
        let mut forms = pack.iter().filter(|entry| {
            let condition = (entry.name)
                .strip_prefix(tool)
                .and_then(|rest| rest.strip_prefix('(')?.strip_suffix(')'));
            condition.is_some_and(|condition| match condition.split_once('=') {
                Some((name, "true")) => arguments[name] == true,
                Some((name, value)) => arguments[name] == value,
                None => !matches!(arguments[condition], Value::Null | Value::Bool(false)),
            })
        });
        match (forms.next(), forms.next()) {
            (None, _) => (pack
                .iter()
                .find(|it| it.name == tool && !tool.contains('(')))?
            .contract(),
            (Some(entry), None) => entry.contract(),
            (Some(_), Some(_)) => None,
        }
    }

    fn pack(self) -> &'static str {
        match self {
            Self::ClaudeCode => include_str!("../../packs/agents/claude-code.toml"),
            Self::Codex => include_str!("../../packs/agents/codex.toml"),
            Self::Gemini => include_str!("../../packs/agents/gemini.toml"),
            Self::Pi => include_str!("../../packs/agents/pi.toml"),
            Self::Copilot => include_str!("../../packs/agents/copilot.toml"),
            Self::Cursor => include_str!("../../packs/agents/cursor.toml"),
            Self::OpenClaw => include_str!("../../packs/agents/openclaw.toml"),
            Self::OpenCode => include_str!("../../packs/agents/opencode.toml"),
        }
    }
}

impl ToolCall {
    pub(crate) fn pack_contract(&self) -> Option<&'static Contract> {
        self.own_hook()?.agent.contract(&self.tool, &self.arguments)
    }

    pub(crate) fn is_in_agents_pack(&self) -> bool {
        self.pack_contract().is_some()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_agents_pack_is_valid_and_reads_the_same_line_by_line() {
        for agent in super::Agent::ALL {
            let whole =
                super::build(agent.pack()).unwrap_or_else(|error| panic!("{agent}: {error:?}"));
            let mut names = Vec::from_iter(
                agent
                    .tools()
                    .iter()
                    .filter_map(|it| it.contract().map(|_| it.name)),
            );
            names.sort_unstable();
            assert!(!names.is_empty() && names.len() == agent.tools().len());
            assert_eq!(names, Vec::from_iter(whole.contracts.keys()));
        }
    }

    #[test]
    fn every_pack_is_valid() {
        for (name, source) in super::PACKS {
            let contracts = super::build(source)
                .unwrap_or_else(|error| panic!("{name}: {error:?}"))
                .contracts;
            assert!(!contracts.is_empty());
        }
    }
}
