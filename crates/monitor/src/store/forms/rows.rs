//! The stored forms of sessions, dispatches, receipts and recordings.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sluicegate_core::{
    CurrentRequest, Decision, Fingerprint, Hidden, Label, Place, Principal, Reason, Record,
    Reduction, Rights, Seen, Standing, ToolCall, Undoing,
};

use super::is_default;
use crate::store::sql::form;
use crate::store::tables::audit::About;
use crate::store::tables::calls::Dispatch;
use crate::store::tables::receipts::{Plan, Terms};
use crate::store::tables::recording::{Step, UsedHandle};
use crate::store::tables::sessions::SessionRow;
use crate::types::{Execution, RaisedAlert, Ruled, SessionId};

stored!(
    Principal as PrincipalForm,
    Record as RecordForm,
    Fingerprint as FingerprintForm,
    Reduction as ReductionForm,
    About as AboutForm,
    Dispatch as DispatchForm,
    Hidden as HiddenForm,
    Execution as ExecutionForm,
    Terms as TermsForm,
    Plan as PlanForm,
    Step as StepForm,
    UsedHandle as UsedHandleForm,
    Ruled as RuledForm,
);
converted!(SessionRow as SessionForm);

#[derive(Serialize, Deserialize)]
struct SessionForm {
    id: SessionId,
    #[serde(with = "form")]
    principal: Principal,
    key: Option<String>,
    #[serde(with = "form")]
    first_label: Label,
    #[serde(with = "form")]
    label: Label,
    customer: Option<String>,
    intent: String,
    ancestors: Vec<SessionId>,
    rights: RightsForm,
    has_changed_things: bool,
    #[serde(with = "form")]
    alerts: Vec<RaisedAlert>,
    readers: Option<BTreeSet<String>>,
    reads_in_flight: u32,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    places: Vec<(String, String, Option<String>)>,
    #[serde(default, skip_serializing_if = "is_default")]
    searches_in_flight: u32,
    #[serde(
        default,
        skip_serializing_if = "is_default",
        with = "CurrentRequestForm"
    )]
    request: CurrentRequest,
    #[serde(default, skip_serializing_if = "is_default")]
    renewal: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "CurrentRequest")]
struct CurrentRequestForm {
    tools: Option<Vec<String>>,
    failure: Option<String>,
    overrides_customer: bool,
}

#[derive(Serialize, Deserialize)]
struct RightsForm {
    ends_at: Option<Timestamp>,
    tools: Option<Vec<String>>,
    fields: Option<Vec<String>>,
}

impl From<&SessionRow> for SessionForm {
    fn from(row: &SessionRow) -> Self {
        let Seen {
            label,
            readers,
            reads_in_flight,
            places,
            searches_in_flight,
        } = row.seen.clone();
        let Rights {
            ends_at,
            tools,
            fields,
            ..
        } = row.rights.clone();
        Self {
            id: row.id.clone(),
            principal: row.principal.clone(),
            key: row.key.clone(),
            first_label: row.first_label,
            label,
            customer: row.customer.clone(),
            intent: row.intent.clone(),
            ancestors: row.ancestors.clone(),
            rights: RightsForm {
                ends_at,
                tools,
                fields,
            },
            has_changed_things: row.has_changed_things,
            alerts: row.alerts.clone(),
            readers,
            reads_in_flight,
            places: places
                .into_iter()
                .map(|Place { server, kind, name }| (server, kind, name))
                .collect(),
            searches_in_flight,
            request: row.request.clone(),
            renewal: row.renewal.clone(),
        }
    }
}

impl From<SessionForm> for SessionRow {
    fn from(form: SessionForm) -> Self {
        let mut rights = Rights::default();
        RightsForm {
            ends_at: rights.ends_at,
            tools: rights.tools,
            fields: rights.fields,
        } = form.rights;
        Self {
            id: form.id,
            principal: form.principal,
            key: form.key,
            first_label: form.first_label,
            seen: Seen {
                label: form.label,
                readers: form.readers,
                reads_in_flight: form.reads_in_flight,
                places: form
                    .places
                    .into_iter()
                    .map(|(server, kind, name)| Place { server, kind, name })
                    .collect(),
                searches_in_flight: form.searches_in_flight,
            },
            customer: form.customer,
            intent: form.intent,
            request: form.request,
            renewal: form.renewal,
            ancestors: form.ancestors,
            rights,
            has_changed_things: form.has_changed_things,
            alerts: form.alerts,
            loaded: None,
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Principal")]
struct PrincipalForm {
    user: String,
    tenant: String,
    agent: String,
    roles: Vec<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Record")]
struct RecordForm {
    kind: String,
    value: String,
    standing: Standing,
    name: Option<String>,
    identity: String,
    owner: Option<String>,
    bound: Option<(String, String)>,
    source: String,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Fingerprint")]
struct FingerprintForm {
    #[serde(with = "form")]
    form: Reduction,
    length: usize,
    hint: usize,
    digest: String,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Reduction", rename_all = "snake_case")]
enum ReductionForm {
    Unspaced,
    Bare,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "About")]
struct AboutForm {
    tenant: String,
    user: String,
    agent: String,
    session_id: SessionId,
    intent_id: String,
    call_id: Option<String>,
    decision_id: Option<String>,
    action: Option<String>,
    resource: Option<String>,
    policy_version: Option<String>,
    input_digest: Option<String>,
    #[serde(with = "form")]
    undoes: Option<Undoing>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Dispatch")]
struct DispatchForm {
    #[serde(with = "form")]
    call: ToolCall,
    #[serde(with = "form")]
    returns: Label,
    names_readers: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    names_places: bool,
    names_env_file: bool,
    removes: Vec<String>,
    #[serde(with = "form")]
    creates: Vec<Record>,
    has_receipt: bool,
    is_cancelled: bool,
    changes_things: bool,
    #[serde(with = "form")]
    hidden: Option<Hidden>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Hidden")]
struct HiddenForm {
    #[serde(with = "form")]
    label: Label,
    is_whole: bool,
    names: BTreeSet<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Execution", rename_all = "snake_case")]
enum ExecutionForm {
    Blocked,
    DryRun,
    Committed,
    Failed,
    Unknown,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Terms")]
struct TermsForm {
    #[serde(with = "form")]
    about: About,
    asker: String,
    view: String,
    #[serde(with = "form")]
    returns: Label,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Plan")]
struct PlanForm {
    server: String,
    tool: String,
    arguments: Map<String, Value>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Step", rename_all = "snake_case")]
enum StepForm {
    Request {
        text: String,
        customer: Option<String>,
        #[serde(default, skip_serializing_if = "is_default")]
        tools: Option<Vec<String>>,
    },
    Content {
        source: String,
        #[serde(with = "form")]
        label: Label,
        content: Value,
    },
    Call {
        decision_id: String,
        #[serde(with = "form")]
        call: Box<ToolCall>,
        #[serde(with = "form")]
        principal: Principal,
        #[serde(with = "form")]
        handles: Vec<UsedHandle>,
        #[serde(with = "form")]
        ruled: Ruled,
        ran: bool,
    },
    Result {
        decision_id: String,
        data: Option<Value>,
        has_failed: bool,
        shown: Option<Value>,
    },
    DelegatedBy(SessionId),
    HandedBackBy(SessionId),
    Reset,
    Gap(#[serde(with = "form")] Label),
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "UsedHandle")]
struct UsedHandleForm {
    id: String,
    #[serde(with = "form")]
    label: Label,
    endorsed: Option<Value>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Ruled")]
struct RuledForm {
    decision: Decision,
    reasons: Vec<Reason>,
}
