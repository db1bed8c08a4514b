//! The Landlock back end, and the executable allowlist of both back ends.

use std::fs;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access as _, AccessFs, AccessNet, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset,
    RulesetAttr, RulesetCreated, RulesetCreatedAttr, RulesetError, Scope,
};
use rustix::fs::{CWD, FileType, Mode, OFlags, ResolveFlags, fstat, openat2};

use crate::layout::defaults;
use crate::layout::{Access, Layout};
use crate::{Backend, Error};

/// The first Landlock ABI that keeps signals and abstract sockets inside the sandbox.
const NEEDED: ABI = ABI::V6;

/// Confines the calling thread, and all that it starts, to the layout.
pub fn confine(layout: &Layout) -> Result<(), Error> {
    let mut ruleset = (strict().handle_access(AccessFs::from_all(NEEDED)))
        .and_then(|ruleset| ruleset.scope(Scope::from_all(NEEDED))?.create())
        .map_err(|_| {
            Error::Unavailable(
                "landlock needs Linux 6.12 or later (ABI 6) with Landlock switched on".into(),
            )
        })?;
    let hidden: Vec<_> = (layout.rules.iter())
        .filter(|(path, access)| **access == Access::Hidden && !path.is_symlink() && path.exists())
        .map(|(path, _)| path.as_path())
        .collect();
    for (path, access) in &layout.rules {
        let inside = hidden.iter().find(|hidden| hidden.starts_with(path));
        match (access, inside) {
            (Access::Hidden, _) => {}
            (Access::Read, _) => allow_reading_around(&mut ruleset, path, &hidden)?,
            (_, None) => allow(&mut ruleset, path, AccessFs::from_all(NEEDED))?,
            (_, Some(hidden)) => {
                return Err(Error::Unenforceable(format!(
                    "landlock cannot hide {} inside the writable folder {}; move it out, or use bubblewrap",
                    hidden.display(),
                    path.display()
                )));
            }
        }
    }
    allow(
        &mut ruleset,
        Path::new("/proc"),
        AccessFs::ReadFile | AccessFs::ReadDir,
    )?;
    for device in defaults::DEVICES {
        allow(
            &mut ruleset,
            Path::new(device),
            AccessFs::ReadFile | AccessFs::WriteFile | AccessFs::IoctlDev,
        )?;
    }
    ruleset.restrict_self()?;
    Ok(())
}

/// An extra Landlock ruleset that restricts the command but not its supervisor, if one is needed.
pub fn command_layer(
    backend: Backend,
    executables: Option<&[PathBuf]>,
) -> Result<Option<OwnedFd>, Error> {
    let mut ruleset = strict();
    if backend == Backend::Landlock {
        // The supervisor binds and connects on the command's behalf.
        ruleset = ruleset
            .scope(Scope::Signal)?
            .handle_access(AccessNet::from_all(NEEDED))?;
    }
    let Some(executables) = executables else {
        return Ok(if backend == Backend::Landlock {
            ruleset.create()?.into()
        } else {
            None
        });
    };
    let mut ruleset = ruleset
        .handle_access(AccessFs::Execute)
        .and_then(Ruleset::create)
        .map_err(|_| {
            Error::Unenforceable(
                "a list of executables needs Landlock, which this kernel does not offer".into(),
            )
        })?;
    let loaders = defaults::LOADERS
        .iter()
        .filter_map(|loader| fs::canonicalize(loader).ok());
    for path in executables.iter().cloned().chain(loaders) {
        allow(&mut ruleset, &path, AccessFs::Execute.into())?;
    }
    Ok(ruleset.into())
}

fn strict() -> Ruleset {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement)
}

/// A rule covers all that is below it, so a folder that holds something hidden is granted entry by entry.
fn allow_reading_around(
    ruleset: &mut RulesetCreated,
    path: &Path,
    hidden: &[&Path],
) -> Result<(), Error> {
    let inside: Vec<_> = hidden
        .iter()
        .copied()
        .filter(|hidden| hidden.starts_with(path))
        .collect();
    if inside.is_empty() {
        return allow(ruleset, path, AccessFs::from_read(NEEDED));
    }
    if !inside.contains(&path) {
        allow(ruleset, path, AccessFs::ReadDir.into())?;
        for entry in fs::read_dir(path)? {
            allow_reading_around(ruleset, &entry?.path(), &inside)?;
        }
    }
    Ok(())
}

/// Grants nothing if `path` is missing or has become a symlink.
fn allow(
    ruleset: &mut RulesetCreated,
    path: &Path,
    mut access: BitFlags<AccessFs>,
) -> Result<(), Error> {
    let flags = OFlags::PATH | OFlags::CLOEXEC;
    let Ok(file) = openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS) else {
        return Ok(());
    };
    if !fstat(&file).is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode).is_dir()) {
        access &= AccessFs::from_file(NEEDED);
    }
    ruleset.add_rule(PathBeneath::new(file, access))?;
    Ok(())
}

impl From<RulesetError> for Error {
    fn from(error: RulesetError) -> Self {
        Self::Failed(format!("landlock: {error}"))
    }
}
