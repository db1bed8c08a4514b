//! `sluicegate.lock`: each tool's name, description and schemas as they were last reviewed.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sluicegate_core::{Definition, Pin};

use super::load::lock_path;
use crate::Error;
use crate::store::create_private_folder;

const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LockFile {
    version: u32,
    pub servers: BTreeMap<String, PinnedServer>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PinnedServer {
    /// What the client declared, since some servers choose their tools by it.
    pub capabilities: Value,
    pub tools: BTreeMap<String, Value>,
}

/// A tool that differs from its pin. `pinned` is `None` for a new tool, and `live` for a removed one.
#[derive(Clone, Debug)]
pub struct Change {
    pub tool: String,
    pub pinned: Option<Value>,
    pub live: Option<Value>,
}

impl LockFile {
    /// `None` if there is no lock file.
    pub(crate) fn read(path: &Path) -> Result<Option<Self>, Error> {
        let damaged = |cause: String| {
            Error::Invalid(format!(
                "cannot read {}: {cause}; restore it, or delete it to pin the tools anew",
                path.display()
            ))
        };
        let text = match std::fs::read_to_string(path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(None),
            other => other.map_err(|error| damaged(error.to_string()))?,
        };
        let lock: Self = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| damaged(error.to_string()))?;
        if lock.version != VERSION {
            return Err(Error::Invalid(format!(
                "{} was written by a newer Sluicegate; upgrade this one",
                path.display()
            )));
        }
        Ok(Some(lock))
    }
}

impl PinnedServer {
    /// From the entries of `tools/list`, with credentials already masked.
    pub fn new(capabilities: Value, tools: &[Value]) -> Self {
        let tools = tools
            .iter()
            .rev()
            .filter_map(|tool| Some((name_of(tool)?.to_owned(), tool.clone())))
            .collect();
        Self {
            capabilities,
            tools,
        }
    }

    pub fn definitions(&self) -> BTreeMap<String, Arc<Definition>> {
        self.tools
            .iter()
            .map(|(name, tool)| (name.clone(), Arc::new(Definition::new(tool.clone()))))
            .collect()
    }

    pub fn changes(&self, live: &Self) -> Vec<Change> {
        let names: std::collections::BTreeSet<&String> =
            self.tools.keys().chain(live.tools.keys()).collect();
        let changes = names.into_iter().map(|name| Change {
            tool: name.clone(),
            pinned: self.tools.get(name).cloned(),
            live: live.tools.get(name).cloned(),
        });
        changes
            .filter(|change| match (&change.pinned, &change.live) {
                (Some(pinned), Some(live)) => !is_same(pinned, live),
                _ => true,
            })
            .collect()
    }

    /// `live`, except that a tool which has not changed keeps its pin, and with that its grants.
    #[must_use]
    pub fn updated_to(&self, mut live: Self) -> Self {
        for (name, tool) in &mut live.tools {
            if let Some(pinned) = self.tools.get(name).filter(|pinned| is_same(pinned, tool)) {
                *tool = as_pinned(pinned, tool);
            }
        }
        live
    }
}

/// A tool as the client is shown it. Pass both fields to `ToolCall::defined_by`.
#[derive(Clone, Debug)]
pub struct ListedTool {
    pub name: String,
    /// Holds only reviewed text.
    pub definition: Arc<Definition>,
    pub pin: Pin,
}

/// The lock file, which several processes may read and extend at once.
pub struct Pins {
    path: PathBuf,
    state: PathBuf,
    /// Servers that this process pinned on first sight, and whose further tools it pins too.
    first_seen: Mutex<HashSet<String>>,
}

