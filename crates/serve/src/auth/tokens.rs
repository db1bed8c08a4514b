//! Issues and checks the server's own bearer tokens.

use std::fs::File;
use std::io::{ErrorKind, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use sha2::{Digest, Sha256};
use sluicegate_monitor::Principal;

use crate::caller::Caller;

const SHORTEST_TOKEN: usize = 32;
const CLIENT_PREFIX: &str = "sgc_";

/// Holds only keyed digests of the tokens, and compares them in constant time.
pub struct Tokens {
    /// Keyed by the host's token, so that changing it also revokes every agent's and client's token.
    mac: Hmac<Sha256>,
    host: Vec<u8>,
    approver: Vec<u8>,
}

impl Tokens {
    /// Takes each token from the environment, else from its file in `state`, made if missing.
    pub fn load(state: &Path) -> Result<Self> {
        let host = load("SLUICEGATE_HOST_TOKEN", &state.join("host.token"))?;
        let approver = load("SLUICEGATE_APPROVER_TOKEN", &state.join("approver.token"))?;
        Self::new(&host, &approver)
    }

    fn new(host: &str, approver: &str) -> Result<Self> {
        ensure!(
            host != approver,
            "the host and approver tokens are the same, so the host could approve its own \
             calls; give each a token of its own"
        );
        let mac = Hmac::new_from_slice(&Sha256::digest(host))?;
        let digest = |token| {
            keyed(&mac, "token:", token)
                .finalize()
                .into_bytes()
                .to_vec()
        };
        Ok(Self {
            host: digest(host),
            approver: digest(approver),
            mac,
        })
    }

    /// Equal on two replicas exactly when they have the same host and approver tokens.
    pub fn fingerprint(&self) -> String {
        hex::encode([&self.host[..], &self.approver].concat())
    }

    /// A token that is good for this session and nothing else.
    pub fn for_agent(&self, session: &str, expires_at: Option<Timestamp>) -> String {
        let claim = match expires_at {
            Some(end) => format!("{session}.{}", end.as_millisecond()),
            None => session.to_owned(),
        };
        let tag = keyed(&self.mac, "agent:", &claim).finalize().into_bytes();
        format!("{claim}.{}", hex::encode(tag))
    }

    /// A token with which the MCP clients of `principal` reach `/mcp`. It states no roles.
    pub fn for_client(&self, principal: &Principal, expires_at: Timestamp) -> String {
        let Principal {
            user,
            tenant,
            agent,
            ..
        } = principal;
        let claim = serde_json::json!([user, tenant, agent, expires_at]).to_string();
        let claim = BASE64_URL_SAFE_NO_PAD.encode(claim);
        let tag = keyed(&self.mac, "client:", &claim).finalize().into_bytes();
        format!("{CLIENT_PREFIX}{claim}.{}", hex::encode(tag))
    }

    fn client(&self, token: &str) -> Option<Caller> {
        let (claim, tag) = token.strip_prefix(CLIENT_PREFIX)?.split_once('.')?;
        let mac = keyed(&self.mac, "client:", claim);
        mac.verify_slice(&hex::decode(tag).ok()?).ok()?;
        let claim = BASE64_URL_SAFE_NO_PAD.decode(claim).ok()?;
        let (user, tenant, agent, expires_at): (String, _, String, _) =
            serde_json::from_slice(&claim).ok()?;
        let principal = Principal {
            tenant,
            ..Principal::new(user, agent)
        };
        Some(Caller::Client {
            principal,
            expires_at,
        })
    }

    pub fn identify(&self, token: &str) -> Option<Caller> {
        if let Some(client) = self.client(token) {
            return Some(client);
        }
        let is = |purpose, text, tag| keyed(&self.mac, purpose, text).verify_slice(tag).is_ok();
        if is("token:", token, &self.host) {
            return Some(Caller::Host);
        }
        if is("token:", token, &self.approver) {
            return Some(Caller::Approver);
        }
        let (claim, tag) = token.rsplit_once('.')?;
        let mac = keyed(&self.mac, "agent:", claim);
        mac.verify_slice(&hex::decode(tag).ok()?).ok()?;
        let (session, expires_at) = match claim.split_once('.') {
            Some((session, end)) => (
                session,
                Some(Timestamp::from_millisecond(end.parse().ok()?).ok()?),
            ),
            None => (claim, None),
        };
        Some(Caller::Agent {
            session: session.to_owned(),
            expires_at,
        })
    }
}

fn keyed(mac: &Hmac<Sha256>, purpose: &str, text: &str) -> Hmac<Sha256> {
    mac.clone().chain_update(purpose).chain_update(text)
}

fn load(variable: &str, file: &Path) -> Result<String> {
    match std::env::var_os(variable) {
        Some(token) => checked(&token.to_string_lossy())
            .with_context(|| format!("cannot use the token in {variable}")),
        None => read_or_create(file)
            .and_then(|token| checked(&token))
            .with_context(|| format!("cannot use the token file {}", file.display())),
    }
}

fn checked(text: &str) -> Result<String> {
    let token = text.trim_start_matches('\u{feff}').trim();
    if token.len() < SHORTEST_TOKEN || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        bail!(
            "a token is at least {SHORTEST_TOKEN} ASCII characters with no spaces; \
             `openssl rand -hex 32` makes one"
        );
    }
    Ok(token.to_owned())
}

fn read_or_create(path: &Path) -> Result<String> {
    if !path.try_exists()? {
        create(path)?;
    }
    let mut file = File::open(path)?;
    #[cfg(unix)]
    ensure!(
        std::os::unix::fs::MetadataExt::mode(&file.metadata()?) & 0o077 == 0,
        "other users have access to it; delete it to get a new token, or `chmod 600` it"
    );
    let mut token = String::new();
    file.read_to_string(&mut token)?;
    Ok(token)
}

/// Creates the file atomically and owner-only. If two servers start together, both use the first one's.
fn create(path: &Path) -> Result<()> {
    let mut secret = [0; 32];
    getrandom::fill(&mut secret)?;
    let mut draft = tempfile::NamedTempFile::new_in(path.parent().context("it has no folder")?)?;
    writeln!(draft, "{}", hex::encode(secret))?;
    draft.as_file().sync_all()?;
    match draft.persist_noclobber(path) {
        Err(lost) if lost.error.kind() != ErrorKind::AlreadyExists => Err(lost.error.into()),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_agent_token_names_only_the_session_that_it_was_made_for() {
        let tokens = Tokens::new("host", "approver").unwrap();
        let token = tokens.for_agent("s1", None);
        let short_lived = tokens.for_agent("s1", Timestamp::from_millisecond(1000).ok());
        let session = "s1".to_owned();
        assert_eq!(
            tokens.identify(&token),
            Some(Caller::Agent {
                session,
                expires_at: None
            })
        );

        let other_host = Tokens::new("rotated", "approver").unwrap();
        for forged in [
            token.replacen("s1", "s2", 1),
            token[..token.len() - 2].to_owned(),
            other_host.for_agent("s1", None),
            short_lived.replacen(".1000.", ".9000.", 1),
            short_lived.replacen(".1000.", ".", 1),
            "s1.".to_owned(),
            String::new(),
        ] {
            assert_eq!(tokens.identify(&forged), None, "{forged}");
        }
    }
}
