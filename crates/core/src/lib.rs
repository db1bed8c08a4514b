//! Sluicegate's policy language and its decision function.
//!
//! Nothing here touches a file, a socket or a clock: [`decide`] sees only its arguments. Programs
//! that guard tools use `sluicegate-monitor`, which adds sessions, approvals and the audit log.

#[macro_use]
mod keyword;

mod agent;
mod argument_digest;
mod argument_path;
mod call;
mod condition;
mod config;
mod contain;
mod contract;
mod decide;
mod definition;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod handles;
mod harvest;
mod history;
mod known;
mod label;
mod leaks;
mod markup;
mod normalise;
mod outcomes;
mod parallel;
mod reason;
mod request;
mod rights;
mod secrets;
mod shell;
mod signs;
mod text;
mod values;
mod verdict;

pub use agent::{
    Agent, Form, Hook, NEEDS, Need, OUTSIDE_PROGRAMS, Project, Push, UNCONFINED, Variable,
    agent_folders, credentials_in_env_file, hook_settings, is_env_file, is_private,
    persistent_places,
};
pub use argument_digest::argument_digest;
pub use call::{Pin, Principal, Route, ToolCall, Undoing};
pub use config::AuditSettings;
pub use config::{Api, Endpoint, ModelRole};
pub use config::{
    Approvers, ConfigError, Host, LaunchError, Mode, Notices, Oidc, Policy, ProjectSettings,
    Sandbox, SandboxBackend, SandboxCredential, SandboxGrants, SandboxLimits, Server,
    ServerAddress, ServerLaunch, Severity, pack, pack_names,
};
pub use contain::{Alert, Containment, Frame, Output, Piece};
pub use contract::{Contract, Effect};
pub use decide::answer::{Leak, leaks_in_answer};
pub use decide::decide;
pub use definition::{Definition, canonical_json};
pub use handles::{
    Extraction, HANDLE_PREFIX, HandleUse, Held, Hidden, accept_handles, fill_text, handles_in,
    value_as_text,
};
pub use harvest::{Harvest, Record, Standing, harvest};
pub use history::{History, HistoryError, Session};
pub use label::{Label, Secrecy, Trust};
pub use leaks::{Fingerprint, Fingerprints};
pub use markup::inert;
pub use outcomes::{Outcomes, Undo};
pub use reason::{Decision, Reason, Risk};
pub use request::Request;
pub use rights::{Counter, EarlierStop, Resource, Rights, Usage, parse_moment};
pub use secrets::{MASK, Secrets};
pub use shell::{Part, Script, parts, path_words};
pub use text::{visible, visible_lines};
pub use values::protected::{PERSISTENT_PATHS, Protected, persists, protection};
pub use verdict::{Finding, JudgedTarget, Lifted, Origin, Question, Spend, Verdict, linked_site};
