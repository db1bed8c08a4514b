//! Relays TCP connections between the sandbox's loopback and the machine's.
//!
//! The command never gets a socket in the machine's network namespace, because it could reconnect that to any address.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::thread;

/// Passes a connection on to `peer`, in this process's network.
pub fn join(client: TcpStream, peer: SocketAddr) {
    let relay = move || {
        // The client already sees a connection, so it will not try the other address of `localhost`. Try both for it.
        let addresses = [
            peer.ip(),
            Ipv4Addr::LOCALHOST.into(),
            Ipv6Addr::LOCALHOST.into(),
        ];
        let server = TcpStream::connect(&addresses.map(|ip| SocketAddr::new(ip, peer.port()))[..])?;
        splice(&client, &server)
    };
    thread::Builder::new().spawn(relay).ok();
}

/// Copies in both directions, until both have ended.
pub fn splice(one: &TcpStream, other: &TcpStream) -> io::Result<()> {
    let pump = |mut from: &TcpStream, mut to: &TcpStream| {
        to.set_nodelay(true)
            .and_then(|()| io::copy(&mut from, &mut to))
            .ok();
        to.shutdown(Shutdown::Write).ok();
    };
    thread::scope(|scope| {
        thread::Builder::new().spawn_scoped(scope, || pump(one, other))?;
        pump(other, one);
        Ok(())
    })
}

/// Relays each client of `listener` to `port` on this process's loopback, until this process ends.
pub fn serve(listener: TcpListener, port: u16) {
    let peer = (Ipv4Addr::LOCALHOST, port).into();
    let accept = move || {
        listener
            .incoming()
            .map_while(Result::ok)
            .for_each(|client| join(client, peer))
    };
    thread::Builder::new().spawn(accept).ok();
}
