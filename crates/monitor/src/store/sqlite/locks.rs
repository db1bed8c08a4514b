//! Has SQLite lock by open file, and not by process.
//!
//! A process loses its POSIX locks on a file when it closes any descriptor of it. So by following a project's link to the
//! database, as `.env` or any other name, it would let others truncate or write the files under it.

/// Call it once, before any thread starts or any database is opened. It holds for every database of this process.
#[doc(hidden)]
pub fn lock_by_open_file() {
    #[cfg(all(target_os = "linux", target_pointer_width = "64"))]
    linux::install();
}

#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
#[allow(unsafe_code)]
mod linux {
    use std::ffi::{c_int, c_void};

    type Fcntl = unsafe extern "C" fn(c_int, c_int, *mut c_void) -> c_int;

    pub fn install() {
        // SAFETY: the default VFS is static, and this is its documented way to replace a system call. SQLite casts the
        // pointer back to `fcntl`'s type, and Linux passes a variadic argument as it does a fixed one.
        unsafe {
            let vfs = rusqlite::ffi::sqlite3_vfs_find(std::ptr::null());
            if let Some(replace) = vfs.as_ref().and_then(|it| it.xSetSystemCall) {
                let call = std::mem::transmute::<Fcntl, unsafe extern "C" fn()>(fcntl);
                replace(vfs, c"fcntl".as_ptr(), Some(call));
            }
        }
    }

    /// Both kinds of lock exclude each other, so other programs can still share the database.
    unsafe extern "C" fn fcntl(file: c_int, command: c_int, argument: *mut c_void) -> c_int {
        let by_file = match command {
            libc::F_GETLK => Some(libc::F_OFD_GETLK),
            libc::F_SETLK => Some(libc::F_OFD_SETLK),
            libc::F_SETLKW => Some(libc::F_OFD_SETLKW),
            _ => None,
        };
        // SAFETY: these are SQLite's own arguments, and with those three commands the last is its `flock`.
        unsafe {
            if let Some(by_file) = by_file {
                (*argument.cast::<libc::flock>()).l_pid = 0;
                let result = libc::fcntl(file, by_file, argument);
                // Not every kernel or file system has them.
                if result != -1 || *libc::__errno_location() != libc::EINVAL {
                    return result;
                }
            }
            libc::fcntl(file, command, argument)
        }
    }
}
