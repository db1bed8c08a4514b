//! Checks a call against the quotas, and notes what it would use of each.

use std::collections::BTreeSet;

use rust_decimal::Decimal;
use serde_json::json;

use super::Case;
use crate::model::{Counter, Holder, Reason, Usage};
use crate::policy::{Per, Quota};
use crate::session::HistoryError;
use crate::values::amount::Amount;
use crate::values::{Kind, party};

/// Past this, sums would start to lose their last digits.
const LARGEST_AMOUNT: u64 = 1_000_000_000_000_000;

/// Why a call does not fit a quota.
struct Excess {
    evidence: String,
    advice: &'static str,
}

impl Case<'_> {
    pub(super) fn check_quotas(&mut self) -> Result<(), HistoryError> {
        let policy = self.policy;
        for quota in &policy.quotas {
            if !quota.covers(&self.call.name()) {
                continue;
            }
            if let Some(Excess { evidence, advice }) = self.count(quota)? {
                let name = &quota.name;
                let evidence = format!("quota `{name}` {evidence}");
                let finding = self.find(quota.then, Reason::QuotaExceeded, name, evidence);
                finding.risk = quota.risk.unwrap_or(finding.risk);
                finding.advise(advice);
            }
        }
        Ok(())
    }

    /// A call that a person lets past a quota still counts towards it.
    fn count(&mut self, quota: &Quota) -> Result<Option<Excess>, HistoryError> {
        let stated = self.amount_for(quota);
        let amount = stated.unwrap_or_default();
        let mut before = Usage::default();
        if quota.per != [Per::Call] {
            let Some(counter) = self.counter(quota)? else {
                return Ok(Some(Excess {
                    evidence: "cannot tell whose total this call belongs to".into(),
                    advice: "Look the record up first, so that its customer is known.",
                }));
            };
            before = self.session.history.usage(&counter)?;
            self.verdict.uses.push((counter, amount));
        }
        let per: Vec<&str> = quota.per.iter().map(|per| per.as_str()).collect();
        let per = per.join(" and ");
        let sum = before.amount.saturating_add(amount).normalize();
        let evidence = match (quota.calls, quota.amount) {
            (_, Some(_)) if stated.is_none() => {
                return Ok(Some(Excess {
                    evidence: "cannot count this call's amount".into(),
                    advice: "State the amount as a positive number.",
                }));
            }
            (Some(most), _) if before.calls >= most => format!("allows {most} calls per {per}"),
            (_, Some(most)) if sum > most => {
                format!("allows {most} per {per}, and this makes {sum}")
            }
            _ => return Ok(None),
        };
        let advice = "Smaller or reworded calls count towards the same limit.";
        Ok(Some(Excess { evidence, advice }))
    }

    /// The amount to count. `None` if it is absent, which a tool may take to mean "all", or is not a valid amount.
    fn amount_for(&self, quota: &Quota) -> Option<Decimal> {
        let targets = self.contract.iter().flat_map(|contract| &contract.targets);
        let amounts = targets.filter(|target| target.kind == Kind::Amount && quota.sum.is_none());
        let paths = amounts.map(|target| &target.path).chain(&quota.sum);
        let picked: Vec<_> = paths
            .flat_map(|path| path.pick(&self.call.arguments))
            .collect();
        let sum = picked.iter().try_fold(Decimal::ZERO, |sum, found| {
            sum.checked_add(
                Amount::from_argument(found.value)
                    .filter(|_| found.fits)?
                    .value,
            )
        })?;
        (!picked.is_empty() && sum <= LARGEST_AMOUNT.into()).then_some(sum)
    }

    fn counter(&self, quota: &Quota) -> Result<Option<Counter>, HistoryError> {
        let resource = self.verdict.resource.as_ref();
        let mut parts = vec![quota.name.clone()];
        for per in &quota.per {
            let name = match per {
                Per::Intent => Some(self.session.intent.to_owned()),
                Per::Session => Some(self.session.root.to_owned()),
                Per::User => Some(self.session.principal.user.clone()),
                Per::Resource => resource.map(|resource| resource.key.clone()),
                Per::Customer => self.customer()?,
                Per::Call | Per::Tenant | Per::Hour | Per::Day => Some(String::new()),
            };
            let Some(name) = name else {
                return Ok(None);
            };
            parts.push(format!("{per} {name}"));
        }
        Ok(Some(Counter {
            key: json!(parts).to_string(),
            window: quota.per.iter().find_map(|per| per.window()),
        }))
    }

    /// The customer who is speaking, or else the one customer whom the call's arguments are about.
    fn customer(&self) -> Result<Option<String>, HistoryError> {
        if let Some(customer) = self.session.customer {
            return Ok(party(&customer.into()));
        }
        let mut owners = BTreeSet::new();
        let most = self.verdict.resource.as_ref().map_or(usize::MAX, |_| 1);
        for target in self.targets.iter().take(most) {
            if let Some(value) = target
                .value
                .as_ref()
                .filter(|_| target.kind != Kind::Amount)
            {
                let records = self.vouching.records(&target.kind, value)?;
                owners.extend(records.into_iter().filter_map(|record| record.owner));
            }
        }
        let scopes = self
            .contract
            .iter()
            .flat_map(|contract| &contract.reach.scope);
        for scope in scopes.filter(|scope| scope.holder == Holder::Customer && scope.is_bare()) {
            let picked = scope.path.pick(&self.call.arguments);
            owners.extend(picked.iter().filter_map(|found| party(found.value)));
        }
        Ok(owners.pop_first().filter(|_| owners.is_empty()))
    }
}
