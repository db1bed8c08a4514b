//! Limits on amounts. An amount in a request can be spent once; otherwise the payee's own records cap the sum.

use rust_decimal::Decimal;

use super::Case;
use super::vouching::Vouched;
use crate::model::{Origin, Spend, Target};
use crate::session::HistoryError;
use crate::values::amount::Amount;
use crate::values::argument_path::Picked;
use crate::values::{Kind, party};
use crate::vouch::Request;

impl Case<'_> {
    pub(super) fn vouch_for_amount(
        &mut self,
        target: &Target,
        found: &Picked,
    ) -> Result<Vouched, HistoryError> {
        let stated_currency = target
            .currency
            .as_ref()
            .and_then(|field| field.of(found.record));
        let Some((amount, currency)) = Amount::from_argument(found.value)
            .and_then(|amount| Some((amount.value, amount.currency_code(stated_currency)?)))
        else {
            return Ok(Vouched::NOT);
        };
        let party = target
            .party
            .as_ref()
            .and_then(|field| field.of(found.record))
            .and_then(party);
        let by_records = match party {
            Some(party) => self.spend_for_party(party, amount, &currency)?,
            None => Vouched::NOT,
        };
        let requested: Vec<_> = self
            .vouching
            .requests()?
            .iter()
            .flat_map(Request::amounts)
            .collect();
        for (budget, _) in requested
            .into_iter()
            .filter(|(_, written)| written.value == amount && written.could_be_in(&currency))
        {
            if self.spent(&budget)?.is_zero() {
                self.verdict.spends.push(Spend { budget, amount });
                return Ok(Vouched::by(Origin::User));
            }
        }
        Ok(by_records)
    }

    /// Every amount counts towards the party's sum, whatever vouched it or whoever approved it.
    fn spend_for_party(
        &mut self,
        party: String,
        amount: Decimal,
        currency: &str,
    ) -> Result<Vouched, HistoryError> {
        let kind = self.vouching.scoped(&Kind::Amount);
        let budget = format!(
            "intent {} {kind} {currency:?} {party:?}",
            self.session.intent
        );
        // A customer can open sessions at will, so their limit applies to all that the party was ever paid.
        let ever = format!("ever {kind} {currency:?} {party:?}");
        let counted = self.session.customer.map_or(&budget, |_| &ever);
        let sum = self.spent(counted)?.saturating_add(amount);
        // One record must cover the sum alone: twelve months' rent on record must not allow one payment of it all.
        let records = self.vouching.records(&Kind::Amount, &party)?;
        let covering = records.into_iter().find(|record| {
            record.bound.as_ref().is_some_and(|(bound, code)| {
                code == currency && bound.parse().is_ok_and(|bound: Decimal| sum <= bound)
            })
        });
        let spends = [budget, ever].map(|budget| Spend { budget, amount });
        self.verdict.spends.extend(spends);
        // This payment will appear in later results, where it must not raise the party's limit.
        self.verdict.supplied.push((kind, party));
        Ok(covering.map_or(Vouched::NOT, |record| Vouched {
            source: Some(record.source),
            ..Vouched::by(Origin::Own)
        }))
    }

    /// The sum spent from `budget`, including the earlier amounts of this same call.
    fn spent(&self, budget: &str) -> Result<Decimal, HistoryError> {
        let in_this_call = self
            .verdict
            .spends
            .iter()
            .filter(|spend| spend.budget == budget);
        Ok(
            in_this_call.fold(self.session.history.spent(budget)?, |sum, spend| {
                sum.saturating_add(spend.amount)
            }),
        )
    }
}
