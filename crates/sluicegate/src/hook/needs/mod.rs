//! Guesses what a confined command will need, so that the user is asked before it runs and not after it has failed.
//!
//! A guess only adds to what is judged. If it is wrong, the user is asked needlessly, or the sandbox refuses the
//! command.

mod checkouts;
mod declared;
mod files;
mod git;
mod installers;
mod network;
mod paths;
mod pushes;
mod remotes;
mod runtime;

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use sluicegate_core::{NEEDS, Need, Part, ProjectSettings, Variable};
use sluicegate_monitor::{Monitor, Policy};
use sluicegate_runtime::Context;
use sluicegate_sandbox::{Network, View};

use crate::confine::{self, GitSetup, Job, SessionInfo, programs};
pub use paths::real;

/// A person could not judge a command with more needs than this, so further ones are dropped.
const MOST_NEEDS: usize = 32;
const MOST_PARTS: usize = 2_000;

pub struct Forecast<'a> {
    monitor: &'a Monitor,
    context: &'a Context,
    facts: &'a SessionInfo,
    /// The sandbox with no needs granted. It is built lazily, since most commands name nothing that requires it.
    sandbox: OnceCell<Option<(View, Network)>>,
    git: OnceCell<Option<GitSetup>>,
    mentions: OnceCell<String>,
    /// A stack of working folders: one for each enclosing shell, with the current one last.
    folders: Vec<PathBuf>,
    assigned: BTreeMap<String, String>,
    /// Paths that earlier parts of the command name.
    earlier: Vec<PathBuf>,
    hidden: Vec<PathBuf>,
    line: git::Line,
    /// Ports of this machine, which are needed only if something listens on them.
    ports: Vec<(u16, Need)>,
    pub needs: Vec<Need>,
    pub notes: Vec<String>,
}

impl<'a> Forecast<'a> {
    pub fn new(
        monitor: &'a Monitor,
        context: &'a Context,
        facts: &'a SessionInfo,
        folder: &Path,
    ) -> Self {
        Self {
            monitor,
            context,
            facts,
            sandbox: OnceCell::new(),
            git: OnceCell::new(),
            mentions: OnceCell::new(),
            folders: vec![folder.to_owned()],
            assigned: BTreeMap::new(),
            earlier: Vec::new(),
            hidden: Vec::new(),
            line: git::Line::default(),
            ports: Vec::new(),
            needs: Vec::new(),
            notes: Vec::new(),
        }
    }

    /// `earlier` are the lasting needs of the session's other commands.
    pub fn command(mut self, command: &str, earlier: Vec<Need>) -> Result<Self> {
        let mut declared = Vec::new();
        self.read(".", true)?;
        for part in sluicegate_core::parts(command).into_iter().take(MOST_PARTS) {
            match part {
                Part::Subshell => self.folders.push(self.folder().to_owned()),
                Part::Leave => drop(self.folders.pop()),
                Part::Set(name, value) if name == NEEDS => declared.push(value),
                Part::Set(name, value) => {
                    let value = self.expand(&value);
                    self.setting(&name, &value);
                    self.assigned.insert(name, value);
                }
                Part::Expand(name) => self.variable(&name),
                Part::Read(path) => self.read(&self.expand(&path), true)?,
                Part::Write(path) => self.write(&self.expand(&path), paths::Change::Content)?,
                Part::Run(words) => self.run(&words)?,
            }
        }
        declared.iter().try_for_each(|list| self.declared(list))?;
        // A listener on a port that the session already serves is only the relay to its own server, so it needs no
        // approval.
        self.ports
            .retain(|(port, _)| !earlier.contains(&Need::Serve(*port)));
        Ok(self.finish().again(earlier))
    }

    /// Carries over the needs of earlier commands, since a script may rely on them. A path that has since gone is not
    /// created again.
    fn again(mut self, earlier: Vec<Need>) -> Self {
        let is_there = |need: &Need| match need {
            Need::Write { path, .. } => path.canonicalize().is_ok_and(|real| real == *path),
            _ => true,
        };
        let earlier = earlier.into_iter().filter(is_there);
        self.needs
            .extend(earlier.map(|need| Need::Again(need.into())));
        self
    }

