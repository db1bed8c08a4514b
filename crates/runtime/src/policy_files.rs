//! Reads a policy, and tells later whether its files have changed.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use sluicegate_core::Compile;
use sluicegate_monitor::{Error, Policy, load_policy_noting_packs, organisation_files};

use crate::context::Context;

pub(crate) type Versions = Vec<(PathBuf, Option<FileVersion>)>;

/// A policy that was read before it was needed.
pub struct ReadPolicy {
    policy: Option<Policy>,
    read: Versions,
}

impl ReadPolicy {
    /// Reads as [`Context::unchecked_policy`] does.
    pub fn unchecked(context: &Context) -> Self {
        let (policy, read) = load(context, Compile::WhenUsed);
        let policy = policy.ok();
        Self { policy, read }
    }

    /// `None` if it was not valid, or one of its files has changed since.
    pub fn if_unchanged(self) -> Option<Policy> {
        let is_unchanged = self.read == versions(self.read.iter().map(|it| &it.0));
        self.policy.filter(|_| is_unchanged)
    }
}

pub(crate) fn versions<'a>(files: impl IntoIterator<Item = &'a PathBuf>) -> Versions {
    let files = files.into_iter();
    files.map(|it| (it.clone(), FileVersion::of(it))).collect()
}

/// The policy, and the version that each of its files had just before it was read.
pub(crate) fn load(
    Context { config, state }: &Context,
    compile: Compile,
) -> (Result<Policy, Error>, Versions) {
    let read = RefCell::new(versions(organisation_files().iter().chain([config])));
    let note = |pack: PathBuf| {
        let mut read = read.borrow_mut();
        if read.iter().all(|it| it.0 != pack) {
            read.extend(versions([&pack]));
        }
    };
    let policy = load_policy_noting_packs(config, state, &note, compile);
    (policy, read.into_inner())
}

/// Tells two versions of a file apart, even if an editor preserves its modification time.
#[derive(Clone, PartialEq)]
pub(crate) struct FileVersion {
    length: u64,
    modified: Option<SystemTime>,
    #[cfg(unix)]
    identity: (u64, i64, i64),
}

impl FileVersion {
    fn of(path: &Path) -> Option<Self> {
        #[cfg(unix)]
        use std::os::unix::fs::MetadataExt;
        let file = path.metadata().ok()?;
        Some(Self {
            length: file.len(),
            modified: file.modified().ok(),
            #[cfg(unix)]
            identity: (file.ino(), file.ctime(), file.ctime_nsec()),
        })
    }
}
