//! What may leave the sandbox, and who is asked.

mod address;
mod credential;
mod host;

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
    pub credentials: Vec<Credential>,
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
        self.allow.iter().chain(&self.download).chain(bound)
    }

    /// The entry that lets `request` out, if any. One that names the host is preferred to `*`.
    pub fn entry_for(&self, request: &Request) -> Option<&HostPattern> {
        let bound = self
            .credentials
            .iter()
            .filter(|credential| credential.covers(request));
        let downloads = self.download.iter().filter(|_| request.only_fetches());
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

/// The caller's say in what the sandbox does.
pub trait Gate: Send + Sync {
    /// Judges a request that the profile lets out, before its host is looked up. An error is shown to the command.
    fn admit(&self, request: &Request, host: &HostPattern) -> Result<Receipt, String>;

    /// Hears of a request that the profile itself refuses.
    fn refused(&self, request: &Request, reason: &str);

    /// Hears, before the command starts, that Landlock stands in for bubblewrap, and why.
    fn fell_back(&self, reason: &str);
}

/// Called once with what became of an admitted request. If it fails, the answer is withheld.
pub type Receipt = Box<dyn FnOnce(Delivery) -> Result<(), String>>;

/// What became of an admitted request.
#[derive(Debug)]
pub enum Delivery {
    /// The host answered with this status.
    Answered(u16),
    NotSent,
    /// The request may have arrived, but no answer came.
    Unknown,
}
