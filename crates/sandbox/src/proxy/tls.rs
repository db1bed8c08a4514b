//! TLS on both sides of the proxy. The authority's key is made for one run and never leaves this process.

use std::collections::hash_map::{Entry, HashMap};
use std::io;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{PrivateKeyDer, ServerName};
use rustls::{ClientConfig, ClientConnection, RootCertStore, ServerConfig, ServerConnection};
use url::Url;

const MOST_HOSTS: usize = 1024;

/// Trusts what this machine trusts, or what `SSL_CERT_FILE` names.
static CLIENT: LazyLock<Result<Arc<ClientConfig>, rustls::Error>> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    let builder =
        ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
    Ok(Arc::new(
        builder.with_root_certificates(roots).with_no_client_auth(),
    ))
});

pub struct Authority {
    pub pem: String,
    issuer: Issuer<'static, KeyPair>,
    /// A browser that has accepted a host's certificate expects the same one on its next connection.
    issued: Mutex<HashMap<String, Arc<ServerConfig>>>,
}

impl Authority {
    pub fn new() -> Result<Self, rcgen::Error> {
        let mut params = CertificateParams::default();
        params
            .distinguished_name
            .push(DnType::CommonName, "Sluicegate sandbox proxy");
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let key = KeyPair::generate()?;
        Ok(Self {
            pem: params.self_signed(&key)?.pem(),
            issuer: Issuer::new(params, key),
            issued: Mutex::default(),
        })
    }

    /// A TLS server connection with a certificate for the host of `url`, or for localhost if there is no URL.
    pub fn answer_as(&self, url: Option<&Url>) -> io::Result<ServerConnection> {
        let names = url.map_or(vec!["localhost", "127.0.0.1", "::1"], |url| {
            vec![host_of(url)]
        });
        let mut issued = self.issued.lock().unwrap_or_else(PoisonError::into_inner);
        if issued.len() >= MOST_HOSTS {
            issued.clear();
        }
        let config = match issued.entry(names.join(" ")) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(Arc::new(self.issue(&names)?)),
        };
        ServerConnection::new(Arc::clone(config)).map_err(io::Error::other)
    }

    fn issue(&self, names: &[&str]) -> io::Result<ServerConfig> {
        let certify = || {
            let mut params =
                CertificateParams::new(names.iter().map(|&name| name.into()).collect::<Vec<_>>())?;
            params.use_authority_key_identifier_extension = true;
            params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
            let key = KeyPair::generate()?;
            Ok::<_, rcgen::Error>((params.signed_by(&key, &self.issuer)?, key))
        };
        let (certificate, key) = certify().map_err(io::Error::other)?;
        let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
        let config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .and_then(|builder| {
                builder
                    .with_no_client_auth()
                    .with_single_cert(vec![certificate.into()], key)
            });
        config.map_err(io::Error::other)
    }
}

pub fn client_for(url: &Url) -> io::Result<ClientConnection> {
    let name = ServerName::try_from(host_of(url).to_owned()).map_err(io::Error::other)?;
    CLIENT
        .clone()
        .and_then(|config| ClientConnection::new(config, name))
        .map_err(io::Error::other)
}

fn host_of(url: &Url) -> &str {
    url.host_str().unwrap_or_default().trim_matches(['[', ']'])
}

#[allow(
    deprecated,
    reason = "ring has no post-quantum key exchange, but is far quicker to build"
)]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}
