//! The facts about this machine that a policy depends on.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// What the config needs to know about the machine that it is read on.
#[derive(Clone)]
pub struct Host {
    /// For `${VAR}`.
    pub variables: BTreeMap<String, String>,
    pub home: PathBuf,
    /// Relative paths start here.
    pub folder: PathBuf,
    /// The guard's own files and folders, which no call may name.
    pub protected: Vec<PathBuf>,
    /// Tells whether a path is a folder, since a variable that names one is not a credential.
    pub is_folder: fn(&Path) -> bool,
}

impl Default for Host {
    fn default() -> Self {
        Self {
            variables: BTreeMap::new(),
            home: "/nonexistent".into(),
            folder: "/".into(),
            protected: Vec::new(),
            is_folder: |_| false,
        }
    }
}

impl Host {
    pub fn variable(&self, name: &str) -> Option<String> {
        self.variables.get(name).cloned()
    }
}
