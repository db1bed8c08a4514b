//! The kernel's seccomp notification interface, and reading from the process that waits on it.

use std::cell::OnceCell;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::path::Path;

use libc::c_long;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::Mode;
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};

const PATH_MAX: usize = 4096;
const PAGE: u64 = 4096;

pub struct Listener(OwnedFd);

/// A system call that a confined thread is waiting in.
pub struct Call<'a> {
    pub id: u64,
    pub thread: i32,
    pub number: c_long,
    pub args: [u64; 6],
    /// The folder that stands for the thread's `/dev/shm`. Under Landlock it cannot be the machine's.
    pub shared_memory: &'a Path,
    /// If the thread belongs to git, the pid of the outermost git process above it. Looked up on first use.
    pub git_command: OnceCell<Option<i32>>,
}

pub enum Reply {
    /// The broker has made the call, and it returned 0.
    Done,
    Opened {
        file: OwnedFd,
        close_on_exec: bool,
    },
    Returned(i64),
    /// Installs `file` as the caller's descriptor `number`, replacing any that it had, and returns `result`.
    Placed {
        file: OwnedFd,
        number: i32,
        result: i32,
    },
    /// Lets the kernel make the call. Sound only where the verdict rests on nothing in the caller's memory.
    Proceed,
    /// The call may block, so it needs a thread of its own.
    Later(Box<dyn FnOnce() -> Result<Reply, Errno> + Send>),
}

#[allow(unsafe_code)]
impl Listener {
    pub fn new(fd: OwnedFd) -> Self {
        // Asks that caller and broker hand one CPU back and forth. It is only a speed-up, so failure is ignored.
        // SAFETY: this request takes its flag by value and touches no memory.
        unsafe { libc::ioctl(fd.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, 1_u64) };
        Self(fd)
    }

    /// The next call, or `None` once no confined process is left.
    pub fn next<'a>(&self, shared_memory: &'a Path) -> Option<Call<'a>> {
        loop {
            let mut ready = [PollFd::new(&self.0, PollFlags::IN)];
            match poll(&mut ready, None) {
                Err(Errno::INTR) => continue,
                Ok(_) if ready[0].revents().contains(PollFlags::IN) => {}
                _ => return None,
            }
            let data = libc::seccomp_data {
                nr: 0,
                arch: 0,
                instruction_pointer: 0,
                args: [0; 6],
            };
            let mut notice = libc::seccomp_notif {
                id: 0,
                pid: 0,
                flags: 0,
                data,
            };
            // SAFETY: the kernel fills in the structure that this request is defined for.
            if unsafe {
                libc::ioctl(
                    self.0.as_raw_fd(),
                    libc::SECCOMP_IOCTL_NOTIF_RECV,
                    &raw mut notice,
                )
            } == 0
            {
                let (thread, number) = (notice.pid as i32, notice.data.nr.into());
                return Some(Call {
                    id: notice.id,
                    thread,
                    number,
                    args: notice.data.args,
                    shared_memory,
                    git_command: OnceCell::new(),
                });
            }
        }
    }

    pub fn reply(&self, id: u64, answer: Result<Reply, Errno>) {
        let mut response = libc::seccomp_notif_resp {
            id,
            val: 0,
            error: 0,
            flags: 0,
        };
        match answer {
            Ok(Reply::Done) => {}
            Ok(Reply::Proceed) => response.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
            Ok(Reply::Returned(value)) => response.val = value,
            Ok(Reply::Placed {
                file,
                number,
                result,
            }) => match self.hand_over(id, file, Some(number), true) {
                Ok(_) => response.val = result.into(),
                Err(errno) => response.error = -errno.raw_os_error(),
            },
            Ok(Reply::Later(wait)) => return self.reply(id, wait()),
            Ok(Reply::Opened {
                file,
                close_on_exec,
            }) => match self.hand_over(id, file, None, close_on_exec) {
                Ok(number) => response.val = number.into(),
                Err(errno) => response.error = -errno.raw_os_error(),
            },
            Err(errno) => response.error = -errno.raw_os_error(),
        }
        // SAFETY: the kernel only reads the structure that this request is defined for. It fails if the caller died.
        unsafe {
            libc::ioctl(
                self.0.as_raw_fd(),
                libc::SECCOMP_IOCTL_NOTIF_SEND,
                &raw const response,
            )
        };
    }

    /// Closes `file` before the caller goes on, because a program that is still open for writing cannot be executed.
    fn hand_over(
        &self,
        id: u64,
        file: OwnedFd,
        number: Option<i32>,
        close_on_exec: bool,
    ) -> Result<i32, Errno> {
        let newfd_flags = if close_on_exec {
            libc::O_CLOEXEC as u32
        } else {
            0
        };
        let add = libc::seccomp_notif_addfd {
            id,
            flags: number.map_or(0, |_| libc::SECCOMP_ADDFD_FLAG_SETFD as u32),
            srcfd: file.as_raw_fd() as u32,
            newfd: number.unwrap_or(0) as u32,
            newfd_flags,
        };
        // SAFETY: the kernel only reads the structure that this request is defined for.
        let number = unsafe {
            libc::ioctl(
                self.0.as_raw_fd(),
                libc::SECCOMP_IOCTL_NOTIF_ADDFD,
                &raw const add,
            )
        };
        if number < 0 {
            Err(errno(io::Error::last_os_error()))
        } else {
            Ok(number)
        }
    }
}

