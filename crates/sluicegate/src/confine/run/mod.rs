//! Runs a job, with the gate that answers for it.

pub(crate) mod gate;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use sluicegate_core::{Need, Secrets};
use sluicegate_git::{HELPER, canonical, local_path};
use sluicegate_monitor::Policy;
use sluicegate_runtime::Context;
use sluicegate_sandbox::{Finished, Profile, View};

use self::gate::{OnExit, SandboxGate};
use super::egress::Egress;
use super::git::Remotes;
use super::git::{GitGuard, GitSetup};
use super::notes::Notes;
use super::programs::Programs;
use super::{AgentRun, Job};

impl Job {
    /// Runs the job, and returns when all of its processes are gone. `on_exit` is called when the command ends, if it
    /// leaves processes running.
    pub fn run(
        mut self,
        policy: Policy,
        context: &Context,
        session: Option<String>,
        agent: Option<&AgentRun>,
        on_exit: OnExit,
    ) -> Result<Finished> {
        let notes = Arc::new(Notes::new(agent, &self.profile.seal));
        let widening = agent.map_or(Vec::new(), |agent| agent.ticket.given().cloned().collect());
        let view = Arc::new(View::new(&self.profile)?);
        let home = policy.host().home.clone();
        let setup = (self.profile.workspace.as_ref())
            .and_then(|workspace| GitSetup::find(&view, workspace, &home, &context.state));
        let remotes = (agent.filter(|_| !self.is_nested))
            .map(|agent| Remotes::new(&agent.facts.hook.project, &widening));
        let git = setup.map(|setup| {
            add_git(
                &mut self.profile,
                &setup,
                &view,
                remotes.as_ref(),
                &widening,
                policy.secrets(),
            );
            let lent = self.profile.lent.iter().map(|lent| &lent.path);
            let folders = self.profile.write.iter().chain(lent).cloned().collect();
            let reachable = remotes
                .as_ref()
                .map_or(Vec::new(), |remotes| remotes.reachable.clone());
            GitGuard::new(
                setup,
                Arc::clone(&view),
                widening.clone(),
                reachable,
                folders,
                !super::is_runtime(self.profile.backend),
            )
        });
        let programs = agent.map(|agent| Programs {
            view,
            files: agent.files.clone(),
            facts: agent.facts.clone(),
            home,
            settings: policy.project(&agent.facts.hook.project.root).clone(),
            widening: agent.ticket.widening.clone(),
        });
        agent
            .iter()
            .flat_map(|agent| &agent.ticket.notes)
            .for_each(|note| notes.add(note.clone()));
        let shown = Arc::clone(&notes);
        let gate = Arc::new(SandboxGate {
            egress: Egress::new(policy, context, session, &self, agent, Arc::clone(&notes)),
            temporary: agent.map(|agent| agent.facts.temporary()),
            on_exit: Box::new(move |finished| {
                shown.show();
                on_exit(finished);
            }),
            notes,
            git,
            remotes,
            programs,
        });
        let finished = sluicegate_sandbox::run(&self.profile, &self.command, gate.clone());
        gate.git.iter().for_each(GitGuard::end);
        gate.notes.show();
        Ok(finished?)
    }
}

fn add_git(
    profile: &mut Profile,
    setup: &GitSetup,
    view: &View,
    remotes: Option<&Remotes>,
    widening: &[Need],
    secrets: &Secrets,
) {
    let (settings, top) = (&setup.settings, &setup.workspace);
    // A remote in a folder that the sandbox can write needs no helper: git reaches it directly.
    let is_outside = |url: &str| local_path(url, top).is_none_or(|path| !view.is_plantable(&path));
    let (mut named, mut urls) = (Vec::<(PathBuf, Vec<String>)>::new(), Vec::new());
    if let Some(remotes) = remotes {
        let is_routed =
            |url: &str| remotes.reachable.contains(&canonical(url, top)) && is_outside(url);
        let names = settings
            .remotes()
            .into_iter()
            .filter(|(_, url)| is_outside(url))
            .map(|(name, _)| name);
        named.extend(
            setup
                .project
                .iter()
                .map(|project| (project.shared.clone(), names.clone().collect())),
        );
        let needed = widening.iter().filter_map(|need| match need {
            Need::Remote(url) => Some(url.as_str()),
            _ => None,
        });
        let submodules = settings
            .all()
            .filter(|setting| setting.pattern() == "submodule.*.url")
            .map(|it| it.text());
        urls.extend(
            needed
                .chain(submodules)
                .filter(|url| is_routed(url))
                .map(str::to_owned),
        );
        profile.helpers.push(HELPER.into());
        profile.helpers.extend(settings.signer().map(str::to_owned));
    }
    profile.git_settings = settings.for_sandbox(&named, &urls, &|text| secrets.mask(text) != text);
    profile.tools.extend(settings.named_files());
    profile.pin.extend(settings.steering_files());
    // A relative `core.hooksPath` names a different folder in each worktree, so it is protected as a pattern.
    profile.protect.extend(
        settings
            .get("core.hookspath")
            .filter(|path| path.starts_with(char::is_alphanumeric))
            .map(str::to_owned),
    );
}
