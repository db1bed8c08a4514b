//! File paths.

use std::path::{Component, Path, PathBuf};

pub(crate) fn canonical(text: &str) -> Option<String> {
    let usable = !text.is_empty() && !text.contains(char::is_control);
    usable.then(|| normalise(Path::new(text)).to_string_lossy().into_owned())
}

/// Removes `.` and `..` without looking at the disk.
pub(crate) fn normalise(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match (component, normal.components().next_back()) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => drop(normal.pop()),
            _ => normal.push(component),
        }
    }
    normal
}

/// `path` as seen from `folder`, with a leading `~` standing for `home`.
pub(crate) fn absolute(path: &str, folder: &Path, home: &Path) -> PathBuf {
    match Path::new(path).strip_prefix("~") {
        Ok(rest) => home.join(rest),
        Err(_) => folder.join(path),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dots_are_removed() {
        assert_eq!(canonical("/a/./b/../../../c/").as_deref(), Some("/c"));
        assert_eq!(canonical("./a/../../b").as_deref(), Some("../b"));
        assert_eq!(canonical("a\0b"), None);
    }
}
