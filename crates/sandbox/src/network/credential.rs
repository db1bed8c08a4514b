//! A secret that the proxy adds to the requests that it is bound to.

use std::time::Duration;

use url::Url;

use super::{HostPattern, Request};

/// The command finds a placeholder in `variable`. Where it puts that in `header` of a bound request, the proxy
/// puts the secret.
#[derive(Clone)]
pub struct Credential {
    pub variable: String,
    pub header: String,
    pub source: Source,
    prefix: Url,
    host: HostPattern,
    methods: Vec<String>,
}

/// Where a secret comes from.
#[derive(Clone)]
pub enum Source {
    /// A variable of the caller's environment.
    Variable(String),
    /// The output of a command, run outside the sandbox when first needed and again after `lifetime`.
    Command {
        argv: Vec<String>,
        lifetime: Duration,
    },
}

impl Credential {
    /// Binds a secret to `methods` on the scheme, host, port and path prefix of `url`.
    pub fn new(
        variable: &str,
        header: &str,
        source: Source,
        url: &str,
        methods: &[String],
    ) -> Result<Self, String> {
        let prefix = Url::parse(url).map_err(|error| format!("`{url}` is not a URL: {error}"))?;
        let host = HostPattern::of(&prefix).ok_or_else(|| format!("`{url}` has no host"))?;
        if !(prefix.scheme() == "https" || prefix.scheme() == "http" && host.is_loopback()) {
            return Err(format!(
                "`{url}` would carry a credential in the clear; use https"
            ));
        }
        if prefix.query().is_some() || url.contains('*') {
            return Err(format!(
                "`{url}` must be a host and a path prefix, with no query or `*`"
            ));
        }
        Ok(Self {
            variable: variable.to_owned(),
            header: header.to_ascii_lowercase(),
            source,
            prefix,
            host,
            methods: methods
                .iter()
                .map(|method| method.to_ascii_uppercase())
                .collect(),
        })
    }

    pub(super) fn host(&self) -> &HostPattern {
        &self.host
    }

    /// Whether `request` is one that the secret is bound to.
    pub fn covers(&self, request: &Request) -> bool {
        let path = request.url.path();
        let below = path.strip_prefix(self.prefix.path().trim_end_matches('/'));
        request.url.origin() == self.prefix.origin()
            && self.methods.contains(&request.method)
            && below
                .is_some_and(|rest| (rest.is_empty() || rest.starts_with('/')) && !may_climb(rest))
            && !request
                .headers
                .iter()
                .any(|(name, _)| REROUTING_HEADERS.contains(&name.as_str()))
    }
}

/// Headers with which some servers replace the method or the path.
const REROUTING_HEADERS: [&str; 5] = [
    "x-http-method-override",
    "x-http-method",
    "x-method-override",
    "x-original-url",
    "x-rewrite-url",
];

/// Whether a server might read `path` as climbing out of the prefix. Plain `..` segments are gone by now, but servers
/// differ in what else they treat as one.
fn may_climb(path: &str) -> bool {
    let path = path.to_ascii_lowercase().replace("%2e", ".");
    path.contains("%25") || path.contains("..") && ["%", ";"].iter().any(|mark| path.contains(mark))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bound(url: &str) -> Result<Credential, String> {
        Credential::new(
            "TOKEN",
            "Authorization",
            Source::Variable("REAL".into()),
            url,
            &["get".into()],
        )
    }

    #[test]
    fn a_credential_covers_only_its_origin_methods_and_prefix() {
        let credential = bound("https://api.example/repos/acme/").unwrap();
        for (method, url, want) in [
            ("GET", "https://api.example/repos/acme", true),
            (
                "GET",
                "https://api.example/repos/acme/compare/a...b?page=2",
                true,
            ),
            ("GET", "https://api.example/repos/acme/a%2Fb", true),
            ("POST", "https://api.example/repos/acme/x", false),
            ("GET", "http://api.example/repos/acme/x", false),
            ("GET", "https://api.example:8443/repos/acme/x", false),
            ("GET", "https://other.example/repos/acme/x", false),
            ("GET", "https://api.example/repos/acme-evil", false),
            ("GET", "https://api.example/repos/acme/%2e%2e/evil", false),
            ("GET", "https://api.example/repos/acme/..%2Fevil", false),
            ("GET", "https://api.example/repos/acme/..;/evil", false),
            (
                "GET",
                "https://api.example/repos/acme/%252e%252e/evil",
                false,
            ),
        ] {
            let request = Request {
                method: method.into(),
                url: url.parse().unwrap(),
                headers: vec![],
                body: vec![],
            };
            assert_eq!(credential.covers(&request), want, "{method} {url}");
        }
    }

    #[test]
    fn a_credential_never_travels_in_the_clear() {
        assert!(bound("http://api.example/").is_err());
        assert!(bound("http://localhost:8080/").is_ok());
    }
}
