//! What well-known programs do with their arguments.

use super::{Act, Script, git};

/// Programs that only read, each with the short options under which that holds. Any other option,
/// such as one that follows links, reads a list of files or starts a helper, is not understood.
const READERS: &[(&str, &str)] = &[
    ("cat", "Abnsv"),
    ("cut", "bcdf"),
    ("du", "achks"),
    ("grep", "ABCEFGHIPcehilmnoqrsvwx"),
    ("head", "cnq"),
    ("ls", "AFRSadhilnprst"),
    ("rg", "ABCFSceghilmnoqtuvwx"),
    ("stat", "c"),
    ("tail", "cnq"),
    ("wc", "clmw"),
];
/// These read the current folder if they are given no path.
const SEARCHERS: &[&str] = &["du", "grep", "ls", "rg"];
const INERT: &[&str] = &["echo", "false", "pwd", "true"];
const WRITERS: &[&str] = &[
    "chmod", "chown", "ln", "mkdir", "mv", "rm", "rmdir", "tee", "touch", "truncate", "unlink",
];
const SHELLS: &[&str] = &["bash", "dash", "fish", "ksh", "sh", "zsh"];
/// Programs that run the command which follows their options, each with the options that take a value.
const WRAPPERS: &[(&str, &[&str])] = &[
    ("builtin", &[]),
    ("busybox", &[]),
    ("command", &[]),
    ("doas", &["-u"]),
    ("env", &["-u", "-C"]),
    ("exec", &["-a"]),
    ("nice", &[]),
    ("nohup", &[]),
    ("setsid", &[]),
    ("stdbuf", &[]),
    ("sudo", &["-u", "-g"]),
    ("time", &["-f", "-o"]),
    ("timeout", &["-s"]),
    ("watch", &[]),
    ("xargs", &["-I", "-d"]),
];
const UPLOADS: &[&str] = &[
    "-d",
    "-F",
    "-T",
    "-X",
    "--body",
    "--data",
    "--form",
    "--json",
    "--method",
    "--post",
    "--request",
    "--upload",
];
const QUIET_FETCH: &[&str] = &[
    "--compressed",
    "--fail",
    "--head",
    "--include",
    "--location",
    "--show-error",
    "--silent",
];

pub(super) fn describe(mut words: &[String], depth: usize, acts: &mut Vec<Act>) {
    while let Some(wrapped) = unwrap(words) {
        acts.push(Act::Execute);
        words = wrapped;
    }
    let Some((path, arguments)) = words.split_first() else {
        return;
    };
    let program = name_of(path);
    let is_understood = match program {
        _ if program.eq_ignore_ascii_case("sluicegate") => {
            acts.push(Act::Guard);
            false
        }
        "cd" => folder_of_cd(words).is_some_and(|folder| {
            acts.push(Act::Enter(folder.to_owned()));
            true
        }),
        "git" => git::describe(arguments, acts),
        "curl" | "wget" => download(program, arguments, acts),
        // Given a folder, it reads the files in there, wherever their links lead.
        "diff" => {
            acts.extend(operands(arguments).map(|path| Act::Read(path.into())));
            false
        }
        _ if let Some(script) = inner_script(words) => nest(&script, depth, acts),
        "cp" | "install" => change(operands(arguments).last(), acts),
        "dd" => change(
            arguments.iter().filter_map(|word| word.strip_prefix("of=")),
            acts,
        ),
        "sed" | "perl" if arguments.iter().any(|word| edits_in_place(word)) => {
            change(operands(arguments).skip(1), acts)
        }
        _ if WRITERS.contains(&program) => change(operands(arguments), acts),
        _ => INERT.contains(&program) || read(program, arguments, acts),
    };
    // A program given by its path may be anything, whatever it is called.
    if !is_understood || program != path {
        acts.push(Act::Execute);
        let values = arguments.iter().filter_map(|word| word.rsplit('=').next());
        acts.extend(
            values
                .filter(|word| word.contains(['/', '.']))
                .map(|word| Act::Name(word.into())),
        );
    }
}

/// The text that `eval` or `sh -c` is given to run.
pub(super) fn inner_script(words: &[String]) -> Option<String> {
    let (path, arguments) = words.split_first()?;
    let mut after_option = arguments.iter().skip_while(|word| !has_option(word, 'c'));
    match name_of(path) {
        "eval" => Some(arguments.join(" ")),
        shell if SHELLS.contains(&shell) => {
            after_option.find(|word| !word.starts_with('-')).cloned()
        }
        _ => None,
    }
}