    /// Forecasts the needs of a tool that is not a shell.
    pub fn tool(mut self, written: &[PathBuf], urls: &[String]) -> Self {
        for path in written
            .iter()
            .filter(|path| self.steers_git(path))
            .cloned()
            .collect::<Vec<_>>()
        {
            self.add(Need::Protected(path));
        }
        let ports: Vec<u16> = urls
            .iter()
            .filter_map(|url| network::local_port(url))
            .collect();
        let own = sluicegate_sandbox::listeners(&ports)
            .into_iter()
            .filter(|listener| listener.is_own);
        self.needs
            .extend(own.map(|listener| Need::OwnPort(listener.port)));
        self
    }

    fn run(&mut self, written: &[String]) -> Result<()> {
        let words: Vec<String> = written.iter().map(|word| self.expand(word)).collect();
        let Some((path, arguments)) = words.split_first() else {
            return Ok(());
        };
        let program = path.rsplit('/').next().unwrap_or(path);
        if programs::known(self.settings()).any(|known| known == path)
            && !programs::only_describes_itself(arguments)
        {
            // The program runs outside, so its arguments need nothing from the sandbox. They stay unexpanded, since a
            // variable may hold a credential.
            self.program(path, &written[1..]);
            return Ok(());
        }
        if !["cd", "pushd"].contains(&program) {
            self.work_here(program, arguments)?;
        }
        match program {
            "git" => self.git_command(arguments),
            "cargo" => {
                self.cargo(arguments)?;
                self.files(path, program, arguments)
            }
            "fuser" | "lsof" | "ss" if confine::is_landlock(self.policy()) => {
                self.notes.push(format!(
                    "In Sluicegate's sandbox on this machine, `{program}` cannot see what an earlier command \
                     started. Find that with `pgrep`, and end it by its id."
                ));
                Ok(())
            }
            "fuser" | "lsof" | "ss" if confine::uses_runtime(self.policy()) => {
                self.notes.push(format!(
                    "In Sluicegate's sandbox on this machine, what a command starts ends with it, and `{program}` \
                     cannot reach another command's processes."
                ));
                Ok(())
            }
            "printenv" => {
                arguments.iter().for_each(|name| self.variable(name));
                Ok(())
            }
            _ => {
                self.network(program, arguments);
                self.installer(program, arguments);
                self.files(path, program, arguments)
            }
        }
    }

    fn program(&mut self, name: &str, arguments: &[String]) {
        let found = self
            .view()
            .and_then(|view| programs::find(name, self.settings(), view));
        if let Some(path) = found {
            self.add(Need::Program {
                path,
                arguments: arguments.to_vec(),
            });
        }
    }

    fn variable(&mut self, name: &str) {
        let value = self
            .policy()
            .host()
            .variable(name)
            .filter(|_| !self.assigned.contains_key(name));
        let is_withheld =
            value.is_some_and(|value| Variable::of(name, &value) == Variable::Withheld);
        if is_withheld
            && !sluicegate_sandbox::always_passes(name)
            && !self.policy().sandbox().sets(name)
        {
            self.add(Need::Variable(name.to_owned()));
        }
    }

    /// What the command has assigned to a variable so far, or else the user's value.
    fn value(&self, name: &str) -> Option<String> {
        let assigned = self.assigned.get(name).cloned();
        assigned.or_else(|| self.policy().host().variable(name))
    }

