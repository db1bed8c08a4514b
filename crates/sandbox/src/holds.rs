//! Keeps commands from changing where a path leads while a tool outside the sandbox uses it.
//!
//! One file lists the held paths, and is also the lock under which every session's commands change files.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

/// Holds expire, because agents never report the end of a call that the user declined.
const LONGEST_HOLD: Duration = Duration::from_secs(24 * 3600);
/// The most symlinks that the kernel follows in one path.
const MOST_LINKS: usize = 40;

pub struct Holds(pub(crate) File);

#[derive(Serialize, Deserialize)]
struct Hold {
    session: String,
    call: String,
    until: SystemTime,
    steps: BTreeSet<String>,
}

impl Holds {
    pub fn open(file: &Path) -> io::Result<Self> {
        let mut options = File::options();
        let options = options.read(true).write(true).create(true).truncate(false);
        options.open(file).map(Self)
    }

    /// Until the hold is released, no confined command can change where any of `paths` leads.
    pub fn hold(&self, session: &str, call: &str, paths: &[PathBuf]) -> io::Result<()> {
        self.edit(|holds| {
            let mut steps = BTreeSet::new();
            for path in paths {
                walk(PathBuf::new(), path, &mut steps, &mut 0);
            }
            holds.push(Hold {
                session: session.into(),
                call: call.into(),
                until: SystemTime::now() + LONGEST_HOLD,
                steps,
            });
        })
    }

    /// Releases the hold of one call or, with `None`, all of the session's holds.
    pub fn release(&self, session: &str, call: Option<&str>) -> io::Result<()> {
        self.edit(|holds| {
            let is_own = |hold: &Hold| hold.session == session;
            match call {
                None => holds.retain(|hold| !is_own(hold)),
                // With some agents, two identical calls share an id, so only one hold is released.
                Some(call) => {
                    let first = holds.iter().position(|it| is_own(it) && it.call == call);
                    first.map(|at| holds.remove(at));
                }
            }
        })
    }

    /// Every path that the kernel looks up while resolving a held path. The caller must hold the lock.
    #[cfg(target_os = "linux")]
    pub(crate) fn steps(&self) -> io::Result<std::collections::HashSet<PathBuf>> {
        let steps = self.read()?.into_iter().flat_map(|hold| hold.steps);
        Ok(steps.map(PathBuf::from).collect())
    }

    fn edit(&self, change: impl FnOnce(&mut Vec<Hold>)) -> io::Result<()> {
        let mut file = &self.0;
        file.lock()?;
        // A killed writer may leave the file corrupt. It is reset here; until then, brokers treat every path as held.
        let mut holds = self.read().unwrap_or_default();
        change(&mut holds);
        let written = serde_json::to_vec(&holds).map_err(io::Error::from);
        let written = written.and_then(|text| {
            file.rewind()?;
            file.write_all(&text)?;
            file.set_len(text.len() as u64)
        });
        file.unlock().and(written)
    }

    fn read(&self) -> io::Result<Vec<Hold>> {
        let (mut file, mut text) = (&self.0, Vec::new());
        file.rewind()?;
        let mut holds: Vec<Hold> = match file.read_to_end(&mut text)? {
            0 => Vec::new(),
            _ => serde_json::from_slice(&text)?,
        };
        holds.retain(|hold| hold.until > SystemTime::now());
        Ok(holds)
    }
}

/// Resolves `path` from `at` as the kernel would, adds each path looked up to `steps`, and returns the result.
fn walk(mut at: PathBuf, path: &Path, steps: &mut BTreeSet<String>, links: &mut usize) -> PathBuf {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(at.pop()),
            Component::Normal(name) => {
                let step = at.join(name);
                steps.insert(step.to_string_lossy().into_owned());
                at = match fs::read_link(&step) {
                    Ok(target) if *links < MOST_LINKS => {
                        *links += 1;
                        walk(at, &target, steps, links)
                    }
                    _ => step,
                };
            }
            root => at.push(root),
        }
    }
    at
}
