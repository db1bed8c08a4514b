//! Prompts that an agent has scheduled for itself. Claude Code reports one that fires just as it does
//! a typed one, and perhaps in a later session.

use jiff::Timestamp;
use sluicegate_core::{Project, ToolCall};

use crate::store::sql::Durability;
use crate::store::tables::settings;
use crate::types::SessionId;
use crate::{Error, Monitor};

const SETTING: &str = "scheduled ";
/// A prompt is identified by its first letters and digits, up to this many, so trimming or truncation does not matter.
const KNOWN_BY: usize = 200;

impl Monitor {
    /// Remembers the prompt that `call` schedules, if it does.
    #[doc(hidden)]
    pub fn note_schedule(&self, session: &SessionId, call: &ToolCall) -> Result<(), Error> {
        let Some((hook, prompt)) = call.hook().zip(call.scheduled_prompt()) else {
            return Ok(());
        };
        let name = self.setting_for(&hook.project, prompt);
        self.store.write_in(session, Durability::OnDisk, |tx| {
            settings::set(tx, &name, Timestamp::now().as_second())
        })
    }

    /// Whether the agent scheduled this prompt itself, even if it appears to come from the user.
    #[doc(hidden)]
    pub fn was_scheduled(&self, project: &Project, prompt: &str) -> Result<bool, Error> {
        let name = self.setting_for(project, prompt);
        Ok(self.store.read(|db| settings::number(db, &name))?.is_some())
    }

    fn setting_for(&self, project: &Project, prompt: &str) -> String {
        let letters = prompt.chars().filter(|c| c.is_alphanumeric());
        let start: String = letters.take(KNOWN_BY).collect();
        let root = project.root.to_string_lossy();
        SETTING.to_owned() + &self.store.digest(&[&root, &start])
    }
}
