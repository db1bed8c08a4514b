//! Console logins. The page sends its token in a header and not a cookie, so another site cannot
//! forge a request, and the browser never sends the token to another port of this host.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::rejection::JsonRejection;
use axum::extract::{FromRequestParts, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};
use serde::Deserialize;
use serde_json::json;
use sluicegate_monitor::{Error, Login, Store};
use sluicegate_runtime::lock;

use super::Console;
use crate::caller::Caller;
use crate::failure::{Failure, JsonResult};

const CODE: &str = "code";
const CODE_LIFETIME: Duration = Duration::from_secs(600);
pub const LOGIN_LIFETIME: Duration = Duration::from_secs(12 * 3600);

/// A code that signs in once, at any console over the same state.
pub fn invite(store: &Store, login: &Login) -> Result<String, Error> {
    store.issue_login(CODE, login, CODE_LIFETIME)
}

/// Proof that the request comes from somebody who has signed in.
pub struct SignedIn(pub Login);

impl FromRequestParts<Arc<Console>> for SignedIn {
    type Rejection = Failure;

    async fn from_request_parts(
        parts: &mut Parts,
        console: &Arc<Console>,
    ) -> Result<Self, Failure> {
        let token = token(&parts.headers);
        let found = Arc::clone(console)
            .run(move |console, store| store.find_login(console.audience(), &token));
        found
            .await?
            .map(Self)
            .ok_or_else(|| unknown("sign in first"))
    }
}

#[derive(Deserialize)]
pub struct Credentials {
    secret: String,
    /// Used only with the approver token. An invitation's code already names its holder.
    #[serde(default)]
    name: String,
}

pub async fn sign_in(
    State(console): State<Arc<Console>>,
    body: Result<Json<Credentials>, JsonRejection>,
) -> JsonResult {
    let Json(given) = body.map_err(Failure::invalid)?;
    let secret = given.secret.trim().to_owned();
    let tokens = console.auth.as_ref().map(|it| &it.tokens);
    if tokens.and_then(|tokens| tokens.identify(&secret)) == Some(Caller::Approver) {
        return open(console, Login::new(&given.name, None)?, LOGIN_LIFETIME).await;
    }
    let is_jwt = secret.matches('.').count() == 2;
    if is_jwt && console.live.current().policy().oidc().is_some() {
        let (login, time_left) = person(&console, &secret).await?;
        return open(console, login, time_left.min(LOGIN_LIFETIME)).await;
    }
    let invited = Arc::clone(&console).run(move |_, store| store.take_login(CODE, &secret));
    let login = invited.await?.ok_or_else(|| {
        unknown(
            "this code is wrong, used or over ten minutes old; `sluicegate invite` makes a new one",
        )
    })?;
    open(console, login, LOGIN_LIFETIME).await
}

/// The approver whom a JWT names, and the time that it has left.
pub async fn person(console: &Console, token: &str) -> Result<(Login, Duration), Failure> {
    let auth = console.auth.as_ref();
    let auth = auth.ok_or_else(|| unknown("this page takes only its own code"))?;
    match auth.identify(token).await? {
        Caller::Person { login, expires_at } => {
            let time_left = jiff::Timestamp::now().duration_until(expires_at);
            Ok((login, time_left.try_into().unwrap_or_default()))
        }
        _ => Err(unknown("this token is an agent's, and cannot approve")),
    }
}

pub async fn open(console: Arc<Console>, login: Login, lifetime: Duration) -> JsonResult {
    lock(&console.opener).take();
    let token =
        console.run(move |console, store| store.issue_login(console.audience(), &login, lifetime));
    Ok(Json(json!({ "token": token.await? })))
}

pub async fn sign_out(
    State(console): State<Arc<Console>>,
    _: SignedIn,
    headers: HeaderMap,
) -> JsonResult {
    console
        .run(move |console, store| {
            store
                .take_login(console.audience(), &token(&headers))
                .map(|_| json!({}))
        })
        .await
        .map(Json)
}

/// What belongs to another tenant gets the same answer as what does not exist.
pub fn own<T>(
    login: &Login,
    what: &str,
    found: Result<T, Error>,
    tenant: impl Fn(&T) -> &String,
) -> Result<T, Error> {
    match found {
        Ok(found) if login.sees(tenant(&found)) => Ok(found),
        Ok(_) | Err(Error::NotFound(_)) => Err(Error::NotFound(format!("there is no such {what}"))),
        Err(error) => Err(error),
    }
}

fn token(headers: &HeaderMap) -> String {
    let value = headers
        .get(header::AUTHORIZATION)
        .and_then(|value| value.to_str().ok());
    value
        .and_then(|value| value.strip_prefix("Bearer "))
        .unwrap_or_default()
        .to_owned()
}

fn unknown(message: &str) -> Failure {
    Failure::new(StatusCode::UNAUTHORIZED, message)
}
