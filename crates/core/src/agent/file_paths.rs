//! Where the paths given to an agent's file tools may lead.
//!
//! Each agent normalises paths in its own way, which changes between versions and may depend on what exists. So every
//! possible interpretation ("reading") of a path is judged.

use std::path::{Component, Path, PathBuf};

use unicode_normalization::UnicodeNormalization;

use super::{GLOB, PATCH, globs};
use crate::model::{Agent, Hook, Host, Target, ToolCall};
use crate::values::Kind;
use crate::values::path::{absolute, normalise};

const PATCH_HEADERS: &[&str] = &[
    "*** Add File:",
    "*** Delete File:",
    "*** Update File:",
    "*** Move to:",
];

/// One file that an agent might resolve a path argument to.
#[derive(Debug, PartialEq)]
pub(crate) struct Reading {
    pub path: PathBuf,
    /// Whether the agent uses this spelling only if a file exists there.
    pub is_fallback: bool,
}

type Respelling = fn(&str) -> String;

impl ToolCall {
    /// Every absolute reading of every path that an agent's own file tool names, with links not
    /// followed. A glob gives the folder that it searches, and a search with no path the current one.
    pub fn file_paths(&self, host: &Host) -> Vec<PathBuf> {
        let Some((hook, contract)) = self.own_hook().zip(self.pack_contract()) else {
            return Vec::new();
        };
        let mut paths = Vec::new();
        for target in &contract.targets {
            let picked = target.path.pick(&self.arguments);
            for text in picked.iter().filter_map(|found| found.value.as_str()) {
                let readings = self.readings_of(target, text, host).into_iter().flatten();
                paths.extend(readings.map(|reading| reading.path));
            }
        }
        if paths.is_empty() && contract.targets.iter().any(names_files) {
            paths.push(hook.folder.clone());
        }
        paths.sort();
        paths.dedup();
        paths
    }

    /// JSON pointers to those arguments of an agent's own file tool that are one plain path each.
    pub fn path_arguments(&self) -> Vec<String> {
        let targets = self.pack_contract().into_iter().flat_map(|it| &it.targets);
        targets
            .filter(|target| target.kind == Kind::Path)
            .filter_map(|target| target.path.argument())
            .filter(|name| self.arguments[name].is_string())
            .map(|name| format!("/{name}"))
            .collect()
    }

    /// The files that `text` names as a value of `target`. `None` if the target's kind does not name files.
    pub(crate) fn readings_of(
        &self,
        target: &Target,
        text: &str,
        host: &Host,
    ) -> Option<Vec<Reading>> {
        let hook = self.own_hook()?;
        let of = |text: &str| readings(hook.agent, text, &hook.folder, &host.home);
        match (&target.kind, target.kind.name()) {
            (Kind::Path, _) => Some(of(text)),
            (_, PATCH) => Some(files_in_patch(text).flat_map(of).collect()),
            (_, GLOB) => Some(self.searched_by(text, hook, host)),
            _ => None,
        }
    }

    /// A glob starts from the folder that the call names, if it names one.
    fn searched_by(&self, glob: &str, hook: &Hook, host: &Host) -> Vec<Reading> {
        let of = |text: &str, folder: &Path| readings(hook.agent, text, folder, &host.home);
        let targets = self.pack_contract().into_iter().flat_map(|it| &it.targets);
        let named = targets
            .filter(|target| target.kind == Kind::Path)
            .flat_map(|target| target.path.pick(&self.arguments))
            .filter_map(|found| found.value.as_str());
        let mut starts: Vec<PathBuf> = named
            .flat_map(|text| of(text, &hook.folder))
            .map(|reading| reading.path)
            .collect();
        if starts.is_empty() {
            starts.push(hook.folder.clone());
        }
        let (folders, mut found) = (globs::searched(glob), Vec::new());
        for start in &starts {
            found.extend(folders.iter().flat_map(|folder| of(folder, start)));
            // A file may have a name like `[id].tsx`.
            found.push(Reading {
                path: start.join(glob),
                is_fallback: true,
            });
        }
        found
    }
}

pub(crate) fn names_files(target: &Target) -> bool {
    target.kind == Kind::Path || [GLOB, PATCH].contains(&target.kind.name())
}

fn readings(agent: Agent, text: &str, folder: &Path, home: &Path) -> Vec<Reading> {
    let (tidyings, fallbacks): (&[Respelling], &[Respelling]) = match agent {
        Agent::ClaudeCode => (&[trimmed], &[screenshot, composed, decomposed]),
        Agent::Codex | Agent::Copilot | Agent::Cursor | Agent::OpenCode => (&[trimmed], &[]),
        Agent::Gemini => (&[without_nul, trimmed, below_at], &[]),
        Agent::Pi => (
            &[plain_spaces, without_at],
            &[screenshot, decomposed, curly_quotes],
        ),
        Agent::OpenClaw => (
            &[
                without_markup,
                office_ending,
                trimmed,
                plain_spaces,
                without_at,
            ],
            &[screenshot, composed, decomposed, curly_quotes],
        ),
    };
    let spellings = respelt(vec![text.to_owned()], tidyings);
    let mut paths = Vec::new();
    for spelling in &spellings {
        paths.push(absolute(spelling, folder, home));
        paths.extend(of_file_url(spelling));
        // A folder may be called `~`.
        let expands_tilde = matches!(agent, Agent::ClaudeCode | Agent::Pi);
        paths.extend((!expands_tilde).then(|| folder.join(spelling)));
    }
    if agent == Agent::Gemini {
        paths.extend(paths.clone().iter().flat_map(|path| decodings(path)));
    }
    // Pi 1.10 tries its fallback spellings on the absolute path, and 1.11 on the argument as given.
    let whole = paths.iter().map(|path| path.to_string_lossy().into_owned());
    let others = respelt(whole.chain(spellings).collect(), fallbacks);
    let others = others.iter().map(|other| absolute(other, folder, home));
    let certain = paths.into_iter().map(|path| (path, false));
    let mut found: Vec<Reading> = Vec::new();
    for (path, is_fallback) in certain.chain(others.map(|path| (path, true))) {
        if found.iter().all(|reading| reading.path != path) {
            found.push(Reading { path, is_fallback });
        }
    }
    found
}

