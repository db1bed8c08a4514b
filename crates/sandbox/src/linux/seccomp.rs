//! The system call filter: what is refused outright, and what is handed to the broker.

use std::io;
use std::os::fd::{FromRawFd, OwnedFd};

use libc::{c_long, sock_filter};

use super::broker;
use crate::Backend;

#[cfg(target_arch = "x86_64")]
const ARCH: u32 = 0xc000_003e;
#[cfg(target_arch = "aarch64")]
const ARCH: u32 = 0xc000_00b7;

/// `fchmodat2`, the newest system call that was reviewed. Later ones fail with `ENOSYS`, as do the x32 ABI's.
pub const NEWEST: c_long = 452;

const ALLOW: u32 = libc::SECCOMP_RET_ALLOW;
const BROKER: u32 = libc::SECCOMP_RET_USER_NOTIF;
const DENY: u32 = fail(libc::EPERM);
const ABSENT: u32 = fail(libc::ENOSYS);

/// These reach other processes, the kernel's own state, or files by a way other than their path.
const DENIED: &[c_long] = &[
    libc::SYS_ptrace,
    libc::SYS_process_vm_readv,
    libc::SYS_process_vm_writev,
    libc::SYS_pidfd_getfd,
    libc::SYS_process_madvise,
    libc::SYS_migrate_pages,
    libc::SYS_move_pages,
    libc::SYS_setns,
    libc::SYS_mount,
    libc::SYS_umount2,
    libc::SYS_pivot_root,
    libc::SYS_chroot,
    libc::SYS_open_tree,
    libc::SYS_move_mount,
    libc::SYS_fsopen,
    libc::SYS_fspick,
    libc::SYS_mount_setattr,
    libc::SYS_open_by_handle_at,
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
    libc::SYS_userfaultfd,
    libc::SYS_keyctl,
    libc::SYS_add_key,
    libc::SYS_request_key,
    libc::SYS_syslog,
    libc::SYS_fanotify_init,
    libc::SYS_init_module,
    libc::SYS_finit_module,
    libc::SYS_kexec_load,
];

/// A filter cannot see what these would do. Programs fall back to older calls when they are missing.
const OPAQUE: &[c_long] = &[
    libc::SYS_clone3,
    libc::SYS_openat2,
    libc::SYS_io_uring_setup,
];

const ATTRIBUTES: &[c_long] = &[
    libc::SYS_setxattr,
    libc::SYS_lsetxattr,
    libc::SYS_fsetxattr,
    libc::SYS_removexattr,
    libc::SYS_lremovexattr,
    libc::SYS_fremovexattr,
];

/// Shared with the whole machine unless there is an IPC namespace.
const IPC: &[c_long] = &[
    libc::SYS_shmget,
    libc::SYS_shmat,
    libc::SYS_shmctl,
    libc::SYS_semget,
    libc::SYS_semop,
    libc::SYS_semtimedop,
    libc::SYS_semctl,
    libc::SYS_msgget,
    libc::SYS_msgsnd,
    libc::SYS_msgrcv,
    libc::SYS_msgctl,
    libc::SYS_mq_open,
    libc::SYS_mq_unlink,
];

/// `TIOCSTI` and `TIOCLINUX` type into a terminal; the rest change a file through a read-only descriptor
/// (`FS_IOC_SETFLAGS`, `FS_IOC_FSSETXATTR`, `FS_IOC_ENABLE_VERITY`, `FS_IOC_SET_ENCRYPTION_POLICY`).
const DENIED_IOCTLS: &[u32] = &[
    0x5412,
    0x541c,
    0x4008_6602,
    0x401c_5820,
    0x4080_6685,
    0x800c_6613,
];

const NAMESPACES: i32 = libc::CLONE_NEWUSER
    | libc::CLONE_NEWNS
    | libc::CLONE_NEWPID
    | libc::CLONE_NEWNET
    | libc::CLONE_NEWIPC
    | libc::CLONE_NEWUTS
    | libc::CLONE_NEWCGROUP;

type Code = Vec<sock_filter>;

pub struct Filter(Code);

