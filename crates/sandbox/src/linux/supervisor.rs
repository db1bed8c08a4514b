//! The inside half of a run: sheds every privilege, starts the command, brokers for it and clears up.

use std::env::ArgsOs;
use std::ffi::OsStr;
use std::fs::{self, DirBuilder};
use std::iter::Skip;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::{env, io, thread};

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::{
    self as sys, DumpableBehavior, PidfdFlags, PidfdGetfdFlags, Resource, Rlimit,
};
use rustix::stdio::{dup2_stderr, dup2_stdin, dup2_stdout};
use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities, set_no_new_privs};

use super::broker::{self, Broker, Outside};
use super::landlock;
use super::plan::messages::{Event, Order, Plan};
use super::seccomp::Filter;
use super::system::channel::Channel;
use super::system::namespaces::Namespaces;
use super::system::tree;
use super::system::tree::Tree;
use crate::detach::close_streams;
use crate::layout::is_executable;
use crate::scratch::remove_tree;
use crate::{Backend, Error, Finished};

pub fn main(mut args: Skip<ArgsOs>) -> io::Result<()> {
    let number = args.next().and_then(|number| number.to_str()?.parse().ok());
    let channel = inherit(number.ok_or(io::ErrorKind::InvalidInput)?)?;
    match channel.receive()? {
        (Order::Run(plan), fds) => supervise(Box::leak(plan), fds, &channel),
        (Order::Hold, _) => hold(&channel),
    }
}

/// Takes over the channel, and closes every other descriptor but the standard three.
#[allow(unsafe_code)]
fn inherit(number: RawFd) -> io::Result<Arc<Channel>> {
    fs::read_link(format!("/proc/self/fd/{number}"))?;
    // SAFETY: the descriptor is open, and this early in `main` nothing else owns it.
    let channel = unsafe { OwnedFd::from_raw_fd(number) };
    fcntl_setfd(&channel, FdFlags::CLOEXEC)?;
    close_all_but(number)?;
    Ok(Arc::new(Channel(channel)))
}

/// Closes every descriptor except `number` and the standard three. Call it first thing in `main`.
#[allow(unsafe_code)]
pub fn close_all_but(number: RawFd) -> io::Result<()> {
    for (first, last) in [(3, number - 1), (number + 1, RawFd::MAX)] {
        // SAFETY: nothing owns the descriptors that this closes yet.
        if first <= last && unsafe { libc::syscall(libc::SYS_close_range, first, last, 0) } != 0 {
            return Err(io::Error::last_os_error());
        }
    }
    Ok(())
}

/// Acts as process 1 of a session's PID namespace until the keeper goes. Its exit then kills every other process there.
#[allow(unsafe_code)]
fn hold(channel: &Channel) -> io::Result<()> {
    let namespaces = Namespaces::own()?;
    shed_privileges()?;
    // SAFETY: this installs no handler. It has the kernel reap orphans.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_IGN) };
    channel.send(&(), &namespaces.iter().map(AsFd::as_fd).collect::<Vec<_>>())?;
    channel.receive::<()>().map(drop)
}

fn supervise(plan: &'static Plan, fds: Vec<OwnedFd>, channel: &Arc<Channel>) -> io::Result<()> {
    let mut fds = fds.into_iter();
    let mut next = || fds.next().ok_or(io::ErrorKind::InvalidData);
    dup2_stdin(next()?)?;
    dup2_stdout(next()?)?;
    dup2_stderr(next()?)?;
    let outside = Outside::new(
        Arc::clone(channel),
        Channel(next()?),
        next().ok(),
        next().ok(),
    );
    let own = sys::pidfd_open(sys::getpid(), PidfdFlags::empty()).ok();
    channel.send(&Event::Started, own.as_ref().map(AsFd::as_fd).as_slice())?;
    let scratch = &plan.layout.scratch;
    let ending = shed_privileges().map_err(Error::from).and_then(|()| {
        check_reach()?;
        scratch
            .iter()
            .try_for_each(|scratch| DirBuilder::new().mode(0o700).create(scratch))?;
        let ending = run(plan, channel, outside);
        scratch
            .iter()
            .try_for_each(|scratch| remove_tree(scratch))?;
        ending
    });
    // An agent waits for the end of the streams, and need not wait for the rest.
    close_streams().ok();
    let sent = channel.send(&Event::Ended(ending), &[]);
    fs::remove_dir_all(&plan.layout.own).ok();
    sent
}

fn shed_privileges() -> io::Result<()> {
    // The command may not read or write this process's memory, or take its descriptors.
    sys::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    sys::set_child_subreaper(Some(sys::getpid()))?;
    // A core file would be written without the broker.
    sys::setrlimit(
        Resource::Core,
        Rlimit {
            current: Some(0),
            maximum: Some(0),
        },
    )?;
    // With no new privileges, even root does not get its capabilities back on exec.
    set_no_new_privs(true)?;
    Ok(set_capabilities(
        None,
        CapabilitySets {
            effective: CapabilitySet::empty(),
            permitted: CapabilitySet::empty(),
            inheritable: CapabilitySet::empty(),
        },
    )?)
}

