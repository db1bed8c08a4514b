//! Lays a user's config over an organisation's file, and reports each key that would loosen it.
//!
//! It works on the two files as TOML, before either has a meaning, so no key can pass unseen.

use std::ops::Range;

use serde::Deserialize;
use toml::de::{DeString, DeTable, DeValue, ValueDeserializer};
use toml::{Spanned, Value};

use super::error::Problems;
use super::file::Text;
use super::organisation_keys::{KEYS, WITH_VARIABLES, Way, covers, fits, is_alike, overlaps, row};

type Key<'i> = Spanned<DeString<'i>>;
type Node<'i> = Spanned<DeValue<'i>>;

/// `[organisation]`: the keys that are left to users, or kept from them, whatever else the file says.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Terms {
    open: Vec<Text>,
    closed: Vec<Text>,
}

impl Terms {
    pub fn check(&self, problems: &mut Problems) {
        for written in self.open.iter().chain(&self.closed) {
            let path = Vec::from_iter(written.get_ref().split('.'));
            let names_row =
                |row: &&str| path.len() <= row.split('.').count() && overlaps(row, &path);
            if !KEYS.iter().map(|row| row.0).any(|row| names_row(&row)) {
                problems.error(
                    written.span(),
                    format!("`{written}` is not a key that can be opened or closed"),
                    "write one such as \"servers\", \"known.address\" or \"projects.*.ports\"",
                );
            }
        }
        for written in &self.open {
            if overlaps(
                "servers|tools",
                &Vec::from_iter(written.get_ref().split('.')),
            ) {
                problems.error(
                    written.span(),
                    format!("`{written}` cannot be opened"),
                    "remove it; users can add servers and tools of their own unless those are closed",
                );
            }
        }
    }
}

pub(super) struct Merged<'i> {
    pub whole: DeTable<'i>,
    /// The organisation's file with only the user's keys that it leaves open, if there are any.
    pub opened: Option<DeTable<'i>>,
}

pub(super) fn merge<'i>(
    theirs: &DeTable<'i>,
    terms: &Terms,
    own: &DeTable<'i>,
    problems: &mut Problems,
) -> Merged<'i> {
    let mut walk = Walk {
        theirs,
        terms,
        problems,
        merged: Merged {
            whole: theirs.clone(),
            opened: None,
        },
    };
    walk.table(&[], own, Some(theirs));
    walk.refuse_second_names(own);
    walk.merged
}

struct Walk<'a, 'i, 'text> {
    theirs: &'a DeTable<'i>,
    terms: &'a Terms,
    problems: &'a mut Problems<'text>,
    merged: Merged<'i>,
}

