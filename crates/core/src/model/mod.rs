//! The types that every part shares: calls, contracts, labels and verdicts.

mod approval;
mod arguments;
mod built_in;
mod call;
mod contract;
mod definition;
mod field_trust;
mod handle;
mod hook;
mod host;
mod label;
mod need;
mod outcomes;
mod place;
mod reach;
mod reason;
mod record;
mod rights;
mod verdict;

pub use self::approval::{ApprovalState, Changed};
pub(crate) use self::arguments::{
    Arguments, Branch, Browser, Dialect, PageAction, SqlArgument, Test,
};
pub use self::built_in::BuiltIn;
pub(crate) use self::call::qualified_name;
pub use self::call::{CallContext, Pin, Principal, Route, ToolCall, Undoing};
pub use self::contract::{Containment, Contract, Effect};
pub(crate) use self::contract::{FieldLabel, Naming, Returns, Sibling, Target, Vouch};
pub use self::definition::Definition;
pub(crate) use self::field_trust::{FieldTrust, ancestors};
pub use self::handle::Hiding;
pub use self::handle::{HandleUse, Held, Hidden};
pub use self::hook::{Agent, Hook, Project};
pub use self::host::Host;
pub use self::label::{Label, Secrecy, Trust};
pub use self::need::{Need, Push};
pub(crate) use self::outcomes::Supplied;
pub use self::outcomes::{Outcomes, Undo};
pub(crate) use self::place::Locator;
pub use self::place::Place;
pub(crate) use self::reach::{Holder, Reach, Reread, Scope, is_field_character};
pub use self::reason::{Decision, Reason, Risk};
pub(crate) use self::record::{OPENED_SITE, naming};
pub use self::record::{Record, Standing};
pub(crate) use self::rights::resource_key;
pub use self::rights::{Counter, EarlierStop, Resource, Rights, Usage, parse_moment};
pub use self::verdict::{
    Finding, JudgedTarget, Lifted, Origin, Question, Spend, SuppliedValue, Verdict, linked_site,
};
pub(crate) use self::verdict::{
    LASTS, choices_subject_for_request, link_evidence, site_subject, site_subject_for_request,
};
