//! The servers' lists, joined into one.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use serde_json::Value;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout_at};

use super::Gateway;
use super::caller::Caller;
use super::names::{Names, Origin};
use super::server::Server;
use crate::lock;
use crate::message::{INVALID_PARAMS, Object, Reply, error, member, object};
use crate::protocol::{Era, List};

/// How long after one server has come up a list still waits for others. Codex gives a server 10 s.
const GRACE: Duration = Duration::from_secs(8);
/// How long after the start that waiting can go on, however many servers keep coming.
const LONGEST_GRACE: Duration = Duration::from_secs(25);
/// How long a list waits for a running server, before its last answer is used.
const LIST_PATIENCE: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(super) struct Catalog {
    began: OnceLock<Instant>,
    tools: Mutex<Names>,
    prompts: Mutex<Names>,
    /// The server that handed out each resource link.
    pub links: Mutex<HashMap<String, Arc<Server>>>,
}

impl Catalog {
    pub fn begin_grace(&self) {
        self.began.get_or_init(Instant::now);
    }

    fn names(&self, list: List) -> Option<&Mutex<Names>> {
        match list {
            List::Tools => Some(&self.tools),
            List::Prompts => Some(&self.prompts),
            List::Resources | List::Templates => None,
        }
    }
}

impl Gateway {
    /// Answers a list request in one page.
    pub(super) async fn list(&self, caller: &Caller, list: List, params: &Object) -> Reply {
        if member(params, "cursor")
            .as_str()
            .is_some_and(|cursor| !cursor.is_empty())
        {
            return Err(error(
                INVALID_PARAMS,
                "unknown cursor: the list has only one page",
            ));
        }
        self.refresh(list).await;
        let own = self.own_tools().into_iter().filter(|_| list == List::Tools);
        let names = self.catalog.names(list).map(lock);
        let mut seen = HashSet::new();
        let mut items = Vec::new();
        for (index, server) in self.servers.iter().enumerate() {
            for item in server
                .last_listing(list)
                .iter()
                .flat_map(|listing| &listing.shown)
            {
                let Some(origin) = origin(index, item, list) else {
                    continue;
                };
                let public = match &names {
                    Some(names) => names.public(&origin),
                    None => Some(&*origin.name),
                };
                if let Some(public) = public.filter(|&public| seen.insert(public.to_owned())) {
                    let mut item = item.clone();
                    item[list.key()] = public.into();
                    if list == List::Tools {
                        make_listable(&mut item, caller.era);
                    }
                    items.push(item);
                }
            }
        }
        items.extend(own);
        Ok(object([(list.member(), items.into())]).into())
    }

    /// The guard's own tools. Their names are reserved, so that no server's tool can take one later.
    pub(super) fn own_tools(&self) -> Vec<Value> {
        let mut tools = self.guard.own_tools();
        tools.retain(|tool| {
            tool["name"]
                .as_str()
                .is_some_and(|name| lock(&self.catalog.tools).reserve(name))
        });
        tools
    }

    /// The server behind a tool or prompt, and its own name for it.
    pub(super) async fn resolve(&self, list: List, public: &str) -> Option<(Arc<Server>, String)> {
        let known = || {
            let origin = lock(self.catalog.names(list)?).origin(public)?.clone();
            Some((Arc::clone(&self.servers[origin.server]), origin.name))
        };
        if let Some(found) = known() {
            return Some(found);
        }
        self.refresh(list).await;
        // A tool that the guard does not offer is still for the guard to refuse, and to record.
        known().or_else(|| {
            let hides = |server: &&Arc<Server>| {
                server.last_listing(list).is_some_and(|listing| {
                    let shown = listing.shown.iter().any(|item| item[list.key()] == public);
                    listing.live.contains_key(public) && !shown
                })
            };
            Some((
                Arc::clone(self.servers.iter().find(hides)?),
                public.to_owned(),
            ))
        })
    }

    /// Asks every server again: not all of them say when a list has changed.
    pub(super) async fn refresh(&self, list: List) {
        self.servers
            .iter()
            .for_each(|server| server.mark_changed(list));
        self.gather(list).await;
        self.assign_names(list);
    }

