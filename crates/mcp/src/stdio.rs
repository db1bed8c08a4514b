//! The gateway's endpoint on standard input and output.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::timeout;

use crate::gateway::guard::Guard;
use crate::gateway::{Client, Gateway, ServerEntry};
use crate::json;
use crate::lines::{self, Lines};
use crate::peer::Peer;

/// How long open requests have to answer once standard input has ended.
const DRAIN_PATIENCE: Duration = Duration::from_secs(10);
/// How long the client has to read our remaining output.
const FLUSH_PATIENCE: Duration = Duration::from_secs(5);

type Input = Box<dyn AsyncRead + Send + Unpin>;
type Output = Box<dyn AsyncWrite + Send + Unpin>;

/// Serves one client until its input ends or a signal says to stop, then stops every server.
pub fn serve_stdio(servers: Vec<ServerEntry>, guard: Arc<dyn Guard>) -> io::Result<()> {
    // One thread: a call then passes from pipe to pipe without waking another.
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_all().build()?;
    let served = runtime.block_on(serve(servers, guard));
    // A blocking read of a terminal cannot be interrupted, so it must not be waited for.
    runtime.shutdown_background();
    served
}

async fn serve(servers: Vec<ServerEntry>, guard: Arc<dyn Guard>) -> io::Result<()> {
    let told_to_stop = platform::told_to_stop()?;
    let (client, outgoing) = Peer::new();
    let gateway = Gateway::new(servers, guard)?;
    let sole = gateway.join(Client::sole(Arc::clone(&client)));
    let input = platform::input().unwrap_or_else(|| Box::new(tokio::io::stdin()));
    let output = platform::output().unwrap_or_else(|| Box::new(tokio::io::stdout()));
    let mut writing = tokio::spawn(lines::write_all(outgoing, output));
    let reading = async {
        let mut lines = Lines::new(input, json::MAX_BYTES);
        while let Some(line) = lines.next().await {
            gateway.receive(&sole, line.into_message());
            // One read can bring many requests; let each start before the next is taken.
            tokio::task::consume_budget().await;
        }
        timeout(DRAIN_PATIENCE, gateway.drain()).await.ok();
    };
    let client_reads = tokio::select! {
        () = reading => true,
        () = told_to_stop => true,
        _ = &mut writing => false,
    };
    gateway.stop().await;
    if client_reads {
        client.hang_up();
        timeout(FLUSH_PATIENCE, writing).await.ok();
    }
    Ok(())
}

/// Tokio's own standard streams go through a thread pool. Pipes, and the socket pairs that Node
/// gives its children, can be polled directly.
#[cfg(unix)]
mod platform {
    use std::fs::File;
    use std::io;
    use std::os::fd::{AsFd, OwnedFd};
    use std::os::unix::fs::FileTypeExt;

    use tokio::net::UnixStream;
    use tokio::net::unix::pipe;
    use tokio::signal::unix::{SignalKind, signal};

    use super::{Input, Output};

    pub fn input() -> Option<Input> {
        match pipe::Receiver::from_owned_fd(copy(io::stdin())?) {
            Ok(pipe) => Some(Box::new(pipe)),
            Err(_) => Some(Box::new(socket(io::stdin())?)),
        }
    }

    pub fn output() -> Option<Output> {
        match pipe::Sender::from_owned_fd(copy(io::stdout())?) {
            Ok(pipe) => Some(Box::new(pipe)),
            Err(_) => Some(Box::new(socket(io::stdout())?)),
        }
    }

    fn copy(stream: impl AsFd) -> Option<OwnedFd> {
        stream.as_fd().try_clone_to_owned().ok()
    }

    fn socket(stream: impl AsFd) -> Option<UnixStream> {
        let file = File::from(copy(stream)?);
        if !file.metadata().ok()?.file_type().is_socket() {
            return None;
        }
        let socket = std::os::unix::net::UnixStream::from(OwnedFd::from(file));
        socket.set_nonblocking(true).ok()?;
        UnixStream::from_std(socket).ok()
    }

    pub fn told_to_stop() -> io::Result<impl Future<Output = ()>> {
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut hang_up = signal(SignalKind::hangup())?;
        Ok(async move {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
                _ = hang_up.recv() => {}
            }
        })
    }
}

#[cfg(not(unix))]
mod platform {
    use super::{Input, Output};

    pub fn input() -> Option<Input> {
        None
    }

    pub fn output() -> Option<Output> {
        None
    }

    pub fn told_to_stop() -> std::io::Result<impl Future<Output = ()>> {
        let mut interrupt = tokio::signal::windows::ctrl_c()?;
        Ok(async move {
            interrupt.recv().await;
        })
    }
}
