//! The start or the end of a call that changed nothing that a decision reads, ready to be stored later.

use std::cell::{Cell, RefCell};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

const CHECKSUM_BYTES: usize = 8;

/// One line of the journal. That outlives an upgrade, so its form is a stored one: the fields that hold JSON as they
/// are, each before a tab, and then the rest as one JSON object, and a checksum.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub tenant: String,
    pub session: String,
    /// In milliseconds since 1970.
    pub at: i64,
    /// The payloads of its audit events.
    #[serde(skip)]
    pub events: Vec<String>,
    /// The name and the label of each source that the session has seen.
    pub sources: Vec<(String, String)>,
    pub passage: Option<Passage>,
    /// Whether the time of the session's latest activity is to be moved on.
    pub is_activity: bool,
    pub start: Option<Start>,
    pub has_committed: bool,
    pub decision_id: String,
}

impl Entry {
    pub fn write(&self, line: &mut Vec<u8>) -> serde_json::Result<()> {
        let start = line.len();
        let of_start = (self.start.iter()).flat_map(|it| [&it.about_json, &it.dispatch_json]);
        let of_passage = self.passage.iter().map(|it| &it.fields_json);
        for json in of_start.chain(of_passage).chain(&self.events) {
            line.extend_from_slice(json.as_bytes());
            line.push(b'\t');
        }
        serde_json::to_writer(&mut *line, self)?;
        line.extend(checksum(&line[start..]).bytes());
        Ok(())
    }

    /// `None` if the line was cut short or changed.
    pub fn read(line: &[u8]) -> Option<Self> {
        let (line, sum) = line.split_last_chunk::<{ 2 * CHECKSUM_BYTES }>()?;
        let line = (str::from_utf8(line).ok()).filter(|_| checksum(line).as_bytes() == sum)?;
        let (jsons, rest) = line.rsplit_once('\t')?;
        let mut entry: Self = serde_json::from_str(rest).ok()?;
        let mut jsons = jsons.split('\t').map(str::to_owned);
        if let Some(start) = &mut entry.start {
            (start.about_json, start.dispatch_json) = (jsons.next()?, jsons.next()?);
        }
        if let Some(passage) = &mut entry.passage {
            passage.fields_json = jsons.next()?;
        }
        entry.events = jsons.collect();
        Some(entry)
    }
}

fn checksum(line: &[u8]) -> String {
    hex::encode(&Sha256::digest(line)[..CHECKSUM_BYTES])
}

/// The columns of a running call.
#[derive(Serialize, Deserialize)]
pub(crate) struct Start {
    pub call_id: String,
    pub input_digest: String,
    pub owner: String,
    #[serde(skip)]
    pub about_json: String,
    #[serde(skip)]
    pub dispatch_json: String,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Passage {
    pub source: String,
    pub is_untrusted: bool,
    #[serde(skip)]
    pub fields_json: String,
}

/// An entry that is being made.
#[derive(Default)]
pub(crate) struct Draft {
    pub(super) entry: RefCell<Entry>,
    /// Set by a write that no entry can hold.
    pub(super) is_void: Cell<bool>,
}

impl Draft {
    /// `None` unless the entry holds all that was written, and is a call's start or its end.
    pub fn finish(self) -> Option<Entry> {
        let entry = self.entry.into_inner();
        (!self.is_void.get() && entry.start.is_some() != entry.has_committed).then_some(entry)
    }
}
