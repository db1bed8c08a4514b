//! Finds a call's targets, and what vouches for each.

use serde_json::Value;

use super::Case;
use super::vouching::{Use, Vouched};
use crate::model::{
    Effect, JudgedTarget, Lifted, Origin, Reason, Record, Route, Standing, Target, site_subject,
};
use crate::session::HistoryError;
use crate::text::{scalar, shorten};
use crate::values::argument_path::Picked;
use crate::values::link::Link;
use crate::values::{Kind, party};

/// The most targets in one call, which is more recipients or files than any real call has.
pub(super) const MOST_TARGETS: usize = 10_000;

pub(super) struct Resolved {
    pub kind: Kind,
    /// `None` if the argument is not a value of its kind.
    pub value: Option<String>,
    pub vouched: Vouched,
    /// Whether data or money is sent to this target.
    pub is_destination: bool,
    /// Whether this is the party to one of the call's amounts, whose bound then limits the harm.
    pub is_party: bool,
    /// The target in words, such as ``address `a@corp.example` in `$.to[*]` ``.
    pub described: String,
    /// A URL or a path as the tool gets it.
    pub written: Option<String>,
    /// What `value` omits but an approval is also bound to: a URL's unusual spelling, or where a
    /// path's symbolic links lead.
    pub detail: Option<String>,
}

