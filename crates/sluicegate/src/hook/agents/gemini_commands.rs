//! Detects Gemini CLI's custom commands. It expands a file (`@{path}`) or a command's output (`!{command}`) into the
//! template, and reports the result as if the user had typed it. Only a match against the template reveals that.

use std::fs;
use std::path::{Path, PathBuf};

use crate::setup::clients::gemini_folder;

const FILLED_IN: [&str; 2] = ["@{", "!{"];
const ARGUMENTS: &str = "{{args}}";
const DEEPEST: usize = 8;

/// Whether `prompt` could have come from a command that fills in something that nobody typed.
pub fn may_have_filled_in(prompt: &str, folder: &Path) -> bool {
    let user = gemini_folder(&std::env::home_dir().unwrap_or_default());
    let owners = [user, folder.join(".gemini")];
    let installed = owners.iter().flat_map(|it| entries(&it.join("extensions")));
    let extensions = installed.flat_map(|it| linked_source(&it).into_iter().chain([it]));
    let mut files = Vec::new();
    for owner in extensions.chain(owners.clone()) {
        add_commands(&owner.join("commands"), DEEPEST, &mut files);
    }
    let prompt = squeezed(prompt);
    let mut templates = files.iter().filter_map(|file| template(file));
    templates.any(|template| fits(&prompt, &template))
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).collect()
}

/// Where an extension that was added with `gemini extensions link` really is.
fn linked_source(extension: &Path) -> Option<PathBuf> {
    let about = fs::read(extension.join(".gemini-extension-install.json")).ok()?;
    let about: serde_json::Value = serde_json::from_slice(&about).ok()?;
    about["source"].as_str().map(PathBuf::from)
}

fn add_commands(folder: &Path, depth: usize, files: &mut Vec<PathBuf>) {
    for path in entries(folder) {
        if path.is_file() && path.extension().is_some_and(|end| end == "toml") {
            files.push(path);
        } else if let Some(depth) = depth.checked_sub(1) {
            add_commands(&path, depth, files);
        }
    }
}

fn template(file: &Path) -> Option<String> {
    let command: toml::Table = String::from_utf8_lossy(&fs::read(file).ok()?)
        .parse()
        .ok()?;
    let template = command.get("prompt")?.as_str()?;
    let fills_in = FILLED_IN.iter().any(|mark| template.contains(mark));
    fills_in.then(|| template.to_owned())
}

/// Whether the prompt starts as the template does, and contains the rest of the template's literal text in order.
fn fits(prompt: &str, template: &str) -> bool {
    let pieces = own_words(template);
    let mut pieces = pieces.iter().map(|piece| squeezed(piece));
    let rest = prompt.strip_prefix(&pieces.next().unwrap_or_default());
    rest.and_then(|rest| pieces.try_fold(rest, |rest, piece| Some(rest.split_once(&piece)?.1)))
        .is_some()
}

/// What stands between the template's placeholders.
fn own_words(mut template: &str) -> Vec<&str> {
    let mut pieces = Vec::new();
    loop {
        let marks = FILLED_IN.iter().chain([&ARGUMENTS]);
        let Some(start) = marks.filter_map(|mark| template.find(mark)).min() else {
            pieces.push(template);
            return pieces;
        };
        let (piece, rest) = template.split_at(start);
        pieces.push(piece);
        let mut depth = 0;
        let closes = |c| {
            depth += i64::from(c == '{') - i64::from(c == '}');
            c == '}' && depth == 0
        };
        template = rest.split_once(closes).map_or("", |(_, after)| after);
    }
}

fn squeezed(text: &str) -> String {
    text.split_whitespace().collect()
}
