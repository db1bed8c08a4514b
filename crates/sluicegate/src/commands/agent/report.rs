//! What the person sees of a run: lines of progress and an answer, or JSON events.

use std::convert::Infallible;
use std::io::{IsTerminal, Write, stderr, stdin, stdout};

use anyhow::Result;
use serde_json::{Value, json};
use sluicegate_core::{fill_text, inert, value_as_text, visible};
use sluicegate_monitor::model::ToolUse;
use sluicegate_monitor::{Approval, Monitor, SessionId};

use crate::terminal::say_json;

/// The most characters shown of one value, since a short answer can name a large value many times.
const LONGEST_VALUE: usize = 200_000;

pub struct Report {
    is_json: bool,
}

impl Report {
    pub fn start(is_json: bool, session: &SessionId) -> Result<Self> {
        let report = Self { is_json };
        report.event(json!({"type": "agent_start", "session_id": session}))?;
        Ok(report)
    }

    pub fn is_interactive(&self) -> bool {
        !self.is_json && stdin().is_terminal() && stdout().is_terminal()
    }

    pub fn call_starts(&self, call: &ToolUse) -> Result<()> {
        self.progress(&format!(
            "{} {:.200}",
            call.name,
            call.arguments.to_string()
        ));
        self.event(json!({
            "type": "tool_execution_start",
            "tool_call_id": call.id,
            "tool_name": call.name,
            "arguments": call.arguments,
        }))
    }

    /// The card stays out of the event, since it quotes hidden values.
    pub fn call_waits(&self, approval: &Approval) -> Result<()> {
        let card = &approval.card;
        self.event(json!({"type": "approval_request", "decision_id": card.decision_id, "reasons": card.reasons}))
    }

    /// `decision` is null unless the call was stopped.
    pub fn call_ends(
        &self,
        call: &ToolUse,
        result: &str,
        is_error: bool,
        decision: &Value,
    ) -> Result<()> {
        if is_error {
            self.progress(&format!("  failed: {result:.300}"));
        }
        self.event(json!({
            "type": "tool_execution_end",
            "tool_call_id": call.id,
            "tool_name": call.name,
            "is_error": is_error,
            "result": result,
            "decision": decision,
        }))
    }

    pub fn end(&self, answer: &Result<String>) -> Result<()> {
        match answer {
            // Not by `say!`, which would spell out the joiners of emoji and Persian.
            Ok(answer) if !self.is_json => Ok(writeln!(stdout().lock(), "{answer}")?),
            Ok(answer) => self.event(json!({"type": "agent_end", "answer": answer})),
            Err(error) => self.event(json!({"type": "agent_end", "error": format!("{error:#}")})),
        }
    }

    fn event(&self, event: Value) -> Result<()> {
        if self.is_json {
            say_json(&event)
        } else {
            Ok(())
        }
    }

    fn progress(&self, line: &str) {
        if !self.is_json {
            writeln!(stderr(), "{}", visible(line)).ok();
        }
    }
}

/// The planner's answer with each handle's value between « and », as text that loads nothing,
/// hides nothing and drives no terminal.
pub fn fill_in(monitor: &Monitor, session: &SessionId, answer: &str) -> String {
    let Ok(filled) = fill_text::<Infallible>(answer, |id| {
        let Ok(handle) = monitor.handle(session, id) else {
            return Ok(id.to_owned());
        };
        let mut value = value_as_text(&handle.value);
        if let Some((end, _)) = value.char_indices().nth(LONGEST_VALUE) {
            value.replace_range(end.., "…");
        }
        // A value must not be able to close its own quotation.
        Ok(format!(
            "«{}»",
            inert(&value).replace('«', "‹").replace('»', "›")
        ))
    });
    // Markup can also start in one value, or in the planner's words, and end in another.
    // Of control characters this leaves only white space, and of invisible ones what scripts need.
    let answer = inert(&filled).replace("\r\n", "\n");
    answer.replace(['\r', '\x0c'], "\n").trim_end().to_owned()
}
