//! The files in the private folders that a user would expect to last: tools' settings and installed programs.

use std::path::{Path, PathBuf};

use super::Layout;
use super::defaults::{CARGO_SETTINGS, PROGRAM_FOLDERS, SETTINGS};

impl Layout {
    /// The user's own file that a change to `path` seems to change, if that is one of these.
    pub fn seems_to_change(&self, path: &Path) -> Option<PathBuf> {
        if path.starts_with(&self.git_settings) {
            return Some(self.to_real_home(&self.home.join(".gitconfig")));
        }
        let is_in = |name: &Path, files: &[&str], folders: &[&str]| {
            files.iter().any(|file| name == Path::new(file))
                || (folders.iter()).any(|folder| name.parent() == Some(Path::new(folder)))
        };
        let in_cache = (self.cache.as_ref()).and_then(|cache| path.strip_prefix(cache).ok());
        if let Some(name) = in_cache.and_then(|name| name.strip_prefix("cargo").ok()) {
            return is_in(name, CARGO_SETTINGS, &["bin"]).then(|| path.to_owned());
        }
        let name = path.strip_prefix(&self.home).ok()?;
        let is_rc =
            name.iter().count() == 1 && name.as_os_str().as_encoded_bytes().ends_with(b"rc");
        (is_rc || is_in(name, SETTINGS, PROGRAM_FOLDERS)).then(|| self.to_real_home(path))
    }

    /// Every path that [`seems_to_change`](Self::seems_to_change) may know, for a back end that must look for changes.
    pub fn private_files(&self) -> Vec<PathBuf> {
        let cargo = self.cache.iter().map(|cache| cache.join("cargo"));
        let folders = (PROGRAM_FOLDERS.iter().map(|name| self.home.join(name)))
            .chain([self.home.clone(), self.git_settings.clone()])
            .chain(cargo.flat_map(|cargo| [cargo.join("bin"), cargo]));
        let entries = folders.flat_map(|folder| folder.read_dir().into_iter().flatten().flatten());
        let settings = SETTINGS.iter().map(|name| self.home.join(name));
        entries.map(|entry| entry.path()).chain(settings).collect()
    }
}
