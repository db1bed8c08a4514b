//! Works out what `init` would do. Nothing here starts a program or writes a file.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;
use sluicegate_monitor::organisation_files;

use super::translate::{Launch, Translation, translate};
use crate::setup::clients::change::{Change, Purpose};
use crate::setup::clients::document::Document;
use crate::setup::clients::entry::{Entry, entries};
use crate::setup::clients::{self, Location};
use crate::setup::moved::Moved;
use crate::setup::text::line_endings::BOM;

/// The absolute paths that `init` looks in and writes into clients' files.
pub struct Places<'a> {
    pub home: &'a Path,
    pub folder: &'a Path,
    pub program: &'a Path,
    pub config: &'a Path,
    pub state: &'a Path,
}

#[derive(Default)]
pub struct Survey {
    configured: BTreeMap<String, Launch>,
    organisations: BTreeMap<String, Launch>,
    pub candidates: Vec<Candidate>,
    /// Entries that start a gateway already.
    pub guarded: usize,
    /// What is left alone, each with the reason.
    pub unguarded: Vec<String>,
    /// Files that could not be read, each with the reason.
    pub unreadable: Vec<String>,
}

/// A server to guard, with every entry that starts it in the same way.
pub struct Candidate {
    /// Its name in `sluicegate.toml`.
    pub name: String,
    pub launch: Launch,
    pub is_in_config: bool,
    /// It comes from a project's own file, which a stranger may have written.
    pub is_from_project: bool,
    pub uses: Vec<Use>,
}

pub struct Use {
    pub entry: Entry,
    pub change: Change,
    /// What the client would give the gateway.
    pub variables: BTreeMap<String, String>,
}

impl Survey {
    pub fn take(places: &Places, config_text: &str, moved: &[Moved]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Config {
            #[serde(default)]
            servers: BTreeMap<String, Launch>,
        }
        let servers = |text: &str| {
            toml::from_str::<Config>(text.trim_start_matches(BOM)).map(|it| it.servers)
        };
        // What is wrong with that file is reported when the config is checked.
        let theirs = (organisation_files().iter()).find_map(|it| std::fs::read_to_string(it).ok());
        let organisations = theirs.and_then(|it| servers(&it).ok()).unwrap_or_default();
        let mut configured = servers(config_text)?;
        configured.extend(organisations.clone());
        let mut survey = Self {
            configured,
            organisations,
            ..Self::default()
        };
        for location in clients::find(places.home, places.folder) {
            let file = places.show(&location.file);
            let document = match read(&location) {
                Ok(document) => document,
                Err(error) => {
                    survey.unreadable.push(format!("{file}: {error:#}"));
                    continue;
                }
            };
            for entry in entries(&location, &document) {
                let name = entry.name.clone();
                let is_it =
                    |it: &Moved| it.entry.location.file == location.file && it.entry.at == entry.at;
                if moved.iter().any(is_it) {
                    survey.guarded += 1;
                } else if let Err(reason) = survey.consider(places, &document, entry) {
                    survey
                        .unguarded
                        .push(format!("`{name}` in {file}: {reason:#}"));
                }
            }
        }
        for file in clients::managed() {
            survey.unguarded.push(format!(
                "any server in {}: that file is your administrator's",
                file.display()
            ));
        }
        Ok(survey)
    }

    /// The error says why the entry cannot be guarded.
    fn consider(&mut self, places: &Places, document: &Document, entry: Entry) -> Result<()> {
        if entry.is_guarded(places.program, places.config)? {
            self.guarded += 1;
            return Ok(());
        }
        let translation = translate(&entry, places.home)?;
        let name = self.choose_name(&entry.name, &translation.launch);
        let change = places.rewire(&entry, &name, &translation)?;
        // Trying the edit now finds what would make it fail, such as a repeated key.
        let edited = document.with(
            change
                .edits
                .iter()
                .map(|edit| (&edit.path[..], edit.after.as_ref())),
        )?;
        let rewired = edited.get(&entry.at).context("it is written twice")?;
        let variables = entry.syntax(places.home).environment(rewired);

        let is_from_project = entry.location.project.is_some();
        let usage = Use {
            entry,
            change,
            variables,
        };
        let same =
            |other: &&mut Candidate| other.name == name && other.is_from_project == is_from_project;
        match self.candidates.iter_mut().find(same) {
            Some(candidate) => candidate.uses.push(usage),
            None => self.candidates.push(Candidate {
                is_in_config: self.configured.contains_key(&name),
                name,
                launch: translation.launch,
                is_from_project,
                uses: vec![usage],
            }),
        }
        Ok(())
    }

    /// The organisation's name for the server. Or else the entry's own, unless a different server has it already.
    fn choose_name(&self, written: &str, launch: &Launch) -> String {
        let start = |it: &Launch| (it.command.clone(), it.args.clone(), it.url.clone());
        if let Some((name, _)) = self
            .organisations
            .iter()
            .find(|it| start(it.1) == start(launch))
        {
            return name.clone();
        }
        let plain = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let words: Vec<&str> = written
            .split(|c| !plain(c))
            .filter(|word| !word.is_empty())
            .collect();
        let own = if words.is_empty() {
            "server".into()
        } else {
            words.join("-")
        };
        let planned = self
            .candidates
            .iter()
            .map(|candidate| (&candidate.name, &candidate.launch));
        let others = self
            .configured
            .iter()
            .chain(planned)
            .filter(|(_, other)| *other != launch);
        let taken: BTreeSet<&String> = others.map(|(name, _)| name).collect();
        let mut names = std::iter::once(own.clone())
            .chain((2..).map(|number: usize| format!("{own}-{number}")));
        names.find(|name| !taken.contains(name)).unwrap_or_default()
    }
}

impl Places<'_> {
    /// A path as people write it.
    pub fn show(&self, path: &Path) -> String {
        let short = path
            .strip_prefix(self.home)
            .map(|rest| Path::new("~").join(rest));
        short.as_deref().unwrap_or(path).display().to_string()
    }

    fn rewire(&self, entry: &Entry, server: &str, translation: &Translation) -> Result<Change> {
        let text = |path: &Path| {
            path.to_str()
                .map(str::to_owned)
                .with_context(|| format!("the path {} is not UTF-8", path.display()))
        };
        let client = entry.location.client;
        let args = [
            "--config",
            &text(self.config)?,
            "mcp",
            "--client",
            client.id(),
            "--server",
            server,
        ];
        // Clients pass on few variables, and the gateway must find the state that `approve` uses.
        let mut env = translation.handed_on.clone();
        env.insert("SLUICEGATE_STATE".into(), text(self.state)?);
        Ok(Change {
            purpose: Purpose::Server {
                client,
                folder: entry.folder.clone(),
                config: self.config.into(),
                server: server.into(),
            },
            at: entry.at.clone(),
            edits: entry.edits(
                &text(self.program)?,
                &args.map(Into::into),
                &env,
                &translation.replaced,
            ),
        })
    }
}

fn read(location: &Location) -> Result<Document> {
    if let Some(project) = &location.project {
        let stays_inside = location
            .file
            .canonicalize()?
            .starts_with(project.canonicalize()?);
        anyhow::ensure!(stays_inside, "it is a link to a file outside the project");
    }
    Document::read(&location.file)
}
