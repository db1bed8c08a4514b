//! HTML, by the standard's tokenizer. No tree is built, so deep nesting costs no more than its length.

use std::borrow::Cow;
use std::collections::HashMap;

use html5gum::{DefaultEmitter, StartTag, Token, Tokenizer};

use super::style::{self, Look, Sheet};
use super::{Edit, IMAGE_REMOVED, Reference, is_plain_link, markdown};

/// The elements whose content is not displayed as text.
const UNSHOWN: &str = "applet audio canvas datalist iframe noembed noframes noscript object script style svg template video";
const EMPTY: &str =
    "area base bgsound br col embed frame hr image img input link meta param source track wbr";
const BLOCKS: &str = "address article aside blockquote body br caption center dd details dialog div dl dt fieldset figcaption figure footer form frameset h1 h2 h3 h4 h5 h6 head header hr html legend li main nav ol option p plaintext pre section summary table tbody textarea tfoot thead title tr ul xmp";
const INLINE: &str = "a abbr b bdi bdo big button cite code colgroup del dfn em font i ins kbd label map mark marquee math picture q rp rt ruby s samp select small span strike strong sub sup td th time tt u var";
const SOURCES: &str = "background data poster src xlink:href";
/// The elements that are closed implicitly by the next start tag of the same name.
const SELF_ENDING: &str = "dd dt li option p td th tr";

fn is_among(names: &str, name: &str) -> bool {
    names.split(' ').any(|known| known == name)
}

/// Whether the attribute can load or run something. To a browser, a tag of any name is an element.
fn is_active(attribute: &str) -> bool {
    let name = attribute.to_ascii_lowercase();
    let is_handler = name.starts_with("on") && name.chars().all(|c| c.is_ascii_alphabetic());
    is_handler || is_among(SOURCES, &name) || is_among("href imagesrcset srcset style", &name)
}

fn is_element(name: &str) -> bool {
    [INLINE, BLOCKS, EMPTY, UNSHOWN]
        .iter()
        .any(|names| is_among(names, name))
}

fn tokens(text: &str, reads_scripts: bool) -> impl Iterator<Item = Token<usize>> {
    let mut emitter = DefaultEmitter::new_with_span();
    emitter.naively_switch_states(reads_scripts);
    Tokenizer::new_with_emitter(text, Forgiving(emitter)).flatten()
}

/// Spares the tokenizer from checking every byte for errors, which change nothing that is shown.
struct Forgiving(DefaultEmitter<usize>);

impl html5gum::ForwardingEmitter for Forgiving {
    type Token = Token<usize>;

    fn inner(&mut self) -> &mut impl html5gum::Emitter<Token = Self::Token> {
        &mut self.0
    }

    fn should_emit_errors(&mut self) -> bool {
        false
    }
}

fn attribute<'tag>(tag: &'tag StartTag<usize>, name: &str) -> Option<Cow<'tag, str>> {
    tag.attributes
        .get(name.as_bytes())
        .map(|value| String::from_utf8_lossy(value))
}

