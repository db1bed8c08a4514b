//! One server as the gateway sees it, across restarts.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use serde_json::Value;
use tokio::sync::{Notify, mpsc, watch};
use tokio::time::{Instant, timeout};

use super::ServerEntry;
use super::audience::Audience;
use super::client::Client;
use super::guard::{Guard, Topic};
use super::questions::{OpenQuestions, Question};
use super::subscriptions::{Watched, covers};
use crate::message::{Object, member, object};
use crate::peer::Peer;
use crate::protocol::{Era, Level, List};
use crate::upstream::{Connection, Listener};
use crate::{blocking, lock};

pub(super) struct Server {
    pub entry: ServerEntry,
    pub audience: Arc<Audience>,
    pub state: watch::Sender<State>,
    pub first_up: Mutex<Option<Instant>>,
    /// Woken when a call has timed out, to find out whether the server still lives.
    pub suspect: Notify,
    /// The calls that hold a permit, oldest first.
    pub calls: watch::Sender<BTreeMap<u64, OpenCall>>,
    pub questions: OpenQuestions,
    pub watched: Mutex<HashMap<String, Watched>>,
    /// The log level last asked of the server, if any.
    pub level: Mutex<Option<Level>>,
    pub guard: Arc<dyn Guard>,
    shelves: [ListCache; List::ALL.len()],
}

pub(super) enum State {
    Starting,
    Up(Arc<Connection>),
    /// It was up a moment ago, so its lists stand and calls wait for it.
    Restarting,
    /// Its last start failed. It is still being retried.
    Down,
}

#[derive(Clone)]
pub(super) struct OpenCall {
    pub client: Arc<Client>,
    /// The stream of the request that is waiting for the call.
    pub peer: Arc<Peer>,
    /// The id under which the server knows the call.
    pub exchange: Option<u64>,
    pub level: Option<Level>,
    /// Carries a legacy server's questions during the call to a modern client.
    pub questions: mpsc::UnboundedSender<Question>,
    /// Whether it is waiting for the client to come back with answers.
    pub parked: bool,
}

#[derive(Default)]
struct ListCache {
    /// Incremented whenever the list may have changed.
    version: AtomicU64,
    reading: tokio::sync::Mutex<()>,
    last: Mutex<Option<Arc<Listing>>>,
}

pub(super) struct Listing {
    version: u64,
    /// What the client is shown, under the server's own names.
    pub shown: Vec<Value>,
    /// All that the server listed, by name or URI.
    pub live: HashMap<String, Arc<Value>>,
}

impl Server {
    pub fn new(entry: ServerEntry, guard: Arc<dyn Guard>, audience: Arc<Audience>) -> Self {
        Self {
            entry,
            audience,
            state: watch::Sender::new(State::Starting),
            first_up: Mutex::default(),
            suspect: Notify::new(),
            calls: watch::Sender::default(),
            questions: OpenQuestions::default(),
            watched: Mutex::default(),
            level: Mutex::default(),
            guard,
            shelves: Default::default(),
        }
    }

    pub fn is_starting(&self) -> bool {
        matches!(*self.state.borrow(), State::Starting)
    }

    /// Waits for the first attempt to start, however it ends.
    pub async fn started(&self) {
        let started = |state: &State| !matches!(state, State::Starting);
        self.state.subscribe().wait_for(started).await.ok();
    }

    pub async fn idle(&self) {
        self.calls
            .subscribe()
            .wait_for(BTreeMap::is_empty)
            .await
            .ok();
    }

    pub fn current(&self) -> Option<Arc<Connection>> {
        match &*self.state.borrow() {
            State::Up(connection) if !connection.peer.is_silent() => Some(Arc::clone(connection)),
            _ => None,
        }
    }

    /// The connection, after a bounded wait if the server is on its way up.
    pub async fn connection(&self) -> Result<Arc<Connection>, String> {
        if let Some(connection) = self.current() {
            return Ok(connection);
        }
        let settled = |state: &State| match state {
            State::Up(connection) => !connection.peer.is_silent(),
            State::Down => true,
            State::Starting | State::Restarting => false,
        };
        let mut state = self.state.subscribe();
        timeout(self.entry.spec.startup_timeout, state.wait_for(settled))
            .await
            .ok();
        let name = &self.entry.name;
        self.current()
            .ok_or_else(|| format!("the server `{name}` is not running"))
    }

    pub fn mark_changed(&self, list: List) {
        self.shelves[list as usize].version.fetch_add(1, Relaxed);
    }

    /// The list as it was last read, unless the server is down.
    pub fn last_listing(&self, list: List) -> Option<Arc<Listing>> {
        let down = matches!(*self.state.borrow(), State::Down);
        lock(&self.shelves[list as usize].last)
            .clone()
            .filter(|_| !down)
    }

    /// The list, read again if it may have changed. An error is fit for the client to see.
    pub async fn listing(&self, list: List) -> Result<Arc<Listing>, String> {
        let connection = self.connection().await?;
        match self.listing_of(&connection, list).await {
            Err(_) if connection.peer.is_retired() => {
                self.listing_of(&*self.connection().await?, list).await
            }
            listing => listing,
        }
    }

    async fn listing_of(
        &self,
        connection: &Connection,
        list: List,
    ) -> Result<Arc<Listing>, String> {
        let shelf = &self.shelves[list as usize];
        let wanted = shelf.version.load(Relaxed);
        let _reading = shelf.reading.lock().await;
        if let Some(last) = lock(&shelf.last)
            .clone()
            .filter(|last| last.version >= wanted)
        {
            return Ok(last);
        }
        let version = shelf.version.load(Relaxed);
        let listing = self
            .read(connection, list, version)
            .await
            .map_err(|cause| {
                let (name, items) = (&self.entry.name, list.member());
                self.log(&format!("its {items} could not be listed: {cause}"));
                format!("the {items} of the server `{name}` could not be listed")
            })?;
        Ok(Arc::clone(lock(&shelf.last).insert(Arc::new(listing))))
    }

