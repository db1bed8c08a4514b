//! Binding and connecting. The command reaches the proxy and the listeners that it made itself, and nothing else.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;

use rustix::fs::{Mode, OFlags, fcntl_getfl, fstat, openat};
use rustix::io::Errno;
use rustix::net::{
    self, AddressFamily, Shutdown, SocketAddrAny, SocketAddrUnix, SocketType, sockopt,
};

use super::Broker;
use super::call::{Call, Reply, errno};
use super::files::is_same;
use super::paths::{Target, own_link};
use crate::Backend;
use crate::platform::channel::{Channel, Event, Plan};
use crate::platform::guard::Kind;

/// Nothing listens here: the broker joins each connection to the proxy, which no other process can reach.
pub const PROXY: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::new(127, 83, 71, 1)), 3128);

const HANDSHAKE: Duration = Duration::from_secs(10);
const CWD: u64 = libc::AT_FDCWD as u64;

pub struct Sockets<'a> {
    plan: &'a Plan,
    channel: Arc<Channel>,
    /// Socket files that the command made, held open so that their inode numbers are not reused.
    files: Vec<OwnedFd>,
    /// Landlock only: the inodes of the command's TCP listeners.
    listeners: HashMap<SocketAddr, Vec<u64>>,
}

enum Address {
    Internet(SocketAddr),
    File(Vec<u8>),
    /// An abstract name, which the back end keeps inside the sandbox.
    Abstract(Vec<u8>),
    Other,
}

impl Broker<'_> {
    pub(super) fn bind(&mut self, call: &Call) -> Result<Reply, Errno> {
        let socket = call.descriptor(call.args[0])?;
        match address(call)? {
            Address::Internet(wanted) if self.sockets.shares_network() => {
                net::bind(&socket, &on_loopback(&socket, wanted)?)
            }
            Address::Internet(wanted) => net::bind(&socket, &wanted),
            Address::Abstract(name) => {
                net::bind(&socket, &SocketAddrUnix::new_abstract_name(&name)?)
            }
            Address::File(path) => {
                let entry = self.vacant(call.entry_of(CWD, &path)?, Kind::Other);
                let entry = entry.map_err(|errno| {
                    if errno == Errno::EXIST {
                        Errno::ADDRINUSE
                    } else {
                        errno
                    }
                })?;
                call.adopt_umask()?;
                // The socket reports the name that it was bound by. An absolute one is kept if it has no detours.
                let is_direct = entry.path()?.as_os_str().as_encoded_bytes() == path;
                rustix::process::fchdir(&entry.folder)?;
                net::bind(
                    &socket,
                    &SocketAddrUnix::new(if is_direct { &path } else { &entry.name })?,
                )?;
                let pin = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
                self.sockets
                    .files
                    .retain(|file| fstat(file).is_ok_and(|stat| stat.st_nlink > 0));
                self.sockets
                    .files
                    .push(openat(&entry.folder, &entry.name, pin, Mode::empty())?);
                Ok(())
            }
            Address::Other if sockopt::socket_domain(&socket)? == AddressFamily::NETLINK => {
                net::bind(&socket, &net::netlink::SocketAddrNetlink::new(0, 0))
            }
            Address::Other => Err(Errno::AFNOSUPPORT),
        }?;
        Ok(Reply::Done)
    }
}

impl<'a> Sockets<'a> {
    pub fn new(plan: &'a Plan, channel: Arc<Channel>) -> Self {
        Self {
            plan,
            channel,
            files: Vec::new(),
            listeners: HashMap::new(),
        }
    }

    /// Landlock only.
    pub fn listen(&mut self, call: &Call) -> Result<Reply, Errno> {
        let socket = call.descriptor(call.args[0])?;
        if let Some(unbound) = local_address(&socket).filter(|local| local.ip().is_unspecified()) {
            net::bind(&socket, &on_loopback(&socket, unbound)?)?;
        }
        net::listen(&socket, call.args[1] as i32)?;
        if let Some(local) = local_address(&socket).map(canonical) {
            if !local.ip().is_loopback() {
                net::shutdown(&socket, Shutdown::Both)?;
                return Err(Errno::ACCESS);
            }
            self.listeners
                .entry(local)
                .or_default()
                .push(fstat(&socket)?.st_ino);
        }
        Ok(Reply::Done)
    }

