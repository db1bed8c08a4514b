//! What a person reads in an agent's prompt.

use sluicegate_core::visible;
use sluicegate_monitor::{Card, Reason};

/// The agent shows the arguments itself.
pub fn for_prompt(card: &Card) -> String {
    let mut lines = reasons(card);
    if let Some(site) = card.site_to_offer() {
        let (site, id) = (visible(site), &card.decision_id);
        lines.push_str(&format!("\nTo always allow this site ({site}), run `sluicegate approve {id} --remember=site` in a terminal."));
    }
    lines
}

pub fn reasons(card: &Card) -> String {
    let leading = card.reason_code.unwrap_or(Reason::InternalError);
    // The trifecta's evidence repeats that of the unvouched target.
    let findings = card
        .evidence
        .findings
        .iter()
        .filter(|finding| finding.reason != Reason::Trifecta);
    let evidence: String = findings
        .take(10)
        .map(|finding| format!("\n- {}", visible(&finding.evidence)))
        .collect();
    format!("Sluicegate ({leading}): {}{evidence}", leading.sentence())
}
