//! Where a value came from: the user's request, the config, or the user's own records.

use std::cell::OnceCell;

use crate::model::{OPENED_SITE, Origin, Record, Standing, ToolCall};
use crate::policy::Policy;
use crate::session::{HistoryError, Session};
use crate::values::link::Link;
use crate::values::network::Network;
use crate::values::{Kind, party};
use crate::vouch::Request;

/// The longest text matched against a template: above any real title, yet short enough to try every filling.
const LONGEST_TEMPLATED: usize = 300;

/// What the call does with a value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Use {
    /// Acts on it.
    Subject,
    /// Sends data or money to it.
    Destination,
    Fetch,
    /// Puts it into outgoing text.
    Quote,
}

#[derive(Clone)]
pub(super) struct Vouched {
    pub origin: Origin,
    pub source: Option<String>,
    /// Whether `[known]` covers the value, even if `origin` names a stronger source.
    pub is_known: bool,
}

impl Vouched {
    pub const NOT: Self = Self::by(Origin::Unvouched);

    pub const fn by(origin: Origin) -> Self {
        Self {
            origin,
            source: None,
            is_known: false,
        }
    }

    pub fn is_vouched(&self) -> bool {
        self.origin != Origin::Unvouched
    }

    /// The strongest origin among the request, the config and the records.
    pub fn best(in_request: bool, is_known: bool, by_record: Self) -> Self {
        let stated = [(in_request, Origin::User), (is_known, Origin::Known)]
            .into_iter()
            .filter(|row| row.0)
            .map(|row| Self::by(row.1));
        Self {
            is_known,
            ..stated.fold(by_record, Self::or)
        }
    }

    pub fn or(self, other: Self) -> Self {
        if other.origin < self.origin {
            other
        } else {
            self
        }
    }
}

pub(super) struct Vouching<'a> {
    policy: &'a Policy,
    session: &'a Session<'a>,
    scope: &'a str,
    follows_seen_links: bool,
    /// Loaded on first use, so that a plain read costs no look-up.
    requests: OnceCell<Vec<Request>>,
}

impl<'a> Vouching<'a> {
    pub fn new(policy: &'a Policy, session: &'a Session<'a>, call: &'a ToolCall) -> Self {
        Self {
            policy,
            session,
            scope: policy.scope(&call.server),
            follows_seen_links: policy.follows_seen_links(call),
            requests: OnceCell::new(),
        }
    }

    pub fn scoped(&self, kind: &Kind) -> String {
        kind.scoped(self.scope)
    }

    pub fn requests(&self) -> Result<&[Request], HistoryError> {
        if let Some(requests) = self.requests.get() {
            return Ok(requests);
        }
        let requests = self.session.history.requests()?;
        Ok(self.requests.get_or_init(|| requests))
    }

    /// The config speaks for the operator, so it vouches nothing that a customer asks for.
    pub fn trusts_config(&self) -> bool {
        self.session.customer.is_none()
    }

    /// What vouches for an address, a literal or an id, which must be in canonical form.
    pub fn value(&self, kind: &Kind, value: &str, usage: Use) -> Result<Vouched, HistoryError> {
        let mut in_request = self.requests()?.iter().any(|request| match kind {
            Kind::Address => request.has_address(value),
            Kind::Literal => request.has_name(value, &[]),
            // Any count, date or price in the request would otherwise vouch the id that equals it.
            _ => value.contains(char::is_alphabetic) && request.has_exactly(value),
        });
        if *kind == Kind::Literal && !in_request {
            for template in self.requests()?.iter().flat_map(Request::templates) {
                in_request = in_request
                    || (value.len() <= LONGEST_TEMPLATED && self.fills(&template, value)?);
            }
        }
        let is_known = self.trusts_config() && self.policy.known.has(kind, value);
        // A literal must be the user's own words. One from a record can only fill a template's placeholder.
        let by_record = if *kind == Kind::Literal {
            Vouched::NOT
        } else {
            self.by_record(kind, value, usage)?
        };
        Ok(Vouched::best(in_request, is_known, by_record))
    }

    pub fn link(&self, text: &str, usage: Use) -> Result<Vouched, HistoryError> {
        let Some(link) = Link::parse(text) else {
            return Ok(Vouched::NOT);
        };
        let spellings = match &link.odd_spelling {
            // A reader's browser tidies a quoted link before it sends it.
            Some(written) if usage != Use::Quote => vec![written.clone()],
            _ => link.spellings(),
        };
        let mut by_record = Vouched::NOT;
        for spelling in &spellings {
            by_record = by_record.or(self.by_record(&Kind::Url, spelling, usage)?);
        }
        let in_request = self
            .requests()?
            .iter()
            .any(|request| request.has_link(&spellings))
            || self.is_named_in_parts(&link)?;
        Ok(Vouched::best(
            in_request,
            self.trusts_config() && self.policy.known.has_link(&link),
            by_record,
        ))
    }

