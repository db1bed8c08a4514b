//! Swaps a placeholder for its secret on the way out, and masks the secret on the way back.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};
use std::{env, thread};

use crate::layout::Layout;
use crate::{Credential, Error, Request, Source};

const COMMAND_TIME: Duration = Duration::from_secs(30);
const LONGEST: u64 = 16 * 1024;

pub struct Secret {
    pub credential: Credential,
    pub placeholder: String,
    /// The program of a [`Source::Command`].
    program: PathBuf,
    fetched: Mutex<Option<(String, Instant)>>,
}

impl Secret {
    /// Credentials that share a variable share its placeholder.
    pub fn new(credential: &Credential, layout: &Layout, earlier: &[Self]) -> Result<Self, Error> {
        let refuse = |why: String| {
            Error::Unenforceable(format!("the credential {}: {why}", credential.variable))
        };
        let program = match &credential.source {
            Source::Variable(name) if env::var(name).is_ok_and(|value| !value.is_empty()) => {
                PathBuf::new()
            }
            Source::Variable(name) => {
                return Err(refuse(format!("the variable {name} is not set")));
            }
            Source::Command { argv, .. } => argv
                .first()
                .and_then(|name| layout.trusted_program(name))
                .ok_or_else(|| {
                    refuse(
                        "its command is not installed, or lies where the sandbox can write".into(),
                    )
                })?,
        };
        let placeholder = match earlier
            .iter()
            .find(|other| other.credential.variable == credential.variable)
        {
            Some(other) => other.placeholder.clone(),
            None => format!("sluicegate-placeholder-{}", earlier.len() + 1),
        };
        Ok(Self {
            credential: credential.clone(),
            placeholder,
            program,
            fetched: Mutex::default(),
        })
    }

    /// Returns the secret if it was added.
    pub fn add_to(&self, request: &mut Request) -> io::Result<Option<String>> {
        let holds = |(name, value): &(String, String)| {
            *name == self.credential.header && value.ends_with(&self.placeholder)
        };
        let Some(index) = request
            .headers
            .iter()
            .position(holds)
            .filter(|_| self.credential.covers(request))
        else {
            return Ok(None);
        };
        let secret = self.value()?;
        let header = &mut request.headers[index].1;
        header.replace_range(header.len() - self.placeholder.len().., &secret);
        // An echo of the secret could not be found in a compressed answer.
        request
            .headers
            .retain(|(name, _)| name != "accept-encoding");
        Ok(Some(secret))
    }

    fn value(&self) -> io::Result<String> {
        let value = match &self.credential.source {
            Source::Variable(name) => env::var(name).unwrap_or_default(),
            Source::Command { argv, lifetime } => {
                let mut fetched = self.fetched.lock().unwrap_or_else(PoisonError::into_inner);
                let fresh = match fetched
                    .take()
                    .filter(|(_, since)| since.elapsed() < *lifetime)
                {
                    Some(fresh) => fresh,
                    None => (output_of(&self.program, &argv[1..])?, Instant::now()),
                };
                fetched.insert(fresh).0.clone()
            }
        };
        match value.trim() {
            value if value.is_empty() || value.contains(char::is_control) => {
                Err(io::Error::other(format!(
                    "the credential {} is not one line of text",
                    self.credential.variable
                )))
            }
            value => Ok(value.to_owned()),
        }
    }
}

/// Runs a credential's command in `/`, where no file that the sandbox wrote can configure it. Its standard error is
/// discarded, since that may hold the secret.
fn output_of(program: &Path, args: &[String]) -> io::Result<String> {
    let mut command = Command::new(program);
    let mut child = command
        .args(args)
        .current_dir("/")
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    let (send, receive) = mpsc::channel();
    let stdout = child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
    thread::Builder::new().spawn(move || send.send(io::read_to_string(stdout.take(LONGEST))))?;
    let output = receive.recv_timeout(COMMAND_TIME);
    if output.is_err() {
        child.kill()?;
    }
    match (child.wait()?, output) {
        (status, Ok(output)) if status.success() => output,
        (status, _) => Err(io::Error::other(format!(
            "the credential's command failed ({status})"
        ))),
    }
}

/// Overwrites secrets with as many asterisks, which keeps the answer's framing. `flush` ends the stream.
pub struct Masked<W> {
    to: W,
    secrets: Vec<String>,
    /// The last bytes written, held back while they could be the start of a secret.
    held: Vec<u8>,
}

impl<W: Write> Masked<W> {
    pub fn new(to: W, secrets: Vec<String>) -> Self {
        Self {
            to,
            secrets,
            held: Vec::new(),
        }
    }
}

impl<W: Write> Write for Masked<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.held.extend_from_slice(bytes);
        let mut safe = self.held.len();
        for secret in self.secrets.iter().map(String::as_bytes) {
            for start in 0..self.held.len() {
                if self.held[start..].starts_with(secret) {
                    self.held[start..start + secret.len()].fill(b'*');
                } else if secret.starts_with(&self.held[start..]) {
                    safe = safe.min(start);
                }
            }
        }
        self.to.write_all(&self.held[..safe])?;
        self.held.drain(..safe);
        self.to.flush().map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.to.write_all(&std::mem::take(&mut self.held))?;
        self.to.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_masked_wherever_the_stream_is_cut() {
        let text = b"a canary, a can, canary and a cana";
        for size in 1..text.len() {
            let mut masked = Masked::new(Vec::new(), vec!["canary".into()]);
            text.chunks(size)
                .for_each(|chunk| masked.write_all(chunk).unwrap());
            masked.flush().unwrap();
            assert_eq!(masked.to, b"a ******, a can, ****** and a cana");
        }
    }
}
