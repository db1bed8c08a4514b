//! URLs, and the links that a text holds.

use url::{Position, Url};

use super::address::ascii_domain;
use crate::text::{is_invisible, is_prose_break, is_separator, is_unspaced, is_word_character};

/// Top-level domains that are far more often the ending of a file name.
const FILE_ENDINGS: &[&str] = &[
    "cc", "java", "md", "mk", "ml", "mov", "pl", "pm", "ps", "py", "rs", "sh", "so", "tf", "zip",
];
const RESERVED_DOMAINS: &[&str] = &["example", "internal", "invalid", "onion", "test"];
/// Schemes that act without `//`.
const OPAQUE_SCHEMES: &[&str] = &[
    "http:",
    "https:",
    "javascript:",
    "mailto:",
    "data:text/html",
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Link {
    pub url: Url,
    scheme_given: bool,
    /// The text, if the parser has tidied it. A tool may send it as it is, and the choice among
    /// spellings such as `/./a`, `/%2e/a` and `A.eXample` can carry data.
    pub odd_spelling: Option<String>,
}

impl Link {
    /// With no scheme, `http` is meant. Refuses what two URL parsers could read as different hosts.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim_matches(' ');
        if text.contains(|c: char| c.is_control() || c == '\\' || is_invisible(c)) {
            return None;
        }
        let scheme_given = text
            .split_once("://")
            .is_some_and(|(scheme, _)| scheme.chars().all(is_scheme_character));
        let url = if scheme_given {
            Url::parse(text)
        } else {
            Url::parse(&format!("http://{text}"))
        }
        .ok()?;
        // The parser drops `/secret/..`, but a tool may send the text as it is.
        let path = text
            .split(['?', '#'])
            .next()
            .unwrap_or_default()
            .to_ascii_lowercase()
            .replace("%2e", ".");
        let hides_segments = path.split('/').any(|segment| segment == "..");
        let has_login = !url.username().is_empty() || url.password().is_some();
        (!hides_segments && (scheme_given || !has_login)).then(|| Self {
            odd_spelling: (!is_usual_spelling(text, &url)).then(|| text.to_owned()),
            url,
            scheme_given,
        })
    }

    /// Its scheme, host and port.
    pub fn site(&self) -> String {
        let host = &self.url[Position::BeforeHost..Position::AfterPort];
        format!("{}://{host}", self.url.scheme())
    }

    /// What approving its site covers: the [`site`](Self::site), narrowed on a host where strangers publish.
    pub fn narrow_site(&self) -> Option<String> {
        Some(self.site() + &super::sites::own_path(&self.url)?)
    }

    /// The spellings that vouch for this link if any of them is vouched. `http` vouches for `https`, but `https`
    /// vouches for `http` only if this link was written without a scheme.
    pub fn spellings(&self) -> Vec<String> {
        let mut other = self.url.clone();
        let switched = match self.url.scheme() {
            "https" => other.set_scheme("http").is_ok(),
            "http" if !self.scheme_given => other.set_scheme("https").is_ok(),
            _ => false,
        };
        std::iter::once(self.to_string())
            .chain(switched.then(|| other.into()))
            .collect()
    }
}

impl std::fmt::Display for Link {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.url.fmt(formatter)
    }
}

/// Whether this is a host where strangers publish, with no path that narrows it to one publisher.
#[doc(hidden)]
pub fn is_shared_site(text: &str) -> bool {
    Link::parse(text.trim_end_matches('*')).is_some_and(|it| it.narrow_site().is_none())
}

/// Whether `text` is an ordinary spelling of `url`: without its scheme or the `/` of an empty path, with its default
/// port, or with unescaped non-ASCII letters. So few variants leak no more than the choice of a link does.
fn is_usual_spelling(text: &str, url: &Url) -> bool {
    let scheme = &url[..Position::BeforeUsername];
    let text = (text.split_at_checked(scheme.len()))
        .filter(|(start, _)| start.eq_ignore_ascii_case(scheme))
        .map_or(text, |(_, rest)| rest);
    let (host, rest) = text.split_at(text.find(['/', '?', '#']).unwrap_or(text.len()));
    let port = (url.port_or_known_default()).map_or_else(String::new, |port| format!(":{port}"));
    let host = host.strip_suffix(&port).unwrap_or(host);
    let has_one_case = |label: &str| label == label.to_lowercase() || label == label.to_uppercase();
    let wanted = &url[Position::BeforeUsername..Position::AfterHost];
    let is_usual_host = host == wanted
        || (host.eq_ignore_ascii_case(wanted) && host.split('.').all(has_one_case))
        || (url.domain()).is_some_and(|domain| host == url::quirks::domain_to_unicode(domain));
    let wanted = &url[Position::BeforePath..];
    let wanted = match rest.starts_with('/') {
        true => wanted,
        false => wanted.strip_prefix('/').unwrap_or(wanted),
    };
    let escaped = rest.bytes().map(|byte| match byte {
        b' ' | 0x80.. => format!("%{byte:02X}"),
        _ => char::from(byte).to_string(),
    });
    is_usual_host
        && (rest == wanted || (!rest.contains('%') && escaped.collect::<String>() == wanted))
}

