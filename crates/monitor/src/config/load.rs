//! Reads a policy from disk.

use std::path::{Path, PathBuf};

use sluicegate_core::{Compile, ConfigError, Host, Policy, visible};

use super::organisation;
use crate::Error;
use crate::signing::keys::named_key_file;

const LARGEST_PACK: u64 = 16 << 20;
/// Where, under the home folder, `init` keeps the copy of the program that hooks and gateways start.
#[doc(hidden)]
pub const PROGRAM_FOLDER: &str = ".local/lib/sluicegate";

/// The pins of the tools that `config` names are kept beside it.
pub fn lock_path(config: &Path) -> PathBuf {
    config.with_file_name("sluicegate.lock")
}

/// This process's variables and folders, with the config, its pins, the state and the program protected.
pub fn machine(config: &Path, state: &Path) -> Result<Host, Error> {
    let folder = std::env::current_dir().map_err(|error| {
        Error::Invalid(format!(
            "cannot tell the current folder: {error}; start in one that exists"
        ))
    })?;
    let text = |name: std::ffi::OsString| name.into_string().ok();
    Ok(Host {
        variables: std::env::vars_os()
            .filter_map(|(name, value)| Some((text(name)?, text(value)?)))
            .collect(),
        home: std::env::home_dir().unwrap_or_else(|| Host::default().home),
        protected: [config, &lock_path(config), state]
            .iter()
            .map(|path| folder.join(path))
            .chain(named_key_file().map(|path| folder.join(path)))
            .chain(std::env::home_dir().map(|home| home.join(PROGRAM_FOLDER)))
            .collect(),
        folder,
        is_folder: Path::is_dir,
    })
}

/// Where a pack file that `config` names is.
#[doc(hidden)]
pub fn pack_path(config: &Path, name: &str) -> PathBuf {
    match (name.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => config.with_file_name("").join(name),
    }
}

#[doc(hidden)]
pub fn read_pack(config: &Path, name: &str) -> Result<(PathBuf, String), String> {
    let path = pack_path(config, name);
    let read = || {
        let about = path.metadata()?;
        if !about.is_file() || about.len() > LARGEST_PACK {
            return Err(std::io::Error::other("it is not a file of at most 16 MiB"));
        }
        Ok((std::path::absolute(&path)?, std::fs::read_to_string(&path)?))
    };
    read().map_err(|error| error.to_string())
}

/// Checks a text as if it were saved as `config`, over the organisation's file if there is one.
#[doc(hidden)]
pub fn parse_config(config: &Path, text: &str, host: Host) -> Result<Policy, Vec<ConfigError>> {
    organisation::parse(
        text,
        host,
        &|name| read_pack(config, name),
        &|_| {},
        Compile::AtOnce,
    )
}

/// Reads and checks a `sluicegate.toml`, over the organisation's file if there is one. The error lists every problem with its line and remedy.
pub fn load_policy(config: &Path, state: &Path) -> Result<Policy, Error> {
    load_policy_noting_packs(config, state, &|_| {}, Compile::AtOnce)
}

/// Calls `note` with each pack file just before it is read, even one that cannot be used.
#[doc(hidden)]
pub fn load_policy_noting_packs(
    config: &Path,
    state: &Path,
    note: &dyn Fn(PathBuf),
    compile: Compile,
) -> Result<Policy, Error> {
    let file = visible(&config.display().to_string());
    let text = std::fs::read_to_string(config).map_err(|error| {
        let hint = match error.kind() {
            std::io::ErrorKind::NotFound => {
                "run `sluicegate init`, or write it yourself starting with `version = 2`, or name another with `--config`"
            }
            std::io::ErrorKind::InvalidData => "save it as UTF-8",
            _ => "check that it is a file that this user can read",
        };
        Error::Invalid(format!("cannot read {file}: {error}\nhint: {hint}"))
    })?;
    let read = |name: &str| {
        note(pack_path(config, name));
        read_pack(config, name)
    };
    let mut policy = organisation::parse(&text, machine(config, state)?, &read, note, compile)
        .map_err(|problems| {
            Error::Invalid(
                problems
                    .iter()
                    .map(|problem| problem.describe(&file))
                    .collect::<Vec<_>>()
                    .join("\nerror: "),
            )
        })?;
    policy.set_lock_file(lock_path(config));
    Ok(policy)
}
