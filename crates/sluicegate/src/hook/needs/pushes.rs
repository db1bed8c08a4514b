//! The refs that a `git push` would change, and the files for CI that it would bring.

use super::{Forecast, has_any};
use crate::confine::{Remotes, runs_elsewhere};
use sluicegate_core::{Need, Protected, Push};
use sluicegate_git::{History, Objects, Settings, canonical, on_disk};
use std::collections::BTreeMap;

impl Forecast<'_> {
    pub(super) fn push(&mut self, arguments: &[String], named: &[&str]) {
        let is_forced = has_any(
            arguments,
            &["-f", "--force", "--force-with-lease", "--mirror", "--prune"],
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
        let start = if has_any(arguments, &["-d", "--delete"]) {
            ":"
        } else {
            ""
        };
        for spec in specs.iter().map(|spec| format!("{start}{spec}")) {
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
            is_deletion: source.is_empty(),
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
            let versions = on_disk(&repository.top, &place);
            files.extend((!versions.is_empty()).then_some((place, versions)));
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
