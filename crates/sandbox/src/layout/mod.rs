//! Turns a profile into one table of real paths, which each back end's rules and the guard are made from.

pub(crate) mod contents;
pub(crate) mod defaults;
pub(crate) mod git_files;
pub(crate) mod guard;
pub(crate) mod lent;
mod links;
mod private;
mod repository;
pub(crate) mod settings;
mod tools;
pub(crate) mod view;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs};

use rustix::fs::Access as Permission;
use serde::{Deserialize, Serialize};

use self::links::Links;
use self::repository::repository_of;
pub use self::tools::{is_executable, search_path};
use crate::random::random_hex;
use crate::{Backend, Error, Profile};

/// The prefix of the name of each run's own folder, in the private home folder.
pub const OWN: &str = ".sluicegate-";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Access {
    Hidden,
    Read,
    /// Writable, except for protected names.
    Write,
    /// The package cache, where no name is protected.
    Cache,
    /// A private folder that starts empty.
    Scratch,
}

impl Access {
    pub fn is_writable(self) -> bool {
        !matches!(self, Self::Hidden | Self::Read)
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Layout {
    /// Paths with no symlink in them. The nearest one above a file decides; with none, it is hidden.
    pub rules: BTreeMap<PathBuf, Access>,
    /// Granted paths that lead through a symlink, and where they lead.
    pub aliases: BTreeMap<PathBuf, PathBuf>,
    pub protect: Vec<String>,
    pub real_home: Option<PathBuf>,
    pub home: PathBuf,
    pub tmp: PathBuf,
    pub cwd: PathBuf,
    pub cache: Option<PathBuf>,
    /// Without bubblewrap: the real folder that holds `home` and `tmp`, if it is for this run alone.
    pub scratch: Option<PathBuf>,
    /// The private folders that outlast the run, and where each really is.
    pub lasting: BTreeMap<PathBuf, PathBuf>,
    /// This run's own files, in `home`.
    pub own: PathBuf,
    /// The folder of this run's copy of git's global settings.
    pub git_settings: PathBuf,
    pub workspace: Option<PathBuf>,
    /// The workspace's git folder and, if that is a linked worktree's, the one that it shares.
    pub repositories: Vec<PathBuf>,
    pub open: Vec<PathBuf>,
    pub seal: Vec<PathBuf>,
    /// The folders granted for this run only, which the command may remove, and whether each was created for the run.
    pub lent: BTreeMap<PathBuf, bool>,
}

impl Layout {
    pub fn new(
        profile: &Profile,
        backend: Backend,
        program: Option<&OsString>,
    ) -> Result<Self, Error> {
        let links = &Links::default();
        let real_home = profile.home.as_ref().and_then(|home| links.real(home));
        let mut layout = Self {
            real_home: real_home.filter(|home| home.parent().is_some()),
            ..Self::default()
        };
        layout.protect.clone_from(&profile.protect);
        layout.open = profile
            .open
            .iter()
            .map(|path| links.resolved(path))
            .collect();
        let sealed = profile.seal.iter();
        layout.seal = sealed
            .flat_map(|path| [links.located(path), links.resolved(path)])
            .collect();
        layout.hide_secrets(links);
        layout.grant_named(profile, links)?;
        layout.hide_dotfiles();
        layout.grant_tools(profile, backend, program, links);
        layout.hide_named(profile, links)?;
        layout.pin(profile, links);
        layout.add_private_folders(profile, backend)?;
        layout.cwd = match &profile.cwd {
            Some(cwd) => real(cwd)?,
            None => layout.home.clone(),
        };
        if profile.cwd.is_some() && !layout.shows(&layout.cwd) {
            return Err(refuse(
                &layout.cwd,
                "is the working folder, but the sandbox does not grant it",
            ));
        }
        Ok(layout)
    }

    /// The rule that decides `path`.
    pub fn rule<'a>(&self, path: &'a Path) -> Option<(&'a Path, Access)> {
        path.ancestors()
            .find_map(|above| Some((above, *self.rules.get(above)?)))
    }

    pub fn access(&self, path: &Path) -> Access {
        self.rule(path).map_or(Access::Hidden, |(_, access)| access)
    }

    /// Whether the real file at `path` is visible inside.
    pub fn shows(&self, path: &Path) -> bool {
        !matches!(self.access(path), Access::Hidden | Access::Scratch)
    }

    /// Whether `path` is a writable folder, or holds one.
    pub fn has_writable_below(&self, path: &Path) -> bool {
        (self.rules.iter()).any(|(below, access)| access.is_writable() && below.starts_with(path))
    }

    /// Whether the command could change where `path` leads.
    pub fn is_plantable(&self, path: &Path) -> bool {
        self.is_plantable_by(path, &Links::default())
    }

    fn is_plantable_by(&self, path: &Path, links: &Links) -> bool {
        let mut steps = path.ancestors().filter_map(|step| links.real(step));
        steps.any(|step| {
            matches!(self.access(&step), Access::Write | Access::Cache)
                || self.lasting.values().any(|real| step.starts_with(real))
        })
    }

    /// The outermost git folder that `path` lies in.
    pub fn repository_around<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        let own = &self.repositories;
        let is_one = |above: &&Path| above.ends_with(".git") || own.iter().any(|own| own == above);
        path.ancestors().skip(1).filter(is_one).last()
    }

