//! Sessions of the legacy era.
//!
//! A session's id holds what the client declared, so any replica can take the session up, as can
//! this one after a restart. The id grants nothing: it is good only beside its owner's credentials,
//! and no label or approval hangs on it.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::time::Instant;

use crate::gateway::{Client, Gateway};
use crate::peer::Peer;

/// Above this count, the longest-idle session is closed. It is reopened if its id is used again.
const MAX_SESSIONS: usize = 1024;
/// Above this count, so is any that has rested and loses nothing by it. Most clients never say goodbye.
const USUAL_SESSIONS: usize = 64;
const REST: Duration = Duration::from_secs(1);
const MAX_ENDED: usize = 1024;

/// Each capability that matters here, with the part of it that is named, if any. Roots come last.
const FEATURES: [(&str, Option<&str>); 6] = [
    ("elicitation", None),
    ("elicitation", Some("form")),
    ("elicitation", Some("url")),
    ("sampling", None),
    ("sampling", Some("tools")),
    ("roots", None),
];

/// A client's capabilities, with a bit for each of [`FEATURES`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Features(u8);

impl Features {
    pub fn of(capabilities: &Value) -> Self {
        let has = |&(name, part): &(&str, Option<&str>)| {
            part.map_or(&capabilities[name], |part| &capabilities[name][part])
                .is_object()
        };
        Self(
            FEATURES
                .iter()
                .rev()
                .fold(0, |bits, feature| bits << 1 | u8::from(has(feature))),
        )
    }

    /// The features that a server is told of when it starts: all but `roots`.
    pub fn declared(self) -> Self {
        Self(self.0 & !(1 << (FEATURES.len() - 1)))
    }

    pub fn capabilities(self) -> Value {
        let mut capabilities = json!({});
        for (bit, (name, part)) in FEATURES.into_iter().enumerate() {
            match part {
                _ if self.0 >> bit & 1 == 0 => {}
                Some(part) => capabilities[name][part] = json!({}),
                None => capabilities[name] = json!({}),
            }
        }
        capabilities
    }
}

#[derive(Clone)]
pub struct Session {
    pub gateway: Arc<Gateway>,
    pub client: Arc<Client>,
}

pub struct Sessions {
    owner: String,
    open: HashMap<String, (Session, Instant)>,
    ended: VecDeque<String>,
}

impl Sessions {
    pub fn new(owner: String) -> Self {
        Self {
            owner,
            open: HashMap::new(),
            ended: VecDeque::new(),
        }
    }

    pub fn new_id(&self, features: Features) -> io::Result<String> {
        let mut body = [features.0; 17];
        getrandom::fill(&mut body[1..]).map_err(|cause| io::Error::other(cause.to_string()))?;
        Ok(self.id_of(&body))
    }

    /// What the client declared, if `id` is one of this owner's and is not known to have ended.
    pub fn features(&self, id: &str) -> Option<Features> {
        let body: [u8; 17] = hex::decode(id.split_once('.')?.0).ok()?.try_into().ok()?;
        let is_good = self.id_of(&body) == id && !self.ended.iter().any(|ended| ended == id);
        is_good.then_some(Features(body[0]))
    }

    pub fn find(&mut self, id: &str) -> Option<Session> {
        let (session, used) = self.open.get_mut(id)?;
        *used = Instant::now();
        Some(session.clone())
    }

    pub fn open(
        &mut self,
        id: &str,
        features: Features,
        gateway: Arc<Gateway>,
    ) -> io::Result<Session> {
        if self.open.len() >= USUAL_SESSIONS {
            (self.open).retain(|_, (it, used)| used.elapsed() < REST || it.client.has_state());
        }
        if self.open.len() >= MAX_SESSIONS {
            let resting = self
                .open
                .iter()
                .filter(|(_, (session, _))| !session.client.is_busy());
            let oldest = resting
                .min_by_key(|(_, (_, used))| *used)
                .map(|(id, _)| id.clone());
            let full =
                || io::Error::other(format!("{MAX_SESSIONS} sessions are busy; wait for one"));
            self.close(&oldest.ok_or_else(full)?);
        }
        // Request ids start at random, so that an answer sent to the wrong replica matches no question there.
        let client = gateway.join(Client::new(Peer::without_stream()));
        client.set_legacy_capabilities(Arc::new(features.capabilities()));
        client.mark_welcomed();
        let session = Session { gateway, client };
        self.open
            .insert(id.to_owned(), (session.clone(), Instant::now()));
        Ok(session)
    }

    pub fn end(&mut self, id: &str) {
        self.close(id);
        if self.ended.len() == MAX_ENDED {
            self.ended.pop_front();
        }
        self.ended.push_back(id.to_owned());
    }

    pub fn close_streams(&self) {
        self.open
            .values()
            .for_each(|(session, _)| session.client.peer().hang_up());
    }

    fn close(&mut self, id: &str) {
        if let Some((Session { client, .. }, _)) = self.open.remove(id) {
            client.interrupt_all();
            client.leave();
            client.peer().hang_up();
        }
    }

    fn id_of(&self, body: &[u8; 17]) -> String {
        let tag = Sha256::new_with_prefix(body)
            .chain_update(&self.owner)
            .finalize();
        format!("{}.{}", hex::encode(body), hex::encode(&tag[..8]))
    }
}
