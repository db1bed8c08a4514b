//! Runs the user's agent command, and leaves nothing of it running.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use serde::Serialize;
use sluicegate_mcp::{ProcessGroup, locate_program};
use sluicegate_runtime::Context;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;
use tokio::time::timeout;

const MOST_KEPT: usize = 16 << 20;
/// How long what the command started has to end and close its output.
const GRACE: Duration = Duration::from_secs(2);

#[derive(Serialize)]
pub struct Run {
    /// `None` if a signal ended it.
    pub exit_code: Option<i32>,
    pub timed_out: bool,
    /// Its standard error, then its standard output.
    pub output: String,
    /// Whether some output went unread, in which a marker could have been.
    #[serde(skip)]
    pub is_cut: bool,
}

/// The first bytes of a stream, which may be endless.
#[derive(Default)]
pub struct Kept(Vec<u8>);

impl Kept {
    pub fn push(&mut self, bytes: &[u8]) {
        self.0.extend(bytes.iter().take(MOST_KEPT - self.0.len()));
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.0).into_owned()
    }

    async fn read(&mut self, stream: Option<impl AsyncRead + Unpin>) {
        let Some(mut stream) = stream else { return };
        let mut chunk = [0; 8192];
        while let Ok(length @ 1..) = stream.read(&mut chunk).await {
            self.push(&chunk[..length]);
        }
    }
}

pub async fn run(
    words: &[String],
    folder: &Path,
    context: &Context,
    limit: Duration,
) -> Result<Run> {
    let (name, arguments) = words.split_first().context("no command was given")?;
    let mut program = PathBuf::from(name);
    if program.components().count() > 1 {
        program = std::path::absolute(program)?;
    }
    let mut command = Command::new(locate_program(program.as_os_str(), None, None));
    command
        .args(arguments)
        .current_dir(folder)
        .env("PWD", folder);
    // The state's path is absolute since the command runs elsewhere, and no approval page may open.
    command.env("SLUICEGATE_STATE", &context.state);
    command.env("SLUICEGATE_HEADLESS", "1");
    command.stdin(Stdio::null()).stdout(Stdio::piped());
    command.stderr(Stdio::piped()).kill_on_drop(true);
    let (group, mut child) = ProcessGroup::spawn(&mut command).map_err(|error| {
        anyhow::anyhow!("cannot start `{name}`: {error}\nhint: give a program on PATH, or its path")
    })?;

    let (mut said, mut logged) = (Kept::default(), Kept::default());
    let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
    let reading = async { tokio::join!(said.read(stdout), logged.read(stderr)) };
    let mut reading = Box::pin(reading);
    let mut is_read = false;
    let mut waiting = Box::pin(timeout(limit, child.wait()));
    let ending = loop {
        tokio::select! {
            ending = &mut waiting => break Some(ending),
            _ = &mut reading, if !is_read => is_read = true,
            Ok(()) = tokio::signal::ctrl_c() => break None,
        }
    };
    group.terminate();
    if !is_read {
        timeout(GRACE, &mut reading).await.ok();
    }
    group.kill().await;
    drop(reading);
    let Some(ending) = ending else {
        bail!("interrupted; the command was ended");
    };
    let status = ending.ok().transpose()?;
    Ok(Run {
        exit_code: status.and_then(|status| status.code()),
        timed_out: status.is_none(),
        output: logged.text() + &said.text(),
        is_cut: said.0.len().max(logged.0.len()) == MOST_KEPT,
    })
}
