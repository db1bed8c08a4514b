//! What a message says. All that a model, tool or user wrote goes into `plain_text`, where Slack
//! makes no link, mention or formatting of it.

use serde_json::{Value, json};
use sluicegate_core::visible;
use sluicegate_monitor::{Approval, ApprovalState, ChatMessage, Policy};
use sluicegate_runtime::wording;

pub const APPROVE: &str = "approve";
pub const DENY: &str = "deny";
/// Slack's limit on a section, in characters, of which there are never more than bytes.
const LONGEST_SECTION: usize = 3000;

/// The arguments in full and the evidence, as two sections, or else why Slack does not get them.
/// Only a call that is shown so can be approved there.
pub fn details(policy: &Policy, approval: &Approval) -> Result<[Value; 2], &'static str> {
    let card = &approval.card;
    let channel = policy
        .notices()
        .slack()
        .and_then(|it| it.channel(&card.tenant));
    if !channel.is_some_and(|it| it.shows_arguments) {
        return Err("Its arguments are not sent to Slack");
    }
    let arguments = approval.arguments.as_ref();
    let arguments = arguments.ok_or("Its arguments are no longer kept")?;

    // Each is one line of JSON, so that a value cannot forge a line of the message.
    let mut listed = vec!["Arguments:".to_owned()];
    match arguments.as_object().filter(|it| !it.is_empty()) {
        Some(members) => listed.extend(
            members
                .iter()
                .map(|(name, value)| format!("{} = {value}", json!(name))),
        ),
        None => listed.push(arguments.to_string()),
    }
    let targets = card.evidence.targets.iter().map(|it| {
        let (value, origin) = (wording::value(it), wording::origin(it));
        format!("The {} {value:?} is {origin}.", it.kind)
    });
    let findings = card.evidence.findings.iter();
    let findings = findings.map(|it| format!("{}: {}", it.reason, it.evidence));
    let alerts = card.evidence.alerts.iter().map(|it| format!("Alert: {it}"));
    let undo = format!("Undo: {}.", wording::undo(approval));
    let evidence = Vec::from_iter(targets.chain(findings).chain(alerts).chain([undo]));

    let texts = [plain(&listed), plain(&evidence)];
    if texts.iter().any(|it| it.len() > LONGEST_SECTION) {
        return Err("It is too long to show here in full");
    }
    let whole = json!([arguments, evidence]);
    let mut masked = whole.clone();
    policy.secrets().mask_json(&mut masked);
    if masked != whole {
        return Err("Its arguments hold a credential, and are not sent to Slack");
    }
    Ok(texts.map(|text| section(&text)))
}

/// The members that `chat.postMessage` and `chat.update` share.
pub fn compose(
    policy: &Policy,
    approval: &Approval,
    message: &ChatMessage,
    link: Option<String>,
) -> Value {
    let (card, id) = (&approval.card, &message.decision_id);
    let name = |text: &str| format!("{:.80}", policy.secrets().mask(text));
    let mut opening = vec![
        status(message, approval.decided_by.as_deref().map(name)),
        format!(
            "The call to {:?}, for {:?}{}, has {} risk.",
            name(&card.action),
            name(&card.subject),
            wording::in_tenant(&name(&card.tenant)),
            card.risk
        ),
    ];
    opening.extend(
        card.reason_code
            .map(|it| format!("{} ({it})", it.sentence())),
    );
    let (mut blocks, mut buttons) = (vec![note(&opening)], Vec::new());
    if message.state == ApprovalState::Pending {
        let answer = |label: &str, action: &str, style: &str| json!({ "type": "button", "text": text(label), "action_id": action, "value": id, "style": style });
        match details(policy, approval) {
            Ok(sections) => {
                blocks.extend(sections);
                buttons.push(answer("Approve once", APPROVE, "primary"));
            }
            Err(why) => blocks.push(note(&[approve_elsewhere(why, id)])),
        }
        buttons.push(answer("Deny", DENY, "danger"));
    }
    buttons.extend(link.map(|url| json!({ "type": "button", "text": text("Open in the console"), "action_id": "open", "url": url })));
    if !buttons.is_empty() {
        blocks.push(json!({ "type": "actions", "elements": buttons }));
    }
    // Slack reads markup in this `text`, so it holds only our own words.
    json!({ "text": format!("Sluicegate: {id} is {}", message.state), "blocks": blocks })
}

pub fn approve_elsewhere(why: &str, id: &str) -> String {
    format!("{why}, so approve it in the console, or with: sluicegate approve {id}")
}

/// A section of these lines, cut to fit.
pub fn note(lines: &[String]) -> Value {
    let mut text = plain(lines);
    text.truncate(text.floor_char_boundary(LONGEST_SECTION));
    section(&text)
}

fn status(message: &ChatMessage, by: Option<String>) -> String {
    let by = by.map(|name| format!(" by {name}")).unwrap_or_default();
    match (message.state, message.execution.as_deref()) {
        (ApprovalState::Pending, _) => "Waiting for approval.".into(),
        (ApprovalState::Approved, _) => format!("Approved{by}. It has not run yet."),
        (ApprovalState::Denied, _) => format!("Denied{by}. It did not run."),
        (ApprovalState::Spent, Some("running")) => format!("Approved{by}. It is running."),
        (ApprovalState::Spent, Some("committed")) => format!("Approved{by}. It ran."),
        (ApprovalState::Spent, Some("failed")) => format!("Approved{by}. It failed."),
        (ApprovalState::Spent, _) => {
            format!("Approved{by}. It was sent, but no outcome came back.")
        }
        // `by` gave the answer, and need not be who took it back.
        (ApprovalState::Revoked, _) => "Revoked. It did not run.".into(),
        (ApprovalState::Expired, _) => "Expired. It did not run.".into(),
        (ApprovalState::Superseded, _) => {
            "Something changed, so the call was decided anew. This request no longer counts.".into()
        }
        (ApprovalState::Delegated, _) => "The question went to the agent's own prompt.".into(),
        (other, _) => format!("It no longer waits: it is {other}."),
    }
}

/// Slack decodes these three entities for display, and no others.
fn plain(lines: &[String]) -> String {
    let lines = Vec::from_iter(lines.iter().map(|line| visible(line)));
    (lines.join("\n").replace('&', "&amp;"))
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}

/// Without `expand`, Slack may fold away the end of what is approved.
fn section(content: &str) -> Value {
    json!({ "type": "section", "text": text(content), "expand": true })
}

fn text(content: &str) -> Value {
    json!({ "type": "plain_text", "text": content, "emoji": false })
}
