//! A stub in the sandbox for a program that runs outside. It sends its arguments and streams to the caller, and waits.

use std::env::{self, ArgsOs};
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::iter::Skip;
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::environment::run_real;
use crate::layout::Layout;
use crate::platform::system::channel::Channel;
use crate::{Gate, Helper, HelperProcess};

pub const FLAG: &str = "--sandbox-helper";
/// No such device exists. When a helper opens it, the broker returns a channel to the caller.
pub const DEVICE: &str = "/dev/sluicegate";

#[derive(Serialize, Deserialize)]
enum Instruction {
    Run(Vec<String>),
    /// Exit with this code or, with `None`, run the real program in the sandbox.
    End(Option<u8>),
}

pub fn main(args: Skip<ArgsOs>) -> io::Result<u8> {
    let args: Vec<OsString> = args.collect();
    let channel = Channel(File::options().read(true).write(true).open(DEVICE)?.into());
    let (stdin, stdout, stderr) = (io::stdin(), io::stdout(), io::stderr());
    channel.send(
        &(&args, env::current_dir()?),
        &[stdin.as_fd(), stdout.as_fd(), stderr.as_fd()],
    )?;
    loop {
        match channel.receive()?.0 {
            Instruction::End(Some(code)) => return Ok(code),
            Instruction::End(None) => return run_real(&args),
            Instruction::Run(words) => {
                let (program, words) = words.split_first().ok_or(io::ErrorKind::InvalidInput)?;
                let output = Command::new(program)
                    .args(words)
                    .stdin(Stdio::null())
                    .output();
                let output = output.ok().filter(|output| output.status.success());
                channel.send(&output.map(|output| output.stdout), &[])?;
            }
        }
    }
}

/// Serves one helper from outside the sandbox, by passing its request to the gate.
pub fn serve(channel: Channel, gate: &dyn Gate, layout: &Layout) -> io::Result<()> {
    let ((args, folder), fds) = channel.receive::<(Vec<OsString>, PathBuf)>()?;
    let [stdin, stdout, stderr] = <[_; 3]>::try_from(fds)
        .map_err(|_| io::ErrorKind::InvalidData)?
        .map(File::from);
    let channel = Arc::new(channel);
    let code = gate.serve(Helper {
        args,
        folder: layout.outside(&folder),
        stdin,
        stdout,
        stderr,
        process: Box::new(Arc::clone(&channel)),
    });
    channel.send(&Instruction::End(code), &[])
}

impl HelperProcess for Arc<Channel> {
    fn run(&self, args: &[&str]) -> Option<Vec<u8>> {
        let words = args.iter().map(|&word| word.to_owned()).collect();
        self.send(&Instruction::Run(words), &[]).ok()?;
        self.receive().ok()?.0
    }

    fn is_gone(&self) -> bool {
        self.is_readable()
    }
}
