//! Extractors that check the caller's right to a route. A handler lists one before the body, so
//! that no body is read for a stranger.

use std::collections::HashMap;

use axum::extract::{FromRequestParts, Path};
use axum::http::StatusCode;
use axum::http::request::Parts;
use sluicegate_monitor::{Login, SessionId};

use crate::auth::session_expired;
use crate::caller::Caller;
use crate::failure::Failure;
use crate::server::Server;

pub struct AsHost;

/// `None` for the shared approver token, whose holder gives their own name and sees every tenant.
pub struct AsApprover(pub Option<Login>);

impl AsApprover {
    pub fn sees(&self, tenant: &str) -> bool {
        self.0.as_ref().is_none_or(|login| login.sees(tenant))
    }
}

/// The session in the path, reached by the host or by that session's own agent.
pub struct InSession {
    pub id: SessionId,
    pub is_host: bool,
}

/// Like [`InSession`], but accepts an expired token, so that a running call can still report its
/// outcome.
pub struct Finishing {
    pub session: InSession,
    has_expired: bool,
}

/// The decision in the path.
pub struct DecisionId(pub String);

impl FromRequestParts<Server> for AsHost {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, server: &Server) -> Result<Self, Failure> {
        match server.auth.authenticate(&parts.headers).await? {
            Caller::Host => Ok(Self),
            _ => Err(needs("the host token")),
        }
    }
}

impl FromRequestParts<Server> for AsApprover {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, server: &Server) -> Result<Self, Failure> {
        match server.auth.authenticate(&parts.headers).await? {
            Caller::Approver => Ok(Self(None)),
            Caller::Person { login, .. } => Ok(Self(Some(login))),
            _ => Err(needs("the approver token")),
        }
    }
}

impl FromRequestParts<Server> for InSession {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, server: &Server) -> Result<Self, Failure> {
        let finishing = Finishing::from_request_parts(parts, server).await?;
        if finishing.has_expired {
            return Err(session_expired());
        }
        Ok(finishing.session)
    }
}

impl FromRequestParts<Server> for Finishing {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, server: &Server) -> Result<Self, Failure> {
        let caller = server.auth.authenticate(&parts.headers).await?;
        let id = parameter(parts, "session_id").await?;
        let (is_host, expires_at) = match caller {
            Caller::Host => (true, None),
            Caller::Agent {
                session,
                expires_at,
            } if session == id => (false, expires_at),
            _ => return Err(needs("this session's agent token, or the host token")),
        };
        Ok(Self {
            session: InSession {
                id: id.into(),
                is_host,
            },
            has_expired: expires_at.is_some_and(|end| end <= jiff::Timestamp::now()),
        })
    }
}

impl FromRequestParts<Server> for DecisionId {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &Server) -> Result<Self, Failure> {
        parameter(parts, "decision_id").await.map(Self)
    }
}

fn needs(token: &str) -> Failure {
    Failure::new(StatusCode::FORBIDDEN, format!("this route needs {token}"))
}

async fn parameter(parts: &mut Parts, name: &str) -> Result<String, Failure> {
    let Path(mut parameters) = Path::<HashMap<String, String>>::from_request_parts(parts, &())
        .await
        .map_err(Failure::invalid)?;
    parameters
        .remove(name)
        .ok_or_else(|| Failure::invalid(format!("the path has no {name}")))
}
