//! A loopback web server that records each request, and answers with a file or else with the request itself.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::{fs, thread};

use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use tempfile::TempDir;

pub struct Site {
    pub port: u16,
    /// What a client must trust, in PEM, if the site speaks TLS.
    pub certificate: String,
    folder: TempDir,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Site {
    pub fn plain() -> Self {
        Self::start(None, String::new())
    }

    #[allow(deprecated, reason = "the provider that the product uses")]
    pub fn tls() -> Self {
        let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
        let key = PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into());
        let builder =
            ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
        let builder = builder
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth();
        let config = builder
            .with_single_cert(vec![made.cert.der().clone()], key)
            .unwrap();
        Self::start(Some(config.into()), made.cert.pem())
    }

    /// `localhost:PORT`.
    pub fn host(&self) -> String {
        format!("localhost:{}", self.port)
    }

    /// The folder whose files are served.
    pub fn folder(&self) -> PathBuf {
        self.folder.path().to_owned()
    }

    /// Each request, whole. A connection that brought none counts as an empty one.
    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }

    fn start(tls: Option<Arc<ServerConfig>>, certificate: String) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let site = Self {
            port,
            certificate,
            folder: TempDir::new().unwrap(),
            requests: Arc::default(),
        };
        let (folder, requests) = (site.folder(), Arc::clone(&site.requests));
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                match tls
                    .clone()
                    .map(|config| ServerConnection::new(config).unwrap())
                {
                    Some(session) => answer(StreamOwned::new(session, socket), &folder, &requests),
                    None => answer(socket, &folder, &requests),
                }
            }
        });
        site
    }
}

fn answer(stream: impl Read + Write, folder: &std::path::Path, requests: &Mutex<Vec<String>>) {
    let (mut stream, mut request) = (BufReader::new(stream), String::new());
    while stream
        .read_line(&mut request)
        .is_ok_and(|length| length > 2)
    {}
    let length = request
        .lines()
        .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    (&mut stream)
        .take(length.unwrap_or(0))
        .read_to_string(&mut request)
        .ok();
    requests.lock().unwrap().push(request.clone());

    let file = folder.join(
        request
            .split(' ')
            .nth(1)
            .unwrap_or_default()
            .trim_matches('/'),
    );
    let body = fs::read(file).unwrap_or(request.into_bytes());
    let kind = if body.starts_with(b"<") {
        "text/html"
    } else {
        "application/json"
    };
    let head = format!(
        "HTTP/1.1 200 OK\r\ncontent-type: {kind}\r\ncontent-length: {}\r\n\r\n",
        body.len()
    );
    let stream = stream.get_mut();
    stream
        .write_all(&[head.as_bytes(), &body].concat())
        .and_then(|()| stream.flush())
        .ok();
}
