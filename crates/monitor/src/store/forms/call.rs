//! The stored form of a call that is waiting or running.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sluicegate_core::{
    Agent, BuiltIn, CallContext, Definition, HandleUse, Hiding, Hook, Need, Pin, Project, Push,
    Route, ToolCall, Undoing,
};

use crate::store::sql::form;

stored!(
    Undoing as UndoingForm,
    Pin as PinForm,
    Route as RouteForm,
    BuiltIn as BuiltInForm,
    Hook as HookForm,
    Project as ProjectForm,
    Hiding as HidingForm,
    HandleUse as HandleUseForm,
    Need as NeedForm,
    Push as PushForm,
);
converted!(ToolCall as ToolCallForm);

#[derive(Serialize, Deserialize)]
struct ToolCallForm {
    server: String,
    tool: String,
    arguments: Value,
    definition: Option<Value>,
    #[serde(with = "form")]
    pin: Pin,
    confined: bool,
    idempotency_key: Option<String>,
    dry_run: bool,
    #[serde(with = "form")]
    undoes: Option<Undoing>,
    stated_roles: Option<Vec<String>>,
    #[serde(with = "form")]
    built_in: Option<BuiltIn>,
    #[serde(with = "form")]
    hook: Option<Hook>,
    is_agents_own: bool,
    #[serde(with = "form")]
    hiding: Option<Hiding>,
    prints_pages: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    sites: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty", with = "form")]
    needs: Vec<Need>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    words: Vec<String>,
    #[serde(default, skip_serializing_if = "super::is_default")]
    is_only_observed: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    snapshot_of: Option<String>,
}

impl From<&ToolCall> for ToolCallForm {
    fn from(call: &ToolCall) -> Self {
        let CallContext {
            built_in,
            hook,
            is_agents_own,
            hiding,
            prints_pages,
            sites,
            needs,
            words,
            is_only_observed,
            snapshot_of,
        } = CallContext::of(call);
        Self {
            server: call.server.clone(),
            tool: call.tool.clone(),
            arguments: call.arguments.clone(),
            definition: call.definition.as_ref().map(|it| it.json().clone()),
            pin: call.pin,
            confined: call.confined,
            idempotency_key: call.idempotency_key.clone(),
            dry_run: call.dry_run,
            undoes: call.undoes.clone(),
            stated_roles: call.stated_roles.clone(),
            built_in,
            hook,
            is_agents_own,
            hiding,
            prints_pages,
            sites,
            needs,
            words,
            is_only_observed,
            snapshot_of,
        }
    }
}

impl From<ToolCallForm> for ToolCall {
    fn from(form: ToolCallForm) -> Self {
        let mut call = Self::new(form.server, form.tool, form.arguments);
        call.definition = form.definition.map(|json| Arc::new(Definition::new(json)));
        (call.pin, call.confined, call.dry_run) = (form.pin, form.confined, form.dry_run);
        (call.idempotency_key, call.undoes) = (form.idempotency_key, form.undoes);
        call.stated_roles = form.stated_roles;
        let context = CallContext {
            built_in: form.built_in,
            hook: form.hook,
            is_agents_own: form.is_agents_own,
            hiding: form.hiding,
            prints_pages: form.prints_pages,
            sites: form.sites,
            needs: form.needs,
            words: form.words,
            is_only_observed: form.is_only_observed,
            snapshot_of: form.snapshot_of,
        };
        context.onto(call)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Undoing")]
struct UndoingForm {
    decision_id: String,
    by: String,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Pin", rename_all = "snake_case")]
enum PinForm {
    Reviewed,
    Changed,
    New,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Route", rename_all = "snake_case")]
enum RouteForm {
    Listed,
    Open,
    Barred,
    Approved,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "BuiltIn", rename_all = "snake_case")]
enum BuiltInForm {
    Read,
    Fetch,
    ProxiedFetch(#[serde(with = "form")] Route),
    ProxiedSend(#[serde(with = "form")] Route),
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Hook")]
struct HookForm {
    agent: Agent,
    #[serde(with = "form")]
    project: Project,
    folder: PathBuf,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    folders: Vec<PathBuf>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Project")]
struct ProjectForm {
    root: PathBuf,
    remotes: Option<BTreeSet<String>>,
    has_sandbox: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Hiding")]
struct HidingForm {
    hides_result: bool,
    #[serde(with = "form")]
    uses: Vec<HandleUse>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "HandleUse")]
struct HandleUseForm {
    handle: String,
    argument: String,
    locates: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Need", rename_all = "snake_case")]
enum NeedForm {
    Read(PathBuf),
    Secret(PathBuf),
    Write {
        path: PathBuf,
        is_folder: bool,
    },
    Protected(PathBuf),
    Checkout(PathBuf),
    Clone(PathBuf),
    GitSetting {
        key: String,
        value: Option<String>,
    },
    Port(u16),
    Serve(u16),
    OwnPort(u16),
    Variable(String),
    Program {
        path: PathBuf,
        arguments: Vec<String>,
    },
    Url {
        url: String,
        sends: bool,
    },
    Site(String),
    Remote(String),
    Push(#[serde(with = "form")] Push),
    Again(#[serde(with = "form")] Box<Need>),
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Push")]
struct PushForm {
    url: String,
    name: String,
    is_forced: bool,
    is_deletion: bool,
    workflows: Vec<String>,
}
