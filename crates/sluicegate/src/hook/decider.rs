//! From an event to its answer, the same in a hook and in its session's resident.

use std::path::PathBuf;

use anyhow::{Context as _, Result};
use serde_json::Value;
use sluicegate_core::Agent;
use sluicegate_mcp::json;
use sluicegate_runtime::Context;

use super::event::{Event, EventKind, Reply};
use super::kept::Kept;
use super::resident::Decides;
use super::{agents, door};
use crate::setup::hooks::managed;
use crate::setup::{program, user_files};

#[derive(Debug)]
pub struct Options {
    /// The agent whose settings name this hook. Another may have read them, and sent the event.
    pub agent: Agent,
    pub skip_prompts: bool,
    pub config: Option<PathBuf>,
    pub is_managed: bool,
}

/// One event, as its agent sent it.
pub struct Message {
    pub agent: Agent,
    pub fields: Value,
    /// `None` if there is nothing to judge.
    pub event: Option<Event>,
}

impl Message {
    pub fn read(named: Agent, input: &[u8]) -> Result<Self> {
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

pub struct Decider {
    pub options: Options,
    pub context: Context,
    kept: Kept,
}

impl Decider {
    pub fn new(options: Options) -> Result<Self> {
        let context = match options.is_managed {
            true => user_files::open()?,
            false => Context::new(options.config.clone())?,
        };
        Ok(Self {
            options,
            context,
            kept: Kept::default(),
        })
    }

    pub fn decide(&mut self, agent: Agent, event: &Event) -> Result<Option<String>> {
        let keeps_prompts =
            || std::env::home_dir().is_some_and(|it| managed::user_keeps_prompts(&it));
        let skip_prompts =
            self.options.skip_prompts && !(self.options.is_managed && keeps_prompts());
        let reply = door::handle(&self.context, &mut self.kept, agent, skip_prompts, event)?;
        let answer = with_reminder(agent, event, agents::write(agent, event, reply));
        Ok(answer.map(|it| it.to_string()))
    }
}

impl Decides for Decider {
    fn settings(&self) -> String {
        format!(
            "{:?}",
            (&self.options, &self.context.config, &self.context.state)
        )
    }

    fn prepare(&mut self) {
        self.kept.read_ahead(&self.context);
    }

    fn may_stay(&self) -> bool {
        self.kept.may_be_kept()
    }

    fn decide_text(&mut self, input: &[u8]) -> Result<Option<String>> {
        let message = Message::read(self.options.agent, input)?;
        let (agent, mut event) = (message.agent, message.event.context("it is no event")?);
        agents::with_top_session(
            agent,
            &self.context.state,
            &message.fields,
            &mut event.session,
        )?;
        self.decide(agent, &event)
    }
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