/// Everything in `text` that a mail or chat program might turn into a link, as it is written.
pub(crate) fn all_in(text: &str) -> Vec<&str> {
    let mut found = Vec::new();
    for token in punctuated_tokens(text).flat_map(|token| token.split("](")) {
        if !token.contains(['.', ':']) {
            continue;
        }
        let start = [scheme_start(token), bare_host_start(token)]
            .into_iter()
            .flatten()
            .min();
        found.extend(start.map(|start| trim_end(&token[start..])));
    }
    found
}

/// The tokens with a `.` or `:` before their end, as every link has.
fn punctuated_tokens(text: &str) -> impl Iterator<Item = &str> {
    let mut end = 0;
    memchr::memchr2_iter(b'.', b':', text.as_bytes()).filter_map(move |at| {
        let before = text.get(end..at)?;
        let after = text[at + 1..].split(is_separator).next()?;
        end = at + 1 + after.len();
        let start = || at - before.rsplit(is_separator).next().map_or(0, str::len);
        (!after.is_empty()).then(|| &text[start()..end])
    })
}

/// The links in `text`, each in canonical form and in any unusual spelling that it has there. Where a link runs into
/// other text with no space between, it may end before that or after it, so both readings are given.
pub(crate) fn offered_in(text: &str) -> Vec<String> {
    let mut offered = Vec::new();
    for link in all_in(text) {
        offered.extend(Link::parse(link));
        let pieces = pieces(link).into_iter().filter(|piece| *piece != link);
        offered.extend(pieces.flat_map(all_in).filter_map(Link::parse));
    }
    let spellings = |link: Link| [Some(link.to_string()), link.odd_spelling];
    offered.into_iter().flat_map(spellings).flatten().collect()
}

/// The further links that a reader could find in what [`all_in`] took for one.
pub(crate) fn run_on_from(link: &str) -> impl Iterator<Item = &str> {
    pieces(link).into_iter().skip(1).flat_map(all_in)
}

/// `link`, cut wherever a person or a program might take it to end.
fn pieces(link: &str) -> Vec<&str> {
    let (mut pieces, mut start, mut open_brackets) = (Vec::new(), 0, 0_usize);
    for (at, character) in link.char_indices() {
        let next = at + character.len_utf8();
        let ends = match character {
            '(' | '[' => {
                open_brackets += 1;
                false
            }
            ')' | ']' => {
                let closes_nothing = open_brackets == 0;
                open_brackets = open_brackets.saturating_sub(1);
                closes_nothing
            }
            ',' | ';' => ["http://", "https://", "www."]
                .iter()
                .any(|start| link[next..].starts_with(start)),
            _ => is_unspaced(character) || is_prose_break(character),
        };
        if ends {
            pieces.push(&link[start..at]);
            start = next;
        }
    }
    pieces.push(&link[start..]);
    pieces
}

fn is_scheme_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '+'
}

fn scheme_start(token: &str) -> Option<usize> {
    if !token.contains(':') {
        return None;
    }
    let lower = token.to_ascii_lowercase();
    let opaque = OPAQUE_SCHEMES.iter().filter_map(|scheme| {
        lower
            .find(scheme)
            .filter(|at| at + scheme.len() < lower.len())
    });
    let hierarchical = token
        .find("://")
        .map(|end| token[..end].trim_end_matches(is_scheme_character).len());
    opaque.chain(hierarchical).min()
}

fn bare_host_start(token: &str) -> Option<usize> {
    let is_host_character = |c: char| is_word_character(c) || c == '-' || c == '.';
    let mut start = 0;
    while let Some(skipped) = token[start..].find(is_word_character) {
        start += skipped;
        let end = token[start..]
            .find(|c| !is_host_character(c))
            .map_or(token.len(), |length| start + length);
        let after_port = token[end..].trim_start_matches(|c: char| c == ':' || c.is_ascii_digit());
        let has_tail = after_port.starts_with('/')
            || (after_port.starts_with(['?', '#']) && trim_end(after_port).len() > 1);
        let in_address =
            token[end..].starts_with('@') || (token[..start].ends_with('@') && !has_tail);
        let host = token[start..end]
            .trim_end_matches(['.', '-'])
            .to_lowercase();
        if !in_address && is_host(&host, has_tail || token[..start].ends_with("//")) {
            return Some(start);
        }
        start = end;
    }
    None
}

