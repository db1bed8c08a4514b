//! Messages between the caller and the processes inside, over TCP.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::environment::Environment;
use crate::layout::Layout;

/// Comes before the password. No request to the proxy starts with it.
pub const MARK: u8 = 0;
const LARGEST_PART: u32 = 32 << 20;

/// The first message on a link, which says what it is for.
#[derive(Serialize, Deserialize)]
pub enum Opening {
    /// The supervisor has started, and reaches the caller at this port.
    Supervisor(u16),
    /// The rest of the stream is a connection that the command made to this port of its loopback.
    Port(u16),
    /// A helper, with its command line and its folder.
    Helper(Vec<OsString>, PathBuf),
}

#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub command: Vec<OsString>,
    pub layout: Layout,
    pub environment: Environment,
    /// The ports of the sandbox's loopback that lead to the caller.
    pub ports: Vec<u16>,
}

#[derive(Serialize, Deserialize)]
pub enum Report {
    /// A file that the command seemed to write, but that is not on this machine.
    Unwritten(PathBuf),
    /// Settings or a program that went to a private folder.
    KeptInside(PathBuf),
    Background,
    /// Sent each second, so that a supervisor that has been suspended is noticed.
    Alive,
    Ended(Result<u8, Error>),
}

/// Each message is JSON and then raw bytes, both after their length.
pub struct Link {
    pub stream: TcpStream,
    sending: Mutex<()>,
}

impl Link {
    pub fn new(stream: TcpStream) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        Ok(Self {
            stream,
            sending: Mutex::default(),
        })
    }

    pub fn open(port: u16, password: &str, opening: &Opening) -> io::Result<Self> {
        let mut link = Self::new(TcpStream::connect((Ipv4Addr::LOCALHOST, port))?)?;
        link.stream
            .write_all(&[&[MARK], password.as_bytes()].concat())?;
        link.send(opening, &[]).map(|()| link)
    }

    pub fn send(&self, message: &impl Serialize, bytes: &[u8]) -> io::Result<()> {
        let mut whole = Vec::new();
        for part in [&serde_json::to_vec(message)?[..], bytes] {
            whole.extend(
                u32::try_from(part.len())
                    .map_err(io::Error::other)?
                    .to_be_bytes(),
            );
            whole.extend(part);
        }
        let _turn = self.sending.lock().unwrap_or_else(PoisonError::into_inner);
        (&self.stream).write_all(&whole)
    }

    pub fn receive<T: DeserializeOwned>(&self) -> io::Result<(T, Vec<u8>)> {
        Ok((serde_json::from_slice(&self.part()?)?, self.part()?))
    }

    /// Sends all that `from` gives, each piece with `message`.
    pub fn forward(&self, mut from: impl Read, message: &impl Serialize) -> io::Result<()> {
        let mut bytes = vec![0; 64 * 1024];
        while let count @ 1.. = from.read(&mut bytes)? {
            self.send(message, &bytes[..count])?;
        }
        Ok(())
    }

    fn part(&self) -> io::Result<Vec<u8>> {
        let (mut length, mut bytes) = ([0; 4], Vec::new());
        (&self.stream).read_exact(&mut length)?;
        let length = u32::from_be_bytes(length);
        (&self.stream)
            .take(length.min(LARGEST_PART).into())
            .read_to_end(&mut bytes)?;
        (bytes.len() == length as usize)
            .then_some(bytes)
            .ok_or_else(|| io::ErrorKind::InvalidData.into())
    }
}
