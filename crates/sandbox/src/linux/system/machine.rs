//! What listens and runs on this machine.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags, open};
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};

use crate::Listener;
use crate::platform::system::SUPERVISOR_FLAG;

/// The port and the inode of each TCP listener in this network namespace. The kernel lists them (state `0A`) first.
pub fn listening() -> impl Iterator<Item = (u16, u64)> {
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"]
        .into_iter()
        .flat_map(File::open);
    tables.flat_map(|table| {
        let rows = BufReader::with_capacity(256, table)
            .lines()
            .map_while(Result::ok)
            .skip(1);
        rows.map_while(|row| {
            let fields: Vec<&str> = row.split_whitespace().collect();
            let port = u16::from_str_radix(fields.get(1)?.rsplit(':').next()?, 16).ok()?;
            (*fields.get(3)? == "0A").then_some((port, fields.get(9)?.parse().ok()?))
        })
    })
}

/// Those of `ports` on which this machine listens.
pub fn listeners(ports: &[u16]) -> Vec<Listener> {
    if ports.is_empty() {
        return Vec::new();
    }
    let found: Vec<(u16, u64)> = listening()
        .filter(|(port, _)| ports.contains(port))
        .collect();
    if found.is_empty() {
        return Vec::new();
    }
    let name = |process: &str| fs::read(format!("/proc/{process}/comm")).ok();
    let own_name = name("self");
    let copies = processes().filter(|pid| name(&pid.to_string()) == own_name);
    // A supervisor listens only for its command.
    let copies = copies.filter(|&pid| {
        arguments(pid)
            .get(1)
            .is_none_or(|flag| flag != SUPERVISOR_FLAG)
    });
    let own = descriptors(copies);
    let listener = |(port, inode)| Listener {
        port,
        is_own: own.contains(&socket(inode)),
    };
    found.into_iter().map(listener).collect()
}

/// Whether a process of `session` listens on this port of the machine, as it can under Landlock.
pub fn is_sessions_port(session: &str, port: u16) -> bool {
    let own = descriptors(processes().filter(|&pid| is_in_session(pid, session)));
    listening().any(|(found, inode)| found == port && own.contains(&socket(inode)))
}

fn descriptors(processes: impl Iterator<Item = i32>) -> Vec<PathBuf> {
    let fds = processes
        .flat_map(|pid| fs::read_dir(format!("/proc/{pid}/fd")))
        .flatten()
        .flatten();
    fds.flat_map(|fd| fs::read_link(fd.path())).collect()
}

fn socket(inode: u64) -> PathBuf {
    format!("socket:[{inode}]").into()
}

fn is_in_session(pid: i32, session: &str) -> bool {
    std::iter::successors(parent(pid), |&pid| parent(pid)).any(|pid| supervises(pid, session))
}

/// Landlock only. Signals a process, or a group if `target` is negative, that a supervisor of `session` watches.
pub fn signal_in_session(session: &str, target: i32, signal: i32) -> bool {
    let send = |pid: i32| {
        // Opened first, so that the id cannot pass to another process after the check.
        let process = pidfd_open(Pid::from_raw(pid)?, PidfdFlags::empty()).ok()?;
        is_in_session(pid, session).then_some(())?;
        match signal {
            0 => Some(()),
            _ => pidfd_send_signal(&process, Signal::from_named_raw(signal)?).ok(),
        }
    };
    match target {
        1.. => send(target).is_some(),
        ..-1 => {
            processes()
                .filter(|&pid| status(pid, 2) == target.checked_neg())
                .filter_map(send)
                .count()
                > 0
        }
        _ => false,
    }
}

pub fn is_stopped(process: &OwnedFd) -> bool {
    let read =
        |path: String| String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned();
    let about = read(format!("/proc/self/fdinfo/{}", process.as_raw_fd()));
    let pid = about.lines().find_map(|line| line.strip_prefix("Pid:"));
    pid.is_some_and(|pid| read(format!("/proc/{}/status", pid.trim())).contains("State:\tT"))
}

/// Whether any process has this file open for writing. The kernel refuses a read lease on such a file.
#[allow(unsafe_code)]
pub fn is_open_for_writing(path: &Path) -> bool {
    /// The `libc` crate lacks it.
    const F_SETSIG: i32 = 10;
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    open(path, flags, Mode::empty()).is_ok_and(|file| {
        // SAFETY: both calls take an open descriptor and a number. The first picks a signal that is ignored, for
        // the case that the lease is broken before the file is closed.
        let leased = unsafe {
            libc::fcntl(file.as_raw_fd(), F_SETSIG, libc::SIGURG);
            libc::fcntl(file.as_raw_fd(), libc::F_SETLEASE, libc::F_RDLCK)
        };
        leased != 0 && std::io::Error::last_os_error().raw_os_error() == Some(libc::EAGAIN)
    })
}

pub fn parent(pid: i32) -> Option<i32> {
    status(pid, 1).filter(|parent| *parent > 0)
}

fn supervises(pid: i32, session: &str) -> bool {
    matches!(&arguments(pid)[..], [_, flag, _, name, ..] if flag == SUPERVISOR_FLAG && name == session)
}

fn arguments(pid: i32) -> Vec<String> {
    let line = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    String::from_utf8_lossy(&line)
        .split('\0')
        .map(str::to_owned)
        .collect()
}

/// The numeric field at `index` in `/proc/PID/stat`, counted from after the process's name.
fn status(pid: i32, index: usize) -> Option<i32> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    String::from_utf8_lossy(&stat)
        .rsplit_once(')')?
        .1
        .split_whitespace()
        .nth(index)?
        .parse()
        .ok()
}

fn processes() -> impl Iterator<Item = i32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}
