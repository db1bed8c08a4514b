//! Speaks git's remote-helper protocol to a git in the sandbox, and reaches the remote with the user's keys.
//!
//! A fetch is relayed to the remote's `upload-pack`. A push is parsed, so that each ref can be judged.

pub(crate) mod push;

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread;

use self::push::Push;
use crate::remote::Ssh;
use crate::{Git, Repository, Settings, Update, is_id, local_path, output};

/// The program name under which git looks for this remote helper.
pub const HELPER: &str = "git-remote-sluicegate";
const LONGEST_LINE: u64 = 64 << 10;
/// The protocols that git may use. With any other, a URL could name a program to run.
const PROTOCOLS: &str = "file:git:http:https:ssh";

/// What the transport needs from its caller: answers from the git in the sandbox, and policy decisions.
pub trait Client: Sync {
    /// The id that a name stands for in the repository that pushes.
    fn resolve(&self, name: &str) -> Option<String>;

    /// The repository that pushes.
    fn repository(&self) -> Option<Repository>;

    /// Commits that the remote is known to have had.
    fn earlier_tips(&self) -> Vec<String>;

    /// Whether a file, or anything in a folder, would run on the remote's side, as a CI workflow does.
    fn runs_there(&self, path: &str) -> bool;

    /// Judges a push. An error is shown as git's reason.
    fn admit(&self, updates: &[Update]) -> Result<(), String>;

    /// Reports a request from git that is not supported, and is never passed on to the remote.
    fn cannot(&self, what: &str);

    /// Reports the refs and ids that the remote advertises, before the git in the sandbox has their objects.
    fn advertised(&self, refs: &[(String, String)]);
}

pub struct Transport<'a> {
    pub git: &'a Git,
    pub settings: &'a Settings,
    /// The remote's URL: one that the user has configured or approved. A local path must be absolute.
    pub url: &'a str,
    pub client: &'a dyn Client,
    pub errors: &'a File,
}

