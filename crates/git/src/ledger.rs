//! Remembers, across sessions, which of a repository's commits came from the user's team and which from a sandbox.
//!
//! A ref that changed while no confined command was changing the repository is the user's. A ref that one of the user's
//! remotes advertised is their team's. No other ref is trusted.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};

use crate::{History, Objects, Repository, Version, on_disk, text};

/// How many former ref tips, and how many approved file versions, are remembered. The oldest are dropped first.
const MOST_KEPT: usize = 2_000;
/// Parts of ref names that pull requests are usually fetched into. Such refs may hold a stranger's commits.
const STRANGERS: [&str; 4] = ["/pr/", "/pull/", "/merge-requests/", "/pull-requests/"];

pub struct Ledger {
    pub repository: Repository,
    file: PathBuf,
}

/// Marks a run that is changing the repository. If it is never passed to [`Ledger::end`], the next changes to refs
/// count as a sandbox's.
pub struct ActiveRun(File);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Entries {
    /// Whether a confined command may have changed refs since they were last read.
    is_open: bool,
    /// The ids of trusted tips, newest last.
    trusted: Vec<String>,
    /// The trusted tips that one of the user's remotes is known to have had.
    published: BTreeSet<String>,
    /// The tips that a sandbox has pushed, and whether to one of the user's remotes. Fetching one back does not make it
    /// trusted.
    pushed: BTreeMap<String, bool>,
    /// The other ids that refs had when they were last read.
    untrusted: BTreeSet<String>,
    /// Versions that have been on disk at a protected path. They count as approved, since getting there takes a
    /// person's approval.
    approved: Vec<(String, Version)>,
    /// Versions that a sandbox committed at a protected path without approval. They stay refused even if the user
    /// builds on that commit.
    unapproved: BTreeSet<(String, Version)>,
}

impl Ledger {
    /// `folder` holds the ledgers of all repositories.
    pub fn new(folder: &Path, repository: Repository) -> Self {
        let name = digest(&SHA256, repository.shared.as_os_str().as_encoded_bytes());
        Self {
            file: folder.join(hex::encode(&name.as_ref()[..12])),
            repository,
        }
    }

    pub fn begin(&self) -> io::Result<ActiveRun> {
        self.edit(|entries| {
            let visit = File::create(self.file.with_extension("visits"))?;
            visit.lock_shared()?;
            // A repository that is being made has no refs to read.
            self.read_refs(entries).ok();
            entries.is_open = true;
            Ok(ActiveRun(visit))
        })
    }

    /// Ends a run, and records which versions of protected files it committed. `fetched` are the tips that any remote
    /// advertised, whose commits the sandbox did not make. Without `is_disk_guarded`, a run that is still going can have
    /// put anything at a protected path.
    pub fn end(
        &self,
        visit: ActiveRun,
        fetched: &[String],
        worktree: &Path,
        is_protected: &dyn Fn(&str) -> bool,
        is_open_for_writing: fn(&Path) -> bool,
        is_disk_guarded: bool,
    ) -> io::Result<()> {
        self.edit(|entries| {
            visit.0.unlock()?;
            let is_last = visit.0.try_lock().is_ok();
            // The run may have handed an open file to a process that outlives it.
            let files = self.repository.ref_files();
            let may_still_change = files.iter().any(|file| is_open_for_writing(file));
            let new = self.read_refs(entries)?;
            let mut objects = None;
            let fetched = fetched
                .iter()
                .filter(|tip| !entries.pushed.contains_key(*tip));
            for (path, version) in self.committed(&new, entries.trusted.iter().chain(fetched))? {
                if !is_protected(&path)
                    || entries.approved.contains(&(path.clone(), version.clone()))
                {
                    continue;
                }
                let objects = match &mut objects {
                    Some(objects) => objects,
                    none => none.insert(Objects::open(&self.repository)?),
                };
                if (is_disk_guarded || is_last) && on_disk(worktree, &path).contains(&version) {
                    entries.approved.push((path, version));
                } else if !History::new(&path, entries.tips()).has(objects, |held| *held == version)
                {
                    entries.unapproved.insert((path, version));
                }
            }
            entries.is_open = may_still_change || !is_last;
            Ok(())
        })
    }

    /// Trusts tips that one of the user's remotes advertises, unless a sandbox pushed them.
    pub fn trust(&self, tips: &[String]) -> io::Result<()> {
        self.edit(|entries| {
            let known: BTreeSet<String> = entries.trusted.iter().cloned().collect();
            let is_new =
                |tip: &&String| !known.contains(*tip) && !entries.pushed.contains_key(*tip);
            entries.trusted.extend(tips.iter().filter(is_new).cloned());
            entries.published.extend(tips.iter().cloned());
            Ok(())
        })
    }

    /// Records the tips that a sandbox is about to push. `is_own` says that the remote is one of the user's.
    pub fn note_push(&self, tips: impl Iterator<Item = String>, is_own: bool) -> io::Result<()> {
        self.edit(|entries| {
            self.read_refs(entries)?;
            tips.for_each(|tip| *entries.pushed.entry(tip).or_default() |= is_own);
            Ok(())
        })
    }

    /// The tips that the user's remotes are known to have had, or to have been sent.
    pub fn published(&self) -> Vec<String> {
        let read = self.edit(|entries| {
            self.read_refs(entries)?;
            let sent = entries.pushed.iter().filter(|(_, is_own)| **is_own);
            Ok(entries
                .published
                .iter()
                .chain(sent.map(|(tip, _)| tip))
                .cloned()
                .collect())
        });
        read.unwrap_or_default()
    }

