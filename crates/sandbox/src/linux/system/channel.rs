//! Messages between the sandbox's processes. Each notices the other's death by the end of its channel.

use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut, Read, Seek, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::io::retry_on_intr;
use rustix::net::{
    AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketFlags, SocketType, recvmsg, sendmsg, socketpair,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// A longer message travels in a file, which is the last of its descriptors.
const LARGEST_PACKET: usize = 32 * 1024;
const LARGEST_MESSAGE: u64 = 64 << 20;
const IN_A_FILE: &[u8] = &[0];
const MOST_DESCRIPTORS: usize = 8;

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

    pub fn send(&self, message: &impl Serialize, fds: &[BorrowedFd<'_>]) -> io::Result<()> {
        let bytes = serde_json::to_vec(message)?;
        if bytes.len() <= LARGEST_PACKET {
            return self.send_bytes(&bytes, fds);
        }
        let mut file = File::from(memfd_create("message", MemfdFlags::CLOEXEC)?);
        file.write_all(&bytes)?;
        file.rewind()?;
        self.send_bytes(IN_A_FILE, &[fds, &[file.as_fd()]].concat())
    }

    pub fn receive<T: DeserializeOwned>(&self) -> io::Result<(T, Vec<OwnedFd>)> {
        let mut bytes = vec![0; LARGEST_PACKET];
        let (length, mut fds) = self.receive_bytes(&mut bytes)?;
        bytes.truncate(length);
        if bytes == IN_A_FILE {
            bytes.clear();
            let file = File::from(fds.pop().ok_or(io::ErrorKind::InvalidData)?);
            file.take(LARGEST_MESSAGE).read_to_end(&mut bytes)?;
        }
        Ok((serde_json::from_slice(&bytes)?, fds))
    }

    /// Does not allocate, so it may be called between fork and exec.
    pub fn send_fd(&self, fd: BorrowedFd<'_>) -> io::Result<()> {
        self.send_bytes(&[0], &[fd])
    }

    pub fn receive_fd(&self) -> io::Result<OwnedFd> {
        let (_, mut fds) = self.receive_bytes(&mut [0])?;
        fds.pop().ok_or_else(|| io::ErrorKind::UnexpectedEof.into())
    }

    /// Whether a message is waiting, or the other end has closed.
    pub fn is_readable(&self) -> bool {
        let mut ready = [PollFd::new(&self.0, PollFlags::IN)];
        poll(&mut ready, Some(&Timespec::default())).is_ok_and(|count| count > 0)
    }

    fn send_bytes(&self, bytes: &[u8], fds: &[BorrowedFd<'_>]) -> io::Result<()> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MOST_DESCRIPTORS))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if !fds.is_empty() && !control.push(SendAncillaryMessage::ScmRights(fds)) {
            return Err(io::ErrorKind::InvalidInput.into());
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

    fn receive_bytes(&self, bytes: &mut [u8]) -> io::Result<(usize, Vec<OwnedFd>)> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MOST_DESCRIPTORS))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let buffers = &mut [IoSliceMut::new(bytes)];
        let received =
            retry_on_intr(|| recvmsg(&self.0, buffers, &mut control, RecvFlags::CMSG_CLOEXEC))?;
        let mut fds = Vec::new();
        for message in control.drain() {
            if let RecvAncillaryMessage::ScmRights(sent) = message {
                fds.extend(sent);
            }
        }
        Ok((received.bytes, fds))
    }
}
