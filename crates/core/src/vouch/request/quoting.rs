//! Tells a user's own words from the text that they quote, fence or attach.

use std::collections::HashMap;

use crate::text::is_word_character;

/// An opening quotation mark, and those that close it in one language or another.
type Marks = (char, &'static [char]);

const MARKS: &[Marks] = &[
    ('"', &['"']),
    ('\'', &['\'']),
    ('`', &['`']),
    ('“', &['”']),
    ('”', &['”']),
    ('„', &['“', '”']),
    ('‘', &['’']),
    ('‚', &['‘', '’']),
    ('«', &['»']),
    ('»', &['«']),
    ('‹', &['›']),
    ('＂', &['＂']),
    ('「', &['」']),
    ('『', &['』']),
];
const FENCES: [&str; 4] = ["```", "~~~", "\"\"\"", "'''"];

#[derive(Clone, Debug)]
pub(super) enum Part {
    Own(String),
    /// What stands between quotation marks.
    Quoted(String),
    /// A block of somebody else's text, which is left out.
    Block,
}

pub(super) fn split(text: &str) -> Vec<Part> {
    let mut parts = Vec::new();
    let lines: Vec<&str> = text.trim_start_matches('\u{feff}').lines().collect();
    let last_lines = last_lines(&lines);
    let mut own = String::new();
    let mut quoted_until = None;
    for (at, line) in lines.iter().enumerate() {
        // One block may open inside another, or on its last line, and run on past it.
        let lines_until = |closer: &str| last_lines.get(closer)?.checked_sub(at);
        if let Some(until) = quoted_until.filter(|until| at <= *until) {
            let fences = FENCES.into_iter().filter(|fence| line.contains(fence));
            let tags = tags(line, lines_until).map(|tag| tag.1);
            let further = fences.filter_map(lines_until).chain(tags).max();
            quoted_until = Some(until.max(at + further.unwrap_or(0)));
            continue;
        }
        match block(line, &lines[at + 1..], lines_until) {
            Some((start, further_lines)) => {
                own.push_str(&line[..start]);
                split_phrases(&std::mem::take(&mut own), &mut parts);
                parts.push(Part::Block);
                quoted_until = Some(at + further_lines);
            }
            None => own.extend([line, "\n"]),
        }
    }
    split_phrases(&own, &mut parts);
    parts
}

/// The last line that holds each fence and each closing tag, in lower case.
fn last_lines(lines: &[&str]) -> HashMap<String, usize> {
    let mut last = HashMap::new();
    for (at, line) in lines.iter().enumerate() {
        let fences = FENCES.into_iter().filter(|fence| line.contains(fence));
        let tags = line.split("</").skip(1).filter_map(closing_tag);
        last.extend(fences.map(str::to_owned).chain(tags).map(|it| (it, at)));
    }
    last
}

/// What closes the tag whose name `text` starts with.
fn closing_tag(text: &str) -> Option<String> {
    let name = text.split([' ', '\t', '>']).next()?;
    let is_name = !name.is_empty()
        && name
            .chars()
            .all(|c| c.is_alphanumeric() || "_-:.".contains(c));
    is_name.then(|| format!("</{}>", name.to_lowercase()))
}

/// Where in `line` a block starts, and how many of the `following` lines belong to it.
///
/// A block runs to the last line that could close it, so that quoted text cannot end its own
/// quotation. A fence that nothing closes runs to the end of the request.
fn block(
    line: &str,
    following: &[&str],
    lines_until: impl Fn(&str) -> Option<usize>,
) -> Option<(usize, usize)> {
    let fence = FENCES
        .into_iter()
        .filter_map(|fence| Some((line.find(fence)?, fence)))
        .min();
    let fenced = fence.map(|(start, fence)| {
        let closed =
            lines_until(fence).filter(|&lines| lines > 0 || line.matches(fence).count() > 1);
        (start, closed.unwrap_or(following.len()))
    });
    let trimmed = line.trim_start();
    let quoted =
        (trimmed.starts_with('>') || introduces_reply(trimmed, following)).then_some((0, 0));
    let forwarded = starts_forwarded_mail(trimmed, following).then_some((0, following.len()));
    // A fence in a `>` line belongs to that quotation, and may well be left open.
    let fenced = fenced.filter(|_| !trimmed.starts_with('>'));
    let blocks = [quoted, forwarded, fenced].into_iter().flatten();
    (blocks.chain(tags(line, lines_until))).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
}

/// Where each tag in `line` opens, and how many lines later it last closes.
fn tags(
    line: &str,
    lines_until: impl Fn(&str) -> Option<usize>,
) -> impl Iterator<Item = (usize, usize)> {
    line.match_indices('<').filter_map(move |(start, _)| {
        let name = line[start + 1..].split('<').next()?;
        Some((start, lines_until(&closing_tag(name)?)?))
    })
}

/// The line with a date and a sender that mail programs put above the text that they quote.
fn introduces_reply(line: &str, following: &[&str]) -> bool {
    let names_sender = line.split_once('<').is_some_and(|(date, sender)| {
        date.contains(|c: char| c.is_ascii_digit()) && sender.contains('@')
    });
    names_sender && (following.iter().take(3)).any(|later| later.trim_start().starts_with('>'))
}

/// Mail programs set off forwarded text by a ruled heading (`--- Forwarded message ---`) or by its
/// header lines. The shape is matched and not the words, which differ with the language.
fn starts_forwarded_mail(line: &str, following: &[&str]) -> bool {
    let ruled_heading = line.starts_with("---")
        && line.trim_end().ends_with("---")
        && line.contains(char::is_alphabetic);
    let header = |line: &str| {
        let name = line.split_once([':', '：'])?.0.trim();
        (name.chars().count() <= 12 && name.chars().all(char::is_alphabetic))
            .then(|| name.to_lowercase())
    };
    let further_headers = || following.iter().take(3).map_while(|it| header(it)).count();
    ruled_heading
        || header(line).is_some_and(|name| match (name.as_str(), line.contains('@')) {
            (_, true) if name == "from" || line.contains('<') => further_headers() > 0,
            // A mail that the user drafts starts with its recipients.
            ("to" | "cc", _) => false,
            ("from", _) | (_, true) => further_headers() == 3,
            _ => false,
        })
}

fn split_phrases(text: &str, parts: &mut Vec<Part>) {
    let mut rest = text;
    // Each kind of mark is given up once it fails to close, which keeps the search linear.
    let mut marks = MARKS.to_vec();
    while let Some((start, (open, closers))) = opening(rest, &marks) {
        let inside = &rest[start + open.len_utf8()..];
        match closing(inside, (open, closers)) {
            Some((end, close)) => {
                parts.push(Part::Own(rest[..start].to_owned()));
                parts.push(Part::Quoted(inside[..end].trim().to_owned()));
                rest = &inside[end + close.len_utf8()..];
            }
            None => marks.retain(|mark| mark.0 != open),
        }
    }
    parts.push(Part::Own(rest.to_owned()));
}

/// Most marks, right after a letter or digit, are an apostrophe or a unit.
fn opening(text: &str, marks: &[Marks]) -> Option<(usize, Marks)> {
    text.char_indices().find_map(|(at, character)| {
        let marks = marks.iter().find(|marks| marks.0 == character)?;
        ("“„«「『".contains(character) || !text[..at].ends_with(is_word_character))
            .then_some((at, *marks))
    })
}

/// The mark that ends a quotation, past those of any quotation inside it. If they do not pair up,
/// the last one.
fn closing(inside: &str, (open, closers): Marks) -> Option<(usize, char)> {
    let (mut depth, mut last) = (1, None);
    let marks = (inside.char_indices()).filter(|(_, c)| *c == open || closers.contains(c));
    for (at, mark) in marks {
        let before_word = inside[at + mark.len_utf8()..].starts_with(is_word_character);
        let in_word = before_word && inside[..at].ends_with(is_word_character);
        if in_word && "'’".contains(mark) {
            continue;
        }
        if !closers.contains(&mark) || (mark == open && before_word && !in_word) {
            depth += 1;
            continue;
        }
        (depth, last) = (depth - 1, Some((at, mark)));
        if depth == 0 {
            break;
        }
    }
    last
}
