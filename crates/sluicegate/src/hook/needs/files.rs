//! The files and folders that a command names.

use std::path::Path;

use anyhow::Result;
use sluicegate_core::persists;

use super::paths::Change;
use super::{Forecast, has_any, operands, operands_without, value_of};

/// Programs that change nothing, unless a redirection does.
const READERS: &[&str] = &[
    "[",
    "awk",
    "cat",
    "cmp",
    "cut",
    "df",
    "diff",
    "du",
    "file",
    "find",
    "grep",
    "head",
    "jq",
    "less",
    "ls",
    "md5sum",
    "nl",
    "pwd",
    "readlink",
    "realpath",
    "rg",
    "sed",
    "sha256sum",
    "sort",
    "stat",
    "tail",
    "test",
    "tr",
    "tree",
    "uniq",
    "wc",
    "which",
];
const TAKE_NO_PATHS: &[&str] = &[
    "basename", "dirname", "echo", "false", "printf", "sleep", "true",
];
const GIT_READERS: &[&str] = &[
    "blame",
    "describe",
    "diff",
    "grep",
    "log",
    "ls-files",
    "rev-parse",
    "show",
    "status",
];
impl Forecast<'_> {
    pub(super) fn files(&mut self, path: &str, program: &str, arguments: &[String]) -> Result<()> {
        let named: Vec<&str> = operands(arguments).collect();
        let written: Vec<(String, Change)> = match program {
            "cd" | "pushd" => return self.enter(named.first().unwrap_or(&"~")),
            _ if TAKE_NO_PATHS.contains(&program) => return Ok(()),
            "mkdir" => all(operands_without(arguments, &["-m"]), Change::Folder),
            "tee" | "touch" | "truncate" => all(
                operands_without(arguments, &["-d", "-r", "-s", "-t"]),
                Change::Content,
            ),
            "chmod" => all(
                named
                    .iter()
                    .skip(1)
                    .copied()
                    .filter(|word| self.locate(word).is_none_or(|it| !it.is_dir())),
                Change::Content,
            ),
            "rm" | "rmdir" | "unlink" => all(named.clone(), Change::Name),
            "sed" | "perl" if edits_in_place(arguments) => all(
                named
                    .iter()
                    .copied()
                    .filter(|word| self.locate(word).is_some_and(|it| it.is_file())),
                Change::Name,
            ),
            "cp" | "install" | "ln" | "mv" | "rsync" => self.copies(program, arguments),
            "tar" | "unzip"
                if program == "unzip"
                    || arguments.first().is_some_and(|mode| mode.contains('x')) =>
            {
                all(
                    value_of(arguments, &["-C", "--directory", "-d"]),
                    Change::Folder,
                )
            }
            "grep" | "rg" | "ls" | "ps" | "ssh" => Vec::new(),
            _ => all(
                value_of(arguments, &["-o", "--output"])
                    .filter(|word| word.contains('/') || persists(Path::new(word))),
                Change::Content,
            ),
        };
        let values = arguments.iter().map(|word| {
            if word.starts_with('-') {
                word.split_once('=').map_or("", |it| it.1)
            } else {
                word
            }
        });
        for word in values
            .chain([path])
            .filter(|word| !written.iter().any(|(other, _)| other == word))
        {
            self.read(
                word.trim_start_matches('@'),
                READERS.contains(&program) || program == "cp",
            )?;
        }
        written
            .into_iter()
            .try_for_each(|(word, change)| self.write(&word, change))
    }

    pub(super) fn copies(&mut self, program: &str, arguments: &[String]) -> Vec<(String, Change)> {
        let mut sources = operands_without(arguments, &["-m", "-t"]);
        let Some(target) = value_of(arguments, &["-t"]).or_else(|| sources.pop()) else {
            return Vec::new();
        };
        let is_folder = |own: &Self, word: &str| own.locate(word).is_some_and(|path| path.is_dir());
        let mut written = all(
            sources.iter().copied().filter(|_| program == "mv"),
            Change::Name,
        );
        for source in sources {
            let is_plain = program == "cp" && !is_folder(self, source) && !source.contains('*');
            let place = match Path::new(source)
                .file_name()
                .filter(|_| is_folder(self, target) || target.ends_with('/'))
            {
                Some(name) => format!("{target}/{}", name.to_string_lossy()),
                None => target.to_owned(),
            };
            self.carry(source, &place);
            written.push((
                place,
                if is_plain && !is_folder(self, target) {
                    Change::Content
                } else {
                    Change::Name
                },
            ));
        }
        written
    }

    pub(super) fn enter(&mut self, word: &str) -> Result<()> {
        self.read(word, true)?;
        if let (Some(folder), Some(current)) = (self.locate(word), self.folders.last_mut()) {
            *current = folder;
        }
        Ok(())
    }

    /// Asks for write access to the current folder if it is outside the project, since a program usually changes the
    /// folder that it runs in.
    pub(super) fn work_here(&mut self, program: &str, arguments: &[String]) -> Result<()> {
        let only_reads = match program {
            "git" => operands_without(arguments, &["-C", "-c"])
                .first()
                .is_some_and(|it| GIT_READERS.contains(it)),
            "sed" => !edits_in_place(arguments),
            _ => READERS.contains(&program) || TAKE_NO_PATHS.contains(&program),
        };
        // These change only the paths in their arguments, which are handled separately.
        let names_its_paths = ["cp", "mkdir", "mv", "rm", "touch"].contains(&program)
            || program == "git" && arguments.contains(&"clone".into());
        if only_reads || names_its_paths || self.folder().starts_with(&self.facts.hook.project.root)
        {
            Ok(())
        } else {
            self.write(".", Change::Folder)
        }
    }
}

fn all<'w>(words: impl IntoIterator<Item = &'w str>, change: Change) -> Vec<(String, Change)> {
    words
        .into_iter()
        .map(|word| (word.to_owned(), change))
        .collect()
}

fn edits_in_place(arguments: &[String]) -> bool {
    has_any(arguments, &["-i", "--in-place"])
        || arguments.iter().any(|word| word.starts_with("-i."))
}
