//! The inside half of a run: starts the command with its own variables, and ends what it leaves behind.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpListener};
use std::os::unix::process::ExitStatusExt;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{env, io, thread};

use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use url::Url;

use super::link::{Link, Opening, Plan, Report};
use super::{KILLED, strays};
use crate::{Error, relay};

pub const FLAG: &str = "--runtime-supervisor";
/// The variable that holds the run's password.
pub const PASSWORD: &str = "SLUICEGATE_PASSWORD";
/// How long a cancelled command has to clear up.
const GRACE: Duration = Duration::from_secs(1);
/// How long the last processes of a pipeline have to finish, before they count as left behind.
const STRAGGLING: Duration = Duration::from_millis(200);
const HEARTBEAT: Duration = Duration::from_secs(1);

pub fn main() -> io::Result<()> {
    #[cfg(target_os = "linux")]
    shed_capabilities()?;
    #[cfg(all(
        target_os = "linux",
        any(target_arch = "x86_64", target_arch = "aarch64")
    ))]
    crate::platform::forbid_datagram_pairs()?;
    // The runtime names the port that leads to the caller: the caller's own on macOS, and a relay's on Linux.
    let port = env::var("http_proxy")
        .ok()
        .and_then(|url| Url::parse(&url).ok()?.port());
    let (port, password) = port
        .zip(env::var(PASSWORD).ok())
        .ok_or(io::ErrorKind::InvalidInput)?;
    let link = Arc::new(Link::open(port, &password, &Opening::Supervisor(port))?);
    let (plan, _) = link.receive::<Plan>()?;
    let own_link = Arc::clone(&link);
    thread::Builder::new().spawn(move || {
        while own_link.send(&Report::Alive, &[]).is_ok() {
            thread::sleep(HEARTBEAT);
        }
    })?;
    for &own in &plan.ports {
        lead_out(own, port, &password);
    }
    let (ended, answered) = std::sync::mpsc::channel::<()>();
    let ending = run(&plan, &link, ended);
    link.send(&Report::Ended(ending), &[])?;
    // The relay ends with this process, so wait until the caller has the report.
    match answered.recv() {
        Ok(()) => Ok(()),
        Err(_) => link.receive::<()>().map(drop),
    }
}

/// If the command starts, `told` gets a message once the caller has said to end, or has gone.
fn run(plan: &Plan, link: &Arc<Link>, told: std::sync::mpsc::Sender<()>) -> Result<u8, Error> {
    plan.environment.write_home_files(&plan.layout)?;
    env::set_current_dir(&plan.layout.cwd)?;
    let Some((program, args)) = plan.command.split_first() else {
        return Ok(0);
    };
    let before = strays::find(&plan.layout);
    let spawned = plan.environment.command(program, args).spawn();
    let mut child = spawned.map_err(|error| Error::cannot_run(program, &error))?;
    let (group, own_link) = (Pid::from_child(&child), Arc::clone(link));
    thread::Builder::new().spawn(move || {
        own_link.receive::<()>().ok();
        if kill_process_group(group, Signal::TERM).is_ok() && outlasts(group, GRACE) {
            kill_process_group(group, Signal::KILL).ok();
        }
        told.send(())
    })?;
    let status = child.wait()?;
    if outlasts(group, STRAGGLING) {
        link.send(&Report::Background, &[])?;
    }
    for report in strays::since(&before, &plan.layout) {
        link.send(&report, &[])?;
    }
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    Ok(code.map_or(KILLED, |code| code as u8))
}

/// Under root, the runtime leaves its command every capability in its own namespace.
#[cfg(target_os = "linux")]
fn shed_capabilities() -> io::Result<()> {
    use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities, set_no_new_privs};
    let none = CapabilitySet::empty();
    set_no_new_privs(true)?;
    Ok(set_capabilities(
        None,
        CapabilitySets {
            effective: none,
            permitted: none,
            inheritable: none,
        },
    )?)
}

fn outlasts(group: Pid, time: Duration) -> bool {
    let started = Instant::now();
    while test_kill_process_group(group).is_ok() {
        if started.elapsed() > time {
            return true;
        }
        thread::sleep(Duration::from_millis(5));
    }
    false
}

/// Passes each connection to `own`, a port of the sandbox's loopback, on to the caller.
fn lead_out(own: u16, port: u16, password: &str) {
    let addresses: [IpAddr; 2] = [Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
    for listener in addresses
        .into_iter()
        .flat_map(|ip| TcpListener::bind((ip, own)))
    {
        let password = password.to_owned();
        let accept = move || {
            for client in listener.incoming().map_while(Result::ok) {
                let link = Link::open(port, &password, &Opening::Port(own));
                thread::Builder::new()
                    .spawn(move || relay::splice(&client, &link?.stream))
                    .ok();
            }
        };
        thread::Builder::new().spawn(accept).ok();
    }
}
