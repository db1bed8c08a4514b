//! Characters that show as nothing, or as another character.

use std::borrow::Cow;
use std::cell::RefCell;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::Sought;
use crate::text::is_invisible;

const TAGS: u32 = 0xE0000;
/// The size of the cache of folded characters. Most texts use a few dozen, and Unicode look-ups are slow.
const REMEMBERED: usize = 2048;
const STRETCH: usize = 32;

/// A character, whether it was folded for links, and what it became.
type Folding = (char, bool, Option<String>);

thread_local! {
    static FOLDINGS: RefCell<Vec<Folding>> = RefCell::new(vec![('\0', false, None); REMEMBERED]);
}

/// Drops invisible characters, and writes in ASCII whatever NFKC or its looks make ASCII.
pub(crate) fn fold(text: &str, sought: Sought) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.into();
    }
    let for_links = sought == Sought::Links;
    let (mut folded, mut copied) = (String::new(), 0);
    FOLDINGS.with_borrow_mut(|remembered| {
        for (at, character) in beyond_ascii(text).filter(|(_, c)| may_fold(*c)) {
            let entry = &mut remembered[character as usize % REMEMBERED];
            if (entry.0, entry.1) != (character, for_links) {
                *entry = (character, for_links, in_ascii(character, sought));
            }
            if let Some(ascii) = &entry.2 {
                folded.reserve(text.len() - copied);
                folded.push_str(&text[copied..at]);
                ascii.chars().for_each(|letter| folded.push(letter));
                copied = at + character.len_utf8();
            }
        }
    });
    if copied == 0 {
        return text.into();
    }
    folded.push_str(&text[copied..]);
    folded.into()
}

/// The non-ASCII characters, with their offsets. ASCII is skipped eight bytes at a time.
pub(crate) fn beyond_ascii(text: &str) -> impl Iterator<Item = (usize, char)> {
    let mut next = 0;
    let stretches = std::iter::from_fn(move || {
        let (words, _) = text.as_bytes()[next..].as_chunks::<8>();
        let is_ascii = |word: &&[u8; 8]| u64::from_ne_bytes(**word) & 0x8080_8080_8080_8080 == 0;
        next += 8 * words.iter().take_while(is_ascii).count();
        let start = next
            + text.as_bytes()[next..]
                .iter()
                .position(|it| !it.is_ascii())?;
        // Non-ASCII characters come in clusters, so decode a whole stretch before skipping again.
        next = text.ceil_char_boundary(start + STRETCH);
        Some((text[start..next].char_indices()).map(move |(at, it)| (start + at, it)))
    });
    stretches.flatten().filter(|(_, it)| !it.is_ascii())
}

/// Excludes Han and Hangul, which would flood the cache, and never stand for an ASCII letter.
fn may_fold(character: char) -> bool {
    !matches!(character, '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}')
}

fn in_ascii(character: char, sought: Sought) -> Option<String> {
    if is_invisible(character) {
        return Some(String::new());
    }
    if character.is_whitespace() {
        return Some(" ".into());
    }
    let alone = std::iter::once(character);
    if sought == Sought::Links {
        let compatible: String = alone.nfkc().collect();
        // Do not expand an ellipsis into dots, which would make the words around it look like a host name.
        let is_dotted = compatible.len() > 1 && compatible.contains('.');
        return (compatible.is_ascii() && !is_dotted).then_some(compatible);
    }
    let bare: String = alone
        .nfkd()
        .filter(|part| !is_combining_mark(*part))
        .collect();
    if bare.is_ascii() {
        return Some(bare);
    }
    let skeleton = unicode_security::skeleton(&bare).filter(|part| !is_combining_mark(*part));
    // Unicode's skeletons spell `m` as `rn`, and `I` as `l`.
    match skeleton.collect::<String>() {
        skeleton if skeleton == "rn" => Some("m".into()),
        skeleton if skeleton == "l" && character.is_uppercase() => Some("I".into()),
        skeleton => skeleton.is_ascii().then_some(skeleton),
    }
}

/// Appends the ASCII that tag characters spell. People see none of it, but models read it.
pub(super) fn reveal_tags(text: &str, revealed: &mut String) {
    let before = revealed.len();
    for at in memchr::memchr_iter(0xF3, text.as_bytes()) {
        let code = text[at..]
            .chars()
            .next()
            .and_then(|tag| u32::from(tag).checked_sub(TAGS));
        revealed.extend(
            code.and_then(char::from_u32)
                .filter(|ascii| (' '..='~').contains(ascii)),
        );
    }
    if revealed.len() > before {
        revealed.push('\n');
    }
}