    /// The path by which processes outside the sandbox reach `path`.
    pub fn outside(&self, path: &Path) -> PathBuf {
        let moved = self.rule(path).and_then(|(root, _)| {
            let below = path.strip_prefix(root).ok()?;
            Some(self.lasting.get(root)?.iter().chain(below).collect())
        });
        moved.unwrap_or_else(|| path.to_owned())
    }

    /// Maps a path in the sandbox's home folder to the same path in the user's, which is what the command meant.
    pub fn to_real_home(&self, path: &Path) -> PathBuf {
        let below = path.strip_prefix(&self.home).ok();
        (self.real_home.as_ref().zip(below))
            .map_or(path.to_owned(), |(home, below)| home.join(below))
    }

    fn under_home(&self, names: &[&str]) -> Vec<PathBuf> {
        self.real_home
            .iter()
            .flat_map(|home| names.iter().map(|name| home.join(name)))
            .collect()
    }

    fn hide_secrets(&mut self, links: &Links) {
        let readable = |path: &PathBuf| rustix::fs::access(path, Permission::READ_OK).is_ok();
        let system = defaults::ROOT_SECRETS
            .iter()
            .map(PathBuf::from)
            .filter(readable);
        for secret in self.under_home(defaults::SECRETS).into_iter().chain(system) {
            self.hide(&secret, links);
        }
    }

    fn hide(&mut self, path: &Path, links: &Links) {
        self.rules.insert(links.located(path), Access::Hidden);
        if path.is_symlink() {
            self.rules.insert(links.resolved(path), Access::Hidden);
        }
    }

    fn grant(&mut self, path: &Path, real: PathBuf, access: Access) {
        if path != real {
            self.aliases.insert(path.to_owned(), real.clone());
        }
        self.rules.insert(real, access);
    }

    fn grant_named(&mut self, profile: &Profile, links: &Links) -> Result<(), Error> {
        let mut named: Vec<_> = profile
            .read
            .iter()
            .map(|path| (path.clone(), Access::Read))
            .collect();
        if let Some(workspace) = &profile.workspace {
            let real = real(workspace)?;
            if self.rule(&real).is_some() {
                return Err(refuse(
                    workspace,
                    "holds credentials, and cannot be the workspace",
                ));
            }
            self.repositories = repository_of(&real);
            let shared = self.repositories.last().filter(|it| !it.starts_with(&real));
            named.extend(shared.map(|repository| (repository.clone(), Access::Write)));
            self.workspace = Some(real);
        }
        named.extend(
            profile
                .workspace
                .iter()
                .chain(&profile.write)
                .chain(profile.lent.iter().map(|lent| &lent.path))
                .map(|path| (path.clone(), Access::Write)),
        );
        for (path, access) in &named {
            let real = real(path)?;
            if real.parent().is_none()
                || ["/proc", "/dev", "/sys"]
                    .iter()
                    .any(|kernel| real.starts_with(kernel))
            {
                return Err(refuse(path, "cannot be granted; name a project's folder"));
            }
            self.grant(path, real, *access);
        }
        // Refuse a grant that goes through a symlink in a writable folder: an earlier run could have planted it.
        let planted = |link: &&Path| {
            link.is_symlink()
                && link
                    .parent()
                    .is_some_and(|up| self.is_plantable_by(up, links))
        };
        match named
            .iter()
            .find_map(|(path, _)| path.ancestors().find(planted))
        {
            Some(link) => Err(refuse(
                link,
                "is a symlink in a writable folder; grant the path that it leads to",
            )),
            None => Ok(()),
        }
    }

