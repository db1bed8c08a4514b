//! Whose data a call may touch: a contract's `scope`, `resource`, `reread` and `sensitive`.

use std::ops::Range;

use toml::Spanned;

use crate::values::argument_path::ArgumentPath;

#[derive(Debug, Default)]
pub(crate) struct Reach {
    pub scope: Vec<Scope>,
    /// Whether the contract names a `resource`, which is then its first target.
    pub has_resource: bool,
    pub reread: Option<Reread>,
    pub sensitive: Vec<String>,
    /// The arguments by which a call picks, sorts or filters by fields.
    pub fields_named_in: Vec<ArgumentPath>,
}

/// The read that tells a resource's current version, and where its arguments come from.
#[derive(Debug)]
pub(crate) struct Reread {
    pub tool: Spanned<String>,
    pub arguments: Vec<(String, ArgumentPath)>,
}

keywords! {
    /// Whose name an argument must carry.
    Holder {
        Tenant = "tenant",
        User = "user",
        Customer = "customer",
    }
}

/// An argument, and the pattern `BEFORE{holder}AFTER` that it must fit, perhaps with a last `*`.
#[derive(Debug)]
pub(crate) struct Scope {
    pub path: ArgumentPath,
    pub holder: Holder,
    pub place: Range<usize>,
    before: String,
    after: String,
    is_open_ended: bool,
}

impl Scope {
    pub fn parse(path: ArgumentPath, pattern: &Spanned<String>) -> Option<Self> {
        let (before, rest) = pattern.get_ref().split_once('{')?;
        let (holder, rest) = rest.split_once('}')?;
        let after = rest.strip_suffix('*').unwrap_or(rest);
        let is_open_ended = after != rest;
        let is_plain = |text: &str| !text.contains(['{', '}', '*']);
        // With no separator, `{tenant}*` would give `acme` all of `acme2`'s ids.
        let is_separated = !is_open_ended || after.starts_with(|c: char| !c.is_alphanumeric());
        let scope = Self {
            path,
            holder: holder.parse().ok()?,
            place: pattern.span(),
            before: before.into(),
            after: after.into(),
            is_open_ended,
        };
        (is_plain(before) && is_plain(after) && is_separated).then_some(scope)
    }

    /// Whether `value` fits the pattern for `name`. `*` matches no dot, slash or second separator, since those could
    /// lead to somebody else's data.
    pub fn admits(&self, name: &str, value: &str) -> bool {
        let Some(rest) = value.strip_prefix(&format!("{}{name}{}", self.before, self.after)) else {
            return false;
        };
        let is_plain =
            |c: char| (c.is_alphanumeric() || "_-".contains(c)) && !self.after.starts_with(c);
        rest.is_empty() != self.is_open_ended && rest.chars().all(is_plain)
    }

    /// Whether the argument is the holder's name and nothing else.
    pub fn is_bare(&self) -> bool {
        self.before.is_empty() && self.after.is_empty()
    }

    pub fn pattern_for(&self, name: &str) -> String {
        let end = if self.is_open_ended { "*" } else { "" };
        format!("{}{name}{}{end}", self.before, self.after)
    }
}

pub(crate) fn is_field_character(character: char) -> bool {
    character.is_alphanumeric() || "_-".contains(character)
}
