//! `[projects."ROOT"]`: what a coding agent may reach in one project, beyond the project itself.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::Spanned;

use super::error::Problems;
use super::file::Text;
use super::{Host, Policy};
use crate::shell::Form;
use crate::values::path::{absolute, normalise};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ProjectTable {
    ports: Vec<Spanned<toml::Value>>,
    folders: Vec<Text>,
    variables: Vec<Text>,
    programs: Vec<Text>,
}

/// Nothing here is checked against the disk, so that one project's lost folder breaks no other.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ProjectSettings {
    /// The local ports that commands may connect to.
    pub ports: Vec<u16>,
    /// Writable folders. A symbolic link put in place of one must not be followed.
    pub folders: Vec<PathBuf>,
    pub variables: Vec<String>,
    /// Each may run outside the sandbox, if its arguments start with these words.
    pub programs: Vec<(PathBuf, Vec<String>)>,
}

impl ProjectSettings {
    /// Reads a project's root or one of its `folders`. `None` if it is not a whole path.
    pub fn read_path(text: &str, host: &Host) -> Option<PathBuf> {
        let path = absolute(text, Path::new(""), &host.home);
        (path.is_absolute() && !text.contains(char::is_control)).then(|| normalise(&path))
    }

    /// Reads one of `programs`, whose words are quoted as in a shell.
    pub fn read_program(text: &str, host: &Host) -> Option<(PathBuf, Vec<String>)> {
        let words = shlex::split(text)?;
        let (path, subcommand) = words.split_first()?;
        let is_plain = |word: &String| {
            word.starts_with(char::is_alphanumeric)
                && word
                    .chars()
                    .all(|c| c.is_alphanumeric() || "-_.:".contains(c))
        };
        let path = Self::read_path(path, host)?;
        subcommand
            .iter()
            .all(is_plain)
            .then(|| (path, subcommand.to_vec()))
    }

    /// The text that [`read_program`](Self::read_program) reads as this program.
    pub fn write_program(path: &Path, subcommand: &[String]) -> Option<String> {
        let words = subcommand.iter().map(String::as_str);
        shlex::try_join([path.to_str()?].into_iter().chain(words)).ok()
    }

    /// Whether the program at `path` may run outside the sandbox with these arguments, without approval.
    pub fn remembers(&self, path: &Path, arguments: &[String]) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_listed = |(program, start): &(PathBuf, Vec<String>)| {
            program == path && arguments.starts_with(start)
        };
        self.programs.iter().any(is_listed)
            && !matches!(Form::of(&name, arguments), Form::Exactly(_))
    }

    /// Whether `variable` is a valid name that may be passed to a command. Sluicegate's own may not, since they hold
    /// the tokens that approve calls.
    pub fn may_pass(variable: &str) -> bool {
        variable.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && variable
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || c == '_')
            && !variable.to_ascii_uppercase().starts_with("SLUICEGATE_")
    }

    fn add(&mut self, table: ProjectTable, host: &Host, problems: &mut Problems) {
        let port = |value: &toml::Value| {
            u16::try_from(value.as_integer()?)
                .ok()
                .filter(|port| *port > 0)
        };
        let hint = "write a number from 1 to 65535, without quotes";
        read_all(
            &mut self.ports,
            &table.ports,
            port,
            ("a port", hint),
            problems,
        );

        let folder =
            |text: &String| Self::read_path(text, host).filter(|it| !host.home.starts_with(it));
        let hint = "write its whole path, like \"/srv/data\" or \"~/data\". It cannot be the home folder, or one above it";
        let what = "a folder that a project can have";
        read_all(
            &mut self.folders,
            &table.folders,
            folder,
            (what, hint),
            problems,
        );

        let variable = |name: &String| Self::may_pass(name).then(|| name.clone());
        let hint =
            "write only its name, like \"DATABASE_URL\". Sluicegate's own are never passed on";
        let what = "a variable that a project can have";
        read_all(
            &mut self.variables,
            &table.variables,
            variable,
            (what, hint),
            problems,
        );

        let program = |text: &String| Self::read_program(text, host);
        let hint = "write its whole path and then any subcommand, like \"/usr/bin/gh pr\". Put a path with spaces in single quotes";
        read_all(
            &mut self.programs,
            &table.programs,
            program,
            ("a program", hint),
            problems,
        );
    }
}

impl Policy {
    /// The settings of the project at `root`, which has its links followed.
    pub fn project(&self, root: &Path) -> &ProjectSettings {
        static NONE: ProjectSettings = ProjectSettings {
            ports: Vec::new(),
            folders: Vec::new(),
            variables: Vec::new(),
            programs: Vec::new(),
        };
        self.projects.get(root).unwrap_or(&NONE)
    }
}

pub(super) fn build_all(
    tables: BTreeMap<Text, ProjectTable>,
    host: &Host,
    problems: &mut Problems,
) -> BTreeMap<PathBuf, ProjectSettings> {
    let mut projects: BTreeMap<PathBuf, ProjectSettings> = BTreeMap::new();
    for (name, table) in tables {
        match ProjectSettings::read_path(name.get_ref(), host) {
            Some(root) => projects.entry(root).or_default().add(table, host, problems),
            None => problems.error(
                name.span(),
                format!("`{name}` is not the whole path of a project"),
                "write it like [projects.\"/home/dev/app\"], or run `sluicegate allow` in the project",
            ),
        }
    }
    projects
}

fn read_all<W: std::fmt::Display, T: PartialEq>(
    list: &mut Vec<T>,
    written: &[Spanned<W>],
    read: impl Fn(&W) -> Option<T>,
    (what, hint): (&str, &str),
    problems: &mut Problems,
) {
    for entry in written {
        match read(entry.get_ref()) {
            Some(value) if list.contains(&value) => {}
            Some(value) => list.push(value),
            None => problems.error(entry.span(), format!("`{entry}` is not {what}"), hint),
        }
    }
}
