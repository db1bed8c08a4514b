//! A module for each command, with its options and its work.

pub mod agent;
pub mod allow;
pub mod approvals;
pub mod audit;
pub mod check;
pub mod demo;
pub mod doctor;
pub mod endorse;
pub mod explain;
pub mod init;
pub mod invite;
pub mod key;
pub mod login;
pub mod mcp;
pub mod probe;
pub mod replay;
mod request_tools;
pub mod resolve;
pub mod roles;
pub mod run;
pub mod scenario;
pub mod session;
pub mod shell;
pub mod token;
pub mod tools;
pub mod undo;
pub mod verify;