    pub fn connect(&self, call: &Call) -> Result<Reply, Errno> {
        let socket = call.descriptor(call.args[0])?;
        let (peer, held): (SocketAddrAny, _) = match address(call)? {
            Address::Internet(peer)
                if self.leads_to_proxy(peer)
                    && sockopt::socket_type(&socket)? == SocketType::STREAM =>
            {
                let channel = Arc::clone(&self.channel);
                return Ok(Reply::Later(Box::new(move || {
                    join_to_proxy(&socket, peer, &channel)
                })));
            }
            Address::Internet(peer) if self.shares_network() => {
                (self.own_listener(peer)?.into(), None)
            }
            Address::Internet(peer) => (peer.into(), None),
            Address::Abstract(name) => (SocketAddrUnix::new_abstract_name(&name)?.into(), None),
            Address::File(path) => {
                let file = self.own_file(call, &path)?;
                (SocketAddrUnix::new(own_link(&file))?.into(), Some(file))
            }
            Address::Other
                if !self.shares_network()
                    && sockopt::socket_type(&socket)? == SocketType::DGRAM =>
            {
                return net::connect_unspec(&socket).map(|()| Reply::Done);
            }
            Address::Other => return Err(Errno::AFNOSUPPORT),
        };
        let blocks = !fcntl_getfl(&socket)?.contains(OFlags::NONBLOCK);
        let connect = move || {
            let connected = net::connect(&socket, &peer);
            drop(held);
            connected.map(|()| Reply::Done)
        };
        if blocks {
            Ok(Reply::Later(Box::new(connect)))
        } else {
            connect()
        }
    }

    fn shares_network(&self) -> bool {
        self.plan.backend == Backend::Landlock
    }

    fn leads_to_proxy(&self, peer: SocketAddr) -> bool {
        let peer = canonical(peer);
        let named = |ports: &Vec<u16>| {
            peer == PROXY || peer.ip().is_loopback() && ports.contains(&peer.port())
        };
        self.plan.proxied_ports.as_ref().is_some_and(named)
    }

    fn own_listener(&self, mut peer: SocketAddr) -> Result<SocketAddr, Errno> {
        if peer.ip().is_unspecified() {
            peer.set_ip(if peer.is_ipv4() {
                Ipv4Addr::LOCALHOST.into()
            } else {
                Ipv4Addr::LOCALHOST.to_ipv6_mapped().into()
            });
        }
        match self.listeners.get(&canonical(peer)) {
            // Once closed, the port may have passed to a process outside.
            Some(inodes) if is_listening(inodes) => Ok(peer),
            _ if canonical(peer).ip().is_loopback() => Err(Errno::CONNREFUSED),
            _ => Err(Errno::NETUNREACH),
        }
    }

    fn own_file(&self, call: &Call, path: &[u8]) -> Result<OwnedFd, Errno> {
        let file = match call.follow(call.entry_of(CWD, path)?)? {
            Target::Entry(entry) => openat(
                &entry.folder,
                &entry.name,
                OFlags::PATH | OFlags::CLOEXEC,
                Mode::empty(),
            )?,
            Target::Object(object) => object,
        };
        let wanted = fstat(&file)?;
        let is_own = self
            .files
            .iter()
            .any(|own| fstat(own).is_ok_and(|own| is_same(&own, &wanted)));
        if is_own {
            Ok(file)
        } else {
            Err(Errno::CONNREFUSED)
        }
    }
}

