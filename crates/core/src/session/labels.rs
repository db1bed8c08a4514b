//! Which label each kind of content has, and how it joins a session's.

use std::collections::BTreeSet;

use crate::model::{Contract, Hidden, Label, Secrecy, Trust};
use crate::vouch::Harvest;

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
}

impl Seen {
    pub const NOTHING: Self = Self {
        label: Label::CLEAN,
        readers: None,
        reads_in_flight: 0,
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
