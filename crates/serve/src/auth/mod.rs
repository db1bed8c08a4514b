//! Finds out who is calling, from a bearer token of our own or of an OIDC issuer.

mod oidc;
mod tokens;

use std::sync::Arc;

use axum::http::{HeaderMap, StatusCode, header};
use jiff::Timestamp;
use sluicegate_runtime::LiveMonitor;

use self::oidc::Verifier;
pub use self::tokens::Tokens;
use crate::caller::Caller;
use crate::failure::Failure;

pub struct Authenticator {
    pub tokens: Tokens,
    live: Arc<LiveMonitor>,
    verifier: Verifier,
}

impl Authenticator {
    pub fn load(live: &Arc<LiveMonitor>) -> anyhow::Result<Arc<Self>> {
        Ok(Arc::new(Self {
            tokens: Tokens::load(&live.context().state)?,
            live: Arc::clone(live),
            verifier: Verifier::default(),
        }))
    }

    pub async fn authenticate(&self, headers: &HeaderMap) -> Result<Caller, Failure> {
        let (_, token) = headers
            .get(header::AUTHORIZATION)
            .and_then(|value| value.to_str().ok()?.split_once(' '))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .ok_or_else(|| {
                let message = "send a token in the header `Authorization: Bearer TOKEN`";
                Failure::new(StatusCode::UNAUTHORIZED, message)
            })?;
        self.identify(token.trim()).await
    }

    /// The approver who has just signed in at the issuer, and got these tokens.
    pub async fn signed_in(
        &self,
        id_token: &str,
        access_token: &str,
    ) -> Result<sluicegate_monitor::Login, Failure> {
        let refused = || {
            Failure::new(
                StatusCode::UNAUTHORIZED,
                "the provider's token has expired, or is not an approver's",
            )
        };
        let monitor = self.live.current();
        let oidc = monitor.policy().oidc().ok_or_else(refused)?;
        match self
            .verifier
            .signed_in(oidc, id_token, access_token)
            .await?
        {
            Caller::Person { login, expires_at } if expires_at > Timestamp::now() => Ok(login),
            _ => Err(refused()),
        }
    }

    /// An agent's expired token is still identified, so that a running call can report its outcome.
    pub async fn identify(&self, token: &str) -> Result<Caller, Failure> {
        let unknown = |message| Failure::new(StatusCode::UNAUTHORIZED, message);
        let monitor = self.live.current();
        let caller = match (self.tokens.identify(token), monitor.policy().oidc()) {
            (Some(caller), _) => caller,
            (None, Some(oidc)) => self.verifier.identify(oidc, token).await?,
            (None, None) => {
                return Err(unknown(
                    "this token is not one of this server's; see host.token and approver.token in its state folder, or `sluicegate token`",
                ));
            }
        };
        match caller {
            Caller::Client { expires_at, .. } | Caller::Person { expires_at, .. }
                if expires_at <= Timestamp::now() =>
            {
                Err(unknown("this token has expired; get a new one"))
            }
            caller => Ok(caller),
        }
    }
}

pub fn session_expired() -> Failure {
    let message = "this token has expired with its session; delegate or open a new one";
    Failure::new(StatusCode::UNAUTHORIZED, message)
}
