//! The flow rules: what a session that has seen certain data may do without a person.

use std::cell::LazyCell;
use std::collections::HashSet;

use super::targets::{MOST_TARGETS, Resolved, site_of};
use super::vouching::Use;
use super::{Case, sends_or_persists};
use crate::model::{Effect, LASTS, Reason, Route, Secrecy};
use crate::policy::Mode;
use crate::session::HistoryError;
use crate::text::canonical_json;
use crate::values::Kind;

/// The arguments as canonical JSON. Built lazily, since they may be long and most decisions do not need it.
type ExactCall<'a> = LazyCell<String, Box<dyn FnOnce() -> String + 'a>>;

impl Case<'_> {
    pub(super) fn apply_flow_rules(&mut self) -> Result<(), HistoryError> {
        let (label, arguments) = (self.session.label, &self.call.arguments);
        let exact_call: ExactCall = LazyCell::new(Box::new(|| canonical_json(arguments)));
        self.check_places(|| exact_call.to_string())?;
        if !self.verdict.is_effectful() || self.call.route() == Some(Route::Approved) {
            return Ok(());
        }
        if self.contract.is_none() {
            let advice = match self.call.server.is_empty() || self.call.is_agents_own {
                true => "A contract under `[tools]` in the config would settle this for good."
                    .to_owned(),
                false => format!(
                    "`sluicegate tools classify {}` settles this for good.",
                    self.call.name()
                ),
            };
            self.ask(
                Reason::NoContract,
                &exact_call,
                format!("the tool has no contract. {advice}"),
            )
            .advise(advice);
        }
        let all_targets = self.all_targets().unwrap_or_else(|| exact_call.to_string());
        self.check_requested(&all_targets);
        self.check_targets(&exact_call);
        if self.has_links_to_check() {
            self.check_links()?;
        }
        if label.secrecy == Secrecy::Secret && self.verdict.may(sends_or_persists) {
            self.ask(
                Reason::SecretEgress,
                &all_targets,
                "the session has read secret data",
            );
        }
        if label.is_exposed() && self.has(Effect::Persist) {
            let linked =
                (self.targets.iter()).filter(|it| it.kind == Kind::Path && it.detail.is_some());
            let through: String = linked
                .take(3)
                .map(|it| format!(", by {}", it.described))
                .collect();
            // What is stored is the danger, so a grant covers only this content. A command is its own target.
            let is_command = self.call.shell_command().is_some();
            self.ask(
                Reason::MemoryWrite,
                &if is_command {
                    all_targets.clone()
                } else {
                    format!("{all_targets} {}", *exact_call)
                },
                format!("an exposed session writes what later sessions trust or run{through}"),
            );
        }
        // A server's sandbox holds neither a database nor a web page.
        let unclear = self.unclear_code.take();
        let is_confined =
            self.call.confined && unclear.is_none() && self.policy.browser(self.call).is_none();
        if self.has(Effect::Execute) && !is_confined {
            let (about, evidence) = match self
                .call
                .hook()
                .filter(|_| self.call.shell_command().is_some())
            {
                Some(hook) if hook.project.has_sandbox => (
                    &all_targets,
                    "the command would leave the sandbox, and run with all of the user's rights",
                ),
                Some(_) => (
                    &all_targets,
                    "this machine has no sandbox, so the command runs with all of the user's rights, as does any project file that it runs, which the agent can change; one approval covers it in this folder for the session",
                ),
                None => (
                    &*exact_call,
                    (unclear.as_deref())
                        .unwrap_or("the code would run with all of the user's rights"),
                ),
            };
            self.ask(Reason::UnconfinedExecution, about, evidence);
        }
        if self.policy.mode() == Mode::Strict {
            self.apply_strict_mode();
        }
        if self.call.hook().is_some() {
            self.word_questions();
        }
        Ok(())
    }

    /// The targets, as the subject of a grant for the whole call. `None` if it must bind to the exact arguments.
    fn all_targets(&self) -> Option<String> {
        if self.lacks_targets {
            return None;
        }
        let mut values = self
            .targets
            .iter()
            .map(|target| Some((target.kind.name(), target.identity()?)))
            .collect::<Option<Vec<_>>>()?;
        values.sort();
        self.contract.map(|_| format!("{values:?}"))
    }

    fn check_targets(&mut self, exact_call: &ExactCall) {
        let label = self.session.label;
        let goes_out = self.has(Effect::Send) || self.has(Effect::Fetch);
        let targets = std::mem::take(&mut self.targets);
        // For each unvouched target: its subject, whether private data could leave through it, the evidence, and its grant.
        let mut unvouched = Vec::new();
        if self.lacks_targets {
            unvouched.push((
                exact_call.to_string(),
                goes_out,
                "none of the contract's targets is in the arguments".to_owned(),
                None,
            ));
        }
        // Ids in several arguments make up one thing, so grants for `a/b` and `c/d` must not cover `c/b`.
        let ids = targets
            .iter()
            .filter(|it| matches!(it.kind, Kind::Other(_)) && !it.argument.is_empty());
        let ids = Vec::from_iter(ids.map(|it| (&it.argument, &it.value)));
        let is_composite = ids.iter().any(|it| it.0 != ids[0].0);
        let ids = crate::text::digest(&[&format!("{ids:?}")]);
        let subject = |target: &Resolved| match target.identity() {
            None => crate::text::digest(&[exact_call]),
            Some(value) if matches!(target.kind, Kind::Other(_)) && is_composite => {
                format!("{} {value} with {ids}", target.kind.name())
            }
            Some(value) => format!("{} {value}", target.kind.name()),
        };
        let subjects: Vec<(String, &Resolved)> =
            targets.iter().map(|it| (subject(it), it)).collect();
        for (about, target) in subjects.iter().filter(|it| !it.1.vouched.is_vouched()) {
            let cause = match target.kind == Kind::Url && self.is_over_link_budget {
                true => "is past the session's budget for following what strangers offer",
                false => "is not vouched",
            };
            unvouched.push((
                about.clone(),
                goes_out && target.is_destination,
                format!("{} {cause}", target.described),
                target.for_request.as_ref(),
            ));
        }
        if self.has(Effect::Irreversible) {
            self.check_irreversible(&subjects);
        }
        for (about, is_way_out, mut evidence, grant) in
            unvouched.into_iter().filter(|_| label.is_exposed())
        {
            if is_way_out && label.is_private() {
                self.ask(
                    Reason::Trifecta,
                    &about,
                    format!("{evidence}, and private data may have been read"),
                );
            }
            evidence.extend(grant.map(|_| LASTS));
            self.ask(Reason::UnvouchedTarget, &about, evidence)
                .for_request = Vec::from_iter(grant.cloned());
        }
        self.targets = targets;
    }

    pub(super) fn has_links_to_check(&self) -> bool {
        // This check is for links that a person might follow, which rules out those in a proxied request's headers and
        // body, and in an agent's search or command.
        let is_for_people = self.call.route().is_none() && !self.call.is_in_agents_pack();
        let goes_out = self.has(Effect::Send) || self.has(Effect::Fetch);
        self.session.label.is_exposed() && goes_out && is_for_people
    }

    fn check_links(&mut self) -> Result<(), HistoryError> {
        let links = self.quoted_links.get();
        let is_own = |it: &&Resolved| it.vouched.is_vouched() && !it.vouched.is_known;
        let ids: HashSet<String> = self
            .targets
            .iter()
            .filter(is_own)
            .filter_map(|it| it.written.clone())
            .collect();
        if links.len() > MOST_TARGETS {
            self.deny(Reason::InvalidArguments, "too many links")
                .advise(format!("Send at most {MOST_TARGETS} links in one call."));
            return Ok(());
        }
        for link in links.iter().filter(|link| !ids.contains(*link)) {
            if !self.handles.endorses(link) && !self.vouching.link(link, Use::Quote)?.is_vouched() {
                self.ask(
                    Reason::UnvouchedLink,
                    link,
                    crate::model::link_evidence(&site_of(link)),
                );
            }
        }
        Ok(())
    }
}
