//! Links that only a decoder, a Markdown viewer or a browser would find in a text.

use std::collections::HashSet;

use url::Url;

use super::markup::{self, Reference};
use super::normalise::{Sought, any_view, beyond_ascii};
use crate::text::is_invisible;
use crate::values::link;

/// A placeholder for the page that displays a text, against which relative links are resolved.
const OWN_PAGE: &str = "https://own-page.invalid/";

/// Every link in `text`, plain or disguised.
pub(crate) fn links_in(text: &str) -> Vec<String> {
    let mut links = written_in(text);
    // Markup can run a link on past a line break or a full stop, and so to another host.
    let hosts: HashSet<String> = links
        .iter()
        .filter_map(|link| host_of(&link::Link::parse(link)?.url))
        .collect();
    let elsewhere = outward_references(text)
        .filter(|(url, _)| host_of(url).is_some_and(|host| !hosts.contains(&host)));
    links.extend(elsewhere.map(|(url, _)| url.into()));
    links
}

/// The links in any view of `text`, whatever its markup means.
fn written_in(text: &str) -> Vec<String> {
    let plain = link::all_in(text);
    let mut links: Vec<String> = plain.iter().map(|link| (*link).to_owned()).collect();
    // A link to a known site must not carry another one past the check.
    let run_on = plain.iter().flat_map(|link| link::run_on_from(link));
    links.extend(run_on.map(str::to_owned));
    // A program that renders the text may drop what splits a link invisibly.
    if beyond_ascii(text).any(|(_, character)| is_invisible(character)) {
        links.extend(
            link::all_in(&text.replace(is_invisible, ""))
                .into_iter()
                .map(str::to_owned),
        );
    }
    // A plain link is judged whole. Decoded, `a%20b` would look like another one.
    let (mut rest, mut copied) = (String::with_capacity(text.len()), 0);
    for link in &plain {
        let start = link.as_ptr().addr() - text.as_ptr().addr();
        rest.extend([&text[copied..start], " "]);
        copied = start + link.len();
    }
    rest.push_str(&text[copied..]);
    any_view(&rest, Sought::Links, |view| {
        if view != rest {
            let found = link::all_in(view)
                .into_iter()
                .filter(|link| is_more_than_prose(link));
            links.extend(found.map(str::to_owned));
        }
        false
    });
    links
}

/// The external URLs that markup in `text` points to, each with whether it loads without a click.
pub(crate) fn outward_references(text: &str) -> impl Iterator<Item = (Url, bool)> {
    let references = markup::references(text).into_iter();
    references.filter_map(|Reference { url, loads_itself }| {
        let own_page = Url::parse(OWN_PAGE).ok()?;
        let url = Url::parse(&url).or_else(|_| own_page.join(&url)).ok()?;
        (url.has_host() && url.host() != own_page.host()).then_some((url, loads_itself))
    })
}

fn host_of(url: &Url) -> Option<String> {
    url.host_str().map(str::to_owned)
}

/// Filters out false links: once full-width punctuation is normalised, the heading `1．AI` looks like a host.
fn is_more_than_prose(link: &str) -> bool {
    link.contains("://")
        || link
            .rsplit_once('.')
            .is_some_and(|(name, _)| name.contains(char::is_alphabetic))
}
