//! The bubblewrap back end: new namespaces, and a root that holds only the layout.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::layout::{Access, Layout};
use crate::Error;

/// `bwrap` with all of its options, ready for the program to run.
pub fn command(layout: &Layout, memory: Option<u64>) -> Result<Command, Error> {
    let missing =
        || Error::Unavailable("bubblewrap is not installed (there is no `bwrap` on PATH)".into());
    let mut bwrap = Command::new(layout.trusted_program("bwrap").ok_or_else(missing)?);
    // The supervisor is process 1, so that nothing outlives it and nothing inside can signal it.
    bwrap.args([
        "--unshare-all",
        "--unshare-user",
        "--cap-drop",
        "ALL",
        "--as-pid-1",
    ]);
    bwrap.args(["--proc", "/proc", "--dev", "/dev"]);

    // Rules are in path order, so a folder is mounted before what lies in it.
    let mut mounted: Vec<(&PathBuf, Access)> = Vec::new();
    for (path, &access) in &layout.rules {
        let around = around(&mounted, path);
        match access {
            Access::Scratch => {
                if let Some(bytes) = memory {
                    bwrap.arg("--size").arg(bytes.to_string());
                }
                bwrap.arg("--tmpfs").arg(path)
            }
            // Mounting on a missing path would leave a file behind. The guard keeps it from being made.
            Access::Hidden if !is_real(around) || path.is_symlink() || !path.exists() => continue,
            Access::Hidden if path.is_dir() => bwrap.arg("--tmpfs").arg(path),
            Access::Hidden => bwrap.args(["--ro-bind", "/dev/null"]).arg(path),
            // Likewise, the guard keeps parts of a writable folder read-only.
            Access::Read if is_real(around) => continue,
            Access::Read => bwrap.arg("--ro-bind").arg(path).arg(path),
            Access::Write if around == Access::Write => continue,
            Access::Write | Access::Cache => bwrap.arg("--bind").arg(path).arg(path),
        };
        mounted.push((path, access));
    }

    let mut linked: Vec<&PathBuf> = Vec::new();
    for (alias, real) in &layout.aliases {
        if !is_real(around(&mounted, alias)) && !linked.iter().any(|link| alias.starts_with(link)) {
            bwrap.arg("--symlink").arg(real).arg(alias);
            linked.push(alias);
        }
    }
    bwrap.arg("--");
    Ok(bwrap)
}

fn around(mounted: &[(&PathBuf, Access)], path: &Path) -> Access {
    mounted
        .iter()
        .rfind(|(mount, _)| path.starts_with(mount))
        .map_or(Access::Hidden, |&(_, access)| access)
}

fn is_real(access: Access) -> bool {
    !matches!(access, Access::Hidden | Access::Scratch)
}
