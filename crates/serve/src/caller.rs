//! Who a request comes from.

use jiff::Timestamp;
use sluicegate_monitor::{Login, Principal};

/// The agent's name in the principal of an MCP client whose token names none.
pub const HTTP_AGENT: &str = "http";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Caller {
    Host,
    /// Whoever holds the approver token.
    Approver,
    /// An approver with a token from the OIDC issuer.
    Person {
        login: Login,
        expires_at: Timestamp,
    },
    /// An MCP client, which can use `/mcp` and nothing else.
    Client {
        principal: Principal,
        expires_at: Timestamp,
    },
    Agent {
        session: String,
        expires_at: Option<Timestamp>,
    },
}
