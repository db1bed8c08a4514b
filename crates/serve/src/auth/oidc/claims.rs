//! Works out the caller from the claims of a verified JWT.

use axum::http::StatusCode;
use jiff::Timestamp;
use serde_json::Value;
use sluicegate_core::Oidc;
use sluicegate_monitor::{Login, Principal};

use super::refused;
use crate::caller::Caller;
use crate::caller::HTTP_AGENT;
use crate::failure::Failure;

/// The issuer's clock may be this far ahead of ours.
const CLOCK_SKEW_SECONDS: i64 = 60;
const LONGEST_NAME: usize = 256;

pub fn caller(oidc: &Oidc, claims: &Value, now: Timestamp) -> Result<Caller, Failure> {
    let time = |name: &str| Timestamp::from_second(claims[name].as_f64()? as i64).ok();
    let expires_at = time("exp").ok_or_else(|| refused("has no time of expiry"))?;
    let has_begun = |start: Timestamp| start.as_second() <= now.as_second() + CLOCK_SKEW_SECONDS;
    if claims.get("nbf").is_some() && !time("nbf").is_some_and(has_begun) {
        return Err(refused("is not valid yet"));
    }
    let is_for = |audience: &str| texts(&claims["aud"]).any(|named| named == audience);
    let approvers = oidc.approvers.as_ref().filter(|it| is_for(&it.client_id));
    // A token with the agents' audience can never approve, even if it has the approvers' audience too.
    let approvers = match (is_for(&oidc.audience), approvers) {
        (true, _) => None,
        (false, None) => {
            return Err(refused(&format!(
                "is not made out to the audience {}",
                oidc.audience
            )));
        }
        (false, approvers) => approvers,
    };

    let named = &oidc.claims;
    let user_claim = named.user.as_deref().unwrap_or("sub");
    let is_verified = |said: &Value| *said == true || *said == "true";
    if user_claim == "email" && !claims.get("email_verified").is_none_or(is_verified) {
        return Err(refused("names an email address that has not been verified"));
    }
    let optional = |claim: &Option<String>| claim.as_deref().map(|it| name(claims, it)).transpose();
    let (user, tenant) = (name(claims, user_claim)?, optional(&named.tenant)?);
    let stated = named.roles.iter().flat_map(|it| texts(find(claims, it)));
    let mut roles: Vec<String> = stated.map(str::to_owned).collect();
    roles.sort();

    if let Some(approvers) = approvers {
        // The audience is not enough, since an issuer may let any of its clients ask for any audience.
        let mut askers = ["azp", "client_id"]
            .into_iter()
            .filter_map(|it| claims.get(it));
        if askers.any(|asker| *asker != approvers.client_id) {
            return Err(forbidden(format!(
                "was not issued to the client {}",
                approvers.client_id
            )));
        }
        if !roles.contains(&approvers.role) {
            return Err(forbidden(format!(
                "lacks the role `{}`, which approvers need",
                approvers.role
            )));
        }
        let login = Login::new(&user, tenant)?;
        return Ok(Caller::Person { login, expires_at });
    }
    let granted = ["scope", "scp"]
        .into_iter()
        .flat_map(|it| texts(&claims[it]));
    let granted: Vec<&str> = granted.flat_map(str::split_whitespace).collect();
    if let Some(scope) = oidc
        .scopes
        .iter()
        .find(|it| !granted.contains(&it.as_str()))
    {
        return Err(forbidden(format!("lacks the scope `{scope}`")));
    }
    let mut principal = Principal::new(user, optional(&named.agent)?.unwrap_or(HTTP_AGENT.into()));
    principal.tenant = tenant.unwrap_or(principal.tenant);
    principal.roles = roles;
    Ok(Caller::Client {
        principal,
        expires_at,
    })
}

/// Tries `path` as one name first, since a name may be a URL with dots, and then as a dotted path.
pub fn find<'a>(claims: &'a Value, path: &str) -> &'a Value {
    let nested = || path.split('.').fold(claims, |value, key| &value[key]);
    claims.get(path).unwrap_or_else(nested)
}

fn name(claims: &Value, path: &str) -> Result<String, Failure> {
    let name = match find(claims, path) {
        Value::String(text) => text.clone(),
        Value::Number(number) => number.to_string(),
        _ => String::new(),
    };
    match name.len() {
        1..=LONGEST_NAME => Ok(name),
        _ => Err(refused(&format!(
            "needs a name of 1 to {LONGEST_NAME} bytes in its claim `{path}`"
        ))),
    }
}

/// A list of strings, or just one.
fn texts(claim: &Value) -> impl Iterator<Item = &str> {
    let items = claim
        .as_array()
        .map_or(std::slice::from_ref(claim), Vec::as_slice);
    items.iter().filter_map(Value::as_str)
}

fn forbidden(why: String) -> Failure {
    Failure::new(StatusCode::FORBIDDEN, format!("this token {why}"))
}