/// `None` if the folder is not written out.
pub(super) fn folder_of_cd(words: &[String]) -> Option<&str> {
    match words {
        [_] => Some("~"),
        [_, folder]
            if !folder.starts_with(['-', '+']) && !folder.contains(['$', '`', '*', '?']) =>
        {
            Some(folder)
        }
        _ => None,
    }
}

pub(super) fn operands(arguments: &[String]) -> impl Iterator<Item = &str> {
    arguments
        .iter()
        .map(String::as_str)
        .filter(|word| !word.starts_with('-'))
}

/// Whether `word` is a group of short options that holds this one.
pub(super) fn has_option(word: &str, letter: char) -> bool {
    word.starts_with('-') && !word.starts_with("--") && word.contains(letter)
}

/// Whether `word` is a group of these short options and of numbers.
pub(super) fn is_among(word: &str, letters: &str) -> bool {
    word.strip_prefix('-').is_some_and(|group| {
        group
            .chars()
            .all(|c| letters.contains(c) || c.is_ascii_digit())
    })
}

pub(super) fn name_of(path: &str) -> &str {
    let name = path.rsplit('/').next().unwrap_or(path);
    name.strip_suffix(".exe").unwrap_or(name)
}

pub(super) fn unwrap(words: &[String]) -> Option<&[String]> {
    let (path, mut rest) = words.split_first()?;
    if name_of(path) == "find" {
        return words.get(words.iter().position(|word| word.starts_with("-exec"))? + 1..);
    }
    let (_, with_value) = WRAPPERS.iter().find(|row| row.0 == name_of(path))?;
    // `command -v` only says where a program is.
    if path == "command" && rest.first().is_some_and(|word| word == "-v") {
        return None;
    }
    while let Some(word) = rest.first() {
        let is_setting =
            word.starts_with(|c: char| c == '-' || c.is_ascii_digit()) || word.contains('=');
        rest = match with_value.contains(&word.as_str()) {
            true => rest.get(2..)?,
            false if is_setting => &rest[1..],
            false => break,
        };
    }
    Some(rest)
}

fn edits_in_place(word: &str) -> bool {
    has_option(word, 'i') || word.starts_with("--in-place")
}

/// Adds the acts of a nested script. Returns false ("not understood"): start-up files and quoting make
/// another shell unpredictable.
fn nest(script: &str, depth: usize, acts: &mut Vec<Act>) -> bool {
    acts.extend(Script::nested(script, depth + 1).acts);
    false
}

/// Adds a write for each path. Returns false ("not understood"): these programs act on whole trees and follow links.
fn change<'a>(paths: impl IntoIterator<Item = &'a str>, acts: &mut Vec<Act>) -> bool {
    acts.extend(paths.into_iter().map(|path| Act::Write(path.into())));
    false
}

fn read(program: &str, arguments: &[String], acts: &mut Vec<Act>) -> bool {
    let Some((_, letters)) = READERS.iter().find(|row| row.0 == program) else {
        return false;
    };
    // A pattern or a count is taken for a path too, which can only ask more. So is an option
    // after the first operand, as the programs of macOS take it.
    let paths = arguments
        .iter()
        .skip_while(|word| word.starts_with('-') && word.len() > 1);
    acts.extend(paths.cloned().map(Act::Read));
    acts.extend(SEARCHERS.contains(&program).then(|| Act::Read(".".into())));
    arguments
        .iter()
        .all(|word| !word.starts_with('-') || is_among(word, letters))
}

fn download(program: &str, arguments: &[String], acts: &mut Vec<Act>) -> bool {
    let uploads = arguments
        .iter()
        .any(|word| UPLOADS.iter().any(|option| word.starts_with(option)));
    let mut is_understood = program == "curl";
    let mut words = arguments.iter();
    while let Some(word) = words.next() {
        if word.starts_with("http://") || word.starts_with("https://") {
            // curl expands these to many URLs.
            is_understood &= !word.contains(['{', '[']);
            acts.push(if uploads {
                Act::Send(word.clone())
            } else {
                Act::Fetch(word.clone())
            });
        } else if word == "-o" || word == "--output" {
            acts.extend(
                words
                    .next()
                    .filter(|path| !["-", "/dev/null"].contains(&path.as_str()))
                    .cloned()
                    .map(Act::Write),
            );
        } else {
            is_understood &=
                word.len() > 1 && is_among(word, "ILSfis") || QUIET_FETCH.contains(&word.as_str());
        }
    }
    is_understood
}
