//! What the caller and the supervisor say to each other.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::environment::Environment;
use crate::layout::Layout;
use crate::{Backend, Error, Finished, GitChange, Limits, Refused};

/// The first message from the caller, which tells the supervisor what to do.
#[derive(Serialize, Deserialize)]
pub enum Order {
    /// Run a command. Comes with the three standard streams and the channel for questions, and in a session also the
    /// holds file and the file of shared facts.
    Run(Box<Plan>),
    /// Keep the namespaces alive, and send them back.
    Hold,
}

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
    /// The loopback ports that lead to this machine's own.
    pub open_ports: Vec<u16>,
    pub served_ports: Vec<u16>,
    pub is_in_session: bool,
}

#[derive(Serialize, Deserialize)]
pub enum Event {
    /// Comes with a descriptor for the supervisor's process.
    Started,
    /// Setup is finished, so the caller can release the lock. From now on the broker takes it for each change.
    Ready,
    /// Comes with a socket whose other end the command holds. With no address, it is for the proxy.
    Connection(Option<SocketAddr>),
    /// Comes with a channel to one of the profile's helpers.
    Helper,
    /// Comes with the in-memory copy that the command writes in place of this protected file.
    Diverted(PathBuf),
    Refused(Refused),
    /// The command has ended, and has left processes behind.
    Exited(Finished),
    Ended(Result<Finished, Error>),
}

/// The broker waits for the answer, which is yes or no.
#[derive(Serialize, Deserialize)]
pub enum Question {
    Git(GitChange),
    /// A yes comes with a connection to this socket of the machine.
    Socket(PathBuf),
    /// A yes comes with a listener on this port of the machine's loopback.
    Serve(u16),
    /// Sends a signal to a process, or if negative to a group, of another run in the session.
    Signal {
        target: i32,
        signal: i32,
    },
    /// Removes the empty folder at the top of a grant.
    RemoveGrant(PathBuf),
}
