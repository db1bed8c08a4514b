//! Looks at the project once, when a session begins.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use sluicegate_core::Project;
use sluicegate_git::{Git, Repository, Settings, canonical};
use sluicegate_sandbox::Backend;

use crate::confine::SUBMODULE;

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
        remotes: top.and_then(|top| remotes(top, &home)),
        has_sandbox: sluicegate_sandbox::available(backend).is_ok(),
    }
}

/// Each remote's name and URLs, and each submodule's URL. No login is kept.
fn remotes(top: &Path, home: &Path) -> Option<BTreeSet<String>> {
    // An earlier session may have put a `git` into a folder of the project that is on PATH.
    let is_outside = |folder: &PathBuf| {
        folder.is_absolute()
            && !folder.starts_with(top)
            && folder
                .canonicalize()
                .is_ok_and(|real| !real.starts_with(top))
    };
    let folders: Vec<PathBuf> = std::env::split_paths(&std::env::var_os("PATH")?)
        .filter(is_outside)
        .collect();
    let git = Git {
        program: "git".into(),
        search_path: std::env::join_paths(folders).ok()?,
    };
    let settings = Settings::read(&git, Some(&Repository::around(&git, top)?), home);
    settings.get("core.repositoryformatversion")?;
    let own = settings
        .remotes()
        .into_iter()
        .flat_map(|(name, url)| [name, canonical(&url, top)]);
    let submodules = settings
        .all()
        .filter(|setting| setting.pattern() == "submodule.*.url");
    let submodules = submodules.map(|setting| {
        format!(
            "{SUBMODULE}{}",
            canonical(&settings.url_of(setting.text(), false), top)
        )
    });
    Some(own.chain(submodules).collect())
}
