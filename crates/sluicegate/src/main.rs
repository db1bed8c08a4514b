//! The `sluicegate` command.
#![cfg_attr(fuzzing, no_main)]

mod cli;
mod commands;
mod confine;
#[cfg(fuzzing)]
mod fuzz;
mod hook;
mod setup;
mod stdio_client;
mod terminal;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use clap::Parser;
use sluicegate_core::visible_lines;

fn main() -> ExitCode {
    sluicegate_sandbox::supervise_if_asked();
    sluicegate_monitor::lock_by_open_file();
    cli::Cli::parse().run().unwrap_or_else(|error| {
        // The reader of our output, such as `head`, has exited. 141 is the shell's code for that.
        if error
            .downcast_ref::<std::io::Error>()
            .is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
        {
            return ExitCode::from(141);
        }
        let _ = writeln!(
            std::io::stderr(),
            "error: {}",
            visible_lines(&format!("{error:#}"))
        );
        ExitCode::FAILURE
    })
}
