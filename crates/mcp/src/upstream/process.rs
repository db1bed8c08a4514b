//! A server as a child process, spoken to over its standard streams.

use std::io;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use tokio::process::{Child, ChildStderr, ChildStdout, Command};
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::group::Group;
use super::{Listener, Program, connection, environment, program};
use crate::json;
use crate::lines::{self, Line, Lines};
use crate::message::Message;
use crate::peer::{Outgoing, Peer};

/// How long a server has to exit once its input is closed, and again once it is told to.
const EXIT_PATIENCE: Duration = Duration::from_millis(700);
/// How long to wait for the remaining output of a server that has exited.
const DRAIN_PATIENCE: Duration = Duration::from_millis(300);
/// A longer log line is left out whole: cutting it could cut a secret, and so defeat masking.
const MAX_LOG_LINE: usize = 64 * 1024;
const LINE_LEFT_OUT: &str = "(a line of more than 64 KiB was left out)";

/// Dropping this ends the server and everything that it started.
pub(crate) struct Process {
    child: Child,
    group: Group,
    peer: Arc<Peer>,
    /// Carries messages in each direction; the end of either is the end of the server.
    streams: JoinSet<()>,
    log: JoinSet<()>,
}

impl Process {
    pub(super) fn spawn(
        spec: &Program,
        peer: &Arc<Peer>,
        outgoing: Outgoing,
        listener: &Arc<dyn Listener>,
    ) -> io::Result<Self> {
        let own_path = (spec.env.iter()).rfind(|(name, _)| name.eq_ignore_ascii_case("PATH"));
        let mut command = Command::new(program::locate(
            spec.command.as_ref(),
            own_path.map(|(_, path)| path.as_ref()),
            spec.cwd.as_deref(),
        ));
        command.args(&spec.args).env_clear();
        command.envs(environment::inherited());
        command.envs(spec.env.iter().cloned());
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        command.stderr(Stdio::piped()).kill_on_drop(true);
        if let Some(cwd) = &spec.cwd {
            command.current_dir(cwd);
        }
        let (group, mut child) = Group::spawn(&mut command)?;
        let pipes = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (Some(stdin), Some(stdout), Some(stderr)) = pipes else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        let (mut streams, mut log) = (JoinSet::new(), JoinSet::new());
        streams.spawn(lines::write_all(outgoing, stdin));
        streams.spawn(read_messages(stdout, peer.clone(), listener.clone()));
        log.spawn(read_log(stderr, listener.clone()));
        Ok(Self {
            child,
            group,
            peer: peer.clone(),
            streams,
            log,
        })
    }

    /// Waits until the server is of no more use, and fails the requests that it left open.
    pub async fn ended(&mut self) {
        // A grandchild can hold the pipes open, so their end is not the only sign.
        tokio::select! {
            _ = self.child.wait() => {}
            _ = self.streams.join_next() => {}
        }
        self.peer.hang_up();
        timeout(DRAIN_PATIENCE, drain(&mut self.streams)).await.ok();
        self.peer.fell_silent();
    }

    /// Closes the server's input, then sends its process group SIGTERM, and then SIGKILL.
    pub async fn stop(mut self) {
        self.peer.hang_up();
        timeout(EXIT_PATIENCE, self.child.wait()).await.ok();
        self.group.terminate();
        timeout(EXIT_PATIENCE, drain(&mut self.log)).await.ok();
        self.group.kill().await;
        self.child.kill().await.ok();
        self.peer.fell_silent();
    }
}

async fn drain(tasks: &mut JoinSet<()>) {
    while tasks.join_next().await.is_some() {}
}

async fn read_messages(stdout: ChildStdout, server: Arc<Peer>, listener: Arc<dyn Listener>) {
    let mut lines = Lines::new(stdout, json::MAX_BYTES);
    while let Some(line) = lines.next().await {
        let Line::Whole(bytes) = line else {
            if !connection::receive(&server, &*listener, line.into_message(), None) {
                listener.printed(LINE_LEFT_OUT);
            }
            continue;
        };
        // The lossy reading is several times slower, even of valid text.
        let text = String::from_utf8(bytes)
            .unwrap_or_else(|broken| String::from_utf8_lossy(broken.as_bytes()).into_owned());
        if !connection::receive(&server, &*listener, Message::read(text.as_bytes()), None) {
            let fits = text.len() <= MAX_LOG_LINE;
            listener.printed(if fits { text.trim_end() } else { LINE_LEFT_OUT });
        }
    }
    server.fell_silent();
}

async fn read_log(stderr: ChildStderr, listener: Arc<dyn Listener>) {
    let mut lines = Lines::new(stderr, MAX_LOG_LINE);
    while let Some(line) = lines.next().await {
        match line {
            Line::Whole(bytes) => listener.printed(String::from_utf8_lossy(&bytes).trim_end()),
            Line::TooLong(_) => listener.printed(LINE_LEFT_OUT),
        }
    }
}