impl Transport<'_> {
    pub fn serve(&self, input: impl Read + Send + 'static, mut out: impl Write) -> io::Result<()> {
        let (mut input, mut push) = (BufReader::new(input), Push::new(self));
        // Over the web only git's own helper can connect, and only to a server that speaks version 2.
        let (mut web, mut copy) = (None, None);
        while let Some(line) = read_line(&mut input)?.filter(|line| !line.is_empty()) {
            let answer = match line.split_once(' ').unwrap_or((&line, "")) {
                ("capabilities", _) => {
                    web = self
                        .url
                        .starts_with("http")
                        .then(|| self.connect_web())
                        .transpose()?
                        .flatten();
                    format!(
                        "{}connect\npush\noption\n\n",
                        if web.is_some() { "stateless-" } else { "" }
                    )
                }
                ("connect" | "stateless-connect", "git-upload-pack") => {
                    let server = match web {
                        Some(server) => server,
                        None => self.connect(&mut copy)?,
                    };
                    out.write_all(b"\n")?;
                    return self.join(server, input, out);
                }
                ("connect" | "stateless-connect", _) => "fallback\n".into(),
                ("option", option) => format!("{}\n", push.set_option(option)),
                ("list", _) => push.list()?,
                ("push", _) => {
                    let mut lines = vec![line];
                    while let Some(line) = read_line(&mut input)?.filter(|line| !line.is_empty()) {
                        lines.push(line);
                    }
                    push.run(&lines)?
                }
                _ => {
                    return Err(io::Error::other(
                        "git asked for something other than a fetch or a push",
                    ));
                }
            };
            out.write_all(answer.as_bytes())?;
        }
        Ok(())
    }

    /// A git that is in no repository, and that has the user's settings for remotes.
    pub(crate) fn command(&self) -> Command {
        let mut command = self.git.command();
        self.settings.apply(&mut command);
        command.env("GIT_ALLOW_PROTOCOL", PROTOCOLS);
        command
    }

    fn connect_web(&self) -> io::Result<Option<Server>> {
        let mut helper = self.command();
        helper.arg(if self.url.starts_with("https") {
            "remote-https"
        } else {
            "remote-http"
        });
        // With no repository the helper refuses to do more than list.
        let empty = tempfile::tempdir()?;
        output(
            self.git
                .command()
                .args(["init", "--bare", "--template="])
                .arg(empty.path()),
            b"",
        )?;
        let mut server = self.start(
            helper
                .args([self.url, self.url])
                .env("GIT_DIR", empty.path()),
        )?;
        server
            .process
            .stdin
            .as_mut()
            .map(|to| to.write_all(b"stateless-connect git-upload-pack\n"))
            .transpose()?;
        match read_line(&mut server.answers)?.as_deref() {
            Some("") => Ok(Some(server)),
            Some(_) => Ok(None),
            None => Err(io::ErrorKind::ConnectionAborted.into()),
        }
    }

    fn connect(&self, copy: &mut Option<tempfile::TempDir>) -> io::Result<Server> {
        let mut command = self.command();
        if let Some(path) = local_path(self.url, Path::new("/")) {
            command.arg("upload-pack").arg(path);
        } else if let Some(ssh) = Ssh::of(self.url) {
            let quoted = |word: &str| format!("'{}'", word.replace('\'', r"'\''"));
            let program = (std::env::var("GIT_SSH_COMMAND").ok())
                .or_else(|| self.settings.get("core.sshcommand").map(str::to_owned))
                .or_else(|| {
                    std::env::var("GIT_SSH")
                        .ok()
                        .map(|program| quoted(&program))
                });
            command = self.git.beside("/bin/sh");
            command
                .arg("-c")
                .arg(format!("{} \"$@\"", program.as_deref().unwrap_or("ssh")))
                .arg("ssh");
            command.args(["-o", "SendEnv=GIT_PROTOCOL"]);
            command.args(
                ssh.port
                    .iter()
                    .flat_map(|port| ["-p".to_owned(), port.to_string()]),
            );
            command
                .arg(ssh.host)
                .arg(format!("git-upload-pack {}", quoted(&ssh.path)));
        } else {
            // Any other server is served from a temporary mirror clone, which is slow but always works.
            let copy = copy.insert(tempfile::tempdir()?).path();
            output(
                self.command()
                    .args(["clone", "--mirror", "--template=", "--", self.url])
                    .arg(copy),
                b"",
            )?;
            command.arg("upload-pack").arg(copy);
        }
        self.start(command.env("GIT_PROTOCOL", "version=2"))
    }

    fn start(&self, command: &mut Command) -> io::Result<Server> {
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(self.errors.try_clone()?);
        let mut process = command.spawn()?;
        let answers = BufReader::new(process.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?);
        Ok(Server { process, answers })
    }

    fn join(
        &self,
        mut server: Server,
        mut input: impl BufRead + Send + 'static,
        mut out: impl Write,
    ) -> io::Result<()> {
        let mut to = server
            .process
            .stdin
            .take()
            .ok_or(io::ErrorKind::BrokenPipe)?;
        // Once connected, git's HTTP helper accepts no more commands, so the sandbox cannot inject one here.
        thread::Builder::new().spawn(move || copy_packets(&mut input, &mut to))?;
        let mut refs = Vec::new();
        while let Some(packet) = read_packet(&mut server.answers)? {
            let mut words = packet[4..]
                .split(|byte| b" \0\n".contains(byte))
                .map(String::from_utf8_lossy);
            match (
                packet.get(4).is_some_and(u8::is_ascii_hexdigit),
                words.next(),
                words.next(),
            ) {
                (true, Some(id), Some(name)) if is_id(&id) => {
                    refs.push((name.into_owned(), id.into_owned()))
                }
                _ if !refs.is_empty() => self.client.advertised(&std::mem::take(&mut refs)),
                _ => {}
            }
            out.write_all(&packet)?;
        }
        Ok(())
    }
}

struct Server {
    process: Child,
    answers: BufReader<std::process::ChildStdout>,
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).ok();
    }
}

fn copy_packets(from: &mut impl BufRead, to: &mut impl Write) -> io::Result<()> {
    while let Some(packet) = read_packet(from)? {
        to.write_all(&packet)?;
    }
    Ok(())
}

/// Reads one pkt-line, including its four-digit length. `None` at the end of the stream.
fn read_packet(from: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
    if from.fill_buf()?.is_empty() {
        return Ok(None);
    }
    let mut packet = vec![0; 4];
    from.read_exact(&mut packet)?;
    let length = std::str::from_utf8(&packet)
        .ok()
        .and_then(|digits| usize::from_str_radix(digits, 16).ok());
    packet.resize(
        length
            .ok_or_else(|| io::Error::other("the remote does not speak git's protocol"))?
            .max(4),
        0,
    );
    from.read_exact(&mut packet[4..])?;
    Ok(Some(packet))
}

fn read_line(from: &mut impl BufRead) -> io::Result<Option<String>> {
    let mut line = String::new();
    let count = from.take(LONGEST_LINE).read_line(&mut line)?;
    Ok((count > 0).then(|| line.trim_end_matches('\n').to_owned()))
}
