//! An agent with managed hooks and the user's own sends each event to both. Only one may judge it.
//!
//! The managed hook always does, and leaves a mark. The user's stands back only once it has found that mark, since
//! settings on disk do not prove that the agent follows them.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::Value;
use sha2::{Digest, Sha256};
use sluicegate_core::Agent;
use sluicegate_runtime::Context;

use crate::setup::hooks::managed;
use crate::setup::user_files;

/// Most agents start an event's hooks side by side.
const PATIENCE: Duration = Duration::from_secs(3);
const KEPT: Duration = Duration::from_secs(30);
const FOLDER: &str = "managed-events";

/// What is the same in an event for both hooks.
pub enum Sign<'a> {
    Whole(&'a [u8]),
    /// Copilot shows each hook what the one before made of a call. Calls that begin together share this.
    Moment(String),
}

impl<'a> Sign<'a> {
    pub fn of(agent: Agent, input: &'a [u8], fields: &Value) -> Self {
        match agent == Agent::Copilot && fields["timestamp"].is_number() {
            true => Self::Moment(format!("{} {}", fields["sessionId"], fields["timestamp"])),
            false => Self::Whole(input),
        }
    }
}

pub fn mark(context: &Context, event: &Sign) -> Result<()> {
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
pub fn is_taken(context: &Context, agent: Agent, event: &Sign) -> bool {
    if managed::installed(agent.as_str()).is_none() || !user_files::are(context) {
        return false;
    }
    let (mark, start) = (mark_of(context, event), Instant::now());
    while start.elapsed() < PATIENCE {
        let is_found = match event {
            Sign::Whole(_) => fs::remove_file(&mark).is_ok(),
            Sign::Moment(_) => mark.exists(),
        };
        if is_found {
            return true;
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    false
}

fn mark_of(context: &Context, event: &Sign) -> PathBuf {
    let name = hex::encode(Sha256::digest(match event {
        Sign::Whole(bytes) => bytes,
        Sign::Moment(text) => text.as_bytes(),
    }));
    context.state.join(FOLDER).join(name)
}
