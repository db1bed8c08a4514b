//! MCP framing, both protocol eras and server supervision. This crate knows no policy.
//!
//! Messages stay raw JSON values, so fields that this crate has never heard of cross unchanged. [`serve_stdio`] and
//! [`Endpoint`] put many servers behind one endpoint, and ask a [`Guard`] before each call.

mod blocking;
mod endpoint;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod gateway;
mod http;
pub mod json;
mod lines;
mod message;
mod once;
mod peer;
mod protocol;
mod stdio;
mod upstream;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use crate::endpoint::{Backing, Endpoint};
pub use crate::gateway::guard::{
    Admission, Call, GUARD_META, Guard, Outcome, OwnCall, Permit, Stopped, Subject, Topic,
};
pub use crate::http::{http_client, is_loopback, why_failed};
pub use gateway::reader::Reader;
pub use gateway::{Prompter, ServerEntry};
pub use message::Reply;
pub use once::call_tool;
pub use stdio::serve_stdio;
pub use upstream::{
    Bearer, Program, Remote, ServerError, ServerSpec, Shared, Transport, list_tools,
};

#[doc(hidden)]
pub use upstream::{group::Group as ProcessGroup, program::locate as locate_program};

/// Every critical section here leaves its data whole, so a poisoned lock is still usable.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
