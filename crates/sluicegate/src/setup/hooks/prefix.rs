//! Claude Code's shell prefix, by which a command is confined without being rewritten.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};
use sluicegate_core::Host;
use sluicegate_runtime::Context;

use crate::setup::clients::change::Edit;
use crate::setup::clients::document::Document;

const SCRIPT: &str = include_str!("sluicegate-shell");
pub const MARK: &str = "through this, as its shell prefix";
pub const NAME: &str = "sluicegate-shell";
pub const VARIABLE: &str = "CLAUDE_CODE_SHELL_PREFIX";

/// The script and where it goes, beside `settings`. `None` if the user has a prefix of their own, or no sandbox.
pub fn wanted(
    settings: &Path,
    document: &Document,
    context: &Context,
    program: &Path,
) -> Result<Option<(PathBuf, String)>> {
    let file = settings.with_file_name(NAME);
    let set = document
        .get(&path())
        .and_then(Value::as_str)
        .map(str::to_owned)
        .or_else(|| std::env::var(VARIABLE).ok());
    // Claude Code takes what follows a space and a dash for options.
    let is_usable = cfg!(unix) && file.to_str().is_some_and(|file| !file.contains(" -"));
    let is_free = set.is_none_or(|prefix| prefix.is_empty() || prefix.ends_with(NAME));
    (is_usable && is_free)
        .then(|| Ok((file, script(context, program)?)))
        .transpose()
}

/// Whether the script is executable. A copy restored from a backup may not be.
pub fn can_run(file: &Path) -> bool {
    #[cfg(unix)]
    return (file.metadata())
        .is_ok_and(|found| std::os::unix::fs::MetadataExt::mode(&found) & 0o100 != 0);
    #[cfg(not(unix))]
    file.is_file()
}

/// The settings that name `file`, if that is the script.
pub fn settings_of_prefix(file: &Path) -> Option<PathBuf> {
    file.ends_with(NAME)
        .then(|| file.with_file_name("settings.json"))
}

pub fn edits(document: &Document, file: &Path) -> Vec<Edit> {
    Edit::setting(document, &["env", VARIABLE], json!(file))
}

pub fn without_prefix(document: &Document) -> Result<Document> {
    let path = path();
    if !document
        .get(&path)
        .and_then(Value::as_str)
        .is_some_and(|prefix| prefix.ends_with(NAME))
    {
        return Ok(document.clone());
    }
    let document = document.with([(&path[..], None)])?;
    let is_emptied = document.get(&path[..1]) == Some(&json!({}));
    document.with(is_emptied.then_some((&path[..1], None)))
}

/// Whether our script started this hook and is still Claude Code's shell prefix. A project can
/// override that variable, and this process would then see the new value.
pub fn is_prefixed(context: &Context, program: &Path, host: &Host, session: &str) -> bool {
    let prefix = host
        .variable(VARIABLE)
        .filter(|prefix| host.variable("SLUICEGATE_SHELL").as_ref() == Some(prefix));
    // A managed hook sees none of a project's variables, so only a prefix that no project can override counts.
    let wanted = match program == super::managed::program() {
        true => super::managed::shell_prefix(),
        false => (sluicegate_core::agent_folders(host).next())
            .map(|own| own.join(NAME))
            .zip(script(context, program).ok()),
    };
    wanted.zip(prefix).is_some_and(|((file, text), prefix)| {
        file == Path::new(&prefix) && std::fs::read_to_string(file).is_ok_and(|it| it == text)
    }) && host
        .variable("CLAUDE_CODE_SESSION_ID")
        .is_some_and(|id| id == session)
}

fn script(context: &Context, program: &Path) -> Result<String> {
    let [program, config, state] =
        [program, &context.config, &context.state].map(Path::to_string_lossy);
    let start = shlex::try_join([&*program, "--config", &config])?;
    let state = shlex::try_quote(&state)?;
    Ok(script_that_runs(&format!(
        "SLUICEGATE_STATE={state} exec {start}"
    )))
}

pub fn script_that_runs(start: &str) -> String {
    SCRIPT.replacen("COMMAND", start, 1)
}

fn path() -> Vec<String> {
    vec!["env".into(), VARIABLE.into()]
}
