//! The one port that the sandbox can reach. Any process of this machine can too, so each connection needs the run's password.

use std::io::{self, Read};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::Sender;
use std::thread;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::helper;
use super::link::{Link, MARK, Opening, Report};
use crate::layout::Layout;
use crate::proxy::Proxy;
use crate::random::{is_same_secret, random_hex};
use crate::{Error, Gate, Profile, relay};

pub const USER: &str = "sandbox";
const MOST_CONNECTIONS: usize = 256;
const MOST_REPORTS: usize = 100;
const LONGEST_SILENCE: Duration = Duration::from_secs(30);
/// A supervisor that says nothing for this long counts as suspended.
const LONGEST_PAUSE: Duration = Duration::from_secs(15);

pub enum Event {
    /// The supervisor's link, and the port by which the sandbox reaches this server.
    Started(Arc<Link>, u16),
    Report(Report),
    Cancelled,
    /// The runtime's process has ended.
    Exited,
}

/// Dropping this closes the port.
pub struct Server {
    pub port: u16,
    pub password: String,
    shared: Arc<Shared>,
}

struct Shared {
    password: String,
    open_ports: Vec<u16>,
    layout: Layout,
    gate: Option<Arc<dyn Gate>>,
    proxy: Option<Arc<Proxy>>,
    events: Sender<Event>,
    has_supervisor: AtomicBool,
    is_closed: AtomicBool,
}

impl Server {
    pub fn start(
        profile: &Profile,
        layout: &Layout,
        gate: Option<Arc<dyn Gate>>,
        proxy: Option<Arc<Proxy>>,
        events: Sender<Event>,
    ) -> io::Result<Self> {
        let (listener, password) = (TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?, random_hex()?);
        let shared = Arc::new(Shared {
            password: password.clone(),
            open_ports: profile.network.open_ports.clone(),
            layout: layout.clone(),
            gate,
            proxy,
            events,
            has_supervisor: false.into(),
            is_closed: false.into(),
        });
        let server = Self {
            port: listener.local_addr()?.port(),
            password,
            shared: Arc::clone(&shared),
        };
        thread::Builder::new().spawn(move || {
            let clients = listener
                .incoming()
                .take_while(|_| !shared.is_closed.load(Ordering::SeqCst));
            for client in clients
                .flatten()
                .filter(|_| Arc::strong_count(&shared) <= MOST_CONNECTIONS)
            {
                let shared = Arc::clone(&shared);
                thread::Builder::new()
                    .spawn(move || shared.serve(client))
                    .ok();
            }
        })?;
        Ok(server)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.shared.is_closed.store(true, Ordering::SeqCst);
        TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).ok();
    }
}

impl Shared {
    fn serve(&self, mut client: TcpStream) -> io::Result<()> {
        client.set_read_timeout(Some(LONGEST_SILENCE))?;
        let mut start = vec![0; 1 + self.password.len()];
        if client.peek(&mut start)? > 0 && start[0] != MARK {
            let login = BASE64_STANDARD.encode(format!("{USER}:{}", self.password));
            self.to_proxy(client, Some(format!("Basic {login}")));
            return Ok(());
        }
        client.read_exact(&mut start)?;
        if !is_same_secret(&start[1..], self.password.as_bytes()) {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        client.set_read_timeout(None)?;
        let link = Link::new(client)?;
        match link.receive()?.0 {
            Opening::Supervisor(port) if !self.has_supervisor.swap(true, Ordering::SeqCst) => {
                let link = Arc::new(link);
                self.events
                    .send(Event::Started(Arc::clone(&link), port))
                    .ok();
                self.pass_on_reports(&link)?;
            }
            Opening::Supervisor(_) => {}
            Opening::Port(port) if self.open_ports.contains(&port) => {
                relay::join(link.stream, (Ipv4Addr::LOCALHOST, port).into());
            }
            Opening::Port(_) => self.to_proxy(link.stream, None),
            Opening::Helper(args, folder) => {
                if let Some(gate) = &self.gate {
                    helper::serve(link, args, self.layout.outside(&folder), &**gate)?;
                }
            }
        }
        Ok(())
    }

    fn pass_on_reports(&self, link: &Link) -> io::Result<()> {
        link.stream.set_read_timeout(Some(LONGEST_PAUSE))?;
        let mut count = 0;
        while count < MOST_REPORTS {
            let report = match link.receive() {
                Ok((Report::Alive, _)) => continue,
                Ok((report, _)) => report,
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    Report::Ended(Err(Error::Failed("its supervisor was suspended".into())))
                }
                Err(error) => return Err(error),
            };
            self.events.send(Event::Report(report)).ok();
            count += 1;
        }
        Ok(())
    }

    fn to_proxy(&self, client: TcpStream, login: Option<String>) {
        if let Some(proxy) = &self.proxy {
            proxy.accept(client, login);
        }
    }
}
