//! Systems with no back end: nothing runs, and the caller is told why.

use std::env::consts::{ARCH, OS};
use std::ffi::OsString;
use std::sync::Arc;

use crate::{Backend, Error, Finished, Gate, Profile};

pub fn run(
    _: Backend,
    _: &Profile,
    _: &[OsString],
    _: Option<&Arc<dyn Gate>>,
) -> Result<Finished, Error> {
    Err(Error::Unavailable(format!(
        "the sandbox needs Linux on x86_64 or aarch64, and this is {OS} on {ARCH}"
    )))
}

pub fn supervise_if_asked() {}
