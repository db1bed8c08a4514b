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
    /// Where the chunks start, if their framing is to be removed.
    unchunk_from: Option<usize>,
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
            // A secret that spans two chunks would escape the mask, so the client gets such a body unchunked.
            let is_framing = |it: &httparse::Header<'_>| {
                !secrets.is_empty() && it.name.eq_ignore_ascii_case("transfer-encoding")
            };
            let is_unchunked = parsed.headers.iter().any(is_framing);
            let is_dropped = |it: &&httparse::Header<'_>| {
                is_framing(it) || it.name.eq_ignore_ascii_case("connection")
            };
            for header in parsed.headers.iter().filter(|it| !is_dropped(it)) {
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
                unchunk_from: is_unchunked.then_some(head.len()),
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
        let mut raw = self.head.chain(self.body);
        let mut copy = || {
            let plain = self.unchunk_from.map_or(u64::MAX, |length| length as u64);
            io::copy(&mut (&mut raw).take(plain), &mut masked)?;
            while self.unchunk_from.is_some()
                && let size @ 1.. = http::chunk_size(&mut raw)?
            {
                io::copy(&mut (&mut raw).take(size), &mut masked)?;
                raw.skip_until(b'\n')?;
            }
            Ok(())
        };
        let copied = copy();
        masked.flush().and(copied)
    }
}

#[test]
fn a_secret_is_masked_across_chunks() {
    let answer = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n8\r\nis canar\r\n8\r\ny-1234 .\r\n0\r\n\r\n";
    let stream: Box<dyn Stream> = Box::new(io::Cursor::new(answer.as_bytes().to_vec()));
    let response = Response::read(BufReader::new(stream), vec!["canary-1234".into()]).unwrap();
    let mut relayed = Vec::new();
    response.relay(&mut relayed).unwrap();
    let relayed = String::from_utf8(relayed).unwrap();
    assert!(
        relayed.contains("close\r\n\r\nis ") && relayed.ends_with(" ."),
        "{relayed}"
    );
    assert!(!relayed.contains("canar") && !relayed.contains("chunked"));
}
