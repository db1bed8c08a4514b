//! Sends an admitted request to its host, and brings the answer back.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{IpAddr, SocketAddr, TcpStream};
use std::time::Duration;

use url::Url;

use super::secret::{Masked, Secret};
use super::{IDLE, chain, http, tls};
use crate::Request;

const CONNECT: Duration = Duration::from_secs(10);
/// How much of a page is read ahead for its links.
const LONGEST_TEXT: u64 = 2 << 20;

trait Stream: Read + Write {}
impl<T: Read + Write> Stream for T {}

pub struct Response {
    pub status: u16,
    /// The response's head, followed by as much of the body as has been read.
    head: Vec<u8>,
    headers: Vec<(String, String)>,
    body: BufReader<Box<dyn Stream>>,
    /// The secrets that were sent, which the host might echo.
    secrets: Vec<String>,
}

pub enum Failure {
    Barred(IpAddr),
    NotSent(io::Error),
    NoAnswer(io::Error),
}

/// Adds the secrets to `request` and sends it. Afterwards `request` may hold the real secrets.
pub fn send(
    request: &mut Request,
    secrets: &[Secret],
    reachable: impl Fn(SocketAddr) -> bool,
) -> Result<Response, Failure> {
    let (url, next_proxy) = (&request.url, chain::proxy_for(&request.url));
    // The host is looked up once, and only a checked address is connected to. Behind an upstream proxy, the lookup may
    // fail.
    let found = match url.socket_addrs(|| None) {
        Err(_) if next_proxy.is_some() => Vec::new(),
        found => found.map_err(Failure::NotSent)?,
    };
    let checked: Vec<SocketAddr> = found
        .iter()
        .copied()
        .filter(|address| reachable(*address))
        .collect();
    if let (Some(address), []) = (found.first(), &checked[..]) {
        return Err(Failure::Barred(address.ip()));
    }
    let mut stream = connect(url, &checked, next_proxy.as_ref()).map_err(Failure::NotSent)?;
    let mut added = Vec::new();
    for secret in secrets {
        added.extend(secret.add_to(request).map_err(Failure::NotSent)?);
    }
    // A plain request goes to a proxy as it is, with the whole URL.
    let next_proxy = next_proxy.filter(|_| request.url.scheme() == "http");
    request
        .headers
        .extend(next_proxy.as_ref().and_then(chain::login));
    http::write_request(&mut stream, request, next_proxy.is_some()).map_err(Failure::NoAnswer)?;
    Response::read(BufReader::new(stream), added).map_err(Failure::NoAnswer)
}

fn connect(
    url: &Url,
    addresses: &[SocketAddr],
    next_proxy: Option<&Url>,
) -> io::Result<Box<dyn Stream>> {
    let addresses =
        next_proxy.map_or(Ok(addresses.to_vec()), |proxy| proxy.socket_addrs(|| None))?;
    let mut connected = Err(io::Error::other("the host has no address"));
    for address in &addresses {
        connected = connected.or_else(|_| TcpStream::connect_timeout(address, CONNECT));
    }
    let mut socket = connected?;
    socket.set_nodelay(true)?;
    socket.set_read_timeout(Some(IDLE))?;
    socket.set_write_timeout(Some(IDLE))?;
    if url.scheme() == "http" {
        return Ok(Box::new(socket));
    }
    next_proxy.map_or(Ok(()), |proxy| chain::tunnel(&socket, proxy, url))?;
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
            let header = |it: &httparse::Header<'_>| {
                (
                    it.name.to_ascii_lowercase(),
                    String::from_utf8_lossy(it.value).into_owned(),
                )
            };
            return Ok(Self {
                status,
                head,
                headers: parsed.headers.iter().map(header).collect(),
                body,
                secrets,
            });
        }
    }

    /// Where the answer redirects to, and then the start of its body if that is a page. The body is still relayed.
    pub fn text(&mut self) -> String {
        let header = |wanted: &str| {
            self.headers
                .iter()
                .find(|(name, _)| name == wanted)
                .map_or("", |(_, value)| value)
        };
        let (kind, location) = (
            header("content-type").to_ascii_lowercase(),
            header("location").to_owned(),
        );
        let is_page = ["text/", "json", "xml"]
            .iter()
            .any(|text| kind.contains(text))
            || kind.is_empty();
        let (is_chunked, length) = (
            !header("transfer-encoding").is_empty(),
            header("content-length").parse(),
        );
        let start = self.head.len();
        if is_page && !kind.contains("stream") {
            let most = length.unwrap_or(LONGEST_TEXT).min(LONGEST_TEXT);
            // A read error is ignored here. It recurs, and is reported, when the rest of the body is relayed.
            (&mut self.body).take(most).read_to_end(&mut self.head).ok();
        }
        let (mut raw, mut body) = (&self.head[start..], Vec::new());
        while is_chunked && let Ok(size @ 1..) = http::chunk_size(&mut raw) {
            (&mut raw)
                .take(size)
                .read_to_end(&mut body)
                .and_then(|_| raw.skip_until(b'\n'))
                .ok();
        }
        format!(
            "{location}\n{}",
            String::from_utf8_lossy(if is_chunked { &body } else { raw })
        )
    }

    pub fn relay(self, client: &mut impl Write) -> io::Result<()> {
        let mut masked = Masked::new(client, self.secrets);
        let copied = io::copy(&mut self.head.chain(self.body), &mut masked);
        masked.flush()?;
        copied.map(drop)
    }
}