impl Call<'_> {
    /// Fills `bytes` from the caller's memory.
    #[allow(unsafe_code)]
    pub fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), Errno> {
        let local = libc::iovec {
            iov_base: bytes.as_mut_ptr().cast(),
            iov_len: bytes.len(),
        };
        let remote = libc::iovec {
            iov_base: address as *mut _,
            iov_len: bytes.len(),
        };
        // SAFETY: the kernel writes at most `bytes.len()` bytes to `bytes`, and checks the remote address itself.
        match unsafe {
            libc::process_vm_readv(self.thread, &raw const local, 1, &raw const remote, 1, 0)
        } {
            -1 => match errno(io::Error::last_os_error()) {
                // An outer sandbox, such as Codex's, may block this call. `/proc/PID/mem` is slower, but needs the same
                // permission.
                Errno::PERM | Errno::NOSYS => File::open(format!("/proc/{}/mem", self.thread))
                    .and_then(|memory| memory.read_exact_at(bytes, address))
                    .map_err(errno),
                other => Err(other),
            },
            count if count as usize == bytes.len() => Ok(()),
            _ => Err(Errno::FAULT),
        }
    }

    /// Reads a C string, a page at a time because the next page may not be mapped.
    pub fn string(&self, mut address: u64) -> Result<Vec<u8>, Errno> {
        let mut text = Vec::new();
        while text.len() < PATH_MAX {
            let mut page = vec![0; (PAGE - address % PAGE) as usize];
            self.read(address, &mut page)?;
            if let Some(end) = page.iter().position(|&byte| byte == 0) {
                text.extend_from_slice(&page[..end]);
                return Ok(text);
            }
            address = address.saturating_add(page.len() as u64);
            text.append(&mut page);
        }
        Err(Errno::NAMETOOLONG)
    }

    /// A copy of one of the caller's descriptors.
    pub fn descriptor(&self, number: u64) -> Result<OwnedFd, Errno> {
        let process = Pid::from_raw(self.process()?).ok_or(Errno::SRCH)?;
        pidfd_getfd(
            pidfd_open(process, PidfdFlags::empty())?,
            number as i32,
            PidfdGetfdFlags::empty(),
        )
    }

    pub fn process(&self) -> Result<i32, Errno> {
        self.status("Tgid:", 10).map(|pid| pid as i32)
    }

    /// Takes on the caller's umask, so that new files get the modes that the caller would give them.
    pub fn adopt_umask(&self) -> Result<(), Errno> {
        rustix::process::umask(Mode::from_raw_mode(self.status("Umask:", 8)?));
        Ok(())
    }

    fn status(&self, field: &str, radix: u32) -> Result<u32, Errno> {
        let mut head = [0; 256];
        let length = File::open(format!("/proc/{}/status", self.thread))
            .and_then(|mut file| file.read(&mut head));
        let head = String::from_utf8_lossy(&head[..length.map_err(errno)?]);
        let value = head.lines().find_map(|line| line.strip_prefix(field));
        value
            .and_then(|value| u32::from_str_radix(value.trim(), radix).ok())
            .ok_or(Errno::IO)
    }
}

pub fn errno(error: io::Error) -> Errno {
    Errno::from_io_error(&error).unwrap_or(Errno::IO)
}
