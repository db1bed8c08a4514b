//! Turns a layout into the runtime's settings.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use serde_json::{Value, json};

use super::install::Install;
use super::protected::{Defers, Survey};
use crate::Error;
use crate::layout::guard::{Guard, Kind};
use crate::layout::{Access, Layout, resolved};

/// The runtime makes this writable for every sandbox, unless it is listed as a credential.
const SHARED: [&str; 2] = ["/tmp/claude", "/private/tmp/claude"];
/// On Linux, a missing path that is denied gets an empty file or folder for as long as the command runs.
const DENYING_LEAVES_FILES: bool = cfg!(target_os = "linux");

/// Every connection that leaves goes to `port`, or on macOS to one of `open_ports`.
pub fn of(
    layout: &Layout,
    survey: &Survey,
    defers: Defers<'_>,
    install: &Install,
    port: u16,
    open_ports: &[u16],
) -> Result<Value, Error> {
    let with = |wanted: fn(Access) -> bool| {
        let rules = layout
            .rules
            .iter()
            .filter(move |(_, access)| wanted(**access));
        rules.map(|(path, _)| path.clone())
    };
    let is_in_writable = |path: &PathBuf| {
        path.parent()
            .is_some_and(|up| layout.access(up).is_writable())
    };
    // The runtime's own helper and the supervisor run inside.
    let own = [install.package.clone(), env::current_exe()?.canonicalize()?];
    let links = layout
        .aliases
        .keys()
        .filter(|link| !layout.shows(link) && link.iter().count() > 2)
        .cloned();
    let readable = with(|access| access != Access::Hidden)
        .flat_map(|path| around_writable(layout, path))
        .chain(links)
        .chain(own);
    // On macOS, a path that cannot be read can still be written.
    let closed = (with(|access| access == Access::Hidden).filter(is_in_writable))
        .chain(survey.closed.iter().cloned())
        .chain(missing(layout, survey, defers)?)
        .chain(SHARED.map(PathBuf::from))
        // On Linux the runtime would fail to put a placeholder in a folder that it has closed.
        .filter(|path| {
            !path
                .ancestors()
                .skip(1)
                .any(|up| survey.closed.contains(up))
        });
    let shared = SHARED.map(|path| json!({"path": path, "mode": "deny"}));
    Ok(json!({
        "network": {
            "allowedDomains": [],
            "deniedDomains": [],
            "httpProxyPort": port,
            "socksProxyPort": port,
            "allowLocalPorts": open_ports,
        },
        "filesystem": {
            "denyRead": literal(hidden(layout)?)?,
            "allowRead": literal(readable)?,
            "allowWrite": literal(with(Access::is_writable))?,
            "denyWrite": literal(closed)?,
        },
        "credentials": {"files": shared},
    }))
}

/// All that cannot be read, but for the grants inside it. The root's links stay, since paths lead through them.
pub fn hidden(layout: &Layout) -> io::Result<Vec<PathBuf>> {
    let mut hidden = Vec::new();
    for entry in fs::read_dir("/")? {
        let path = entry?.path();
        let is_kernels = ["/dev", "/proc", "/sys"].map(Path::new).contains(&&*path);
        if !is_kernels && !path.is_symlink() && layout.access(&path) == Access::Hidden {
            hidden.push(path);
        }
    }
    let inside_grants = layout.rules.iter().filter(|(path, access)| {
        **access == Access::Hidden
            && path
                .parent()
                .is_some_and(|up| layout.access(up) != Access::Hidden)
    });
    hidden.extend(inside_grants.map(|(path, _)| path.clone()));
    Ok(hidden)
}

/// Whether `path` can only be read, and holds a folder that can be written.
pub fn holds_writable(layout: &Layout, path: &Path) -> bool {
    layout.access(path) == Access::Read && layout.has_writable_below(path)
}

/// On Linux the runtime mounts a readable folder over the writable ones in it, so such a folder is granted in parts.
fn around_writable(layout: &Layout, path: PathBuf) -> Vec<PathBuf> {
    if !cfg!(target_os = "linux") || !holds_writable(layout, &path) {
        return vec![path];
    }
    let entries = path.read_dir().into_iter().flatten().flatten();
    (entries.map(|entry| entry.path()))
        .filter(|part| layout.shows(part) && layout.shows(&resolved(part)))
        .flat_map(|part| around_writable(layout, part))
        .collect()
}

/// The protected paths that do not exist, and that cannot be made even while the command runs.
fn missing(layout: &Layout, survey: &Survey, defers: Defers<'_>) -> io::Result<Vec<PathBuf>> {
    let guard = Guard::new(layout);
    let mut paths = layout.seal.clone();
    if DENYING_LEAVES_FILES {
        // Git overlooks an empty folder, but not a file that it cannot read.
        paths.retain(|path| {
            path.parent()
                .is_some_and(|up| layout.rules.get(up) != Some(&Access::Write))
        });
    } else {
        let names = layout
            .protect
            .iter()
            .filter(|name| !name.contains(['/', '*', '?']));
        paths.extend(
            layout
                .workspace
                .iter()
                .flat_map(|top| names.clone().map(|name| top.join(name)))
                .filter(|path| !defers(path)),
        );
        let folders = survey.git_folders.iter().filter(|folder| folder.exists());
        paths
            .extend(folders.flat_map(|it| {
                ["commondir", "config.worktree", "hooks"].map(|name| it.join(name))
            }));
    }
    let is_on_the_way = |path: &Path| layout.open.iter().any(|open| open.starts_with(path));
    paths.retain(|path| {
        guard.is_in_writable_folder(path)
            && guard.check(path, Kind::Other).is_err()
            && path.symlink_metadata().is_err()
            && resolved(path) == *path
            && (guard.is_sealed(path) || !is_on_the_way(path))
    });
    // Denying a path denies making the folders above it, and this run may need one of those.
    for folder in paths.iter().flat_map(|path| path.ancestors().skip(1)) {
        if !folder.exists() && is_on_the_way(folder) {
            fs::create_dir_all(folder)?;
        }
    }
    if !DENYING_LEAVES_FILES {
        // For the same reason, this keeps a writable folder from being swapped for a link that the next run would follow.
        let folders = layout
            .rules
            .iter()
            .filter(|(path, access)| access.is_writable() && path.is_dir());
        paths.extend(folders.map(|(folder, _)| folder.join(".sluicegate-in-place")));
    }
    Ok(paths)
}

/// Marks each path as a name, since the runtime would read `[` or `*` in it as a pattern.
fn literal(paths: impl IntoIterator<Item = PathBuf>) -> Result<Vec<Value>, Error> {
    let entry = |path: PathBuf| match path.to_str() {
        Some(path) => Ok(json!({"path": path, "literal": true})),
        None => Err(Error::Unenforceable(format!(
            "sandbox-runtime cannot be told of {}, whose name is not UTF-8",
            path.display()
        ))),
    };
    paths
        .into_iter()
        .collect::<BTreeSet<_>>()
        .into_iter()
        .map(entry)
        .collect()
}
