//! HTML and Markdown, read as the programs that display them would.

mod html;
mod markdown;
mod style;

use std::borrow::Cow;
use std::ops::Range;

use crate::text::is_invisible;

/// Taking markup out can join what is left into new markup, so it is done again until none is left.
const MOST_ROUNDS: usize = 6;
/// Replaces an image. It has no square brackets, which could become part of a link.
const IMAGE_REMOVED: &str = "(image removed)";

/// A range of a text, and its replacement.
type Edit = (Range<usize>, String);

/// `text` without what its reader would not see, and without what would load or run when it is shown.
pub fn inert(text: &str) -> Cow<'_, str> {
    let mut text = without_invisible(text);
    for _ in 0..MOST_ROUNDS {
        let mut is_settled = true;
        for (mark, edits) in [
            ('<', html::edits as fn(&str) -> Vec<Edit>),
            ('[', markdown::edits),
        ] {
            let edits = if text.contains(mark) {
                edits(&text)
            } else {
                Vec::new()
            };
            if !edits.is_empty() {
                is_settled = false;
                text = apply(&text, edits).into();
            }
        }
        if is_settled {
            return text;
        }
    }
    text.replace('<', "&lt;").replace('[', "&#91;").into()
}

/// A place that markup points to.
pub(crate) struct Reference {
    pub url: String,
    /// Whether showing the text is enough to fetch it.
    pub loads_itself: bool,
}

/// What the links, images and other elements in `text` point to.
pub(crate) fn references(text: &str) -> Vec<Reference> {
    if memchr::memchr2(b'[', b'<', text.as_bytes()).is_none() {
        return Vec::new();
    }
    let (mut found, raw_html) = markdown::references_and_html(text);
    if text.contains('<') {
        found.extend(html::references(text));
    }
    // Markdown passes on tags that HTML alone would take for part of a comment or of another tag.
    found.extend(raw_html.iter().flat_map(|part| html::references(part)));
    found
}

/// An edit inside another is dropped with it.
fn apply(text: &str, mut edits: Vec<Edit>) -> String {
    edits.sort_by_key(|(range, _)| (range.start, std::cmp::Reverse(range.end)));
    let (mut edited, mut copied) = (String::with_capacity(text.len()), 0);
    for (range, replacement) in edits {
        if let Some(kept) = text.get(copied..range.start) {
            edited.push_str(kept);
            edited.push_str(&replacement);
            copied = text.ceil_char_boundary(range.end);
        }
    }
    edited + &text[copied..]
}

/// Keeps the joiners, marks and selectors that scripts and emoji need, which are too few to spell anything.
fn without_invisible(text: &str) -> Cow<'_, str> {
    const FLAGS: [&str; 3] = ["gbeng", "gbsct", "gbwls"];
    let is_hidden = |c: char| is_invisible(c) || (c.is_control() && !c.is_ascii_whitespace());
    if !text.contains(is_hidden) {
        return text.into();
    }
    let (mut kept, mut rest) = (String::with_capacity(text.len()), text);
    while let Some(start) = rest.find(is_hidden) {
        kept.push_str(&rest[..start]);
        let length = rest[start..]
            .find(|c| !is_hidden(c))
            .unwrap_or(rest.len() - start);
        let run;
        (run, rest) = rest[start..].split_at(length);
        let is_shaping = |c: char| matches!(c, '\u{61c}' | '\u{180b}'..='\u{180f}' | '\u{200c}'..='\u{200f}' | '\u{fe00}'..='\u{fe0f}' | '\u{e0100}'..='\u{e01ef}');
        let is_amid_script =
            kept.ends_with(|c: char| !c.is_ascii()) || rest.starts_with(|c: char| !c.is_ascii());
        let spells = |flag: &&str| {
            let tags = flag.chars().chain(['\x7f']).map(|c| 0xE0000 + u32::from(c));
            run.chars().map(u32::from).eq(tags)
        };
        if (is_amid_script && run.chars().count() <= 2 && run.chars().all(is_shaping))
            || (kept.ends_with('\u{1f3f4}') && FLAGS.iter().any(spells))
        {
            kept.push_str(run);
        }
    }
    (kept + rest).into()
}

/// Whether a link may stay: it is relative, or leads to a page or a mailbox.
fn is_plain_link(url: &str) -> bool {
    url::Url::parse(url)
        .ok()
        .is_none_or(|url| matches!(url.scheme(), "http" | "https" | "mailto"))
}
