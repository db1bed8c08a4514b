//! Windows has no resident, so each hook decides by itself.

use std::path::Path;

use anyhow::{Result, bail};
use sluicegate_runtime::Context;

use super::Options;

pub enum Turn {}

impl Turn {
    pub fn take(_: &Options, _: &Context, _: &Path, _: &[u8]) -> Option<Self> {
        None
    }

    pub fn ask(&self, _: &[u8]) -> Option<Result<Option<String>>> {
        match *self {}
    }

    pub fn start_resident(self) -> std::io::Result<()> {
        match self {}
    }
}

pub fn serve(_: Options, _: &Path) -> Result<()> {
    bail!("there is no resident process on this system")
}