impl Filter {
    pub fn new(backend: Backend, limits_executables: bool) -> Self {
        let writing = libc::O_WRONLY | libc::O_RDWR | libc::O_CREAT | libc::O_TRUNC;
        let typing = DENIED_IOCTLS
            .iter()
            .flat_map(|&request| if_equal(request, end(DENY)));
        let staged = || {
            [
                argument(0),
                if_equal(broker::STAGED as u32, end(BROKER)),
                end(ALLOW),
            ]
            .concat()
        };
        let mut rules: Vec<(c_long, Code)> = vec![
            (libc::SYS_openat, if_flags(2, writing, BROKER)),
            #[cfg(target_arch = "x86_64")]
            (libc::SYS_open, if_flags(1, writing, BROKER)),
            (
                libc::SYS_ioctl,
                [argument(1), typing.collect(), end(ALLOW)].concat(),
            ),
            // Otherwise the command could add a filter with its own listener, which would get the calls once the broker
            // is gone.
            (
                libc::SYS_seccomp,
                if_flags(1, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER as i32, DENY),
            ),
            (libc::SYS_write, staged()),
            (libc::SYS_close, staged()),
            (libc::SYS_clone, if_flags(0, NAMESPACES, DENY)),
            (libc::SYS_unshare, if_flags(0, NAMESPACES, DENY)),
            (libc::SYS_socket, sockets(backend)),
            (libc::SYS_socketpair, sockets(backend)),
            // TCP Fast Open connects without `connect`.
            (libc::SYS_sendto, if_flags(3, libc::MSG_FASTOPEN, DENY)),
            (libc::SYS_sendmsg, if_flags(2, libc::MSG_FASTOPEN, DENY)),
            (libc::SYS_sendmmsg, if_flags(3, libc::MSG_FASTOPEN, DENY)),
        ];
        let mut always =
            |calls: &[c_long], action| rules.extend(calls.iter().map(|&call| (call, end(action))));
        always(broker::FILE_CALLS, BROKER);
        always(&[libc::SYS_bind, libc::SYS_connect], BROKER);
        always(DENIED, DENY);
        always(OPAQUE, ABSENT);
        always(ATTRIBUTES, fail(libc::EOPNOTSUPP));
        if backend == Backend::Landlock {
            always(IPC, DENY);
            always(
                &[
                    libc::SYS_kill,
                    libc::SYS_listen,
                    libc::SYS_setpriority,
                    libc::SYS_ioprio_set,
                ],
                BROKER,
            );
            rules.extend(
                broker::PROCESS_CALLS
                    .iter()
                    .map(|&call| (call, if_flags(0, !0, BROKER))),
            );
        }
        if limits_executables {
            // Landlock sees neither a program in memory nor one that the loader is told to map.
            rules.extend([
                (libc::SYS_memfd_create, end(ABSENT)),
                (libc::SYS_mmap, if_flags(2, libc::PROT_EXEC, BROKER)),
            ]);
        }

        Self::of(rules)
    }

    fn of(mut rules: Vec<(c_long, Code)>) -> Self {
        let mut code = [
            load(4),
            jump(libc::BPF_JEQ, ARCH, 1, 0),
            end(libc::SECCOMP_RET_KILL_PROCESS),
        ]
        .concat();
        code.extend(
            [
                load(0),
                jump(libc::BPF_JGT, NEWEST as u32, 0, 1),
                end(ABSENT),
            ]
            .concat(),
        );
        rules.sort_by_key(|(call, _)| *call);
        code.extend(search(&rules));
        Self(code)
    }

    /// Applies the filter to the calling thread, and returns the descriptor on which its brokered calls arrive. Does
    /// not allocate.
    #[allow(unsafe_code)]
    pub fn install(&self) -> io::Result<OwnedFd> {
        // Once the broker has taken a call, a signal must not restart it: it would be carried out twice.
        let flags =
            libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
        let fd = self.apply(flags)?;
        // SAFETY: the kernel has just made this descriptor, and nothing else owns it.
        Ok(unsafe { OwnedFd::from_raw_fd(fd as i32) })
    }

    #[allow(unsafe_code)]
    fn apply(&self, flags: libc::c_ulong) -> io::Result<c_long> {
        let program = libc::sock_fprog {
            len: self.0.len() as u16,
            filter: self.0.as_ptr().cast_mut(),
        };
        // SAFETY: `program` points at instructions that outlive the call, and the kernel only reads them.
        match unsafe {
            libc::syscall(
                libc::SYS_seccomp,
                libc::SECCOMP_SET_MODE_FILTER,
                flags,
                &raw const program,
            )
        } {
            ..0 => Err(io::Error::last_os_error()),
            result => Ok(result),
        }
    }
}

