//! Watches the command's processes against the limits, and ends them all.
//!
//! Resource limits apply to one process at a time and exempt root, and a user can seldom create control groups. So the
//! process tree is polled instead. The supervisor adopts orphans, so no process can leave the tree.

use std::fs;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::process::Child;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{self as sys, Pid, PidfdFlags, Signal, WaitOptions};

use super::channel::Channel;
use crate::{Finished, Limit, Limits};

const TICK: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 50_000_000,
};
/// The polling interval for background processes, which may run all day.
const SLOW_TICK: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 250_000_000,
};
/// How long a cancelled command has to clear up.
const GRACE: Timespec = Timespec {
    tv_sec: 1,
    tv_nsec: 0,
};
/// The unit of times in `/proc`.
const JIFFY: Duration = Duration::from_millis(10);
const KILLED: u8 = 128 + libc::SIGKILL as u8;

pub struct Tree<'a> {
    command: Pid,
    exit: OwnedFd,
    started: Instant,
    limits: &'a Limits,
    /// The channel to the caller. Any message on it, or its closing, cancels the run.
    channel: &'a Channel,
    written: Arc<AtomicU64>,
    relays: Vec<JoinHandle<()>>,
}

impl<'a> Tree<'a> {
    pub fn new(child: Child, limits: &'a Limits, channel: &'a Channel) -> io::Result<Self> {
        let (command, written) = (Pid::from_child(&child), Arc::new(AtomicU64::new(0)));
        let most = limits.output.unwrap_or(u64::MAX);
        let stdout =
            (child.stdout).map(|from| relay(from, io::stdout(), most, Arc::clone(&written)));
        let stderr =
            (child.stderr).map(|from| relay(from, io::stderr(), most, Arc::clone(&written)));
        Ok(Self {
            command,
            exit: sys::pidfd_open(command, PidfdFlags::empty())?,
            started: Instant::now(),
            limits,
            channel,
            written,
            relays: stdout.into_iter().chain(stderr).collect::<Result<_, _>>()?,
        })
    }

    /// Waits until the command exits, passes a limit or loses its caller.
    pub fn wait_for_command(&self) -> Finished {
        let ended = |code, exceeded| Finished { code, exceeded };
        loop {
            let mut ready = [
                PollFd::new(&self.exit, PollFlags::IN),
                PollFd::new(&self.channel.0, PollFlags::IN),
            ];
            poll(&mut ready, Some(&TICK)).ok();
            if !ready[1].revents().is_empty() {
                sys::kill_process_group(self.command, Signal::TERM).ok();
                poll(&mut ready[..1], Some(&GRACE)).ok();
                return ended(KILLED, None);
            }
            while let Ok(Some((pid, status))) = sys::wait(WaitOptions::NOHANG) {
                if pid == self.command {
                    let code = status
                        .exit_status()
                        .or(status.terminating_signal().map(|signal| 128 + signal));
                    return ended(code.map_or(KILLED, |code| code as u8), None);
                }
            }
            if let Some(limit) = self.passed_limit() {
                return ended(KILLED, Some(limit));
            }
        }
    }

    /// Whether the command ended by itself, and left processes behind.
    pub fn goes_on(&self, finished: &Finished) -> bool {
        finished.exceeded.is_none() && !self.channel.is_readable() && reap()
    }

    pub fn wait_for_rest(&self) {
        while reap() && !self.channel.is_readable() && self.passed_limit().is_none() {
            poll(
                &mut [PollFd::new(&self.channel.0, PollFlags::IN)],
                Some(&SLOW_TICK),
            )
            .ok();
        }
    }

    pub fn end(mut self, finished: &mut Finished) {
        kill();
        for relay in self.relays.drain(..) {
            relay.join().ok();
        }
        finished.exceeded = finished.exceeded.or_else(|| self.overflowed());
    }

    fn overflowed(&self) -> Option<Limit> {
        let written = self.written.load(Ordering::Relaxed);
        self.limits
            .output
            .is_some_and(|most| written > most)
            .then_some(Limit::Output)
    }

    fn passed_limit(&self) -> Option<Limit> {
        let is_late = self
            .limits
            .time
            .is_some_and(|most| self.started.elapsed() > most);
        is_late
            .then_some(Limit::Time)
            .or_else(|| self.overflowed())
            .or_else(|| measure(self.limits))
    }
}

