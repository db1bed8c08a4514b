//! The kernel's processes, namespaces and sockets, as the rest needs them.

pub(crate) mod channel;
pub(crate) mod machine;
pub(crate) mod namespaces;
pub(crate) mod relay;
pub(crate) mod tree;

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};

/// The first argument of a process that is a supervisor.
pub const SUPERVISOR_FLAG: &str = "--sandbox-supervisor";

/// Nothing listens here: the broker joins each connection to the proxy, which no other process can reach.
pub const PROXY: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::new(127, 83, 71, 1)), 3128);

pub fn random_hex() -> io::Result<String> {
    let mut bytes = [0; 12];
    getrandom::fill(&mut bytes).map_err(io::Error::other)?;
    Ok(hex::encode(bytes))
}
