//! The outside half of a run: starts the supervisor, and serves the proxy until it reports the end.

mod broker;
mod bwrap;
mod channel;
mod defaults;
mod environment;
mod guard;
mod landlock;
mod layout;
pub(crate) mod proxy;
mod seccomp;
mod settings;
mod supervisor;
mod tree;

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use rustix::io::{FdFlags, fcntl_setfd};

use self::channel::{Channel, Event, Plan};
use self::environment::Environment;
use self::layout::Layout;
use self::proxy::Proxy;
use crate::{Backend, Error, Finished, Gate, Profile};

pub use supervisor::supervise_if_asked;

/// With an empty `command`, sets everything up and runs nothing.
pub fn run(
    backend: Backend,
    profile: &Profile,
    command: &[OsString],
    gate: Option<&Arc<dyn Gate>>,
) -> Result<Finished, Error> {
    let layout = Layout::new(profile, backend, command.first())?;
    let (channel, theirs) = Channel::pair()?;
    let mut supervisor = start_supervisor(backend, profile, &layout, theirs)?;

    // The rest is worked out while the supervisor starts.
    let ending = (|| {
        let gate = gate.filter(|_| !profile.network.is_closed());
        let proxy = gate
            .map(|gate| Proxy::new(&profile.network, &layout, Arc::clone(gate)))
            .transpose()?;
        let plan = Plan {
            backend,
            command: command.to_vec(),
            environment: Environment::new(profile, &layout, proxy.as_deref()),
            executables: profile.executables.clone(),
            limits: profile.limits,
            proxied_ports: proxy.as_deref().map(Proxy::loopback_ports),
            layout,
        };
        Ok::<_, Error>(
            channel
                .send_plan(&plan)?
                .then(|| serve(&channel, proxy.as_ref()))
                .flatten(),
        )
    })();
    drop(channel);
    supervisor.wait()?;
    ending?.unwrap_or_else(|| Err(never_started(backend, supervisor)))
}

/// Returns `None` if the supervisor went away before it took the plan.
fn serve(channel: &Channel, proxy: Option<&Arc<Proxy>>) -> Option<Result<Finished, Error>> {
    let mut started = false;
    loop {
        match (channel.receive(), proxy) {
            (Ok((Event::Started, _)), _) => started = true,
            (Ok((Event::Connection, Some(socket))), Some(proxy)) => proxy.accept(socket.into()),
            (Ok((Event::Connection, _)), _) => {}
            (Ok((Event::Ended(ending), _)), _) => {
                if let Some(proxy) = proxy {
                    proxy.drain();
                }
                return Some(ending);
            }
            (Err(_), _) => {
                return started.then(|| Err(Error::Failed("its supervisor was killed".into())));
            }
        }
    }
}

#[allow(unsafe_code)]
fn start_supervisor(
    backend: Backend,
    profile: &Profile,
    layout: &Layout,
    channel: Channel,
) -> Result<Child, Error> {
    // Started by descriptor, so that the executable need not be visible inside.
    let executable = File::open("/proc/self/exe")?;
    let path = format!("/proc/self/fd/{}", executable.as_raw_fd());
    let mut command = match backend {
        Backend::Bubblewrap => {
            let mut bwrap = bwrap::command(layout, profile.limits.memory)?;
            bwrap.arg(path);
            bwrap
        }
        Backend::Landlock => Command::new(path),
    };
    command
        .arg(supervisor::FLAG)
        .arg(channel.0.as_raw_fd().to_string());
    command.env_clear().current_dir("/").stderr(Stdio::piped());
    // SAFETY: the closure makes only system calls, which are safe between fork and exec.
    unsafe {
        command.pre_exec(move || {
            // In a session of its own, the tree cannot signal the caller's process group or type into its terminal.
            rustix::process::setsid()?;
            fcntl_setfd(&executable, FdFlags::empty())?;
            Ok(fcntl_setfd(&channel.0, FdFlags::empty())?)
        });
    }
    command
        .spawn()
        .map_err(|error| Error::Unavailable(format!("{backend} cannot start: {error}")))
}

fn never_started(backend: Backend, supervisor: Child) -> Error {
    let mut said = String::new();
    if let Some(Err(error)) = supervisor
        .stderr
        .map(|mut stderr| stderr.read_to_string(&mut said))
    {
        return error.into();
    }
    Error::Unavailable(format!("{backend} cannot start: {}", said.trim()))
}

fn random_hex() -> io::Result<String> {
    let mut bytes = [0; 12];
    getrandom::fill(&mut bytes).map_err(io::Error::other)?;
    Ok(hex::encode(bytes))
}
