//! The bubblewrap back end: new namespaces, and a root that holds only the layout.

use std::fs;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::symlink;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use super::system::namespaces::Namespaces;
use crate::Error;
use crate::layout::{Access, Layout};

pub fn program(layout: &Layout) -> Result<PathBuf, Error> {
    let missing =
        || Error::Unavailable("bubblewrap is not installed (there is no `bwrap` on PATH)".into());
    layout.trusted_program("bwrap").ok_or_else(missing)
}

/// Returns `bwrap` with all of its options, ready for the program to be appended, and the mount points that it needs in
/// private folders that outlast the run.
pub fn command(
    program: &Path,
    layout: &Layout,
    memory: Option<u64>,
    joined: Option<(Namespaces, bool)>,
) -> Result<(Command, Vec<PathBuf>), Error> {
    let (mut bwrap, mut mount_points) = (Command::new(program), Vec::new());
    bwrap.args(["--cap-drop", "ALL"]);
    match joined {
        Some((namespaces, is_private)) => join(&mut bwrap, namespaces, is_private),
        // The supervisor is process 1, so that nothing outlives it and nothing inside can signal it.
        None => drop(bwrap.args(["--unshare-all", "--unshare-user", "--as-pid-1"])),
    }
    bwrap.args(["--proc", "/proc", "--dev", "/dev"]);

    // Rules are in path order, so a folder is mounted before what lies in it.
    let mut mounted: Vec<(&PathBuf, Access)> = Vec::new();
    for (path, &access) in &layout.rules {
        let around = around(&mounted, path);
        match access {
            Access::Scratch if let Some(real) = layout.lasting.get(path) => {
                bwrap.arg("--bind").arg(real).arg(path)
            }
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
        if let Some((top, place)) = in_lasting_folder(layout, &mounted, path) {
            let is_folder = access == Access::Scratch || path.is_dir();
            mount_points.extend(clear_way(top, &place, is_folder));
        }
        mounted.push((path, access));
    }

    let mut linked: Vec<&PathBuf> = Vec::new();
    for (alias, real) in &layout.aliases {
        // An alias such as `a/../b` needs no symlink, only that the folder `a` exists.
        if let Some(turn) = alias.ancestors().filter(|step| step.ends_with("..")).last() {
            let folder = turn.parent().filter(|it| !is_real(around(&mounted, it)));
            bwrap.args(
                folder
                    .iter()
                    .flat_map(|folder| [Path::new("--dir"), folder]),
            );
            continue;
        }
        if !is_real(around(&mounted, alias)) && !linked.iter().any(|link| alias.starts_with(link)) {
            match in_lasting_folder(layout, &mounted, alias) {
                Some((top, place)) => {
                    let folder = place.parent().unwrap_or(top);
                    mount_points.extend(clear_way(top, folder, true));
                    // It may be there from an earlier run.
                    fs::create_dir_all(folder)
                        .and_then(|()| symlink(real, &place))
                        .ok();
                }
                None => drop(bwrap.arg("--symlink").arg(real).arg(alias)),
            }
            linked.push(alias);
        }
    }
    bwrap.arg("--");
    Ok((bwrap, mount_points))
}

/// Joins the session's namespaces. Bubblewrap cannot enter a network namespace itself, so it is started inside that one
/// and the user namespace that owns it.
#[allow(unsafe_code)]
fn join(bwrap: &mut Command, namespaces: Namespaces, is_private: bool) {
    let number = |fd: &OwnedFd| fd.as_raw_fd().to_string();
    bwrap.args(["--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"]);
    match is_private {
        true => bwrap.args(["--unshare-pid", "--as-pid-1"]),
        false => bwrap.arg("--pidns").arg(number(&namespaces.processes)),
    };
    if let Some(user) = &namespaces.user {
        bwrap.arg("--userns2").arg(number(user));
    }
    // A process cannot inspect another that has a capability which it lacks. This capability grants nothing inside a
    // user namespace.
    bwrap.args(["--cap-add", "CAP_BLOCK_SUSPEND"]);
    // SAFETY: the closure makes only system calls, which are safe between fork and exec.
    unsafe {
        bwrap.pre_exec(move || {
            move_into_link_name_space(namespaces.owner.as_fd(), Some(LinkNameSpaceType::User))?;
            move_into_link_name_space(
                namespaces.network.as_fd(),
                Some(LinkNameSpaceType::Network),
            )?;
            let mut kept = namespaces.user.iter().chain([&namespaces.processes]);
            Ok(kept.try_for_each(|fd| fcntl_setfd(fd, FdFlags::empty()))?)
        });
    }
}

/// If `path` lies in a private folder that outlasts the run, returns the real paths of that folder and of `path`.
fn in_lasting_folder<'a>(
    layout: &'a Layout,
    mounted: &[(&PathBuf, Access)],
    path: &Path,
) -> Option<(&'a Path, PathBuf)> {
    let (mount, _) = mounted.iter().rfind(|(mount, _)| path.starts_with(mount))?;
    let top = layout.lasting.get(*mount)?;
    Some((top, top.join(path.strip_prefix(mount).ok()?)))
}

/// Removes whatever an earlier command put in the way of a mount point, since bubblewrap would follow a symlink.
/// Returns each path from below `top` down to `place`.
fn clear_way(top: &Path, place: &Path, is_folder: bool) -> Vec<PathBuf> {
    let steps = place.ancestors().take_while(|step| *step != top);
    let mut steps: Vec<PathBuf> = steps.map(Path::to_owned).collect();
    steps.reverse();
    for step in &steps {
        let wants_folder = is_folder || step != place;
        match step.symlink_metadata() {
            Ok(found) if found.is_dir() && !wants_folder => fs::remove_dir(step).ok(),
            Ok(found) if found.is_symlink() || wants_folder && !found.is_dir() => {
                fs::remove_file(step).ok()
            }
            _ => None,
        };
    }
    steps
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
