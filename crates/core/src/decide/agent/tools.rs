//! The targets of a coding agent's own tools, which are judged against its project.

use std::path::{Path, PathBuf};

use crate::agent::file_paths::{Reading, decodings, names_files};
use crate::agent::places::{self, Privacy};
use crate::agent::{RECIPIENT, SHELL, TEXT_WITH_URLS};
use crate::decide::Case;
use crate::decide::paths::is_within;
use crate::decide::targets::Resolved;
use crate::decide::vouching::Use;
use crate::model::{Agent, Contract, Effect, Hook, Origin, Reason, Record, Secrecy, Standing};
use crate::session::HistoryError;
use crate::text::shorten;
use crate::values::Kind;
use crate::values::path::normalise;
use crate::vouch::Vouched;

/// What a subagent calls the conversation that started it.
const PARENTS: &[&str] = &["main", "team-lead"];

impl Case<'_> {
    pub(in crate::decide) fn resolve_agents_targets(
        &mut self,
        hook: &Hook,
        contract: &Contract,
    ) -> Result<(), HistoryError> {
        let call = self.call;
        let writes = self.verdict.is_unsafe_to_repeat();
        let (mut names_a_file, mut files) = (false, Vec::new());
        for target in &contract.targets {
            let argument = target.path.as_str();
            if target.kind.name() == SHELL {
                self.judge_command(hook, argument)?;
                continue;
            }
            for found in target.path.pick(&call.arguments) {
                let Some(text) = found.value.as_str().filter(|_| found.fits) else {
                    self.deny(
                        Reason::InvalidArguments,
                        format!("`{argument}` is not text"),
                    );
                    continue;
                };
                if let Some(readings) = call.readings_of(target, text, &self.policy.host) {
                    names_a_file |= !readings.is_empty();
                    for path in self.possible(hook, readings) {
                        match writes {
                            true => self.judge_write(argument, &path)?,
                            false => self.judge_read(hook, &path)?,
                        }
                        files.push(path);
                    }
                    continue;
                }
                match (&target.kind, target.kind.name()) {
                    (Kind::Url, _) => self.judge_url(argument, text)?,
                    (kind, RECIPIENT) => self.judge_recipient(argument, kind, text)?,
                    (_, TEXT_WITH_URLS) => {
                        // Gemini CLI cuts at white space only, so brackets and quotes are sent too.
                        for token in text
                            .split_whitespace()
                            .filter(|token| token.contains("://"))
                        {
                            self.judge_url(
                                argument,
                                token.strip_suffix(['.', ',']).unwrap_or(token),
                            )?;
                        }
                    }
                    (_, other) => {
                        _ = self.deny(
                            Reason::InternalError,
                            format!("the pack has a target of kind `{other}`"),
                        )
                    }
                }
            }
        }
        if !files.is_empty() {
            self.ask_if_hidden(hook, &files);
        }
        if !names_a_file && contract.targets.iter().any(names_files) {
            if !writes {
                self.judge_read(hook, &hook.folder)?;
            } else if contract.effects == [Effect::Write] {
                // The agent may take the file from an argument that the pack does not know.
                self.deny(Reason::InvalidArguments, "the call names no file to write");
            }
        }
        self.note_subagent(contract);
        Ok(())
    }

    /// The paths that the agent could really use: a fallback spelling counts only if a file may exist there.
    fn possible(&self, hook: &Hook, readings: Vec<Reading>) -> Vec<PathBuf> {
        let files = self.session.files;
        let mut paths: Vec<PathBuf> = readings
            .into_iter()
            .filter(|reading| !reading.is_fallback || files.may_exist(&normalise(&reading.path)))
            .map(|reading| reading.path)
            .collect();
        if hook.agent == Agent::Gemini {
            // Gemini CLI also percent-decodes the target of a symbolic link.
            let real = paths.iter().filter_map(|path| files.real_path(path));
            for decoded in real.flat_map(|real| decodings(&real)).collect::<Vec<_>>() {
                if !paths.contains(&decoded) {
                    paths.push(decoded);
                }
            }
        }
        paths
    }

    /// A message to this session's subagent, or from one to its parent, stays in the session and counts as a read.
    fn judge_recipient(
        &mut self,
        argument: &str,
        kind: &Kind,
        name: &str,
    ) -> Result<(), HistoryError> {
        let own = self.vouching.by_record(kind, name, Use::Destination)?;
        if own.is_vouched() || PARENTS.contains(&name) {
            self.verdict.effects = Some(vec![Effect::Read]);
            return Ok(());
        }
        // A session's name is often a common word, so finding it in the user's request does not vouch for it.
        let value = kind.canonical(&name.into());
        self.add_target(
            argument,
            Resolved::new(kind.clone(), value, Vouched::NOT, true),
        );
        Ok(())
    }

    /// A subagent answers to the name that it was given, as well as to the id in the result.
    fn note_subagent(&mut self, contract: &Contract) {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
        let name = self.call.arguments["name"].as_str();
        let mut kinds = contract.vouches.iter().map(|vouch| &vouch.kind);
        if let Some(kind) = kinds.find(|kind| kind.name() == RECIPIENT)
            && let Some(name) = name.filter(|name| name.chars().all(is_plain))
        {
            let (kind, source) = (self.vouching.scoped(kind), self.call.name());
            let record = Record::new(kind, name.to_owned(), Standing::Own, &source);
            self.verdict.creates.push(record);
        }
    }

    pub(in crate::decide) fn judge_url(
        &mut self,
        argument: &str,
        text: &str,
    ) -> Result<(), HistoryError> {
        let vouched = self.vouch_for_url(text)?;
        self.add_target(
            argument,
            Resolved::new(Kind::Url, Kind::Url.canonical(&text.into()), vouched, true)
                .written_as(text),
        );
        Ok(())
    }

    pub(in crate::decide) fn judge_write(
        &mut self,
        argument: &str,
        path: &Path,
    ) -> Result<(), HistoryError> {
        let text = path.to_string_lossy();
        let value = Kind::Path.canonical(&text.as_ref().into());
        let is_scratch = self.readings(path).iter().all(|reading| {
            places::is_named_like_plan(reading)
                && places::scratch_folders(&self.policy.host)
                    .flat_map(|folder| self.readings(&folder))
                    .any(|folder| reading.starts_with(folder))
        }) && self.session.files.real_path(path).is_some();
        let mut vouched = match is_scratch {
            true => Vouched::by(Origin::Root),
            false => self.vouch_for_path(&text, Use::Subject)?,
        };
        // Even if the project is the whole home folder, private dot files do not count as part of it.
        if vouched.origin == Origin::Root
            && self
                .call
                .hook()
                .is_some_and(|hook| self.privacy(hook, path) != Privacy::Open)
        {
            vouched = Vouched::NOT;
        }
        if let Some(hook) = self.call.hook().filter(|_| !vouched.is_vouched())
            && self.is_in_opened_folder(hook, path)?
        {
            vouched = Vouched::by(Origin::Known);
        }
        let vouched = if value.is_some() {
            vouched
        } else {
            Vouched::NOT
        };
        self.add_target(
            argument,
            Resolved::new(Kind::Path, value, vouched, false).written_as(&text),
        );
        Ok(())
    }

    pub(in crate::decide) fn judge_read(
        &mut self,
        hook: &Hook,
        path: &Path,
    ) -> Result<(), HistoryError> {
        self.protect_own_files(path, false);
        self.paths.extend(self.readings(path));
        let privacy = self.privacy(hook, path);
        if privacy == Privacy::Open {
            return Ok(());
        }
        if privacy == Privacy::Keys {
            self.verdict.returns.secrecy = Secrecy::Secret;
        }
        let shown = normalise(path).to_string_lossy().into_owned();
        // Vouch for the path as a pure read, or a protected path would give the call the `persist` effect.
        let effects = self.verdict.effects.replace(vec![Effect::Read]);
        let vouched = self.vouch_for_path(&shown, Use::Fetch);
        self.verdict.effects = effects;
        if !matches!(vouched?.origin, Origin::User | Origin::Known) || normalise(path) != path {
            let about = format!("{:?}", self.readings(path));
            let shown = shorten(
                &self
                    .policy
                    .secrets()
                    .mask(&self.link_target(&shown).unwrap_or(shown)),
                200,
            );
            let evidence = format!("`{shown}` is not the project's, and may hold credentials");
            let plain = format!("read `{shown}`, which may hold credentials");
            self.ask(Reason::SecretPath, &about, evidence).plain = plain;
        }
        Ok(())
    }

    /// Denies a path that leads to Sluicegate's own files or, if it `changes`, to hook settings.
    pub(in crate::decide) fn protect_own_files(&mut self, path: &Path, changes: bool) {
        let readings = self.readings(path);
        let protected = self
            .policy
            .host
            .protected
            .iter()
            .flat_map(|own| self.readings(own));
        if protected
            .into_iter()
            .any(|own| readings.iter().any(|path| is_within(path, &own)))
        {
            self.deny(
                Reason::ProtectedPath,
                "a path leads to Sluicegate's own config or state",
            );
        }
        if changes {
            self.protect_hook_settings(&readings);
        }
    }

    /// An agent's file tools run outside the sandbox, and so would reach what that hides from its commands.
    fn ask_if_hidden(&mut self, hook: &Hook, files: &[PathBuf]) {
        let hidden = match (self.policy.sandbox()).hidden(&self.policy.host, &hook.project.root) {
            Ok(hidden) if hidden.is_empty() => return,
            Ok(hidden) => Vec::from_iter(hidden.iter().flat_map(|it| self.readings(it))),
            Err(error) => {
                let why = format!("in `sandbox.hide`, {error}");
                return (self.deny(Reason::InternalError, why.clone()))
                    .advise(format!("Tell the user: {why}."));
            }
        };
        let is_hidden = |path: &&PathBuf| hidden.iter().any(|it| is_within(path, it));
        for file in files {
            let readings = self.readings(file);
            let Some(path) = readings.iter().find(is_hidden) else {
                continue;
            };
            let shown = shorten(&self.policy.secrets().mask(&path.to_string_lossy()), 200);
            let (about, evidence) = (
                format!("{readings:?}"),
                format!("`{shown}` is in `sandbox.hide`"),
            );
            self.ask(Reason::SecretPath, &about, evidence).plain =
                format!("use `{shown}`, which is hidden from commands");
        }
    }

    pub(in crate::decide) fn protect_hook_settings(&mut self, readings: &[PathBuf]) {
        let Some(hook) = self.call.hook() else {
            return;
        };
        let settings = places::hook_settings(&self.policy.host, &hook.project.root);
        let settings: Vec<PathBuf> = settings
            .iter()
            .flat_map(|path| self.readings(path))
            .collect();
        let is_setting = |path: &PathBuf| {
            places::is_named_like_hook_settings(path)
                || settings.iter().any(|own| is_within(path, own))
        };
        if readings.iter().any(is_setting) {
            self.deny(
                Reason::ProtectedPath,
                "a path leads to an agent's hook settings",
            )
            .advise("Only the user may change an agent's settings.");
        }
    }

    pub(in crate::decide) fn privacy(&self, hook: &Hook, path: &Path) -> Privacy {
        let (root, host) = (&hook.project.root, &self.policy.host);
        let homes = self.readings(&host.home);
        // A project may lie in a dot folder, as some agents' worktrees do.
        let is_own = |path: &Path| {
            path.starts_with(root) && !homes.iter().any(|home| home.starts_with(root))
        };
        let real = self.session.files.real_path(path);
        let of = |path: &PathBuf| match homes.iter().map(|home| places::privacy(path, home)).max() {
            _ if is_own(path) && real.as_deref().is_some_and(is_own) => Privacy::Open,
            // A recursive search from here would reach Sluicegate's own config or state.
            Some(Privacy::Open) if host.protected.iter().any(|own| is_within(own, path)) => {
                Privacy::Private
            }
            privacy => privacy.unwrap_or(Privacy::Private),
        };
        self.readings(path)
            .iter()
            .map(of)
            .max()
            .unwrap_or(Privacy::Private)
    }
}
