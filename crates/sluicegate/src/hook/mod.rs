//! `sluicegate hook AGENT`: the entry point for a coding agent's hooks. Each event starts a process, which decides it or hands it to
//! the session's [`resident`].
//!
//! Most agents run the tool if their hook crashes or is slow. So whatever goes wrong here ends in
//! an answer that blocks, well before the agent's own time limit.

mod agents;
mod claude_rules;
mod confined;
mod decider;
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

use anyhow::{Result, anyhow};
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use sluicegate_core::{Agent, visible_lines};
use sluicegate_mcp::json;

use self::decider::{Decider, Message, Options};
use self::event::EventKind;
use self::resident::{Decides, Turn};
use crate::confine::SessionFiles;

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
            let serve = |decider| resident::serve(decider, &folder, big_thread(), DEADLINE);
            let served = Decider::new(options).and_then(serve);
            return served.map_or(ExitCode::from(BLOCK), |()| ExitCode::SUCCESS);
        }
        let is_result = Arc::new(OnceLock::new());
        let noted = Arc::clone(&is_result);
        let reply = within(DEADLINE, move || answer(options, &noted)).or_else(|error| {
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

fn answer(options: Options, is_result: &OnceLock<Agent>) -> Result<Option<String>> {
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
    let mut decider = Decider::new(options)?;
    let Decider {
        options, context, ..
    } = &decider;
    let sign = twins::Sign::of(options.agent, &input, &fields);
    if options.is_managed {
        twins::mark(context, &sign)?;
    } else if twins::is_taken(context, options.agent, &sign) {
        return no_opinion();
    }
    agents::with_top_session(agent, &context.state, &fields, &mut event.session)?;
    let turn = match event.kind {
        // These two come once, and some agents give them variables of their own.
        EventKind::Start { .. } | EventKind::End => None,
        _ => {
            let files = SessionFiles::of(&context.state, agent, &event.session);
            Turn::take(&decider.settings(), &files.folder, &input)
        }
    };
    if let Some(answer) = turn.as_ref().and_then(|turn| turn.ask(&input)) {
        return answer;
    }
    let answer = decider.decide(agent, &event)?;
    // Without one, the next hook only takes longer.
    turn.filter(|_| decider.may_stay())
        .map(Turn::start_resident);
    Ok(answer)
}

/// Runs `work` on a thread of its own, so that a panic or a hang becomes an error that can still be answered.
fn within<T: Send + 'static>(
    deadline: Duration,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let (sender, receiver) = mpsc::channel();
    big_thread().spawn(move || sender.send(work()).ok())?;
    receiver.recv_timeout(deadline).map_err(|error| match error {
        mpsc::RecvTimeoutError::Timeout => anyhow!("there was no decision within {deadline:?}; the machine or its disk is too busy, or the call too long, so try a shorter one"),
        mpsc::RecvTimeoutError::Disconnected => anyhow!("the hook crashed; please report this"),
    })?
}

fn big_thread() -> std::thread::Builder {
    std::thread::Builder::new().stack_size(STACK)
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
