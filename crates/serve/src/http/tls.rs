//! HTTPS, with a certificate that is read again when its files change.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use anyhow::Context as _;
use rustls::ServerConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use sluicegate_runtime::lock;
use sluicegate_runtime::log::note;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

const LONGEST_HANDSHAKE: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct TlsOptions {
    /// Serve HTTPS with the certificate chain in this PEM file
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The PEM file of that certificate's private key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
}

#[derive(Clone)]
pub struct Tls(TlsAcceptor);

impl TlsOptions {
    pub fn load(self) -> anyhow::Result<Option<Tls>> {
        let (Some(chain), Some(key)) = (self.tls_cert, self.tls_key) else {
            return Ok(None);
        };
        #[expect(deprecated, reason = "ring is the provider that the workspace builds")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let files = Files {
            chain,
            key,
            provider: Arc::clone(&provider),
        };
        let held = Mutex::new((files.changed_at(), files.read()?));
        let mut config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(Certificate { files, held }));
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        Ok(Some(Tls(Arc::new(config).into())))
    }
}

impl Tls {
    /// `None` if the client does not complete a handshake in time.
    pub async fn open<S: AsyncRead + AsyncWrite + Unpin>(&self, stream: S) -> Option<TlsStream<S>> {
        let opened = tokio::time::timeout(LONGEST_HANDSHAKE, self.0.accept(stream)).await;
        opened.ok()?.ok()
    }
}

#[derive(Debug)]
struct Files {
    chain: PathBuf,
    key: PathBuf,
    provider: Arc<CryptoProvider>,
}

type ChangedAt = [Option<SystemTime>; 2];

impl Files {
    fn changed_at(&self) -> ChangedAt {
        [&self.chain, &self.key].map(|file| file.metadata().ok()?.modified().ok())
    }

    fn read(&self) -> anyhow::Result<Arc<CertifiedKey>> {
        let read = |file: &PathBuf| {
            let text = std::fs::read_to_string(file);
            let text =
                text.with_context(|| format!("cannot read {} as PEM text", file.display()))?;
            anyhow::Ok(text.trim_start_matches('\u{feff}').as_bytes().to_vec())
        };
        let (chain_name, key_name) = (self.chain.display(), self.key.display());
        let chain: Result<Vec<_>, _> =
            CertificateDer::pem_slice_iter(&read(&self.chain)?).collect();
        let chain = (chain.ok().filter(|chain| !chain.is_empty()))
            .with_context(|| format!("{chain_name} holds no PEM certificate; check --tls-cert"))?;
        // The parser's own message could quote the key.
        let key = PrivateKeyDer::from_pem_slice(&read(&self.key)?)
            .ok()
            .with_context(|| {
                format!("{key_name} holds no PEM private key without a passphrase; check --tls-key")
            })?;
        let certified = CertifiedKey::from_der(chain, key, &self.provider);
        let certified = certified.with_context(|| {
            format!("the key in {key_name} does not fit the first certificate in {chain_name}")
        })?;
        Ok(Arc::new(certified))
    }
}

#[derive(Debug)]
struct Certificate {
    files: Files,
    held: Mutex<(ChangedAt, Arc<CertifiedKey>)>,
}

impl ResolvesServerCert for Certificate {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let (read_at, certified) = &mut *lock(&self.held);
        let changed_at = self.files.changed_at();
        if std::mem::replace(read_at, changed_at) != changed_at {
            match self.files.read() {
                Ok(renewed) => *certified = renewed,
                Err(error) => note(&format!("the old certificate stays in use: {error:#}")),
            }
        }
        Some(Arc::clone(certified))
    }
}
