//! Callers who bring a JWT from the issuer under `[oidc]`.

mod claims;
mod jwt;
mod keys;

use std::sync::{Arc, Mutex};

use axum::http::StatusCode;
use sluicegate_core::Oidc;
use sluicegate_runtime::lock;

use self::keys::Keys;
use crate::caller::Caller;
use crate::failure::Failure;

const LONGEST_TOKEN: usize = 16 << 10;

#[derive(Default)]
pub struct Verifier(Mutex<Option<Arc<Keys>>>);

impl Verifier {
    /// Whom the token stands for. It may have expired.
    pub async fn identify(&self, oidc: &Oidc, token: &str) -> Result<Caller, Failure> {
        if token.len() > LONGEST_TOKEN {
            return Err(refused("is longer than 16 KiB"));
        }
        self.keys(oidc).identify(token).await
    }

    pub async fn signed_in(
        &self,
        oidc: &Oidc,
        id_token: &str,
        access_token: &str,
    ) -> Result<Caller, Failure> {
        self.keys(oidc).signed_in(id_token, access_token).await
    }

    /// Cached keys and tokens are dropped when `[oidc]` changes.
    fn keys(&self, oidc: &Oidc) -> Arc<Keys> {
        let mut held = lock(&self.0);
        held.take_if(|keys| keys.oidc != *oidc);
        Arc::clone(held.get_or_insert_with(|| Arc::new(Keys::new(oidc.clone()))))
    }
}

fn refused(why: &str) -> Failure {
    Failure::new(StatusCode::UNAUTHORIZED, format!("this token {why}"))
}
