//! The part of `init` that hooks up coding agents, whose own tools never pass through MCP.

use anyhow::Result;
use sluicegate_runtime::Context;
use sluicegate_runtime::files;

use super::survey::Places;
use super::{NEW_CONFIG, complain};
use crate::confine;
use crate::setup::clients::Client;
use crate::setup::hooks::{self, Hookable, Plan};
use crate::setup::journal::Journal;
use crate::terminal::{confirm, confirm_by_default, say};

const SKIP_PROMPTS: &str = "  Let commands that run in the sandbox go without Claude Code's own prompt? Its deny and ask rules still hold.";

#[derive(Default)]
pub struct Agents {
    pending: Vec<(Hookable, Plan)>,
    hooked: Vec<Hookable>,
    /// What the command line says about Claude Code's own prompts.
    skips_prompts: Option<bool>,
    /// What is left alone, each with the reason.
    pub unguarded: Vec<String>,
    pub has_failed: bool,
}

impl Agents {
    pub fn survey(context: &Context, places: &Places, skips_prompts: Option<bool>) -> Result<Self> {
        let mut agents = Self {
            skips_prompts,
            ..Self::default()
        };
        for agent in hooks::find(places.home) {
            match agent.plan(context, places.program, skips_prompts) {
                Ok(Some(plan)) => agents.pending.push((agent, plan)),
                Ok(None) => agents.hooked.push(agent),
                Err(error) => agents.fail(places, &agent, &error)?,
            }
        }
        Ok(agents)
    }

    pub fn has_work(&self) -> bool {
        !self.pending.is_empty()
    }

    pub fn show(&self, places: &Places) -> Result<()> {
        for agent in &self.hooked {
            say!("{} has Sluicegate's hooks already.", agent.client.title())?;
        }
        if self.has_work() {
            say!()?;
            say!("Hooks put a coding agent's shell, file and web tools under the same guard:")?;
        }
        for (agent, _) in &self.pending {
            say!("  {} ({})", agent.client.title(), places.show(&agent.file))?;
        }
        Ok(())
    }

    pub fn install(
        &mut self,
        context: &Context,
        places: &Places,
        journal: &mut Journal,
        is_agreed: bool,
    ) -> Result<()> {
        let hooked_before = self.hooked.len();
        for (agent, mut plan) in std::mem::take(&mut self.pending) {
            let title = agent.client.title();
            if !(is_agreed || confirm(&format!("  Add hooks to {title}?"))?) {
                self.unguarded
                    .push(format!("{title}'s own tools: you said no"));
                continue;
            }
            if agent.client == Client::ClaudeCode
                && self.skips_prompts.is_none()
                && !agent.has_chosen()
            {
                let skips = is_agreed || confirm_by_default(SKIP_PROMPTS)?;
                plan = agent
                    .plan(context, places.program, Some(skips))?
                    .unwrap_or(plan);
                if skips {
                    say!(
                        "Claude Code will not ask about a confined command; `sluicegate init --host-prompts` takes that back."
                    )?;
                }
            }
            // With no config, a hook blocks everything.
            if !context.config.try_exists()? {
                files::replace_unchanged(&context.config, None, NEW_CONFIG)?;
                say!("Wrote {}.", places.show(&context.config))?;
            }
            if let Err(error) = journal.install_hooks(&agent, plan) {
                self.fail(places, &agent, &error)?;
                continue;
            }
            say!("Hooked up {title}.")?;
            if agent.client == Client::Codex {
                say!("  Codex skips new hooks until you trust them: start it, and type /hooks.")?;
            }
            if agent.client == Client::OpenClaw && agent.gap().is_none() {
                say!(
                    "  `tools.fs.workspaceOnly` keeps its attachments and file tools to the workspace. Commands can read more."
                )?;
            }
            if agent.client == Client::Cursor {
                say!(
                    "  These hooks follow Cursor's docs, and have not been tried with Cursor itself."
                )?;
            }
            self.hooked.push(agent);
        }
        if self.hooked.len() > hooked_before {
            say!(
                "Restart these agents. `sluicegate doctor` checks them, and `sluicegate init --undo` takes the hooks out."
            )?;
        }
        Ok(())
    }

    /// Adds what hooks leave open on this machine to `unguarded`.
    pub fn note_limits(&mut self, context: &Context, places: &Places) {
        for agent in &self.hooked {
            let title = agent.client.title();
            if let Some((file, how)) = agent.hindrance(places.folder) {
                self.unguarded
                    .push(format!("{title}'s own tools: {} {how}", places.show(&file)));
            }
            (self.unguarded).extend(agent.gap().map(|gap| format!("{title}'s answers: {gap}")));
            let others = match agent.client {
                Client::Pi => "extensions",
                Client::OpenClaw | Client::OpenCode => "plugins",
                _ => continue,
            };
            self.unguarded.push(format!(
                "what {title}'s other {others} do: they run inside {title}, with all of your rights"
            ));
        }
        if !self.hooked.is_empty()
            && let Ok(policy) = context.policy()
            && let Err(error) = sluicegate_sandbox::available(confine::backend(policy.sandbox()))
        {
            self.unguarded.push(format!(
                "shell commands that you approve, since none can be confined here: {error}"
            ));
        }
    }

    fn fail(&mut self, places: &Places, agent: &Hookable, error: &anyhow::Error) -> Result<()> {
        self.has_failed = true;
        let (title, file) = (agent.client.title(), places.show(&agent.file));
        Ok(complain(&format!(
            "cannot add {title}'s hooks to {file}: {error:#}"
        ))?)
    }
}
