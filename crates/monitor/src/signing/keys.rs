//! The state's Ed25519 key, and the tokens that it signs.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ed25519_dalek::pkcs8::{DecodePrivateKey, EncodePrivateKey, KeypairBytes};
use ed25519_dalek::{Signer as _, SigningKey, VerifyingKey};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::jwt::Jwt;
use crate::ids::new_id;
use crate::{Error, Store};

const KEY_FILE: &str = "signing.key";
/// The variable that names another key file, such as one that replicas share. That file is never created here.
const KEY_VARIABLE: &str = "SLUICEGATE_SIGNING_KEY_FILE";

/// The claims of one kind of token. Its `typ` keeps it from passing for another kind.
pub(crate) trait Claims: Serialize + DeserializeOwned {
    const TYPE: &'static str;
}

pub(crate) struct Signer(SigningKey);

/// The keys whose signatures are trusted. As JSON it is a JWK Set (RFC 7517).
#[derive(Clone, Debug)]
pub struct PublicKeys(Vec<VerifyingKey>);

impl Signer {
    pub fn sign<C: Claims>(&self, claims: &C) -> String {
        let header =
            json!({ "alg": "EdDSA", "typ": C::TYPE, "kid": key_id(&self.0.verifying_key()) });
        Jwt::encode(&header, &json!(claims), |signed| {
            self.0.sign(signed).to_vec()
        })
    }

    pub fn public(&self) -> PublicKeys {
        PublicKeys(vec![self.0.verifying_key()])
    }
}

impl PublicKeys {
    /// Reads what `sluicegate key` prints.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let set = serde_json::from_str(text.trim_start_matches('\u{feff}'));
        Self::from_json(&set.unwrap_or_default())
    }

    pub(crate) fn from_json(set: &Value) -> Result<Self, Error> {
        let read = |key: &Value| {
            let bytes = URL_SAFE_NO_PAD.decode(key["x"].as_str()?).ok()?;
            VerifyingKey::try_from(&bytes[..]).ok()
        };
        let listed = set["keys"].as_array().into_iter().flatten();
        let keys: Vec<_> = listed
            .filter(|key| key["crv"] == "Ed25519")
            .filter_map(read)
            .collect();
        if keys.is_empty() {
            return Err(Error::Invalid(
                "this is not a JWK Set with an Ed25519 key; use what `sluicegate key` prints"
                    .into(),
            ));
        }
        Ok(Self(keys))
    }

    pub fn to_json(&self) -> Value {
        let describe = |key: &VerifyingKey| {
            let x = URL_SAFE_NO_PAD.encode(key);
            json!({ "kty": "OKP", "crv": "Ed25519", "x": x, "kid": key_id(key), "alg": "EdDSA", "use": "sig" })
        };
        json!({ "keys": Vec::from_iter(self.0.iter().map(describe)) })
    }

    pub(crate) fn ids(&self) -> Vec<String> {
        self.0.iter().map(key_id).collect()
    }

    /// The token's claims, if it is of this kind and one of the keys signed it.
    pub(crate) fn open<C: Claims>(&self, token: &str) -> Option<C> {
        // Padding would give a token a second spelling.
        let jwt = Jwt::parse(token, |json| serde_json::from_slice(json).ok())
            .filter(|_| !token.contains('='))?;
        let is_signed = self
            .0
            .iter()
            .any(|key| jwt.is_signed_by_ed25519(key.as_bytes()));
        (is_signed && jwt.header["typ"] == C::TYPE)
            .then(|| serde_json::from_value(jwt.claims).ok())?
    }
}

/// The thumbprint of RFC 7638.
fn key_id(key: &VerifyingKey) -> String {
    let members = json!({ "crv": "Ed25519", "kty": "OKP", "x": URL_SAFE_NO_PAD.encode(key) });
    URL_SAFE_NO_PAD.encode(Sha256::digest(members.to_string()))
}

impl Store {
    /// The key that verifies signed grants, checkpoints and bundles. It is made on first use.
    pub fn public_keys(&self) -> Result<PublicKeys, Error> {
        Ok(self.signer()?.public())
    }

    pub(crate) fn signer(&self) -> Result<Signer, Error> {
        let path = self.folder().join(KEY_FILE);
        if named_key_file().is_none() && path.symlink_metadata().is_err() {
            create(&path).map_err(|error| {
                let path = path.display();
                Error::Store(format!(
                    "cannot create {path}: {error}; make the state folder writable"
                ))
            })?;
        }
        self.existing_signer()
    }

    /// Loads the key without creating one. For verifying, where a new key could only give a misleading answer.
    pub(crate) fn existing_signer(&self) -> Result<Signer, Error> {
        let path = named_key_file().unwrap_or_else(|| self.folder().join(KEY_FILE));
        let unusable = |cause: &dyn std::fmt::Display| {
            let path = path.display();
            Error::Store(format!(
                "cannot use the signing key {path}: {cause}; restore it from a backup"
            ))
        };
        let text = fs::read_to_string(&path).map_err(|error| unusable(&error))?;
        // `openssl genpkey -text` writes more after the key.
        let mut blocks = text
            .trim_start_matches('\u{feff}')
            .split_inclusive("-----END PRIVATE KEY-----");
        let key = SigningKey::from_pkcs8_pem(blocks.next().unwrap_or_default().trim());
        key.map(Signer)
            .map_err(|_| unusable(&"it is not an Ed25519 key in PKCS #8 PEM"))
    }
}

pub(crate) fn named_key_file() -> Option<std::path::PathBuf> {
    let named = std::env::var_os(KEY_VARIABLE).filter(|path| !path.is_empty());
    named.map(Into::into)
}

/// Creates the key file atomically. If processes race, they all end up with the winner's key.
fn create(path: &Path) -> std::io::Result<()> {
    let mut seed = [0; 32];
    getrandom::fill(&mut seed).map_err(|error| std::io::Error::other(error.to_string()))?;
    // With its public half the key would be in version 2 of PKCS #8, which few programs read.
    let key = KeypairBytes {
        secret_key: seed,
        public_key: None,
    };
    let pem = key
        .to_pkcs8_pem(Default::default())
        .map_err(|error| std::io::Error::other(error.to_string()))?;
    let draft = path.with_extension(new_id("new").map_err(std::io::Error::other)?);
    let mut private = fs::File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut private, 0o600);
    let mut file = private.write(true).create_new(true).open(&draft)?;
    let linked = file
        .write_all(pem.as_bytes())
        .and_then(|()| file.sync_all())
        .and_then(|()| fs::hard_link(&draft, path));
    fs::remove_file(&draft)?;
    match linked {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        other => other,
    }
}
