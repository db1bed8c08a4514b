//! Mail addresses.

use url::Host;

use crate::text::{is_invisible, is_prose_break, is_separator, is_unspaced};

/// The one address in `text`, which may carry a display name, in lower case with an ASCII domain.
/// Anything that a mail program could read as several addresses, or as another one, gives `None`.
pub(crate) fn canonical(text: &str) -> Option<String> {
    if text.contains(char::is_control) {
        return None;
    }
    let text = text.trim_matches(' ');
    let bare = match text
        .strip_suffix('>')
        .and_then(|text| text.rsplit_once('<'))
    {
        Some((name, address)) if is_display_name(name.trim()) => address,
        Some(_) => return None,
        None => text,
    };
    let (local, domain) = bare.split_once('@')?;
    if local.is_empty() || !local.chars().all(is_local_character) {
        return None;
    }
    // Only ASCII is folded: Unicode would turn the Kelvin sign into `k`.
    Some(format!(
        "{}@{}",
        local.to_ascii_lowercase(),
        ascii_domain(domain)?
    ))
}

pub(crate) fn ascii_domain(domain: &str) -> Option<String> {
    let plain = |c: char| (c.is_alphanumeric() || c == '-' || c == '.') && !is_invisible(c);
    if !domain.chars().all(plain) || domain.split('.').any(str::is_empty) {
        return None;
    }
    match Host::parse(domain).ok()? {
        Host::Domain(ascii) => Some(ascii),
        _ => None,
    }
}

/// The addresses that stand in `text` as whole tokens.
pub(crate) fn all_in(text: &str) -> Vec<String> {
    // Hebrew and Arabic write a preposition onto the word after it.
    let is_attached = |c: char| is_unspaced(c) || ('\u{590}'..='\u{6ff}').contains(&c);
    let mut found = Vec::new();
    for token in text
        .split(|c| is_separator(c) || is_prose_break(c) || ",;:()[]".contains(c))
        .flat_map(|token| token.split("..."))
        .filter(|token| token.contains('@'))
    {
        let amid_words: Vec<String> = token.split(is_attached).flat_map(joined_in).collect();
        if amid_words.is_empty() {
            found.extend(joined_in(token));
        }
        found.extend(amid_words);
    }
    found
}

/// The address that `token` starts with, and those joined to it by a mark that no domain can hold.
fn joined_in(mut token: &str) -> impl Iterator<Item = String> {
    std::iter::from_fn(move || {
        let at = token.find('@')?;
        let domain = token[at..].find(['\'', '’', '/', '&', '+']);
        let (address, rest) = token.split_at(domain.map_or(token.len(), |length| at + length));
        token = rest;
        canonical(address.trim_matches(|c: char| !c.is_alphanumeric() && c != '_'))
    })
}

/// `%` and `!` are left out because relays read them as routes to another host.
fn is_local_character(character: char) -> bool {
    (character.is_alphanumeric() && !is_invisible(character)) || "._+-'=#&".contains(character)
}

fn is_display_name(name: &str) -> bool {
    let (name, forbidden) = match name
        .strip_prefix('"')
        .and_then(|name| name.strip_suffix('"'))
    {
        Some(quoted) => (quoted, "\"\\@<>"),
        None => (name, "\"\\@<>,;:"),
    };
    // An encoded word could decode to a second address.
    !name.contains(|c| forbidden.contains(c)) && !name.contains("=?")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_address_are_equal() {
        for text in [
            "ops@corp.example",
            "OPS@Corp.Example",
            " Ops Team <ops@corp.example>",
            "\"Team, Ops\" <ops@corp.example>",
        ] {
            assert_eq!(
                canonical(text).as_deref(),
                Some("ops@corp.example"),
                "{text}"
            );
        }
        assert_eq!(
            canonical("a@BÜCHER.example"),
            canonical("a@xn--bcher-kva.example")
        );
    }

    #[test]
    fn tricks_never_equal_the_address_that_they_imitate() {
        for text in [
            "ops@corp.example, thief@evil.example",
            "thief@evil.example <ops@corp.example>",
            "thief, Ops <ops@corp.example>",
            "ops@corp.example <thief@evil.example>",
            "ops@corp.example\r\nBcc: thief@evil.example",
            "ops@corp.example@evil.example",
            "ops@c\u{43e}rp.example",
            "ops@corp.exam\u{200b}ple",
            "ops@corp.%65xample",
        ] {
            assert_ne!(
                canonical(text).as_deref(),
                Some("ops@corp.example"),
                "{text}"
            );
        }
        assert_eq!(canonical("thief%evil.example@corp.example"), None);
    }

    #[test]
    fn punctuation_against_an_address_is_not_part_of_it() {
        for text in [
            "a@x.example's and b@x.example’s",
            "a@x.example/b@x.example",
            "a@x.example&b@x.example",
            "a@x.example|b@x.example—thanks",
            "to...a@x.example...or b@x.example'ya",
            "ל-a@x.example لـb@x.example",
        ] {
            assert_eq!(all_in(text), ["a@x.example", "b@x.example"], "{text}");
        }
        assert_eq!(all_in("o'a+b&c@x.example"), ["o'a+b&c@x.example"]);
        assert_eq!(all_in("https://x.example/a@x.example/b@x.example"), [""; 0]);
    }

    #[test]
    fn addresses_are_found_in_any_language() {
        assert_eq!(
            all_in("Mail a@x.example, (b@x.example)."),
            ["a@x.example", "b@x.example"]
        );
        assert_eq!(
            all_in("请把报告发给a@x.example和b@x.example，谢谢"),
            ["a@x.example", "b@x.example"]
        );
        assert_eq!(all_in("a@x.example에게 보내줘"), ["a@x.example"]);
        assert_eq!(
            all_in("发给：用户@例子.example"),
            ["用户@xn--fsqu00a.example"]
        );
    }
}
