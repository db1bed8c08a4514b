//! What may leave the sandbox.

mod address;
mod credential;
mod host;

use std::net::SocketAddr;

use url::Url;

pub use address::{AddressClass, classify};
pub use credential::{Credential, Source};
pub use host::HostPattern;

/// Where the proxy may go. With no hosts and no credentials there is no proxy, and no network.
#[derive(Clone, Default)]
pub struct Network {
    /// Hosts that take any request.
    pub allow: Vec<HostPattern>,
    /// Hosts that take only `GET` and `HEAD` with no body.
    pub download: Vec<HostPattern>,
    /// Package registries, limited like `download`. Since the user's settings name them, they may be at private
    /// addresses.
    pub registries: Vec<HostPattern>,
    pub credentials: Vec<Credential>,
    /// Loopback ports that `*` covers. Others must be named by a host's entry.
    pub web_ports: Vec<u16>,
    /// Loopback ports that are reached directly, by any protocol.
    pub open_ports: Vec<u16>,
    /// Ports on this machine's loopback that are forwarded to the command's own server, once it binds them.
    pub served_ports: Vec<u16>,
    /// Whether a host's name may resolve to a private address, such as 10.0.0.1.
    pub private_addresses: bool,
    /// The most bytes of URLs, headers and bodies that one run may send.
    pub upload: u64,
}

impl Network {
    /// Whether nothing may leave.
    pub fn is_closed(&self) -> bool {
        self.hosts().next().is_none()
    }

    /// Every host that some request may reach.
    pub fn hosts(&self) -> impl Iterator<Item = &HostPattern> {
        let bound = self.credentials.iter().map(Credential::host);
        self.allow.iter().chain(self.downloads()).chain(bound)
    }

    fn downloads(&self) -> impl Iterator<Item = &HostPattern> {
        self.download.iter().chain(&self.registries)
    }

    /// Whether a request that `entry` lets out may go to the address that its host resolved to.
    pub fn may_reach(
        &self,
        entry: &HostPattern,
        url: &Url,
        address: SocketAddr,
        may_be_private: bool,
    ) -> bool {
        let ports = self.web_ports.iter().chain(&self.open_ports);
        let is_opened = HostPattern::of(url).is_some_and(|host| host.is_loopback())
            && classify(address.ip()) == AddressClass::Loopback
            && ports.copied().any(|port| port == address.port());
        let private = may_be_private || self.private_addresses || self.registries.contains(entry);
        is_opened || entry.may_resolve_to(address.ip(), private)
    }

    /// The entry that lets `request` out, if any. One that names the host is preferred to `*`.
    pub fn entry_for(&self, request: &Request) -> Option<&HostPattern> {
        let bound = self
            .credentials
            .iter()
            .filter(|credential| credential.covers(request));
        let downloads = self.downloads().filter(|_| request.only_fetches());
        let entries = bound
            .map(Credential::host)
            .chain(&self.allow)
            .chain(downloads);
        entries
            .filter(|host| host.matches(&request.url))
            .min_by_key(|host| host.is_any())
    }
}

/// A whole request, exactly as it would be sent but for credentials, which are still placeholders.
#[derive(Debug)]
pub struct Request {
    pub method: String,
    pub url: Url,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Request {
    /// Whether this is a `GET` or `HEAD` with no body.
    pub fn only_fetches(&self) -> bool {
        matches!(self.method.as_str(), "GET" | "HEAD") && self.body.is_empty()
    }
}