    /// Records what the user had at `path` as approved, so that git may restore it later.
    pub fn keep(&self, path: &str, versions: &[Version]) -> io::Result<()> {
        self.edit(|entries| {
            for version in versions {
                let kept = (path.to_owned(), version.clone());
                entries.unapproved.remove(&kept);
                entries.approved.retain(|other| *other != kept);
                entries.approved.push(kept);
            }
            Ok(())
        })
    }

    /// Returns the history of `path` in trusted commits, its approved versions and its unapproved versions.
    pub fn versions(&self, path: &str) -> io::Result<(History, Vec<Version>, Vec<Version>)> {
        self.edit(|entries| {
            self.read_refs(entries).ok();
            let here =
                |(other, version): &(String, Version)| (other == path).then(|| version.clone());
            Ok((
                History::new(path, entries.tips()),
                entries.approved.iter().filter_map(here).collect(),
                entries.unapproved.iter().filter_map(here).collect(),
            ))
        })
    }

    /// Classifies the ids that refs now point at as trusted or untrusted, and returns the newly untrusted ones.
    fn read_refs(&self, entries: &mut Entries) -> io::Result<Vec<String>> {
        let refs = self.repository.refs()?;
        let mut trusted: BTreeSet<String> = entries.trusted.iter().cloned().collect();
        for (name, id) in &refs {
            let is_own = name == "HEAD"
                || ["refs/heads/", "refs/tags/", "refs/stash"]
                    .iter()
                    .any(|kind| name.starts_with(kind))
                || name.starts_with("refs/remotes/")
                    && !STRANGERS.iter().any(|part| name.contains(part));
            if is_own
                && !entries.is_open
                && !entries.untrusted.contains(id)
                && !entries.pushed.contains_key(id)
                && trusted.insert(id.clone())
            {
                entries.trusted.push(id.clone());
            }
            if is_own
                && !entries.is_open
                && name.starts_with("refs/remotes/")
                && trusted.contains(id)
            {
                entries.published.insert(id.clone());
            }
        }
        let current: BTreeSet<String> = refs.into_iter().map(|(_, id)| id).collect();
        let untrusted: BTreeSet<String> = current.difference(&trusted).cloned().collect();
        let new = untrusted.difference(&entries.untrusted).cloned().collect();
        entries.untrusted = untrusted;
        let mut surplus = entries
            .trusted
            .len()
            .saturating_sub(current.len() + MOST_KEPT);
        entries.trusted.retain(|id| {
            current.contains(id) || surplus == 0 || {
                surplus -= 1;
                false
            }
        });
        let kept: BTreeSet<&String> = entries.trusted.iter().collect();
        entries.published.retain(|id| kept.contains(id));
        Ok(new)
    }

    /// The file versions written by commits that are reachable from `new` but not from `known`.
    fn committed<'a>(
        &self,
        new: &[String],
        known: impl Iterator<Item = &'a String>,
    ) -> io::Result<Vec<(String, Version)>> {
        if new.is_empty() {
            return Ok(Vec::new());
        }
        let revisions = new
            .iter()
            .map(|id| format!("{id}\n"))
            .chain(known.map(|id| format!("^{id}\n")));
        let mut list = self.repository.command();
        let commits = text(
            list.args(["rev-list", "--ignore-missing", "--stdin"]),
            revisions.collect::<String>().as_bytes(),
        )?;
        let mut diff = self.repository.command();
        diff.args([
            "diff-tree",
            "--stdin",
            "--no-commit-id",
            "--no-renames",
            "--root",
            "-r",
            "-m",
            "-z",
        ]);
        let changes = text(&mut diff, commits.as_bytes())?;
        let fields: Vec<&str> = changes.split('\0').collect();
        let change = |pair: &[&str]| match pair[0].split(' ').collect::<Vec<_>>()[..] {
            [_, mode, _, id, status] if status != "D" => Some((
                pair[1].to_owned(),
                Version {
                    id: id.to_owned(),
                    is_link: mode == "120000",
                },
            )),
            _ => None,
        };
        Ok(fields
            .chunks_exact(2)
            .filter_map(change)
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect())
    }

    fn edit<T>(&self, change: impl FnOnce(&mut Entries) -> io::Result<T>) -> io::Result<T> {
        self.file.parent().map_or(Ok(()), fs::create_dir_all)?;
        let lock = File::create(self.file.with_extension("lock"))?;
        lock.lock()?;
        let before = match fs::read(&self.file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => b"{}".to_vec(),
            text => text?,
        };
        // If the ledger is damaged, nothing is known, so no ref is trusted until it changes.
        let mut entries = serde_json::from_slice(&before).unwrap_or(Entries {
            is_open: true,
            ..Entries::default()
        });
        let result = change(&mut entries)?;
        entries
            .approved
            .drain(..entries.approved.len().saturating_sub(MOST_KEPT));
        let after = serde_json::to_vec(&entries)?;
        if after != before {
            let draft = self.file.with_extension("new");
            fs::write(&draft, after).and_then(|()| fs::rename(draft, &self.file))?;
        }
        Ok(result)
    }
}

impl Entries {
    fn tips(&self) -> impl Iterator<Item = String> {
        self.trusted.iter().rev().cloned()
    }
}
