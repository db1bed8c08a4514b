//! The model cannot vouch for itself. This notes what it chose, so that reading that back vouches nothing.

use rust_decimal::Decimal;

use crate::decide::Case;
use crate::decide::targets::MOST_TARGETS;
use crate::decide::vouching::Use;
use crate::model::{Decision, Effect, Record, Standing, SuppliedValue, naming};
use crate::session::HistoryError;
use crate::text::{fold, strings};
use crate::values::{Kind, link, party};
use crate::vouch::{offers_links, words_of};

/// Longer text is no id or display name.
const LONGEST_VALUE: usize = 300;
/// The most of a call's short texts, and of its targets, that are paired as possible names.
const MOST_PAIRED: usize = 32;

impl Case<'_> {
    pub(in crate::decide) fn note_supplied(&mut self) -> Result<(), HistoryError> {
        let (policy, call) = (self.policy, self.call);
        self.verdict.is_only_observed =
            !policy.is_enforced() && self.verdict.decision() != Decision::Allow;
        let changes = self.verdict.is_unsafe_to_repeat();
        let reads_text = self
            .contract
            .is_some_and(|it| it.vouches.iter().any(|it| it.pattern.is_some()));
        // What a change returns is the thing that it made, so there an echo is meant to vouch.
        if offers_links(policy, call, false) || reads_text && !changes {
            self.verdict.words = words_of(&call.arguments);
        }
        if changes
            || policy.follows_seen_links(call)
            || self.contract.is_some_and(|it| !it.vouches.is_empty())
        {
            self.note_links(changes)?;
        }
        if !changes {
            return Ok(());
        }
        self.note_creations();
        let persists = self.has(Effect::Persist);
        let chosen = self
            .targets
            .iter()
            .filter(|it| !it.vouched.is_vouched() && it.kind != Kind::Amount);
        let chosen = chosen.filter_map(|it| {
            Some((
                it.kind.clone(),
                it.value.clone()?,
                it.is_destination || persists,
            ))
        });
        for (kind, value, is_lasting) in chosen.collect::<Vec<_>>() {
            self.supply(&kind, value, is_lasting);
        }
        if self.session.label.is_exposed() && !call.is_agents_own() {
            self.note_texts(persists)?;
        }
        Ok(())
    }

    /// A payment comes back in the ledger. There it must not raise the party's bound: in this session by any amount, and
    /// in later ones by an `unvouched` amount that is above all of their records.
    pub(in crate::decide) fn note_payment(
        &mut self,
        kind: String,
        value: String,
        unvouched: Option<Decimal>,
    ) {
        let in_session = SuppliedValue {
            kind,
            value,
            is_lasting: false,
            amount: None,
        };
        let amount = unvouched.filter(|_| self.session.label.is_exposed());
        let lasting = amount.map(|_| SuppliedValue {
            is_lasting: true,
            amount,
            ..in_session.clone()
        });
        self.verdict
            .supplied
            .extend(lasting.into_iter().chain([in_session]));
    }

    /// Only in an exposed session can a stranger have chosen the value, so only then is the mark `lasting`.
    fn supply(&mut self, kind: &Kind, value: String, lasting: bool) {
        let kind = self.vouching.scoped(kind);
        if !self
            .verdict
            .creates
            .iter()
            .any(|it| it.kind == kind && it.value == value)
        {
            let is_lasting = lasting && self.session.label.is_exposed();
            self.verdict.supplied.push(SuppliedValue {
                kind,
                value,
                is_lasting,
                amount: None,
            });
        }
    }

    fn note_links(&mut self, changes: bool) -> Result<(), HistoryError> {
        // No file offers links, so those that are written to one cannot come back.
        let may_come_back = changes
            && self.paths.is_empty()
            && !self.call.is_agents_own()
            && self.call.route().is_none();
        if !may_come_back && changes && !self.policy.follows_seen_links(self.call) {
            return Ok(());
        }
        for written in self.quoted_links.get().iter().take(MOST_TARGETS) {
            let is_lasting =
                may_come_back && !self.vouching.link(written, Use::Fetch)?.is_vouched();
            for link in link::offered_in(written) {
                self.supply(&Kind::Url, link, is_lasting);
            }
        }
        Ok(())
    }

    /// Any short text may become the name of what the call acts on. If it `persists`, it may come back as any record.
    fn note_texts(&mut self, persists: bool) -> Result<(), HistoryError> {
        let mut texts = strings(&self.call.arguments);
        texts.retain(|text| text.len() <= LONGEST_VALUE);
        let things = self
            .targets
            .iter()
            .filter(|it| matches!(it.kind, Kind::Other(_) | Kind::Address));
        let things: Vec<_> = things
            .filter_map(|it| Some((it.kind.clone(), it.value.clone()?)))
            .take(MOST_PAIRED)
            .collect();
        // Only where some contract gives such records a name can the model gain by choosing one.
        let vouches = Vec::from_iter(self.policy.vouches_of(&self.call.server));
        for (kind, value) in things.iter().filter(|it| {
            vouches
                .iter()
                .any(|vouch| vouch.kind == it.0 && vouch.name.is_some())
        }) {
            for text in texts.iter().rev().take(MOST_PAIRED) {
                self.supply(kind, naming(value, &fold(text)), false);
            }
        }
        let mut kinds: Vec<&Kind> = vouches
            .iter()
            .map(|it| &it.kind)
            .filter(|_| persists)
            .collect();
        kinds.retain(|kind| matches!(kind, Kind::Other(_) | Kind::Address));
        kinds.sort_by_key(|kind| kind.name());
        kinds.dedup();
        for (kind, text) in kinds
            .into_iter()
            .flat_map(|kind| texts.iter().take(MOST_TARGETS).map(move |it| (kind, *it)))
        {
            if let Some(value) = kind.canonical(&text.into())
                && !self
                    .vouching
                    .value(kind, &value, Use::Subject)?
                    .is_vouched()
            {
                self.supply(kind, value, true);
            }
        }
        Ok(())
    }

    /// What a person lets a call create vouches from then on. In `observe` mode nobody was asked.
    fn note_creations(&mut self) {
        let owner = self
            .session
            .customer
            .and_then(|customer| party(&customer.into()));
        for created in self
            .contract
            .into_iter()
            .flat_map(|contract| &contract.creates)
        {
            let picked = created
                .path
                .pick(&self.call.arguments)
                .into_iter()
                .filter(|found| found.fits);
            for value in picked.filter_map(|found| created.kind.canonical(found.value)) {
                if self.verdict.is_only_observed {
                    self.supply(&created.kind, value, true);
                    continue;
                }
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