/// Connects `socket` to a listener that lives for this one connection, and sends the other end out.
fn join_to_proxy(socket: &OwnedFd, asked: SocketAddr, channel: &Channel) -> Result<Reply, Errno> {
    if net::getpeername(socket).is_ok() {
        return Err(Errno::ISCONN);
    }
    let listener = TcpListener::bind((canonical(asked).ip(), 0)).map_err(|_| Errno::CONNREFUSED)?;
    sockopt::set_socket_timeout(&listener, sockopt::Timeout::Recv, Some(HANDSHAKE))?;
    let connected = net::connect(
        socket,
        &SocketAddr::new(asked.ip(), listener.local_addr().map_err(errno)?.port()),
    );
    if matches!(connected, Ok(()) | Err(Errno::INPROGRESS)) {
        let (accepted, peer) = listener.accept().map_err(errno)?;
        if Some(peer) != local_address(socket).map(canonical) {
            return Err(Errno::CONNREFUSED);
        }
        channel
            .send(&Event::Connection, Some(accepted.as_fd()))
            .map_err(errno)?;
    }
    connected.map(|()| Reply::Done)
}

/// Narrows "every address" to loopback, and refuses any other.
fn on_loopback(socket: &OwnedFd, wanted: SocketAddr) -> Result<SocketAddr, Errno> {
    let address = match wanted.ip() {
        address if address.to_canonical().is_loopback() => address,
        address if !address.to_canonical().is_unspecified() => return Err(Errno::ADDRNOTAVAIL),
        IpAddr::V4(_) => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(_) if sockopt::ipv6_v6only(socket)? => Ipv6Addr::LOCALHOST.into(),
        IpAddr::V6(_) => Ipv4Addr::LOCALHOST.to_ipv6_mapped().into(),
    };
    Ok(SocketAddr::new(address, wanted.port()))
}

/// The kernel lists listeners (state `0A`) first.
fn is_listening(inodes: &[u64]) -> bool {
    ["/proc/net/tcp", "/proc/net/tcp6"]
        .iter()
        .filter_map(|table| File::open(table).ok())
        .any(|table| {
            (BufReader::with_capacity(256, table)
                .lines()
                .map_while(Result::ok)
                .skip(1))
            .take_while(|row| row.split_whitespace().nth(3) == Some("0A"))
            .any(|row| {
                row.split_whitespace()
                    .nth(9)
                    .and_then(|inode| inode.parse().ok())
                    .is_some_and(|inode| inodes.contains(&inode))
            })
        })
}

fn local_address(socket: &OwnedFd) -> Option<SocketAddr> {
    net::getsockname(socket).ok()?.try_into().ok()
}

fn canonical(address: SocketAddr) -> SocketAddr {
    SocketAddr::new(address.ip().to_canonical(), address.port())
}

/// Copies the `sockaddr` that is a call's second argument.
fn address(call: &Call) -> Result<Address, Errno> {
    let mut storage = [0; 128];
    let bytes = storage
        .get_mut(..call.args[2] as u32 as usize)
        .ok_or(Errno::INVAL)?;
    call.read(call.args[1], bytes)?;
    let (family, rest) = bytes.split_first_chunk().ok_or(Errno::INVAL)?;
    let internet = |address: Option<IpAddr>| {
        let (address, port) = address.zip(rest.first_chunk()).ok_or(Errno::INVAL)?;
        Ok(Address::Internet(SocketAddr::new(
            address,
            u16::from_be_bytes(*port),
        )))
    };
    match (i32::from(u16::from_ne_bytes(*family)), rest) {
        (libc::AF_INET, _) => internet(
            rest.get(2..)
                .and_then(<[u8]>::first_chunk::<4>)
                .map(|&octets| octets.into()),
        ),
        (libc::AF_INET6, _) => internet(
            rest.get(6..)
                .and_then(<[u8]>::first_chunk::<16>)
                .map(|&octets| octets.into()),
        ),
        (libc::AF_UNIX, [0, name @ ..]) => Ok(Address::Abstract(name.to_vec())),
        (libc::AF_UNIX, [_, ..]) => Ok(Address::File(
            rest.iter().copied().take_while(|&byte| byte != 0).collect(),
        )),
        _ => Ok(Address::Other),
    }
}
