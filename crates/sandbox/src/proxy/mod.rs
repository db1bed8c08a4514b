//! The egress proxy. It terminates TLS, so that every request is read whole and judged before any of it leaves.

mod chain;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod http;
mod secret;
mod tls;
mod upstream;

use std::io::{self, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, RwLock};
use std::thread;
use std::time::{Duration, Instant};

use url::Url;

use self::http::Head;
use self::secret::Secret;
use self::tls::Authority;
use self::upstream::Failure;
use crate::layout::Layout;
use crate::{Delivery, Error, Gate, Network, Request};

const MOST_CONNECTIONS: usize = 256;
const IDLE: Duration = Duration::from_secs(600);
/// How long the end of a run waits for the outcomes of requests that are under way.
const DRAIN: Duration = Duration::from_secs(2);
const TLS_HANDSHAKE: u8 = 0x16;

pub struct Proxy {
    network: Network,
    gate: Arc<dyn Gate>,
    authority: Authority,
    secrets: Vec<Secret>,
    uploaded: AtomicU64,
    /// Held for reading from a request's admission until its outcome is reported.
    under_way: RwLock<()>,
}

impl Proxy {
    pub fn new(
        network: &Network,
        layout: &Layout,
        gate: Arc<dyn Gate>,
    ) -> Result<Arc<Self>, Error> {
        let mut secrets: Vec<Secret> = Vec::new();
        for credential in &network.credentials {
            secrets.push(Secret::new(credential, layout, &secrets)?);
        }
        let (uploaded, under_way) = Default::default();
        let authority = Authority::new().map_err(io::Error::other)?;
        Ok(Arc::new(Self {
            network: network.clone(),
            gate,
            authority,
            secrets,
            uploaded,
            under_way,
        }))
    }

    /// The certificate, in PEM, that the command must trust.
    pub fn authority(&self) -> String {
        self.authority.pem.clone()
    }

    pub fn placeholders(&self) -> impl Iterator<Item = (&str, &str)> {
        self.secrets.iter().map(|secret| {
            (
                secret.credential.variable.as_str(),
                secret.placeholder.as_str(),
            )
        })
    }

    /// Tools skip their proxy for loopback, so the back end brings connections to these ports here.
    pub fn loopback_ports(&self) -> Vec<u16> {
        self.network
            .hosts()
            .filter(|host| host.is_loopback())
            .flat_map(|host| host.ports())
            .chain(self.network.web_ports.iter().copied())
            .collect()
    }

    /// `login` is the `Proxy-Authorization` that the client must send, if it may be any process of this machine.
    pub fn accept(self: &Arc<Self>, client: TcpStream, login: Option<String>) {
        if Arc::strong_count(self) <= MOST_CONNECTIONS {
            let proxy = Arc::clone(self);
            // On any error the connection closes, which is all that the client can still be told.
            thread::Builder::new()
                .spawn(move || proxy.serve(&client, login.as_deref()))
                .ok();
        }
    }

    pub fn drain(&self) {
        let started = Instant::now();
        while self.under_way.try_write().is_err() && started.elapsed() < DRAIN {
            thread::sleep(Duration::from_millis(5));
        }
    }

    fn serve(&self, mut client: &TcpStream, login: Option<&str>) -> io::Result<()> {
        client.set_nodelay(true)?;
        client.set_read_timeout(Some(IDLE))?;
        let mut tunnel = None;
        if login.is_some() || !starts_tls(client)? {
            let mut reader = BufReader::new(client);
            let head = Head::read(&mut reader)?;
            if login.is_some_and(|login| !head.has_login(login)) {
                return http::respond(
                    &mut client,
                    407,
                    "use the proxy's URL in $https_proxy, with its login",
                );
            }
            if head.method != "CONNECT" {
                return self.exchange(&mut reader, head, "http", None);
            }
            let url = Url::parse(&format!("https://{}/", head.target)).map_err(io::Error::other)?;
            if !self.network.hosts().any(|host| host.matches(&url)) {
                let request = Request {
                    method: head.method,
                    url,
                    headers: Vec::new(),
                    body: Vec::new(),
                };
                return self.refuse(
                    &mut client,
                    &request,
                    403,
                    "the host is not on the sandbox's allowlist",
                );
            }
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
            tunnel = Some((head.target, url));
        }
        let authority = tunnel.as_ref().map(|(authority, _)| authority.as_str());
        if !starts_tls(client)? {
            let mut reader = BufReader::new(client);
            return Head::read(&mut reader)
                .and_then(|head| self.exchange(&mut reader, head, "http", authority));
        }
        let session = self
            .authority
            .answer_as(tunnel.as_ref().map(|(_, url)| url))?;
        let mut reader = BufReader::new(rustls::StreamOwned::new(session, client));
        Head::read(&mut reader)
            .and_then(|head| self.exchange(&mut reader, head, "https", authority))?;
        reader.get_mut().conn.send_close_notify();
        reader.get_mut().flush()
    }

