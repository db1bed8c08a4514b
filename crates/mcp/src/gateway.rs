//! Many servers behind one endpoint, apart from any transport.
//!
//! A request from the client becomes a [`Caller`], which knows the era to answer in. Each server has
//! a supervisor task. Calls go through the guard in [`call`] and are carried out in [`execution`].

mod call;
mod caller;
mod catalog;
mod client;
mod continuation;
mod execution;
mod names;
mod opening;
mod prompt;
mod questions;
pub(crate) mod reader;
mod resources;
mod server;
mod subscriptions;
mod supervisor;

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::guard::Guard;
use crate::lock;
use crate::message::{INVALID_PARAMS, METHOD_NOT_FOUND, Message, Object, Reply, error, member};
use crate::peer::{Event, NoReply, Peer};
use crate::protocol::{Era, Level, List};
use crate::upstream::ServerSpec;
use call::Kind;
use caller::Caller;
use catalog::Catalog;
use client::Client;
use continuation::Continuations;
pub use prompt::Prompter;
use server::Server;
use subscriptions::Subscription;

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
    client: Arc<Client>,
    servers: Vec<Arc<Server>>,
    catalog: Catalog,
    continuations: Continuations,
    /// What a legacy client has subscribed to, by URI.
    subscribed: Mutex<HashMap<String, Subscription>>,
    /// `None` until the client has said what it can do, which the servers must be told.
    supervisors: Mutex<Option<JoinSet<()>>>,
    stopping: watch::Sender<bool>,
}

impl Gateway {
    pub fn new(
        entries: Vec<ServerEntry>,
        guard: Arc<dyn Guard>,
        client: Arc<Peer>,
    ) -> io::Result<Arc<Self>> {
        let client = Arc::new(Client::new(client));
        let server = |entry| Arc::new(Server::new(entry, guard.clone(), client.clone()));
        Ok(Arc::new(Self {
            servers: entries.into_iter().map(server).collect(),
            guard,
            client,
            catalog: Catalog::default(),
            continuations: Continuations::new()?,
            subscribed: Mutex::default(),
            supervisors: Mutex::default(),
            stopping: watch::Sender::new(false),
        }))
    }

    /// Takes one message from the client. A request is answered later, by a task of its own.
    pub fn receive(self: &Arc<Self>, message: Message) {
        let client = &self.client.peer;
        match message {
            Message::Request { id, method, params } => {
                match Caller::new(&self.client, id.clone(), &method, &params) {
                    Ok(caller) => {
                        self.start_servers(&caller, &params);
                        tokio::spawn(Arc::clone(self).answer(caller, method, params));
                    }
                    Err(error) => client.respond(&id, &Err(error)),
                }
            }
            Message::Notification { method, params } => self.notified(&method, params),
            Message::Response { id, reply } => client.deliver(&id, Event::Done(Ok(reply))),
            Message::Refused { envelope, fault } => match envelope.id {
                Some(id) if envelope.has_reply && !envelope.has_method => {
                    client.deliver(&id, Event::Done(Err(NoReply::Unreadable(fault))));
                }
                id => client.respond(&id.unwrap_or_default(), &Err(fault.to_error())),
            },
        }
    }

    /// The client will send no more. Returns when its open requests have been answered.
    pub async fn drain(&self) {
        self.client.leave();
        self.continuations.close();
        self.guard.client_left();
        self.client.idle().await;
    }

    /// Ends what is still open, so that each call is settled, and then stops the servers.
    pub async fn stop(&self) {
        self.client.interrupt_all();
        self.drain().await;
        for server in &self.servers {
            server.idle().await;
        }
        self.stopping.send_replace(true);
        let mut supervisors = lock(&self.supervisors).take().unwrap_or_default();
        while supervisors.join_next().await.is_some() {}
    }

    fn notified(&self, method: &str, params: Object) {
        match method {
            "notifications/initialized" => self.client.mark_initialized(),
            "notifications/cancelled" => self.client.cancel(member(&params, "requestId")),
            "notifications/progress" => {
                let token = member(&params, "progressToken").clone();
                self.client.peer.deliver(&token, Event::Progress(params));
            }
            "notifications/roots/list_changed" => {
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
            return self.call(caller, kind, params).await;
        }
        let reply = tokio::select! {
            biased;
            () = caller.ended() => Err(caller::interrupted()),
            reply = self.plain_request(&caller, &method, params) => reply,
        };
        caller.respond(reply);
        if method == "initialize" {
            self.client.mark_welcomed();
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
            ("logging/setLevel", Era::Legacy) => self.set_level(&params),
            ("resources/subscribe", Era::Legacy) => self.subscribe(&params).await,
            ("resources/unsubscribe", Era::Legacy) => self.unsubscribe(&params),
            ("subscriptions/listen", Era::Modern) => self.listen(caller, &params).await,
            _ => Err(error(METHOD_NOT_FOUND, "Method not found")),
        }
    }

    fn set_level(&self, params: &Object) -> Reply {
        let level = Level::read(member(params, "level")).ok_or_else(caller::unknown_level)?;
        self.client.set_level(level);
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
