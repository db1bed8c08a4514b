//! Who may approve a call, what their yes grants, and what a session may hand to a subagent.

mod approver;
mod delegation;
mod grants;
#[cfg(test)]
mod tests;

pub use self::approver::{ApprovalRequest, Approver};
pub use self::delegation::Delegation;
pub use self::grants::{NewGrant, Remember};

/// Why a person or a host may not do what they asked.
#[derive(Debug, PartialEq, Eq)]
pub enum Disallowed {
    /// Somebody else may.
    Forbidden(String),
    /// Nobody may.
    Invalid(String),
}