    async fn read(
        &self,
        connection: &Connection,
        list: List,
        version: u64,
    ) -> Result<Listing, String> {
        let items = connection.list(list, self.entry.spec.startup_timeout).await;
        let items = items.map_err(|cause| cause.to_string())?;
        let mut shown = Value::Array(match list {
            List::Tools => blocking::run(|| {
                self.guard
                    .offer_tools(&self.entry.name, &connection.declared, &items)
            })?,
            _ => items.clone(),
        });
        let names_data = list == List::Resources && !items.is_empty();
        self.inspect(
            if names_data {
                Topic::Anything
            } else {
                Topic::Itself
            },
            &mut shown,
        )?;
        let keyed = |item: Value| Some((item[list.key()].as_str()?.to_owned(), Arc::new(item)));
        Ok(Listing {
            version,
            shown: shown.as_array_mut().map(std::mem::take).unwrap_or_default(),
            live: items.into_iter().filter_map(keyed).collect(),
        })
    }

    /// Tells a legacy server the level. A modern one is told in each request.
    pub fn set_level(&self, level: Level) {
        *lock(&self.level) = Some(level);
        if let Some(connection) = self.current()
            && connection.era == Era::Legacy
            && connection.offers("logging")
            && !self.entry.spec.is_shared()
        {
            connection.tell("logging/setLevel", object([("level", level.name())]));
        }
    }

    pub fn inspect(&self, topic: Topic, content: &mut Value) -> Result<(), String> {
        blocking::run(|| self.guard.inspect(&self.entry.name, topic, content))
    }

    /// `params` as the client may see them, if it may.
    pub fn inspected(&self, topic: Topic, params: Object) -> Option<Object> {
        let mut content = Value::Object(params);
        self.inspect(topic, &mut content).ok()?;
        content.as_object_mut().map(std::mem::take)
    }

    pub fn log(&self, line: &str) {
        self.guard.log(&self.entry.name, line);
    }

    /// The open calls that a message from the server may belong to, oldest first. Only HTTP tells which request it is
    /// `about`. For a shared server there is no guessing, since the message may be another principal's.
    pub fn concerned(&self, about: Option<u64>) -> Vec<OpenCall> {
        let calls = self.calls.borrow();
        match calls
            .values()
            .find(|call| about.is_some() && call.exchange == about)
        {
            Some(call) => vec![call.clone()],
            None if self.entry.spec.is_shared() => Vec::new(),
            None => calls.values().cloned().collect(),
        }
    }

    /// The streams that are to carry a notice, one for each client. A modern client hears only
    /// logs, and only during a request that asked for them.
    fn recipients(&self, level: Option<&Value>, about: Option<u64>) -> Vec<Arc<Peer>> {
        let wants = |wanted: Option<Level>| {
            level.is_none_or(|level| wanted.is_some() && Level::read(level) >= wanted)
        };
        let legacy_wants = |client: &Client| client.is_welcomed() && wants(Some(client.level()));
        let mut calls = self.concerned(about);
        if calls.is_empty() && !self.entry.spec.is_shared() {
            let clients = self.audience.legacy().filter(|client| legacy_wants(client));
            return clients.map(|client| client.peer()).collect();
        }
        let mut told = HashSet::new();
        calls.retain(|call| {
            let wanted = match call.client.is_welcomed() {
                true => legacy_wants(&call.client),
                false => level.is_some() && !call.parked && wants(call.level),
            };
            wanted && told.insert(Arc::as_ptr(&call.client))
        });
        calls.into_iter().map(|call| call.peer).collect()
    }

    fn resource_updated(&self, params: Object) {
        let updated = member(&params, "uri").as_str().unwrap_or_default();
        let is_ours = !self.entry.spec.is_shared()
            || lock(&self.watched).keys().any(|uri| covers(uri, updated));
        if is_ours && let Some(params) = self.inspected(Topic::Anything, params) {
            for client in self.audience.clients() {
                client.resource_updated(params.clone());
            }
        }
    }
}

impl Listener for Arc<Server> {
    fn notified(&self, method: &str, params: Object, about: Option<u64>) {
        let mut changed = List::ALL
            .into_iter()
            .filter(|list| list.changed_notice() == method);
        if let Some(list) = changed.next() {
            self.mark_changed(list);
            changed.for_each(|list| self.mark_changed(list));
            return self.audience.list_changed(list);
        }
        let recipients = match method {
            "notifications/cancelled" => {
                return self.questions.withdraw(member(&params, "requestId"));
            }
            "notifications/resources/updated" => return self.resource_updated(params),
            "notifications/message" => self.recipients(Some(member(&params, "level")), about),
            "notifications/elicitation/complete" => self.recipients(None, about),
            _ => return,
        };
        if !recipients.is_empty()
            && let Some(params) = self.inspected(Topic::Log, params)
        {
            recipients
                .iter()
                .for_each(|peer| peer.notify(method, &params));
        }
    }

    fn asked(
        &self,
        server: &Arc<Peer>,
        id: Value,
        method: String,
        params: Object,
        about: Option<u64>,
    ) {
        self.relay_question(server, id, method, params, about);
    }

    fn printed(&self, line: &str) {
        self.guard.printed(&self.entry.name, line);
    }
}