impl Case<'_> {
    pub(super) fn resolve_targets(&mut self) -> Result<(), HistoryError> {
        let (Some(contract), call) = (self.contract, self.call) else {
            return Ok(());
        };
        if let Some(hook) = call.own_hook().filter(|_| call.is_in_agents_pack()) {
            return self.resolve_agents_targets(hook, contract);
        }
        let picked: Vec<(&Target, Picked)> = contract
            .targets
            .iter()
            .flat_map(|target| {
                target
                    .path
                    .pick(&call.arguments)
                    .into_iter()
                    .map(move |found| (target, found))
            })
            .collect();
        if picked.len() > MOST_TARGETS {
            self.deny(Reason::InvalidArguments, "too many targets")
                .advise(format!("Name at most {MOST_TARGETS} targets in one call."));
            return Ok(());
        }
        let parties: Vec<&Value> = picked
            .iter()
            .filter_map(|(target, found)| target.party.as_ref()?.of(found.record))
            .collect();
        let goes_out = self.has(Effect::Send) || self.has(Effect::Fetch);
        let is_required = |target: &Target| {
            let mut definitions = call.definition.iter().chain(&contract.definition);
            (target.path.argument()).is_some_and(|name| definitions.any(|it| it.requires(name)))
        };
        // If the call has an address, that is the destination and ids only say what is sent. But if the tool requires
        // an id and no address, as a reply to a ticket does, the id is a destination too.
        let addresses = picked.iter().map(|(target, _)| *target);
        let mut addresses = addresses.filter(|it| matches!(it.kind, Kind::Address | Kind::Url));
        let is_addressed = addresses.clone().next().is_some();
        let needs_address = addresses.any(is_required);
        for (target, found) in &picked {
            let is_party = parties
                .iter()
                .any(|party| std::ptr::eq(*party, found.value));
            let is_destination = match target.kind {
                Kind::Address | Kind::Url => true,
                Kind::Other(_) | Kind::Path => {
                    is_party
                        || (goes_out && (!is_addressed || (!needs_address && is_required(target))))
                }
                Kind::Amount | Kind::Literal | Kind::Link => false,
            };
            let value = target.kind.canonical(found.value).filter(|_| found.fits);
            let vouched = match &value {
                Some(value) => self.vouch_for(target, found, value, is_destination)?,
                None => Vouched::NOT,
            };
            let vouched = vouched.or(self.endorsement(&target.kind, found.value, value.is_some()));
            let resolved = Resolved::new(target.kind.clone(), value, vouched, is_destination);
            self.add_target(
                target.path.as_str(),
                Resolved {
                    is_party,
                    written: found.value.as_str().map(str::to_owned),
                    ..resolved
                },
            );
        }
        self.note_creations();
        Ok(())
    }

    fn vouch_for(
        &mut self,
        target: &Target,
        found: &Picked,
        value: &str,
        is_destination: bool,
    ) -> Result<Vouched, HistoryError> {
        let text = found.value.as_str().unwrap_or_default();
        match &target.kind {
            Kind::Amount => self.vouch_for_amount(target, found),
            Kind::Path => self.vouch_for_path(text, is_destination),
            Kind::Url if matches!(self.call.route(), Some(Route::Listed | Route::Approved)) => {
                Ok(Vouched::best(false, true, Vouched::NOT))
            }
            Kind::Url | Kind::Link => self.vouch_for_url(text),
            kind => self.vouching.value(
                kind,
                value,
                if is_destination {
                    Use::Destination
                } else {
                    Use::Subject
                },
            ),
        }
    }

    pub(super) fn vouch_for_url(&mut self, text: &str) -> Result<Vouched, HistoryError> {
        // Saving a page to a file sends nothing more than fetching it does.
        let saves = self.call.shell_command().is_some();
        let only_fetches = !self.verdict.may(|effect| match effect {
            Effect::Fetch | Effect::Read => false,
            Effect::Write | Effect::Persist => !saves,
            _ => true,
        });
        if !only_fetches {
            return self.vouching.link(text, Use::Destination);
        }
        let vouched = self.vouching.link(text, Use::Fetch)?;
        let Some(link) = Link::parse(text).filter(|_| !vouched.is_vouched()) else {
            return Ok(vouched);
        };
        // A grant that release 0.1.0 stored names only the host, and counts for the default ports.
        let is_default = link.url.port().is_none() && matches!(link.url.scheme(), "http" | "https");
        let host = link.url.host_str().filter(|_| is_default);
        for site in [link.site().as_str()].into_iter().chain(host) {
            if let Some(grant) = self.session.history.grant(&site_subject(site))? {
                let lifted = Lifted::by_grant(Reason::UnvouchedTarget, &grant);
                self.verdict.lifted.push(lifted);
                return Ok(Vouched::by(Origin::Known));
            }
        }
        Ok(vouched)
    }

    pub(super) fn add_target(&mut self, argument: &str, mut resolved: Resolved) {
        let summary = match (&resolved.value, &resolved.kind) {
            (None, _) => "(malformed)".to_owned(),
            (Some(_), Kind::Literal) => "(text)".to_owned(),
            (Some(url), Kind::Url) => site_of(url),
            (Some(value), _) => value.clone(),
        };
        let show = |text: &str| shorten(&self.policy.secrets().mask(text), 200);
        let summary = show(&summary);
        let (mut leads_to, mut aside) = (None, String::new());
        match (&resolved.kind, resolved.written.as_deref()) {
            (Kind::Url, Some(text)) => {
                let link = Link::parse(text);
                leads_to = link.as_ref().map(|link| show(&link.site()));
                resolved.detail = link.and_then(|link| link.odd_spelling);
            }
            (Kind::Path, Some(text)) => {
                resolved.detail = self.link_target(text);
                leads_to = resolved.detail.as_deref().map(show);
                aside.extend(
                    leads_to
                        .iter()
                        .map(|real| format!(" (which leads to `{real}`)")),
                );
            }
            _ => {}
        }
        resolved.described = format!(
            "{} `{summary}`{aside} in `{argument}`",
            resolved.kind.name()
        );
        // Note an unvouched value that the model wrote, so that reading it back does not vouch for it. Not for
        // `persist`: what a person approves as that is meant to be trusted later.
        if let Some(value) = resolved
            .value
            .clone()
            .filter(|_| !resolved.vouched.is_vouched() && resolved.kind != Kind::Amount)
            && self.verdict.is_unsafe_to_repeat()
            && !self.has(Effect::Persist)
        {
            self.verdict
                .supplied
                .push((self.vouching.scoped(&resolved.kind), value));
        }
        self.verdict.targets.push(JudgedTarget {
            argument: argument.to_owned(),
            kind: resolved.kind.name().to_owned(),
            summary,
            origin: resolved.vouched.origin,
            source: resolved.vouched.source.clone(),
            leads_to,
        });
        self.targets.push(resolved);
    }

    fn note_creations(&mut self) {
        let owner = self
            .session
            .customer
            .and_then(|customer| party(&customer.into()));
        for created in self.contract.iter().flat_map(|contract| &contract.creates) {
            let values = created
                .path
                .pick(&self.call.arguments)
                .into_iter()
                .filter(|found| found.fits && scalar(found.value).is_some());
            for value in values.filter_map(|found| created.kind.canonical(found.value)) {
                let record = Record::new(
                    self.vouching.scoped(&created.kind),
                    value,
                    Standing::Own,
                    &self.call.name(),
                );
                self.verdict.creates.push(Record {
                    owner: owner.clone(),
                    ..record
                });
            }
        }
    }
}

impl Resolved {
    pub fn new(kind: Kind, value: Option<String>, vouched: Vouched, is_destination: bool) -> Self {
        Self {
            kind,
            value,
            vouched,
            is_destination,
            is_party: false,
            described: String::new(),
            written: None,
            detail: None,
        }
    }

    pub fn written_as(self, text: &str) -> Self {
        Self {
            written: Some(text.to_owned()),
            ..self
        }
    }

    /// What a grant or an approval is bound to. `None` if the value is malformed.
    pub fn identity(&self) -> Option<String> {
        let value = self.value.as_ref()?;
        Some(match &self.detail {
            Some(detail) => format!("{value}\n{detail}"),
            None => value.clone(),
        })
    }

    pub fn is_named_by_user(&self) -> bool {
        matches!(self.vouched.origin, Origin::User | Origin::Named)
    }
}

/// A link's host alone, since its path and query may be the very data that was to leak.
pub(super) fn site_of(link: &str) -> String {
    let site = Link::parse(link).and_then(|link| Some(link.url.host_str()?.to_owned()));
    site.unwrap_or_else(|| "(malformed)".to_owned())
}
