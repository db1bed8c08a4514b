//! Finds credentials in outgoing text, however they are disguised, and even if only their
//! fingerprints are known.

use std::collections::HashSet;

use aho_corasick::{AhoCorasick, BuildError};

use super::normalise::{SHORTEST_SECRET, Sought, any_view_from, fold};
use crate::text::digest;

const LONGEST_NEEDLE: usize = 256;
const HINT_BITS: u32 = 12;
/// Marks a byte to drop. `0xFF` never occurs in UTF-8.
const DROPPED: u8 = 0xFF;

/// How a credential and the text around it are reduced before they are compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reduction {
    /// Without white space. For values so short or so wordlike that they could occur by chance.
    Unspaced,
    /// Only letters and digits, in lower case, with look-alikes such as `1` and `l` merged.
    Bare,
}

impl Reduction {
    fn of(self, view: &str) -> String {
        let reduced = match self {
            Self::Unspaced => &const { Self::Unspaced.table() },
            Self::Bare => &const { Self::Bare.table() },
        };
        let reduce = |byte: u8| reduced[usize::from(byte)];
        // This loop has no branches, since branches on arbitrary text are often mispredicted.
        let (mut kept, mut block) = (Vec::with_capacity(view.len()), [0; 256]);
        let (parts, rest) = view.as_bytes().as_chunks::<128>();
        for part in parts {
            // A `u8` index into a 256-byte block needs no bounds check.
            let mut length = 0_u8;
            // Do eight table look-ups before their writes, so that no look-up stalls on the previous write.
            for group in part.as_chunks::<8>().0 {
                for byte in group.map(reduce) {
                    block[usize::from(length)] = byte;
                    length = length.wrapping_add(u8::from(byte != DROPPED));
                }
            }
            kept.extend_from_slice(&block[..usize::from(length)]);
        }
        kept.extend((rest.iter().copied().map(reduce)).filter(|byte| *byte != DROPPED));
        // Only whole characters were dropped, so nothing is replaced.
        String::from_utf8(kept)
            .unwrap_or_else(|broken| String::from_utf8_lossy(broken.as_bytes()).into_owned())
    }

    /// What each byte becomes.
    const fn table(self) -> [u8; 256] {
        let (mut table, mut byte) = ([DROPPED; 256], 0);
        while byte < DROPPED {
            table[byte as usize] = match (self, byte.to_ascii_lowercase()) {
                (Self::Unspaced, b'\t'..=b'\r' | b' ') => DROPPED,
                (Self::Unspaced, _) => byte,
                (Self::Bare, b'i' | b'1') => b'l',
                (Self::Bare, b'0') => b'o',
                (Self::Bare, lower) if lower.is_ascii_alphanumeric() => lower,
                _ => DROPPED,
            };
            byte += 1;
        }
        table
    }
}

/// What to look for so as to find `value`, or any long line of it.
fn needles(value: &str) -> impl Iterator<Item = (Reduction, String)> {
    let lines = value
        .lines()
        .filter(|line| line.len() >= 16 && line.len() < value.len() && !line.contains("-----"));
    lines.chain([value]).filter_map(|part| {
        let folded = fold(part, Sought::Secrets);
        let bare = Reduction::Bare.of(&folded);
        let has_digit = folded.contains(|c: char| c.is_ascii_digit());
        let (form, mut needle) = match bare.len() >= if has_digit { 10 } else { 20 } {
            true => (Reduction::Bare, bare),
            false => (Reduction::Unspaced, Reduction::Unspaced.of(&folded)),
        };
        needle.truncate(needle.floor_char_boundary(LONGEST_NEEDLE));
        (needle.len() >= SHORTEST_SECRET).then_some((form, needle))
    })
}

/// Recognises a credential without holding it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fingerprint {
    pub form: Reduction,
    pub length: usize,
    /// A short hash of the credential's first bytes, so that most positions in a text need no digest.
    pub hint: usize,
    pub digest: String,
}

/// The fingerprints of the credentials that one session has read.
#[derive(Debug, Default)]
pub struct Fingerprints {
    pub salt: String,
    pub all: Vec<Fingerprint>,
}

impl Fingerprints {
    pub fn of(credentials: &[String], salt: String) -> Self {
        let needles = credentials.iter().flat_map(|value| needles(value));
        let all = needles.map(|(form, needle)| Fingerprint {
            form,
            length: needle.len(),
            hint: hint(&needle.as_bytes()[..SHORTEST_SECRET]),
            digest: digest(&[&salt, &needle]),
        });
        Self {
            all: all.collect(),
            salt,
        }
    }

    fn are_in(&self, form: Reduction, reduced: &str) -> bool {
        let prints = || self.all.iter().filter(|print| print.form == form);
        let digests: HashSet<&str> = prints().map(|print| print.digest.as_str()).collect();
        let mut lengths = vec![Vec::new(); 1 << HINT_BITS];
        for print in prints() {
            if let Some(known) = lengths
                .get_mut(print.hint)
                .filter(|known| !known.contains(&print.length))
            {
                known.push(print.length);
            }
        }
        reduced
            .as_bytes()
            .windows(SHORTEST_SECRET)
            .enumerate()
            .any(|(at, start)| {
                let mut candidates = lengths[hint(start)]
                    .iter()
                    .filter_map(|length| reduced.get(at..at + length));
                candidates
                    .any(|candidate| digests.contains(digest(&[&self.salt, candidate]).as_str()))
            })
    }
}

fn hint(start: &[u8]) -> usize {
    let number = start
        .iter()
        .fold(0_u64, |number, &byte| number << 8 | u64::from(byte));
    (number.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - HINT_BITS)) as usize
}

/// Whether `text` holds one of the `values` or a value with one of the fingerprints, or has a decoded view for which
/// `is_named_like_secret` is true. One search does all three, because decoding is most of the work.
pub(crate) fn holds_any(
    text: &str,
    values: &[String],
    prints: &Fingerprints,
    is_named_like_secret: impl Fn(&str) -> bool,
) -> Result<bool, BuildError> {
    let needles: Vec<(Reduction, String)> =
        values.iter().flat_map(|value| needles(value)).collect();
    let mut searches = Vec::new();
    for form in [Reduction::Unspaced, Reduction::Bare] {
        let in_clear: Vec<&str> = needles
            .iter()
            .filter(|(of, _)| *of == form)
            .map(|(_, needle)| needle.as_str())
            .collect();
        let has_prints = prints.all.iter().any(|print| print.form == form);
        if has_prints || !in_clear.is_empty() {
            searches.push((form, AhoCorasick::new(in_clear)?, has_prints));
        }
    }
    let found = |view: &str| {
        searches.iter().any(|(form, in_clear, has_prints)| {
            let reduced = form.of(view);
            in_clear.is_match(&reduced) || (*has_prints && prints.are_in(*form, &reduced))
        })
    };
    let folded = &*fold(text, Sought::Secrets);
    let as_written = || {
        any_view_from(text, folded.into(), Sought::Secrets, |view| {
            is_named_like_secret(view) || found(view)
        })
    };
    if searches.is_empty() {
        return Ok(as_written());
    }
    // Spaces would cut an encoded run into pieces too short to be read.
    let unspaced = || {
        let unspaced = Reduction::Unspaced.of(folded);
        // Skip the first view: once reduced, it equals the one that `as_written` searches.
        let mut is_first = true;
        // Pass no original text: it is needed only for Unicode tag characters, which `as_written` reads.
        any_view_from("", unspaced.into(), Sought::Secrets, |view| {
            !std::mem::take(&mut is_first) && found(view)
        })
    };
    Ok(as_written() || unspaced())
}
