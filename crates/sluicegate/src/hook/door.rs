//! Turns one event into calls to the monitor.

use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};
use sluicegate_core::{Agent, Content, Hook, Need, canonical_json, persists};
use sluicegate_monitor::{
    Arrival, Monitor, Output, Passage, Principal, SessionId, Speaker, ToolCall,
};
use sluicegate_runtime::spans::Span;
use sluicegate_runtime::{Context, user};

use super::claude_rules::Rules;
use super::event::question;
use super::event::{Event, EventKind, Pass, Prompts, Reply, Tool, ToolResult, text_of};
use super::kept::Kept;
use super::needs::real;
use super::sandboxed::{self, Wrapper};
use super::{agents, host_folders, mcp_names, survey};
use crate::confine::{self, SessionFiles, SessionInfo, Ticket};
use crate::setup::hooks;

/// A longer prompt is mostly pasted text, so it does not count as the user's request.
const LONGEST_REQUEST: usize = 1 << 20;
const TOO_LONG: &str = "Sluicegate does not read a prompt of over 1 MiB, so it will ask about the links, files and addresses that this one names. Name them in a short prompt, and put the long text in a file.";

pub struct Door<'a> {
    pub context: &'a Context,
    pub monitor: &'a mut Monitor,
    pub hook: Hook,
    pub files: SessionFiles,
    pub facts: SessionInfo,
    session: SessionId,
    wrapper: Wrapper,
    skips_prompts: bool,
}

pub fn handle(
    context: &Context,
    kept: &mut Kept,
    agent: Agent,
    skips_prompts: bool,
    event: &Event,
) -> Result<Reply> {
    let files = SessionFiles::of(&context.state, agent, &event.session);
    if let EventKind::End = event.kind {
        files.end()?;
        return Ok(Reply::Nothing);
    }
    let (monitor, program) = (kept.monitor(context)?, std::env::current_exe()?);
    let (backend, home) = (
        confine::backend(monitor.policy().sandbox()),
        monitor.policy().host().home.clone(),
    );
    let arrival = Arrival {
        principal: Principal::new(user(), agent.as_str()),
        key: &event.session,
        carries_on: event.carries_on,
    };
    // The first hook under a new config checks all of it, and blocks if it is not valid.
    if !monitor.has_met_policy(&arrival.principal)? {
        context.policy()?;
    }
    let (session, project) =
        monitor.attend(arrival, || survey::project(&event.folder, &home, backend))?;
    confine::learn_withheld_variables(monitor)?;
    let (host, scratch) = (monitor.policy().host(), SessionFiles::scratch_for(&session));
    let mut hook = Hook {
        agent,
        folders: host_folders::writable(agent, host, &project.root),
        folder: project.root.clone(),
        project,
    };
    hook.folders.push(scratch.join("tmp"));
    let confines = hook.project.has_sandbox && monitor.policy().is_enforced();
    let facts = SessionInfo {
        id: session.clone(),
        name: files.name.clone(),
        hook: hook.clone(),
        readable: host_folders::readable(agent, host),
        is_prefixed: confines
            && agent == Agent::ClaudeCode
            && hooks::is_prefixed(context, &program, host, &event.session),
        scratch,
    };
    files.keep_facts(&facts)?;
    hook.folder.clone_from(&event.folder);
    let mut door = Door {
        wrapper: Wrapper::new(context, &program, &facts)?,
        context,
        monitor,
        hook,
        files,
        facts,
        session,
        skips_prompts,
    };
    match &event.kind {
        EventKind::Start { .. } | EventKind::End => {}
        EventKind::Request(text) if text.len() > LONGEST_REQUEST => {
            let (source, label) = ("a prompt of over 1 MiB", Content::UntypedPrompt.label());
            door.monitor.observe(&door.session, source, label)?;
            // It still ends the request before it, and what was granted for that.
            door.clear_declined()?;
            (door.monitor).add_request(&door.session, Speaker::Operator, "(too long to read)")?;
            return Ok(Reply::Warning(TOO_LONG));
        }
        EventKind::Request(text) if !door.monitor.was_scheduled(&door.hook.project, text)? => {
            door.clear_declined()?;
            door.monitor
                .add_request(&door.session, Speaker::Operator, text)?;
        }
        EventKind::Request(_) | EventKind::Notice => {
            door.monitor.observe(
                &door.session,
                "a prompt that nobody typed",
                Content::UntypedPrompt.label(),
            )?;
        }
        EventKind::Call { tool, prompts } => return door.call(tool, *prompts),
        EventKind::InlineCommand(tool) => return door.inline_command(tool),
        EventKind::OwnPrompt(tool) => return door.own_prompt(tool),
        EventKind::Result(result) => return door.result(result),
    }
    let takes_briefing = agent == Agent::Gemini || matches!(event.kind, EventKind::Start { .. });
    Ok(match takes_briefing && door.has_sandbox() {
        true => Reply::Briefing(sandboxed::briefing(&door.facts, door.monitor.policy())),
        false => Reply::Nothing,
    })
}

