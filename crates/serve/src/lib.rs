//! `sluicegate serve`: the decision API, the MCP gateway and the console, over HTTP.

mod api;
mod auth;
mod caller;
mod console;
mod endpoints;
mod failure;
mod health;
mod http;
mod limits;
mod mcp;
mod metrics;
mod replica;
mod server;
mod slack;
mod start;

pub use auth::Tokens;
pub use caller::HTTP_AGENT;
pub use console::{Popup, invite};
pub use start::Serve;
