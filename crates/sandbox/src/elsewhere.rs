//! What stands in for `linux/` on other systems.

use std::env::ArgsOs;
use std::env::consts::{ARCH, OS};
use std::ffi::OsString;
use std::iter::Skip;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::{env, io};

use crate::{Backend, Error, Finished, Gate, Listener, Profile};

pub const BACKENDS: &[Backend] = &[Backend::Runtime];

pub fn run(
    backend: Backend,
    _: &Profile,
    _: &[OsString],
    _: Option<&Arc<dyn Gate>>,
) -> Result<Finished, Error> {
    Err(Error::Unavailable(format!(
        "{backend} needs Linux on x86_64 or aarch64, and this is {OS} on {ARCH}"
    )))
}

pub fn play(_: &str, _: Skip<ArgsOs>) -> Option<io::Result<u8>> {
    None
}

pub fn end_processes(_: &Path) {}

pub fn is_open_for_writing(_: &Path) -> bool {
    false
}

pub fn is_sessions_port(_: &str, _: u16) -> bool {
    false
}

/// Those of `ports` on which one of this user's processes listens.
pub fn listeners(ports: &[u16]) -> Vec<Listener> {
    let lsof = ["/usr/sbin/lsof", "/usr/bin/lsof"].map(Path::new);
    let Some(lsof) = lsof
        .iter()
        .find(|it| !ports.is_empty() && it.is_absolute() && it.is_file())
    else {
        return Vec::new();
    };
    let listed = Command::new(lsof)
        .args(["-nP", "+c0", "-iTCP", "-sTCP:LISTEN", "-Fcn"])
        .stdin(Stdio::null())
        .output();
    let listed = listed.map(|it| it.stdout).unwrap_or_default();
    let own = env::current_exe().unwrap_or_default();
    let own = own.file_name().unwrap_or_default().to_string_lossy();
    let (mut found, mut is_own) = (Vec::new(), false);
    for line in String::from_utf8_lossy(&listed).lines() {
        match line.split_at_checked(1) {
            // The kernel keeps 15 characters of a name, or more.
            Some(("c", name)) => is_own = name == own || name.len() >= 15 && own.starts_with(name),
            Some(("n", address)) => {
                let port = address.rsplit(':').next().and_then(|it| it.parse().ok());
                let port = port.filter(|port| ports.contains(port));
                found.extend(port.map(|port| Listener { port, is_own }));
            }
            _ => {}
        }
    }
    found
}

#[cfg(all(test, unix))]
mod tests {
    use std::io::{BufRead, BufReader};
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn lsof_tells_our_own_ports_from_those_of_other_programs() {
        let ours = TcpListener::bind("127.0.0.1:0").unwrap();
        let ours = ours.local_addr().unwrap().port();
        let script = "import socket; s = socket.create_server(('127.0.0.1', 0)); \
                      print(s.getsockname()[1], flush=True); input()";
        let mut other = Command::new("python3")
            .args(["-c", script])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let line = BufReader::new(other.stdout.take().unwrap()).lines().next();
        let theirs: u16 = line.unwrap().unwrap().parse().unwrap();
        let owners =
            |port| -> Vec<bool> { listeners(&[port]).iter().map(|it| it.is_own).collect() };
        assert_eq!((owners(ours), owners(theirs)), (vec![true], vec![false]));
        other.kill().and_then(|()| other.wait()).unwrap();
        assert!(owners(theirs).is_empty());
    }
}
