//! What the gateway asks of whoever holds the policy.

use std::pin::Pin;

use serde_json::{Map, Value};
use tokio::sync::watch;

use crate::Reader;
use crate::message::Reply;

/// Stands between the client and every server. Its methods may block for a moment, as may
/// each poll of an admission.
pub trait Guard: Send + Sync {
    /// The definitions to show the client, given those that `server` has just listed to a client
    /// that `declared` these capabilities.
    fn offer_tools(
        &self,
        server: &str,
        declared: &Value,
        listed: &[Value],
    ) -> Result<Vec<Value>, String>;

    /// The tools that `server` offered in an earlier run. While it is down, they keep other
    /// servers' tools under the names that they have when it is up.
    fn expected_tools(&self, server: &str) -> Vec<String>;

    /// Whether a call that was judged under one definition, as its server listed it, may be sent under the other.
    fn is_same_tool(&self, judged: &Value, listed: &Value) -> bool {
        judged == listed
    }

    /// Signals each time that the result of [`offer_tools`](Self::offer_tools) may have changed.
    fn new_offers(&self) -> watch::Receiver<()>;

    /// Decides a call, waiting if need be. The future is dropped if the client cancels.
    fn admit(&self, call: Call) -> Admission<'_>;

    /// The definitions of tools that the guard serves itself. A server's tool of the same name
    /// gets that server's prefix.
    fn own_tools(&self) -> Vec<Value> {
        Vec::new()
    }

    /// Runs one of [`own_tools`](Self::own_tools), and gives its result.
    fn call_own(&self, name: String, _arguments: Value) -> OwnCall<'_> {
        Box::pin(async move { Err(format!("There is no tool `{name}`.").into()) })
    }

    /// Sees, and may edit, whatever a server says to the client apart from the answer to a call.
    /// An error withholds it.
    fn inspect(&self, server: &str, topic: Topic, content: &mut Value) -> Result<(), String>;

    /// A line for the operator, from or about `server`. It is raw: mask and escape it.
    fn log(&self, server: &str, line: &str);

    /// A line that `server` itself printed.
    fn printed(&self, server: &str, line: &str) {
        self.log(server, line);
    }

    /// The client has gone, so nothing should wait for a person any longer.
    fn client_left(&self);
}

/// What a message from a server is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Topic {
    /// The server itself: its instructions, and its lists of tools, prompts and templates.
    Itself,
    /// A call that was permitted: its progress.
    Call,
    /// A message of the server's log.
    Log,
    /// Anything that the server knows: lists of resources, completions, questions.
    Anything,
}

pub type Admission<'a> =
    Pin<Box<dyn Future<Output = Result<Box<dyn Permit>, Stopped>> + Send + 'a>>;

pub type OwnCall<'a> = Pin<Box<dyn Future<Output = Result<Value, Stopped>> + Send + 'a>>;

/// A request that makes a server act or read.
pub struct Call {
    pub server: String,
    pub subject: Subject,
    pub arguments: Value,
    /// The members of the request's `_meta` under [`GUARD_META`]. No server gets them.
    pub meta: Map<String, Value>,
    /// The W3C trace context of the request, unchecked.
    pub traceparent: Option<String>,
    pub reader: Reader,
    /// `None` if the client cannot ask its user.
    pub prompter: Option<crate::Prompter>,
}

/// The prefix of the `_meta` keys that are sent to or by the guard.
pub const GUARD_META: &str = "dev.sluicegate/";

pub enum Subject {
    /// `tools/call`, under the server's own name for the tool. It is sent only if the definition
    /// is still the one last given to [`Guard::offer_tools`].
    Tool(String),
    /// `resources/read`. The arguments are `{"uri": …}`.
    Resource {
        /// Whether the server has listed this very URI.
        listed: bool,
    },
    /// `prompts/get`. The arguments are `{"name": …, "arguments": {…}}`.
    Prompt,
}

/// Permission to send one call. It covers every round of an `input_required` exchange.
pub trait Permit: Send {
    /// The only arguments that are sent.
    fn arguments(&self) -> &Value;

    /// What to add to the request's `_meta`.
    fn meta(&self) -> Map<String, Value> {
        Map::new()
    }

    /// What the guard does once the call is settled, before the client is answered.
    fn afterwards(&mut self) -> Option<Pin<Box<dyn Future<Output = ()> + Send>>> {
        None
    }

    /// Records how the call ended, and gives what the client is to see.
    fn settle(self: Box<Self>, outcome: Outcome) -> Result<Reply, Stopped>;
}

pub enum Outcome {
    Answered(Reply),
    /// The server never heard of the call, for the reason given.
    NotSent(String),
    /// The call was sent and may have had its effect, but no answer came, for the reason given.
    Unknown(String),
    /// The call was sent, and the client then cancelled it.
    Cancelled,
}

/// Why a call has no answer from its server. A tool call gets it as an `isError` result, and any
/// other as a JSON-RPC error.
pub struct Stopped {
    pub text: String,
    /// For the result's `_meta`, or the error's `data`.
    pub meta: Map<String, Value>,
    /// A tool's result to give instead, such as that of an earlier call.
    pub result: Option<Box<Value>>,
}

impl From<String> for Stopped {
    fn from(text: String) -> Self {
        let meta = Map::new();
        Self {
            text,
            meta,
            result: None,
        }
    }
}
