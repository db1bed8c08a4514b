//! Messages between the caller and the supervisor. Each notices the other's death by the end of this channel.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut, Read, Seek, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::io::retry_on_intr;
use rustix::net::{
    AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketFlags, SocketType, recvmsg, sendmsg, socketpair,
};
use serde::{Deserialize, Serialize};

use super::environment::Environment;
use super::layout::Layout;
use crate::{Backend, Error, Finished, Limits};

const LARGEST_EVENT: usize = 64 * 1024;

/// All that the supervisor needs. It holds no credential that the command may not have.
#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub backend: Backend,
    pub command: Vec<OsString>,
    pub layout: Layout,
    pub environment: Environment,
    pub executables: Option<Vec<String>>,
    pub limits: Limits,
    /// The loopback ports that lead to the proxy, besides its own; `None` if there is no proxy.
    pub proxied_ports: Option<Vec<u16>>,
}

#[derive(Serialize, Deserialize)]
pub enum Event {
    Started,
    /// Comes with a socket whose other end the command holds.
    Connection,
    Ended(Result<Finished, Error>),
}

pub struct Channel(pub OwnedFd);

impl Channel {
    pub fn pair() -> io::Result<(Self, Self)> {
        let (one, other) = socketpair(
            AddressFamily::UNIX,
            SocketType::SEQPACKET,
            SocketFlags::CLOEXEC,
            None,
        )?;
        Ok((Self(one), Self(other)))
    }

    /// Sends the plan and this process's standard error. Returns whether anyone was there to take them.
    pub fn send_plan(&self, plan: &Plan) -> io::Result<bool> {
        let mut file = File::from(memfd_create("plan", MemfdFlags::CLOEXEC)?);
        file.write_all(&serde_json::to_vec(plan)?)?;
        file.rewind()?;
        Ok(self
            .send_fd(file.as_fd())
            .and_then(|()| self.send_fd(io::stderr().as_fd()))
            .is_ok())
    }

    pub fn receive_plan(&self) -> io::Result<(Plan, OwnedFd)> {
        let mut bytes = Vec::new();
        File::from(self.receive_fd()?).read_to_end(&mut bytes)?;
        Ok((serde_json::from_slice(&bytes)?, self.receive_fd()?))
    }

    pub fn send(&self, event: &Event, fd: Option<BorrowedFd<'_>>) -> io::Result<()> {
        self.send_bytes(&serde_json::to_vec(event)?, fd)
    }

    pub fn receive(&self) -> io::Result<(Event, Option<OwnedFd>)> {
        let mut bytes = vec![0; LARGEST_EVENT];
        let (length, fd) = self.receive_bytes(&mut bytes)?;
        Ok((serde_json::from_slice(&bytes[..length])?, fd))
    }

    /// Does not allocate, so it may be called between fork and exec.
    pub fn send_fd(&self, fd: BorrowedFd<'_>) -> io::Result<()> {
        self.send_bytes(&[0], Some(fd))
    }

    pub fn receive_fd(&self) -> io::Result<OwnedFd> {
        self.receive_bytes(&mut [0])?
            .1
            .ok_or_else(|| io::ErrorKind::UnexpectedEof.into())
    }

    fn send_bytes(&self, bytes: &[u8], fd: Option<BorrowedFd<'_>>) -> io::Result<()> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if fd.is_some() {
            control.push(SendAncillaryMessage::ScmRights(fd.as_slice()));
        }
        retry_on_intr(|| {
            sendmsg(
                &self.0,
                &[IoSlice::new(bytes)],
                &mut control,
                SendFlags::NOSIGNAL,
            )
        })?;
        Ok(())
    }

    fn receive_bytes(&self, bytes: &mut [u8]) -> io::Result<(usize, Option<OwnedFd>)> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let buffers = &mut [IoSliceMut::new(bytes)];
        let received =
            retry_on_intr(|| recvmsg(&self.0, buffers, &mut control, RecvFlags::CMSG_CLOEXEC))?;
        let fd = control.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmRights(mut fds) => fds.next(),
            _ => None,
        });
        Ok((received.bytes, fd))
    }
}
