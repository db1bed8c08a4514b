//! Where on the network a link points, as far as its text tells.

use std::net::Ipv4Addr;

use url::{Host, Url};

use super::link::Link;

/// Endings that only a local name server answers for.
const LOCAL_DOMAINS: &[&str] = &[
    "arpa",
    "corp",
    "home",
    "internal",
    "intranet",
    "lan",
    "local",
    "localdomain",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Network {
    Public,
    Private,
    ThisMachine,
    /// Not a web page: a file, say, or a cloud's metadata service, which holds the machine's keys.
    Barred,
}

impl Network {
    pub fn of(link: &str) -> Self {
        Link::parse(link).map_or(Self::Barred, |link| Self::of_url(&link.url))
    }

    pub fn of_url(url: &Url) -> Self {
        match url
            .host()
            .filter(|_| matches!(url.scheme(), "http" | "https"))
        {
            Some(Host::Domain(name)) => Self::of_name(name.trim_end_matches('.')),
            Some(Host::Ipv4(address)) => Self::of_address(address),
            Some(Host::Ipv6(address)) if address.is_loopback() => Self::ThisMachine,
            // Several ranges of IPv6 hold an IPv4 address, and no public page is linked this way.
            Some(Host::Ipv6(_)) | None => Self::Barred,
        }
    }

    fn of_name(name: &str) -> Self {
        let ending = name.rsplit('.').next().unwrap_or(name);
        match name.split('.').next() {
            Some("metadata") => Self::Barred,
            Some("localhost") => Self::ThisMachine,
            _ if ending == "localhost" => Self::ThisMachine,
            _ if ending == name || LOCAL_DOMAINS.contains(&ending) => Self::Private,
            _ => Self::Public,
        }
    }

    fn of_address(address: Ipv4Addr) -> Self {
        match address.octets() {
            [169, 254, ..] => Self::Barred,
            [0 | 127, ..] => Self::ThisMachine,
            [100, 64..128, ..] | [192, 0, 0, _] | [198, 18 | 19, ..] | [224..=255, ..] => {
                Self::Private
            }
            _ if address.is_private() => Self::Private,
            _ => Self::Public,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_is_placed_however_it_is_written() {
        for (want, hosts) in [
            (Network::Public, "docs.example 192.0.2.1:8080"),
            (
                Network::Private,
                "wiki nas.local. 10.0.0.1 172.16.0.1 100.64.0.1",
            ),
            (
                Network::ThisMachine,
                "LOCALHOST.:80 a.localhost 127.1 0 2130706433 [::1]",
            ),
            (
                Network::Barred,
                "169.254.0.1 metadata.example [::ffff:127.0.0.1]",
            ),
        ] {
            for host in hosts.split(' ') {
                assert_eq!(Network::of(&format!("http://{host}/a")), want, "{host}");
            }
        }
        assert_eq!(Network::of("file:///a"), Network::Barred);
    }
}
