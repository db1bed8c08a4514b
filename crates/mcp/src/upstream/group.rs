//! A program and everything that it starts, which end together, and with this process however that ends.

pub use system::Group;

#[cfg(unix)]
mod system {
    use std::io;
    use std::process::Stdio;

    use rustix::process::{Pid, Signal, kill_process_group};
    use tokio::process::{Child, Command};

    /// Reads a pipe that only we hold open. However we end, even by SIGKILL, the read returns.
    const REAPER: &str =
        "trap '' HUP INT TERM; read -r line; kill -s TERM 0; sleep 1; kill -s KILL 0";

    /// A process group for one server, led by a reaper. The leader is there before the server
    /// starts and until the last signal, so the group's id can never come to mean another group.
    pub struct Group {
        reaper: Child,
        id: Pid,
    }

    impl Group {
        pub fn spawn(server: &mut Command) -> io::Result<(Self, Child)> {
            let mut command = Command::new("/bin/sh");
            command.args(["-c", REAPER, "sluicegate-reaper"]);
            command.env_clear().env("PATH", "/usr/bin:/bin");
            command.stdin(Stdio::piped()).stdout(Stdio::null());
            command.stderr(Stdio::null()).process_group(0);
            let reaper = command.spawn().map_err(|cause| {
                io::Error::other(format!(
                    "/bin/sh, which watches over servers, failed: {cause}"
                ))
            })?;
            let id = reaper
                .id()
                .and_then(|id| Pid::from_raw(id.try_into().ok()?));
            let id = id.ok_or(io::ErrorKind::NotFound)?;
            server.process_group(id.as_raw_pid());
            Ok((Self { reaper, id }, server.spawn()?))
        }

        pub fn terminate(&self) {
            kill_process_group(self.id, Signal::TERM).ok();
        }

        pub async fn kill(mut self) {
            kill_process_group(self.id, Signal::KILL).ok();
            self.reaper.wait().await.ok();
        }
    }
}

#[cfg(windows)]
mod system {
    use std::io;

    use tokio::process::{Child, Command};
    use win32job::{ExtendedLimitInfo, Job};

    /// A job object. Windows ends its processes when the last handle to it closes.
    pub struct Group(Job);

    impl Group {
        /// `server` must be killed on drop, in case it cannot join the job.
        pub fn spawn(server: &mut Command) -> io::Result<(Self, Child)> {
            let mut limits = ExtendedLimitInfo::new();
            let job = Job::create_with_limit_info(limits.limit_kill_on_job_close())?;
            let child = server.spawn()?;
            let handle = child.raw_handle().ok_or(io::ErrorKind::NotFound)?;
            job.assign_process(handle as isize)?;
            Ok((Self(job), child))
        }

        /// Windows has no signal that asks a process to end.
        pub fn terminate(&self) {}

        pub async fn kill(self) {
            drop(self.0);
        }
    }
}
