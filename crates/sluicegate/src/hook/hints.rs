//! Explains a file or a variable that the sandbox hides, and that so looks missing.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use sluicegate_core::is_private;
use sluicegate_monitor::ToolCall;
use sluicegate_sandbox::{Listener, listeners};

use super::door::Door;
use super::event::{ToolResult, text_of};
use super::needs::{Forecast, real};
use crate::confine;

const MOST_LINES: usize = 200;

const MOST_HINTS: usize = 3;

const MOST_FILES: usize = 12;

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
        let forecast = Forecast::new(self.monitor, self.context, &self.facts, &self.hook.folder);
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
            // Without bubblewrap only a command's own words are pointed at the session's `/tmp`.
            let own = self.facts.in_temporary(Path::new(word), &host.home);
            if let Some(own) = own.filter(|own| own.is_file())
                && (confine::uses_runtime(self.monitor.policy())
                    || confine::is_landlock(self.monitor.policy()))
            {
                return Some(format!(
                    "Sluicegate's sandbox cannot give programs a /tmp on this machine. The file {word} is at {}.",
                    own.display()
                ));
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
    let protects = |path: &PathBuf| forecast.view().is_some_and(|view| view.protects(path));
    let paths = words
        .filter(|word| !word.is_empty())
        .map(|word| real(&folder.join(word)));
    let paths: BTreeSet<PathBuf> = paths.filter(protects).collect();
    if !paths.is_empty() {
        let is_sealed =
            (paths.iter()).any(|it| forecast.view().is_some_and(|view| view.is_sealed(it)));
        let shown = Vec::from_iter(
            paths
                .iter()
                .take(MOST_FILES)
                .map(|it| it.display().to_string()),
        );
        let needs = shown
            .iter()
            .filter(|_| !is_sealed)
            .map(|path| format!("file:{path}"));
        let what = format!(
            "a change to {}, which is protected, though other files may have changed",
            shown.join(" and to ")
        );
        return Some(confine::with_way_forward(
            &what,
            &Vec::from_iter(needs).join("\0"),
        ));
    }
    let on_network = saying(&[
        "connection refused",
        "econnrefused",
        "t connect to server",
        "network is unreachable",
    ]);
    let numbers =
        (on_network.iter()).flat_map(|line| line.split(|c: char| !c.is_ascii_digit() && c != '.'));
    let ports: Vec<u16> = numbers
        .flat_map(|number| number.trim_end_matches('.').parse())
        .collect();
    if let Some(Listener { port, .. }) = listeners(&ports).into_iter().find(|it| !it.is_own) {
        let what = format!("most likely a connection to port {port} of this machine");
        return Some(confine::with_way_forward(&what, &format!("port:{port}")));
    }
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
