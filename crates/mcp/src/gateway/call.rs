//! The three requests that need a permit: each is parsed, put to the guard, sent and answered here.

use std::sync::Arc;

use serde_json::{Value, json};

use super::caller::{self, Caller};
use super::continuation;
use super::execution::Execution;
use super::guard::{Call, GUARD_META, Outcome, Permit, Stopped, Subject};
use super::reader::Reader;
use super::server::Server;
use super::{Gateway, Prompter, text};
use crate::blocking;
use crate::message::{INVALID_PARAMS, Object, Reply, error, member, object};
use crate::protocol::{self, Era, List, TRACEPARENT};

/// The error code of a stopped request that has no `isError` result. JSON-RPC leaves it free.
const STOPPED: i64 = -31000;

/// The members that say what a request asks for.
const DECISIVE: [&str; 5] = ["name", "uri", "arguments", "requestState", "inputResponses"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Tool,
    Resource,
    Prompt,
}

impl Kind {
    pub fn of(method: &str) -> Option<Self> {
        [Self::Tool, Self::Resource, Self::Prompt]
            .into_iter()
            .find(|kind| kind.method() == method)
    }

    pub fn method(self) -> &'static str {
        match self {
            Self::Tool => "tools/call",
            Self::Resource => "resources/read",
            Self::Prompt => "prompts/get",
        }
    }

    fn stopped(self, Stopped { text, meta, result }: Stopped) -> Reply {
        if self != Self::Tool {
            return Err(json!({"code": STOPPED, "message": text, "data": meta}));
        }
        if let Some(result) = result {
            return Ok(*result);
        }
        let mut result = json!({"content": [{"type": "text", "text": text}], "isError": true});
        if !meta.is_empty() {
            result["_meta"] = meta.into();
        }
        Ok(result)
    }
}

struct Admitted {
    server: Arc<Server>,
    permit: Box<dyn Permit>,
    /// For a tool, the definition that was judged.
    tool: Option<Arc<Value>>,
}

impl Gateway {
    pub(super) async fn call(&self, caller: Caller, kind: Kind, mut params: Object) {
        let digest = match caller.era {
            Era::Modern => continuation::digest(kind.method(), &params),
            Era::Legacy => Default::default(),
        };
        if ["requestState", "inputResponses"]
            .iter()
            .any(|key| !member(&params, key).is_null())
        {
            return self.continuations.resume(caller, &digest, params);
        }
        let (prompter, prompts) = Prompter::of(&caller).unzip();
        let admitting = self.admit(kind, &mut params, prompter);
        let Some((caller, admitted)) = self.attend(caller, &digest, prompts, admitting).await
        else {
            return;
        };
        let admitted = admitted.unwrap_or_else(|| Err(Err(caller::interrupted())));
        let Admitted {
            server,
            mut permit,
            tool,
        } = match admitted {
            Ok(admitted) => admitted,
            Err(mut reply) => {
                if let (Era::Legacy, Ok(Value::Object(result))) = (caller.era, &mut reply) {
                    fit_for_legacy(result);
                }
                return caller.respond(reply);
            }
        };
        params.shift_remove("task");
        for (key, value) in permit.meta() {
            protocol::set_meta(&mut params, &key, value);
        }
        match (kind, permit.arguments().clone()) {
            (Kind::Resource | Kind::Prompt, Value::Object(judged)) => params.extend(judged),
            (_, judged) => drop(params.insert("arguments".into(), judged)),
        }
        let era = caller.era;
        let mut execution = Execution::new(&server, &self.continuations, caller, digest);
        let outcome = execution.run(kind.method(), params, tool.as_ref()).await;
        if let (Kind::Tool, Outcome::Answered(Ok(result))) = (kind, &outcome) {
            self.remember_links(&server, result);
        }
        let afterwards = permit.afterwards();
        let mut reply = blocking::run(|| permit.settle(outcome))
            .unwrap_or_else(|stopped| kind.stopped(stopped));
        if let Some(afterwards) = afterwards {
            blocking::wait(afterwards).await;
        }
        if let (Kind::Tool, Era::Legacy, Ok(Value::Object(result))) = (kind, era, &mut reply) {
            fit_for_legacy(result);
        }
        execution.finish(reply);
    }

