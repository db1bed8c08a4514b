//! The journal of what `init` changed in other programs' files, and its undoing.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};
use sluicegate_runtime::files;

use super::clients::change::{Change, Edit, Purpose};
use super::clients::document::Document;
use super::clients::variables::Syntax;
use super::hooks::{self, Hookable, Plan};

/// Whether the entry still starts the gateway. The user may have restored it by hand.
fn starts_gateway(entry: &Value) -> bool {
    let mut lists = ["args", "command"]
        .iter()
        .filter_map(|key| entry[key].as_array());
    lists.any(|args| args.contains(&"--server".into()) && args.contains(&"mcp".into()))
}

/// One write to one file.
#[derive(Serialize, Deserialize)]
pub struct Record {
    pub file: PathBuf,
    pub backup: PathBuf,
    /// The file was not there before.
    #[serde(default)]
    is_new: bool,
    /// Tells whether the file has been edited since.
    written_sha256: String,
    pub changes: Vec<Change>,
}

pub struct Journal {
    folder: PathBuf,
    pub records: Vec<Record>,
}

impl Journal {
    pub fn open(state: &Path) -> Result<Self> {
        let folder = state.join("init");
        let file = folder.join(JOURNAL);
        let records = match fs::read(&file) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            bytes => bytes
                .map_err(anyhow::Error::from)
                .and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)),
        };
        let records = records.with_context(|| format!("cannot read {}", file.display()))?;
        Ok(Self { folder, records })
    }

    /// Backs `file` up, makes the changes, and returns the backup's path.
    pub fn apply(&mut self, file: &Path, changes: Vec<Change>) -> Result<PathBuf> {
        // A running client may have saved the file while the user was answering questions.
        let document = Document::read_or_new(file)?;
        let edits = || changes.iter().flat_map(|change| &change.edits);
        ensure!(
            edits().all(|edit| document.get(&edit.path) == edit.before.as_ref()),
            "it changed in the meantime; run `sluicegate init` again"
        );
        let edited = document.with(edits().map(|edit| (&edit.path[..], edit.after.as_ref())))?;

        // Backups hold the client's secrets, so they are kept out of project folders.
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let digest = &sha256(document.text())[..12];
        let backup = self
            .folder
            .join(format!("{digest}-{}", name.trim_start_matches('.')));
        files::replace(&backup, document.text())?;
        self.write(file, edited.text(), backup.clone(), changes)?;
        Ok(backup)
    }

    pub fn install_hooks(&mut self, agent: &Hookable, plan: Plan) -> Result<()> {
        for (file, text) in plan.files {
            self.add_extension(&file, &text)?;
            #[cfg(unix)]
            if text.starts_with("#!") {
                fs::set_permissions(file, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
            }
        }
        if !plan.settings.is_empty() {
            self.apply(&agent.file, plan.settings)?;
        }
        Ok(())
    }

    /// Writes a file that is wholly ours, and so needs no backup.
    pub fn add_extension(&mut self, file: &Path, text: &str) -> Result<()> {
        let change = Change {
            purpose: Purpose::Extension,
            at: Vec::new(),
            edits: Vec::new(),
        };
        self.write(file, text, PathBuf::new(), vec![change])
    }

    fn write(
        &mut self,
        file: &Path,
        text: &str,
        backup: PathBuf,
        changes: Vec<Change>,
    ) -> Result<()> {
        self.records.push(Record {
            file: file.to_owned(),
            backup,
            is_new: !file.try_exists()?,
            written_sha256: sha256(text),
            changes,
        });
        // The journal comes first, so that a crash leaves nothing that cannot be undone.
        self.save()?;
        files::replace(file, text).or_else(|error| {
            self.records.pop();
            self.save().and(Err(error))
        })
    }

    /// The variables that clients give the gateway for a server. Its secrets stay in their files,
    /// so a command run at a terminal has to look there.
    pub fn variables(
        &self,
        of_config: &Path,
        of_server: &str,
        home: &Path,
    ) -> BTreeMap<String, String> {
        let mut variables = BTreeMap::new();
        for record in self.records.iter().rev() {
            for change in &record.changes {
                if let Purpose::Server {
                    client,
                    folder,
                    config,
                    server,
                } = &change.purpose
                    && config == of_config
                    && server == of_server
                    && let Ok(document) = Document::read(&record.file)
                    && let Some(entry) = document.get(&change.at)
                {
                    let syntax = Syntax {
                        client: *client,
                        home,
                        folder: folder.as_deref(),
                    };
                    variables.extend(syntax.environment(entry));
                }
            }
        }
        variables
    }

    pub fn save(&self) -> Result<()> {
        files::replace(
            &self.folder.join(JOURNAL),
            &serde_json::to_string_pretty(&self.records)?,
        )
    }
}