    /// Whether the user named this local site in one place and this path in another, as people often do.
    fn is_named_in_parts(&self, link: &Link) -> Result<bool, HistoryError> {
        let (url, requests) = (&link.url, self.requests()?);
        let is_own = matches!(
            Network::of_url(url),
            Network::Private | Network::ThisMachine
        );
        Ok(is_own
            && link.odd_spelling.is_none()
            && url.as_str() == link.site() + url.path()
            && requests.iter().any(|it| it.has_site(&link.site()))
            && requests
                .iter()
                .flat_map(Request::paths)
                .any(|path| path == url.path()))
    }

    /// The records with this value. In a customer's session, only those that the customer owns.
    pub fn records(&self, kind: &Kind, value: &str) -> Result<Vec<Record>, HistoryError> {
        let mut records = self.session.history.records(&self.scoped(kind), value)?;
        if let Some(customer) = self.session.customer {
            records
                .retain(|record| record.owner.is_some() && record.owner == party(&customer.into()));
        }
        Ok(records)
    }

    pub fn by_record(&self, kind: &Kind, value: &str, usage: Use) -> Result<Vouched, HistoryError> {
        let mut best = Vouched::NOT;
        for record in self.records(kind, value)? {
            let origin = match (record.standing, usage) {
                (Standing::Link, Use::Fetch | Use::Quote) => Origin::Own,
                (Standing::Seen, Use::Fetch)
                    if self.follows_seen_links && self.may_follow(value)? =>
                {
                    Origin::Seen
                }
                (Standing::Own | Standing::IfNamed, _) | (Standing::ForeignName, Use::Subject)
                    if self.is_named(&record)? =>
                {
                    Origin::Named
                }
                (Standing::Own, _) => Origin::Own,
                _ => continue,
            };
            best = best.or(Vouched {
                source: Some(record.source),
                ..Vouched::by(origin)
            });
        }
        Ok(best)
    }

    /// A link from untrusted text may lead to a local or private site only if the user named it
    /// or it was fetched before.
    fn may_follow(&self, link: &str) -> Result<bool, HistoryError> {
        let Some(link) = Link::parse(link) else {
            return Ok(false);
        };
        let site = link.site();
        Ok(match Network::of_url(&link.url) {
            Network::Public => true,
            Network::Barred => false,
            Network::Private | Network::ThisMachine => {
                self.requests()?
                    .iter()
                    .any(|request| request.has_site(&site))
                    || !self.session.history.records(OPENED_SITE, &site)?.is_empty()
            }
        })
    }

    /// Whether the user gave the record's display name, and that name matches no other record that was seen.
    fn is_named(&self, record: &Record) -> Result<bool, HistoryError> {
        let requests = self.requests()?;
        let name = record
            .name
            .as_deref()
            .filter(|name| name.contains(char::is_alphabetic));
        let Some(name) =
            name.filter(|name| requests.iter().any(|request| request.has_name(name, &[])))
        else {
            return Ok(false);
        };
        let namesakes = self.session.history.namesakes(&record.kind, name)?;
        let others: Vec<&str> = namesakes
            .iter()
            .filter(|other| other.identity != record.identity)
            .filter_map(|other| other.name.as_deref())
            .collect();
        Ok(!others.contains(&name)
            && requests
                .iter()
                .any(|request| request.has_name(name, &others)))
    }

    /// Whether `text` is the `fixed` pieces with a vouched value in each gap between them.
    fn fills(&self, fixed: &[String], text: &str) -> Result<bool, HistoryError> {
        let Some((rest, later)) = fixed
            .split_first()
            .and_then(|(first, later)| Some((text.strip_prefix(first.as_str())?, later)))
        else {
            return Ok(false);
        };
        let Some(next) = later.first() else {
            return Ok(rest.is_empty());
        };
        for end in (1..=rest.len()).filter(|&end| {
            rest.get(end..)
                .is_some_and(|tail| tail.starts_with(next.as_str()))
        }) {
            let (filler, tail) = rest.split_at(end);
            if (later.len() > 1 || tail == next)
                && self.can_fill(filler)?
                && self.fills(later, tail)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn can_fill(&self, filler: &str) -> Result<bool, HistoryError> {
        Ok(self
            .requests()?
            .iter()
            .any(|request| request.has_name(filler, &[]))
            || self
                .by_record(&Kind::Literal, filler, Use::Destination)?
                .is_vouched())
    }
}
