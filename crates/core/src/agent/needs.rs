//! The access beyond the sandbox that a command declares, or that its text implies.

use crate::model::{Host, Need, Push, ToolCall};
use crate::shell::{Act, Script, Transfer};
use crate::values::path::{absolute, normalise};
use crate::values::protected::persists;

/// A command that sets this names its own needs, such as `port:5432 read:/srv/data`.
pub const NEEDS: &str = "SLUICEGATE_NEEDS";

impl ToolCall {
    /// Adds the needs that the command's text implies, without looking at the disk. For
    /// simulated calls, as in a scenario.
    #[must_use]
    pub fn needing_what_it_says(self, host: &Host) -> Self {
        let Some((hook, command)) = self
            .hook()
            .zip(self.shell_command())
            .filter(|_| self.confined)
        else {
            return self;
        };
        let need = |act| match act {
            Act::Fetch(url) => Some(Need::Url { url, sends: false }),
            Act::Send(url) => Some(Need::Url { url, sends: true }),
            Act::Write(path) => Some(normalise(&absolute(&path, &hook.folder, &host.home)))
                .filter(|path| persists(path))
                .map(Need::Protected),
            Act::Remote {
                name,
                transfer: Transfer::Fetch,
            } => name.map(Need::Remote),
            Act::Remote { name, transfer } => Some(Need::Push(Push {
                url: name.unwrap_or_else(|| "origin".into()),
                name: "refs/heads/HEAD".into(),
                is_forced: transfer == Transfer::Overwrite,
                is_deletion: false,
                workflows: Vec::new(),
            })),
            _ => None,
        };
        let needs = Script::read(command)
            .acts
            .into_iter()
            .filter_map(need)
            .collect();
        self.needing(needs)
    }
}
