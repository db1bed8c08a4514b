//! Markdown's images, links and code.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, LinkType, Options, Parser, Tag, TagEnd};

use super::{Edit, IMAGE_REMOVED, Reference, is_plain_link};

/// Removes images, and the text that is never shown: titles, definitions, and links with no words.
pub(super) fn edits(text: &str) -> Vec<Edit> {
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

pub(super) fn html_in(text: &str) -> Vec<String> {
    let mut parts = Vec::new();
    for event in events(text) {
        match (event, parts.last_mut()) {
            (Event::Html(line), Some(block)) => String::push_str(block, &line),
            (Event::Start(Tag::HtmlBlock), _) => parts.push(String::new()),
            (Event::InlineHtml(tag), _) => parts.push(tag.into_string()),
            _ => {}
        }
    }
    parts
}

pub(super) fn references(text: &str) -> impl Iterator<Item = Reference> {
    events(text).filter_map(|event| match event {
        Event::Start(Tag::Image { dest_url, .. }) => Some(Reference {
            url: dest_url.into_string(),
            loads_itself: true,
        }),
        Event::Start(Tag::Link { dest_url, .. }) => Some(Reference {
            url: dest_url.into_string(),
            loads_itself: false,
        }),
        _ => None,
    })
}

fn events(text: &str) -> impl Iterator<Item = Event<'_>> {
    dialects(text).flat_map(|options| Parser::new_ext(text, options))
}

fn dialects(text: &str) -> impl Iterator<Item = Options> + use<> {
    std::iter::once(Options::empty()).chain(text.contains('|').then_some(Options::ENABLE_TABLES))
}
