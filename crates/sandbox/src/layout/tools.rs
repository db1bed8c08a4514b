//! The programs of the system and of the user's toolchains.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use rustix::fs::Access as Permission;

use super::links::Links;
use super::{Access, Layout};
use super::{defaults, settings};
use crate::{Backend, Profile};

/// The most entries of one `PATH` folder that are checked for symlinks to programs.
const MOST_PROGRAMS: usize = 2_000;

impl Layout {
    /// Finds a program to run outside the sandbox, where the command cannot have planted it.
    pub fn trusted_program(&self, name: &str) -> Option<PathBuf> {
        let mut folders = search_path();
        // Another sandbox's workspace may be on `PATH` too, so the system's own folders come first.
        folders.sort_by_key(|folder| {
            !defaults::SYSTEM
                .iter()
                .any(|system| folder.starts_with(system))
        });
        let candidates = folders.into_iter().map(|folder| folder.join(name));
        candidates
            .filter(|path| is_executable(path))
            .find(|path| !self.is_plantable(path))
    }

    pub(super) fn grant_tools(
        &mut self,
        profile: &Profile,
        backend: Backend,
        program: Option<&OsString>,
        links: &Links,
    ) {
        let mut tools: Vec<_> = defaults::SYSTEM.iter().map(PathBuf::from).collect();
        tools.extend(self.under_home(defaults::TOOLCHAINS));
        if backend != Backend::Bubblewrap {
            // Cargo looks for a config in each folder above a project, and fails on one that is visible but unreadable.
            tools.extend(
                self.real_home
                    .as_deref()
                    .and_then(settings::harmless_cargo_config),
            );
        }
        if profile.cache.is_none() {
            tools.extend(self.under_home(defaults::DOWNLOADED));
        }
        tools.extend(
            defaults::TOOLCHAIN_VARIABLES
                .iter()
                .filter_map(env::var_os)
                .map(PathBuf::from),
        );
        let own = search_path()
            .into_iter()
            .filter(|it| !defaults::SYSTEM.iter().any(|system| it.starts_with(system)));
        let own: Vec<PathBuf> = own
            .filter(|folder| !self.is_plantable_by(folder, links))
            .collect();
        tools.extend(own.iter().flat_map(|folder| linked_programs(folder)));
        tools.extend(search_path().into_iter().flat_map(installation));
        if let Some(program) = program
            .map(PathBuf::from)
            .filter(|path| is_executable(path))
        {
            tools.extend(
                program
                    .parent()
                    .into_iter()
                    .flat_map(|folder| installation(folder.to_owned())),
            );
            tools.push(program);
        }
        tools.extend(profile.tools.iter().cloned());
        if !profile.helpers.is_empty() {
            tools.extend(env::current_exe());
        }
        let secrets = self.under_home(defaults::SECRETS);
        for path in tools.iter().filter(|path| path.is_absolute()) {
            let Some(real) = links.real(path) else {
                continue;
            };
            let holds_home = real.parent().is_none()
                || ["/proc", "/dev"]
                    .iter()
                    .any(|kernel| real.starts_with(kernel))
                || self.real_home.iter().any(|home| home.starts_with(&real));
            let is_secret = || secrets.iter().any(|secret| real.starts_with(secret));
            let planted = || *path != real && self.is_plantable_by(path, links);
            if holds_home || is_secret() || planted() {
                continue;
            }
            if !self.shows(&real) {
                self.grant(path, real, Access::Read);
            } else if *path != real {
                self.aliases.insert(path.clone(), real);
            }
        }
    }
}

pub fn is_executable(path: &Path) -> bool {
    path.is_file() && rustix::fs::access(path, Permission::EXEC_OK).is_ok()
}

pub fn search_path() -> Vec<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into());
    env::split_paths(&path)
        .filter(|folder| folder.is_absolute())
        .collect()
}

/// The programs that the links in a folder of `PATH` lead to, with what those need.
fn linked_programs(folder: &Path) -> Vec<PathBuf> {
    let entries = folder
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .take(MOST_PROGRAMS);
    let links = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
    let is_elsewhere = |link: &PathBuf| {
        link.read_link()
            .is_ok_and(|target| target.iter().count() > 1)
    };
    let programs = links
        .map(|link| link.path())
        .filter(is_elsewhere)
        .flat_map(|link| link.canonicalize());
    let mut tools: Vec<PathBuf> = programs
        .filter(|program| is_executable(program))
        .flat_map(|program| {
            let mut needed = program
                .parent()
                .map_or(Vec::new(), |folder| installation(folder.to_owned()));
            needed.push(program);
            needed
        })
        .collect();
    tools.sort();
    tools.dedup();
    tools
}

/// What the programs in a folder of `PATH` need in order to run.
fn installation(folder: PathBuf) -> Vec<PathBuf> {
    let has_libraries = |prefix: &Path| {
        defaults::PREFIX_MARKS
            .iter()
            .any(|mark| prefix.join(mark).exists())
    };
    match folder.parent() {
        Some(manager) if folder.ends_with("shims") => vec![manager.to_owned()],
        _ if !folder.ends_with("bin") => Vec::new(),
        Some(prefix) if has_libraries(prefix) => {
            vec![prefix.join("lib"), prefix.join("pyvenv.cfg"), folder]
        }
        // The home folder's own `lib` belongs to no toolchain.
        Some(prefix) if env::home_dir().is_none_or(|home| !home.starts_with(prefix)) => {
            let beside = ["lib", "lib64", "libexec"].map(|name| prefix.join(name));
            beside.into_iter().chain([folder]).collect()
        }
        _ => vec![folder],
    }
}
