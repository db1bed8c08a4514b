//! Runs a program outside the sandbox for a command inside, if the user has agreed to that form of it.

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use serde_json::json;
use sluicegate_core::{Form, Need, OUTSIDE_PROGRAMS, ProjectSettings, Route};
use sluicegate_sandbox::{Helper, View};

use super::egress::Egress;
use super::notes::Notes;
use super::{SessionFiles, SessionInfo};

const POLL: Duration = Duration::from_millis(10);
const FAILED: u8 = 126;
const LARGEST_INPUT: u64 = 1 << 20;

pub struct Programs {
    pub view: Arc<View>,
    pub files: SessionFiles,
    pub facts: SessionInfo,
    pub home: PathBuf,
    pub settings: ProjectSettings,
    pub widening: Vec<Need>,
}

/// The programs that a command may want outside, by name.
pub fn known(settings: &ProjectSettings) -> impl Iterator<Item = &str> {
    let remembered = settings
        .programs
        .iter()
        .filter_map(|(path, _)| path.file_name()?.to_str());
    OUTSIDE_PROGRAMS.iter().copied().chain(remembered)
}

/// Finds the program `name`, unless a confined command could have planted it.
pub fn find(name: &str, settings: &ProjectSettings, view: &View) -> Option<PathBuf> {
    let mut remembered = settings.programs.iter().map(|(path, _)| path);
    let remembered =
        remembered.find(|path| path.ends_with(name) && path.is_file() && !view.is_plantable(path));
    remembered.cloned().or_else(|| view.trusted_program(name))
}

/// Whether the arguments only ask for help or the version, which works inside the sandbox.
pub fn only_describes_itself(arguments: &[String]) -> bool {
    arguments.last().is_none_or(|last| last == "--help")
        || arguments == ["--version"]
        || arguments[0] == "help"
}

/// The program's standard input, and a copy as text for the monitor to judge. Input is passed on unread only if the
/// user approved the exact command line.
fn input_for(form: &Form, arguments: &[String], helper: &Helper) -> Result<(File, String)> {
    let stdin = &helper.stdin;
    if matches!(form, Form::Exactly(_)) {
        helper.process.open_input();
        return Ok((stdin.try_clone()?, String::new()));
    }
    let (mut copy, mut bytes) = (tempfile::tempfile()?, Vec::new());
    if arguments.iter().any(|word| word == "-") {
        helper.process.open_input();
        stdin.take(LARGEST_INPUT + 1).read_to_end(&mut bytes)?;
    }
    ensure!(
        bytes.len() as u64 <= LARGEST_INPUT,
        "its input is over 1 MiB"
    );
    copy.write_all(&bytes).and_then(|()| copy.rewind())?;
    Ok((copy, format!("\n{}", String::from_utf8_lossy(&bytes))))
}

impl Programs {
    pub fn serve(&self, helper: Helper, egress: &Egress, notes: &Notes) -> Option<u8> {
        let words: Vec<String> = helper
            .args
            .iter()
            .map(|word| word.to_str().map(str::to_owned))
            .collect::<Option<_>>()?;
        let (name, arguments) = words
            .split_first()
            .filter(|(name, rest)| !name.contains('/') && !only_describes_itself(rest))?;
        let program = find(name, &self.settings, &self.view)?;
        let covers = |need: &Need| match need {
            Need::Program {
                path,
                arguments: shown,
            } => *path == program && Form::of(name, shown).covers(name, arguments),
            _ => false,
        };
        let is_approved = self.widening.iter().any(covers);
        let is_remembered = self.settings.remembers(&program, arguments)
            || (self.widening.iter()).any(|need| matches!(need, Need::Again(it) if covers(it)));
        if !is_approved && !is_remembered {
            let line = shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default();
            notes.refusal(
                &format!("`{name}` ran inside, without the user's logins and sockets"),
                &format!("program:{line}"),
            );
            return None;
        }
        let route = if is_approved {
            Route::Approved
        } else {
            Route::Listed
        };
        let form = Form::of(name, arguments);
        let ran = input_for(&form, arguments, &helper)
            .and_then(|(input, text)| {
                let (url, body) = (format!("file://{}", program.display()), arguments.join(" ") + &text);
                let call = json!({ "method": "program", "host": "localhost", "url": url, "headers": [], "body": body });
                let record = egress.record(form == Form::Looks, route, call).map_err(|why| anyhow!(why))?;
                let ran = self.run(&program, arguments, Helper { stdin: input, ..helper });
                record.end(matches!(ran, Ok(0)));
                ran
            });
        Some(ran.unwrap_or_else(|error| {
            notes.add(format!(
                "Sluicegate did not run `{name}` outside its sandbox: {error:#}"
            ));
            FAILED
        }))
    }

    fn run(&self, program: &Path, arguments: &[String], helper: Helper) -> Result<u8> {
        let root = &self.facts.hook.project.root;
        let folder = Some(&helper.folder)
            .filter(|folder| self.view.can_write(folder))
            .unwrap_or(root);
        let arguments: Vec<PathBuf> = (arguments.iter().map(PathBuf::from))
            .map(|word| {
                self.facts
                    .in_temporary(&word, &self.home)
                    .filter(|own| own.exists())
                    .unwrap_or(word)
            })
            .collect();
        // A path that the user saw in the arguments must not turn out to be a symlink to another file.
        let values = arguments
            .iter()
            .filter_map(|word| word.to_str()?.rsplit(['=', '@']).next());
        let named: Vec<PathBuf> = values
            .filter(|word| !word.contains('\n'))
            .map(|word| folder.join(word))
            .chain([folder.clone()])
            .collect();
        let (holds, call) = (
            self.files.holds()?,
            format!("program {:?}", std::thread::current().id()),
        );
        holds.hold(&self.files.name, &call, &named)?;
        let _release =
            scopeguard::guard((), |()| drop(holds.release(&self.files.name, Some(&call))));
        for path in &named {
            let leads_out = path.canonicalize().is_ok_and(|real| {
                !self.view.can_read(&real) && !real.starts_with(&self.facts.scratch)
            });
            let is_planted = path.ancestors().any(|step| {
                step.is_symlink() && step.parent().is_some_and(|up| self.view.is_plantable(up))
            });
            ensure!(
                !(leads_out && is_planted),
                "{} is a link that leads out of the sandbox",
                path.display()
            );
        }

        let mut command = Command::new(program);
        command
            .args(arguments)
            .current_dir(folder)
            .env("PATH", super::trusted_path(&self.view));
        for (name, _) in std::env::vars_os()
            .filter(|(name, _)| name.as_encoded_bytes().starts_with(b"SLUICEGATE_"))
        {
            command.env_remove(name);
        }
        let mut child = command
            .stdin(helper.stdin)
            .stdout(helper.stdout)
            .stderr(helper.stderr)
            .spawn()?;
        loop {
            if let Some(status) = child.try_wait()? {
                return Ok(status.code().map_or(FAILED, |code| code as u8));
            }
            if helper.process.is_gone() {
                child.kill()?;
            }
            std::thread::sleep(POLL);
        }
    }
}