    /// Fills in the variables whose values are known. What is left has a `$` in it.
    fn expand(&self, word: &str) -> String {
        let mut pieces = word.split('$');
        let mut expanded = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let is_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
            let braced = piece
                .strip_prefix('{')
                .and_then(|rest| rest.split_once('}'));
            let (name, rest) = braced.unwrap_or_else(|| {
                piece.split_at(piece.find(|c| !is_name(c)).unwrap_or(piece.len()))
            });
            let value = match name {
                "PWD" => Some(self.folder().to_string_lossy().into_owned()),
                "TMPDIR" => Some(self.facts.temporary().to_string_lossy().into_owned()),
                _ => self.value(name),
            };
            // Long values are not expanded: a variable that refers to itself could double with each assignment.
            expanded += &value
                .filter(|value| value.len() < 4096)
                .map_or_else(|| format!("${piece}"), |value| value + rest);
        }
        expanded
    }

    fn finish(mut self) -> Self {
        self.note_hidden();
        let ports: Vec<u16> = self.ports.iter().map(|(port, _)| *port).collect();
        let listeners = sluicegate_sandbox::listeners(&ports);
        for (port, need) in std::mem::take(&mut self.ports) {
            match listeners.iter().find(|listener| listener.port == port) {
                Some(listener) if listener.is_own => self.add(Need::OwnPort(port)),
                // Under Landlock the session's own servers listen on this machine too.
                Some(_) if !sluicegate_sandbox::is_sessions_port(&self.facts.name, port) => {
                    self.add(need)
                }
                Some(_) => {}
                None => self.note_closed_port(port),
            }
        }
        self
    }

    fn add(&mut self, need: Need) {
        let Some(need) = self.as_enforced(need) else {
            return;
        };
        if self.needs.len() < MOST_NEEDS && !self.needs.contains(&need) {
            self.needs.push(need);
        }
    }

    fn was_mentioned(&self, path: &Path) -> Result<bool> {
        let text = match self.mentions.get() {
            Some(text) => text,
            None => {
                let text = self.monitor.mentions(&self.facts.id)?;
                self.mentions.get_or_init(|| text)
            }
        };
        Ok(text.contains(&*path.to_string_lossy()))
    }

    fn folder(&self) -> &Path {
        self.folders.last().unwrap_or(&self.facts.hook.project.root)
    }

    fn policy(&self) -> &'a Policy {
        self.monitor.policy()
    }

    fn settings(&self) -> &'a ProjectSettings {
        self.policy().project(&self.facts.hook.project.root)
    }

    /// `None` if the sandbox cannot be set up, which the command will then say.
    fn sandbox(&self) -> Option<&(View, Network)> {
        let make = || {
            let profile = Job::of_session(self.policy(), self.context, self.facts, Vec::new())
                .ok()?
                .profile;
            Some((View::new(&profile).ok()?, profile.network))
        };
        self.sandbox.get_or_init(make).as_ref()
    }

    pub fn view(&self) -> Option<&View> {
        self.sandbox().map(|(view, _)| view)
    }

    fn git(&self) -> Option<&GitSetup> {
        let (root, home) = (&self.facts.hook.project.root, &self.policy().host().home);
        self.git
            .get_or_init(|| GitSetup::find(self.view()?, root, home, &self.context.state))
            .as_ref()
    }
}

fn operands(arguments: &[String]) -> impl DoubleEndedIterator<Item = &str> + Clone {
    arguments
        .iter()
        .map(String::as_str)
        .filter(|word| !word.starts_with('-'))
}

/// The operands, less the values of these options.
fn operands_without<'w>(arguments: &'w [String], with_value: &[&str]) -> Vec<&'w str> {
    let is_value = |at: usize| at > 0 && with_value.contains(&arguments[at - 1].as_str());
    let words = arguments
        .iter()
        .enumerate()
        .filter(|(at, word)| !word.starts_with('-') && !is_value(*at));
    words.map(|(_, word)| word.as_str()).collect()
}

/// The value of an option, given as the next word or after `=`.
fn value_of<'w>(arguments: &'w [String], options: &[&str]) -> Option<&'w str> {
    arguments
        .iter()
        .enumerate()
        .find_map(|(at, word)| match word.split_once('=') {
            Some((option, value)) if options.contains(&option) => Some(value),
            _ => options
                .contains(&word.as_str())
                .then(|| arguments.get(at + 1))?
                .map(String::as_str),
        })
}

/// Whether one of these options is given. A short one may be combined with others, as in `-rf`.
fn has_any(arguments: &[String], options: &[&str]) -> bool {
    let is_given = |word: &str, option: &str| match option.strip_prefix("--") {
        Some(_) => word.split('=').next() == Some(option),
        None => {
            word.starts_with('-')
                && word[1..].chars().all(char::is_alphabetic)
                && word.contains(&option[1..])
        }
    };
    arguments
        .iter()
        .any(|word| options.iter().any(|option| is_given(word, option)))
}
