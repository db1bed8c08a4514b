//! Finds the file behind a program's name.
//!
//! Windows tries only `.exe`, and `npx` is `npx.cmd`. Given the path of a batch file, the standard library starts
//! `cmd.exe` itself, quotes each argument for it, and refuses one that cannot be quoted. So no command line is made here.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

/// What Windows can start with no other program's help, in its own order.
const EXTENSIONS: [&str; 4] = ["com", "exe", "bat", "cmd"];

/// What to start for `name`. `path` and `folder` are the program's own `PATH` and working folder, if it has them.
pub fn locate(name: &OsStr, path: Option<&OsStr>, folder: Option<&Path>) -> PathBuf {
    let path = path.map(OsStr::to_owned).or_else(|| env::var_os("PATH"));
    cfg!(windows)
        .then(|| with_extension(name.as_ref(), &path.unwrap_or_default(), folder))
        .flatten()
        .unwrap_or_else(|| name.into())
}

fn with_extension(name: &Path, path: &OsStr, folder: Option<&Path>) -> Option<PathBuf> {
    // A bare name is never looked for in the working folder, where a project could have put it.
    let places: Vec<PathBuf> = match name.components().count() {
        1 => env::split_paths(path)
            .filter(|place| place.is_absolute())
            .map(|place| place.join(name))
            .collect(),
        _ => vec![std::path::absolute(folder.unwrap_or(".".as_ref()).join(name)).ok()?],
    };
    let has_one = (name.extension())
        .is_some_and(|own| EXTENSIONS.iter().any(|it| own.eq_ignore_ascii_case(it)));
    let files = |place: PathBuf| match has_one {
        true => vec![place],
        false => EXTENSIONS.map(|it| place.with_added_extension(it)).into(),
    };
    places.into_iter().flat_map(files).find(|it| it.is_file())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_leads_to_the_first_file_that_windows_can_start() {
        let top = tempfile::tempdir().unwrap();
        let at = |name: &str| top.path().join(name);
        for file in [
            "node/npx",
            "node/npx.cmd",
            "node/uvx.cmd",
            "node/uvx.exe",
            "later/npx.exe",
            "later/python3.12.exe",
            "project/npx.bat",
            "project/local.cmd",
        ] {
            std::fs::create_dir_all(at(file).parent().unwrap()).unwrap();
            std::fs::write(at(file), "").unwrap();
        }
        let path = env::join_paths([".".into(), at("node"), at("later")]).unwrap();
        for (name, want) in [
            ("npx", Some("node/npx.cmd")),
            ("npx.exe", Some("later/npx.exe")),
            ("uvx", Some("node/uvx.exe")),
            ("python3.12", Some("later/python3.12.exe")),
            ("./local", Some("project/local.cmd")),
            ("local", None),
        ] {
            let found = with_extension(name.as_ref(), &path, Some(&at("project")));
            assert_eq!(found, want.map(at), "{name}");
        }
    }
}
