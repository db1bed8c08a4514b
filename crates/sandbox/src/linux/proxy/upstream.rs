//! Sends an admitted request to its host, and brings the answer back.

use std::io::{self, BufReader, Read, Write};
use std::net::{IpAddr, TcpStream};
use std::time::Duration;

use url::Url;

use super::secret::{Masked, Secret};
use super::{IDLE, http, tls};
use crate::Request;

const CONNECT: Duration = Duration::from_secs(10);

trait Stream: Read + Write {}
impl<T: Read + Write> Stream for T {}

pub struct Response {
    pub status: u16,
    head: Vec<u8>,
    body: BufReader<Box<dyn Stream>>,
    /// The secrets that were sent, which the host might echo.
    secrets: Vec<String>,
}

pub enum Failure {
    NotSent(io::Error),
    NoAnswer(io::Error),
}

pub fn send(
    mut request: Request,
    secrets: &[Secret],
    reachable: impl Fn(IpAddr) -> bool,
) -> Result<Response, Failure> {
    let mut stream = connect(&request.url, reachable).map_err(Failure::NotSent)?;
    let mut added = Vec::new();
    for secret in secrets {
        added.extend(secret.add_to(&mut request).map_err(Failure::NotSent)?);
    }
    http::write_request(&mut stream, &request).map_err(Failure::NoAnswer)?;
    Response::read(BufReader::new(stream), added).map_err(Failure::NoAnswer)
}

/// Looks the host up once, and connects only to the addresses that were checked.
fn connect(url: &Url, reachable: impl Fn(IpAddr) -> bool) -> io::Result<Box<dyn Stream>> {
    let mut connected = Err(io::Error::other(
        "the host resolves to an address that the sandbox may not reach",
    ));
    for address in url
        .socket_addrs(|| None)?
        .iter()
        .filter(|address| reachable(address.ip()))
    {
        connected = connected.or_else(|_| TcpStream::connect_timeout(address, CONNECT));
    }
    let mut socket = connected?;
    socket.set_nodelay(true)?;
    socket.set_read_timeout(Some(IDLE))?;
    socket.set_write_timeout(Some(IDLE))?;
    if url.scheme() == "http" {
        return Ok(Box::new(socket));
    }
    let mut session = tls::client_for(url)?;
    session.complete_io(&mut socket)?;
    Ok(Box::new(rustls::StreamOwned::new(session, socket)))
}

impl Response {
    fn read(mut body: BufReader<Box<dyn Stream>>, secrets: Vec<String>) -> io::Result<Self> {
        loop {
            let bytes = http::read_head(&mut body)?;
            let mut headers = [httparse::EMPTY_HEADER; http::MOST_HEADERS];
            let mut parsed = httparse::Response::new(&mut headers);
            parsed.parse(&bytes).map_err(io::Error::other)?;
            let Some(status @ 200..) = parsed.code else {
                continue;
            };
            let mut head = format!(
                "HTTP/1.1 {status} {}\r\n",
                parsed.reason.unwrap_or_default()
            )
            .into_bytes();
            for header in parsed
                .headers
                .iter()
                .filter(|header| !header.name.eq_ignore_ascii_case("connection"))
            {
                head.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
            }
            head.extend(b"connection: close\r\n\r\n");
            return Ok(Self {
                status,
                head,
                body,
                secrets,
            });
        }
    }

    pub fn relay(self, client: &mut impl Write) -> io::Result<()> {
        let mut masked = Masked::new(client, self.secrets);
        let copied = io::copy(&mut self.head.chain(self.body), &mut masked);
        masked.flush()?;
        copied.map(drop)
    }
}
