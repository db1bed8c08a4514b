//! Many servers behind one endpoint, apart from any transport.
//!
//! A request from the client becomes a [`Caller`], which knows the era to answer in. Each server has
//! a supervisor task. Calls go through the guard in [`call`] and are carried out in [`execution`].

mod audience;
mod call;
mod caller;
mod catalog;
mod client;
mod continuation;
mod execution;
pub(crate) mod guard;
mod names;
mod opening;
mod prompt;
mod questions;
pub(crate) mod reader;
mod resources;
mod server;
mod subscriptions;
mod supervisor;

use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::task::JoinSet;

use self::guard::Guard;
use crate::http::headers::Mirrored;
use crate::lock;
use crate::message::{INVALID_PARAMS, METHOD_NOT_FOUND, Message, Object, Reply, error, member};
use crate::peer::{Event, NoReply};
use crate::protocol::{Era, Level, List};
use crate::upstream::ServerSpec;
use audience::Audience;
use call::Kind;
use caller::Caller;
pub(crate) use caller::Origin;
use catalog::Catalog;
pub(crate) use client::Client;
use continuation::Continuations;
pub use prompt::Prompter;
use server::Server;

/// One server behind the gateway.
pub struct ServerEntry {
    /// The prefix for a tool whose name clashes, and what the guard knows the server by.
    pub name: String,
    pub spec: ServerSpec,
    /// How long a call may go without an answer or a sign of progress.
    pub call_timeout: Duration,
    /// Whether the server may ask the client's model for completions.
    pub sampling: bool,
}

pub(crate) struct Gateway {
    guard: Arc<dyn Guard>,
    audience: Arc<Audience>,
    servers: Vec<Arc<Server>>,
    catalog: Catalog,
    continuations: Continuations,
    /// `None` until the client has said what it can do, which the servers must be told.
    supervisors: Mutex<Option<JoinSet<()>>>,
    stopping: watch::Sender<bool>,
}

impl Gateway {
    pub fn new(entries: Vec<ServerEntry>, guard: Arc<dyn Guard>) -> io::Result<Arc<Self>> {
        let audience = Arc::new(Audience::default());
        let server = |entry| Arc::new(Server::new(entry, guard.clone(), audience.clone()));
        Ok(Arc::new(Self {
            servers: entries.into_iter().map(server).collect(),
            guard,
            audience,
            catalog: Catalog::default(),
            continuations: Continuations::new()?,
            supervisors: Mutex::default(),
            stopping: watch::Sender::new(false),
        }))
    }

    /// Adds a client, for as long as the result is held.
    pub fn join(&self, client: Client) -> Arc<Client> {
        self.audience.join(client)
    }

    /// Takes one message from a client. A request is answered later, by a task of its own.
    pub fn receive(self: &Arc<Self>, client: &Arc<Client>, message: Message) {
        let peer = client.peer();
        match message {
            Message::Request { id, method, params } => {
                let origin = Origin {
                    client: Arc::clone(client),
                    peer: Arc::clone(&peer),
                    headers: None,
                };
                if let Err(error) = self.request(origin, id.clone(), method, params) {
                    peer.respond(&id, &Err(error));
                }
            }
            Message::Notification { method, params } => self.notified(client, &method, params),
            Message::Response { id, reply } => peer.deliver(&id, Event::Done(Ok(reply))),
            Message::Refused { envelope, fault } => match envelope.id {
                Some(id) if envelope.has_reply && !envelope.has_method => {
                    peer.deliver(&id, Event::Done(Err(NoReply::Unreadable(fault))));
                }
                id => peer.respond(&id.unwrap_or_default(), &Err(fault.to_error())),
            },
        }
    }

    /// Starts to answer a request, unless it is not fit to be read.
    pub fn request(
        self: &Arc<Self>,
        origin: Origin,
        id: Value,
        method: String,
        params: Object,
    ) -> Result<(), Value> {
        let caller = Caller::new(origin, id, &method, &params)?;
        self.start_servers(&caller, &params);
        tokio::spawn(Arc::clone(self).answer(caller, method, params));
        Ok(())
    }

    /// Whether any request or call is open.
    pub fn is_busy(&self) -> bool {
        self.audience
            .clients()
            .iter()
            .any(|client| client.is_busy())
            || self
                .servers
                .iter()
                .any(|server| !server.calls.borrow().is_empty())
    }

