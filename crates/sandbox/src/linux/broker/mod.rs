//! Carries out the calls that the filter hands over.
//!
//! The broker copies a call's arguments, judges the copy and makes the call itself, so the command has nothing to
//! swap between check and use. It is confined like the command, so it can only refuse more than the kernel would.

mod call;
mod files;
mod metadata;
mod paths;
mod sockets;

use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::{fs, thread};

use libc::c_long;
use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};

use self::call::{Call, Listener, Reply};
use self::sockets::Sockets;
use super::channel::{Channel, Plan};
use super::guard::{Guard, Refusal};
use crate::Backend;

pub use sockets::PROXY;

/// How many refused paths are reported.
const REPORTED: usize = 5;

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
    guard: Guard<'a>,
    shared_memory: &'a Path,
    sockets: Sockets<'a>,
    executables: &'a [PathBuf],
    kept: &'a Mutex<Vec<PathBuf>>,
}

impl<'a> Broker<'a> {
    pub fn new(
        plan: &'a Plan,
        channel: Arc<Channel>,
        executables: &'a [PathBuf],
        kept: &'a Mutex<Vec<PathBuf>>,
    ) -> Self {
        Self {
            guard: Guard::new(&plan.layout),
            shared_memory: match plan.backend {
                Backend::Bubblewrap => Path::new("/dev/shm"),
                Backend::Landlock => &plan.layout.tmp,
            },
            sockets: Sockets::new(plan, channel),
            executables,
            kept,
        }
    }

    /// Answers one call at a time, so that nothing is renamed between a check and its use.
    /// When this returns, every brokered call fails.
    pub fn serve(mut self, listener: OwnedFd) {
        let listener = Arc::new(Listener::new(listener));
        while let Some(call) = listener.next(self.shared_memory) {
            match self.answer(&call) {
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

    fn answer(&mut self, call: &Call) -> Result<Reply, Errno> {
        let [first, second, ..] = call.args;
        match call.number {
            libc::SYS_bind => self.bind(call),
            libc::SYS_listen => self.sockets.listen(call),
            libc::SYS_connect => self.sockets.connect(call),
            libc::SYS_mmap => self.map_code(call),
            libc::SYS_setpriority if first as u32 == 0 => own_process(second),
            libc::SYS_ioprio_set if first as u32 == 1 => own_process(second),
            libc::SYS_setpriority | libc::SYS_ioprio_set => Err(Errno::PERM),
            number if PROCESS_CALLS.contains(&number) => own_process(first),
            _ => self.change_file(call),
        }
    }

    /// Stops `ld.so PROGRAM`, which runs a program without executing it.
    fn map_code(&self, call: &Call) -> Result<Reply, Errno> {
        let program =
            fs::read_link(format!("/proc/{}/exe", call.thread)).map_err(|_| Errno::ACCESS)?;
        if self.executables.contains(&program) {
            Ok(Reply::Proceed)
        } else {
            Err(Errno::ACCESS)
        }
    }

    fn obey(&self, verdict: Result<(), Refusal>) -> Result<(), Errno> {
        if let Err(Refusal::Protected(path)) = &verdict {
            let mut kept = self.kept.lock().unwrap_or_else(PoisonError::into_inner);
            if kept.len() < REPORTED && !kept.contains(path) && path.to_str().is_some() {
                kept.push(path.clone());
            }
        }
        verdict.map_err(|_| Errno::ROFS)
    }
}

/// Landlock lets the broker signal only the sandbox's processes and its own threads.
fn own_process(pid: u64) -> Result<Reply, Errno> {
    if let Some(pid) = Pid::from_raw(i32::try_from(pid as u32).map_err(|_| Errno::SRCH)?) {
        test_kill_process(pid)?;
        if Path::new("/proc/self/task").join(pid.to_string()).exists() {
            return Err(Errno::PERM);
        }
    }
    Ok(Reply::Proceed)
}