/// Adds the spellings that result from applying or skipping each of the `changes`, in order.
fn respelt(mut spellings: Vec<String>, changes: &[Respelling]) -> Vec<String> {
    for change in changes {
        for changed in spellings.iter().map(|it| change(it)).collect::<Vec<_>>() {
            if !spellings.contains(&changed) {
                spellings.push(changed);
            }
        }
    }
    spellings
}

/// Gemini CLI decodes a path each time that it resolves it, which it does up to three times.
pub(crate) fn decodings(path: &Path) -> Vec<PathBuf> {
    let decode = |path: &Path| {
        let decoded = percent_decoded(path.to_str()?)?;
        Some(PathBuf::from(decoded)).filter(|decoded| decoded != path)
    };
    let once = decode(path);
    // Gemini CLI normalises between decodings, so a `..` may remove a component that could not be decoded.
    let is_untidy = path.components().any(|part| part == Component::ParentDir);
    let of_tidy = is_untidy.then(|| decode(&normalise(path)));
    let starts = [once, of_tidy.flatten()].into_iter();
    starts
        .flat_map(|start| std::iter::successors(start, |last| decode(&normalise(last))).take(4))
        .collect()
}

/// Like JavaScript's `decodeURIComponent`, which one bad escape makes fail.
fn percent_decoded(text: &str) -> Option<String> {
    let mut pieces = text.split('%');
    let mut bytes = pieces.next()?.as_bytes().to_vec();
    for piece in pieces {
        let (digits, rest) = piece.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(digits, 16).ok()?);
        bytes.extend(rest.as_bytes());
    }
    String::from_utf8(bytes).ok()
}

fn of_file_url(text: &str) -> Option<PathBuf> {
    let url = url::Url::parse(text).ok()?;
    (url.scheme() == "file").then(|| url.to_file_path().ok())?
}

fn files_in_patch(patch: &str) -> impl Iterator<Item = &str> {
    patch.lines().filter_map(|line| {
        let mut headers = PATCH_HEADERS.iter();
        let name = headers.find_map(|header| line.trim().strip_prefix(header))?;
        Some(name.strip_prefix(' ').unwrap_or(name))
    })
}

/// JavaScript also takes a byte order mark for white space.
fn trimmed(text: &str) -> String {
    text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}')
        .to_owned()
}

fn without_nul(text: &str) -> String {
    text.replace('\0', "")
}

/// OpenClaw cuts off the end of a tag that some models leave on an argument.
fn without_markup(text: &str) -> String {
    let cut = text.trim_end_matches('>').strip_suffix("</arg_value");
    cut.unwrap_or(text).to_owned()
}

/// OpenClaw reads an ending such as `.docodex` as `.docx`.
fn office_ending(text: &str) -> String {
    let mended = text.rsplit_once('.').and_then(|(name, ending)| {
        let ending = ending.to_ascii_lowercase();
        let (family, rest) = ending.split_at_checked(3)?;
        let is_slip = ["doc", "ppt", "xls"].contains(&family)
            && ["odex", "codex", "xodex", "xcodex"].contains(&rest);
        is_slip.then(|| format!("{name}.{family}x"))
    });
    mended.unwrap_or_else(|| text.to_owned())
}

fn without_at(text: &str) -> String {
    text.strip_prefix('@').unwrap_or(text).to_owned()
}

/// To Gemini CLI, `@/a` is `a` in the project.
fn below_at(text: &str) -> String {
    text.strip_prefix('@')
        .map_or(text, |rest| rest.trim_start_matches(['/', '\\']))
        .to_owned()
}

fn plain_spaces(text: &str) -> String {
    let is_space = |c| {
        matches!(c, '\u{a0}' | '\u{202f}' | '\u{205f}' | '\u{3000}')
            || ('\u{2000}'..='\u{200a}').contains(&c)
    };
    text.replace(is_space, " ")
}

/// macOS names a screenshot with a narrow space before `AM` or `PM`.
fn screenshot(text: &str) -> String {
    let mut words = text.split(' ');
    let first = words.next().unwrap_or_default().to_owned();
    words.fold(first, |mut all, word| {
        let start = word.get(..3).unwrap_or_default().to_lowercase();
        let is_time = start == "am." || start == "pm.";
        all.push(if is_time { '\u{202f}' } else { ' ' });
        all + word
    })
}

fn composed(text: &str) -> String {
    text.nfc().collect()
}

fn decomposed(text: &str) -> String {
    text.nfd().collect()
}

fn curly_quotes(text: &str) -> String {
    text.replace('\'', "\u{2019}")
}
