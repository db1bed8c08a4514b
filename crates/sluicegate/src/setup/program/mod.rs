//! The copy of this program that hooks and rewired entries start.
//!
//! The program that the user runs may lie in a cache, in a folder named for its version, or in a project, where an agent
//! can write. So `init` copies it to one fixed place, and nothing but `init` replaces that copy.

mod disk;

use std::env::{self, consts::EXE_SUFFIX};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use serde::{Deserialize, Serialize};
use sluicegate_monitor::PROGRAM_FOLDER;
use sluicegate_runtime::files;

use self::disk::{copy, has_same_bytes, is_executable, looks_alike};
pub use self::disk::{open_to_users, resolved, set_mode};

/// Not under `/usr/local`, which Homebrew gives to a user.
pub const MANAGED_FOLDER: &str = "/opt/sluicegate";
const SOURCE: &str = "source.json";
const VERSION: &str = env!("CARGO_PKG_VERSION");

pub struct Program {
    pub file: PathBuf,
    /// It is the administrator's, for all users.
    pub is_managed: bool,
}

/// What a copy was made from. Its `path` is only ever compared, and never run.
#[derive(Serialize, Deserialize)]
struct Source {
    version: String,
    path: Option<PathBuf>,
}

impl Program {
    /// The administrator's copy while managed settings use it, and otherwise the user's own.
    pub fn of(home: &Path) -> Self {
        let managed = Self::managed(Path::new(MANAGED_FOLDER));
        if cfg!(unix) && managed.source().is_some() && open_to_users(&managed.file).is_none() {
            return managed;
        }
        Self::within(&resolved(&home.join(PROGRAM_FOLDER)), false)
    }

    pub fn managed(folder: &Path) -> Self {
        Self::within(folder, true)
    }

    fn within(folder: &Path, is_managed: bool) -> Self {
        let file = folder.join(format!("sluicegate{EXE_SUFFIX}"));
        Self { file, is_managed }
    }

    /// Whether the copy is this very program.
    pub fn is_current(&self) -> bool {
        env::current_exe().is_ok_and(|running| has_same_bytes(&running, &self.file))
            && is_executable(&self.file)
    }

    /// Makes the copy, and says whether it changed. Unless it `stays_here`, it is for other machines, where the
    /// path of its source means nothing.
    pub fn install(&self, stays_here: bool) -> Result<bool> {
        let (running, is_current) = (env::current_exe()?, self.is_current());
        let earlier = self.source();
        if !is_current {
            let newer = (earlier.as_ref()).filter(|it| is_before(VERSION, &it.version));
            if let Some(Source { version, .. }) = newer.filter(|_| self.file.exists()) {
                anyhow::bail!(
                    "{} is version {version}, and this is the older {VERSION}\nhint: run that one; to go back on purpose, delete it first",
                    self.file.display()
                );
            }
            copy(&running, &self.file)
                .with_context(|| format!("cannot copy this program to {}", self.file.display()))?;
        }
        let is_the_copy = running == resolved(&std::path::absolute(&self.file)?);
        if !is_the_copy || earlier.is_none() {
            let source = Source {
                version: VERSION.into(),
                path: (stays_here && !is_the_copy).then(|| as_started(running)),
            };
            files::replace(&self.source_file(), &serde_json::to_string(&source)?)?;
        }
        Ok(!is_current)
    }

    /// Whether this program is of a later version than the copy, or the copy's source has changed. It is quick.
    pub fn is_left_behind(&self) -> bool {
        self.source().is_some_and(|source| {
            let has_changed = |path: &PathBuf| {
                path.is_file()
                    && !looks_alike(path, &self.file)
                    && !has_same_bytes(path, &self.file)
            };
            is_before(&source.version, VERSION) || source.path.as_ref().is_some_and(has_changed)
        })
    }

    /// What the user is told while the copy [is left behind](Self::is_left_behind).
    pub fn reminder(&self) -> &'static str {
        match self.is_managed {
            true => {
                "Sluicegate has changed, but hooks and gateways still run the earlier copy. Ask your administrator to run `sluicegate init --managed` again."
            }
            false => {
                "Sluicegate has changed, but hooks and gateways still run the earlier copy. If you upgraded it, run `sluicegate init`."
            }
        }
    }

    /// What is wrong with a copy that is in use, by a comparison of every byte.
    pub fn problem(&self) -> Option<String> {
        let source = self.source()?;
        let (file, version) = (self.file.display(), &source.version);
        let what = if !is_executable(&self.file) {
            "which is missing or cannot be run".to_owned()
        } else if !self.is_current() {
            format!("which is a build of {version} other than this program")
        } else if self.is_left_behind() {
            format!("but {} has changed since", source.path?.display())
        } else {
            return None;
        };
        let remedy = match self.is_managed {
            true => "your administrator must run `sluicegate init --managed`",
            false => "run `sluicegate init`",
        };
        Some(format!(
            "hooks and gateways start {file}, {what} ({remedy} with the one to keep)"
        ))
    }

    pub fn source_file(&self) -> PathBuf {
        self.file.with_file_name(SOURCE)
    }

    fn source(&self) -> Option<Source> {
        serde_json::from_slice(&fs::read(self.source_file()).ok()?).ok()
    }
}

/// Whether the running program is a copy that `init` made.
pub fn is_a_copy() -> bool {
    env::current_exe().is_ok_and(|running| running.with_file_name(SOURCE).exists())
}

/// The reminder, if this user's copy is left behind.
pub fn reminder() -> Option<&'static str> {
    let program = Program::of(&env::home_dir()?);
    program.is_left_behind().then(|| program.reminder())
}

/// The path by which the user started `running`. An upgrade may point a link there at a new folder.
fn as_started(running: PathBuf) -> PathBuf {
    let word = PathBuf::from(env::args_os().next().unwrap_or_default());
    let search = env::var_os("PATH").unwrap_or_default();
    let on_path = env::split_paths(&search).map(|folder| folder.join(&word));
    (on_path.chain([word.clone()]))
        .filter_map(|path| std::path::absolute(path).ok())
        .find(|path| resolved(path) == resolved(&running))
        .unwrap_or(running)
}

/// Compares the three numbers. A pre-release counts as its release.
fn is_before(version: &str, other: &str) -> bool {
    let numbers = |version: &str| -> Vec<u64> {
        let parts = version.split(['.', '-', '+']).take(3);
        parts.map(|part| part.parse().unwrap_or(0)).collect()
    };
    numbers(version) < numbers(other)
}
