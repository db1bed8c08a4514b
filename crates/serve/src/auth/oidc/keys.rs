//! Caches the issuer's public keys, and the tokens that they have verified.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Context as _;
use axum::http::StatusCode;
use jiff::Timestamp;
use ring::digest::{SHA256, digest};
use serde::Deserialize;
use serde_json::Value;
use sluicegate_core::Oidc;
use sluicegate_monitor::Jwt;
use sluicegate_runtime::lock;
use sluicegate_runtime::log::note;
use sluicegate_runtime::oauth::{Issuer, fetch};
use tokio::sync::OwnedMutexGuard;
use url::Url;

use super::jwt::verify;
use super::{claims, refused};
use crate::caller::Caller;
use crate::failure::Failure;

/// After this long, the keys are refreshed in the background.
const FRESH: Duration = Duration::from_secs(5 * 60);
/// After this long they are no longer used, since one may have been revoked.
const STALE: Duration = Duration::from_secs(60 * 60);
/// Anybody can send a token with an unknown key, so the issuer is asked at most this often.
const SHORTEST_PAUSE: Duration = Duration::from_secs(2);
const MOST_KEYS: usize = 100;
const MOST_REMEMBERED: usize = 4096;

pub struct Keys {
    pub oidc: Oidc,
    set: Mutex<Option<Arc<KeySet>>>,
    /// When the issuer was last asked. Held while it is being asked.
    asked_at: Arc<tokio::sync::Mutex<Option<Instant>>>,
}

struct KeySet {
    keys: Vec<Value>,
    fetched_at: Instant,
    /// By the token's digest. Checking a signature costs about as much as deciding a call.
    verified: Mutex<HashMap<Vec<u8>, Caller>>,
}

impl Keys {
    pub fn new(oidc: Oidc) -> Self {
        Self {
            oidc,
            set: Mutex::default(),
            asked_at: Arc::default(),
        }
    }

    pub async fn identify(self: Arc<Self>, token: &str) -> Result<Caller, Failure> {
        let digest = digest(&SHA256, token.as_bytes());
        if let Some(set) = &self.usable() {
            if set.fetched_at.elapsed() > FRESH
                && let Ok(asked_at) = Arc::clone(&self.asked_at).try_lock_owned()
            {
                tokio::spawn(Arc::clone(&self).renew(asked_at));
            }
            if let Some(caller) = lock(&set.verified).get(digest.as_ref()) {
                return Ok(caller.clone());
            }
        }
        let (claims, set) = self.verified(token).await?;
        let caller = claims::caller(&self.oidc, &claims, Timestamp::now())?;
        let mut verified = lock(&set.verified);
        if verified.len() >= MOST_REMEMBERED {
            verified.clear();
        }
        verified.insert(digest.as_ref().to_vec(), caller.clone());
        Ok(caller)
    }

    /// Who signed in, by the two tokens that the issuer gave for it. Keycloak has roles only in the access token.
    pub async fn signed_in(
        self: Arc<Self>,
        id_token: &str,
        access_token: &str,
    ) -> Result<Caller, Failure> {
        let (mut claims, _) = self.verified(id_token).await?;
        if let Some(name) = self
            .oidc
            .claims
            .roles
            .as_deref()
            .filter(|it| claims::find(&claims, it).is_null())
            && let Ok((access, _)) = self.verified(access_token).await
            && access["sub"] == claims["sub"]
        {
            claims[name] = claims::find(&access, name).clone();
        }
        claims::caller(&self.oidc, &claims, Timestamp::now())
    }

    async fn verified(self: &Arc<Self>, token: &str) -> Result<(Value, Arc<KeySet>), Failure> {
        let jwt = Jwt::parse(token, |json| sluicegate_mcp::json::parse(json).ok())
            .ok_or_else(|| refused("is neither one of this server's nor a JWT"))?;
        // Unverified, so it only turns a token away before any key is fetched for it.
        if jwt.claims["iss"] != self.oidc.issuer {
            return Err(refused(&format!("was not issued by {}", self.oidc.issuer)));
        }
        let check = |set: Arc<KeySet>| Some((verify(&jwt, &set.keys)?, set));
        let (claims, set) = match self.usable().and_then(check) {
            Some(checked) => checked,
            None => check(self.renewed().await?)
                .ok_or_else(|| refused("is not signed by a key of its issuer"))?,
        };
        Ok((claims.clone(), set))
    }

    fn usable(&self) -> Option<Arc<KeySet>> {
        lock(&self.set)
            .clone()
            .filter(|set| set.fetched_at.elapsed() < STALE)
    }

    async fn renewed(self: &Arc<Self>) -> Result<Arc<KeySet>, Failure> {
        let asked_at = Arc::clone(&self.asked_at).lock_owned().await;
        // In a task of its own, so that a caller cannot escape the pause by hanging up.
        tokio::spawn(Arc::clone(self).renew(asked_at)).await?;
        self.usable().ok_or_else(|| {
            let message =
                "the issuer's keys cannot be fetched; this server's standard error says why";
            Failure::new(StatusCode::SERVICE_UNAVAILABLE, message)
        })
    }

    async fn renew(self: Arc<Self>, mut asked_at: OwnedMutexGuard<Option<Instant>>) {
        if asked_at.is_some_and(|at| at.elapsed() < SHORTEST_PAUSE) {
            return;
        }
        match self.fetch().await {
            Ok(keys) => {
                let set = KeySet {
                    keys,
                    fetched_at: Instant::now(),
                    verified: Mutex::default(),
                };
                *lock(&self.set) = Some(Arc::new(set));
            }
            Err(error) => note(&format!(
                "cannot fetch the keys of {}: {error:#}",
                self.oidc.issuer
            )),
        }
        *asked_at = Some(Instant::now());
    }

    async fn fetch(&self) -> anyhow::Result<Vec<Value>> {
        #[derive(Deserialize)]
        struct Document {
            keys: Vec<Value>,
        }
        let address = match &self.oidc.jwks_url {
            Some(address) => address.clone(),
            None => (Issuer::discover(&self.oidc.issuer).await?.jwks_uri)
                .context("its metadata names no keys; set `jwks_url` under [oidc]")?,
        };
        let Document { keys } = fetch(&Url::parse(&address)?).await?;
        anyhow::ensure!(keys.len() <= MOST_KEYS, "it has more than {MOST_KEYS}");
        Ok(keys)
    }
}
