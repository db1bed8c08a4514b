//! The certificates that a remote server may show.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, OtherError, RootCertStore,
    SignatureScheme,
};

/// Trusts the system's roots, or those of `SSL_CERT_FILE`, and those of `NODE_EXTRA_CA_CERTS`, as the
/// client did that called the server before. `None` if there are none.
pub(super) fn client_config() -> Option<ClientConfig> {
    let mut trusted = rustls_native_certs::load_native_certs().certs;
    let extra = std::env::var_os("NODE_EXTRA_CA_CERTS");
    let extra = extra.and_then(|file| CertificateDer::pem_file_iter(file).ok());
    trusted.extend(extra.into_iter().flatten().map_while(Result::ok));
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(trusted.iter().cloned());
    let provider = CryptoProvider::get_default()?;
    let chains = WebPkiServerVerifier::builder_with_provider(roots.into(), Arc::clone(provider));
    let chains = chains.build().ok()?;
    let config = ClientConfig::builder_with_provider(Arc::clone(provider));
    let config = config.with_safe_default_protocol_versions().ok()?;
    let mut config = (config.dangerous())
        .with_custom_certificate_verifier(Arc::new(Verifier { chains, trusted }))
        .with_no_client_auth();
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Some(config)
}

/// `openssl req -x509` marks a self-signed certificate as an authority's, which rustls refuses from a
/// server. This accepts one that is itself trusted, byte for byte.
#[derive(Debug)]
struct Verifier {
    chains: Arc<WebPkiServerVerifier>,
    trusted: Vec<CertificateDer<'static>>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self
            .chains
            .verify_server_cert(shown, intermediates, name, ocsp, now)
        {
            // The dates are checked before this fault is found, and the name after.
            Err(Error::InvalidCertificate(CertificateError::Other(OtherError(fault))))
                if matches!(fault.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity))
                    && self.trusted.iter().any(|it| it == shown) =>
            {
                verify_server_name(&ParsedCertificate::try_from(shown)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            verified => verified,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains
            .verify_tls12_signature(message, shown, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains
            .verify_tls13_signature(message, shown, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}