    /// Brings each server's list up to date, but lets no server hold up the others for long. The
    /// client is told when a straggler brings something new.
    pub(super) async fn gather(&self, list: List) {
        let asked = Instant::now();
        let mut readers = JoinSet::new();
        for server in &self.servers {
            readers.spawn(read_news(Arc::clone(server), list));
        }
        loop {
            let starting = self
                .servers
                .iter()
                .filter(|server| server.is_starting())
                .count();
            let mut deadline = self.grace_ends();
            if readers.len() > starting {
                deadline = deadline.max(asked + LIST_PATIENCE);
            }
            let nothing_yet = self
                .servers
                .iter()
                .all(|server| server.last_listing(list).is_none());
            if nothing_yet {
                deadline = Instant::now() + LIST_PATIENCE;
            } else if deadline <= Instant::now() {
                break;
            }
            if let Ok(None) = timeout_at(deadline, readers.join_next()).await {
                return;
            }
        }
        let audience = Arc::clone(&self.audience);
        tokio::spawn(async move {
            while let Some(news) = readers.join_next().await {
                if news.is_ok_and(|news| news) {
                    audience.list_changed(list);
                }
            }
        });
    }

    /// Tells the clients to list the tools again whenever the guard's offered tools may have changed.
    pub(super) fn follow_offers(&self) -> impl Future<Output = ()> + use<> {
        let (servers, audience) = (self.servers.clone(), Arc::clone(&self.audience));
        let mut stopping = self.stopping.subscribe();
        let mut offers = self.guard.new_offers();
        let following = async move {
            while offers.changed().await.is_ok() {
                for server in &servers {
                    server.mark_changed(List::Tools);
                }
                audience.list_changed(List::Tools);
            }
        };
        async move {
            tokio::select! {
                () = following => {}
                _ = stopping.wait_for(|stopping| *stopping) => {}
            }
        }
    }

    fn grace_ends(&self) -> Instant {
        let began = *self.catalog.began.get_or_init(Instant::now);
        let arrivals = self
            .servers
            .iter()
            .filter_map(|server| *lock(&server.first_up));
        (arrivals.max().unwrap_or(began) + GRACE).min(began + LONGEST_GRACE)
    }

    fn assign_names(&self, list: List) {
        let Some(names) = self.catalog.names(list) else {
            return;
        };
        self.own_tools();
        let mut wanted = Vec::new();
        for (index, server) in self.servers.iter().enumerate() {
            if let Some(listing) = server.last_listing(list) {
                wanted.extend(
                    listing
                        .shown
                        .iter()
                        .filter_map(|item| origin(index, item, list)),
                );
            } else if list == List::Tools {
                let expected = self.guard.expected_tools(&server.entry.name).into_iter();
                wanted.extend(expected.map(|name| Origin {
                    server: index,
                    name,
                }));
            }
        }
        let prefixes: Vec<_> = self
            .servers
            .iter()
            .map(|server| &*server.entry.name)
            .collect();
        lock(names).assign(&wanted, &prefixes);
    }
}

/// Reads a server's list once it has started, and tells whether the client would see a change.
async fn read_news(server: Arc<Server>, list: List) -> bool {
    let before = server.last_listing(list);
    server.started().await;
    match (before, server.listing(list).await) {
        (Some(before), Ok(after)) => !Arc::ptr_eq(&before, &after) && before.shown != after.shown,
        (None, Ok(after)) => !after.shown.is_empty(),
        (_, Err(_)) => false,
    }
}

fn origin(server: usize, item: &Value, list: List) -> Option<Origin> {
    let name = item[list.key()].as_str()?.to_owned();
    Some(Origin { server, name })
}

/// Clients reject a whole list for one tool whose schemas they do not accept, which would cost the
/// other servers their tools.
fn make_listable(tool: &mut Value, era: Era) {
    let Some(tool) = tool.as_object_mut() else {
        return;
    };
    let input = tool.entry("inputSchema").or_insert(Value::Null);
    if !input.is_object() {
        *input = Object::new().into();
    }
    input["type"] = "object".into();
    if era == Era::Legacy && member(tool, "outputSchema")["type"] != "object" {
        tool.shift_remove("outputSchema");
    }
}
