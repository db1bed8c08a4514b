//! The guard's own question to the person at the client, while a call waits for its permit.

use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use super::Gateway;
use super::caller::Caller;
use super::continuation::RequestDigest;
use super::questions::ANSWER_PATIENCE;
use crate::message::{Object, object};
use crate::protocol::Era;

const METHOD: &str = "elicitation/create";
const KEY: &str = "approval";

/// Puts a yes-or-no question to the client's user, by elicitation.
pub struct Prompter(mpsc::UnboundedSender<Prompt>);

pub(super) struct Prompt {
    message: String,
    answer: oneshot::Sender<bool>,
}

impl Prompter {
    /// Asks the question. Nothing proves that a person gave the client's answer. The receiver fails if no answer is
    /// given, and dropping it withdraws the question.
    pub fn ask(&self, message: String) -> oneshot::Receiver<bool> {
        let (answer, answered) = oneshot::channel();
        self.0.send(Prompt { message, answer }).ok();
        answered
    }

    /// `None` unless the client can show a form.
    pub(super) fn of(caller: &Caller) -> Option<(Self, mpsc::UnboundedReceiver<Prompt>)> {
        let modes = caller.capabilities["elicitation"].as_object()?;
        (modes.contains_key("form") || !modes.contains_key("url")).then(|| {
            let (sender, prompts) = mpsc::unbounded_channel();
            (Self(sender), prompts)
        })
    }
}

impl Gateway {
    /// Runs `admitting`, and forwards its prompts to the client. Returns the request to answer, which may be a retry,
    /// and the admission unless that request ended first. `None` if the client never retried.
    pub(super) async fn attend<T>(
        &self,
        mut caller: Caller,
        digest: &RequestDigest,
        mut prompts: Option<mpsc::UnboundedReceiver<Prompt>>,
        admitting: impl Future<Output = T>,
    ) -> Option<(Caller, Option<T>)> {
        let mut admitting = std::pin::pin!(admitting);
        let admitted = loop {
            let prompt = tokio::select! {
                biased;
                () = caller.ended() => break None,
                Some(prompt) = async { prompts.as_mut()?.recv().await } => prompt,
                admitted = &mut admitting => break Some(admitted),
            };
            caller = self.prompt(caller, digest, prompt).await?;
        };
        Some((caller, admitted))
    }

    /// Sends one prompt. A modern client answers by retrying its request. The admission is not polled until then, so
    /// that no call runs without a request to answer.
    async fn prompt(
        &self,
        caller: Caller,
        digest: &RequestDigest,
        prompt: Prompt,
    ) -> Option<Caller> {
        let Prompt {
            message,
            mut answer,
        } = prompt;
        let mut params = form(message);
        if caller.era == Era::Legacy {
            if let Some(mut exchange) = caller.peer.request(METHOD, &mut params) {
                tokio::spawn(async move {
                    let reply = tokio::select! {
                        reply = exchange.reply() => reply.ok().and_then(Result::ok),
                        () = answer.closed() => None,
                    };
                    reply.as_ref().and_then(read).map(|yes| answer.send(yes));
                });
            }
            return Some(caller);
        }
        let (state, resumed) = self.continuations.park(digest);
        caller.respond(Ok(json!({
            "resultType": "input_required",
            "requestState": state,
            "inputRequests": {KEY: {"method": METHOD, "params": params}},
        })));
        let (caller, responses) = timeout(ANSWER_PATIENCE, resumed).await.ok()?.ok()?;
        read(&responses[KEY]).map(|yes| answer.send(yes));
        Some(caller)
    }
}

/// The field is required and starts unticked, so a client that accepts forms unseen approves nothing.
fn form(message: String) -> Object {
    let field = json!({"type": "boolean", "title": "Let this call run once", "default": false});
    let schema =
        json!({"type": "object", "properties": {"approve": field}, "required": ["approve"]});
    object([
        ("message", Value::from(message)),
        ("requestedSchema", schema),
    ])
}

fn read(result: &Value) -> Option<bool> {
    match result["action"].as_str()? {
        "accept" => result["content"]["approve"].as_bool(),
        "decline" => Some(false),
        _ => None,
    }
}
