//! What a session's records say of a call's targets: whose each is, and what bounds an amount.

use std::collections::BTreeSet;

use rust_decimal::Decimal;
use serde::Serialize;
use sluicegate_core::{JudgedTarget, Record};

use super::inbox::Approval;
use crate::store::tables::memory;
use crate::{Error, Store};

const AMOUNT: &str = "amount";

#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct OnRecord {
    /// The customers whose records hold the target. Empty if no record says.
    pub owners: BTreeSet<String>,
    /// For an amount, the largest that its party has on record, in each currency.
    pub bounds: Vec<Bound>,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Bound {
    pub party: String,
    /// With its currency, if the record has one.
    pub amount: String,
    /// The tool that returned the record.
    pub source: String,
}

impl Store {
    /// One entry for each of the call's targets, in their order.
    #[doc(hidden)]
    pub fn on_record(&self, approval: &Approval) -> Result<Vec<OnRecord>, Error> {
        let (card, session) = (&approval.card, &approval.session_id);
        let targets = &card.evidence.targets;
        self.read(|db| {
            let find = |kind: &str, value: &str, source: Option<&str>| {
                let mut found = memory::records_in_any_scope(db, session, kind, value)?;
                // Another server may use the same id for something else.
                found.retain(|it| {
                    Some(&*it.source) == source || server(&it.source) == server(&card.action)
                });
                Ok::<_, Error>(found)
            };
            let entry = |target: &JudgedTarget| {
                let mut entry = OnRecord::default();
                let source = target.source.as_deref();
                if target.kind != AMOUNT {
                    let found = find(&target.kind, &target.summary, source)?;
                    entry.owners = found.into_iter().filter_map(|it| it.owner).collect();
                } else if let Some(party) = &target.party {
                    entry.bounds = bounds(&find(AMOUNT, party, source)?);
                }
                Ok(entry)
            };
            targets.iter().map(entry).collect()
        })
    }
}

fn server(tool: &str) -> Option<&str> {
    Some(tool.split_once('.')?.0)
}

fn bounds(records: &[Record]) -> Vec<Bound> {
    let mut sums = Vec::from_iter(records.iter().filter_map(|record| {
        let (sum, currency) = record.bound.as_ref()?;
        Some((currency, sum.parse::<Decimal>().ok()?.normalize(), record))
    }));
    sums.sort_by_key(|&(currency, sum, _)| (currency, std::cmp::Reverse(sum)));
    sums.dedup_by_key(|it| it.0);
    let bound = |(currency, sum, record): (&String, Decimal, &Record)| Bound {
        party: record.value.clone(),
        amount: format!("{sum} {currency}").trim_end().to_owned(),
        source: record.source.clone(),
    };
    sums.into_iter().map(bound).collect()
}
