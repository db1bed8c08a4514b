//! The `requestState` that ties a modern client's retry to the execution that is waiting for it.

use std::collections::HashMap;
use std::io;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use hmac::{Hmac, KeyInit, Mac};
use serde_json::Value;
use sha2::{Digest, Sha256};
use tokio::sync::oneshot;

use super::caller::Caller;
use crate::lock;
use crate::message::{INVALID_PARAMS, Object, error, member};

pub(super) type RequestDigest = [u8; 32];

/// The retry, which the execution now answers, and the client's `inputResponses`.
pub(super) type Resumption = (Caller, Value);

/// A state is a serial number and a MAC over that number and the request. The key never leaves
/// this process, and the server's own state never reaches the client.
pub(super) struct Continuations {
    mac: Hmac<Sha256>,
    next_serial: AtomicU64,
    /// `None` once the client has left.
    parked: Mutex<Option<HashMap<u64, oneshot::Sender<Resumption>>>>,
}

impl Continuations {
    pub fn new() -> io::Result<Self> {
        let mut key = [0; 64];
        getrandom::fill(&mut key).map_err(|cause| io::Error::other(cause.to_string()))?;
        Ok(Self {
            mac: Hmac::new(&key.into()),
            next_serial: AtomicU64::new(0),
            parked: Mutex::new(Some(HashMap::new())),
        })
    }

    /// A state that is good for one retry of the request, for as long as the receiver is held.
    pub fn park(&self, request: &RequestDigest) -> (String, oneshot::Receiver<Resumption>) {
        let serial = self.next_serial.fetch_add(1, Relaxed);
        let (sender, resumed) = oneshot::channel();
        if let Some(parked) = lock(&self.parked).as_mut() {
            parked.retain(|_, waiting| !waiting.is_closed());
            parked.insert(serial, sender);
        }
        let tag = self.mac_of(serial, request).finalize().into_bytes();
        (format!("{serial}.{}", hex::encode(tag)), resumed)
    }

    /// Hands a retry to its execution, or refuses it.
    pub fn resume(&self, caller: Caller, request: &RequestDigest, mut params: Object) {
        let responses = params.remove("inputResponses").unwrap_or_default();
        let refused = match self.take(member(&params, "requestState"), request) {
            Some(execution) => execution.send((caller, responses)).err(),
            None => Some((caller, responses)),
        };
        if let Some((caller, _)) = refused {
            let message = "this `requestState` is used up, has expired, or belongs to a different \
                           request; make the call again without it";
            caller.respond(Err(error(INVALID_PARAMS, message)));
        }
    }

    pub fn close(&self) {
        lock(&self.parked).take();
    }

    fn take(&self, state: &Value, request: &RequestDigest) -> Option<oneshot::Sender<Resumption>> {
        let (serial, tag) = state.as_str()?.split_once('.')?;
        let serial = serial.parse().ok()?;
        self.mac_of(serial, request)
            .verify_slice(&hex::decode(tag).ok()?)
            .ok()?;
        lock(&self.parked).as_mut()?.remove(&serial)
    }

    fn mac_of(&self, serial: u64, request: &RequestDigest) -> Hmac<Sha256> {
        self.mac
            .clone()
            .chain_update(serial.to_be_bytes())
            .chain_update(request)
    }
}

/// Covers what a request asks for, whatever the order of its keys.
pub(super) fn digest(method: &str, params: &Object) -> RequestDigest {
    let mut hash = Sha256::new_with_prefix(method);
    for key in ["name", "uri", "arguments"] {
        absorb(&mut hash, member(params, key));
    }
    hash.finalize().into()
}

fn absorb(hash: &mut Sha256, value: &Value) {
    let mut head = |tag: u8, length: usize| {
        hash.update([tag]);
        hash.update(length.to_be_bytes());
    };
    match value {
        Value::Array(items) => {
            head(b'[', items.len());
            items.iter().for_each(|item| absorb(hash, item));
        }
        Value::Object(members) => {
            head(b'{', members.len());
            let mut members: Vec<_> = members.iter().collect();
            members.sort_unstable_by_key(|(key, _)| *key);
            for (key, member) in members {
                hash.update(key.len().to_be_bytes());
                hash.update(key);
                absorb(hash, member);
            }
        }
        Value::String(text) => {
            head(b'"', text.len());
            hash.update(text);
        }
        scalar => {
            let text = scalar.to_string();
            head(b'#', text.len());
            hash.update(text);
        }
    }
}
