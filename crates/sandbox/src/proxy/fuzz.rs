//! Fuzz target for the proxy's request parser: what must hold for any input. See docs/testing.md.
#![allow(clippy::unwrap_used)]

use std::io::{BufRead, BufReader, Cursor};

use super::http::{Head, write_request};
use crate::Request;

pub const SEEDS: &[&[u8]] = &[
    b"GET http://a.example/p?q=1#f HTTP/1.1\r\nHost: b.example\r\nAccept: */*\r\n\r\n",
    b"POST /up HTTP/1.1\r\nHost: a.example:8080\r\nContent-Length: 2\r\n\r\nhi",
    b"PUT /up HTTP/1.1\r\nHost: [::1]\r\nTransfer-Encoding: chunked\r\nContent-Length: 9\r\n\r\n2\r\nhi\r\n0\r\n\r\n",
];

/// The host must read the request that was judged, and no second one.
pub fn check(input: &[u8]) {
    for tunnel in [None, Some("tunnel.example")] {
        let Some((judged, _)) = read(input, "https", tunnel) else {
            continue;
        };
        let mut sent = Vec::new();
        write_request(&mut sent, &judged, false).unwrap();
        let Some((heard, is_all)) = read(&sent, judged.url.scheme(), None) else {
            // The proxy's own headers can take a request past the limit.
            assert!(judged.headers.len() > 100, "{judged:?}");
            continue;
        };
        assert_eq!(format!("{heard:?}"), format!("{judged:?}"));
        assert!(is_all);
    }
}

fn read(bytes: &[u8], scheme: &str, tunnel: Option<&str>) -> Option<(Request, bool)> {
    let mut client = BufReader::new(Cursor::new(bytes.to_vec()));
    let head = Head::read(&mut client).ok()?;
    let mut request = head.request(scheme, tunnel).ok()?;
    request.body = head.read_body(&mut client, |size| size < 1 << 20).ok()??;
    Some((request, client.fill_buf().ok()?.is_empty()))
}

#[test]
fn the_proxy_holds_for_each_seed() {
    SEEDS.iter().for_each(|seed| check(seed));
}
