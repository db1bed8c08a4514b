//! Path targets, judged by where they really lead.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::Case;
use super::vouching::Use;
use crate::agent::persistent_places;
use crate::model::{Effect, Origin, Reason};
use crate::session::HistoryError;
use crate::values::Kind;
use crate::values::path::{absolute, normalise};
use crate::values::protected::{Protected, persists};
use crate::vouch::{Request, Vouched};

impl<'a> Case<'a> {
    pub(super) fn vouch_for_path(
        &mut self,
        text: &str,
        usage: Use,
    ) -> Result<Vouched, HistoryError> {
        let (policy, files) = (self.policy, self.session.files);
        let resolve = |path: &Path| files.real_path(path);
        let (roots, folder) = self.roots_and_folder();
        let locate = |text: &str, folder: &Path| absolute(text, folder, &policy.host.home);

        let places = self.places_of(text);
        let readings: Vec<PathBuf> = places.flat_map(|path| self.readings(&path)).collect();
        self.paths.extend(readings.iter().cloned());
        let mut changes_what_persists = false;
        if self.verdict.is_unsafe_to_repeat() {
            self.protect_hook_settings(&readings);
            let aliases = self.persistent_aliases(roots, &readings);
            // A `HEAD` makes its folder a repository, and the `config` beside it something that git runs.
            let is_head = |path: &PathBuf| {
                self.call.own_hook().is_none()
                    && path
                        .file_name()
                        .is_some_and(|it| it.eq_ignore_ascii_case("HEAD"))
            };
            let lasts = |path: &PathBuf| self.call.protection(path).is_some() || is_head(path);
            changes_what_persists = !aliases.is_empty() || readings.iter().any(lasts);
            self.paths.extend(aliases);
        }
        let protected: Vec<PathBuf> = policy
            .host
            .protected
            .iter()
            .flat_map(|path| [resolve(path), Some(path.clone())])
            .flatten()
            .collect();
        if readings
            .iter()
            .any(|path| protected.iter().any(|own| is_within(path, own)))
        {
            self.deny(
                Reason::ProtectedPath,
                "a path leads to Sluicegate's own config or state",
            );
        }
        if changes_what_persists {
            self.add_effect(Effect::Persist);
        }

        // `link/..` resolves differently for the kernel and for a server that normalises paths first.
        let written = locate(text, folder);
        let Some(real) =
            resolve(&normalise(&written)).filter(|real| resolve(&written).as_ref() == Some(real))
        else {
            return Ok(Vouched::NOT);
        };
        // The user named this file or folder, and not wherever a link planted in its place leads.
        let as_written = normalise(&written);
        let real_of_named = |path: &Path| {
            let own = resolve(path.parent()?)?.join(path.file_name()?);
            resolve(path).filter(|real| *real == own)
        };
        let names = |request: &Request, fits: &dyn Fn(&Path) -> bool| {
            request
                .paths_towards(&as_written)
                .any(|token| fits(&normalise(&locate(token, folder))))
        };
        let is_own_place = real_of_named(&as_written).is_some_and(|own| own == real);
        let by_request = (self.vouching).by_request(Origin::User, |it| {
            is_own_place && names(it, &|path| path == as_written)
        })?;
        let mut vouched =
            self.vouching
                .by_record(&Kind::Path, &as_written.to_string_lossy(), usage)?;
        // A folder that holds Sluicegate's own files is not vouched, since moving it would leave them unprotected.
        let holds_protected = protected.iter().any(|own| is_within(own, &real));
        // Where files may be kept says nothing of whether they may be sent.
        let by_place = usage != Use::Destination && self.vouching.trusts_config();
        let in_root = roots
            .iter()
            .filter_map(|root| resolve(root))
            .any(|root| real == root || (real.starts_with(root) && !holds_protected));
        if in_root && usage == Use::Subject && by_place {
            vouched = vouched.or(Vouched::by(Origin::Root));
        }
        // Allowed folders are not resolved, since a symbolic link may have been put in place of one.
        let allowed = self.call.own_hook().map(|hook| {
            policy
                .project(&hook.project.root)
                .folders
                .iter()
                .chain(&hook.folders)
        });
        let is_allowed = allowed
            .into_iter()
            .flatten()
            .any(|folder| real.starts_with(folder));
        if is_allowed && !holds_protected && by_place {
            vouched = vouched.or(Vouched::by(Origin::Known));
        }
        // A coding agent's own tools ask once for a named folder, as its commands do.
        let only_writes = !self
            .verdict
            .may(|it| !matches!(it, Effect::Read | Effect::Write | Effect::Persist));
        if only_writes && by_place && !holds_protected && self.call.own_hook().is_none() {
            let holds_it = |named: &Path| {
                as_written.starts_with(named)
                    && !policy.host.home.starts_with(named)
                    && real_of_named(named).is_some_and(|own| real.starts_with(own))
            };
            let by_folder = self
                .vouching
                .by_request(Origin::Folder, |it| names(it, &holds_it))?;
            vouched = vouched.or(Vouched::by(by_folder.origin));
        }
        Ok(by_request
            .or(vouched)
            .or_known(by_place && policy.known.has_path(&real, resolve)))
    }

