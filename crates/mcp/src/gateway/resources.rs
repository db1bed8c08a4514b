//! Which server a resource belongs to, and completion of prompt and resource arguments.

use std::sync::Arc;

use serde_json::{Value, json};
use tokio::time::timeout;

use super::caller::Caller;
use super::guard::Topic;
use super::server::Server;
use super::{Gateway, text};
use crate::lock;
use crate::message::{INTERNAL_ERROR, INVALID_PARAMS, Object, Reply, error};
use crate::peer::Exchange;
use crate::protocol::{List, RESOURCE_NOT_FOUND};

const MAX_LINKS: usize = 10_000;
const LONGEST_LINK: usize = 8 * 1024;

impl Gateway {
    /// The one server to ask about `uri`. It is never tried on several: a URI can carry data.
    pub(super) async fn owner(&self, uri: &str) -> Result<Arc<Server>, Value> {
        let may_have_resources = |server: &&Arc<Server>| match server.current() {
            Some(connection) => connection.offers("resources"),
            None => true,
        };
        let candidates = || self.servers.iter().filter(may_have_resources);
        tokio::join!(self.gather(List::Resources), self.gather(List::Templates));
        if candidates().count() > 1 && self.claimant(uri).is_none() {
            tokio::join!(self.refresh(List::Resources), self.refresh(List::Templates));
        }
        let same_scheme = |server: &&Arc<Server>| {
            let listings = [List::Resources, List::Templates].map(|list| server.last_listing(list));
            let mut known = listings
                .iter()
                .flatten()
                .flat_map(|listing| listing.live.keys());
            known.any(|known| known.split(':').next() == uri.split(':').next())
        };
        let found = self.claimant(uri).or_else(|| only(candidates()));
        let found = found.or_else(|| only(candidates().filter(same_scheme)));
        found.ok_or_else(|| {
            json!({"code": RESOURCE_NOT_FOUND, "message": "Resource not found", "data": {"uri": uri}})
        })
    }

    /// The first server that lists `uri`, or else has the closest template, or else linked to it.
    fn claimant(&self, uri: &str) -> Option<Arc<Server>> {
        let lists = |server: &&Arc<Server>| {
            let listing = server.last_listing(List::Resources);
            listing.is_some_and(|listing| listing.live.contains_key(uri))
        };
        let by_template = || {
            let fits = self.servers.iter().rev().filter_map(|server| {
                let listing = server.last_listing(List::Templates)?;
                let best = listing
                    .live
                    .keys()
                    .filter_map(|template| fit(template, uri))
                    .max()?;
                Some((best, server))
            });
            fits.max_by_key(|(best, _)| *best).map(|(_, server)| server)
        };
        let found = self
            .servers
            .iter()
            .find(lists)
            .or_else(by_template)
            .cloned();
        found.or_else(|| lock(&self.catalog.links).get(uri).cloned())
    }

    /// A tool may link to resources that are in no list.
    pub(super) fn remember_links(&self, server: &Arc<Server>, result: &Value) {
        for block in result["content"].as_array().into_iter().flatten() {
            let uri = block["uri"].as_str().or(block["resource"]["uri"].as_str());
            if let Some(uri) = uri.filter(|uri| uri.len() <= LONGEST_LINK) {
                let mut links = lock(&self.catalog.links);
                if links.len() >= MAX_LINKS {
                    links.clear();
                }
                links.insert(uri.to_owned(), Arc::clone(server));
            }
        }
    }

    pub(super) async fn complete(&self, caller: &Caller, mut params: Object) -> Reply {
        let Some(Value::Object(reference)) = params.get_mut("ref") else {
            return Err(error(INVALID_PARAMS, "`ref` must be an object"));
        };
        let server = if text(reference, "type")? == "ref/prompt" {
            let found = self.resolve(List::Prompts, text(reference, "name")?).await;
            let (server, name) = found.ok_or_else(|| error(INVALID_PARAMS, "Unknown prompt"))?;
            reference.insert("name".into(), name.into());
            server
        } else {
            self.owner(text(reference, "uri")?).await?
        };
        let connection = server.connection().await.map_err(internal)?;
        caller.address(&mut params, connection.era, server.entry.sampling);
        let exchange = connection.peer.request("completion/complete", &mut params);
        match server.plain_reply(exchange).await {
            // The gateway declared the capability, though this server did not.
            Err(_) if !connection.offers("completions") => {
                Ok(json!({"completion": {"values": []}}))
            }
            reply => reply,
        }
    }
}

impl Server {
    /// The reply to a request that needs no permit, as the client may see it.
    pub async fn plain_reply(&self, exchange: Option<Exchange>) -> Reply {
        let mut exchange = exchange.ok_or_else(|| self.no_answer())?;
        let reply = timeout(self.entry.call_timeout, exchange.reply()).await;
        let mut reply = reply
            .ok()
            .and_then(Result::ok)
            .ok_or_else(|| self.no_answer())?;
        let (Ok(content) | Err(content)) = &mut reply;
        self.inspect(Topic::Anything, content).map_err(internal)?;
        reply
    }

    pub fn no_answer(&self) -> Value {
        internal(format!("the server `{}` did not answer", self.entry.name))
    }
}

pub(super) fn internal(message: String) -> Value {
    error(INTERNAL_ERROR, message)
}

fn only<'a>(mut servers: impl Iterator<Item = &'a Arc<Server>>) -> Option<Arc<Server>> {
    let first = servers.next()?;
    servers.next().is_none().then(|| Arc::clone(first))
}

/// How many literal bytes of a URI template `uri` matches, if it matches them all, in order.
fn fit(template: &str, uri: &str) -> Option<usize> {
    let mut literals = template.split(['{', '}']).step_by(2);
    let mut rest = uri.strip_prefix(literals.next()?)?;
    let mut matched = uri.len() - rest.len();
    for literal in literals {
        rest = rest.split_once(literal)?.1;
        matched += literal.len();
    }
    Some(matched)
}
