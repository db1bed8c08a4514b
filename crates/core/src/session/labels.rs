//! Which label each kind of content has, and how it joins a session's.

use std::collections::BTreeSet;

use crate::model::{Contract, Hidden, Label, Place, Secrecy, Trust};
use crate::vouch::Harvest;

/// The most places that are told apart in one session. Any further one counts as unidentified.
const MOST_PLACES: usize = 32;

/// What a model can be shown beside a tool's result.
#[derive(Clone, Copy, Debug)]
pub enum Content {
    /// What a server says of itself, its resources and its prompts.
    Description,
    /// A server's log line, or a request of its own.
    ServerMessage,
    /// An error can quote anything, whatever the contract says of results.
    Error,
    /// A customer's request, or what an operator's request quotes.
    OthersWords,
    /// A prompt that came from a timer, a subagent or an attachment.
    UntypedPrompt,
    UnmaskedCredential,
}

impl Content {
    pub fn label(self) -> Label {
        match self {
            Self::Description | Self::Error | Self::OthersWords => Label::FOREIGN,
            Self::ServerMessage | Self::UntypedPrompt => Label::UNKNOWN,
            Self::UnmaskedCredential => Label {
                trust: Trust::Untrusted,
                secrecy: Secrecy::Secret,
            },
        }
    }
}

/// The label of a call's output, from what its verdict said that it `returns` and has `hidden`.
pub fn output_label(returns: Label, hidden: Option<&Hidden>, is_error: bool) -> Label {
    match hidden {
        Some(hidden) => hidden.label,
        None if is_error => returns.join(Content::Error.label()),
        None => returns,
    }
}

/// The label of a result whose call was never decided.
pub fn undecided_label(contract: Option<&Contract>) -> Label {
    contract
        .map_or(Label::UNKNOWN, Contract::returns)
        .join(Label::FOREIGN)
}

/// All that a session's model has seen.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Seen {
    pub label: Label,
    /// Who could already read all of the private data. `None` while there is none.
    pub readers: Option<BTreeSet<String>>,
    /// How many running calls will return private results whose readers are not known yet.
    pub reads_in_flight: u32,
    /// The places whose private data it has read.
    pub places: BTreeSet<Place>,
    /// How many running calls will say only in their results which places they read.
    pub searches_in_flight: u32,
}

impl Seen {
    pub const NOTHING: Self = Self {
        label: Label::CLEAN,
        readers: None,
        reads_in_flight: 0,
        places: BTreeSet::new(),
        searches_in_flight: 0,
    };

    /// Joins in a label. If the result will name its readers, [`end_call`](Self::end_call) must follow.
    pub fn add(&mut self, label: Label, names_readers: bool) {
        self.label = self.label.join(label);
        match (label.is_private(), names_readers) {
            (true, true) => self.reads_in_flight = self.reads_in_flight.saturating_add(1),
            (true, false) => self.readers = Some(BTreeSet::new()),
            (false, _) => {}
        }
    }

    /// Records a call's end. `found` is what was extracted from its result, if it had one.
    pub fn end_call(&mut self, returns: Label, names_readers: bool, found: Option<&Harvest>) {
        // The session may have been reset while the call ran.
        self.label = self.label.join(returns);
        if returns.is_private() {
            self.reads_in_flight = self.reads_in_flight.saturating_sub(names_readers.into());
            self.narrow(match found.filter(|_| names_readers) {
                Some(found) => found.readers.clone(),
                None => Some(BTreeSet::new()),
            });
        }
    }

    /// Joins in everything that `other` has seen.
    pub fn join(&mut self, other: &Self) {
        self.label = self.label.join(other.label);
        self.narrow(other.readers_now());
        self.read_from(Some(&Vec::from_iter(other.places_now())));
    }

    /// Adds the places that a call reads. If only its result will say, [`end_search`](Self::end_search) must follow.
    pub fn read_from(&mut self, places: Option<&[Place]>) {
        self.searches_in_flight = self
            .searches_in_flight
            .saturating_add(places.is_none().into());
        for place in places.into_iter().flatten() {
            let fits = self.places.len() < MOST_PLACES || self.places.contains(place);
            self.places.insert(if fits {
                place.clone()
            } else {
                Place::unknown()
            });
        }
    }

    pub fn end_search(&mut self, found: Option<&Harvest>) {
        self.searches_in_flight = self.searches_in_flight.saturating_sub(1);
        self.read_from(Some(found.map_or(&[Place::unknown()][..], |it| &it.places)));
    }

    pub fn places_now(&self) -> BTreeSet<Place> {
        let unknown = (self.searches_in_flight > 0).then(Place::unknown);
        self.places.iter().cloned().chain(unknown).collect()
    }

    pub fn readers_now(&self) -> Option<BTreeSet<String>> {
        match self.reads_in_flight {
            0 => self.readers.clone(),
            _ => Some(BTreeSet::new()),
        }
    }

    /// Intersects the known readers with `readers`. `None`, for an empty result, changes nothing.
    fn narrow(&mut self, readers: Option<BTreeSet<String>>) {
        let both = [self.readers.take(), readers].into_iter().flatten();
        self.readers = both.reduce(|known, new| &known & &new);
    }
}
