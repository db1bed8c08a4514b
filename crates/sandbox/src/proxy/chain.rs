//! Chains to the upstream proxy of the user's network, as `https_proxy` and similar variables name it outside the
//! sandbox.

use std::env;
use std::io::{self, BufReader, Write};
use std::net::TcpStream;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use url::Url;

use super::http;
use crate::HostPattern;

pub fn proxy_for(url: &Url) -> Option<Url> {
    let variable = |name: &str| {
        let names = [name.to_owned(), name.to_uppercase()];
        names
            .into_iter()
            .flat_map(env::var)
            .find(|value| !value.is_empty())
    };
    let named = variable(&format!("{}_proxy", url.scheme())).or_else(|| variable("all_proxy"))?;
    let named = if named.contains("://") {
        named
    } else {
        format!("http://{named}")
    };
    let is_direct = HostPattern::of(url).is_some_and(|host| host.is_loopback())
        || is_exempt(url, &variable("no_proxy").unwrap_or_default());
    Url::parse(&named)
        .ok()
        .filter(|proxy| proxy.scheme() == "http" && !is_direct)
}

fn is_exempt(url: &Url, list: &str) -> bool {
    let host = format!(".{}", url.host_str().unwrap_or_default());
    let with_port = format!("{host}:{}", url.port_or_known_default().unwrap_or_default());
    list.split([',', ' '])
        .filter(|entry| !entry.is_empty())
        .any(|entry| {
            let ending = format!(".{}", entry.trim_start_matches(['*', '.']).to_lowercase());
            entry == "*" || host.ends_with(&ending) || with_port.ends_with(&ending)
        })
}

/// The header for the login in the proxy's URL, if it has one.
pub fn login(proxy: &Url) -> Option<(String, String)> {
    let login = format!(
        "{}:{}",
        proxy.username(),
        proxy.password().unwrap_or_default()
    );
    let encoded = BASE64_STANDARD.encode(percent_decode_str(&login).collect::<Vec<u8>>());
    (login != ":").then(|| ("proxy-authorization".into(), format!("Basic {encoded}")))
}

pub fn tunnel(mut socket: &TcpStream, proxy: &Url, url: &Url) -> io::Result<()> {
    let host = format!(
        "{}:{}",
        url.host_str().unwrap_or_default(),
        url.port_or_known_default().unwrap_or_default()
    );
    let login = login(proxy).map_or(String::new(), |(name, value)| {
        format!("{name}: {value}\r\n")
    });
    socket
        .write_all(format!("CONNECT {host} HTTP/1.1\r\nhost: {host}\r\n{login}\r\n").as_bytes())?;
    // The host sends nothing until the TLS handshake starts, so this buffered read cannot swallow any of its bytes.
    let head = http::read_head(&mut BufReader::new(socket))?;
    let head = String::from_utf8_lossy(&head);
    match head.split(' ').nth(1).map(str::trim) {
        Some(status) if status.starts_with('2') => Ok(()),
        status => Err(io::Error::other(format!(
            "your network's proxy answered {}",
            status.unwrap_or("nothing")
        ))),
    }
}

#[test]
fn no_proxy_matches_whole_labels() {
    let url = Url::parse("https://mirror.corp.example/npm").unwrap();
    for (list, want) in [
        ("a.example, corp.example", true),
        (".CORP.example", true),
        ("mirror.corp.example:443", true),
        ("*", true),
        ("rp.example", false),
        ("", false),
    ] {
        assert_eq!(is_exempt(&url, list), want, "{list}");
    }
}
