//! Finds where paths lead.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

/// A longer path is left to the system, so that the recursion and the copies stay small.
const LONGEST: usize = 512;

/// Looks at each name once, since a layout asks about hundreds of paths in the same few folders. So it does not see
/// later changes, and must not be kept.
#[derive(Default)]
pub struct Links(RefCell<HashMap<OsString, Option<PathBuf>>>);

impl Links {
    /// Where `path` leads, if that exists.
    pub fn real(&self, path: &Path) -> Option<PathBuf> {
        if let Some(known) = self.0.borrow().get(path.as_os_str()) {
            return known.clone();
        }
        let real = match path.parent().zip(path.file_name()) {
            Some((folder, name)) if path.is_absolute() && path.as_os_str().len() <= LONGEST => {
                self.real(folder).and_then(|folder| step(folder.join(name)))
            }
            _ => path.canonicalize().ok(),
        };
        self.0.borrow_mut().insert(path.into(), real.clone());
        real
    }

    /// Where `path` leads, or would once it existed.
    pub fn resolved(&self, path: &Path) -> PathBuf {
        self.real(path).unwrap_or_else(|| {
            let has_folder = path
                .parent()
                .is_none_or(|up| up.as_os_str().is_empty() || self.real(up).is_some());
            let path = self.located(path);
            let target = has_folder.then(|| fs::read_link(&path).ok()).flatten();
            match (target, path.parent()) {
                (Some(target), Some(folder)) => self.located(&folder.join(target)),
                _ => path,
            }
        })
    }

    /// Resolves the symlinks in the folders above `path`, but not one at its last name.
    pub fn located(&self, path: &Path) -> PathBuf {
        let real = |above: &Path| Some(self.real(above)?.join(path.strip_prefix(above).ok()?));
        (path.ancestors().skip(1).find_map(real)).unwrap_or_else(|| path.to_owned())
    }
}

/// Follows the last name of a path whose folder is real.
fn step(path: PathBuf) -> Option<PathBuf> {
    match fs::read_link(&path) {
        Ok(_) => path.canonicalize().ok(),
        Err(error) => (error.raw_os_error() == Some(libc::EINVAL)).then_some(path),
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_path_leads_where_the_system_says() {
        let top = std::env::temp_dir().join(format!("sluicegate-links-{}", std::process::id()));
        fs::create_dir_all(top.join("a/b")).unwrap();
        fs::write(top.join("a/file"), "").unwrap();
        for (link, target) in [("down", "a/b"), ("loop", "loop"), ("gone", "a/new")] {
            symlink(target, top.join(link)).unwrap();
        }
        let names = ["a", "b", "file", "down", "loop", "gone", "new", "..", "x\0"];
        let (links, real) = (Links::default(), top.canonicalize().unwrap());
        let mut paths = vec![top.clone()];
        for _ in 0..3 {
            let longer = paths
                .iter()
                .flat_map(|path| names.map(|name| path.join(name)));
            paths = longer.collect();
            for path in &paths {
                assert_eq!(links.real(path), path.canonicalize().ok(), "{path:?}");
            }
        }
        assert_eq!(links.resolved(&top.join("gone")), real.join("a/new"));
        assert_eq!(links.located(&top.join("down/x/y")), real.join("a/b/x/y"));
        fs::remove_dir_all(top).unwrap();
    }
}
