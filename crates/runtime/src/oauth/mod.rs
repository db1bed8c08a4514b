//! Sluicegate as a client of authorization servers.

mod discovery;
mod flow;
mod tokens;

use std::time::Duration;

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use reqwest::header::ACCEPT;
use reqwest::{Method, RequestBuilder};
use serde::de::DeserializeOwned;
use sluicegate_mcp::{http_client, is_loopback, json, why_failed};
use url::Url;

pub use discovery::{Issuer, Resource};
pub use flow::{Attempt, Client};
pub use tokens::{Saved, TokenStore};

const TIMEOUT: Duration = Duration::from_secs(10);
const LARGEST_DOCUMENT: usize = 1 << 20;

pub fn request(method: Method, url: &Url) -> Result<RequestBuilder> {
    ensure!(
        url.scheme() == "https" || (url.scheme() == "http" && is_loopback(url)),
        "{} is neither an https:// address nor one of this machine, so tokens would not be safe there",
        origin(url)
    );
    let client = http_client(url).timeout(TIMEOUT).build();
    let client = client.map_err(|cause| anyhow!("cannot set up TLS: {}", why_failed(cause)))?;
    Ok(client
        .request(method, url.clone())
        .header(ACCEPT, "application/json"))
}

/// Sends the request and parses its JSON reply. An error quotes only the OAuth error code, since
/// the rest could hold a token.
pub async fn document<T: DeserializeOwned>(request: RequestBuilder) -> Result<T> {
    let (client, request) = request.build_split();
    let request = request.map_err(|cause| anyhow!(why_failed(cause)))?;
    let place = format!("{}{}", origin(request.url()), request.url().path());
    let failed = |cause| anyhow!("cannot reach {place}: {}", why_failed(cause));
    let mut response = client.execute(request).await.map_err(failed)?;
    let mut body = Vec::new();
    while let Some(bytes) = response.chunk().await.map_err(failed)? {
        body.extend_from_slice(&bytes);
        ensure!(
            body.len() <= LARGEST_DOCUMENT,
            "{place} answered with more than 1 MiB"
        );
    }
    let (status, value) = (response.status(), json::parse(&body));
    if let Some(code) = value
        .as_ref()
        .ok()
        .and_then(|value| value["error"].as_str())
    {
        bail!("{place} refused: {code:.64}");
    }
    ensure!(status.is_success(), "{place} answered {status}");
    // Serde's own message could quote a token.
    let read = value
        .ok()
        .and_then(|value| serde_json::from_value(value).ok());
    read.with_context(|| {
        format!("{place} answered with something other than the OAuth document that belongs there")
    })
}

pub async fn fetch<T: DeserializeOwned>(url: &Url) -> Result<T> {
    document(request(Method::GET, url)?).await
}

pub fn origin(url: &Url) -> String {
    url.origin().ascii_serialization()
}
