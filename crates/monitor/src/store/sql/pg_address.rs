//! Where the server is, and how it is trusted. No message made here quotes the URL's password.

use std::net::IpAddr;
use std::sync::Arc;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode, TargetSessionAttrs};

use super::pg_link::LONGEST_CONNECT;
use super::pg_tls::Tls;
use crate::Error;

/// A shorter password is likely to be a word, and is masked only where it stands in a URL.
const SHORTEST_MASKED_ALONE: usize = 12;

#[derive(Clone)]
pub(crate) struct Address {
    pub config: Config,
    pub tls: Tls,
    /// The forms in which the password may appear, for masking.
    pub credentials: Vec<String>,
}

impl Address {
    pub fn parse(url: &str) -> Result<Self, Error> {
        let url = url.trim_start_matches('\u{feff}').trim();
        let (plain, mode, roots) = split_off_tls(url);
        let has_scheme = url.starts_with("postgres://") || url.starts_with("postgresql://");
        let mut config: Config = plain
            .parse()
            .ok()
            .filter(|_| has_scheme)
            .ok_or_else(malformed)?;
        let hosts = config.get_hosts();
        if hosts.is_empty() || hosts.iter().any(|host| name(host).contains('@')) {
            return Err(malformed());
        }
        let is_local =
            hosts.iter().all(is_local) && config.get_hostaddrs().iter().all(IpAddr::is_loopback);
        let encrypts = match mode.as_deref() {
            Some("disable") => false,
            None | Some("allow" | "prefer") => !is_local || roots.is_some(),
            Some("require" | "verify-ca" | "verify-full") => true,
            Some(_) => return Err(invalid("`sslmode` is `verify-full` or `disable`")),
        };
        config.ssl_mode(if encrypts {
            SslMode::Require
        } else {
            SslMode::Disable
        });
        // Require the primary: a lagging standby could return an approval that has already been spent.
        config.target_session_attrs(TargetSessionAttrs::ReadWrite);
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(LONGEST_CONNECT / 2);
        }
        if config.get_application_name().is_none() {
            config.application_name("sluicegate");
        }
        let roots = match encrypts {
            true => trusted(roots.as_deref())?,
            false => RootCertStore::empty(),
        };
        #[expect(deprecated, reason = "ring is the provider that the workspace builds")]
        let tls =
            ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()))
                .with_safe_default_protocol_versions()
                .map_err(invalid)?
                .with_root_certificates(roots)
                .with_no_client_auth();
        Ok(Self {
            credentials: credentials(url, &config),
            tls: Tls(Arc::new(tls).into()),
            config,
        })
    }
}

/// The driver knows neither `sslrootcert` nor the modes that verify.
fn split_off_tls(url: &str) -> (String, Option<String>, Option<String>) {
    let (mut mode, mut roots) = (None, None);
    let Some((start, query)) = url.rsplit_once('?') else {
        return (url.to_owned(), mode, roots);
    };
    let mut kept = Vec::new();
    for pair in query.split('&') {
        let decoded = |value| {
            Some(
                percent_encoding::percent_decode_str(value)
                    .decode_utf8_lossy()
                    .into(),
            )
        };
        match pair.split_once('=') {
            Some(("sslmode", value)) => mode = decoded(value),
            Some(("sslrootcert", value)) => roots = decoded(value),
            _ => kept.push(pair),
        }
    }
    (format!("{start}?{}", kept.join("&")), mode, roots)
}

fn trusted(file: Option<&str>) -> Result<RootCertStore, Error> {
    let certificates = match file.filter(|file| *file != "system") {
        Some(file) => CertificateDer::pem_file_iter(file)
            .and_then(Iterator::collect)
            .map_err(|error| invalid(format!("cannot read `sslrootcert` {file}: {error}")))?,
        None => rustls_native_certs::load_native_certs().certs,
    };
    let mut roots = RootCertStore::empty();
    match roots.add_parsable_certificates(certificates) {
        (0, _) => Err(invalid(
            "no certificate is trusted; name a PEM file of the server's authority in `sslrootcert`",
        )),
        _ => Ok(roots),
    }
}

fn credentials(url: &str, config: &Config) -> Vec<String> {
    let Some(password) = config
        .get_password()
        .filter(|password| !password.is_empty())
    else {
        return Vec::new();
    };
    let password = String::from_utf8_lossy(password).into_owned();
    let mut spellings = vec![url.to_owned(), format!(":{password}@")];
    spellings.extend((password.len() >= SHORTEST_MASKED_ALONE).then_some(password));
    spellings
}

fn name(host: &Host) -> &str {
    match host {
        Host::Tcp(name) => name,
        #[cfg(unix)]
        Host::Unix(_) => "localhost",
    }
}

fn is_local(host: &Host) -> bool {
    name(host) == "localhost" || name(host).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

fn malformed() -> Error {
    invalid(
        "write it as postgres://USER:PASSWORD@HOST:PORT/DATABASE, with `@` in a password as %40; docs/replicas.md lists the options",
    )
}

fn invalid(remedy: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("the database URL cannot be used: {remedy}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_machine_is_reached_in_the_clear_unless_the_url_says_so() {
        for (url, mode) in [
            ("postgres://u@localhost/d", SslMode::Disable),
            ("postgresql://u@[::1]:5/d?sslmode=prefer", SslMode::Disable),
            ("postgres://u@127.0.0.1/d?sslmode=require", SslMode::Require),
            ("postgres://u@db.example/d", SslMode::Require),
            (
                "postgres://u@localhost,db.example/d?sslmode=prefer",
                SslMode::Require,
            ),
            (
                "\u{feff}postgres://u:a?b@db.example/d?sslmode=disable\r\n",
                SslMode::Disable,
            ),
        ] {
            assert_eq!(
                Address::parse(url).unwrap().config.get_ssl_mode(),
                mode,
                "{url}"
            );
        }
    }

    #[test]
    fn a_bad_url_is_refused_without_quoting_its_password() {
        for url in [
            "mysql://u:hunter22@db.example/d",
            "host=db.example password=hunter22",
            "postgres://u:x@hunter22@db.example/d",
            "postgres://u:hunter22@db.example:port/d",
            "postgres://u:hunter22@db.example/d?sslmode=maybe",
            "postgres://u:hunter22@/d",
        ] {
            let error = Address::parse(url).err().unwrap().to_string();
            assert!(!error.contains("hunter22"), "{error}");
        }
    }
}
