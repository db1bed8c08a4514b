//! What a `git` command line does.

use super::programs::{has_option, is_among, operands};
use super::{Act, Transfer};

const LOOKS: &[&str] = &["diff", "log", "ls-files", "rev-parse", "show", "status"];
const LOOKING_OPTIONS: &[&str] = &[
    "--",
    "--abbrev-ref",
    "--all",
    "--cached",
    "--decorate",
    "--graph",
    "--name-only",
    "--name-status",
    "--oneline",
    "--porcelain",
    "--short",
    "--show-toplevel",
    "--staged",
    "--stat",
];
const FETCHING_OPTIONS: &[&str] = &["--all", "--prune", "--quiet", "--tags"];
const OVERWRITING_OPTIONS: &[&str] = &["--force", "--delete", "--mirror", "--prune"];
/// Options whose value is the next word, which is then neither the subcommand nor the remote.
const WITH_VALUE: &[&str] = &[
    "-C",
    "-b",
    "-c",
    "-o",
    "--branch",
    "--depth",
    "--git-dir",
    "--work-tree",
];

/// Returns whether all of it is understood.
pub(super) fn describe(arguments: &[String], acts: &mut Vec<Act>) -> bool {
    let Some((at, subcommand)) = first_operand(arguments) else {
        return false;
    };
    let rest = &arguments[at + 1..];
    let has_only = |letters: &str, long: &[&str]| {
        let is_known = |word: &String| is_among(word, letters) || long.contains(&word.as_str());
        at == 0
            && rest
                .iter()
                .filter(|word| word.starts_with('-'))
                .all(is_known)
    };
    let name = first_operand(rest).map(|(_, name)| name.to_owned());
    let transfer = match subcommand {
        "push" if rest.iter().any(|word| overwrites(word)) => Transfer::Overwrite,
        "push" => Transfer::Push,
        // A copy of a folder needs no network, and so no way out of the sandbox.
        "clone" if !name.as_ref().is_some_and(|source| source.contains(':')) => return false,
        "clone" | "fetch" | "ls-remote" | "pull" => Transfer::Fetch,
        _ if LOOKS.contains(&subcommand) && has_only("bnpsu", LOOKING_OPTIONS) => {
            acts.push(Act::ReadRepository);
            // `git diff` compares any two files, in the repository or not.
            acts.extend(operands(rest).map(|path| Act::Read(path.into())));
            return true;
        }
        _ => return false,
    };
    acts.extend([Act::ReadRepository, Act::Remote { name, transfer }]);
    // The other subcommands run hooks, which the project's files can control. A `:` names a local ref to overwrite, or
    // a transport, which may be a program.
    subcommand == "fetch"
        && has_only("pqt", FETCHING_OPTIONS)
        && !rest.iter().any(|word| word.contains(':'))
}

fn first_operand(words: &[String]) -> Option<(usize, &str)> {
    let is_value = |at: usize| at > 0 && WITH_VALUE.contains(&words[at - 1].as_str());
    let mut words = words.iter().map(String::as_str).enumerate();
    words.find(|(at, word)| !word.starts_with('-') && !is_value(*at))
}

fn overwrites(word: &str) -> bool {
    word.starts_with(['+', ':'])
        || has_option(word, 'f')
        || has_option(word, 'd')
        || OVERWRITING_OPTIONS
            .iter()
            .any(|option| word.starts_with(option))
}
