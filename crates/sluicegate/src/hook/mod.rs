//! `sluicegate hook AGENT`: the entry point for a coding agent's hooks. Each event starts a process, which decides it or hands it to
//! the session's [`resident`].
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
mod kept;
mod mcp_names;
mod needs;
#[cfg_attr(not(unix), path = "resident/absent.rs")]
mod resident;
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
use self::kept::Kept;
use self::resident::Turn;
use crate::confine::SessionFiles;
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
    /// Stay, and answer the hooks of the session that has this folder
    #[arg(long, hide = true)]
    resident: Option<PathBuf>,
}

struct Options {
    /// The agent whose settings name this hook. Another may have read them, and sent the event.
    agent: Agent,
    skip_prompts: bool,
    config: Option<PathBuf>,
    is_managed: bool,
}

fn agent_parser() -> impl TypedValueParser<Value = Agent> {
    PossibleValuesParser::new(Agent::ALL.iter().map(|agent| agent.as_str()))
        .try_map(|name| name.parse())
}

impl Hook {
    pub fn run(self, config: Option<PathBuf>, is_managed: bool) -> ExitCode {
        let options = Options {
            agent: self.agent,
            skip_prompts: self.skip_prompts,
            config,
            is_managed,
        };
        if let Some(folder) = self.resident {
            let served = resident::serve(options, &folder);
            return served.map_or(ExitCode::from(BLOCK), |()| ExitCode::SUCCESS);
        }
        let is_result = Arc::new(OnceLock::new());
        let noted = Arc::clone(&is_result);
        let reply = within(DEADLINE, move || answer(&options, &noted)).or_else(|error| {
            let withheld = is_result
                .get()
                .and_then(|sender| agents::withhold(*sender, &failure(&error)));
            withheld.map(|it| Some(it.to_string())).ok_or(error)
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

impl Options {
    fn context(&self) -> Result<Context> {
        match self.is_managed {
            true => user_files::open(),
            false => Context::new(self.config.clone()),
        }
    }
}

/// One event, as its agent sent it.
struct Message {
    agent: Agent,
    fields: Value,
    /// `None` if there is nothing to judge.
    event: Option<Event>,
}

impl Message {
    fn read(named: Agent, input: &[u8]) -> Result<Self> {
        let mut fields = json::parse(input).context("cannot read the hook's input")?;
        let (agent, is_judged) = agents::sender(named, &mut fields);
        let event = is_judged.then(|| agents::read(agent, &fields));
        Ok(Self {
            event: event.transpose()?.flatten(),
            agent,
            fields,
        })
    }
}

fn answer(options: &Options, is_result: &OnceLock<Agent>) -> Result<Option<String>> {
    let mut input = Vec::new();
    std::io::stdin()
        .take(json::MAX_BYTES as u64 + 1)
        .read_to_end(&mut input)?;
    let Message {
        agent,
        fields,
        event,
    } = Message::read(options.agent, &input)?;
    let no_opinion = || Ok(agents::no_opinion(agent).map(|it| it.to_string()));
    let Some(mut event) = event else {
        return no_opinion();
    };
    if matches!(event.kind, EventKind::Result(_)) {
        is_result.get_or_init(|| agent);
    }
    let context = options.context()?;
    let sign = twins::Sign::of(options.agent, &input, &fields);
    if options.is_managed {
        twins::mark(&context, &sign)?;
    } else if twins::is_taken(&context, options.agent, &sign) {
        return no_opinion();
    }
    agents::with_top_session(agent, &context.state, &fields, &mut event.session)?;
    let turn = match event.kind {
        // These two come once, and some agents give them variables of their own.
        EventKind::Start { .. } | EventKind::End => None,
        _ => {
            let files = SessionFiles::of(&context.state, agent, &event.session);
            Turn::take(options, &context, &files.folder, &input)
        }
    };
    if let Some(answer) = turn.as_ref().and_then(|turn| turn.ask(&input)) {
        return answer;
    }
    let mut kept = Kept::default();
    let answer = decide(options, &context, agent, &event, &mut kept)?;
    // Without one, the next hook only takes longer.
    turn.filter(|_| kept.may_be_kept())
        .map(Turn::start_resident);
    Ok(answer)
}

/// The resident's part of [`answer`].
#[cfg(unix)]
fn decide_text(
    options: &Options,
    context: &Context,
    input: &[u8],
    kept: &mut Kept,
) -> Result<Option<String>> {
    let message = Message::read(options.agent, input)?;
    let (agent, mut event) = (message.agent, message.event.context("it is no event")?);
    agents::with_top_session(agent, &context.state, &message.fields, &mut event.session)?;
    decide(options, context, agent, &event, kept)
}

fn decide(
    options: &Options,
    context: &Context,
    agent: Agent,
    event: &Event,
    kept: &mut Kept,
) -> Result<Option<String>> {
    let keeps_prompts = || std::env::home_dir().is_some_and(|it| managed::user_keeps_prompts(&it));
    let skip_prompts = options.skip_prompts && !(options.is_managed && keeps_prompts());
    let reply = door::handle(context, kept, agent, skip_prompts, event)?;
    let answer = with_reminder(agent, event, agents::write(agent, event, reply));
    Ok(answer.map(|it| it.to_string()))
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
