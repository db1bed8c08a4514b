//! How far a tool goes, by the verbs in its name and description.

use super::words::*;

/// How far a verb goes, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    Reads,
    Adds,
    Changes,
    Ends,
    Runs,
}

/// The error says why that is doubtful.
pub fn of_tool(
    name: &[String],
    description: &[String],
    is_read_only: Option<bool>,
) -> Result<Reach, &'static str> {
    let described = description
        .first()
        .and_then(|it| verb(it).or(Words("return").has(it).then_some(Reach::Reads)));
    match (reach_of(name), is_read_only) {
        (Some(Reach::Reads), Some(false)) if described > Some(Reach::Reads) || JOBS.any(name) => {
            Err("its name says that it reads, and its server says that it does not")
        }
        (Some(Reach::Reads), _) | (None, Some(true)) => Ok(Reach::Reads),
        // The word may be a noun here, as in `order_status`.
        (Some(reach), Some(true))
            if reach < Reach::Runs
                && (name.first().and_then(|it| verb(it)) <= Some(Reach::Reads)
                    || REPORTS.ends(name)) =>
        {
            Ok(Reach::Reads)
        }
        (Some(reach), _) => Ok(reach),
        // A description that only repeats the name's own verb, as in "Check out the basket", adds nothing.
        (None, None)
            if described == Some(Reach::Reads)
                && !description
                    .first()
                    .is_some_and(|it| name.iter().any(|own| it.starts_with(own))) =>
        {
            Ok(Reach::Reads)
        }
        (None, _) => Err("nothing says what it does, so it always asks"),
    }
}

fn verb(word: &str) -> Option<Reach> {
    let all = [
        (READS, Reach::Reads),
        (ADDS, Reach::Adds),
        (CHANGES, Reach::Changes),
        (ENDS, Reach::Ends),
        (RUNS, Reach::Runs),
    ];
    all.into_iter().find(|it| it.0.has(word)).map(|it| it.1)
}

/// The furthest of its verbs. After `and` or `or`, another clause starts.
pub fn reach_of(name: &[String]) -> Option<Reach> {
    let clauses = name.split(|it| ["and", "or", "then"].contains(&it.as_str()));
    clauses
        .filter_map(of_clause)
        .max()
        .or(REPORTS.ends(name).then_some(Reach::Reads))
}

fn of_clause(clause: &[String]) -> Option<Reach> {
    let is_verb = |at: usize, word: &str| match (word, clause.get(at + 1).map(String::as_str)) {
        // These tick a box, pay, and copy a disk.
        ("check", None | Some("in" | "out")) | ("snapshot", Some(_)) => false,
        // A plural, as in `orders_list`, is a noun.
        _ => !word.ends_with('s'),
    };
    let verbs = clause
        .iter()
        .enumerate()
        .filter(|(at, word)| is_verb(*at, word));
    let verbs = Vec::from_iter(verbs.filter_map(|(_, it)| Some((it.as_str(), verb(it)?))));
    let verbs = match verbs[..] {
        // A tool that is made from an HTTP API can start with its method.
        [("post", _), ("search" | "query", _), ..]
        | [("start" | "stop", _), (_, Reach::Reads), ..] => &verbs[1..],
        _ => &verbs,
    };
    let ((word, first), later) = verbs.split_first()?;
    // In `list_delete` the first word is the noun, and in `get_reset` or `list_pay_runs` it is not.
    let counts = |it: &&(&str, Reach)| {
        *first > Reach::Reads
            || *word != "get" && !THINGS.has(it.0) && clause.last().is_some_and(|last| last == it.0)
    };
    later
        .iter()
        .filter(counts)
        .map(|it| it.1)
        .chain([*first])
        .max()
}
