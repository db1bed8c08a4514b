//! Who may approve a call, what their approval grants, and what a session may delegate to a subagent.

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
    /// This person lacks the right, but somebody else may have it.
    Forbidden(String),
    /// The request is invalid, whoever makes it.
    Invalid(String),
}