/// Removes tags, comments and whatever is hidden. Markdown's code stays as it is, unless `text` is a page.
pub(super) fn edits(text: &str) -> Vec<Edit> {
    let opening = text
        .trim_start()
        .get(..5)
        .unwrap_or_default()
        .to_ascii_lowercase();
    let is_page = ["<!doc", "<html", "<head", "<body"].contains(&opening.as_str());
    let code = if is_page {
        Vec::new()
    } else {
        markdown::code_in(text)
    };
    let blanked = code
        .into_iter()
        .map(|range| (range.clone(), text[range].replace('<', " ")));
    let text = super::apply(text, blanked.collect());

    let mut page = Page {
        text: &text,
        sheet: Sheet::default(),
        open: Vec::new(),
        counts: HashMap::new(),
        hidden: None,
        edits: Vec::new(),
    };
    style_sheets(&text).for_each(|sheet| page.sheet.add(&sheet));
    let mut read = 0;
    for token in tokens(&text, true) {
        let span = match &token {
            Token::StartTag(tag) => tag.span,
            Token::EndTag(tag) => tag.span,
            Token::Comment(comment) => comment.span,
            Token::Doctype(doctype) => doctype.span,
            Token::ProcessingInstruction(instruction) => instruction.span,
            Token::String(_) | Token::Error(_) => continue,
        };
        let start = text.floor_char_boundary(span.start).max(read);
        read = text.ceil_char_boundary(span.end).max(start);
        let replacement = match &token {
            Token::StartTag(tag) => page.start(tag, start, read),
            Token::EndTag(tag) => page.end(&String::from_utf8_lossy(&tag.name), start, read),
            _ => Some(String::new()),
        };
        page.edits
            .extend(replacement.map(|replacement| (start..read, replacement)));
    }
    page.close_to(0, text.len());
    let unfinished = text[read..].match_indices('<').map(|(at, _)| read + at);
    let mut unfinished =
        unfinished.filter(|at| text[at + 1..].starts_with(|c: char| c.is_ascii_alphabetic()));
    if let Some(at) = unfinished
        .next()
        .filter(|at| page.edits.is_empty() && names_active(&text[*at..]))
    {
        page.edits.extend(
            [at].into_iter()
                .chain(unfinished)
                .map(|at| (at..at + 1, "&lt;".into())),
        );
    }
    // Escape an unfinished tag, which the surrounding page could otherwise complete.
    if page.edits.is_empty() {
        let starts = text
            .match_indices('<')
            .filter(|(at, _)| starts_element(&text[at + 1..]));
        page.edits
            .extend(starts.map(|(at, _)| (at..at + 1, "&lt;".into())));
    }
    page.edits
}

/// Whether an element's name, or another name with an attribute that has a value, follows a `<`.
fn starts_element(after: &str) -> bool {
    let tag = after.split(['<', '>']).next().unwrap_or_default();
    let (name, attributes) = tag
        .split_once(|c: char| c.is_ascii_whitespace() || c == '/')
        .unwrap_or((tag, ""));
    let is_name = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    is_name && (attributes.contains('=') || is_element(&name.to_ascii_lowercase()))
}

/// Whether `text`, which the tokenizer could not finish, gives an active attribute a value.
fn names_active(text: &str) -> bool {
    let before_values = text.rsplit('=').skip(1);
    before_values
        .filter_map(|part| {
            part.trim_end()
                .rsplit(|c: char| c.is_whitespace() || "/\"'".contains(c))
                .next()
        })
        .any(is_active)
}

fn style_sheets(text: &str) -> impl Iterator<Item = String> {
    // Skip tokenising if there is no `<style`. That is safe, since a tag's name cannot be escaped.
    let has_sheet = memchr::memchr_iter(b'<', text.as_bytes()).any(|at| {
        (text.get(at..at + "<style".len())).is_some_and(|tag| tag.eq_ignore_ascii_case("<style"))
    });
    let mut is_sheet = false;
    tokens(if has_sheet { text } else { "" }, true).filter_map(move |token| {
        match token {
            Token::String(sheet) if is_sheet => {
                return Some(String::from_utf8_lossy(&sheet).into_owned());
            }
            Token::StartTag(tag) => is_sheet = **tag.name == *b"style",
            Token::EndTag(_) => is_sheet = false,
            _ => {}
        }
        None
    })
}

struct Page<'text> {
    text: &'text str,
    sheet: Sheet,
    open: Vec<Element>,
    /// How many of each name are open, so that a stray end tag needs no search.
    counts: HashMap<String, usize>,
    /// The depth and the start of the outermost hidden element.
    hidden: Option<(usize, usize)>,
    edits: Vec<Edit>,
}

struct Element {
    name: String,
    look: Look,
    link: Option<String>,
}

