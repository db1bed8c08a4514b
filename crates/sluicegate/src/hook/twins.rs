//! An agent with managed hooks and the user's own sends each event to both. Only one may judge it.
//!
//! The managed hook always does, and leaves a mark. The user's stands back only once it has found that mark, since
//! settings on disk do not prove that the agent follows them.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use sha2::{Digest, Sha256};
use sluicegate_core::Agent;
use sluicegate_runtime::Context;

use crate::setup::hooks::managed;
use crate::setup::user_files;

/// Agents start an event's hooks side by side.
const PATIENCE: Duration = Duration::from_secs(3);
const KEPT: Duration = Duration::from_secs(30);
const FOLDER: &str = "managed-events";

pub fn mark(context: &Context, event: &[u8]) -> Result<()> {
    context.make_state_folder()?;
    let folder = context.state.join(FOLDER);
    fs::create_dir_all(&folder)?;
    // Nobody takes the marks of a user who has no hooks.
    for old in folder.read_dir()?.flatten() {
        let made = old.metadata().and_then(|it| it.modified());
        if made.is_ok_and(|made| made.elapsed().is_ok_and(|age| age > KEPT)) {
            fs::remove_file(old.path()).ok();
        }
    }
    Ok(fs::write(mark_of(context, event), "")?)
}

/// Whether the managed hook is judging this very event, by the same config.
pub fn is_taken(context: &Context, agent: Agent, event: &[u8]) -> bool {
    if managed::installed(agent.as_str()).is_none() || !user_files::are(context) {
        return false;
    }
    let (mark, start) = (mark_of(context, event), Instant::now());
    while start.elapsed() < PATIENCE {
        if fs::remove_file(&mark).is_ok() {
            return true;
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    false
}

fn mark_of(context: &Context, event: &[u8]) -> PathBuf {
    let name = hex::encode(Sha256::digest(event));
    context.state.join(FOLDER).join(name)
}