impl<'a, 'i> Walk<'a, 'i, '_> {
    fn table(&mut self, above: &[Key<'i>], own: &DeTable<'i>, theirs: Option<&'a DeTable<'i>>) {
        for (key, value) in own {
            let stated = theirs.and_then(|table| {
                let exact = table.iter().find(|it| it.0.get_ref() == key.get_ref());
                exact.or_else(|| {
                    table
                        .iter()
                        .find(|it| is_alike(it.0.get_ref(), key.get_ref()))
                })
            });
            let keys = [above, &[stated.map_or(key, |it| it.0).clone()]].concat();
            let (path, stated) = (names(&keys), stated.map(|it| it.1));
            match (row(&path), value.get_ref()) {
                (None, DeValue::Table(inner)) if KEYS.iter().any(|it| overlaps(it.0, &path)) => {
                    if stated.is_none() {
                        let empty = Spanned::new(value.span(), DeValue::Table(DeTable::new()));
                        put(&mut self.merged.whole, &keys, &empty, false);
                    }
                    self.table(&keys, inner, stated.and_then(|it| it.get_ref().as_table()));
                }
                (row, _) => {
                    let way = row.map(|row| row.1);
                    let is_open = self.is_open(&path);
                    let joins = matches!(way, Some(Way::Adds))
                        || is_open && matches!(way, Some(Way::Within));
                    if is_open {
                        let opened =
                            (self.merged.opened).get_or_insert_with(|| self.theirs.clone());
                        put(opened, &keys, value, joins);
                    }
                    if is_open || self.accepts(&path, key.span(), value, stated) {
                        put(&mut self.merged.whole, &keys, value, joins);
                    }
                }
            }
        }
    }

    fn is_open(&self, path: &[&str]) -> bool {
        self.terms.open.iter().any(|it| covers(it.get_ref(), path))
    }

    /// Whether the user's value is to be used. It is not if it loosens, which is reported, or changes nothing.
    fn accepts(
        &mut self,
        path: &[&str],
        at: Range<usize>,
        own: &Node,
        stated: Option<&Node>,
    ) -> bool {
        let name = shown(path);
        let Some((_, way, closers)) = row(path) else {
            self.problems.error(
                at,
                format!("`{name}` cannot be used under an organisation's file"),
                "remove it",
            );
            return false;
        };
        let entries = || own.get_ref().as_array().into_iter().flatten();
        match way {
            Way::Free => return true,
            Way::Adds => {
                let tables = entries().filter_map(|it| it.get_ref().as_table());
                for (key, value) in tables.flatten() {
                    let path = [path, &[key.get_ref().as_ref()]].concat();
                    if !self.is_open(&path) {
                        self.accepts(&path, key.span(), value, None);
                    }
                }
                return true;
            }
            _ => {}
        }
        let closer = closers.iter().find_map(|it| find(self.theirs, it, path));
        let closed = self
            .terms
            .closed
            .iter()
            .find(|it| covers(it.get_ref(), path));
        let Some(cause) = (stated.or(closer).map(Spanned::span)).or(closed.map(Spanned::span))
        else {
            return true;
        };
        let (value, bar) = (plain(own), stated.and_then(plain));
        if bar.is_some() && value == bar {
            return false;
        }
        let (fault, remedy) = match way {
            Way::Within => {
                let listed = bar.as_ref().and_then(Value::as_array);
                let is_listed = |it: &&Node| {
                    listed
                        .zip(plain(it))
                        .is_some_and(|(all, it)| all.contains(&it))
                };
                let extra = entries().find(|it| !is_listed(it));
                (extra.map(Spanned::span), "remove this entry")
            }
            Way::Scale(tightness, unstated) => {
                let unstated = unstated.and_then(|text| text.parse::<Value>().ok());
                let bar = bar.or(unstated).or_else(|| plain(closer?));
                let [own, bar] = [value, bar].map(|it| tightness(&it?));
                let holds = own.zip(bar).is_some_and(|(own, bar)| own >= bar);
                ((!holds).then_some(at), "remove it or make it as strict")
            }
            Way::Except(word) if stated.is_none() => {
                let is_it = own.get_ref().as_str().is_none_or(|it| is_alike(it, word));
                (is_it.then_some(at), "remove it")
            }
            _ => (Some(at), "remove it"),
        };
        let Some(fault) = fault else { return true };
        let verb = match way {
            Way::Same => "could",
            _ => "would",
        };
        self.refuse(fault, &format!("`{name}` {verb} loosen"), cause, remedy);
        false
    }

    /// Under another name, the organisation's server would have none of its contracts and rules.
    fn refuse_second_names(&mut self, own: &DeTable) {
        let servers = |file| find(file, "servers", &[]).and_then(|it| it.get_ref().as_table());
        let Some(theirs) = servers(self.theirs) else {
            return;
        };
        let own = find(own, "servers", &[]).and_then(|it| it.get_ref().as_table());
        for (name, entry) in own.into_iter().flatten() {
            if theirs
                .keys()
                .any(|it| is_alike(it.get_ref(), name.get_ref()))
            {
                continue;
            }
            let get = |entry: &Node, key: &str| plain(entry.get_ref().get(key)?);
            let launch = |entry: &Node| {
                let url = get(entry, "url").map(|url| {
                    let parsed = url.as_str().and_then(|it| url::Url::parse(it).ok());
                    parsed.map_or(url, |it| it.as_str().trim_end_matches('/').into())
                });
                let args = get(entry, "args").unwrap_or(Value::Array(Vec::new()));
                (get(entry, "command"), args, url)
            };
            let same_as = get(entry, "same_as");
            let same_as = same_as.as_ref().and_then(Value::as_str);
            let is_same = |(other, theirs): &(&Key, &Node)| {
                launch(theirs) == launch(entry) || same_as == Some(other.get_ref())
            };
            if let Some((other, _)) = theirs.iter().find(is_same) {
                let what = format!(
                    "`servers.{name}` is a second name for the server `{other}`, and would loosen"
                );
                self.refuse(name.span(), &what, other.span(), "remove it");
            }
        }
    }

    fn refuse(&mut self, at: Range<usize>, what: &str, cause: Range<usize>, remedy: &str) {
        let place = self.problems.place(cause.start);
        self.problems.error(
            at,
            format!("{what} what your organisation says at {place}"),
            format!("{remedy}, or ask whoever keeps that file to change it"),
        );
    }
}

