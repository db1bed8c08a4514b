//! Streamable HTTP: what the endpoint for clients and remote servers have in common.

pub(crate) mod events;
pub(crate) mod headers;
#[cfg(target_os = "linux")]
mod trust;

use std::error::Error as _;
use std::net::IpAddr;

use reqwest::{ClientBuilder, Url};
use rustls::CertificateError;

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
        return builder.tls_certs_only([]);
    }
    #[cfg(target_os = "linux")]
    if let Some(config) = trust::client_config() {
        return builder.tls_backend_preconfigured(config);
    }
    builder
}

pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

/// The root cause, without the URL, which may hold a secret.
pub fn why_failed(error: reqwest::Error) -> String {
    if let Some(fault) = certificate_fault(&error) {
        return fault.to_owned();
    }
    let error = error.without_url();
    let root = std::iter::successors(error.source(), |cause| (*cause).source()).last();
    root.map_or_else(|| error.to_string(), ToString::to_string)
}

/// What is wrong with the server's certificate, if that is the cause. It quotes nothing that the server chose.
pub(crate) fn certificate_fault(error: &reqwest::Error) -> Option<&'static str> {
    use CertificateError as Fault;
    let mut cause = error.source()?;
    let fault = loop {
        if let Some(rustls::Error::InvalidCertificate(fault)) = cause.downcast_ref() {
            break fault;
        }
        // The `source` of an I/O error skips the error that it holds.
        cause = match cause.downcast_ref::<std::io::Error>() {
            Some(wrapper) => wrapper.get_ref()?,
            None => cause.source()?,
        };
    };
    Some(match fault {
        Fault::Expired
        | Fault::ExpiredContext { .. }
        | Fault::NotValidYet
        | Fault::NotValidYetContext { .. } => {
            "its certificate has expired or is not valid yet; have it renewed, or check this machine's clock"
        }
        Fault::NotValidForName | Fault::NotValidForNameContext { .. } => {
            "its certificate is not for this host; use a name that the certificate lists under `subjectAltName`"
        }
        _ if cfg!(target_os = "linux") => {
            "its certificate is not trusted; add that certificate, or its authority's, to the file that `SSL_CERT_FILE` names"
        }
        _ => {
            "its certificate is not trusted; add that certificate, or its authority's, to the system's roots"
        }
    })
}
