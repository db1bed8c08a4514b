//! Labels: who could have written a piece of data, and who may see it.

use serde::{Deserialize, Serialize};

keywords! {
    /// Who can write the data.
    Trust {
        /// Only the user or their organisation.
        Own = "own",
        /// A stranger.
        Untrusted = "untrusted",
    }
}

keywords! {
    /// How much harm the data does in the wrong hands.
    Secrecy {
        Public = "public",
        Private = "private",
        Secret = "secret",
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Label {
    pub trust: Trust,
    pub secrecy: Secrecy,
}

impl Label {
    /// The label of a model that has seen nothing.
    pub const CLEAN: Self = Self {
        trust: Trust::Own,
        secrecy: Secrecy::Public,
    };
    /// The label of whatever no contract describes, unknown history included.
    pub const UNKNOWN: Self = Self {
        trust: Trust::Untrusted,
        secrecy: Secrecy::Private,
    };
    /// The label of a stranger's public words.
    pub const FOREIGN: Self = Self {
        trust: Trust::Untrusted,
        secrecy: Secrecy::Public,
    };

    /// The label of having seen both.
    #[must_use]
    pub fn join(self, other: Self) -> Self {
        Self {
            trust: self.trust.max(other.trust),
            secrecy: self.secrecy.max(other.secrecy),
        }
    }

    pub fn is_exposed(self) -> bool {
        self.trust == Trust::Untrusted
    }

    pub fn is_private(self) -> bool {
        self.secrecy >= Secrecy::Private
    }

    /// This label and every label that a session could have had before it.
    pub(crate) fn and_below(self) -> impl Iterator<Item = Self> {
        Trust::ALL
            .iter()
            .flat_map(|&trust| {
                Secrecy::ALL
                    .iter()
                    .map(move |&secrecy| Self { trust, secrecy })
            })
            .filter(move |lower| lower.join(self) == self)
    }
}
