//! The MCP gateway's door: it turns each MCP request into a call on the monitor, and holds no policy.
//!
//! `sluicegate mcp` serves one [`Door`] on its standard streams. `sluicegate serve` gets one for
//! each principal from a [`DoorFactory`].

mod approval;
mod blocking;
mod browser;
mod call_options;
mod door;
mod factory;
mod handles;
mod log;
mod permit;
mod read_only;
mod servers;
mod tools;
mod version_check;

pub use approval::ApprovalPage;
pub use call_options::CallOptions;
pub use door::Door;
pub use factory::DoorFactory;
pub use handles::{EXTRACT, REVEAL};
pub use log::Log;
pub use permit::{DECISION, EXECUTION};
pub use servers::server_spec;
