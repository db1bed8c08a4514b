//! The tokens of one remote server: kept in the state folder, and refreshed as they run out.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sluicegate_core::{Secrets, ServerAddress};
use sluicegate_mcp::Bearer;

use super::flow::{Client, Granted};
use crate::context::Context;
use crate::files;
use crate::sync::lock;

/// How long a token is cached, and so how soon a running gateway notices a login or a logout.
const CACHE_TIME: Duration = Duration::from_secs(1);
/// A token is replaced this long before its end, or half-way through a shorter life.
const MARGIN_SECONDS: i64 = 60;
/// How many recent tokens are masked in a server's replies, in case it echoes one.
const MASKED_TOKENS: usize = 4;

#[derive(Serialize, Deserialize)]
pub struct Saved {
    /// The server's address. If the config names another, the tokens are not sent there.
    url: String,
    resource: String,
    client: Client,
    access_token: String,
    refresh_token: Option<String>,
    renew_at: Option<Timestamp>,
}

impl Saved {
    pub fn new(url: String, resource: String, client: Client, granted: Granted) -> Self {
        let lifetime = granted
            .expires_in
            .as_i64()
            .or_else(|| granted.expires_in.as_str()?.parse().ok());
        let renew_at = |seconds: i64| {
            Timestamp::from_second(
                Timestamp::now()
                    .as_second()
                    .checked_add(seconds - MARGIN_SECONDS.min(seconds / 2))?,
            )
            .ok()
        };
        Self {
            url,
            resource,
            client,
            access_token: granted.access_token,
            refresh_token: granted.refresh_token,
            renew_at: lifetime.filter(|seconds| *seconds > 0).and_then(renew_at),
        }
    }

    pub fn file(context: &Context, server: &str) -> PathBuf {
        context.state.join("logins").join(format!("{server}.json"))
    }

    pub fn write(&self, file: &Path) -> Result<()> {
        files::replace(file, &serde_json::to_string(self)?)
    }

    /// Held while the file changes: a refresh token may be good only once, and gateways share it.
    pub fn lock(file: &Path) -> Result<File> {
        file.parent().map(fs::create_dir_all).transpose()?;
        let guard = File::create(file.with_extension("guard"))?;
        guard.lock()?;
        Ok(guard)
    }
}

pub struct TokenStore {
    server: String,
    url: String,
    has_own_credentials: bool,
    file: PathBuf,
    /// The cached token, if there is one, and when it was read from the file.
    held: Mutex<Option<(Option<String>, Instant)>>,
    sent: Mutex<(Vec<String>, Option<Arc<Secrets>>)>,
}

impl TokenStore {
    pub fn new(context: &Context, server: &str, address: &ServerAddress) -> Self {
        Self {
            server: server.to_owned(),
            url: address.url.clone(),
            has_own_credentials: address.has_authorization(),
            file: Saved::file(context, server),
            held: Mutex::default(),
            sent: Mutex::default(),
        }
    }

    fn read(&self) -> Result<Option<Saved>> {
        let bytes = match fs::read(&self.file) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            bytes => bytes?,
        };
        let saved: Saved = serde_json::from_slice(&bytes)
            .ok()
            .context("its saved login is damaged")?;
        Ok(Some(saved).filter(|saved| saved.url == self.url))
    }

    fn current(&self, refused: Option<&str>) -> Result<Option<String>> {
        let is_refused = |saved: &Saved| refused == Some(&saved.access_token);
        let is_due = |saved: &Saved| {
            is_refused(saved) || saved.renew_at.is_some_and(|at| at <= Timestamp::now())
        };
        let mut saved = self.read()?;
        if saved.as_ref().is_some_and(is_due) {
            let _alone = Saved::lock(&self.file)?;
            saved = self.read()?;
            if let Some(old) = saved.as_ref().filter(|saved| is_due(saved)) {
                match self.refresh(old) {
                    Ok(new) => saved = Some(new),
                    Err(error) if is_refused(old) => {
                        return Err(error.context("its login has expired"));
                    }
                    // The old token may have some time left.
                    Err(_) => {}
                }
            }
        }
        Ok(saved.map(|saved| saved.access_token))
    }

    fn refresh(&self, old: &Saved) -> Result<Saved> {
        let token = old
            .refresh_token
            .as_deref()
            .context("it gave no refresh token")?;
        let mut granted =
            tokio::runtime::Handle::current().block_on(old.client.refresh(token, &old.resource))?;
        granted
            .refresh_token
            .get_or_insert_with(|| token.to_owned());
        let new = Saved::new(
            old.url.clone(),
            old.resource.clone(),
            old.client.clone(),
            granted,
        );
        new.write(&self.file)?;
        Ok(new)
    }

    fn will_send(&self, token: &str) -> Result<(), String> {
        let (tokens, secrets) = &mut *lock(&self.sent);
        if !tokens.iter().any(|known| known == token) {
            let mut latest = [&[token.to_owned()], &tokens[..]].concat();
            latest.truncate(MASKED_TOKENS);
            let all = Secrets::of(&latest)?;
            (*tokens, *secrets) = (latest, Some(all.into()));
        }
        Ok(())
    }
}

impl Bearer for TokenStore {
    fn at_hand(&self) -> Option<Option<String>> {
        let held = lock(&self.held);
        held.as_ref()
            .filter(|(_, read)| read.elapsed() < CACHE_TIME)
            .map(|(token, _)| token.clone())
    }

    fn renew(&self, refused: Option<&str>) -> Result<Option<String>, String> {
        let token = self
            .current(refused)
            .map_err(|error| format!("{error:#}; {}", self.remedy()))?;
        token
            .as_deref()
            .map(|token| self.will_send(token))
            .transpose()?;
        *lock(&self.held) = Some((token.clone(), Instant::now()));
        Ok(token)
    }

    fn remedy(&self) -> String {
        match self.has_own_credentials {
            true => "check the `Authorization` in its `headers`".to_owned(),
            false => format!(
                "run `sluicegate login {}`, or put a token in its `headers`",
                self.server
            ),
        }
    }

    fn mask(&self, message: &mut Value) {
        let secrets = lock(&self.sent).1.clone();
        if let Some(secrets) = secrets {
            secrets.mask_json(message);
        }
    }
}