/// Reaps the children that have ended, and returns whether any is left.
fn reap() -> bool {
    loop {
        match sys::wait(WaitOptions::NOHANG) {
            Ok(Some(_)) => {}
            left => return left.is_ok(),
        }
    }
}

/// Kills children until none is left. It signals only direct children and their groups, since any other pid could have
/// been reused.
pub fn kill() {
    loop {
        for child in children("self")
            .into_iter()
            .filter_map(|child| Pid::from_raw(child.parse().ok()?))
        {
            // A whole group dies at once, however fast it forks.
            if let Some(group) = sys::getpgid(Some(child))
                .ok()
                .filter(|group| *group != sys::getpid())
            {
                sys::kill_process_group(group, Signal::KILL).ok();
            }
            sys::kill_process(child, Signal::KILL).ok();
        }
        if !reap() {
            return;
        }
        thread::sleep(Duration::from_millis(1));
    }
}

fn measure(limits: &Limits) -> Option<Limit> {
    let (mut processes, mut memory, mut jiffies) = (0, 0, cpu_time("self", 2));
    let mut pending = children("self");
    while let Some(process) = pending.pop() {
        processes += 1;
        if limits.processes.is_some_and(|most| processes > most) {
            return Some(Limit::Processes);
        }
        memory += limits.memory.map_or(0, |_| resident(&process));
        jiffies += limits.cpu.map_or(0, |_| cpu_time(&process, 0));
        pending.extend(children(&process));
    }
    let spent = JIFFY.saturating_mul(jiffies.try_into().unwrap_or(u32::MAX));
    let memory = limits
        .memory
        .is_some_and(|most| memory > most)
        .then_some(Limit::Memory);
    memory.or(limits
        .cpu
        .is_some_and(|most| spent > most)
        .then_some(Limit::Cpu))
}

fn children(process: &str) -> Vec<String> {
    let threads = fs::read_dir(format!("/proc/{process}/task"))
        .into_iter()
        .flatten()
        .flatten();
    let lists =
        threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok());
    lists
        .flat_map(|list| {
            list.split_whitespace()
                .map(str::to_owned)
                .collect::<Vec<_>>()
        })
        .collect()
}

/// Sums `utime`, `stime`, `cutime` and `cstime`, less the first `skip` of them.
fn cpu_time(process: &str, skip: usize) -> u64 {
    let stat = read(process, "stat");
    let fields = stat
        .rsplit_once(')')
        .map_or("", |(_, fields)| fields)
        .split_whitespace();
    fields
        .skip(11)
        .take(4)
        .skip(skip)
        .filter_map(|field| field.parse::<u64>().ok())
        .sum()
}

fn resident(process: &str) -> u64 {
    let status = read(process, "status");
    let rows = status.lines().filter(|row| {
        ["RssAnon:", "RssShmem:", "VmSwap:"]
            .iter()
            .any(|name| row.starts_with(name))
    });
    rows.filter_map(|row| row.split_whitespace().nth(1)?.parse::<u64>().ok())
        .sum::<u64>()
        * 1024
}

/// Reads a file in `/proc/PID` lossily, because a process chooses its own name, which need not be UTF-8.
fn read(process: &str, file: &str) -> String {
    String::from_utf8_lossy(&fs::read(format!("/proc/{process}/{file}")).unwrap_or_default())
        .into_owned()
}

/// Copies until `most` bytes have passed through all relays together.
fn relay(
    mut from: impl Read + Send + 'static,
    mut to: impl Write + Send + 'static,
    most: u64,
    written: Arc<AtomicU64>,
) -> io::Result<JoinHandle<()>> {
    thread::Builder::new().spawn(move || {
        let mut bytes = [0; 16 * 1024];
        while let Ok(count @ 1..) = from.read(&mut bytes) {
            let room = most.saturating_sub(written.fetch_add(count as u64, Ordering::Relaxed));
            let passed = count.min(room.try_into().unwrap_or(count));
            if to
                .write_all(&bytes[..passed])
                .and_then(|()| to.flush())
                .is_err()
                || passed < count
            {
                break;
            }
        }
    })
}