    /// The clients will send no more, so nothing waits for them any longer.
    pub fn close(&self) {
        self.audience
            .clients()
            .iter()
            .for_each(|client| client.leave());
        self.continuations.close();
        self.guard.client_left();
    }

    /// Closes, and returns when the open requests have been answered.
    pub async fn drain(&self) {
        self.close();
        for client in self.audience.clients() {
            client.idle().await;
        }
    }

    /// Ends what is still open, so that each call is settled, and then stops the servers.
    pub async fn stop(&self) {
        self.audience
            .clients()
            .iter()
            .for_each(|client| client.interrupt_all());
        self.drain().await;
        for server in &self.servers {
            server.idle().await;
        }
        self.stopping.send_replace(true);
        let mut supervisors = lock(&self.supervisors).take().unwrap_or_default();
        while supervisors.join_next().await.is_some() {}
    }

    fn notified(&self, client: &Client, method: &str, params: Object) {
        match method {
            "notifications/initialized" => client.mark_initialized(),
            "notifications/cancelled" => client.cancel(member(&params, "requestId")),
            "notifications/progress" => {
                let token = member(&params, "progressToken").clone();
                client.peer().deliver(&token, Event::Progress(params));
            }
            "notifications/roots/list_changed" if client.is_sole => {
                let connections = self.servers.iter().filter_map(|server| server.current());
                for connection in connections.filter(|connection| connection.era == Era::Legacy) {
                    connection.peer.notify(method, &params);
                }
            }
            _ => {}
        }
    }

    async fn answer(self: Arc<Self>, caller: Caller, method: String, params: Object) {
        if let Some(kind) = Kind::of(&method) {
            if let Err(mismatch) = self.check_mirrored(&caller, kind, &params).await {
                return caller.respond(Err(mismatch));
            }
            return self.call(caller, kind, params).await;
        }
        let reply = tokio::select! {
            biased;
            () = caller.ended() => Err(caller::interrupted()),
            reply = self.plain_request(&caller, &method, params) => reply,
        };
        let client = Arc::clone(&caller.client);
        caller.respond(reply);
        if method == "initialize" {
            client.mark_welcomed();
        }
    }

    /// Every request that needs no permit.
    async fn plain_request(&self, caller: &Caller, method: &str, params: Object) -> Reply {
        if let Some(list) = List::ALL.into_iter().find(|list| list.method() == method) {
            return self.list(caller, list, &params).await;
        }
        match (method, caller.era) {
            ("ping", _) => Ok(json!({})),
            ("initialize" | "server/discover", _) => Ok(self.welcome(caller, &params).await),
            ("completion/complete", _) => self.complete(caller, params).await,
            ("logging/setLevel", Era::Legacy) => self.set_level(caller, &params),
            ("resources/subscribe", Era::Legacy) => self.subscribe(caller, &params).await,
            ("resources/unsubscribe", Era::Legacy) => self.unsubscribe(caller, &params),
            ("subscriptions/listen", Era::Modern) => self.listen(caller, &params).await,
            _ => Err(error(METHOD_NOT_FOUND, "Method not found")),
        }
    }

    /// Checks that a call's `Mcp-Param-*` headers match its arguments.
    async fn check_mirrored(
        &self,
        caller: &Caller,
        kind: Kind,
        params: &Object,
    ) -> Result<(), Value> {
        if let (Some(sent), Kind::Tool) = (&caller.headers, kind)
            && let Some((server, name)) = self.resolve(List::Tools, text(params, "name")?).await
            && let Some(listing) = server.last_listing(List::Tools)
            && let Some(tool) = listing.live.get(&name)
        {
            return Mirrored::of(tool).check(sent, member(params, "arguments"));
        }
        Ok(())
    }

    fn set_level(&self, caller: &Caller, params: &Object) -> Reply {
        let level = Level::read(member(params, "level")).ok_or_else(caller::unknown_level)?;
        caller.client.set_level(level);
        let level = self
            .audience
            .legacy()
            .map(|client| client.level())
            .fold(level, Level::min);
        for server in &self.servers {
            server.set_level(level);
        }
        Ok(json!({}))
    }
}

/// The string member `key` of a request's parameters.
fn text<'a>(params: &'a Object, key: &str) -> Result<&'a str, Value> {
    let found = member(params, key).as_str();
    found.ok_or_else(|| error(INVALID_PARAMS, format!("`{key}` must be a string")))
}