impl Page<'_> {
    fn start(&mut self, tag: &StartTag<usize>, start: usize, end: usize) -> Option<String> {
        let name = String::from_utf8_lossy(&tag.name).into_owned();
        if is_among(SELF_ENDING, &name) && self.open.last().is_some_and(|last| last.name == name) {
            self.close_to(self.open.len() - 1, start);
        }
        let value = |name: &str| attribute(tag, name).unwrap_or_default();
        let mut look = self
            .open
            .last()
            .map(|parent| parent.look.inherited())
            .unwrap_or_default();
        look.paint(&value("color"), &value("bgcolor"));
        self.sheet
            .apply(&name, &value("id"), &value("class"), &mut look);
        look.declare(&value("style"));
        let is_hidden =
            is_among(UNSHOWN, &name) || attribute(tag, "hidden").is_some() || look.is_hidden();
        // `Vec<String>`, `<ada@corp.example>` and `<https://corp.example/?a=1>` are text.
        let source = &self.text[start..end];
        let acts = (tag.attributes.iter())
            .any(|(name, value)| !value.is_empty() && is_active(&String::from_utf8_lossy(name)));
        let is_text = !is_hidden
            && !acts
            && !is_element(&name)
            && !starts_element(source.trim_start_matches('<'));
        let replacement = match name.as_str() {
            "img" | "image" if !is_hidden => IMAGE_REMOVED,
            "li" => "\n- ",
            "td" | "th" => " ",
            _ if is_among(BLOCKS, &name) => "\n",
            _ => "",
        };
        let is_closed = is_among(EMPTY, &name) || (tag.self_closing && name == "svg");
        if !is_closed {
            if is_hidden && self.hidden.is_none() {
                self.hidden = Some((self.open.len(), start));
            }
            let link = attribute(tag, "href").filter(|_| name == "a");
            let link = link.filter(|url| {
                is_plain_link(url) && !url.starts_with('#') && !url.contains(char::is_whitespace)
            });
            *self.counts.entry(name.clone()).or_default() += 1;
            self.open.push(Element {
                name,
                look,
                link: link.map(Cow::into_owned),
            });
        }
        (!is_text).then(|| replacement.to_owned())
    }

    fn end(&mut self, name: &str, start: usize, end: usize) -> Option<String> {
        let is_block = is_among(BLOCKS, name);
        let mut replacement = if is_block {
            "\n".to_owned()
        } else {
            String::new()
        };
        let is_innermost = self.open.last().is_some_and(|last| last.name == name);
        // A browser would not let a stray inline end tag, or that of the body, end what is hidden.
        let may_close = self.hidden.is_none()
            || is_innermost
            || is_among(UNSHOWN, name)
            || (is_block && !is_among("body html", name));
        let is_open = self.counts.get(name).is_some_and(|count| *count > 0);
        if let Some(depth) = (may_close && is_open)
            .then(|| self.open.iter().rposition(|open| open.name == name))
            .flatten()
        {
            if let Some(link) = self.open[depth]
                .link
                .as_ref()
                .filter(|_| self.hidden.is_none())
            {
                replacement = format!(" ({link})");
            }
            let ends_hidden = self.hidden.is_some_and(|(hidden, _)| hidden == depth);
            self.close_to(depth, if ends_hidden { end } else { start });
        }
        is_element(name).then_some(replacement)
    }

    fn close_to(&mut self, depth: usize, end: usize) {
        for element in self.open.drain(depth..) {
            self.counts
                .entry(element.name)
                .and_modify(|count| *count -= 1);
        }
        if let Some((_, start)) = self.hidden.take_if(|(hidden, _)| *hidden >= depth) {
            self.edits.push((start..end, String::new()));
        }
    }
}

/// Tags inside scripts and the like count too, since a sanitiser may drop what is around them.
pub(super) fn references(text: &str) -> Vec<Reference> {
    let mut found = Vec::new();
    let mut add = |url: &str, loads_itself| {
        found.push(Reference {
            url: url.to_owned(),
            loads_itself,
        })
    };
    for sheet in style_sheets(text) {
        style::urls_in(&sheet).for_each(|url| add(url, true));
    }
    for token in tokens(text, false) {
        let Token::StartTag(tag) = token else {
            continue;
        };
        let is_link = is_among("a area", &String::from_utf8_lossy(&tag.name));
        // An attribute with no value fetches nothing, so `inert` leaves `Vec<T src>` as it is.
        for (name, value) in tag.attributes.iter().filter(|(_, value)| !value.is_empty()) {
            let value = String::from_utf8_lossy(value);
            match &*String::from_utf8_lossy(name) {
                "href" => add(&value, !is_link),
                "action" | "formaction" | "ping" => add(&value, false),
                "style" => style::urls_in(&value).for_each(|url| add(url, true)),
                "srcset" | "imagesrcset" => value
                    .split_whitespace()
                    .flat_map(|part| part.split(','))
                    .for_each(|url| add(url, true)),
                name if is_among(SOURCES, name) => add(&value, true),
                _ => {}
            }
        }
    }
    found
}
