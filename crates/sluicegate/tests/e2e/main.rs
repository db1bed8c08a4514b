//! Tests that drive the real binary. They share one test program, so that it is linked once.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod agent;
mod check;
mod demo;
mod drills;
mod evidence;
mod fleet;
mod gateway;
mod handles;
#[cfg(target_os = "linux")]
mod hooks;
mod init;
mod judge;
mod packaging;
mod probe;
mod replay;
mod rig;
#[cfg(target_os = "linux")]
mod sandbox;
mod scenarios;
mod tools;