    /// Finds the server and asks the guard. What is judged is taken out of `params`; an error is the
    /// reply that the client gets instead.
    async fn admit(
        &self,
        kind: Kind,
        params: &mut Object,
        prompter: Option<Prompter>,
    ) -> Result<Admitted, Reply> {
        refuse_lookalike_keys(params).map_err(Err)?;
        let unsent = |why: String| kind.stopped(format!("Nothing was sent: {why}.").into());
        let mut tool = None;
        let (server, subject, arguments) = match kind {
            Kind::Tool => {
                let arguments = take_arguments(params).map_err(Err)?;
                let public = text(params, "name").map_err(Err)?;
                if self.own_tools().iter().any(|tool| tool["name"] == public) {
                    let result =
                        blocking::wait(self.guard.call_own(public.to_owned(), arguments)).await;
                    return Err(result.or_else(|stopped| kind.stopped(stopped)));
                }
                let (server, name) = self.named(List::Tools, params).await.map_err(Err)?;
                let listing = server.listing(List::Tools).await.map_err(unsent)?;
                let listed = listing.live.get(&name).cloned();
                tool = Some(listed.ok_or_else(|| Err(unknown(List::Tools, &name)))?);
                params.insert("name".into(), name.clone().into());
                (server, Subject::Tool(name), arguments)
            }
            Kind::Prompt => {
                let arguments = take_arguments(params).map_err(Err)?;
                let (server, name) = self.named(List::Prompts, params).await.map_err(Err)?;
                let judged = object([("name", name.into()), ("arguments", arguments)]);
                (server, Subject::Prompt, judged.into())
            }
            Kind::Resource => {
                let uri = text(params, "uri").map_err(Err)?;
                let server = self.owner(uri).await.map_err(Err)?;
                let listing = server.last_listing(List::Resources);
                let listed = listing.is_some_and(|listing| listing.live.contains_key(uri));
                let judged = json!({"uri": uri});
                params.shift_remove("arguments");
                (server, Subject::Resource { listed }, judged)
            }
        };
        server.connection().await.map_err(unsent)?;
        let call = Call {
            server: server.entry.name.clone(),
            subject,
            arguments,
            meta: take_guard_meta(params),
            traceparent: protocol::meta(params, TRACEPARENT)
                .and_then(Value::as_str)
                .map(str::to_owned),
            reader: Reader(Arc::clone(&server)),
            prompter,
        };
        let permit = blocking::wait(self.guard.admit(call))
            .await
            .map_err(|stopped| kind.stopped(stopped))?;
        Ok(Admitted {
            server,
            permit,
            tool,
        })
    }

    async fn named(&self, list: List, params: &Object) -> Result<(Arc<Server>, String), Value> {
        let public = text(params, "name")?;
        self.resolve(list, public)
            .await
            .ok_or_else(|| unknown(list, public))
    }
}

fn unknown(list: List, name: &str) -> Value {
    let noun = list.member().trim_end_matches('s');
    error(INVALID_PARAMS, format!("Unknown {noun}: {name:.128}"))
}

fn take_arguments(params: &mut Object) -> Result<Value, Value> {
    match params.get_mut("arguments").map(Value::take) {
        None | Some(Value::Null) => Ok(Object::new().into()),
        Some(arguments @ Value::Object(_)) => Ok(arguments),
        Some(_) => Err(error(INVALID_PARAMS, "`arguments` must be an object")),
    }
}

fn take_guard_meta(params: &mut Object) -> Object {
    let Some(Value::Object(meta)) = params.get_mut("_meta") else {
        return Object::new();
    };
    let is_for_guard = |(key, _): &(String, Value)| key.starts_with(GUARD_META);
    let (taken, left) = std::mem::take(meta).into_iter().partition(is_for_guard);
    *meta = left;
    taken
}

/// Go's JSON decoder ignores case, so to such a server `Arguments` is a duplicate key.
fn refuse_lookalike_keys(params: &Object) -> Result<(), Value> {
    for key in params
        .keys()
        .filter(|key| !DECISIVE.contains(&key.as_str()))
    {
        let folded = key.to_uppercase();
        if let Some(real) = DECISIVE
            .iter()
            .find(|real| real.eq_ignore_ascii_case(&folded))
        {
            return Err(error(
                INVALID_PARAMS,
                format!("`{key}` could be read as `{real}`"),
            ));
        }
    }
    Ok(())
}

/// Only the modern era allows structured content that is not an object.
fn fit_for_legacy(result: &mut Object) {
    if !member(result, "structuredContent").is_object()
        && let Some(structured) = result.shift_remove("structuredContent")
        && member(result, "content")
            .as_array()
            .is_none_or(Vec::is_empty)
    {
        let block = json!({"type": "text", "text": structured.to_string()});
        result.insert("content".into(), json!([block]));
    }
}