    /// Serves one request, after which the connection closes.
    fn exchange(
        &self,
        client: &mut BufReader<impl Read + Write>,
        head: Head,
        scheme: &str,
        tunnel: Option<&str>,
    ) -> io::Result<()> {
        let mut request = match head.request(scheme, tunnel) {
            Ok(request) => request,
            Err(reason) => return http::respond(client.get_mut(), 400, &reason),
        };
        let mut claim = Claim {
            uploaded: &self.uploaded,
            most: self.network.upload,
            bytes: 0,
        };
        let body = if claim.grow(head.size) {
            head.read_body(client, |bytes| claim.grow(bytes))?
        } else {
            None
        };
        let client = client.get_mut();
        let Some(body) = body else {
            let reason = format!(
                "the sandbox's upload cap of {} bytes would be passed",
                self.network.upload
            );
            return self.refuse(client, &request, 413, &reason);
        };
        request.body = body;
        let Some(host) = self.network.entry_for(&request) else {
            let reason = match self.network.hosts().any(|host| host.matches(&request.url)) {
                true => {
                    "the sandbox allows this host only for downloads, or for what a credential is bound to"
                }
                false => "the host is not on the sandbox's allowlist",
            };
            return self.refuse(client, &request, 403, reason);
        };

        let under_way = self.under_way.read();
        let admitted = match self.gate.admit(&mut request, host) {
            Ok(admitted) => admitted,
            Err(reason) => return http::respond(client, 403, &reason),
        };
        claim.bytes = 0;
        let url = request.url.clone();
        let reachable = |address| {
            self.network
                .may_reach(host, &url, address, admitted.may_be_private)
        };
        let (delivery, answer) = match upstream::send(&mut request, &self.secrets, reachable) {
            Ok(mut response) => {
                let text = if admitted.wants_text {
                    response.text()
                } else {
                    String::new()
                };
                (
                    Delivery::Answered {
                        status: response.status,
                        text,
                    },
                    Ok(response),
                )
            }
            Err(Failure::Barred(address)) => {
                let reason =
                    format!("its host has the address {address}, which the sandbox may not reach");
                self.gate.refused_request(&request, &reason);
                (Delivery::NotSent, Err(reason))
            }
            Err(Failure::NotSent(error)) => (Delivery::NotSent, Err(error.to_string())),
            Err(Failure::NoAnswer(error)) => (
                Delivery::Unknown,
                Err(format!("the host did not answer: {error}")),
            ),
        };
        let answer = (admitted.receipt)(delivery).and(answer);
        drop(under_way);
        match answer {
            Ok(response) => response.relay(client),
            Err(reason) => http::respond(client, 502, &reason),
        }
    }

    fn refuse(
        &self,
        client: &mut impl Write,
        request: &Request,
        status: u16,
        reason: &str,
    ) -> io::Result<()> {
        let _under_way = self.under_way.read();
        self.gate.refused_request(request, reason);
        http::respond(client, status, reason)
    }
}

/// A share of the upload cap, taken before the bytes are read and given back if they do not leave.
struct Claim<'a> {
    uploaded: &'a AtomicU64,
    most: u64,
    bytes: u64,
}

impl Claim<'_> {
    fn grow(&mut self, bytes: u64) -> bool {
        let within = |total: u64| total.checked_add(bytes).filter(|total| *total <= self.most);
        let granted = self
            .uploaded
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, within)
            .is_ok();
        self.bytes += if granted { bytes } else { 0 };
        granted
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.uploaded.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

fn starts_tls(client: &TcpStream) -> io::Result<bool> {
    let mut first = [0];
    client.peek(&mut first)?;
    Ok(first == [TLS_HANDSHAKE])
}
