//! Finds an organisation's policy file, and reads it only if its users could not have written it.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use sluicegate_core::{Compile, ConfigError, Host, OrganisationFile, PackReader, Policy, Severity};

use super::load::read_pack;

const SYSTEM_FILE: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/Sluicegate/organisation.toml"
} else if cfg!(windows) {
    r"C:\Program Files\Sluicegate\organisation.toml"
} else {
    "/etc/sluicegate/organisation.toml"
};

/// Names a draft to try. It counts only on a machine that has no file of its own, so it can switch none off.
const DRAFT: &str = "SLUICEGATE_ORGANISATION";

/// Where an organisation's file is looked for, in order.
#[doc(hidden)]
pub fn organisation_files() -> Vec<PathBuf> {
    [SYSTEM_FILE.into()].into_iter().chain(draft()).collect()
}

fn draft() -> Option<PathBuf> {
    std::path::absolute(std::env::var_os(DRAFT)?).ok()
}

/// Parses a config over the organisation's file, if there is one. Calls `note` with each of its packs before reading it.
pub(super) fn parse(
    text: &str,
    host: Host,
    read: PackReader,
    note: &dyn Fn(PathBuf),
    compile: Compile,
) -> Result<Policy, Vec<ConfigError>> {
    // Not an open, which would take a broken link for no file, and would wait on a pipe.
    let found = Path::new(SYSTEM_FILE).symlink_metadata();
    let is_system = !found.is_err_and(|error| error.kind() == ErrorKind::NotFound);
    let Some(path) = is_system.then(|| SYSTEM_FILE.into()).or_else(draft) else {
        return Policy::parse_over(None, text, host, read, compile);
    };
    let read_beside = |name: &str| {
        let file = super::load::pack_path(&path, name);
        note(file.clone());
        if is_system {
            check_writers(&file).map_err(|error| error.to_string())?;
        }
        read_pack(&path, name)
    };
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let (_, their_text) = read_beside(&name).map_err(|cause| {
        let hint = match is_system {
            true => "nothing runs until an administrator mends it; it must be UTF-8, readable by its users, and writable only by administrators".to_owned(),
            false => format!("mend it, or unset {DRAFT}"),
        };
        vec![ConfigError {
            severity: Severity::Error,
            line: 0,
            column: 0,
            message: format!("cannot use the organisation's file {}: {cause}", path.display()),
            hint,
        }]
    })?;
    let under = OrganisationFile {
        path: &path,
        text: &their_text,
        read: &read_beside,
    };
    Policy::parse_over(Some(&under), text, host, read, compile)
}

/// Fails if anybody but root could change the file, or put another in its place.
#[cfg(unix)]
fn check_writers(file: &Path) -> io::Result<()> {
    use std::os::unix::fs::MetadataExt;
    // In an agent's own sandbox, root's files show another number.
    let root = Path::new("/usr").metadata().map_or(0, |it| it.uid());
    let real = file.canonicalize()?;
    let steps = real.ancestors().chain(file.ancestors());
    for step in steps.filter(|it| it.parent().is_some()) {
        let about = step.metadata()?;
        let is_sticky = about.is_dir() && about.mode() & 0o1000 != 0;
        let fault = if ![0, root].contains(&about.uid()) {
            format!("belongs to user {}, and not to root", about.uid())
        } else if about.mode() & 0o022 != 0 && !is_sticky {
            format!(
                "can be written by others than root (mode {:o})",
                about.mode() & 0o777
            )
        } else {
            continue;
        };
        return Err(io::Error::other(format!("{} {fault}", step.display())));
    }
    Ok(())
}

#[cfg(not(unix))]
fn check_writers(file: &Path) -> io::Result<()> {
    match std::fs::File::options().append(true).open(file) {
        Ok(_) => Err(io::Error::other("this user can write it")),
        Err(_) => Ok(()),
    }
}
