//! From a bearer token of any kind to who is calling.

use std::sync::Arc;

use axum::http::StatusCode;
use jiff::Timestamp;

use super::failure::Failure;
use super::oidc::Verifier;
use super::tokens::{Caller, Tokens};
use crate::live::Live;

pub struct Identities {
    pub tokens: Tokens,
    live: Arc<Live>,
    verifier: Verifier,
}

impl Identities {
    pub fn load(live: &Arc<Live>) -> anyhow::Result<Arc<Self>> {
        Ok(Arc::new(Self {
            tokens: Tokens::load(&live.context().state)?,
            live: Arc::clone(live),
            verifier: Verifier::default(),
        }))
    }

    /// A session's agent is identified even after its time, since what it began must end on record.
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