    /// The folders that the tool works in, and its current one.
    fn roots_and_folder(&self) -> (&'a [PathBuf], &'a PathBuf) {
        let server = self.policy.servers().get(&self.call.server);
        match (self.call.own_hook(), server) {
            (Some(hook), _) => {
                let root = Some(&hook.project.root).filter(|root| root.parent().is_some());
                (root.map_or(&[][..], std::slice::from_ref), &hook.folder)
            }
            (None, Some(server)) => (&server.roots[..], &server.folder),
            (None, None) => (&[][..], &self.policy.host.folder),
        }
    }

    /// Each absolute path that `text` could mean. Servers differ in where a relative path starts, so all are judged.
    pub(super) fn places_of(&self, text: &str) -> impl Iterator<Item = PathBuf> {
        let (roots, folder) = self.roots_and_folder();
        let starts = roots.iter().chain([folder]);
        starts.map(move |start| absolute(text, start, &self.policy.host.home))
    }

    /// Where the path resolves to, if symbolic links take it somewhere other than its text says.
    pub(super) fn link_target(&self, text: &str) -> Option<String> {
        let elsewhere = self.places_of(text).flat_map(|place| {
            let tidy = normalise(&place);
            self.readings(&place)
                .into_iter()
                .filter(move |it| *it != tidy)
        });
        let elsewhere: BTreeSet<String> = elsewhere.map(|it| it.display().to_string()).collect();
        (!elsewhere.is_empty()).then(|| Vec::from_iter(elsewhere).join(" or "))
    }

    /// The kinds of protection that apply to the file, under its own name or that of a link to it.
    pub(super) fn protections(&self, text: &str) -> Vec<Protected> {
        let places = self.places_of(text);
        let mut names: Vec<PathBuf> = places.flat_map(|path| self.readings(&path)).collect();
        names.extend(self.persistent_aliases(self.roots_and_folder().0, &names));
        Vec::from_iter(names.iter().filter_map(|it| self.call.protection(it)))
    }

    /// The protected paths that link to these files, as when `CLAUDE.md` links to `docs/rules.md`.
    fn persistent_aliases(&self, roots: &[PathBuf], readings: &[PathBuf]) -> Vec<PathBuf> {
        let links = self.links.get_or_init(|| {
            let places = persistent_places(&self.policy.host, roots).into_iter();
            let resolved = places.filter_map(|place| {
                let real = self.session.files.real_path(&place)?;
                (!persists(&real)).then_some((place, real))
            });
            resolved.collect()
        });
        let aliases = links.iter().flat_map(|(place, real)| {
            let within = readings.iter().filter(|path| is_within(path, real));
            within.map(|path| {
                place
                    .iter()
                    .chain(path.iter().skip(real.iter().count()))
                    .collect()
            })
        });
        aliases.collect()
    }

    /// Where an absolute path leads: for the kernel, for a program that normalises it first, and ignoring links.
    pub(super) fn readings(&self, path: &Path) -> Vec<PathBuf> {
        let (files, tidy) = (self.session.files, normalise(path));
        let of_tidy = (tidy != path).then(|| files.real_path(&tidy)).flatten();
        [files.real_path(path), of_tidy, Some(tidy)]
            .into_iter()
            .flatten()
            .collect()
    }
}

/// Ignores letter case, as some file systems do.
pub(super) fn is_within(path: &Path, folder: &Path) -> bool {
    let lower = |path: &Path| PathBuf::from(path.to_string_lossy().to_lowercase());
    lower(path).starts_with(lower(folder))
}