/// Checks that the kernel will let the supervisor see into the command's processes.
fn check_reach() -> Result<(), Error> {
    let lacking = |what: &str| Err(Error::Unavailable(format!("the sandbox needs {what}")));
    let own = sys::pidfd_open(sys::getpid(), PidfdFlags::empty());
    if own
        .and_then(|own| sys::pidfd_getfd(&own, own.as_raw_fd(), PidfdGetfdFlags::empty()))
        .is_err()
    {
        return lacking(
            "the pidfd_getfd system call (in a container, add the SYS_PTRACE capability)",
        );
    }
    if fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope")
        .is_ok_and(|scope| scope.trim() > "1")
    {
        return lacking("kernel.yama.ptrace_scope to be 0 or 1");
    }
    if !Path::new("/proc/thread-self/children").exists() {
        return lacking("a kernel built with CONFIG_PROC_CHILDREN");
    }
    Ok(())
}

fn run(plan: &'static Plan, channel: &Arc<Channel>, outside: Outside) -> Result<Finished, Error> {
    let shared = Arc::new(Mutex::new(Broker::new(plan, outside)));
    let broker = || shared.lock().unwrap_or_else(PoisonError::into_inner);
    let (report, started) = mpsc::channel();
    let (own, events) = (Arc::clone(&shared), Arc::clone(channel));
    // Landlock binds only this new thread, so that the main one can still remove the scratch folder.
    thread::Builder::new().spawn(move || match start(plan, &events) {
        Ok((child, calls, executables)) => {
            let has_command = child.is_some();
            report.send(Ok(child)).ok();
            if has_command {
                broker::serve(&own, calls, executables);
            }
        }
        Err(error) => drop(report.send(Err(error))),
    })?;
    let started = started
        .recv()
        .map_err(|error| Error::Failed(error.to_string()))?;
    let Some(child) = started? else {
        return Ok(Finished {
            code: 0,
            exceeded: None,
        });
    };
    let tree = Tree::new(child, &plan.limits, channel).inspect_err(|_| tree::kill())?;
    let mut finished = tree.wait_for_command();
    if plan.is_in_session && tree.goes_on(&finished) {
        broker().settle(&mut finished);
        close_streams().ok();
        channel.send(&Event::Exited(finished), &[]).ok();
        tree.wait_for_rest();
    }
    tree.end(&mut finished);
    let mut broker = broker();
    broker.settle(&mut finished);
    // Never unlocked, so that a call which a killed process left behind is not made after the end.
    std::mem::forget(broker);
    Ok(finished)
}

/// Returns the command's process, the descriptor on which its calls arrive, and the programs that it may run.
#[allow(unsafe_code)]
fn start(plan: &Plan, channel: &Channel) -> Result<(Option<Child>, OwnedFd, Vec<PathBuf>), Error> {
    let layout = &plan.layout;
    if plan.backend == Backend::Landlock {
        [&layout.home, &layout.tmp]
            .into_iter()
            .try_for_each(fs::create_dir_all)?;
        landlock::confine(layout)?;
    }
    plan.environment.write_home_files(layout)?;
    channel.send(&Event::Ready, &[])?;
    env::set_current_dir(&layout.cwd)?;

    let filter = Filter::new(plan.backend, plan.executables.is_some());
    let executables = plan
        .executables
        .as_ref()
        .map(|names| find_executables(plan, names))
        .transpose()?;
    let layer = landlock::command_layer(plan.backend, executables.as_deref())?;
    let Some((program, args)) = plan.command.split_first() else {
        let calls = filter.install().map_err(unfiltered)?;
        return Ok((None, calls, Vec::new()));
    };

    let (ours, theirs) = Channel::pair()?;
    let mut command = plan.environment.command(program, args);
    if plan.limits.output.is_some() {
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
    }
    // SAFETY: the closure makes only system calls, which are safe between fork and exec. `landlock_restrict_self`
    // takes a descriptor that the closure owns, and no memory.
    unsafe {
        command.pre_exec(move || {
            if layer.as_ref().is_some_and(|layer| {
                libc::syscall(libc::SYS_landlock_restrict_self, layer.as_raw_fd(), 0) != 0
            }) {
                return Err(io::Error::last_os_error());
            }
            theirs.send_fd(filter.install()?.as_fd())
        });
    }
    let spawned = command.spawn();
    drop(command);
    match (spawned, ours.receive_fd()) {
        (Ok(child), Ok(calls)) => Ok((Some(child), calls, executables.unwrap_or_default())),
        (Err(error), Ok(_)) => Err(Error::cannot_run(program, &error)),
        (Err(error), Err(_)) => Err(unfiltered(error)),
        (Ok(_), Err(error)) => {
            tree::kill();
            Err(error.into())
        }
    }
}

fn unfiltered(error: io::Error) -> Error {
    Error::Unavailable(format!(
        "the sandbox needs seccomp notifications (Linux 5.19 or later), and cannot run inside another: {error}"
    ))
}

fn find_executables(plan: &Plan, names: &[String]) -> Result<Vec<PathBuf>, Error> {
    let path = plan
        .environment
        .variables()
        .find(|(name, _)| *name == "PATH")
        .map_or(OsStr::new(""), |(_, path)| path);
    let find = |name: &String| {
        let found = env::split_paths(path)
            .map(|folder| folder.join(name))
            .find(|path| is_executable(path));
        let found = found.and_then(|found| found.canonicalize().ok());
        match found {
            Some(found) if !plan.layout.access(&found).is_writable() => Ok(found),
            Some(_) => Err(Error::Unenforceable(format!(
                "the executable `{name}` is writable, so it could become any program"
            ))),
            None => Err(Error::Unenforceable(format!(
                "the executable `{name}` is not visible in the sandbox"
            ))),
        }
    };
    names.iter().map(find).collect()
}
