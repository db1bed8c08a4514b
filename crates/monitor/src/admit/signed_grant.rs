//! The signed grant that a dispatch carries, and the check that a tool makes of it.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use jiff::Timestamp;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sluicegate_core::argument_digest;

use super::permit::Permit;
use crate::signing::keys::{Claims, PublicKeys};
use crate::store::tables::{approvals, sessions};
use crate::types::Card;
use crate::{Error, Monitor};

/// The claims of a signed grant: permission for one call, for a short time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SignedGrant {
    #[serde(rename = "iss")]
    pub issuer: String,
    /// The user on whose behalf the call is made.
    #[serde(rename = "sub")]
    pub subject: String,
    pub tenant: String,
    pub agent: String,
    /// The member of the public whom the session serves.
    pub customer: Option<String>,
    /// As `kind:value`.
    pub resource: Option<String>,
    /// The version of the resource that was decided on.
    pub resource_version: Option<String>,
    /// The tool, as `server.tool`.
    pub action: String,
    /// The most that the call may move, in decimal digits.
    pub amount_limit: Option<String>,
    /// See [`argument_digest`].
    pub argument_digest: String,
    /// `None` if policy allowed the call with no person.
    pub approver: Option<String>,
    pub decision_id: String,
    /// The decision id again, where other verifiers look for a token's id.
    jti: String,
    /// Seconds since 1970.
    #[serde(rename = "iat")]
    pub issued_at: i64,
    #[serde(rename = "exp")]
    pub expires_at: i64,
}

impl Claims for SignedGrant {
    const TYPE: &'static str = "sluicegate-grant+jwt";
}

impl Monitor {
    /// The token to send with the call, if its contract has `signed_grant`. If this fails, do not
    /// run the call: [`settle`](Self::settle) it as failed.
    pub fn sign_grant(&self, permit: &Permit) -> Result<Option<String>, Error> {
        let contract = self.policy.contract_of(permit.call());
        let Some(lifetime) = contract.and_then(|it| it.outcomes().signed_grant()) else {
            return Ok(None);
        };
        let (card, now) = (permit.card(), Timestamp::now());
        let (session, approval) = self.store.read(|db| {
            let (session, _) = sessions::load(db, &permit.session)?;
            Ok((session, approvals::find(db, &card.decision_id, now)?))
        })?;
        let grant = SignedGrant {
            issuer: "sluicegate".into(),
            subject: card.subject.clone(),
            tenant: card.tenant.clone(),
            agent: session.principal.agent,
            customer: session.customer,
            resource: card.resource.clone(),
            resource_version: card.resource_version.clone(),
            action: card.action.clone(),
            amount_limit: amount_of(card),
            argument_digest: argument_digest(permit.arguments()),
            approver: approval.and_then(|approval| approval.decided_by),
            decision_id: card.decision_id.clone(),
            jti: card.decision_id.clone(),
            issued_at: now.as_second(),
            expires_at: now.checked_add(lifetime).unwrap_or(now).as_second(),
        };
        Ok(Some(self.store.signer()?.sign(&grant)))
    }
}

/// The sum of the amounts that were judged.
fn amount_of(card: &Card) -> Option<String> {
    let mut amounts = card
        .evidence
        .targets
        .iter()
        .filter(|it| it.kind == "amount")
        .peekable();
    amounts.peek()?;
    let sum = amounts.try_fold(Decimal::ZERO, |sum, it| {
        sum.checked_add(it.summary.parse().ok()?)
    })?;
    Some(sum.normalize().to_string())
}

/// Why a tool must not run a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum GrantError {
    #[error("the call carries no signed grant")]
    Missing,
    #[error("the grant was not signed by a trusted key")]
    Forged,
    #[error("the grant has expired")]
    Expired,
    #[error("the grant is for another tool or other arguments")]
    Mismatched,
    #[error("the grant has already been used")]
    Replayed,
}

/// For a tool that runs only what Sluicegate allowed. It needs no state folder.
///
/// It remembers used grants in memory. A tool with several processes must also store each
/// `decision_id` with its effect, under a unique key.
pub struct GrantVerifier {
    keys: PublicKeys,
    /// The expiry and id of each used grant. Ordered by expiry, after which a grant need not be remembered.
    used: Mutex<BTreeSet<(i64, String)>>,
}

impl GrantVerifier {
    pub fn new(keys: PublicKeys) -> Self {
        let used = Mutex::default();
        Self { keys, used }
    }

    /// Accepts a token once, for this `action` and exactly these `arguments`. Comparing the
    /// claims' tenant, resource version and amount with its own records is left to the tool.
    pub fn verify(
        &self,
        token: Option<&str>,
        action: &str,
        arguments: &Value,
    ) -> Result<SignedGrant, GrantError> {
        let token = token.ok_or(GrantError::Missing)?;
        let grant: SignedGrant = self.keys.open(token).ok_or(GrantError::Forged)?;
        if grant.action != action || grant.argument_digest != argument_digest(arguments) {
            return Err(GrantError::Mismatched);
        }
        // The clock is read under the lock, or another thread could forget this grant meanwhile.
        let mut used = self.used.lock().unwrap_or_else(PoisonError::into_inner);
        let now = Timestamp::now().as_second();
        if grant.expires_at <= now {
            return Err(GrantError::Expired);
        }
        *used = used.split_off(&(now, String::new()));
        match used.insert((grant.expires_at, grant.decision_id.clone())) {
            true => Ok(grant),
            false => Err(GrantError::Replayed),
        }
    }
}
