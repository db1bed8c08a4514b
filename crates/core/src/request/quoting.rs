//! Tells a user's own words from the text that they quote, fence or attach.

/// Opening and closing quotation marks.
const MARKS: &[(char, char)] = &[
    ('"', '"'),
    ('\'', '\''),
    ('`', '`'),
    ('“', '”'),
    ('„', '“'),
    ('‘', '’'),
    ('«', '»'),
    ('「', '」'),
    ('『', '』'),
];

#[derive(Default)]
pub(super) struct Parts {
    pub own: Vec<String>,
    pub phrases: Vec<String>,
    /// Whether a block of somebody else's text was left out.
    pub has_blocks: bool,
}

pub(super) fn split(text: &str) -> Parts {
    let mut parts = Parts::default();
    let lines: Vec<&str> = text.trim_start_matches('\u{feff}').lines().collect();
    let mut own = String::new();
    let mut at = 0;
    while let Some(line) = lines.get(at) {
        match block(line, &lines[at + 1..]) {
            Some((start, further_lines)) => {
                own.push_str(&line[..start]);
                split_phrases(&std::mem::take(&mut own), &mut parts);
                parts.has_blocks = true;
                at += further_lines;
            }
            None => own.extend([line, "\n"]),
        }
        at += 1;
    }
    split_phrases(&own, &mut parts);
    parts
}

/// Where in `line` a block starts, and how many of the `following` lines belong to it.
///
/// A block runs to the last line that could close it, so that quoted text cannot end its own
/// quotation, and to the end of the request if none does.
fn block(line: &str, following: &[&str]) -> Option<(usize, usize)> {
    let until_last = |closer: &str| match following.iter().rposition(|later| later.contains(closer))
    {
        Some(last) => Some(last + 1),
        None => {
            (line.matches(closer).count() > usize::from(!closer.starts_with("</"))).then_some(0)
        }
    };
    let fence = ["```", "~~~", "\"\"\""]
        .into_iter()
        .filter_map(|fence| Some((line.find(fence)?, fence)))
        .min();
    let fenced = fence.map(|(start, fence)| (start, until_last(fence).unwrap_or(following.len())));
    let tagged = line.match_indices('<').take(16).find_map(|(start, _)| {
        let name = line[start + 1..].split([' ', '>']).next()?;
        let is_tag = !name.is_empty()
            && name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
        is_tag
            .then(|| until_last(&format!("</{name}>")))?
            .map(|further| (start, further))
    });
    let trimmed = line.trim_start();
    if trimmed.starts_with('>') {
        Some((0, 0))
    } else if starts_forwarded_mail(trimmed, following) {
        Some((0, following.len()))
    } else {
        [fenced, tagged].into_iter().flatten().min()
    }
}

/// Mail programs set off forwarded text by a ruled heading (`--- Forwarded message ---`) or by its
/// header lines. The shape is matched and not the words, which differ with the language.
fn starts_forwarded_mail(line: &str, following: &[&str]) -> bool {
    let ruled_heading = line.starts_with("---")
        && line.trim_end().ends_with("---")
        && line.contains(char::is_alphabetic);
    let is_header = |line: &str| {
        line.split_once([':', '：']).is_some_and(|(name, _)| {
            name.chars().count() <= 12 && name.chars().all(char::is_alphabetic)
        })
    };
    let named_sender = is_header(line)
        && line.contains('@')
        && (line.contains('<') || line.to_lowercase().starts_with("from:"));
    ruled_heading
        || (named_sender
            && following
                .first()
                .is_some_and(|next| is_header(next.trim_start())))
}

fn split_phrases(text: &str, parts: &mut Parts) {
    let mut rest = text;
    // Each kind of mark is given up once it fails to close, which keeps the search linear.
    let mut marks = MARKS.to_vec();
    while let Some((start, open, close)) = opening(rest, &marks) {
        let inside = &rest[start + open.len_utf8()..];
        match closing(inside, close) {
            Some(end) => {
                parts.own.push(rest[..start].to_owned());
                parts.phrases.push(inside[..end].trim().to_owned());
                rest = &inside[end + close.len_utf8()..];
            }
            None => marks.retain(|mark| mark.0 != open),
        }
    }
    parts.own.push(rest.to_owned());
}

/// A mark right after a letter or digit is an apostrophe or a unit.
fn opening(text: &str, marks: &[(char, char)]) -> Option<(usize, char, char)> {
    text.char_indices().find_map(|(at, character)| {
        let &(open, close) = marks.iter().find(|mark| mark.0 == character)?;
        (!text[..at].ends_with(crate::text::is_word_character)).then_some((at, open, close))
    })
}

fn closing(inside: &str, close: char) -> Option<usize> {
    inside
        .match_indices(close)
        .map(|(at, _)| at)
        .find(|at| !inside[at + close.len_utf8()..].starts_with(crate::text::is_word_character))
}
