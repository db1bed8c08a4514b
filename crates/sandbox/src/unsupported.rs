//! Systems with no back end: nothing runs, and the caller is told why.

use std::env::consts::{ARCH, OS};
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::{Backend, Error, Finished, Gate, HostPattern, Listener, Profile};

pub fn run(
    _: Backend,
    _: &Profile,
    _: &[OsString],
    _: Option<&Arc<dyn Gate>>,
) -> Result<Finished, Error> {
    Err(unavailable())
}

pub fn supervise_if_asked() {}

pub fn listeners(_: &[u16]) -> Vec<Listener> {
    Vec::new()
}

pub fn always_passes(_: &str) -> bool {
    true
}

pub fn is_open_for_writing(_: &Path) -> bool {
    false
}

pub fn is_sessions_port(_: &str, _: u16) -> bool {
    false
}

pub fn mirrors(_: &Path) -> Vec<HostPattern> {
    Vec::new()
}

pub fn make_scratch(_: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn end_session(_: &Path, _: &Path) -> io::Result<()> {
    Ok(())
}

pub fn detach() -> Result<Caller, Error> {
    Err(unavailable())
}

pub enum Caller {}

impl Caller {
    pub fn leave(&self, _: u8) {}
}

pub enum View {}

impl View {
    pub fn new(_: &Profile) -> Result<Self, Error> {
        Err(unavailable())
    }

    pub fn can_read(&self, _: &Path) -> bool {
        match *self {}
    }

    pub fn can_write(&self, _: &Path) -> bool {
        match *self {}
    }

    pub fn is_hidden(&self, _: &Path) -> bool {
        match *self {}
    }

    pub fn protects(&self, _: &Path) -> bool {
        match *self {}
    }

    pub fn is_sealed(&self, _: &Path) -> bool {
        match *self {}
    }

    pub fn is_plantable(&self, _: &Path) -> bool {
        match *self {}
    }

    pub fn trusted_program(&self, _: &str) -> Option<PathBuf> {
        match *self {}
    }
}

fn unavailable() -> Error {
    Error::Unavailable(format!(
        "the sandbox needs Linux on x86_64 or aarch64, and this is {OS} on {ARCH}"
    ))
}