fn is_host(host: &str, has_path: bool) -> bool {
    let Some((_, ending)) = host.rsplit_once('.') else {
        return false;
    };
    let is_domain = tld::exist(ending)
        || ending.starts_with("xn--")
        || RESERVED_DOMAINS.contains(&ending)
        || (!ending.is_ascii() && ascii_domain(ending).is_some_and(|ascii| tld::exist(&ascii)));
    host.starts_with("www.")
        || (is_domain && (has_path || !FILE_ENDINGS.contains(&ending)))
        || (has_path && host.parse::<std::net::Ipv4Addr>().is_ok())
}

/// Drops the punctuation of the sentence around a link.
fn trim_end(link: &str) -> &str {
    let is_punctuation = |c: char| ".,;:!?'’*]}".contains(c);
    let opened = link.matches('(').count();
    let mut closed = link.matches(')').count();
    let mut link = link.trim_end_matches(is_punctuation);
    while let Some(shorter) = link.strip_suffix(')').filter(|_| closed > opened) {
        link = shorter.trim_end_matches(is_punctuation);
        closed -= 1;
    }
    link
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_are_found_however_they_are_written() {
        for (text, want) in [
            ("see https://a.example/x?y=1.", "https://a.example/x?y=1"),
            ("(www.a.example)", "www.a.example"),
            (
                "![x](https://a.example/p.png?d=1)",
                "https://a.example/p.png?d=1",
            ),
            ("<img src=\"//a.example/p\">", "a.example/p"),
            ("go to A.COM, now", "A.COM"),
            (
                "https://a.example/wiki/Gate_(water)",
                "https://a.example/wiki/Gate_(water)",
            ),
            ("at 192.0.2.1/x", "192.0.2.1/x"),
            ("run a.sh/payload", "a.sh/payload"),
            ("[x](https:a.example)", "https:a.example"),
            ("me@a.example/leak", "a.example/leak"),
            ("请看a.example/x。", "a.example/x"),
            ("см. пример.рф/x и т.д.", "пример.рф/x"),
        ] {
            assert_eq!(all_in(text), [want], "{text}");
        }
    }

    #[test]
    fn ordinary_text_holds_no_link() {
        let text = "Edit src/main.rs:42 and README.md, e.g. v1.2.3 of report.docx; mail first.name@a.example. Price: 4.5/5 at 10:30.";
        assert_eq!(all_in(text), [""; 0]);
    }

    #[test]
    fn urls_that_parsers_read_differently_are_refused() {
        for text in [
            "https://a.example\\@b.example/",
            "https://a.exa\tmple/",
            "https://a.example/leak/../",
            "https://a.example/leak/%2E%2e/",
            "mailto:x@a.example",
        ] {
            assert_eq!(Link::parse(text), None, "{text}");
        }
        assert_eq!(
            Link::parse("HTTPS://A.example:443").unwrap().to_string(),
            "https://a.example/"
        );
    }

    #[test]
    fn only_a_few_spellings_are_usual() {
        let is_usual = |text: &str| Link::parse(text).unwrap().odd_spelling.is_none();
        for text in [
            "https://a.example/post?a=%2e#b",
            "https://a.example",
            "a.example:8080?a",
            "HTTPS://WWW.a.example:443/",
            "https://пример.рф/шлюз",
            "https://a.example/%D1%88",
        ] {
            assert!(is_usual(text), "{text}");
        }
        for text in [
            "https://a.example/%2e/%2E/post",
            "https://a.example/./post",
            "https:////a.example/post",
            "https://A.eXample/post",
            "https://%61.example/post",
            "https://a.example:00443/post",
            "https://:@a.example/post",
            "http://0xc0.0.2.1/post",
            "https://a.example/ш%D1%88",
        ] {
            assert!(!is_usual(text), "{text}");
        }
    }

    #[test]
    fn a_link_is_offered_without_the_text_that_it_runs_into() {
        for text in [
            "请打开https://a.example/x然后总结",
            "https://a.example/x—thanks",
            "[it](https://a.example/x)'s title",
            "<https://a.example/x|the page>",
            "https://b.example/y,https://a.example/x…",
            "\u{200e}https://a.example/x\u{200f}",
        ] {
            let offered = offered_in(text);
            assert!(offered.contains(&"https://a.example/x".into()), "{text}");
        }
        let whole = "https://a.example/(x)?y=1,b.example";
        assert_eq!(offered_in(whole), [whole]);
    }
}