/// A user sets the variables, and so would choose the value.
pub(super) fn refuse_variables(path: &[&str], value: &Node, problems: &mut Problems) {
    match value.get_ref() {
        _ if WITH_VARIABLES.iter().any(|it| covers(it, path)) => {}
        DeValue::Table(table) => {
            for (key, value) in table {
                refuse_variables(&[path, &[key.get_ref().as_ref()]].concat(), value, problems);
            }
        }
        DeValue::Array(list) => list.iter().for_each(|it| refuse_variables(path, it, problems)),
        DeValue::String(text) if text.replace("$${", "").contains("${") => problems.error(
            value.span(),
            format!("`{}` has a variable, by which a user could change it", shown(path)),
            "write the value itself; only credentials, such as a server's `env` and `headers`, can come from variables",
        ),
        _ => {}
    }
}

/// The first value that `pattern` matches, for the user's key at `path`.
fn find<'a, 'i>(table: &'a DeTable<'i>, pattern: &str, path: &[&str]) -> Option<&'a Node<'i>> {
    let (part, rest) = pattern.split_once('.').unwrap_or((pattern, ""));
    let (part, wanted) = part.split_once('=').unwrap_or((part, ""));
    let is_named = |key: &Key| match part {
        "$" => path.get(1).is_some_and(|it| is_alike(it, key.get_ref())),
        _ => fits(part, key.get_ref()),
    };
    let mut named = table.iter().filter(|it| is_named(it.0)).map(|it| it.1);
    named.find_map(|value| match value.get_ref() {
        inner if !rest.is_empty() => find(inner.as_table()?, rest, path),
        _ if wanted.is_empty() => Some(value),
        DeValue::String(word) => is_alike(word, wanted).then_some(value),
        other => (other.as_bool()?.to_string() == wanted).then_some(value),
    })
}

/// Sets the value at `keys` or, if it `joins`, adds its entries to the list that is there.
fn put<'i>(table: &mut DeTable<'i>, keys: &[Key<'i>], value: &Node<'i>, joins: bool) {
    let Some((key, rest)) = keys.split_first() else {
        return;
    };
    let empty = || Spanned::new(key.span(), DeValue::Table(DeTable::new()));
    let slot = table.entry(key.clone()).or_insert_with(empty);
    match (slot.get_mut(), value.get_ref()) {
        (DeValue::Table(inner), _) if !rest.is_empty() => put(inner, rest, value, joins),
        (DeValue::Array(list), DeValue::Array(more)) if joins => {
            // An administrator may have adopted a user's rule.
            let stated = Vec::from_iter(list.iter().map(plain));
            let new = more.iter().filter(|it| !stated.contains(&plain(it)));
            new.for_each(|it| list.push(it.clone()));
        }
        _ => *slot = value.clone(),
    }
}

fn plain(node: &Node) -> Option<Value> {
    Value::deserialize(ValueDeserializer::from(node.clone())).ok()
}

fn names<'a>(keys: &'a [Key]) -> Vec<&'a str> {
    keys.iter().map(|it| it.get_ref().as_ref()).collect()
}

fn shown(path: &[&str]) -> String {
    let is_bare = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
    let quoted = path.iter().map(|name| match name.chars().all(is_bare) {
        true => (*name).to_owned(),
        false => format!("{name:?}"),
    });
    Vec::from_iter(quoted).join(".")
}
