//! What a `git` command line needs: a remote, a push, a setting, or a folder for a new checkout.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use sluicegate_core::{Need, Protected, Push};
use sluicegate_git::{
    History, Objects, Repository, Setting, Settings, canonical, changed_keys, is_harmless,
    local_path, on_disk, without_login,
};

use super::files::{Change, real};
use super::{Forecast, has_any, operands, operands_without, value_of};
use crate::confine::{Remotes, runs_elsewhere};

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
    branch: Option<String>,
    remotes: BTreeMap<String, String>,
    tags: Vec<String>,
    commits: bool,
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
                self.clone_into(&self.submodule_url(url), folder.first().copied())?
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
            ("rm" | "mv", _) if !has_any(rest, &["--cached"]) => named
                .iter()
                .try_for_each(|path| self.write(path, Change::Name))?,
            ("am" | "apply" | "diff", _) => {
                named.iter().try_for_each(|path| self.read(path, true))?
            }
            ("lfs", ["install", ..]) => self.hooks(),
            _ => {}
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

    /// Where a remote leads. With none named, it is the one that git would choose.
    fn url_of(&self, remote: Option<&str>, pushes: bool) -> Option<(String, String)> {
        let branch = if remote.is_none() {
            self.branch().unwrap_or_default()
        } else {
            String::new()
        };
        self.with_settings(|settings| {
            let keys = [
                format!("branch.{branch}.pushremote"),
                "remote.pushdefault".into(),
                format!("branch.{branch}.remote"),
            ];
            let chosen = keys[if pushes { 0 } else { 2 }..]
                .iter()
                .find_map(|key| settings.get(key));
            let name = remote.or(chosen).unwrap_or("origin");
            let url = self
                .line
                .remotes
                .get(name)
                .cloned()
                .unwrap_or_else(|| settings.url_of(name, pushes));
            (name.to_owned(), url)
        })
    }

    fn fetch(&mut self, remote: Option<&str>, is_all: bool) {
        let named = self
            .with_settings(Settings::remotes)
            .filter(|_| is_all)
            .unwrap_or_default();
        for (name, url) in named.into_iter().chain(self.url_of(remote, false)) {
            self.route(&name, &url);
        }
    }

    /// The project's own remotes need nothing, as long as they are called by their names in the project.
    fn route(&mut self, name: &str, url: &str) {
        let is_projects = self
            .git()
            .zip(self.repository())
            .is_some_and(|(git, repository)| git.is_projects(&repository));
        let is_own =
            Remotes::new(&self.facts.hook.project, &[]).is_own(&canonical(url, self.folder()));
        if !(is_projects && is_own && name != url) {
            self.remote(url);
        }
    }

    pub(super) fn remote(&mut self, url: &str) {
        if self.is_outside(url) {
            let is_relative = local_path(url, Path::new("")).is_some_and(|path| path.is_relative());
            // Git knows which URLs to hand over only by their text.
            self.add(if is_relative {
                Need::Read(canonical(url, self.folder()).into())
            } else {
                Need::Remote(without_login(url))
            });
        }
    }

    fn is_outside(&self, url: &str) -> bool {
        match local_path(url, self.folder()).map(|path| real(&path)) {
            _ if url.contains(['$', '`']) => false,
            Some(path) => {
                path.exists()
                    && !path.starts_with(&self.facts.scratch)
                    && self.view().is_some_and(|view| !view.is_plantable(&path))
            }
            None => true,
        }
    }

    fn clone_into(&mut self, url: &str, folder: Option<&str>) -> Result<()> {
        let url = &self
            .locate(url)
            .filter(|_| url.starts_with('~'))
            .map_or(url.to_owned(), |path| path.to_string_lossy().into_owned());
        self.source(url);
        let name = url
            .trim_end_matches('/')
            .rsplit(['/', ':'])
            .next()
            .unwrap_or(url)
            .trim_end_matches(".git");
        let folder = folder.unwrap_or(name);
        self.write(folder, Change::Folder)?;
        self.new_checkout(url, folder);
        Ok(())
    }

    /// Git looks at a folder itself before it clones that.
    fn source(&mut self, url: &str) {
        if let Some(path) = local_path(url, self.folder()).filter(|_| self.is_outside(url)) {
            return self.add(Need::Read(real(&path)));
        }
        self.remote(url);
    }

    fn submodule_url(&self, url: &str) -> String {
        let base = self
            .url_of(None, false)
            .map(|(_, base)| base)
            .filter(|_| url.starts_with("../") || url.starts_with("./"));
        let Some(base) = base else {
            return url.to_owned();
        };
        let (mut base, mut rest) = (base.trim_end_matches('/'), url.trim_start_matches("./"));
        while let (Some(below), Some(at)) = (rest.strip_prefix("../"), base.rfind('/')) {
            (base, rest) = (&base[..at], below);
        }
        format!("{base}/{rest}")
    }

    fn submodules(&mut self) {
        let Some((git, repository)) = self.git().zip(self.repository()) else {
            return;
        };
        let file = Some(repository.top.join(".gitmodules")).filter(|file| file.is_file());
        let text = file
            .and_then(|file| std::fs::read(file).ok())
            .unwrap_or_default();
        let listed: Vec<Setting> = changed_keys(&git.git, b"", &text)
            .into_iter()
            .flatten()
            .flat_map(|[_, new]| new)
            .collect();
        for setting in listed
            .iter()
            .filter(|setting| setting.pattern() == "submodule.*.url")
        {
            let url = self.submodule_url(setting.text());
            let place = listed
                .iter()
                .find(|other| other.key == format!("{}path", setting.key.trim_end_matches("url")));
            let place = repository.top.join(place.map_or("", Setting::text));
            let known = Remotes::new(&self.facts.hook.project, &[]).reachable;
            let is_new = !place.join(".git").exists();
            if is_new && local_path(&url, &repository.top).is_some() {
                self.source(&url);
            } else if !known.contains(&canonical(&url, &repository.top)) {
                self.remote(&url);
            }
            if is_new {
                self.new_checkout(&url, &place.to_string_lossy());
            }
        }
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

    fn push(&mut self, arguments: &[String], named: &[&str]) {
        let is_forced = has_any(
            arguments,
            &[
                "-f",
                "-d",
                "--force",
                "--force-with-lease",
                "--delete",
                "--mirror",
                "--prune",
            ],
        );
        let mut specs: Vec<String> = named
            .iter()
            .skip(1)
            .filter(|spec| **spec != "tag")
            .map(|&spec| spec.to_owned())
            .collect();
        for (option, spec) in [
            ("--all", "refs/heads/*"),
            ("--branches", "refs/heads/*"),
            ("--mirror", "refs/*"),
            ("--tags", "refs/tags/*"),
        ] {
            specs.extend(has_any(arguments, &[option]).then(|| spec.to_owned()));
        }
        if specs.is_empty() {
            let upstream = |settings: &Settings| {
                let follows = ["upstream", "tracking"].contains(&settings.get("push.default")?);
                settings
                    .get(&format!(
                        "branch.{}.merge",
                        self.branch().filter(|_| follows)?
                    ))
                    .map(|name| format!("HEAD:{name}"))
            };
            specs.push(
                self.with_settings(upstream)
                    .flatten()
                    .unwrap_or_else(|| "HEAD".into()),
            );
        }
        specs.extend(has_any(arguments, &["--follow-tags"]).then(|| "refs/tags/*".to_owned()));
        self.line.pushed_to = named.first().map(|&remote| remote.to_owned());
        for spec in specs {
            self.push_one(named.first().copied(), &spec, is_forced);
        }
    }

    pub(super) fn push_one(&mut self, remote: Option<&str>, spec: &str, is_forced: bool) {
        let Some((remote, url)) = self
            .url_of(remote, true)
            .filter(|(_, url)| self.is_outside(url))
        else {
            return;
        };
        self.route(&remote, &url);
        let (source, target) = spec
            .trim_start_matches('+')
            .split_once(':')
            .unwrap_or((spec.trim_start_matches('+'), spec.trim_start_matches('+')));
        let is_current = |name: &str| name == "HEAD" || name == "@" || name.contains(['$', '`']);
        let is_tag = |name: &str| {
            self.line.tags.iter().any(|tag| tag == name)
                || self
                    .repository()
                    .is_some_and(|it| it.resolve(&format!("refs/tags/{name}")).is_some())
        };
        let name = match target {
            _ if is_current(target) => {
                format!("refs/heads/{}", self.branch().unwrap_or_else(|| "*".into()))
            }
            _ if target.starts_with("refs/") => target.to_owned(),
            _ if is_tag(target) => format!("refs/tags/{target}"),
            _ => format!("refs/heads/{target}"),
        };
        let url = canonical(
            &url,
            self.repository()
                .as_ref()
                .map_or(self.folder(), |it| &it.top),
        );
        let revision = if is_current(source) || source.contains('*') {
            self.line.branch.as_deref().unwrap_or("HEAD")
        } else {
            source
        };
        let workflows = if source.is_empty() {
            Vec::new()
        } else {
            self.new_workflows(revision, &url).unwrap_or_default()
        };
        self.add(Need::Push(Push {
            url,
            name,
            is_forced: is_forced || spec.starts_with(['+', ':']),
            workflows,
        }));
    }

    /// The files for CI that `revision` holds, or is about to, in versions that the remote has not had.
    fn new_workflows(&self, revision: &str, url: &str) -> Option<Vec<String>> {
        let (git, repository) = self.git().zip(self.repository())?;
        let mut objects = Objects::open(&repository).ok()?;
        let tip = repository
            .resolve(revision)
            .or_else(|| repository.resolve("HEAD"));
        let held = tip
            .and_then(|tip| objects.files(&tip, &runs_elsewhere))
            .unwrap_or_default();
        let mut files: BTreeMap<String, Vec<_>> = held
            .into_iter()
            .map(|(path, version)| (path, vec![version]))
            .collect();
        let mut places: Vec<String> = Protected::RunsElsewhere
            .patterns()
            .iter()
            .filter(|_| self.line.commits)
            .map(|&it| it.into())
            .collect();
        while let Some(place) = places.pop() {
            let path = repository.top.join(&place);
            let entries = path
                .read_dir()
                .into_iter()
                .flatten()
                .flatten()
                .filter(|_| !path.is_symlink());
            places.extend(
                entries.map(|entry| format!("{place}/{}", entry.file_name().to_string_lossy())),
            );
            files
                .extend(Some((place, on_disk(&path))).filter(|(_, versions)| !versions.is_empty()));
        }
        let tips: Vec<String> = match git.is_projects(&repository)
            && Remotes::new(&self.facts.hook.project, &[]).is_own(url)
        {
            _ if files.is_empty() => Vec::new(),
            true => git.ledger(&repository).published(),
            false => repository
                .refs()
                .ok()?
                .into_iter()
                .filter(|(name, _)| name.starts_with("refs/remotes/"))
                .map(|(_, id)| id)
                .collect(),
        };
        files.retain(|path, versions| {
            !History::new(path, tips.clone()).has(&mut objects, |held| versions.contains(held))
        });
        Some(files.into_keys().collect())
    }
}
