//! Markdown's images, links and code.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, LinkType, Options, Parser, Tag, TagEnd};

use super::{Edit, IMAGE_REMOVED, Reference, is_plain_link};

/// Inserted after a `<` to stop it from starting a tag, without breaking a mail address or a link's destination.
const NO_TAG: char = '%';

pub(super) fn edits(text: &str) -> Vec<Edit> {
    let edits = removals(text);
    if !edits.is_empty() || with_tags_as_text(text).is_none_or(|it| removals(&it).is_empty()) {
        return edits;
    }
    // Once the tags are escaped, every viewer reads the same, and the next round removes what they hid.
    dialects(text)
        .flat_map(|options| Parser::new_ext(text, options).into_offset_iter())
        .filter(|(event, _)| matches!(event, Event::Html(_) | Event::InlineHtml(_)))
        .flat_map(|(_, html)| tag_starts(&text[html.clone()]).map(move |at| html.start + at))
        .map(|at| (at..at + 1, "&lt;".into()))
        .collect()
}

/// A viewer with HTML switched off reads Markdown where others see raw HTML. The parser has no
/// such switch, so this gives it a text with no tags, or `None` if there were none.
fn with_tags_as_text(text: &str) -> Option<String> {
    let edits: Vec<Edit> = tag_starts(text)
        .map(|at| (at + 1..at + 1, NO_TAG.into()))
        .collect();
    (!edits.is_empty()).then(|| super::apply(text, edits))
}

/// Each `<` that CommonMark could take for the start of raw HTML.
fn tag_starts(text: &str) -> impl Iterator<Item = usize> {
    memchr::memchr_iter(b'<', text.as_bytes()).filter(|at| {
        let after = &text[at + 1..];
        let after_name = after.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '-');
        let name_ends =
            (after_name.chars().next()).is_none_or(|c| c.is_whitespace() || "/>".contains(c));
        after.starts_with(['/', '!', '?'])
            || (after.starts_with(|c: char| c.is_ascii_alphabetic()) && name_ends)
    })
}

/// Removes images, and the text that is never shown: titles, definitions, and links with no words.
fn removals(text: &str) -> Vec<Edit> {
    let mut edits = Vec::new();
    // A table's bars end a code span, so a viewer with tables sees images that one without does not.
    for options in dialects(text) {
        let events = Parser::new_ext(text, options).into_offset_iter();
        let definitions = events.reference_definitions().iter();
        edits.extend(definitions.map(|(_, definition)| (definition.span.clone(), String::new())));
        let (mut open_links, mut words_end) = (Vec::new(), 0);
        for (event, range) in events {
            match event {
                Event::Start(Tag::Image { .. }) => {
                    edits.push((range.clone(), IMAGE_REMOVED.into()))
                }
                Event::Start(Tag::Link {
                    link_type,
                    dest_url,
                    title,
                    ..
                }) => {
                    open_links.push((link_type, dest_url, title));
                    words_end = range.start;
                    continue;
                }
                Event::End(TagEnd::Link) => match open_links.pop() {
                    Some((_, url, _)) if words_end == range.start || !is_plain_link(&url) => {
                        let words = text.get(range.start + 1..words_end).unwrap_or_default();
                        edits.push((range.clone(), words.to_owned()));
                    }
                    Some((LinkType::Autolink | LinkType::Email, ..)) | None => {}
                    Some((LinkType::Inline, _, title)) if title.is_empty() => {}
                    Some((_, url, _)) => {
                        let url = url
                            .replace(' ', "%20")
                            .replace('(', "%28")
                            .replace(')', "%29");
                        edits.push((words_end..range.end, format!("]({url})")));
                    }
                },
                _ => {}
            }
            words_end = range.end;
        }
    }
    edits
}

/// Code spans and fenced blocks, which are shown as they are written.
pub(super) fn code_in(text: &str) -> Vec<Range<usize>> {
    let mut readings = dialects(text).map(|options| {
        let events = Parser::new_ext(text, options).into_offset_iter();
        let code = events.filter(|(event, _)| {
            matches!(
                event,
                Event::Code(_) | Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_)))
            )
        });
        code.map(|(_, range)| range).collect::<Vec<_>>()
    });
    let mut agreed = readings.next().unwrap_or_default();
    for other in readings {
        agreed.retain(|code| {
            other
                .binary_search_by_key(&(code.start, code.end), |code| (code.start, code.end))
                .is_ok()
        });
    }
    agreed
}

/// What the links and images in `text` point to, and the raw HTML that it passes on.
pub(super) fn references_and_html(text: &str) -> (Vec<Reference>, Vec<String>) {
    let (mut found, mut html) = (Vec::new(), Vec::new());
    for event in events(text) {
        match (event, html.last_mut()) {
            (Event::Html(line), Some(block)) => String::push_str(block, &line),
            (Event::Start(Tag::HtmlBlock), _) => html.push(String::new()),
            (Event::InlineHtml(tag), _) => html.push(tag.into_string()),
            (event, _) => found.extend(destination(event)),
        }
    }
    // A link in angle brackets alone is written out, so it needs no viewer to be found.
    if !text.contains('[') {
        return (Vec::new(), html);
    }
    if let Some(tagless) = with_tags_as_text(text) {
        found.extend(
            events(&tagless)
                .filter_map(destination)
                .map(|mut reference| {
                    if reference.url.starts_with(NO_TAG) {
                        reference.url.remove(0);
                    }
                    reference
                }),
        );
    }
    (found, html)
}

fn destination(event: Event) -> Option<Reference> {
    let (url, loads_itself) = match event {
        Event::Start(Tag::Image { dest_url, .. }) => (dest_url, true),
        Event::Start(Tag::Link { dest_url, .. }) => (dest_url, false),
        _ => return None,
    };
    Some(Reference {
        url: url.into_string(),
        loads_itself,
    })
}

fn events(text: &str) -> impl Iterator<Item = Event<'_>> {
    dialects(text).flat_map(|options| Parser::new_ext(text, options))
}

fn dialects(text: &str) -> impl Iterator<Item = Options> + use<> {
    std::iter::once(Options::empty()).chain(text.contains('|').then_some(Options::ENABLE_TABLES))
}
