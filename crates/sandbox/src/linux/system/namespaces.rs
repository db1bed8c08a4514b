//! The namespaces that the commands of a session share, under bubblewrap.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

use rustix::fs::fstat;

const NS_GET_USERNS: u32 = 0xb701;

pub struct Namespaces {
    pub network: OwnedFd,
    pub processes: OwnedFd,
    /// The user namespace in which the other two were made.
    pub owner: OwnedFd,
    /// The user namespace of the commands, if it differs from `owner`.
    pub user: Option<OwnedFd>,
}

impl Namespaces {
    /// This process's namespaces, in the order that [`from_descriptors`](Self::from_descriptors) takes.
    pub fn own() -> io::Result<Vec<OwnedFd>> {
        let open = |name| Ok(File::open(format!("/proc/self/ns/{name}"))?.into());
        ["net", "pid", "user"].into_iter().map(open).collect()
    }

    #[allow(unsafe_code)]
    pub fn from_descriptors(fds: Vec<OwnedFd>) -> io::Result<Self> {
        let [network, processes, user] = fds.try_into().map_err(|_| io::ErrorKind::InvalidData)?;
        // SAFETY: this request takes no argument.
        let owner = unsafe { libc::ioctl(network.as_raw_fd(), NS_GET_USERNS as _) };
        if owner < 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the kernel has just made this descriptor, and nothing else owns it.
        let owner = unsafe { OwnedFd::from_raw_fd(owner) };
        let is_another = fstat(&owner)?.st_ino != fstat(&user)?.st_ino;
        Ok(Self {
            network,
            processes,
            owner,
            user: is_another.then_some(user),
        })
    }
}