impl Pins {
    pub fn new(config: &Path, state: &Path) -> Self {
        Self {
            path: lock_path(config),
            state: state.to_owned(),
            first_seen: Mutex::default(),
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// `None` if there is no lock file.
    pub fn read(&self) -> Result<Option<LockFile>, Error> {
        LockFile::read(&self.path)
    }

    /// Changes the file as a whole, without losing what another process writes meanwhile.
    pub fn update<T>(&self, change: impl FnOnce(&mut LockFile) -> T) -> Result<T, Error> {
        let failed = |error: std::io::Error| {
            Error::Store(format!(
                "cannot write {}: {error}; make its folder writable",
                self.path.display()
            ))
        };
        create_private_folder(&self.state)?;
        let guard = File::create(self.state.join("pins.guard")).map_err(failed)?;
        guard.lock().map_err(failed)?;
        let before = self.read()?;
        let mut lock = before.clone().unwrap_or(LockFile {
            version: VERSION,
            servers: BTreeMap::new(),
        });
        let answer = change(&mut lock);
        if before.as_ref() != Some(&lock) {
            let draft = self
                .path
                .with_extension(format!("lock.{}", std::process::id()));
            let text = serde_json::to_string_pretty(&lock)? + "\n";
            let written = File::create(&draft).and_then(|mut file| {
                file.write_all(text.as_bytes())
                    .and_then(|()| file.sync_all())
            });
            written
                .and_then(|()| std::fs::rename(&draft, &self.path))
                .inspect_err(|_| drop(std::fs::remove_file(&draft)))
                .map_err(failed)?;
        }
        Ok(answer)
    }

    /// Compares a server's `live` tools, with credentials already masked, with their pins, and pins a
    /// server that has none. Call it again before refusing a changed tool: it may have been accepted.
    pub fn review(
        &self,
        server: &str,
        capabilities: &Value,
        live: &[Value],
    ) -> Result<Vec<ListedTool>, Error> {
        let mut first_seen = self
            .first_seen
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let pinned = match self
            .read()?
            .and_then(|mut lock| lock.servers.remove(server))
        {
            Some(pinned) if !first_seen.contains(server) => pinned,
            _ => self.update(|lock| {
                let seen = PinnedServer::new(capabilities.clone(), live);
                let pinned = lock.servers.entry(server.to_owned()).or_insert_with(|| {
                    first_seen.insert(server.to_owned());
                    seen.clone()
                });
                for (name, tool) in seen
                    .tools
                    .into_iter()
                    .filter(|_| first_seen.contains(server))
                {
                    pinned.tools.entry(name).or_insert(tool);
                }
                pinned.clone()
            })?,
        };
        let mut listed = HashSet::new();
        let named = live
            .iter()
            .filter_map(|tool| Some((name_of(tool)?, tool)))
            .filter(|(name, _)| listed.insert(*name));
        Ok(named
            .map(|(name, tool)| list(name, tool, pinned.tools.get(name)))
            .collect())
    }
}

fn list(name: &str, live: &Value, pinned: Option<&Value>) -> ListedTool {
    let (shown, pin) = match pinned {
        Some(pinned) if is_same(pinned, live) => (as_pinned(pinned, live), Pin::Reviewed),
        Some(pinned) => (pinned.clone(), Pin::Changed),
        None => {
            let description = "A new tool. It cannot be used until the user has run `sluicegate tools review` and then `sluicegate tools accept`.";
            (
                json!({ "name": name, "description": description, "inputSchema": { "type": "object" } }),
                Pin::New,
            )
        }
    };
    ListedTool {
        name: name.to_owned(),
        definition: Arc::new(Definition::new(shown)),
        pin,
    }
}

fn name_of(tool: &Value) -> Option<&str> {
    tool.get("name")?.as_str()
}

fn is_same(pinned: &Value, live: &Value) -> bool {
    Definition::new(pinned.clone()).is_same_as(&Definition::new(live.clone()))
}

/// `live` with its schemas' lists in the pinned order, so that it has the hash that grants and approvals are bound to.
fn as_pinned(pinned: &Value, live: &Value) -> Value {
    let mut tool = live.clone();
    for member in ["inputSchema", "outputSchema"] {
        if let (Some(schema), Some(pinned)) = (tool.get_mut(member), pinned.get(member))
            && schema != pinned
        {
            schema.clone_from(pinned);
        }
    }
    tool
}
