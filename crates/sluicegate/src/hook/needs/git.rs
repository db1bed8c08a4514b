//! What a `git` command line needs: a remote, a push, a setting, or a folder for a new checkout.

use std::collections::BTreeMap;

use anyhow::Result;
use sluicegate_core::Need;
use sluicegate_git::{Repository, Setting, Settings, is_harmless};

use super::paths::Change;
use super::{Forecast, has_any, operands, operands_without, value_of};

const WITH_VALUE: &[&str] = &[
    "-B",
    "-C",
    "-X",
    "-b",
    "-c",
    "-m",
    "-o",
    "-s",
    "--branch",
    "--depth",
    "--filter",
    "--name",
    "--onto",
    "--origin",
    "--reason",
    "--strategy",
];

/// What earlier parts of the same command will have changed.
#[derive(Default)]
pub struct Line {
    pub branch: Option<String>,
    pub remotes: BTreeMap<String, String>,
    pub tags: Vec<String>,
    pub commits: bool,
    pub fetches: bool,
    pub pushed_to: Option<String>,
}

impl Forecast<'_> {
    pub(super) fn git_command(&mut self, arguments: &[String]) -> Result<()> {
        let is_subcommand = |at: &usize| {
            !arguments[*at].starts_with('-')
                && (*at == 0 || !["-C", "-c"].contains(&arguments[at - 1].as_str()))
        };
        let Some(at) = (0..arguments.len()).find(is_subcommand) else {
            return Ok(());
        };
        self.folders.push(self.folder().to_owned());
        if let Some(folder) = value_of(&arguments[..at], &["-C"]) {
            self.enter(folder)?;
            self.work_here("git", arguments)?;
        }
        let done = self.subcommand(&arguments[at], &arguments[at + 1..]);
        self.folders.pop();
        done
    }

    fn subcommand(&mut self, name: &str, rest: &[String]) -> Result<()> {
        let named = operands_without(rest, WITH_VALUE);
        match (name, &named[..]) {
            ("init", [folder, ..]) | ("worktree", ["remove", folder, ..]) => {
                self.write(folder, Change::Folder)?
            }
            ("worktree", ["add", folder, start @ ..]) => {
                self.write(folder, Change::Folder)?;
                self.new_worktree(folder, start.first().unwrap_or(&"HEAD"));
            }
            ("clone", [url, folder @ ..]) => self.clone_into(url, folder.first().copied())?,
            ("submodule", ["add", url, folder @ ..]) => {
                self.clone_into(&self.submodule_url(url), folder.first().copied())?;
                self.changes_git_settings();
            }
            ("submodule", ["init" | "update" | "sync", ..]) => self.submodules(),
            ("fetch" | "ls-remote" | "pull", _) => {
                self.fetch(named.first().copied(), has_any(rest, &["--all"]))
            }
            ("remote", ["show" | "prune" | "update", remote @ ..]) => {
                self.fetch(remote.first().copied(), false)
            }
            ("remote", ["add" | "set-url", remote, url]) => {
                self.line.remotes.insert((*remote).into(), (*url).into());
                self.remote(url);
                self.git_setting(&format!("remote.{remote}.*url"), Some(url));
            }
            ("remote", ["remove" | "rm" | "rename", remotes @ ..]) => {
                remotes
                    .iter()
                    .for_each(|remote| self.git_setting(&format!("remote.{remote}.*"), None));
            }
            ("config", _) => self.config(rest),
            ("push", _) if !has_any(rest, &["-n", "--dry-run"]) => self.push(rest, &named),
            ("tag", [tag, ..]) => self.line.tags.push((*tag).into()),
            ("commit", _) => self.line.commits = true,
            ("branch", [.., name]) if has_any(rest, &["-m", "-M"]) => {
                self.line.branch = Some((*name).into())
            }
            ("branch", []) if let Some(name) = value_of(rest, &["-m"]) => {
                self.line.branch = Some(name.into())
            }
            ("mv", _) => (self.copies(name, rest).into_iter())
                .try_for_each(|(path, change)| self.write(&path, change))?,
            ("rm", _) if !has_any(rest, &["--cached"]) => named
                .iter()
                .try_for_each(|path| self.write(path, Change::Name))?,
            ("am" | "apply" | "diff", _) => {
                named.iter().try_for_each(|path| self.read(path, true))?
            }
            ("lfs", ["install", ..]) => self.hooks(),
            _ => {}
        }
        let sets_upstream = has_any(
            rest,
            &["-u", "-t", "--set-upstream", "--set-upstream-to", "--track"],
        );
        if sets_upstream && ["branch", "checkout", "push", "switch"].contains(&name)
            || self.starts_tracking(name, rest, &named)
            || self.drops_tracking(name, rest, &named)
        {
            self.changes_git_settings();
        }
        self.checkout(name, rest, &named);
        if ["checkout", "switch"].contains(&name) && !rest.contains(&"--".into()) {
            let is_file = |word: &&str| self.locate(word).is_some_and(|path| path.exists());
            let existing = named.first().copied().filter(|word| !is_file(word));
            let existing = existing.map(|name| {
                if has_any(rest, &["-t", "--track"]) {
                    name.split_once('/').map_or(name, |it| it.1)
                } else {
                    name
                }
            });
            let branch = value_of(rest, &["-b", "-B", "-c", "-C"]).or(existing);
            self.line.branch = branch.map(str::to_owned).or(self.line.branch.take());
        }
        Ok(())
    }

    pub(super) fn repository(&self) -> Option<Repository> {
        let folder = self
            .temporary(self.folder())
            .unwrap_or_else(|| self.folder().to_owned());
        Repository::around(&self.git()?.git, &folder)
    }

    /// Gives `ask` the settings of the current folder's repository, or else the user's own.
    pub(super) fn with_settings<T>(&self, ask: impl FnOnce(&Settings) -> T) -> Option<T> {
        let setup = self.git()?;
        Some(
            match self
                .repository()
                .filter(|repository| !setup.is_projects(repository))
            {
                Some(other) => ask(&Settings::read(
                    &setup.git,
                    Some(&other),
                    &self.policy().host().home,
                )),
                None => ask(&setup.settings),
            },
        )
    }

    pub(super) fn branch(&self) -> Option<String> {
        self.line
            .branch
            .clone()
            .or_else(|| self.repository()?.branch())
    }

    fn config(&mut self, arguments: &[String]) {
        if has_any(
            arguments,
            &[
                "--global",
                "--system",
                "-f",
                "--file",
                "--get",
                "--get-all",
                "--get-regexp",
                "--list",
                "-l",
            ],
        ) {
            return;
        }
        let words: Vec<&str> = operands(arguments).collect();
        let (key, value) = match words[..] {
            ["get", ..] => return,
            ["set", key, value] | [key, value] if key != "unset" => (key, Some(value)),
            [.., key] if words[0] == "unset" || has_any(arguments, &["--unset", "--unset-all"]) => {
                (key, None)
            }
            _ => return,
        };
        if !is_harmless(&Setting {
            key: key.to_lowercase(),
            value: value.map(str::to_owned),
        }) {
            self.git_setting(key, value);
        }
        self.changes_git_settings();
    }

    pub(super) fn git_setting(&mut self, key: &str, value: Option<&str>) {
        let is_throwaway = self.temporary(self.folder()).is_some()
            || self.folder().starts_with(&self.facts.scratch);
        if !is_throwaway {
            self.add(Need::GitSetting {
                key: key.to_owned(),
                value: value
                    .filter(|it| !it.contains(['$', '`']))
                    .map(str::to_owned),
            });
        }
    }
}
