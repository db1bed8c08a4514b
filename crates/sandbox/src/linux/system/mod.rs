//! The kernel's processes, namespaces and sockets, as the rest needs them.

pub(crate) mod channel;
pub(crate) mod machine;
pub(crate) mod namespaces;
pub(crate) mod tree;

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

/// The first argument of a process that is a supervisor.
pub const SUPERVISOR_FLAG: &str = "--sandbox-supervisor";

/// Nothing listens here: the broker joins each connection to the proxy, which no other process can reach.
pub const PROXY: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::new(127, 83, 71, 1)), 3128);
