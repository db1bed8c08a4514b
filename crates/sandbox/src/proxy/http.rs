//! HTTP/1.1 requests. Each is taken apart and written anew, so the host reads it as the proxy did.

use std::io::{self, BufRead, BufReader, Read, Write};

use url::{Position, Url};

use crate::Request;
use crate::random::is_same_secret;

const LARGEST_HEAD: u64 = 64 * 1024;
pub const MOST_HEADERS: usize = 128;

/// Headers about this hop, or about framing, which the proxy writes itself.
const OWN_HEADERS: [&str; 11] = [
    "connection",
    "keep-alive",
    "proxy-connection",
    "proxy-authorization",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
    "expect",
    "host",
    "content-length",
];

pub struct Head {
    pub method: String,
    pub target: String,
    pub size: u64,
    headers: Vec<(String, String)>,
}

impl Head {
    pub fn read(reader: &mut impl BufRead) -> io::Result<Self> {
        let bytes = read_head(reader)?;
        let mut headers = [httparse::EMPTY_HEADER; MOST_HEADERS];
        let mut parsed = httparse::Request::new(&mut headers);
        parsed.parse(&bytes).map_err(io::Error::other)?;
        let (method, target) = parsed
            .method
            .zip(parsed.path)
            .ok_or(io::ErrorKind::InvalidData)?;
        let header = |header: &httparse::Header<'_>| {
            (
                header.name.to_ascii_lowercase(),
                String::from_utf8_lossy(header.value).into_owned(),
            )
        };
        let headers = parsed.headers.iter().map(header).collect();
        Ok(Self {
            method: method.to_owned(),
            target: target.to_owned(),
            size: bytes.len() as u64,
            headers,
        })
    }

    pub fn has_login(&self, login: &str) -> bool {
        (self.header("proxy-authorization"))
            .is_some_and(|given| is_same_secret(given.as_bytes(), login.as_bytes()))
    }

    /// The request, still without its body. Inside a tunnel, the tunnel's host counts and the `Host` header does not.
    pub fn request(&self, scheme: &str, tunnel: Option<&str>) -> Result<Request, String> {
        let text = match tunnel.or(self.header("host")) {
            Some(host) if self.target.starts_with('/') => {
                format!("{scheme}://{host}{}", self.target)
            }
            _ => self.target.clone(),
        };
        let mut url = Url::parse(&text)
            .map_err(|error| format!("the request's URL is not valid: {error}"))?;
        url.set_fragment(None);
        if !matches!(url.scheme(), "http" | "https") || url.authority().contains('@') {
            return Err("the proxy carries only http and https URLs with no login in them".into());
        }
        if matches!(self.method.as_str(), "CONNECT" | "TRACE") {
            return Err(format!("the proxy does not pass on {}", self.method));
        }
        let headers = self
            .headers
            .iter()
            .filter(|(name, _)| !OWN_HEADERS.contains(&name.as_str()))
            .cloned()
            .collect();
        Ok(Request {
            method: self.method.clone(),
            url,
            headers,
            body: Vec::new(),
        })
    }

    /// Reads the body, asking `afford` to allow the size of each part first. `None` if it refuses one.
    pub fn read_body(
        &self,
        client: &mut BufReader<impl Read + Write>,
        mut afford: impl FnMut(u64) -> bool,
    ) -> io::Result<Option<Vec<u8>>> {
        let chunked = self.header("transfer-encoding").is_some();
        let length = self
            .header("content-length")
            .filter(|_| !chunked)
            .map_or(Ok(0), str::parse);
        let length = length.map_err(io::Error::other)?;
        if !afford(length) {
            return Ok(None);
        }
        if self.header("expect").is_some() {
            client
                .get_mut()
                .write_all(b"HTTP/1.1 100 Continue\r\n\r\n")?;
        }
        let mut body = Vec::new();
        append(client, length, &mut body)?;
        if chunked {
            while let length @ 1.. = chunk_size(client)? {
                if !afford(length) {
                    return Ok(None);
                }
                append(client, length, &mut body)?;
                client.read_exact(&mut [0; 2])?;
            }
            read_head(client)?;
        }
        Ok(Some(body))
    }

    fn header(&self, wanted: &str) -> Option<&str> {
        self.headers
            .iter()
            .find(|(name, _)| name == wanted)
            .map(|(_, value)| value.as_str())
    }
}

/// Reads up to and including an empty line.
pub fn read_head(reader: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let (mut reader, mut head) = (reader.take(LARGEST_HEAD), Vec::new());
    loop {
        let start = head.len();
        reader.read_until(b'\n', &mut head)?;
        match &head[start..] {
            b"" => return Err(io::ErrorKind::UnexpectedEof.into()),
            b"\r\n" | b"\n" => return Ok(head),
            _ => {}
        }
    }
}

pub fn write_request(to: &mut impl Write, request: &Request, is_for_proxy: bool) -> io::Result<()> {
    let start = if is_for_proxy {
        Position::BeforeScheme
    } else {
        Position::BeforePath
    };
    let (target, host) = (&request.url[start..], request.url.authority());
    let mut head = format!(
        "{} {target} HTTP/1.1\r\nhost: {host}\r\nconnection: close\r\n",
        request.method
    );
    head.extend(
        request
            .headers
            .iter()
            .map(|(name, value)| format!("{name}: {value}\r\n")),
    );
    if !request.only_fetches() {
        head += &format!("content-length: {}\r\n", request.body.len());
    }
    to.write_all(format!("{head}\r\n").as_bytes())?;
    to.write_all(&request.body)?;
    to.flush()
}

/// Sends a response from the proxy itself, and not from the host.
pub fn respond(client: &mut impl Write, status: u16, reason: &str) -> io::Result<()> {
    let body = format!("sluicegate: {reason}\n");
    // Git sends its login only when it is challenged.
    let challenge = if status == 407 {
        "proxy-authenticate: Basic realm=\"sluicegate\"\r\n"
    } else {
        ""
    };
    let head = format!(
        "HTTP/1.1 {status} Stopped by Sluicegate\r\n{challenge}connection: close\r\ncontent-type: text/plain"
    );
    client
        .write_all(format!("{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).as_bytes())?;
    client.flush()
}

pub fn chunk_size(reader: &mut impl BufRead) -> io::Result<u64> {
    let mut line = Vec::new();
    reader.take(LARGEST_HEAD).read_until(b'\n', &mut line)?;
    match httparse::parse_chunk_size(&line) {
        Ok(httparse::Status::Complete((_, size))) => Ok(size),
        _ => Err(io::ErrorKind::InvalidData.into()),
    }
}

fn append(reader: &mut impl Read, length: u64, body: &mut Vec<u8>) -> io::Result<()> {
    let read = reader.take(length).read_to_end(body)?;
    if read as u64 == length {
        Ok(())
    } else {
        Err(io::ErrorKind::UnexpectedEof.into())
    }
}
