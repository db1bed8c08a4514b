//! Windows has no resident, so each hook decides by itself.

use std::path::Path;
use std::thread::Builder;
use std::time::Duration;

use anyhow::{Result, bail};

use super::Decides;

pub enum Turn {}

impl Turn {
    pub fn take(_: &str, _: &Path, _: &[u8]) -> Option<Self> {
        None
    }

    pub fn ask(&self, _: &[u8]) -> Option<Result<Option<String>>> {
        match *self {}
    }

    pub fn start_resident(self) -> std::io::Result<()> {
        match self {}
    }
}

pub fn serve(_: impl Decides, _: &Path, _: Builder, _: Duration) -> Result<()> {
    bail!("there is no resident process on this system")
}
