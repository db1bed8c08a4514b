//! The config and the state that managed hooks use for this user.
//!
//! Their command is the same for everyone, and a project can set variables. So `init` notes the two paths beside the
//! user's copy of the program, where no agent can write.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use serde::{Deserialize, Serialize};
use sluicegate_monitor::PROGRAM_FOLDER;
use sluicegate_runtime::{Context, files};

pub const NEW_CONFIG: &str = "# Sluicegate's policy. Run `sluicegate check` after you edit it.\nversion = 2\nmode = \"balanced\"\n";

#[derive(Serialize, Deserialize)]
struct Paths {
    config: PathBuf,
    state: PathBuf,
}

pub fn note(home: &Path, context: &Context) -> Result<()> {
    let Context { config, state } = context.clone();
    files::replace(
        &file(home),
        &serde_json::to_string(&Paths { config, state })?,
    )
}

/// The noted paths, or else the default ones.
pub fn find() -> Result<Context> {
    let home = std::env::home_dir().filter(|home| home.is_absolute());
    let home = home.context("cannot find your home folder; set HOME")?;
    let read = match std::fs::read(file(&home)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Paths {
            config: home.join(".config/sluicegate/sluicegate.toml"),
            state: home.join(".local/state/sluicegate"),
        }),
        bytes => {
            (bytes.map_err(anyhow::Error::from)).and_then(|it| Ok(serde_json::from_slice(&it)?))
        }
    };
    let Paths { config, state } = read.with_context(|| {
        format!(
            "cannot read {}; run `sluicegate init`",
            file(&home).display()
        )
    })?;
    Ok(Context { config, state })
}

/// The same, with a first config for a user who has never run `init`.
pub fn open() -> Result<Context> {
    let context = find()?;
    let has_run = std::env::home_dir().is_some_and(|home| file(&home).exists());
    if !has_run && context.config.symlink_metadata().is_err() {
        files::replace(&context.config, NEW_CONFIG)?;
    }
    Ok(context)
}

pub fn are(context: &Context) -> bool {
    find().is_ok_and(|it| it.config == context.config && it.state == context.state)
}

fn file(home: &Path) -> PathBuf {
    home.join(PROGRAM_FOLDER).join("paths.json")
}
