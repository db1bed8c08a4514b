//! Binding and connecting. The command reaches only the proxy, the open ports and its session's own listeners.

use std::ffi::OsStr;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags, fcntl_getfl, fcntl_setfl, fstat, openat};
use rustix::io::Errno;
use rustix::net::{
    self, AddressFamily, Shutdown, SocketAddrAny, SocketAddrUnix, SocketType, sockopt,
};

use super::Broker;
use super::call::{Call, Reply, errno};
use super::outside::SessionResource;
use super::paths::{self, Target, own_link};
use crate::platform::plan::messages::{Event, Question};
use crate::platform::system::PROXY;
use crate::platform::system::channel::Channel;
use crate::platform::system::machine;
use crate::relay;
use crate::{Backend, Refused};

const HANDSHAKE: Duration = Duration::from_secs(10);
const DNS: u16 = 53;
const CWD: u64 = libc::AT_FDCWD as u64;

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
            Address::Internet(wanted) if self.shares_network() => {
                net::bind(&socket, &on_loopback(&socket, wanted)?)
            }
            Address::Internet(wanted) => {
                net::bind(&socket, &wanted).map(|()| self.serve(wanted.port()))
            }
            Address::Abstract(name) => {
                net::bind(&socket, &SocketAddrUnix::new_abstract_name(&name)?)
            }
            Address::File(path) => {
                let entry = call.entry_of(CWD, &path)?;
                self.admit_other(call, &entry)
                    .map_err(|errno| match errno {
                        Errno::EXIST => Errno::ADDRINUSE,
                        other => other,
                    })?;
                call.adopt_umask()?;
                // A socket reports the name that it was bound to, so keep an absolute path if it has no symlinks or
                // `..` in it.
                let is_direct = entry.path()?.as_os_str().as_encoded_bytes() == path;
                rustix::process::fchdir(&entry.folder)?;
                net::bind(
                    &socket,
                    &SocketAddrUnix::new(if is_direct { &path } else { &entry.name })?,
                )?;
                let pin = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
                let file = openat(&entry.folder, &entry.name, pin, Mode::empty())?;
                self.outside.remember(identity(&file)?);
                self.sockets
                    .retain(|file| fstat(file).is_ok_and(|stat| stat.st_nlink > 0));
                self.sockets.push(file);
                Ok(())
            }
            Address::Other if sockopt::socket_domain(&socket)? == AddressFamily::NETLINK => {
                net::bind(&socket, &net::netlink::SocketAddrNetlink::new(0, 0))
            }
            Address::Other => Err(Errno::AFNOSUPPORT),
        }?;
        Ok(Reply::Done)
    }

    fn serve(&self, port: u16) {
        let asked = self
            .plan
            .served_ports
            .contains(&port)
            .then_some(Question::Serve(port));
        if let Some(listener) = asked.and_then(|asked| self.outside.ask(&asked)?.pop()) {
            relay::serve(listener.into(), port);
        }
    }

    /// Handles `listen`, keeping the listener on loopback. Only the Landlock back end brokers this call.
    pub(super) fn listen(&mut self, call: &Call) -> Result<Reply, Errno> {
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
            self.outside
                .remember(SessionResource::Listener(local, fstat(&socket)?.st_ino));
        }
        Ok(Reply::Done)
    }

    pub(super) fn connect(&mut self, call: &Call) -> Result<Reply, Errno> {
        let socket = call.descriptor(call.args[0])?;
        let (peer, held): (SocketAddrAny, _) = match address(call)? {
            Address::Internet(peer) if sockopt::socket_type(&socket)? == SocketType::STREAM => {
                return self.connect_stream(socket, peer);
            }
            Address::Internet(peer) => {
                if peer.port() == DNS {
                    self.outside.report(Refused::Lookup);
                }
                (peer.into(), None)
            }
            Address::Abstract(name) => (SocketAddrUnix::new_abstract_name(&name)?.into(), None),
            Address::File(path) => {
                let file = match self.own_file(call, &path) {
                    Ok(file) => file,
                    Err(errno) => {
                        return self.connect_to_machine(call, &socket, &path).ok_or(errno);
                    }
                };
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
        connect(socket, peer, held)
    }

    fn connect_stream(&mut self, socket: OwnedFd, mut peer: SocketAddr) -> Result<Reply, Errno> {
        if peer.ip().is_unspecified() {
            peer.set_ip(match peer.is_ipv4() {
                true => Ipv4Addr::LOCALHOST.into(),
                false => Ipv4Addr::LOCALHOST.to_ipv6_mapped().into(),
            });
        }
        let (plan, port) = (self.plan, peer.port());
        if !canonical(peer).ip().is_loopback() {
            self.outside.report(Refused::Address(canonical(peer)));
            return Err(Errno::NETUNREACH);
        }
        let is_proxied = (plan.proxied_ports.as_ref())
            .is_some_and(|ports| canonical(peer) == PROXY || ports.contains(&port));
        let is_open = plan.open_ports.contains(&port);
        if (is_proxied || is_open)
            && (canonical(peer) == PROXY || !self.listens_on(|own| own.port() == port))
        {
            let (channel, event) = (
                Arc::clone(&self.outside.events),
                Event::Connection(is_open.then_some(canonical(peer))),
            );
            return Ok(Reply::Later(Box::new(move || {
                send_out(&socket, peer, &channel, &event)
            })));
        }
        if self.shares_network() && !self.listens_on(|own| own == canonical(peer)) {
            if !self.listens_on(|own| own.port() == port) {
                self.outside.report(Refused::Port(port));
            }
            return Err(Errno::CONNREFUSED);
        }
        let channel = Arc::clone(&self.outside.events);
        let blocks = !fcntl_getfl(&socket)?.contains(OFlags::NONBLOCK);
        let connect = move || {
            let connected = net::connect(&socket, &peer);
            // On loopback the refusal has come by the time that the call returns, even if it does not block.
            let mut ready = [PollFd::new(&socket, PollFlags::OUT)];
            poll(&mut ready, Some(&Timespec::default())).ok();
            let is_refused =
                connected == Err(Errno::CONNREFUSED) || ready[0].revents().contains(PollFlags::ERR);
            if is_refused && !machine::listening().any(|(own, _)| own == port) {
                channel.send(&Event::Refused(Refused::Port(port)), &[]).ok();
            }
            connected.map(|()| Reply::Done)
        };
        if blocks {
            Ok(Reply::Later(Box::new(connect)))
        } else {
            connect()
        }
    }

    /// Asks the caller to connect to one of the machine's Unix sockets. It does so only if the socket stands for an
    /// open port, as PostgreSQL's does.
    fn connect_to_machine(&mut self, call: &Call, socket: &OwnedFd, path: &[u8]) -> Option<Reply> {
        let path = Path::new(OsStr::from_bytes(path));
        let asked = (path.is_absolute() && !self.plan.open_ports.is_empty())
            .then(|| Question::Socket(path.to_owned()));
        let Some(file) = asked.and_then(|asked| self.outside.ask(&asked)?.pop()) else {
            if path.is_absolute() {
                self.outside.report(Refused::Socket(path.to_owned()));
            }
            return None;
        };
        fcntl_setfl(&file, fcntl_getfl(socket).ok()?).ok()?;
        Some(Reply::Placed {
            file,
            number: call.args[0] as i32,
            result: 0,
        })
    }

    fn shares_network(&self) -> bool {
        self.plan.backend == Backend::Landlock
    }

    /// Whether a process of the session listens at an address that passes `test`. In a network namespace, only the port
    /// is known.
    fn listens_on(&mut self, test: impl Fn(SocketAddr) -> bool) -> bool {
        if !self.shares_network() {
            return machine::listening().any(|(port, _)| test((Ipv4Addr::LOCALHOST, port).into()));
        }
        let inodes: Vec<u64> = (self.outside.facts().iter())
            .filter_map(|fact| match fact {
                SessionResource::Listener(address, inode) if test(*address) => Some(*inode),
                _ => None,
            })
            .collect();
        // Check that the listener is still open: once it is closed, a process outside may take the port.
        !inodes.is_empty() && machine::listening().any(|(_, inode)| inodes.contains(&inode))
    }

    fn own_file(&mut self, call: &Call, path: &[u8]) -> Result<OwnedFd, Errno> {
        let file = match call.follow(call.entry_of(CWD, path)?)? {
            Target::Entry(entry) => openat(
                &entry.folder,
                &entry.name,
                OFlags::PATH | OFlags::CLOEXEC,
                Mode::empty(),
            )?,
            Target::Object(object) => object,
        };
        match self.outside.facts().contains(&identity(&file)?) {
            true => Ok(file),
            false => Err(Errno::CONNREFUSED),
        }
    }
}

/// `held` is the socket file that `peer` names through `/proc/self/fd`. It must stay open until the call returns.
fn connect(socket: OwnedFd, peer: SocketAddrAny, held: Option<OwnedFd>) -> Result<Reply, Errno> {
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

fn identity(file: &OwnedFd) -> Result<SessionResource, Errno> {
    paths::identity(file).map(SessionResource::Socket)
}

/// Connects `socket` to a listener made for this one connection, and sends the accepted end to the caller outside.
fn send_out(
    socket: &OwnedFd,
    asked: SocketAddr,
    channel: &Channel,
    event: &Event,
) -> Result<Reply, Errno> {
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
        channel.send(event, &[accepted.as_fd()]).map_err(errno)?;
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
