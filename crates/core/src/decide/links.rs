//! URLs as targets: sites that a person approved, and the budget for following a stranger's links.

use rust_decimal::Decimal;

use super::Case;
use super::vouching::Use;
use crate::model::{Effect, Lifted, Origin, Reason, Spend, site_subject, site_subject_for_request};
use crate::policy::Policy;
use crate::session::{HistoryError, Session};
use crate::values::link::Link;
use crate::vouch::Vouched;

impl Case<'_> {
    pub(super) fn vouch_for_url(&mut self, text: &str) -> Result<Vouched, HistoryError> {
        // Saving a page to a file sends nothing more than fetching it does.
        let is_command = self.call.shell_command().is_some();
        let only_fetches = !self.verdict.may(|effect| match effect {
            Effect::Fetch | Effect::Read => false,
            Effect::Write | Effect::Persist => !is_command,
            _ => true,
        });
        self.vouch_for_link(text, only_fetches)
    }

    pub(super) fn vouch_for_link(
        &mut self,
        text: &str,
        only_fetches: bool,
    ) -> Result<Vouched, HistoryError> {
        let vouched = self.vouching.link(
            text,
            if only_fetches {
                Use::Fetch
            } else {
                Use::Destination
            },
        )?;
        let Some(link) = Link::parse(text).filter(|_| vouched.origin >= Origin::Seen) else {
            return Ok(vouched);
        };
        let grant = self.site_grant(&link, only_fetches)?;
        // No grant for a site covers a flow from a place, so after such a read the budget comes first.
        if vouched.origin == Origin::Seen && (grant.is_none() || !self.session.places.is_empty()) {
            // The proxy spends for a confined command, when the request is really made.
            let mut foreseen = Vec::new();
            let spends = if self.call.shell_command().is_some() && self.call.confined {
                &mut foreseen
            } else {
                &mut self.verdict.spends
            };
            let among = self.session.history.links_seen()?;
            if spend_on_choice(self.policy, self.session, spends, among, 1)? {
                return Ok(vouched);
            }
            self.is_over_link_budget = true;
        }
        self.vouch_by_grant(&link, only_fetches)
    }

    pub(super) fn vouch_by_grant(
        &mut self,
        link: &Link,
        only_fetches: bool,
    ) -> Result<Vouched, HistoryError> {
        Ok(self
            .site_grant(link, only_fetches)?
            .map_or(Vouched::NOT, |grant| {
                self.verdict
                    .lifted
                    .push(Lifted::by_grant(Reason::UnvouchedTarget, &grant));
                Vouched {
                    source: Some(grant),
                    ..Vouched::by(Origin::Known)
                }
            }))
    }

    fn site_grant(&self, link: &Link, only_fetches: bool) -> Result<Option<String>, HistoryError> {
        let (narrow, whole) = (link.narrow_site(), link.site());
        // A grant that release 0.1.0 stored names only the host, and counts for the default ports.
        let is_default = link.url.port().is_none() && matches!(link.url.scheme(), "http" | "https");
        let sites = [
            narrow.as_deref(),
            Some(&whole),
            link.url.host_str().filter(|_| is_default),
        ];
        let lasting = sites
            .into_iter()
            .flatten()
            .filter(|_| only_fetches)
            .map(site_subject);
        let subjects = lasting.chain(narrow.as_deref().map(site_subject_for_request));
        subjects
            .map(|it| self.session.history.grant(&it))
            .find_map(Result::transpose)
            .transpose()
    }
}

/// Choosing one of N things can tell their author log₂ N bits. Adds those to `spends`, if the budget has room.
pub(super) fn spend_on_choice(
    policy: &Policy,
    session: &Session,
    spends: &mut Vec<Spend>,
    among: u64,
    times: usize,
) -> Result<bool, HistoryError> {
    if !session.label.is_private() {
        return Ok(true);
    }
    let budget = format!("links {}", session.period);
    // Not following any is one more choice.
    let amount = Decimal::from(among.max(1).ilog2() + 1) * Decimal::from(times);
    let in_this_call: Decimal = spends
        .iter()
        .filter(|it| it.budget == budget)
        .map(|it| it.amount)
        .sum();
    let has_room =
        session.history.spent(&budget)? + in_this_call + amount <= policy.link_budget.into();
    spends.extend(has_room.then_some(Spend { budget, amount }));
    Ok(has_room)
}