/// For the calling thread under sandbox-runtime, whose own filter lets a pair of datagram sockets be made. Either of
/// those can send to any socket whose file it sees.
pub fn forbid_datagram_pairs() -> io::Result<()> {
    let rules = vec![(libc::SYS_socketpair, sockets(Backend::Runtime))];
    Filter::of(rules).apply(0).map(drop)
}

/// A binary search for the call's number, because the kernel runs the filter for every number as it loads it.
fn search(rules: &[(c_long, Code)]) -> Code {
    if rules.len() <= 4 {
        let tests = rules
            .iter()
            .flat_map(|(call, code)| if_equal(*call as u32, code.clone()));
        return tests.chain(end(ALLOW)).collect();
    }
    let (low, high) = rules.split_at(rules.len() / 2);
    let below = search(low);
    let over = instruction(libc::BPF_JMP | libc::BPF_JA, below.len() as u32, 0, 0);
    [
        jump(libc::BPF_JGE, high[0].0 as u32, 0, 1),
        over,
        below,
        search(high),
    ]
    .concat()
}

/// The filter for creating sockets. It allows only those that must `connect` to reach this machine, since a filter
/// cannot see a datagram's destination.
fn sockets(backend: Backend) -> Code {
    let refuse = || end(fail(libc::EACCES));
    let is = |value: i32, then: Code| if_equal(value as u32, then);
    let kind = || {
        [
            argument(1),
            instruction(libc::BPF_ALU | libc::BPF_AND | libc::BPF_K, 0xf, 0, 0),
        ]
        .concat()
    };
    let unix = [
        kind(),
        is(libc::SOCK_STREAM, end(ALLOW)),
        is(libc::SOCK_SEQPACKET, end(ALLOW)),
        refuse(),
    ]
    .concat();
    let tcp = [
        argument(2),
        is(0, end(ALLOW)),
        is(libc::IPPROTO_TCP, end(ALLOW)),
        refuse(),
    ]
    .concat();
    let internet = match backend {
        Backend::Bubblewrap => end(ALLOW),
        Backend::Landlock | Backend::Runtime => {
            [kind(), is(libc::SOCK_STREAM, tcp), refuse()].concat()
        }
    };
    let routes = [argument(2), is(libc::NETLINK_ROUTE, end(ALLOW)), refuse()].concat();
    [
        argument(0),
        is(libc::AF_UNIX, unix),
        is(libc::AF_INET, internet.clone()),
        is(libc::AF_INET6, internet),
        is(libc::AF_NETLINK, routes),
        end(fail(libc::EAFNOSUPPORT)),
    ]
    .concat()
}

fn if_flags(index: u32, flags: i32, action: u32) -> Code {
    [
        argument(index),
        jump(libc::BPF_JSET, flags as u32, 0, 1),
        end(action),
        end(ALLOW),
    ]
    .concat()
}

/// `then` must end the filter on every path, and be shorter than 256 instructions.
fn if_equal(value: u32, then: Code) -> Code {
    [jump(libc::BPF_JEQ, value, 0, then.len() as u8), then].concat()
}

/// Loads the low half of an argument, which is all that the kernel reads of those tested here.
fn argument(index: u32) -> Code {
    load(16 + 8 * index)
}

fn load(offset: u32) -> Code {
    instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset, 0, 0)
}

fn jump(test: u32, value: u32, if_true: u8, if_false: u8) -> Code {
    instruction(libc::BPF_JMP | test | libc::BPF_K, value, if_true, if_false)
}

fn end(action: u32) -> Code {
    instruction(libc::BPF_RET | libc::BPF_K, action, 0, 0)
}

fn instruction(code: u32, k: u32, jt: u8, jf: u8) -> Code {
    vec![sock_filter {
        code: code as u16,
        jt,
        jf,
        k,
    }]
}

const fn fail(errno: i32) -> u32 {
    libc::SECCOMP_RET_ERRNO | errno as u32
}
