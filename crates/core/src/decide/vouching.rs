//! Where a value came from: the user's request, the config, or the user's own records.

use std::cell::{OnceCell, RefCell};
use std::collections::hash_map::{Entry, HashMap};

use crate::model::{OPENED_SITE, Origin, Record, Standing, ToolCall};
use crate::policy::Policy;
use crate::session::{HistoryError, Session};
use crate::values::link::Link;
use crate::values::network::Network;
use crate::values::sites::is_documentation;
use crate::values::{Kind, party};
use crate::vouch::{Mention, Request, Vouched};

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
    /// Sets something irreversible to it, or sends with nothing else to show that the user meant it.
    Sole,
}

pub(super) struct Vouching<'a> {
    policy: &'a Policy,
    session: &'a Session<'a>,
    scope: &'a str,
    follows_seen_links: bool,
    reads_documentation: bool,
    /// Loaded on first use, so that a plain read costs no look-up.
    requests: OnceCell<Vec<Request>>,
    namesakes: RefCell<HashMap<(String, String), Vec<Record>>>,
}

impl<'a> Vouching<'a> {
    pub fn new(policy: &'a Policy, session: &'a Session<'a>, call: &'a ToolCall) -> Self {
        Self {
            policy,
            session,
            scope: policy.scope(&call.server),
            follows_seen_links: policy.follows_seen_links(call),
            reads_documentation: policy.is_coding(call) && session.customer.is_none(),
            requests: OnceCell::new(),
            namesakes: RefCell::default(),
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

    /// The latest request, unless a customer has spoken since.
    pub fn current(&self) -> Result<Option<&Request>, HistoryError> {
        let is_operators =
            self.session.customer.is_none() || self.session.request.overrides_customer;
        Ok(self.requests()?.first().filter(|_| is_operators))
    }

    /// Vouches with this `origin` if any request `names` the value.
    pub fn by_request(
        &self,
        origin: Origin,
        names: impl Fn(&Request) -> bool,
    ) -> Result<Vouched, HistoryError> {
        Ok(match self.requests()?.iter().position(names) {
            Some(age) => Vouched {
                is_current: age == 0 && self.current()?.is_some(),
                ..Vouched::by(origin)
            },
            None => Vouched::NOT,
        })
    }

    /// The config speaks for the operator, so it vouches nothing that a customer asks for.
    pub fn trusts_config(&self) -> bool {
        self.session.customer.is_none()
    }

    /// What vouches for an address, a literal or an id, which must be in canonical form.
    pub fn value(&self, kind: &Kind, value: &str, usage: Use) -> Result<Vouched, HistoryError> {
        let least = if usage == Use::Sole {
            Mention::Marked
        } else {
            Mention::Name
        };
        let mut vouched = self.by_request(Origin::User, |request| match kind {
            Kind::Address => request.has_address(value),
            Kind::Literal => request.mention_in_any_case(value) >= least,
            // Any count, date or price in the request would otherwise vouch the id that equals it.
            _ => value.contains(char::is_alphabetic) && request.mention(value) >= Mention::Name,
        })?;
        // A literal must be the user's own words. One from a record can only fill a template's placeholder.
        if *kind != Kind::Literal {
            vouched = vouched.or(self.by_record(kind, value, usage)?);
        }
        for request in self.requests()?.iter().filter(|_| *kind == Kind::Literal) {
            if !vouched.is_vouched() && request.has_template_for(value, |it| self.can_fill(it))? {
                vouched = self.by_request(Origin::User, |it| std::ptr::eq(it, request))?;
            }
        }
        Ok(vouched.or_known(self.trusts_config() && self.policy.known.has(kind, value)))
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
        let mut vouched = self.by_request(Origin::User, |request| request.has_link(&spellings))?;
        for spelling in &spellings {
            vouched = vouched.or(self.by_record(&Kind::Url, spelling, usage)?);
        }
        if self.is_named_in_parts(&link)? {
            vouched = vouched.or(Vouched::by(Origin::User));
        }
        if usage == Use::Fetch
            && self.reads_documentation
            && link.odd_spelling.is_none()
            && is_documentation(&link.url)
        {
            vouched = vouched.or(Vouched::by(Origin::Known));
        }
        Ok(vouched.or_known(self.trusts_config() && self.policy.known.has_link(&link)))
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
            && (requests.iter().flat_map(Request::paths_from_afar)).any(|path| path == url.path()))
    }

    /// The records with this value. In a customer's session, only those that the customer owns.
    pub fn records(&self, kind: &Kind, value: &str) -> Result<Vec<Record>, HistoryError> {
        let mut records = self.session.history.records(&self.scoped(kind), value)?;
        records.retain(|it| self.policy.believes(&it.source));
        if let Some(owner) = self.session.customer.map(|it| party(&it.into())) {
            records.retain(|it| it.owner.is_some() && it.owner == owner);
        }
        Ok(records)
    }

    pub fn by_record(&self, kind: &Kind, value: &str, usage: Use) -> Result<Vouched, HistoryError> {
        let mut best = Vouched::NOT;
        for record in self.records(kind, value)? {
            let mut vouched = match (record.standing, usage) {
                (Standing::Link, Use::Fetch | Use::Quote) => Vouched::by(Origin::Own),
                (Standing::Seen, Use::Fetch) if self.may_follow(value)? => {
                    Vouched::by(Origin::Seen)
                }
                (Standing::Own, _) => self.by_name(&record)?.or(Vouched::by(Origin::Own)),
                (Standing::IfNamed, _) | (Standing::ForeignName, Use::Subject) => {
                    self.by_name(&record)?
                }
                _ => continue,
            };
            vouched.source = vouched.is_vouched().then_some(record.source);
            vouched.owner = record.owner;
            best = best.or(vouched);
        }
        Ok(best)
    }

    /// A link from untrusted text may be followed within a site that the user named. If the policy follows all links,
    /// it may also lead to any public site, and to a local or private one that was fetched before.
    fn may_follow(&self, link: &str) -> Result<bool, HistoryError> {
        let Some(link) = Link::parse(link) else {
            return Ok(false);
        };
        Ok(match Network::of_url(&link.url) {
            Network::Barred => false,
            Network::Public if self.follows_seen_links => true,
            _ if self.by_site(&link)?.is_vouched() => true,
            _ => {
                self.follows_seen_links
                    && !self
                        .session
                        .history
                        .records(OPENED_SITE, &link.site())?
                        .is_empty()
            }
        })
    }

    /// Vouches if a request has a link to the same site.
    pub fn by_site(&self, link: &Link) -> Result<Vouched, HistoryError> {
        // A site that was named without its scheme is read as `http`.
        let site = link.narrow_site();
        let sites = [
            site.as_ref().map(|it| it.replacen("https:", "http:", 1)),
            site,
        ];
        let is_same = |named: &Link| {
            named
                .narrow_site()
                .is_some_and(|it| sites.contains(&Some(it)))
        };
        self.by_request(Origin::User, |it| it.parsed_links().any(is_same))
    }

    /// Vouches if the user gave the record's display name, and that name matches no other record that was seen.
    fn by_name(&self, record: &Record) -> Result<Vouched, HistoryError> {
        let name = record
            .name
            .as_deref()
            .filter(|name| name.contains(char::is_alphabetic));
        let requests = self.requests()?;
        let Some(name) =
            name.filter(|name| requests.iter().any(|request| request.has_name(name, &[])))
        else {
            return Ok(Vouched::NOT);
        };
        let (mut known, history) = (self.namesakes.borrow_mut(), self.session.history);
        let namesakes = match known.entry((record.kind.clone(), name.to_owned())) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(history.namesakes(&record.kind, name)?),
        };
        let others = namesakes.iter().filter(|it| it.identity != record.identity);
        let others = others.filter_map(|other| other.name.as_deref());
        let named = self.by_request(Origin::Named, |it| {
            others.clone().all(|other| other != name)
                && it.has_name(name, &Vec::from_iter(others.clone()))
        })?;
        Ok(Vouched {
            name: named.is_current.then(|| name.to_owned()),
            ..named
        })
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
