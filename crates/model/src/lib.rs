//! One client for Chat Completions, Responses and Messages, and the [`Context`] that assembles
//! what a model is shown. This crate decides nothing: whatever a model answers is untrusted.

mod anthropic;
mod client;
mod context;
mod error;
mod message;
mod openai;
mod responses;

pub use client::Client;
pub use context::{Context, Observation};
pub use error::Error;
pub use message::{Format, Message, Prompt, Reply, Tool, ToolUse};
