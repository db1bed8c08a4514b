//! The repositories that a `git` command would fetch from or clone.

use super::Forecast;
use super::paths::{Change, real};
use crate::confine::Remotes;
use anyhow::Result;
use sluicegate_core::Need;
use sluicegate_git::{Setting, Settings, canonical, changed_keys, local_path, without_login};
use std::path::Path;

impl Forecast<'_> {
    /// Where a remote leads. With none named, it is the one that git would choose.
    pub(super) fn url_of(&self, remote: Option<&str>, pushes: bool) -> Option<(String, String)> {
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

    pub(super) fn fetch(&mut self, remote: Option<&str>, is_all: bool) {
        self.line.fetches = true;
        let named = self
            .with_settings(Settings::remotes)
            .filter(|_| is_all)
            .unwrap_or_default();
        for (name, url) in named.into_iter().chain(self.url_of(remote, false)) {
            self.route(&name, &url);
        }
    }

    /// Adds what reaching a remote needs. The project's own remotes need nothing, if they are used by name from its
    /// repository.
    pub(super) fn route(&mut self, name: &str, url: &str) {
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
            // Git picks the URLs for the remote helper by their text alone, so a relative path gets read access
            // instead.
            self.add(if is_relative {
                Need::Read(canonical(url, self.folder()).into())
            } else {
                Need::Remote(without_login(url))
            });
        }
    }

    pub(super) fn is_outside(&self, url: &str) -> bool {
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

    pub(super) fn clone_into(&mut self, url: &str, folder: Option<&str>) -> Result<()> {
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

    /// Adds what cloning `url` needs. Git inspects a local source folder directly, so that must be readable.
    fn source(&mut self, url: &str) {
        if let Some(path) = local_path(url, self.folder()).filter(|_| self.is_outside(url)) {
            return self.add(Need::Read(real(&path)));
        }
        self.remote(url);
    }

    pub(super) fn submodule_url(&self, url: &str) -> String {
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

    pub(super) fn submodules(&mut self) {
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
            self.updates_submodule(&place);
            if is_new {
                self.new_checkout(&url, &place.to_string_lossy());
            }
        }
    }
}