impl Door<'_> {
    fn call(&mut self, tool: &Tool, prompts: Prompts) -> Result<Reply> {
        if let Some(name) = mcp_names::handle_tool(self.monitor.policy(), self.hook.agent, tool) {
            return self.use_handles(name, tool);
        }
        let mut as_run = agents::pinned(self.hook.agent, tool, &self.hook.folder);
        let mut call = self.tool_call(&as_run)?;
        if self.has_sandbox()
            && !call.confined
            && let Some(command) = call.written_command()
        {
            let (home, is_there) = (
                &self.monitor.policy().host().home,
                |_: &Path, own: &Path| own.exists(),
            );
            as_run.input["command"] =
                json!(self.facts.with_real_temporary(command, home, is_there));
            call = self.tool_call(&as_run)?;
        }
        let written = call
            .written_command()
            .filter(|_| self.has_sandbox())
            .map(str::to_owned);
        let is_wrapped = written.is_some() && call.confined && !self.facts.is_prefixed;
        let mut notes = Vec::new();
        if let Some(command) = &written {
            as_run.input["command"] = json!(if is_wrapped {
                self.wrapper.wrap(command)?
            } else {
                command.clone()
            });
        } else if self.has_sandbox() {
            self.share_temporary_files(&mut as_run, &call)?;
            call = self.tool_call(&as_run)?;
        }
        if self.has_sandbox() {
            (call, notes) = self.with_needs(call, &as_run)?;
        }
        let (span, key) = (Span::begin_in_process(), key(&as_run));
        let (passage, card, widening) =
            self.monitor
                .admit_widened(&self.session, &call, &key, prompts.can_ask);
        span.queue(self.monitor, &card);
        let question = match passage {
            Passage::Stop(refusal) => {
                self.release(&call, &as_run)?;
                if refusal.card().decision == sluicegate_core::Decision::Ask {
                    sluicegate_runtime::notice::waiting(self.context, self.monitor, refusal.card());
                }
                let warnings = question::warnings(self.monitor.store(), refusal.card());
                return Ok(Reply::Refuse(Box::new(refusal), warnings));
            }
            Passage::Prompt(card) => {
                sluicegate_runtime::notice::waiting(self.context, self.monitor, &card);
                Some(question::for_prompt(self.monitor.store(), &card))
            }
            Passage::Go => None,
        };
        self.monitor.note_schedule(&self.session, &call)?;
        let may_skip = self.skips_prompts && prompts.may_be_skipped;
        let mut is_allowed_by_user =
            may_skip && self.has_sandbox() && self.is_on_temporary_files(&call);
        if let Some(command) = written.filter(|_| is_wrapped || self.facts.is_prefixed) {
            is_allowed_by_user = call.confined && may_skip
                || is_wrapped && prompts.follows_rules && self.rules().allow(&command);
            let issued = self.issue(
                &command,
                &Ticket {
                    is_unconfined: !call.confined,
                    is_asked: question.is_some(),
                    widening,
                    notes,
                },
            )?;
            as_run.input["command"] = json!(if is_wrapped {
                self.wrapper.wrap(&issued)?
            } else {
                issued
            });
        }
        // When Claude Code has its own reason to ask, it shows that and not ours. It always shows the description.
        if let Some(question) = question
            .as_ref()
            .filter(|_| self.hook.agent == Agent::ClaudeCode && tool.name == "Bash")
        {
            as_run.input["description"] = json!(question.lines().next());
        }
        if question.is_some() && self.has_sandbox() {
            let files = self
                .files_of(&call)
                .into_iter()
                .filter(|file| persists(file));
            self.files.note_lasting(
                &files
                    .map(|file| Need::Protected(real(&file)))
                    .collect::<Vec<_>>(),
            )?;
        }
        if let Some((copy, own)) = self.copy_for(tool, &as_run).filter(|_| question.is_none()) {
            self.copy_out(&copy, &own)?;
            as_run.input["file_path"] = json!(copy);
        }
        Ok(Reply::Pass(Pass {
            input: (is_wrapped || as_run.input != tool.input).then_some(as_run.input),
            question,
            is_allowed_by_user,
        }))
    }

    /// Handles a command in a skill's text. It cannot be rewritten, so only the shell prefix can confine it.
    fn inline_command(&mut self, tool: &Tool) -> Result<Reply> {
        let call = self.tool_call(tool)?;
        if call.confined && self.enforces() && !self.facts.is_prefixed {
            return Ok(Reply::CannotConfine);
        }
        let answer = self.call(tool, Prompts::default())?;
        if let Reply::Pass(pass) = &answer {
            let unseen = Output::of_agent(&call, Value::Null, pass.input.is_some());
            self.monitor
                .report_hooked(&self.session, &key(tool), &call, unseen)?;
            if pass.input.is_some() {
                return Ok(Reply::CannotConfine);
            }
        }
        Ok(answer)
    }

    /// Checks a call to one of the gateway's handle tools against this session. The gateway runs the tool, but cannot
    /// tell which of its client's sessions is calling.
    fn use_handles(&self, name: &str, tool: &Tool) -> Result<Reply> {
        for id in sluicegate_core::handles_in(&tool.input) {
            let handle = self.monitor.handle(&self.session, id)?;
            if name == sluicegate_gateway::REVEAL {
                self.monitor
                    .observe(&self.session, &handle.source, handle.label)?;
            }
        }
        Ok(Reply::Nothing)
    }

    /// Skips a prompt that only the wrapping caused. Claude Code runs read-only commands without asking, but cannot
    /// recognise a wrapped one.
    fn own_prompt(&mut self, tool: &Tool) -> Result<Reply> {
        let is_wrapped = tool.input["command"]
            .as_str()
            .is_some_and(|command| self.wrapper.unwrap(command).is_some());
        let call = self.tool_call(tool)?;
        let description = tool.input["description"].as_str().unwrap_or_default();
        let is_needless = is_wrapped
            && !description.starts_with(question::START)
            && call
                .shell_command()
                .is_some_and(|command| self.rules().would_not_ask(command))
            && !self.monitor.has_open_prompt(&self.session, &call);
        Ok(match is_needless {
            true => Reply::Pass(Pass {
                is_allowed_by_user: true,
                ..Pass::default()
            }),
            false => Reply::Nothing,
        })
    }

    fn result(&mut self, result: &ToolResult) -> Result<Reply> {
        let judged = self.copy_back(result)?;
        let call = self.tool_call(&judged)?;
        self.release(&call, &result.tool)?;
        // Learn secrets from the output too: the `.env` file may be gone, or have come from the repository's history.
        if !call.env_files(self.monitor.policy().host()).is_empty() {
            self.monitor.learn_env_text(&text_of(&result.output))?;
        }
        if !result.can_replace {
            let mut masked = result.output.clone();
            self.monitor.contain(&mut masked);
            if masked != result.output {
                self.monitor.observe(
                    &self.session,
                    "a credential that could not be masked",
                    Content::UnmaskedCredential.label(),
                )?;
            }
        }
        let output = Output::of_agent(&call, result.output.clone(), result.has_failed);
        let shown = self
            .monitor
            .report_hooked(&self.session, &key(&result.tool), &call, output)?;
        if result.can_replace && shown != result.output {
            return Ok(Reply::Replace(shown));
        }
        let hints = self.hints(&call, result).join("\n");
        Ok(if hints.is_empty() {
            Reply::Nothing
        } else {
            Reply::Note(hints)
        })
    }

    pub(super) fn tool_call(&mut self, tool: &Tool) -> Result<ToolCall> {
        let (policy, mut hook, mut input) =
            (self.monitor.policy(), self.hook.clone(), tool.input.clone());
        let call = match mcp_names::resolve(self.context, policy, &hook, &tool.name)? {
            Some((server, name)) => {
                let mut call = ToolCall::new(server, name, input).through(hook);
                call.confined = policy.sandbox_of(&call.server).is_some();
                call
            }
            None => {
                // A result names the command as it ran, and a model may copy that.
                if let Some(original) = input["command"]
                    .as_str()
                    .and_then(|command| self.wrapper.unwrap(command))
                {
                    input["command"] = json!(original);
                }
                if let Some(below) = agents::start_folder(hook.agent, &input) {
                    hook.folder.push(below);
                }
                ToolCall::of_agent(policy, hook, &tool.name, input)
            }
        };
        let files = call.env_files(policy.host());
        self.monitor.add_env_files(&self.session, files)?;
        Ok(call)
    }

    pub(super) fn enforces(&self) -> bool {
        self.monitor.policy().is_enforced()
    }

    fn rules(&self) -> Rules {
        Rules::load(self.monitor.policy().host(), &self.hook)
    }
}

/// The key that matches a result to its call: the agent's id for the call, or else its name and input.
pub fn key(tool: &Tool) -> String {
    tool.id
        .clone()
        .unwrap_or_else(|| canonical_json(&json!([tool.name, tool.input])))
}
