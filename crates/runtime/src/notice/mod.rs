//! Tells people that a call waits for approval. A separate process sends each notice, so that no
//! call waits for it and it outlives a short-lived hook.

pub mod desktop;
mod webhook;

use std::io::{Read, Write};
use std::process::{Command, ExitCode, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::{Context as _, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sluicegate_monitor::{ApprovalState, Card, Monitor, Store};

use self::webhook::Webhook;
use crate::context::Context;

/// How many senders may run at once, which matters when the receiver is slow.
const MOST_UNDER_WAY: usize = 64;
static UNDER_WAY: AtomicUsize = AtomicUsize::new(0);

/// Holds the webhook's secret, so it goes to the sender by pipe and not on its command line.
#[derive(Serialize, Deserialize)]
struct Notice {
    decision_id: String,
    desktop: Option<String>,
    webhook: Option<Webhook>,
}

/// Announces a waiting call, once however often it is repeated. A failure becomes an alert in the
/// audit log, and never reaches the call.
pub fn waiting(context: &Context, monitor: &Monitor, card: &Card) {
    let policy = monitor.policy();
    let webhook = policy.notices().webhook(policy.host());
    let is_shown = policy.notices().notifies_desktop && desktop::is_present();
    let (store, id) = (monitor.store(), &card.decision_id);
    if (webhook.is_none() && !is_shown) || !store.claim_announcement(id).unwrap_or(true) {
        return;
    }
    let is_delegated = store
        .approval_state(id)
        .is_ok_and(|state| state == ApprovalState::Delegated);
    let has_webhook = webhook.is_some();
    let alert = |cause: String| drop(store.note_unannounced(id, &cause));
    let webhook = webhook.and_then(|filled| filled.map_err(|error| alert(error.to_string())).ok());
    let next = match is_delegated {
        true => "Answer in your agent.".to_owned(),
        false => format!("Review it in the console, or with: sluicegate approve {id}"),
    };
    let data = json!({
        "decision_id": id,
        "tenant": card.tenant,
        "user": card.subject,
        "action": card.action,
        "risk": card.risk,
        "reason_code": card.reason_code,
        "expires_at": card.expires_at,
        "asked_in": if is_delegated { "agent" } else { "inbox" },
        "url": link(store, id),
    });
    let notice = Notice {
        decision_id: id.clone(),
        desktop: is_shown.then(|| {
            format!(
                "The call to {:.80} waits ({} risk). {next}",
                card.action, card.risk
            )
        }),
        webhook: webhook.map(|(url, secret)| Webhook::new(url, secret, data)),
    };
    if let (Err(error), true) = (send_off(context, &notice), has_webhook) {
        alert(format!("{error:#}"));
    }
}

/// The address of a call's card in the console, if a server has had one. It signs nobody in.
pub fn link(store: &Store, id: &str) -> Option<String> {
    Some(format!("{}/#inbox/{id}", store.console_address().ok()??))
}

fn send_off(context: &Context, notice: &Notice) -> Result<()> {
    let counted = scopeguard::guard(UNDER_WAY.fetch_add(1, Relaxed), |_| {
        UNDER_WAY.fetch_sub(1, Relaxed);
    });
    ensure!(
        *counted < MOST_UNDER_WAY,
        "{MOST_UNDER_WAY} earlier notices are still on their way"
    );
    let mut command = Command::new(std::env::current_exe()?);
    command.arg("--config").arg(&context.config).arg("announce");
    command.env("SLUICEGATE_STATE", &context.state);
    let mut child = detached(&mut command)
        .stdin(Stdio::piped())
        .spawn()
        .context("cannot start the sender")?;
    let written = child
        .stdin
        .take()
        .context("it has no input")?
        .write_all(&serde_json::to_vec(notice)?);
    std::thread::Builder::new().spawn(move || drop((child.wait(), counted)))?;
    Ok(written?)
}

/// Gives the child its own process group and none of our pipes. A client waits for those pipes to
/// close, may show their content to the model, and kills our group when it is done.
pub fn detached(command: &mut Command) -> &mut Command {
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, 0);
    command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
}

/// The process that [`waiting`] starts.
pub fn announce(context: &Context) -> Result<ExitCode> {
    let mut input = Vec::new();
    std::io::stdin().read_to_end(&mut input)?;
    let notice: Notice = serde_json::from_slice(&input)?;
    if let Some(text) = &notice.desktop {
        // Not every desktop has a notifier, and the webhook does not depend on one.
        desktop::notify(text).ok();
    }
    if let Some(Err(error)) = notice
        .webhook
        .map(|webhook| webhook.send(&notice.decision_id))
    {
        context
            .store()?
            .note_unannounced(&notice.decision_id, &format!("{error:#}"))?;
    }
    Ok(ExitCode::SUCCESS)
}
