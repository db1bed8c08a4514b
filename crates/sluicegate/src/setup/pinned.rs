//! The variables that choose the policy and the state, as they were when `init` ran.
//!
//! A project can set variables for what its agent starts: hooks, gateways and commands. So `init` notes these in the
//! state folder, and a process that finds others starts again with the noted ones.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context as _, Result};
use serde::{Deserialize, Serialize};
use sluicegate_runtime::{DATABASE_URL, files, given, user};

use super::{program, user_files};

/// Each counts only if `init` had it. `SLUICEGATE_STATE` is part of what `init` writes.
const OWN: [&str; 3] = [
    DATABASE_URL,
    "SLUICEGATE_ORGANISATION",
    "SLUICEGATE_SIGNING_KEY_FILE",
];
const HOME: &str = if cfg!(windows) { "USERPROFILE" } else { "HOME" };

#[derive(Default, Serialize, Deserialize)]
struct Noted {
    own: BTreeMap<String, String>,
    /// What `~` stands for, and where the keys are that no command may read.
    home: Option<PathBuf>,
    /// Whose sessions, roles and grants count.
    user: Option<String>,
}

/// Notes this process's variables. Returns those of Sluicegate's own that are set, and those that no longer are.
pub fn note(state: &Path) -> Result<[Vec<&'static str>; 2]> {
    let earlier = read(state).unwrap_or_default();
    let mut now = Noted {
        own: BTreeMap::new(),
        home: env::home_dir(),
        user: Some(user()).filter(|name| name != "local"),
    };
    for name in OWN {
        if let Some(value) = value_of(name)? {
            let text = value.into_string().ok();
            let text = text.with_context(|| format!("{name} is not UTF-8"))?;
            now.own.insert(name.into(), text);
        }
    }
    files::replace(&file(state), &serde_json::to_string(&now)?)?;
    let (set, unset): (Vec<_>, Vec<_>) = OWN.iter().partition(|it| now.own.contains_key(**it));
    let dropped = unset.into_iter().filter(|it| earlier.own.contains_key(*it));
    Ok([set, dropped.collect()])
}

/// Those of Sluicegate's own variables that hooks and gateways have otherwise than this process.
pub fn differing(state: &Path) -> Result<Vec<&'static str>> {
    let names = read(state)?.corrections()?.into_iter().map(|it| it.0);
    Ok(names.filter(|name| OWN.contains(name)).collect())
}

/// If this process was started by what `init` wrote, and has other variables than `init` had, runs it again with those.
pub fn restore(is_managed: bool, names_config: bool, warns: bool) -> Result<()> {
    let named = env::var_os("SLUICEGATE_STATE").filter(|state| !state.is_empty());
    let state = match named {
        _ if is_managed => user_files::find()?.state,
        Some(state) if names_config && program::is_a_copy() => state.into(),
        _ => return Ok(()),
    };
    let corrections = read(&state)?.corrections()?;
    if corrections.is_empty() {
        return Ok(());
    }
    let mut again = Command::new(env::current_exe()?);
    again.args(env::args_os().skip(1));
    given::note(
        &mut again,
        &Vec::from_iter(corrections.iter().map(|it| it.0)),
    );
    for (name, value) in corrections {
        if warns && OWN.contains(&name) && value_of(name)?.is_some() {
            let remedy = "to have it count, run `sluicegate init` with it";
            writeln!(std::io::stderr(), "warning: {name} is ignored; {remedy}").ok();
        }
        match value {
            Some(value) => again.env(name, value),
            None => again.env_remove(name),
        };
    }
    #[cfg(unix)]
    return Err(std::os::unix::process::CommandExt::exec(&mut again).into());
    #[cfg(not(unix))]
    std::process::exit(again.status()?.code().unwrap_or(2))
}

impl Noted {
    /// `None` unsets a variable.
    fn corrections(mut self) -> Result<Vec<(&'static str, Option<OsString>)>> {
        let mut found = Vec::new();
        for name in OWN {
            let noted = self.own.remove(name).map(OsString::from);
            if noted != value_of(name)? {
                found.push((name, noted));
            }
        }
        let home = self.home.filter(|it| env::home_dir().as_ref() != Some(it));
        found.extend(home.map(|home| (HOME, Some(home.into()))));
        let name = self.user.filter(|it| *it != user());
        found.extend(name.map(|name| ("USER", Some(name.into()))));
        Ok(found)
    }
}

/// A file is given by its whole path.
fn value_of(name: &str) -> Result<Option<OsString>> {
    Ok(match env::var_os(name).filter(|value| !value.is_empty()) {
        Some(path) if name != DATABASE_URL => Some(std::path::absolute(path)?.into()),
        value => value,
    })
}

fn read(state: &Path) -> Result<Noted> {
    let noted = match std::fs::read(file(state)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Noted::default()),
        bytes => {
            (bytes.map_err(anyhow::Error::from)).and_then(|it| Ok(serde_json::from_slice(&it)?))
        }
    };
    noted.with_context(|| {
        format!(
            "cannot read {}; run `sluicegate init`",
            file(state).display()
        )
    })
}

fn file(state: &Path) -> PathBuf {
    state.join("init/variables.json")
}
