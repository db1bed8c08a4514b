//! Waits for a person to answer a stopped call, at this terminal or anywhere else.

use std::time::{Duration, Instant};

use anyhow::Result;
use sluicegate_monitor::{ApprovalState, Error, Monitor};
use sluicegate_runtime::user;

use super::report::Report;
use crate::commands::approvals::show;
use crate::terminal::{confirm, say};

const POLL: Duration = Duration::from_millis(100);

/// A call that nobody answers is withdrawn, since no later process could make it.
pub fn is_answered(monitor: &Monitor, id: &str, report: &Report) -> Result<bool> {
    let store = monitor.store();
    let approval = store.approval(id)?;
    report.call_waits(&approval)?;
    if report.is_interactive() {
        show(store, &approval)?;
        let answered = match confirm("Let this call run?")? {
            true => store.approve(id, user(), None),
            false => store.deny(id, user(), None),
        };
        match answered {
            // It was answered elsewhere meanwhile, or is for somebody else to answer.
            Err(error @ (Error::Conflict(_) | Error::Forbidden(_))) => say!("{error}")?,
            answered => answered?,
        }
    }
    let deadline = Instant::now() + monitor.policy().approval_wait();
    loop {
        match store.approval_state(id)? {
            ApprovalState::Approved | ApprovalState::Denied => return Ok(true),
            ApprovalState::Pending if Instant::now() < deadline => std::thread::sleep(POLL),
            ApprovalState::Pending => {
                store.revoke(id, user())?;
                return Ok(false);
            }
            _ => return Ok(false),
        }
    }
}