    /// No list of secrets is complete, so a grant of the whole home folder leaves out its dot files.
    fn hide_dotfiles(&mut self) {
        let Some(home) = self.real_home.clone().filter(|home| self.shows(home)) else {
            return;
        };
        for entry in fs::read_dir(home).into_iter().flatten().flatten() {
            let name = entry.file_name();
            if name.as_encoded_bytes().starts_with(b".") && name != ".git" {
                self.rules.entry(entry.path()).or_insert(Access::Hidden);
            }
        }
    }

    fn hide_named(&mut self, profile: &Profile, links: &Links) -> Result<(), Error> {
        for hidden in &profile.hide {
            let real = links.resolved(hidden);
            let mut named = profile
                .workspace
                .iter()
                .chain(&profile.read)
                .chain(&profile.write)
                .chain(profile.lent.iter().map(|lent| &lent.path));
            if let Some(grant) = named.find(|path| links.resolved(path).starts_with(&real)) {
                return Err(refuse(
                    grant,
                    &format!("cannot be granted, because {} is hidden", hidden.display()),
                ));
            }
            self.rules.retain(|path, _| !path.starts_with(&real));
            self.hide(hidden, links);
        }
        Ok(())
    }

    /// Makes read-only the profile's pinned paths, the protected names at the top of each writable folder, and whatever
    /// those link to.
    fn pin(&mut self, profile: &Profile, links: &Links) {
        let folders = self
            .rules
            .iter()
            .filter(|(_, access)| **access == Access::Write);
        let names = folders.flat_map(|(folder, _)| {
            let names = self.protect.iter().map(String::as_str);
            names
                .chain([".git/hooks", ".git/config"])
                .map(|name| folder.join(name))
        });
        let mut pins: Vec<_> = names
            .filter(|name| name.symlink_metadata().is_ok())
            .collect();
        pins.extend(profile.pin.iter().cloned());
        // Git's own files are not pinned: the guard recognises them, and lets git make harmless changes.
        pins.retain(|path| !path.iter().any(|name| name == ".git") || path.is_symlink());
        for path in pins
            .iter()
            .flat_map(|path| [links.located(path), links.resolved(path)])
        {
            if self.access(&path) == Access::Write {
                self.rules.insert(path, Access::Read);
            }
        }
    }

    fn add_private_folders(&mut self, profile: &Profile, backend: Backend) -> Result<(), Error> {
        if let Some(cache) = &profile.cache {
            fs::create_dir_all(cache)
                .map_err(|error| refuse(cache, &format!("cannot be made: {error}")))?;
            let cache = real(cache)?;
            self.rules.insert(cache.clone(), Access::Cache);
            self.cache = Some(cache);
        }
        let lasting = profile.scratch.as_deref().map(real).transpose()?;
        match backend {
            Backend::Bubblewrap => {
                let free_home = self.real_home.clone().filter(|home| !self.shows(home));
                self.home = free_home.unwrap_or_else(|| "/run/home".into());
                self.tmp = if self.shows(Path::new("/tmp")) {
                    "/run/tmp"
                } else {
                    "/tmp"
                }
                .into();
                self.rules.insert("/dev/shm".into(), Access::Scratch);
            }
            Backend::Landlock | Backend::Runtime => {
                let scratch = match &lasting {
                    Some(lasting) => lasting,
                    None => self.scratch.insert(
                        real(&env::temp_dir())?.join(format!("sluicegate-{}", random_hex()?)),
                    ),
                };
                (self.home, self.tmp) = (scratch.join("home"), scratch.join("tmp"));
            }
        }
        if let Some(lasting) = lasting {
            // Tools outside know the temporary folder by its real path.
            let tmp = lasting.join("tmp");
            self.rules.insert(tmp.clone(), Access::Scratch);
            self.lasting = BTreeMap::from([
                (self.home.clone(), lasting.join("home")),
                (self.tmp.clone(), tmp.clone()),
                (tmp.clone(), tmp),
            ]);
        }
        self.own = self.home.join(format!("{OWN}{}", random_hex()?));
        self.git_settings = self.own.clone();
        self.rules.extend([
            (self.home.clone(), Access::Scratch),
            (self.tmp.clone(), Access::Scratch),
        ]);
        Ok(())
    }
}

fn real(path: &Path) -> Result<PathBuf, Error> {
    path.canonicalize()
        .map_err(|error| refuse(path, &format!("cannot be granted: {error}")))
}

/// Where `path` leads, or would once it existed.
pub fn resolved(path: &Path) -> PathBuf {
    Links::default().resolved(path)
}

fn refuse(path: &Path, why: &str) -> Error {
    Error::Unenforceable(format!("{} {why}", path.display()))
}
