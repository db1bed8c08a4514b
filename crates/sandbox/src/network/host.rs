//! An entry of a host allowlist.

use std::net::IpAddr;
use std::str::FromStr;

use url::{Host, Url};

use super::{AddressClass, classify};

/// `api.example`, `*.corp.example` or `*`, with an optional port. With none, it means ports 80 and 443.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostPattern {
    name: Name,
    port: Option<u16>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Name {
    Exact(Host),
    /// Any subdomain of this suffix, which includes the leading dot.
    Under(String),
    Any,
    /// Any host, on any port.
    Everywhere,
}

impl HostPattern {
    pub const EVERYWHERE: Self = Self {
        name: Name::Everywhere,
        port: None,
    };

    pub fn of(url: &Url) -> Option<Self> {
        Some(Self {
            name: Name::Exact(url.host()?.to_owned()),
            port: url.port_or_known_default(),
        })
    }

    pub fn matches(&self, url: &Url) -> bool {
        let name = match (&self.name, url.host()) {
            (Name::Exact(wanted), Some(host)) => *wanted == host.to_owned(),
            (Name::Under(suffix), Some(Host::Domain(domain))) => domain.ends_with(suffix),
            (Name::Any, Some(_)) => true,
            (Name::Everywhere, Some(_)) => return true,
            _ => false,
        };
        name && url
            .port_or_known_default()
            .is_some_and(|port| self.ports().contains(&port))
    }

    /// Whether this is `*`, which says nothing about who is trusted.
    pub fn is_any(&self) -> bool {
        matches!(self.name, Name::Any | Name::Everywhere)
    }

    /// Whether a host that matched may be reached at the address that it resolved to.
    pub fn may_resolve_to(&self, address: IpAddr, private_addresses: bool) -> bool {
        match classify(address) {
            AddressClass::Public => true,
            AddressClass::Private => private_addresses || self.literal() == Some(address),
            AddressClass::Loopback => self.is_loopback(),
            AddressClass::Reserved => false,
        }
    }

    /// Whether this names the machine itself, as `localhost` or by address.
    pub fn is_loopback(&self) -> bool {
        matches!(&self.name, Name::Exact(Host::Domain(name)) if name == "localhost")
            || self.literal().is_some_and(|address| address.is_loopback())
    }

    pub fn ports(&self) -> Vec<u16> {
        self.port.map_or(vec![80, 443], |port| vec![port])
    }

    fn literal(&self) -> Option<IpAddr> {
        match self.name {
            Name::Exact(Host::Ipv4(address)) => Some(address.into()),
            Name::Exact(Host::Ipv6(address)) => Some(address.into()),
            _ => None,
        }
    }
}

impl FromStr for HostPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let invalid = || {
            format!(
                "`{text}` is not a host; write it as `api.example`, `*.example` or `localhost:8080`"
            )
        };
        let (name, port) = match text.rsplit_once(':') {
            Some((name, port)) if !text.ends_with(']') => {
                (name, Some(port.parse().map_err(|_| invalid())?))
            }
            _ => (text, None),
        };
        let host = |name: &str| {
            Host::parse(name)
                .ok()
                .filter(|_| !name.contains('*'))
                .ok_or_else(invalid)
        };
        let name = match name.strip_prefix("*.") {
            _ if name == "*" => Name::Any,
            Some(parent) => Name::Under(format!(".{}", host(parent)?)),
            None => Name::Exact(host(name)?),
        };
        Ok(Self { name, port })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pattern(text: &str) -> HostPattern {
        text.parse().unwrap()
    }

    #[test]
    fn a_pattern_matches_whole_labels_and_its_ports() {
        for (entry, url, want) in [
            ("API.example", "https://api.EXAMPLE/x", true),
            ("api.example", "https://api.example:8443/", false),
            ("api.example:8443", "https://api.example:8443/", true),
            ("api.example", "https://api.example.evil.example/", false),
            ("api.example", "https://api.example@evil.example/", false),
            ("*.corp.example", "http://a.b.corp.example/", true),
            ("*.corp.example", "http://corp.example/", false),
            ("*.corp.example", "http://evilcorp.example/", false),
            ("[::1]:81", "http://[::1]:81/", true),
            ("*", "https://any.example/", true),
        ] {
            assert_eq!(
                pattern(entry).matches(&url.parse().unwrap()),
                want,
                "{entry} {url}"
            );
        }
    }

    #[test]
    fn only_a_named_address_may_be_near() {
        for (entry, address, private, want) in [
            ("api.example", "93.184.216.34", false, true),
            ("api.example", "127.0.0.1", true, false),
            ("api.example", "10.0.0.1", false, false),
            ("api.example", "10.0.0.1", true, true),
            ("10.0.0.1", "10.0.0.1", false, true),
            ("localhost:81", "::1", false, true),
            ("*", "127.0.0.1", true, false),
            ("169.254.169.254", "169.254.169.254", true, false),
        ] {
            assert_eq!(
                pattern(entry).may_resolve_to(address.parse().unwrap(), private),
                want,
                "{entry} {address}"
            );
        }
    }

    #[test]
    fn what_is_not_a_host_is_refused() {
        for text in [
            "",
            "https://api.example",
            "api.example/v1",
            "a*.example",
            "api.example:http",
            "*.",
        ] {
            assert!(text.parse::<HostPattern>().is_err(), "{text}");
        }
    }
}
