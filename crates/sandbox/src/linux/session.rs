//! Joins and ends a session.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketFlags, SocketType};

use super::bwrap;
use super::keeper::Keeper;
use super::system::channel::Channel;
use super::system::namespaces::Namespaces;
use crate::layout::Layout;
use crate::random::random_hex;
use crate::{Backend, Error, Profile, Session};

pub const SOCKET: &str = "keeper";
const BACKLOG: i32 = 64;

pub struct Joined {
    /// The channel to the keeper. It closes when the session ends.
    pub keeper: Channel,
    /// What the session's brokers tell each other.
    pub facts: OwnedFd,
    pub namespaces: Option<Namespaces>,
}

/// The caller holds the lock, so that no two keepers start.
pub fn join(
    session: &Session,
    profile: &Profile,
    layout: &Layout,
    backend: Backend,
) -> Result<Joined, Error> {
    let bwrap = (backend == Backend::Bubblewrap)
        .then(|| bwrap::program(layout))
        .transpose()?;
    fs::create_dir_all(&session.folder)?;
    let welcome = || {
        let keeper = connect(&session.folder)?;
        let (welcome, fds) = keeper.receive::<Result<(), Error>>()?;
        Ok::<_, io::Error>(welcome.map(|()| (keeper, fds)))
    };
    let (keeper, mut fds) = match welcome() {
        Ok(Ok((keeper, fds))) if (fds.len() > 1) == bwrap.is_some() => (keeper, fds),
        other => {
            // A running keeper belongs to the other back end, so stop it.
            if let Ok(Ok((keeper, _))) = other {
                keeper.send(&(), &[])?;
            }
            let keeper = Keeper {
                folder: session.folder.clone(),
                scratch: profile.scratch.clone(),
                idle_limit: session.idle_limit,
                bwrap,
            };
            keeper.start(listen(&session.folder)?)?;
            welcome()??
        }
    };
    let namespaces = (fds.len() > 1).then(|| Namespaces::from_descriptors(fds.split_off(1)));
    Ok(Joined {
        keeper,
        namespaces: namespaces.transpose()?,
        facts: fds
            .pop()
            .ok_or_else(|| io::Error::from(io::ErrorKind::InvalidData))?,
    })
}

/// Ends every process of the session in `folder`.
pub fn end_processes(folder: &Path) {
    if let Ok(keeper) = connect(folder) {
        keeper
            .receive::<Result<(), Error>>()
            .and_then(|_| keeper.send(&(), &[]))
            .ok();
    }
}

/// Records this run's mount points for as long as the returned file stays open, and removes those that no run uses any
/// more. Left behind, they would look like empty versions of the real folders and files. The caller must hold the lock.
pub fn note_mount_points(session: &Session, own: &[PathBuf]) -> io::Result<File> {
    let folder = session.folder.join("mounts");
    fs::create_dir_all(&folder)?;
    let (mut used, mut unused): (BTreeSet<PathBuf>, BTreeSet<PathBuf>) =
        (own.iter().cloned().collect(), BTreeSet::new());
    for list in fs::read_dir(&folder)?.flatten() {
        let file = File::open(list.path())?;
        let points: Vec<PathBuf> =
            serde_json::from_slice(&fs::read(list.path())?).unwrap_or_default();
        if file.try_lock().is_ok() {
            unused.extend(points);
            fs::remove_file(list.path())?;
        } else {
            used.extend(points);
        }
    }
    let unused: Vec<&PathBuf> = unused.difference(&used).collect();
    for point in unused.into_iter().rev() {
        let is_direct = point.canonicalize().is_ok_and(|real| real == *point);
        if is_direct
            && fs::remove_dir(point).is_err()
            && point.metadata().is_ok_and(|found| found.len() == 0)
        {
            fs::remove_file(point).ok();
        }
    }
    let mut file = File::create_new(folder.join(random_hex()?))?;
    file.lock()?;
    file.write_all(&serde_json::to_vec(own)?)?;
    Ok(file)
}

fn connect(folder: &Path) -> io::Result<Channel> {
    at_socket(folder, |socket, address| net::connect(socket, address)).map(Channel)
}

fn listen(folder: &Path) -> io::Result<OwnedFd> {
    fs::remove_file(folder.join(SOCKET)).ok();
    at_socket(folder, |socket, address| {
        net::bind(socket, address).and_then(|()| net::listen(socket, BACKLOG))
    })
}

/// A socket's path must be short, so the folder is named by a descriptor.
fn at_socket(
    folder: &Path,
    act: impl FnOnce(&OwnedFd, &SocketAddrUnix) -> rustix::io::Result<()>,
) -> io::Result<OwnedFd> {
    let folder = File::open(folder)?;
    let address = SocketAddrUnix::new(format!("/proc/self/fd/{}/{SOCKET}", folder.as_raw_fd()))?;
    let socket = net::socket_with(
        AddressFamily::UNIX,
        SocketType::SEQPACKET,
        SocketFlags::CLOEXEC,
        None,
    )?;
    act(&socket, &address)?;
    Ok(socket)
}
