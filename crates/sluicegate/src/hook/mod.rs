//! `sluicegate hook AGENT`: the entry point for a coding agent's hooks. Each event runs in a new process.
//!
//! Most agents run the tool if their hook crashes or is slow. So whatever goes wrong here ends in
//! an answer that blocks, well before the agent's own time limit.

mod agents;
mod claude_rules;
mod confined;
mod door;
mod echo;
mod event;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod hints;
mod host_folders;
mod mcp_names;
mod needs;
mod sandboxed;
pub mod survey;
mod temporary;
mod twins;

use std::io::{Read, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;

use anyhow::{Context as _, Result, anyhow};
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde_json::Value;
use sluicegate_core::{Agent, visible_lines};
use sluicegate_mcp::json;
use sluicegate_runtime::Context;

use self::event::{Event, EventKind, Reply};
use crate::setup::hooks::managed;
use crate::setup::{program, user_files};

/// The shortest limit of any agent is Claude Code's 30 s for a prompt.
const DEADLINE: Duration = Duration::from_secs(15);
const STACK: usize = 16 << 20;
/// The exit code that, with text on standard error, blocks the call in every agent.
const BLOCK: u8 = 2;

#[derive(Args)]
pub struct Hook {
    /// The agent that sends the event
    #[arg(ignore_case = true, value_parser = agent_parser())]
    agent: Agent,
    /// Have Claude Code run a confined command without its own prompt. Its deny and ask rules still hold
    #[arg(long)]
    skip_prompts: bool,
}

fn agent_parser() -> impl TypedValueParser<Value = Agent> {
    PossibleValuesParser::new(Agent::ALL.iter().map(|agent| agent.as_str()))
        .try_map(|name| name.parse())
}

impl Hook {
    pub fn run(self, config: Option<PathBuf>, is_managed: bool) -> ExitCode {
        let Self {
            agent,
            skip_prompts,
        } = self;
        let is_result = Arc::new(OnceLock::new());
        let noted = Arc::clone(&is_result);
        let reply = within(DEADLINE, move || {
            answer(agent, skip_prompts, config, is_managed, &noted)
        })
        .or_else(|error| {
            let withheld = is_result
                .get()
                .and_then(|sender| agents::withhold(*sender, &failure(&error)));
            withheld.map(Some).ok_or(error)
        });
        let said = reply.and_then(|reply| {
            let mut output = std::io::stdout().lock();
            reply
                .iter()
                .try_for_each(|reply| writeln!(output, "{reply}"))?;
            Ok(output.flush()?)
        });
        said.map_or_else(
            |error| {
                writeln!(std::io::stderr(), "{}", failure(&error)).ok();
                ExitCode::from(BLOCK)
            },
            |()| ExitCode::SUCCESS,
        )
    }
}

fn answer(
    named: Agent,
    skip_prompts: bool,
    config: Option<PathBuf>,
    is_managed: bool,
    is_result: &OnceLock<Agent>,
) -> Result<Option<Value>> {
    let mut input = Vec::new();
    std::io::stdin()
        .take(json::MAX_BYTES as u64 + 1)
        .read_to_end(&mut input)?;
    let mut message = json::parse(&input).context("cannot read the hook's input")?;
    let (agent, is_judged) = agents::sender(named, &mut message);
    let event = is_judged.then(|| agents::read(agent, &message));
    let Some(mut event) = event.transpose()?.flatten() else {
        return Ok(agents::no_opinion(agent));
    };
    if matches!(event.kind, EventKind::Result(_)) {
        is_result.get_or_init(|| agent);
    }
    let context = match is_managed {
        true => user_files::open()?,
        false => Context::new(config)?,
    };
    if is_managed {
        twins::mark(&context, &input)?;
    } else if twins::is_taken(&context, named, &input) {
        return Ok(agents::no_opinion(agent));
    }
    agents::with_top_session(agent, &context.state, &message, &mut event.session)?;
    let keeps_prompts = || std::env::home_dir().is_some_and(|it| managed::user_keeps_prompts(&it));
    let skip_prompts = skip_prompts && !(is_managed && keeps_prompts());
    let answer = door::handle(&context, agent, skip_prompts, &event)?;
    let answer = agents::write(agent, &event, answer);
    Ok(with_reminder(agent, &event, answer))
}

/// With each prompt, the user is told if an upgrade has left the hooks behind.
fn with_reminder(agent: Agent, event: &Event, answer: Option<Value>) -> Option<Value> {
    let is_prompt = matches!(event.kind, EventKind::Request(_));
    let reminder = is_prompt.then(program::reminder).flatten();
    let warning = reminder.and_then(|text| agents::write(agent, event, Reply::Warning(text)));
    match (warning, answer) {
        (Some(Value::Object(mut both)), Some(Value::Object(answer))) => {
            both.extend(answer);
            Some(both.into())
        }
        (warning, answer) => answer.or(warning),
    }
}

/// Runs `work` on a thread of its own, so that a panic or a hang becomes an error that can still be answered.
fn within<T: Send + 'static>(
    deadline: Duration,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let (sender, receiver) = mpsc::channel();
    std::thread::Builder::new()
        .stack_size(STACK)
        .spawn(move || sender.send(work()).ok())?;
    receiver.recv_timeout(deadline).map_err(|error| match error {
        mpsc::RecvTimeoutError::Timeout => anyhow!("there was no decision within {deadline:?}; the machine or its disk is too busy, or the call too long, so try a shorter one"),
        mpsc::RecvTimeoutError::Disconnected => anyhow!("the hook crashed; please report this"),
    })?
}

fn failure(error: &anyhow::Error) -> String {
    format!(
        "Sluicegate could not check this, and so blocked it. Tell the user: {}",
        visible_lines(&format!("{error:#}"))
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_and_a_hang_are_errors() {
        let patient = Duration::from_secs(60);
        assert_eq!(within(patient, || Ok(7)).unwrap(), 7);
        let panicked = within::<()>(patient, || panic!("on purpose")).unwrap_err();
        assert!(panicked.to_string().contains("crashed"));
        let (_held, never) = mpsc::channel::<()>();
        let hung = within(Duration::from_millis(10), move || Ok(never.recv()?)).unwrap_err();
        assert!(hung.to_string().contains("no decision"));
    }
}
