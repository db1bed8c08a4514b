//! Carries out the calls that the filter hands over.
//!
//! The broker copies a call's arguments, judges the copy and makes the call itself, so the command has nothing to
//! swap between check and use. It is confined like the command, so it can only refuse more than the kernel would.

mod call;
mod changes;
mod files;
mod journal;
mod metadata;
mod outside;
mod paths;
mod repositories;
mod sockets;
mod staging;
mod threads;

use std::collections::VecDeque;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::{fs, thread};

use libc::c_long;
use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process, test_kill_process_group};

use self::call::{Call, Listener, Reply};
use self::journal::Journal;
use self::paths::Identity;
use self::staging::Staged;
use self::threads::Threads;
use super::plan::messages::{Plan, Question};
use crate::Backend;
use crate::layout::guard::Guard;

pub use outside::Outside;
pub use staging::STAGED;

/// Calls other than `open` that change a file or a name.
pub const FILE_CALLS: &[c_long] = &[
    libc::SYS_mkdirat,
    libc::SYS_mknodat,
    libc::SYS_unlinkat,
    libc::SYS_symlinkat,
    libc::SYS_linkat,
    libc::SYS_renameat2,
    RENAMEAT,
    libc::SYS_truncate,
    libc::SYS_fchmod,
    libc::SYS_fchmodat,
    FCHMODAT2,
    libc::SYS_fchown,
    libc::SYS_fchownat,
    libc::SYS_utimensat,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_creat,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_mkdir,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_mknod,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_unlink,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_rmdir,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_symlink,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_link,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_rename,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chmod,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chown,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_lchown,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_utime,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_utimes,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_futimesat,
];

/// Calls that change the process named by their first argument, and that Landlock does not scope.
pub const PROCESS_CALLS: &[c_long] = &[
    libc::SYS_prlimit64,
    libc::SYS_sched_setaffinity,
    libc::SYS_sched_setscheduler,
    libc::SYS_sched_setparam,
    libc::SYS_sched_setattr,
];

// The `libc` crate lacks these two on aarch64.
const FCHMODAT2: c_long = 452;
const RENAMEAT: c_long = if cfg!(target_arch = "x86_64") {
    264
} else {
    38
};

pub struct Broker<'a> {
    plan: &'a Plan,
    guard: Guard<'a>,
    outside: Outside,
    executables: Vec<PathBuf>,
    /// Socket files that the command made, held open so that their inode numbers are not reused.
    sockets: Vec<OwnedFd>,
    /// The regular files that the guard last let the command open, the latest first.
    opened: VecDeque<Identity>,
    journals: Vec<Journal>,
    staged: Vec<Staged>,
    /// The repositories that this run has begun to change.
    begun: Vec<PathBuf>,
    diverted: usize,
    has_undone: bool,
}

/// Answers one call at a time, so that nothing is renamed between a check and its use.
/// When this returns, every brokered call fails.
pub fn serve(broker: &Mutex<Broker<'_>>, listener: OwnedFd, executables: Vec<PathBuf>) {
    let broker = || broker.lock().unwrap_or_else(PoisonError::into_inner);
    broker().executables = executables;
    let (listener, plan) = (Arc::new(Listener::new(listener)), broker().plan);
    let shared_memory = match plan.backend {
        Backend::Bubblewrap => Path::new("/dev/shm"),
        Backend::Landlock | Backend::Runtime => &plan.layout.tmp,
    };
    let threads = Threads::default();
    while let Some(call) = listener.next(shared_memory, &threads) {
        let answer = broker().answer(&call);
        match answer {
            Ok(Reply::Later(wait)) => {
                let (own, id) = (Arc::clone(&listener), call.id);
                if thread::Builder::new()
                    .spawn(move || own.reply(id, wait()))
                    .is_err()
                {
                    listener.reply(id, Err(Errno::AGAIN));
                }
            }
            answer => listener.reply(call.id, answer),
        }
    }
}

impl<'a> Broker<'a> {
    pub fn new(plan: &'a Plan, outside: Outside) -> Self {
        Self {
            plan,
            guard: Guard::new(&plan.layout),
            outside,
            executables: Vec::new(),
            sockets: Vec::new(),
            opened: VecDeque::new(),
            journals: Vec::new(),
            staged: Vec::new(),
            begun: Vec::new(),
            diverted: 0,
            has_undone: false,
        }
    }

    fn answer(&mut self, call: &Call) -> Result<Reply, Errno> {
        let [first, second, ..] = call.args;
        match call.number {
            libc::SYS_bind => self.locked(call, Self::bind),
            libc::SYS_listen => self.listen(call),
            libc::SYS_connect => self.connect(call),
            libc::SYS_write => self.write_staged(call),
            libc::SYS_close => self.locked(call, Self::close_staged),
            libc::SYS_kill => self.signal(first as i32, second as i32),
            libc::SYS_mmap => self.map_code(call),
            libc::SYS_setpriority if first as u32 == 0 => own_process(second),
            libc::SYS_ioprio_set if first as u32 == 1 => own_process(second),
            libc::SYS_setpriority | libc::SYS_ioprio_set => Err(Errno::PERM),
            number if PROCESS_CALLS.contains(&number) => own_process(first),
            _ => match self.change_opened(call) {
                Some(changed) => changed.map(|()| Reply::Done),
                None => self.locked(call, Self::change_file),
            },
        }
    }

    fn locked(
        &mut self,
        call: &Call,
        work: fn(&mut Self, &Call) -> Result<Reply, Errno>,
    ) -> Result<Reply, Errno> {
        self.outside.lock()?;
        let reply = work(self, call);
        self.outside.unlock();
        reply
    }

    /// Landlock confines signals to one run, so a signal to another run of the session is sent by the caller, outside.
    fn signal(&self, target: i32, signal: i32) -> Result<Reply, Errno> {
        let test = if target < 0 {
            test_kill_process_group
        } else {
            test_kill_process
        };
        let pid = target
            .checked_abs()
            .and_then(Pid::from_raw)
            .filter(|_| target != -1);
        let is_elsewhere =
            self.plan.is_in_session && pid.is_some_and(|pid| test(pid) == Err(Errno::PERM));
        match is_elsewhere
            && self
                .outside
                .ask(&Question::Signal { target, signal })
                .is_some()
        {
            true => Ok(Reply::Done),
            false => Ok(Reply::Proceed),
        }
    }

    /// Allows executable mappings only in allowlisted programs. This stops `ld.so PROGRAM`, which runs a program
    /// without `exec`.
    fn map_code(&self, call: &Call) -> Result<Reply, Errno> {
        let program =
            fs::read_link(format!("/proc/{}/exe", call.thread)).map_err(|_| Errno::ACCESS)?;
        if self.executables.contains(&program) {
            Ok(Reply::Proceed)
        } else {
            Err(Errno::ACCESS)
        }
    }
}

/// Allows a call only if `pid` is one of the sandbox's processes. A test signal tells: Landlock lets the broker signal
/// only those and its own threads.
fn own_process(pid: u64) -> Result<Reply, Errno> {
    if let Some(pid) = Pid::from_raw(i32::try_from(pid as u32).map_err(|_| Errno::SRCH)?) {
        test_kill_process(pid)?;
        if Path::new("/proc/self/task").join(pid.to_string()).exists() {
            return Err(Errno::PERM);
        }
    }
    Ok(Reply::Proceed)
}
