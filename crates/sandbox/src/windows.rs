//! Windows has no back end: nothing runs, and the caller is told why.

use std::env::ArgsOs;
use std::ffi::OsString;
use std::io;
use std::iter::Skip;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use std::fs::remove_dir_all as remove_tree;

use crate::{Error, Finished, Gate, HostPattern, Profile};

pub fn run(_: &Profile, _: &[OsString], _: Option<&Arc<dyn Gate>>) -> Result<Finished, Error> {
    Err(unavailable())
}

pub fn play(_: &str, _: Skip<ArgsOs>) -> Option<io::Result<u8>> {
    None
}

pub fn always_passes(_: &str) -> bool {
    true
}

pub fn mirrors(_: &Path) -> Vec<HostPattern> {
    Vec::new()
}

pub fn make_scratch(_: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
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
    Error::Unavailable("the sandbox needs Linux or macOS".into())
}
