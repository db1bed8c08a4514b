//! Flows between places: private data that was read in one must not be sent to another unasked.

use super::Case;
use super::vouching::Use;
use crate::model::{Contract, Effect, LASTS, Locator, Origin, Place, Reason};
use crate::session::HistoryError;
use crate::text::digest;
use crate::values::Kind;
use crate::vouch::{Mention, Request, Vouched};

impl<'a> Case<'a> {
    fn places(&self, locator: &Locator) -> Vec<Place> {
        locator.places(
            self.policy.scope(&self.call.server),
            locator.names_in(self.call),
        )
    }

    /// The arguments that make up the call's one place, and what vouches for that place as a whole.
    pub(super) fn vouch_for_place(&self) -> Result<Option<(Vec<&'a str>, Vouched)>, HistoryError> {
        let locator = self
            .policy
            .locator(self.call)
            .filter(|_| self.verdict.is_effectful());
        let places = locator.map(|it| self.places(it)).unwrap_or_default();
        let (
            Some(locator),
            [
                place @ Place {
                    name: Some(name),
                    kind,
                    ..
                },
            ],
        ) = (locator, &places[..])
        else {
            return Ok(None);
        };
        let by_request = self
            .vouching
            .by_request(Origin::User, |it| names(it, Some(locator), place))?;
        let by_value = self
            .vouching
            .value(&Kind::Other(kind.clone()), name, Use::Destination)?;
        Ok(Some((
            locator.arguments.iter().map(|it| it.as_str()).collect(),
            by_request.or(by_value),
        )))
    }

    /// Notes the places that the call reads, and asks about each flow from a place that was read to another.
    pub(super) fn check_places(
        &mut self,
        exact_call: impl Fn() -> String,
    ) -> Result<(), HistoryError> {
        let (policy, locator) = (self.policy, self.policy.locator(self.call));
        let own = locator.map(|it| self.places(it));
        // The places of SQL are its tables.
        let is_private = |it: &Contract| it.returns().is_private() && it.arguments.sql.is_none();
        if let Some(locator) = locator.filter(|_| self.contract.is_none_or(is_private)) {
            self.verdict.reads_from = own.clone().filter(|_| locator.records.is_none());
        }
        let sends_to = self.contract.and_then(|it| it.sends_to.as_ref());
        let mut sources = Vec::from_iter(self.session.places.iter().cloned());
        sources.extend(own.iter().flatten().filter(|_| sends_to.is_some()).cloned());
        let sends = self.has(Effect::Send);
        if sources.is_empty() || !(sends || self.has(Effect::Fetch)) {
            return Ok(());
        }
        // A destination with no place of its own is one too, unless `[known]` says that private data may go there. A
        // fetch has room for data only if the model made up its URL: it is unvouched, or vouched by a grant.
        let (placed, mut flows) = (
            sends_to.map(|it| self.places(it)).or(own).filter(|_| sends),
            Vec::new(),
        );
        let parts = sends_to
            .or(locator)
            .filter(|_| placed.is_some())
            .map_or(&[][..], |it| &it.arguments);
        for (target, shown) in self.targets.iter().zip(&self.verdict.targets) {
            let (vouched, is_address) = (
                &target.vouched,
                matches!(target.kind, Kind::Address | Kind::Url),
            );
            let is_made_up = !vouched.is_vouched()
                || vouched.origin == Origin::Known && vouched.source.is_some();
            let is_in_place = placed.is_some()
                && (!is_address || parts.iter().any(|it| it.as_str() == target.argument));
            if target.is_destination && !vouched.is_known && !is_in_place && (sends || is_made_up) {
                let name = shown
                    .leads_to
                    .as_ref()
                    .filter(|_| is_address)
                    .unwrap_or(&shown.summary);
                let (kind, name) = (
                    shown.kind.clone(),
                    target.value.as_ref().map(|_| name.clone()),
                );
                let server = if is_address {
                    ""
                } else {
                    policy.scope(&self.call.server)
                }
                .to_owned();
                flows.push((Place { server, kind, name }, vouched.is_current));
            }
        }
        flows.extend(placed.into_iter().flatten().map(|place| (place, false)));
        let lasts = self.targets.iter().any(|it| it.for_request.is_some());
        self.check_flows(&sources, flows, lasts, exact_call)
    }

    /// Asks about each flow to one of these places, which come with whether the current request names them. If it
    /// `lasts`, a yes covers that pair until the next request.
    pub(super) fn check_flows(
        &mut self,
        sources: &[Place],
        mut flows: Vec<(Place, bool)>,
        lasts: bool,
        exact_call: impl Fn() -> String,
    ) -> Result<(), HistoryError> {
        let policy = self.policy;
        flows.dedup();
        for (to, is_named_recipient) in flows.iter().filter(|_| self.session.label.is_exposed()) {
            for from in sources
                .iter()
                .filter(|from| (*from != to || to.name.is_none()) && !policy.allows_flow(from, to))
            {
                // The user who names both a place and a recipient in one request has asked for that flow.
                let current = self.vouching.current()?.filter(|_| *is_named_recipient);
                if current.is_some_and(|it| names(it, policy.locator_of(from), from)) {
                    continue;
                }
                let unidentified = to.name.is_none().then(&exact_call).unwrap_or_default();
                let subject = format!(
                    "flow {}",
                    digest(&[&format!("{from:?} {to:?}"), &unidentified])
                );
                let is_at_prompt = self.call.is_agents_own();
                let finding = self.ask(
                    Reason::OtherPlace,
                    "",
                    format!("private data of {from} may go to {to}"),
                );
                finding.subject = subject;
                if is_at_prompt {
                    finding.plain = format!(
                        "carry what it read in {from} to {to} for the rest of this session"
                    );
                    finding.for_request = vec![finding.subject.clone()];
                } else if lasts {
                    finding.subject.insert_str(0, "request ");
                    finding.evidence.push_str(LASTS);
                    finding.for_request = vec![finding.subject.clone()];
                }
            }
        }
        Ok(())
    }
}

/// Whether the request names the place, as such or by a URL.
fn names(request: &Request, locator: Option<&Locator>, place: &Place) -> bool {
    place.name.as_ref().is_some_and(|name| {
        let mention = match locator.is_some_and(|it| it.ignores_case) {
            true => request.mention_in_any_case(name),
            false => request.mention(name),
        };
        mention >= Mention::Name && name.contains(char::is_alphabetic)
            || place.kind == Place::TABLE
                && request.names_table(name.rsplit('/').next().unwrap_or(name))
            || locator.is_some_and(|it| {
                request
                    .parsed_links()
                    .any(|link| it.is_url_of(name, link.url.as_str()))
            })
    })
}
