//! What an approver reads, the same in the terminal, the console and a client's prompt.

use sluicegate_core::{Effect, JudgedTarget, Origin};
use sluicegate_monitor::{Approval, Card};

pub const UNVOUCHED: &str = "NOT from you, your config or your own records";

/// Empty for the default tenant, so that users with only one never see the word.
pub fn in_tenant(tenant: &str) -> String {
    match tenant {
        "default" | "" => String::new(),
        tenant => format!(" in {tenant}"),
    }
}

pub fn origin(target: &JudgedTarget) -> String {
    let source = target.source.as_deref().unwrap_or_default();
    match target.origin {
        Origin::User => "in your request".into(),
        Origin::Named => format!("a record from {source} that your request names"),
        Origin::Known if !source.is_empty() => format!("on a site that approval {source} allowed"),
        Origin::Known => "known in the config, or listed documentation".into(),
        Origin::Folder => "in a folder that your request names".into(),
        Origin::Root => "in the project, or under the server's roots".into(),
        Origin::Own => format!("in your own records, from {source}"),
        Origin::Endorsed => "a hidden value that was endorsed".into(),
        Origin::Seen => format!("a link that {source} returned"),
        Origin::Unvouched => UNVOUCHED.into(),
    }
}

pub fn undo(approval: &Approval) -> String {
    let Card {
        undo, decision_id, ..
    } = &approval.card;
    match undo {
        Some(tool) => {
            format!("`sluicegate undo {decision_id}` compensates for it by calling {tool}")
        }
        None => permanence(approval.effects.as_deref()).to_owned(),
    }
}

fn permanence(effects: Option<&[Effect]>) -> &'static str {
    let Some(effects) = effects else {
        return "unknown: nobody has described this tool";
    };
    let has = |effect| effects.contains(&effect);
    if has(Effect::Irreversible) {
        "it cannot be undone"
    } else if has(Effect::Send) || has(Effect::Fetch) {
        "what leaves cannot be taken back"
    } else if has(Effect::Execute) {
        "unknown: it runs code"
    } else if effects == [Effect::Read] {
        "it only reads"
    } else {
        "it changes your own things, which can be changed back"
    }
}

/// The target, and where it really leads if it is a path through a link.
pub fn value(target: &JudgedTarget) -> String {
    match target.leads_to.as_ref().filter(|_| target.kind == "path") {
        Some(real) => format!("{} (which leads to {real})", target.summary),
        None => target.summary.clone(),
    }
}
