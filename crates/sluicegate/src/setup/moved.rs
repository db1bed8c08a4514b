//! Entries that `init` rewired to start Sluicegate from another place than it is now.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::clients::change::{Change, Edit, Purpose};
use super::clients::document::Document;
use super::clients::entry::{Entry, entries};
use super::clients::{self, Location};
use super::journal::Journal;

pub struct Moved {
    pub entry: Entry,
    /// The program that it starts now.
    pub from: PathBuf,
    pub change: Change,
}

/// Looks in the user's files, in those of the project in `folder`, and in those of every project that the journal names.
pub fn find(
    home: &Path,
    folder: &Path,
    journal: &Journal,
    config: &Path,
    program: &Path,
) -> Vec<Moved> {
    let recorded = journal.records.iter().filter_map(|record| {
        let Purpose::Server { client, folder, .. } = &record.changes.first()?.purpose else {
            return None;
        };
        Some(Location {
            client: *client,
            file: record.file.clone(),
            project: folder.clone(),
        })
    });
    let mut seen = BTreeSet::new();
    let locations = clients::find(home, folder).into_iter().chain(recorded);
    locations
        // A project's file that `init` never wrote is a stranger's.
        .filter(|it| it.project.is_none() || journal.records.iter().any(|own| own.file == it.file))
        .filter(|it| it.file.canonicalize().is_ok_and(|real| seen.insert(real)))
        .filter_map(|it| Some((Document::read(&it.file).ok()?, it)))
        .flat_map(|(document, it)| {
            let entries = entries(&it, &document).into_iter();
            entries.filter_map(move |entry| moved(entry, &document, config, program))
        })
        .collect()
}

fn moved(entry: Entry, document: &Document, config: &Path, program: &Path) -> Option<Moved> {
    let written = document.get(&entry.at)?;
    let before = written.get("command")?;
    // Some clients keep the program and its arguments in one list.
    let words = [before, &written["args"]].into_iter().flat_map(|it| {
        it.as_array()
            .map_or(std::slice::from_ref(it), Vec::as_slice)
    });
    let words: Vec<&str> = words.filter_map(Value::as_str).collect();
    let [
        from,
        "--config",
        named,
        "mcp",
        "--client",
        _,
        "--server",
        server,
        ..,
    ] = words[..]
    else {
        return None;
    };
    let from = PathBuf::from(from);
    if !from.is_absolute() || from == program || Path::new(named) != config {
        return None;
    }
    let mut after = before.clone();
    match after.get_mut(0) {
        Some(first) => *first = json!(program.to_str()?),
        None => after = json!(program.to_str()?),
    }
    let change = Change {
        purpose: Purpose::Server {
            client: entry.location.client,
            folder: entry.folder.clone(),
            config: config.into(),
            server: server.into(),
        },
        at: entry.at.clone(),
        edits: vec![Edit {
            path: [&entry.at[..], &["command".into()]].concat(),
            before: Some(before.clone()),
            after: Some(after),
        }],
    };
    Some(Moved {
        entry,
        from,
        change,
    })
}
