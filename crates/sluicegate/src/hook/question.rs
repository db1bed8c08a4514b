//! What a person reads in an agent's prompt.

use sluicegate_core::{visible, visible_lines};
use sluicegate_monitor::{Card, Decision, Reason, Refusal};

use super::event::Tool;

/// The agent shows the arguments itself.
pub fn for_prompt(card: &Card) -> String {
    reasons(card) + &site_offer(card)
}

/// For an agent with no prompt, whose model must pass the question on.
pub fn for_model(refusal: &Refusal) -> String {
    refusal.message().to_owned() + &site_offer(refusal.card())
}

fn site_offer(card: &Card) -> String {
    let site = card
        .site_to_offer()
        .filter(|_| card.decision == Decision::Ask);
    site.map_or_else(String::new, |site| {
        let (site, id) = (visible(site), &card.decision_id);
        format!("\nTo always allow this site ({site}), the user can run `sluicegate approve {id} --remember=site` in a terminal.")
    })
}

/// For a prompt that shows nothing else. The arguments are whole, since a yes is for all of them.
pub fn with_call(card: &Card, tool: &Tool) -> String {
    let arguments = tool
        .input
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, value)| {
            let text = value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned);
            format!(
                "\n  {}: {}",
                visible(name),
                visible_lines(&text).replace('\n', "\n    ")
            )
        });
    format!(
        "{}{}\n\n{}",
        visible(&tool.name),
        arguments.collect::<String>(),
        reasons(card)
    )
}

fn reasons(card: &Card) -> String {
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
