//! Sluicegate's policy language and its decision function.
//!
//! Nothing here touches a file, a socket or a clock: [`decide`] and [`rule`] see only their arguments.
//! Programs that guard tools use `sluicegate-monitor`, which adds sessions, approvals and the audit log.

#[macro_use]
mod text;

mod agent;
mod authority;
mod browser;
mod conversion;
mod decide;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod model;
mod output;
mod policy;
mod ruling;
mod scan;
mod schema;
mod session;
mod shell;
mod sql;
mod values;
mod vouch;

pub use agent::{
    NEEDS, UNCONFINED, Variable, agent_folders, hook_settings, is_private, persistent_places,
};
pub use authority::{ApprovalRequest, Approver, Delegation, Disallowed, NewGrant, Remember};
pub use decide::final_answer::{Leak, leaks_in_answer, rule_on_answer};
pub use decide::{decide, decide_fully};
pub use model::{
    Agent, ApprovalState, BuiltIn, CallContext, Changed, Containment, Contract, Counter, Decision,
    Definition, EarlierStop, Effect, Finding, HandleUse, Held, Hidden, Hiding, Hook, Host,
    JudgedTarget, Label, Lifted, Need, Origin, Outcomes, Pin, Place, Principal, Project, Push,
    Question, Reason, Record, Resource, Rights, Risk, Route, Secrecy, Spend, Standing,
    SuppliedValue, ToolCall, Trust, Undo, Undoing, Usage, Verdict, linked_site, parse_moment,
};
pub use output::handles::{
    Extraction, HANDLE_PREFIX, accept_handles, fill_text, handles_in, value_as_text,
};
pub use output::{Frame, Output, Piece};
pub use policy::{
    Api, Approvers, AuditSettings, Compile, ConfigError, Endpoint, LaunchError, Mode, ModelRole,
    Notices, Oidc, Organisation, OrganisationFile, PackReader, PageChange, Policy, ProjectSettings,
    READ_ONLY, Sandbox, SandboxBackend, SandboxCredential, SandboxGrants, SandboxLimits, Server,
    ServerAddress, ServerLaunch, Severity, Slack, SlackChannel, pack, pack_names,
};
pub use ruling::{
    Action, Binding, Circumstances, JudgeAnswers, Ruling, rule, rule_on_takeover,
    rule_on_version_check,
};
pub use scan::markup::inert;
pub use scan::{
    Alert, Fingerprint, Fingerprints, MASK, Reduction, Secrets, credentials_in_env_file,
    is_env_file,
};
pub use session::{
    Content, CurrentRequest, Files, History, HistoryError, Seen, Session, output_label,
    undecided_label,
};
pub use shell::{Form, OUTSIDE_PROGRAMS, Part, Script, parts, path_words};
pub use text::{argument_digest, canonical_json, visible, visible_lines};
pub use values::link::is_shared_site;
pub use values::protected::{PERSISTENT_PATHS, Protected, persists, protection};
pub use vouch::{Harvest, Request, harvest};
