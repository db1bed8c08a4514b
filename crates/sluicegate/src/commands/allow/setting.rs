//! One setting of a project, as a person reads it and as the config holds it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use sluicegate_core::{Host, ProjectSettings};
use toml_edit::{Array, Item, Table, Value};

use crate::setup::text::config::{remove_from, table_at};

#[derive(PartialEq)]
pub enum Setting {
    Port(u16),
    Folder(PathBuf),
    Variable(String),
    Program(PathBuf, Vec<String>),
}

impl Setting {
    pub fn all(settings: &ProjectSettings) -> Vec<Self> {
        let settings = settings.clone();
        (settings.ports.into_iter().map(Self::Port))
            .chain(settings.folders.into_iter().map(Self::Folder))
            .chain(settings.variables.into_iter().map(Self::Variable))
            .chain((settings.programs.into_iter()).map(|(path, words)| Self::Program(path, words)))
            .collect()
    }

    pub fn meaning(&self) -> String {
        match self {
            Self::Port(_) => format!("connect to {self} of this machine"),
            Self::Folder(_) => format!("read and change everything in the {self}"),
            Self::Variable(_) => format!("see the {self} in their commands"),
            Self::Program(..) => format!("run the {self} outside the sandbox, with your logins"),
        }
    }

    fn key(&self) -> &'static str {
        match self {
            Self::Port(_) => "ports",
            Self::Folder(_) => "folders",
            Self::Variable(_) => "variables",
            Self::Program(..) => "programs",
        }
    }

    fn is_written_as(&self, value: &Value, host: &Host) -> bool {
        let text = value.as_str().unwrap_or_default();
        match self {
            Self::Port(port) => value.as_integer() == Some((*port).into()),
            Self::Folder(path) => ProjectSettings::read_path(text, host).as_ref() == Some(path),
            Self::Variable(name) => text == name,
            Self::Program(path, words) => {
                ProjectSettings::read_program(text, host) == Some((path.clone(), words.clone()))
            }
        }
    }

    pub fn add(&self, top: &mut Table, root: &Path, host: &Host) -> Result<()> {
        const NOT_TEXT: &str = "the config cannot hold a path that is not UTF-8; rename it";
        let value: Value = match self {
            Self::Port(port) => i64::from(*port).into(),
            Self::Folder(path) => path.to_str().context(NOT_TEXT)?.into(),
            Self::Variable(name) => name.into(),
            Self::Program(path, words) => ProjectSettings::write_program(path, words)
                .context(NOT_TEXT)?
                .into(),
        };
        let written = names_of(top, root, host).pop();
        let name = written.as_deref().or(root.to_str()).context(NOT_TEXT)?;
        let list = table_at(top, &["projects", name])?.entry(self.key());
        let list = list
            .or_insert(Item::Value(Array::new().into()))
            .as_array_mut();
        list.context("the project's setting is not a list")?
            .push(value);
        Ok(())
    }

    pub fn remove(&self, top: &mut Table, root: &Path, host: &Host) -> Result<()> {
        for name in names_of(top, root, host) {
            let list = table_at(top, &["projects", &name])?.get_mut(self.key());
            if let Some(list) = list.and_then(Item::as_array_mut) {
                remove_from(list, |value| self.is_written_as(value, host));
            }
        }
        Ok(())
    }
}

impl std::fmt::Display for Setting {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Port(port) => write!(formatter, "port {port}"),
            Self::Folder(path) => write!(formatter, "folder {}", path.display()),
            Self::Variable(name) => write!(formatter, "variable {name}"),
            Self::Program(path, words) => {
                write!(formatter, "program {}", path.display())?;
                words
                    .iter()
                    .try_for_each(|word| write!(formatter, " {word}"))
            }
        }
    }
}

/// Each way in which the config spells this project's root.
fn names_of(top: &Table, root: &Path, host: &Host) -> Vec<String> {
    let projects = top.get("projects").and_then(Item::as_table_like);
    (projects.into_iter().flat_map(|table| table.iter()))
        .filter(|(name, _)| ProjectSettings::read_path(name, host).is_some_and(|it| it == root))
        .map(|(name, _)| name.to_owned())
        .collect()
}
