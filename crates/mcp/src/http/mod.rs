//! Streamable HTTP: what the endpoint for clients and remote servers have in common.

pub(crate) mod events;
pub(crate) mod headers;

use std::error::Error as _;
use std::net::IpAddr;

use reqwest::{ClientBuilder, Url};

/// A client for `url` that repeats no request and follows no redirect, so that effects happen once
/// and credentials go nowhere else.
pub fn http_client(url: &Url) -> ClientBuilder {
    #[expect(deprecated, reason = "ring is the provider that the workspace builds")]
    rustls::crypto::ring::default_provider()
        .install_default()
        .ok();
    let mut builder = reqwest::Client::builder()
        .user_agent(concat!("sluicegate/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never());
    if is_loopback(url) {
        builder = builder.no_proxy();
    }
    if url.scheme() == "http" {
        // Reading the system's certificates is most of the cost of a client.
        builder = builder.tls_certs_only([]);
    }
    builder
}

pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

/// The root cause, without the URL, which may hold a secret.
pub fn why_failed(error: reqwest::Error) -> String {
    let error = error.without_url();
    let root = std::iter::successors(error.source(), |cause| (*cause).source()).last();
    root.map_or_else(|| error.to_string(), ToString::to_string)
}
