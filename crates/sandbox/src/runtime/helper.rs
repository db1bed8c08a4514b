//! A stub in the sandbox for a program that runs outside. No descriptor can be passed, so its streams are copied.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{env, thread};

use serde::{Deserialize, Serialize};

use super::link::{Link, Opening};
use crate::environment::run_real;
use crate::{Gate, Helper, HelperProcess};

pub const FLAG: &str = "--runtime-helper";
/// The variable that holds `PORT:PASSWORD`.
pub const WAY_OUT: &str = "SLUICEGATE_WAY_OUT";
/// A program's child can keep its errors' pipe, as SSH's shared connection does.
const LAST_ERRORS: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
enum Instruction {
    OpenInput,
    Output,
    Errors,
    Run(Vec<String>),
    /// Exit with this code or, with `None`, run the real program in the sandbox.
    End(Option<u8>),
}

#[derive(Serialize, Deserialize)]
enum Answer {
    Input,
    EndOfInput,
    /// Whether the program succeeded. Comes with its output.
    Ran(bool),
}

pub fn main(args: Vec<OsString>) -> io::Result<u8> {
    let way_out = env::var(WAY_OUT).map_err(io::Error::other)?;
    let (port, password) = way_out.split_once(':').ok_or(io::ErrorKind::InvalidInput)?;
    let opening = Opening::Helper(args.clone(), env::current_dir()?);
    let link = Arc::new(Link::open(
        port.parse().map_err(io::Error::other)?,
        password,
        &opening,
    )?);
    loop {
        let (instruction, bytes) = link.receive()?;
        match instruction {
            Instruction::OpenInput => {
                let link = Arc::clone(&link);
                thread::Builder::new().spawn(move || {
                    link.forward(io::stdin(), &Answer::Input).ok();
                    link.send(&Answer::EndOfInput, &[])
                })?;
            }
            Instruction::Output => io::stdout()
                .write_all(&bytes)
                .and_then(|()| io::stdout().flush())?,
            Instruction::Errors => io::stderr().write_all(&bytes)?,
            Instruction::Run(words) => {
                let (program, words) = words.split_first().ok_or(io::ErrorKind::InvalidInput)?;
                let ran = Command::new(program)
                    .args(words)
                    .stdin(Stdio::null())
                    .output();
                let output = ran
                    .ok()
                    .filter(|it| it.status.success())
                    .map(|it| it.stdout);
                link.send(&Answer::Ran(output.is_some()), &output.unwrap_or_default())?;
            }
            Instruction::End(Some(code)) => return Ok(code),
            Instruction::End(None) => return run_real(&args),
        }
    }
}

/// Serves one helper from outside the sandbox, by passing its request to the gate.
pub fn serve(link: Link, args: Vec<OsString>, folder: PathBuf, gate: &dyn Gate) -> io::Result<()> {
    let (link, is_gone) = (Arc::new(link), Arc::new(AtomicBool::new(false)));
    let ((stdin, input), (sender, outputs)) = (io::pipe()?, mpsc::sync_channel(1));
    let (own_link, own_is_gone) = (Arc::clone(&link), Arc::clone(&is_gone));
    thread::Builder::new().spawn(move || {
        let mut input = Some(input);
        while let Ok((answer, bytes)) = own_link.receive() {
            match answer {
                Answer::Input => drop(input.take_if(|input| input.write_all(&bytes).is_err())),
                Answer::EndOfInput => input = None,
                Answer::Ran(has_worked) => drop(sender.send(has_worked.then_some(bytes))),
            }
        }
        own_is_gone.store(true, Ordering::SeqCst);
    })?;
    let forwarded = |instruction: Instruction| {
        let ((from, to), (forwarding, end), link) =
            (io::pipe()?, mpsc::channel::<()>(), Arc::clone(&link));
        thread::Builder::new().spawn(move || {
            link.forward(from, &instruction).ok();
            drop(forwarding);
        })?;
        Ok::<_, io::Error>((OwnedFd::from(to).into(), end))
    };
    let (stdout, end_of_output) = forwarded(Instruction::Output)?;
    let (stderr, end_of_errors) = forwarded(Instruction::Errors)?;
    let code = gate.serve(Helper {
        args,
        folder,
        stdin: OwnedFd::from(stdin).into(),
        stdout,
        stderr,
        process: Box::new(Stub {
            link: Arc::clone(&link),
            outputs: Mutex::new(outputs),
            is_gone,
        }),
    });
    end_of_output.recv().ok();
    end_of_errors.recv_timeout(LAST_ERRORS).ok();
    link.send(&Instruction::End(code), &[])
}

struct Stub {
    link: Arc<Link>,
    outputs: Mutex<Receiver<Option<Vec<u8>>>>,
    is_gone: Arc<AtomicBool>,
}

impl HelperProcess for Stub {
    fn run(&self, args: &[&str]) -> Option<Vec<u8>> {
        let outputs = self.outputs.lock().ok()?;
        let words = args.iter().map(|&word| word.to_owned()).collect();
        self.link.send(&Instruction::Run(words), &[]).ok()?;
        outputs.recv().ok()?
    }

    fn open_input(&self) {
        self.link.send(&Instruction::OpenInput, &[]).ok();
    }

    fn is_gone(&self) -> bool {
        self.is_gone.load(Ordering::SeqCst)
    }
}
