//! The outside half of a run: joins the session, starts the supervisor, and serves it until it reports the end.

mod broker;
mod bwrap;
mod keeper;
mod landlock;
mod launch;
pub(crate) mod plan;
mod seccomp;
mod server;
mod session;
mod supervisor;
pub(crate) mod system;

use std::env::ArgsOs;
use std::ffi::OsString;
use std::io;
use std::iter::Skip;
use std::os::fd::AsFd;
use std::sync::Arc;

use self::plan::helper;
use self::plan::messages::{Order, Plan};
use self::server::Server;
use self::system::channel::Channel;
use crate::environment::{Environment, WaysOut};
use crate::layout::Layout;
use crate::layout::lent::Placeholders;
use crate::platform::system::{PROXY, SUPERVISOR_FLAG};
use crate::proxy::Proxy;
use crate::{Backend, Error, Finished, Gate, Holds, Profile};

pub use self::seccomp::forbid_datagram_pairs;
pub use self::session::end_processes;
pub use self::system::machine::{is_open_for_writing, is_sessions_port, listeners};

pub const BACKENDS: &[Backend] = &[Backend::Bubblewrap, Backend::Landlock, Backend::Runtime];

/// Plays the part that `flag` names, if it is one of this back end's.
pub fn play(flag: &str, args: Skip<ArgsOs>) -> Option<io::Result<u8>> {
    Some(match flag {
        SUPERVISOR_FLAG => supervisor::main(args).map(|()| 0),
        keeper::FLAG => keeper::Keeper::main(args).map(|()| 0),
        helper::FLAG => helper::main(args),
        _ => return None,
    })
}

/// With an empty `command`, sets everything up and runs nothing.
pub fn run(
    backend: Backend,
    profile: &Profile,
    command: &[OsString],
    gate: Option<&Arc<dyn Gate>>,
) -> Result<Finished, Error> {
    // Until the supervisor is ready, no other command may move the paths that are being mounted or written.
    let session = profile.session.as_ref();
    let open_lock = || {
        session
            .map(|session| Holds::open(&session.holds))
            .transpose()
    };
    let lock = open_lock()?;
    lock.iter().try_for_each(|lock| lock.0.lock())?;

    let placeholders = Placeholders::make(&profile.lent)?;
    let mut layout = Layout::new(profile, backend, command.first())?;
    let folders = profile.lent.iter().filter(|lent| lent.path.is_dir());
    layout.lent = folders
        .map(|lent| (lent.path.clone(), placeholders.has(&lent.path)))
        .collect();
    let mut joined = session
        .map(|session| session::join(session, profile, &layout, backend))
        .transpose()?;
    let (mut bwrap, mut _mount_points) = (None, None);
    if backend == Backend::Bubblewrap {
        let namespaces = joined.as_mut().and_then(|joined| joined.namespaces.take());
        let (command, points) = bwrap::command(
            &bwrap::program(&layout)?,
            &layout,
            profile.limits.memory,
            namespaces.map(|it| (it, session.is_some_and(|session| session.is_private))),
        )?;
        _mount_points = session
            .map(|session| session::note_mount_points(session, &points))
            .transpose()?;
        bwrap = Some(command);
    }
    let name = session.and_then(|session| session.folder.file_name()?.to_str());
    let (channel, mut supervisor) = launch::supervisor(backend, bwrap, name)?;

    // The rest is worked out while the supervisor starts.
    let ending = (|| {
        let proxy = (gate.filter(|_| !profile.network.is_closed()))
            .map(|gate| Proxy::new(&profile.network, &layout, Arc::clone(gate)))
            .transpose()?;
        let ways_out = WaysOut {
            proxy: format!("http://{PROXY}"),
            has_loopback: true,
            helper: (Vec::new(), helper::FLAG),
        };
        let plan = Plan {
            backend,
            command: command.to_vec(),
            environment: Environment::new(profile, &layout, proxy.as_deref(), &ways_out)?,
            executables: profile.executables.clone(),
            limits: profile.limits,
            proxied_ports: proxy.as_deref().map(Proxy::loopback_ports),
            open_ports: profile.network.open_ports.clone(),
            served_ports: profile.network.served_ports.clone(),
            is_in_session: session.is_some(),
            layout: layout.clone(),
        };
        let (questions, theirs) = Channel::pair()?;
        let (stdin, stdout, stderr, holds) =
            (io::stdin(), io::stdout(), io::stderr(), open_lock()?);
        let mut fds = vec![
            stdin.as_fd(),
            stdout.as_fd(),
            stderr.as_fd(),
            theirs.0.as_fd(),
        ];
        fds.extend(holds.as_ref().map(|holds| holds.0.as_fd()));
        fds.extend(joined.as_ref().map(|joined| joined.facts.as_fd()));
        if channel.send(&Order::Run(Box::new(plan)), &fds).is_err() {
            return Ok(None);
        }
        drop((theirs, holds));
        let server = Server {
            layout: Arc::new(layout),
            gate,
            proxy,
            network: &profile.network,
            session: name.zip(joined.as_ref().map(|joined| &joined.keeper)),
        };
        Ok::<_, Error>(server.serve(&channel, &questions, lock))
    })();
    drop(channel);
    match ending {
        Ok(None) => Err(launch::never_started(backend, supervisor)),
        // The command's processes are gone. Taking down its mounts takes milliseconds, and changes nothing for the caller.
        Ok(Some(Ok(finished))) if session.is_some() => Ok(finished),
        Ok(Some(ending)) => supervisor.wait().map_err(Error::from).and(ending),
        Err(error) => supervisor.wait().map_err(Error::from).and(Err(error)),
    }
}