impl Record {
    /// Whether the file holds nothing but what `init` wrote, so that undoing removes it.
    pub fn is_wholly_ours(&self) -> bool {
        fs::read_to_string(&self.file).is_ok_and(|text| match self.is_extension() {
            true => hooks::is_extension(&text),
            false => self.is_new && sha256(&text) == self.written_sha256,
        })
    }

    fn is_extension(&self) -> bool {
        (self.changes.iter()).any(|change| matches!(change.purpose, Purpose::Extension))
    }

    /// Takes the changes back. Those that cannot be, because their values were edited since, stay
    /// in the record and are named in the error.
    pub fn undo(&mut self) -> Result<()> {
        if !self.file.try_exists()? {
            self.changes.clear();
            return Ok(());
        }
        if self.is_wholly_ours() {
            fs::remove_file(&self.file)?;
            // OpenClaw's plugin has a folder of its own, which goes once it is empty.
            if let Some(folder) = (self.file.parent()).filter(|it| it.ends_with(hooks::OWN_FOLDER))
            {
                fs::remove_dir(folder).ok();
            }
        }
        if self.is_extension() || !self.file.exists() {
            self.changes.clear();
            return Ok(());
        }
        let mut document = Document::read(&self.file)?;
        if sha256(document.text()) == self.written_sha256
            && let Ok(original) = fs::read_to_string(&self.backup)
        {
            files::replace(&self.file, &original)?;
            self.changes.clear();
            return Ok(());
        }
        let mut stuck = Vec::new();
        for change in &self.changes {
            match change.undone(&document)? {
                Some(undone) => document = undone,
                None => stuck.push(change.clone()),
            }
        }
        files::replace(&self.file, document.text())?;
        self.changes = stuck;
        let names: Vec<String> = self
            .changes
            .iter()
            .map(|change| change.at.join("."))
            .collect();
        if !names.is_empty() {
            bail!(
                "`{}` was edited after `init`, so it was left as it is; the original is in {}",
                names.join("`, `"),
                self.backup.display()
            );
        }
        Ok(())
    }
}

impl Change {
    /// `document` without this change, or `None` if that would overwrite a later edit.
    fn undone(&self, document: &Document) -> Result<Option<Document>> {
        if let Purpose::Hooks { client } = self.purpose {
            return hooks::without_hooks(client, document).map(Some);
        }
        let empty_table = Value::Object(Map::new());
        let (tables, values): (Vec<_>, Vec<_>) = self
            .edits
            .iter()
            .partition(|edit| edit.after.as_ref() == Some(&empty_table));
        let now = |edit: &Edit| document.get(&edit.path);
        let is_entry = matches!(self.purpose, Purpose::Server { .. });
        if is_entry && !document.get(&self.at).is_some_and(starts_gateway) {
            return Ok(Some(document.clone()));
        }
        let pending: Vec<_> = values
            .into_iter()
            .filter(|edit| now(edit) != edit.before.as_ref())
            .collect();
        // A value that `init` added and the user then changed is the user's now.
        let (ours, edited): (Vec<_>, Vec<_>) = pending
            .into_iter()
            .partition(|edit| now(edit) == edit.after.as_ref());
        if edited
            .iter()
            .any(|edit| edit.path.len() == self.at.len() + 1)
        {
            return Ok(None);
        }
        let mut undone = document.with(
            ours.iter()
                .map(|edit| (&edit.path[..], edit.before.as_ref())),
        )?;
        // The inner tables first.
        for edit in tables.iter().rev() {
            if undone.get(&edit.path) == Some(&empty_table) {
                undone = undone.with([(&edit.path[..], None)])?;
            }
        }
        Ok(Some(undone))
    }
}

const JOURNAL: &str = "journal.json";

fn sha256(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}
