//! Decoded and normalised "views" of a text, which undo its disguises. They are for checks, and are never forwarded.

mod characters;
mod escapes;
mod long_runs;
mod runs;

use std::borrow::Cow;

pub(crate) use self::characters::{beyond_ascii, fold};

/// Masking anything shorter would garble ordinary words and numbers.
pub(crate) const SHORTEST_SECRET: usize = 6;

/// How many encodings may lie inside one another. Each level makes a bounded number of passes over
/// a text of bounded growth, so the work is linear.
const DEEPEST_ENCODING: usize = 4;

/// What a check looks for, which decides how far a view may depart from the text.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sought {
    /// Even a few bytes of text amid binary data count.
    Secrets,
    Phrases,
    /// Look-alike letters are kept, because they spell a different host.
    Links,
}

/// Calls `found` with each view of `text` until it says true.
pub(crate) fn any_view(text: &str, sought: Sought, found: impl FnMut(&str) -> bool) -> bool {
    any_view_from(text, fold(text, sought), sought, found)
}

/// Like [`any_view`], for a caller that has the first view, which is `text` folded.
pub(crate) fn any_view_from(
    text: &str,
    mut level: Cow<str>,
    sought: Sought,
    mut found: impl FnMut(&str) -> bool,
) -> bool {
    let mut inner = String::new();
    characters::reveal_tags(text, &mut inner);
    for _ in 0..=DEEPEST_ENCODING {
        for round in 0..=DEEPEST_ENCODING {
            if found(&level) {
                return true;
            }
            // The rest of the text is already folded, and has no tags left.
            let mut spelt = String::new();
            let fold_piece = |piece: &str, undone: &mut String| {
                spelt.push_str(piece);
                undone.push_str(&fold(piece, sought));
            };
            match (round < DEEPEST_ENCODING)
                .then(|| escapes::undo(&level, fold_piece))
                .flatten()
            {
                Some(unescaped) => level = unescaped.into(),
                None => break,
            }
            characters::reveal_tags(&spelt, &mut inner);
        }
        runs::decode(&level, sought, &mut inner);
        if inner.is_empty() {
            break;
        }
        let decoded = std::mem::take(&mut inner);
        characters::reveal_tags(&decoded, &mut inner);
        level = fold(&decoded, sought).into_owned().into();
    }
    false
}
