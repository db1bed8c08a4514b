//! Looks at the project once, when a session begins.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use sluicegate_core::Project;
use sluicegate_sandbox::Backend;

/// The project is the repository around `folder`, unless that holds the whole home folder.
pub fn project(folder: &Path, home: &Path, backend: Option<Backend>) -> Project {
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let (folder, home) = (real(folder), real(home));
    let mut below_home = folder
        .ancestors()
        .take_while(|above| !home.starts_with(above));
    let top = below_home.find(|above| above.join(".git").exists());
    Project {
        root: top.unwrap_or(&folder).to_owned(),
        remotes: top.and_then(remotes),
        has_sandbox: sluicegate_sandbox::available(backend).is_ok(),
    }
}

/// Each remote's name, and its URLs unless they hold a login, which must not be stored.
fn remotes(top: &Path) -> Option<BTreeSet<String>> {
    let mut git = Command::new("git");
    // An earlier session may have put a `git` into a folder of the project that is on PATH.
    let path = std::env::var_os("PATH")?;
    let is_outside = |folder: &PathBuf| {
        folder.is_absolute()
            && !folder.starts_with(top)
            && folder
                .canonicalize()
                .is_ok_and(|real| !real.starts_with(top))
    };
    git.env(
        "PATH",
        std::env::join_paths(std::env::split_paths(&path).filter(is_outside)).ok()?,
    );
    git.arg("--git-dir")
        .arg(top.join(".git"))
        .args(["remote", "--verbose"]);
    let output = git
        .stdin(Stdio::null())
        .output()
        .ok()
        .filter(|output| output.status.success())?;
    let listing = String::from_utf8_lossy(&output.stdout);
    let words = listing
        .lines()
        .flat_map(|line| line.split_whitespace().take(2));
    Some(
        words
            .filter(|word| !(word.starts_with("http") && word.contains('@')))
            .map(str::to_owned)
            .collect(),
    )
}
