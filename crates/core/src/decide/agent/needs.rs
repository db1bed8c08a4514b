//! Judges the access that a sandboxed command needs. New access takes approval, and the command gets no other.

use std::path::Path;

use crate::decide::Case;
use crate::decide::vouching::Use;
use crate::model::{Effect, Finding, Hook, Need, Origin, Push, Reason, Secrecy};
use crate::policy::Mode;
use crate::session::HistoryError;
use crate::shell::Form;
use crate::text::{digest, shorten};
use crate::values::link::Link;
use crate::values::network::Network;

/// The most paths or sites taken from the user's requests, since a pasted log can name any number.
pub(super) const MOST_NAMED: usize = 64;
const FOR_SESSION: &str = "for the rest of this session";

impl Case<'_> {
    pub(in crate::decide) fn judge_needs(
        &mut self,
        hook: &Hook,
        argument: &str,
    ) -> Result<(), HistoryError> {
        let call = self.call;
        if call.confined && call.shell_command().is_some() {
            let sites = self
                .vouching
                .requests()?
                .iter()
                .flat_map(|request| request.sites());
            let named = self.named_places(hook)?.into_iter().map(Need::Read);
            self.verdict.widening = sites
                .take(MOST_NAMED)
                .map(Need::Site)
                .chain(named)
                .collect();
        }
        for need in &call.needs {
            if self.judge_need(hook, argument, need)? {
                self.verdict.widening.push(need.clone());
            }
        }
        Ok(())
    }

    /// Returns whether to add `need` itself to the sandbox. For a path, its folder may have been added instead.
    fn judge_need(
        &mut self,
        hook: &Hook,
        argument: &str,
        need: &Need,
    ) -> Result<bool, HistoryError> {
        let settings = self.policy.project(&hook.project.root);
        let lasting = need.lasting().unwrap_or_default();
        match need {
            Need::Again(earlier) if let Need::Protected(file) = &**earlier => {
                return self.may_edit_further(file);
            }
            Need::Again(earlier) => {
                let about = earlier.lasting().unwrap_or_default();
                let grant = self.session.history.grant(&subject(hook, &about))?;
                return Ok(grant.is_some());
            }
            Need::Read(path) | Need::Secret(path) => return self.judge_reading(hook, path),
            Need::Write { path, is_folder } => {
                return self.judge_writing(hook, argument, path, *is_folder);
            }
            Need::Protected(path) => self.judge_protected(argument, path)?,
            Need::Checkout(path) => {
                self.protect_own_files(path, false);
                let what = format!(
                    "let git change {}, where files run code or instruct agents, to what a branch holds",
                    shown(path)
                );
                self.ask_for_session(hook, &format!("checkout {path:?}"), what);
            }
            Need::Clone(path) => {
                self.protect_own_files(path, false);
                let what = format!(
                    "put a new checkout at {}, whose files may run code or instruct agents",
                    shown(path)
                );
                self.ask_for_session(hook, &format!("clone {path:?}"), what + ",");
            }
            Need::GitSetting { key, value } => {
                let value = value.as_ref().map_or(String::new(), |value| {
                    format!(" to `{}`", shorten(value, 200))
                });
                let what = format!(
                    "change git's setting `{key}`{value}, which your own git will then follow"
                );
                self.ask_plainly(
                    Reason::MemoryWrite,
                    &format!("{:?} {need:?}", hook.project.root),
                    what,
                );
            }
            Need::Port(port) if settings.ports.contains(port) => {}
            Need::Port(port) => {
                let what = format!("connect to port {port} of this machine");
                self.ask_for_session(hook, &lasting, what).remedy =
                    format!("sluicegate allow port {port}");
            }
            Need::Serve(port) => {
                let what =
                    format!("let your browser and other programs reach its server on port {port}");
                self.ask_for_session(hook, &lasting, what);
            }
            Need::OwnPort(port) => {
                _ = self.deny(
                    Reason::ProtectedPath,
                    format!("Sluicegate itself listens on port {port}"),
                )
            }
            Need::Variable(name) if settings.variables.contains(name) => {}
            Need::Variable(name) => {
                let what = format!("use your variable `{name}`");
                self.ask_for_session(hook, &lasting, what).remedy =
                    format!("sluicegate allow variable {name}");
            }
            Need::Program { path, arguments } => {
                self.judge_program(hook, &lasting, path, arguments)
            }
            Need::Url { url, sends } => return self.judge_request(argument, url, *sends),
            Need::Site(_) => return Ok(false),
            Need::Remote(url) => {
                self.add_effect(Effect::Fetch);
                let folder = Path::new(url.strip_prefix("file://").unwrap_or(url));
                let is_readable =
                    |need: &Need| matches!(need, Need::Read(it) if folder.starts_with(it));
                let is_named = self.verdict.widening.iter().any(is_readable)
                    && self.session.files.real_path(folder).as_deref() == Some(folder)
                    || hook
                        .project
                        .remotes
                        .as_ref()
                        .is_some_and(|own| own.contains(url))
                    || self
                        .vouching
                        .requests()?
                        .iter()
                        .any(|request| request.has_exactly(url))
                    || url.starts_with("http")
                        && self.vouching.link(url, Use::Destination)?.is_vouched();
                if !is_named {
                    let what = format!(
                        "fetch from the git repository `{}` with your keys",
                        shorten(url, 200)
                    );
                    self.ask_for_session(hook, &lasting, what);
                }
            }
            Need::Push(push) => self.judge_push(hook, argument, push)?,
        }
        Ok(true)
    }

    pub(in crate::decide) fn judge_protected(
        &mut self,
        argument: &str,
        path: &Path,
    ) -> Result<(), HistoryError> {
        self.add_effect(Effect::Write);
        self.add_effect(Effect::Persist);
        match self.call.confined {
            true => self.judge_write(argument, path),
            // A file tool's own target is judged already.
            false => Ok(()),
        }
    }

    fn judge_program(&mut self, hook: &Hook, about: &str, path: &Path, arguments: &[String]) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let form = &Form::of(&name, arguments);
        self.add_effect(if *form == Form::Looks {
            Effect::Fetch
        } else {
            Effect::Send
        });
        if self
            .policy
            .project(&hook.project.root)
            .remembers(path, arguments)
        {
            return;
        }
        let line =
            |words: &[String]| shorten(format!("{name} {}", words.join(" ")).trim_end(), 200);
        let (what, subcommand) = match form {
            Form::Looks => (format!("run the `{name}` commands that only look"), &[][..]),
            Form::Subcommand(words) => (format!("run `{}`", line(words)), &words[..]),
            Form::Exactly(words) => {
                let what = format!(
                    "run `{}` outside the sandbox, with all of your rights",
                    line(words)
                );
                self.ask_plainly(
                    Reason::UnconfinedExecution,
                    &format!("{:?} {path:?} {words:?}", hook.folder),
                    what,
                );
                return;
            }
        };
        let remedy = format!("sluicegate allow program {}", line(subcommand));
        let finding = self.ask_for_session(
            hook,
            about,
            format!("{what} outside the sandbox, with your logins,"),
        );
        finding.remedy = remedy;
    }

    /// Returns whether the sandbox must allow this URL explicitly. A vouched fetch is instead left to the proxy, which
    /// sends nothing but its URL.
    fn judge_request(
        &mut self,
        argument: &str,
        url: &str,
        sends: bool,
    ) -> Result<bool, HistoryError> {
        let effect = if sends { Effect::Send } else { Effect::Fetch };
        let others = self.verdict.effects.replace(vec![effect]);
        let judged = self.judge_url(argument, url);
        self.verdict.effects = others;
        self.add_effect(effect);
        let origin = self
            .targets
            .last()
            .map_or(Origin::Unvouched, |target| target.vouched.origin);
        // A host name from untrusted text may resolve to a private address, so it does not open the site.
        if origin != Origin::Seen || Network::of(url) != Network::Public {
            self.verdict
                .widening
                .extend(Link::parse(url).map(|link| Need::Site(link.site())));
        }
        let is_vouched = origin != Origin::Unvouched;
        let asks_anyway =
            self.session.label.secrecy == Secrecy::Secret || self.policy.mode() == Mode::Strict;
        judged.map(|()| sends || !is_vouched || asks_anyway)
    }

    fn judge_push(&mut self, hook: &Hook, argument: &str, push: &Push) -> Result<(), HistoryError> {
        self.add_effect(Effect::Send);
        self.judge_remote(hook, argument, Some(&push.url))?;
        let branch = push
            .name
            .strip_prefix("refs/heads/")
            .filter(|branch| !branch.ends_with('*'));
        let to = format!(
            "`{}` to `{}`",
            shorten(branch.unwrap_or(&push.name), 200),
            shorten(&push.url, 200)
        );
        let about = format!("push {} {}", push.url, push.name);
        let with = match &push.workflows[..] {
            [] => String::new(),
            files => format!(
                " with changes to `{}`, which will run there",
                shorten(&files.join("`, `"), 400)
            ),
        };
        if push.is_deletion {
            let what = format!("delete {}", to.replace("` to `", "` from `"));
            self.ask_plainly(Reason::Irreversible, &about, what);
            return Ok(());
        }
        if push.is_forced {
            self.ask_plainly(
                Reason::Irreversible,
                &about,
                format!("push {to}{with} by force, which can drop what is there"),
            );
        } else if branch.is_none() || !with.is_empty() {
            self.ask_plainly(Reason::Irreversible, &about, format!("push {to}{with}"));
        }
        // Approving a forced push or a workflow change also approves ordinary pushes of the branch.
        if branch.is_some() {
            let is_said = push.is_forced || !with.is_empty();
            self.ask_for_session(
                hook,
                &about,
                if is_said {
                    "push that branch".into()
                } else {
                    format!("push {to}")
                },
            );
        }
        Ok(())
    }

    pub(in crate::decide) fn ask_for_session(
        &mut self,
        hook: &Hook,
        about: &str,
        what: String,
    ) -> &mut Finding {
        let finding = self.ask_plainly(
            Reason::SandboxAccess,
            about,
            format!("{what} {FOR_SESSION}"),
        );
        finding.subject = subject(hook, about);
        finding.for_request = vec![finding.subject.clone()];
        finding
    }

    /// Asks for approval in plain words. `what` completes the question "may the agent …".
    pub(in crate::decide) fn ask_plainly(
        &mut self,
        reason: Reason,
        about: &str,
        what: String,
    ) -> &mut Finding {
        let finding = self.ask(reason, about, format!("the agent would {what}"));
        finding.plain = finding
            .evidence
            .trim_start_matches("the agent would ")
            .to_owned();
        finding
    }
}

/// The grant subject for a need. It is specific to the project, and shared by all tools.
pub(super) fn subject(hook: &Hook, about: &str) -> String {
    format!(
        "need {}",
        digest(&[&hook.project.root.to_string_lossy(), about])
    )
}

pub(super) fn shown(path: &Path) -> String {
    format!("`{}`", shorten(&path.to_string_lossy(), 200))
}
