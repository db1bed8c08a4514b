//! Explains a file or a variable that the sandbox hides, and that so looks missing.

use std::path::Path;

use sluicegate_core::is_private;
use sluicegate_monitor::ToolCall;

use super::door::Door;
use super::event::{ToolResult, text_of};
use super::needs::{Forecast, real};
use crate::confine;

const MOST_LINES: usize = 200;

const MOST_HINTS: usize = 3;

impl Door<'_> {
    pub(super) fn hints(&self, call: &ToolCall, result: &ToolResult) -> Vec<String> {
        if !call.confined || call.shell_command().is_none() || !self.has_sandbox() {
            return Vec::new();
        }
        let (text, host) = (text_of(&result.output), self.monitor.policy().host());
        let complains = |line: &&str| {
            let line = line.to_lowercase();
            [
                "no such file",
                "not found",
                "not exist",
                "cannot find",
                "enoent",
                "permission denied",
                "keyerror",
                "not set",
                "missing",
                "required",
                "unbound",
                "undefined",
            ]
            .iter()
            .any(|words| line.contains(words))
        };
        let lines = text.lines().rev().take(MOST_LINES).filter(complains);
        let words =
            lines.flat_map(|line| line.split([' ', '\'', '"', '`', ':', ',', '(', ')', '‘', '’']));
        let forecast = Forecast::new(&self.monitor, self.context, &self.facts, &self.hook.folder);
        let settings = self.monitor.policy().project(&self.hook.project.root);
        let hint = |word: &str| {
            if confine::withheld_variables(host).any(|(name, _)| name == word)
                && !settings.variables.iter().any(|name| name == word)
            {
                let is_named = call
                    .shell_command()
                    .is_some_and(|command| command.contains(word));
                return (!is_named).then(|| {
                    confine::with_way_forward(
                        &format!("the variable {word} is withheld"),
                        &format!("variable:{word}"),
                    )
                });
            }
            // Without bubblewrap the sandbox's home folder has a different path from the user's.
            let meant = Path::new(word).strip_prefix(self.facts.scratch.join("home"));
            let meant = meant.map_or(self.hook.folder.join(word), |below| host.home.join(below));
            if !word.starts_with('/') && !word.starts_with("../") {
                return None;
            }
            // If the file is missing outside too, the command probably meant to create it, so look at its folder.
            let is_new = !meant.exists();
            let path = meant.ancestors().nth(is_new.into())?.canonicalize().ok()?;
            if is_new && (path == host.home || is_private(&path, &host.home)) {
                return None;
            }
            let is_own = ["/dev", "/proc", "/sys"]
                .iter()
                .any(|own| path.starts_with(own))
                || path.starts_with(&self.facts.scratch)
                || path.iter().count() < 3;
            let is_hidden = !is_own
                && !forecast.view()?.can_read(&path)
                && !host.protected.iter().any(|own| path.starts_with(own));
            let need = format!(
                "{}:{}",
                if is_new { "write" } else { "read" },
                path.display()
            );
            (is_hidden && !text.contains(&need)).then(|| {
                confine::with_way_forward(
                    &format!(
                        "{} is outside the sandbox, unless this command was given it",
                        path.display()
                    ),
                    &need,
                )
            })
        };
        let mut said = std::collections::HashSet::new();
        let mut hints: Vec<String> = words
            .filter_map(hint)
            .filter(|it| said.insert(it.clone()))
            .take(MOST_HINTS)
            .collect();
        if confine::uses_runtime(self.monitor.policy()) {
            hints.extend(refusal_in(&text, &self.hook.folder, &forecast));
        }
        // Agents truncate long output, so repeat any note that is missing from it.
        let notes = self.files.take_notes(call.written_command());
        hints.extend(notes.into_iter().filter(|note| !text.contains(note)));
        hints
    }
}

/// sandbox-runtime does not say what it refused, so that is guessed from the errors that a refusal causes.
fn refusal_in(text: &str, folder: &Path, forecast: &Forecast<'_>) -> Option<String> {
    let saying = |errors: &[&str]| -> Vec<&str> {
        let lines = text.lines().rev().take(MOST_LINES);
        lines
            .filter(|line| {
                errors
                    .iter()
                    .any(|error| line.to_lowercase().contains(error))
            })
            .collect()
    };
    let on_files = saying(&[
        "read-only file system",
        "resource busy",
        "not permitted",
        "erofs",
        "ebusy",
        "eperm",
    ]);
    let words = on_files
        .iter()
        .flat_map(|line| line.split([' ', '\'', '"', '`', ':', ',', '‘', '’']));
    let mut paths = words
        .filter(|word| !word.is_empty())
        .map(|word| real(&folder.join(word)));
    if let Some(path) = paths.find(|path| forecast.view().is_some_and(|view| view.protects(path))) {
        let what = format!(
            "{} is protected, and was not changed, though other files may have been",
            path.display()
        );
        return Some(confine::with_way_forward(
            &what,
            &format!("file:{}", path.display()),
        ));
    }
    let on_network = saying(&[
        "connection refused",
        "econnrefused",
        "t connect to server",
        "network is unreachable",
    ]);
    let what = match (on_files.is_empty(), on_network.is_empty()) {
        (false, _) => "a change to a protected file or outside the project, or the use of a socket",
        (_, false) => {
            "a connection to this machine or to another command's server; one to a port of this machine can be asked for as `port:N`"
        }
        _ => return None,
    };
    Some(confine::with_way_forward(
        &format!("most likely {what}"),
        "",
    ))
}
