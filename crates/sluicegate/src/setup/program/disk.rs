//! Copying and comparing programs, and who can change them.

use std::env::consts::EXE_SUFFIX;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context as _, Result, ensure};

/// The first file or folder on the way to `path` that someone other than root can change.
pub fn open_to_users(path: &Path) -> Option<PathBuf> {
    #[cfg(unix)]
    let is_open = |step: &&Path| {
        use std::os::unix::fs::MetadataExt;
        (step.metadata()).is_ok_and(|found| found.uid() != 0 || found.mode() & 0o022 != 0)
    };
    #[cfg(not(unix))]
    let is_open = |_: &&Path| true;
    let real = resolved(path);
    let mut steps = path.ancestors().chain(real.ancestors());
    steps.find(is_open).map(Path::to_owned)
}

pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    #[cfg(unix)]
    return fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(mode));
    #[cfg(not(unix))]
    {
        let _ = (path, mode);
        Ok(())
    }
}

/// A link would not do: whoever can write the source could then change the guard.
pub fn copy(from: &Path, to: &Path) -> Result<()> {
    let folder = to.parent().context("it has no folder")?;
    fs::create_dir_all(folder)?;
    let mut draft = (tempfile::Builder::new().suffix(EXE_SUFFIX)).tempfile_in(folder)?;
    let mut source = File::open(from)?;
    io::copy(&mut source, draft.as_file_mut())?;
    (draft.as_file()).set_modified(source.metadata()?.modified()?)?;
    // A shell takes a file that a crash left empty for a script that allows the call.
    draft.as_file().sync_all()?;
    let draft = draft.into_temp_path();
    set_mode(&draft, 0o755)?;
    let tried = Command::new(&draft).arg("--version").output();
    let tried = tried.context("programs cannot run there; is the disk mounted `noexec`?")?;
    ensure!(
        tried.status.success(),
        "it does not run there: {}",
        String::from_utf8_lossy(&tried.stderr)
    );
    // Windows lets a running program be renamed, but not replaced.
    if cfg!(windows) && to.exists() {
        fs::rename(to, to.with_extension("old"))
            .context("an earlier copy still runs; close your agents")?;
    }
    Ok(draft.persist(to)?)
}

/// Where `path` leads, or will once it exists. A running program knows itself by that path.
pub fn resolved(path: &Path) -> PathBuf {
    // On Windows that would be a form which shells do not take.
    let real = path.ancestors().filter(|_| cfg!(unix)).find_map(|above| {
        let (real, rest) = (above.canonicalize().ok()?, path.strip_prefix(above).ok()?);
        Some(real.iter().chain(rest).collect())
    });
    real.unwrap_or_else(|| path.components().collect())
}

pub fn is_executable(file: &Path) -> bool {
    #[cfg(unix)]
    return (file.metadata())
        .is_ok_and(|it| std::os::unix::fs::MetadataExt::mode(&it) & 0o100 != 0);
    #[cfg(not(unix))]
    file.is_file()
}

pub fn looks_alike(one: &Path, other: &Path) -> bool {
    let look = |path: &Path| {
        let found = path.metadata().ok()?;
        Some((found.len(), found.modified().ok()?))
    };
    look(one) == look(other)
}

pub fn has_same_bytes(one: &Path, other: &Path) -> bool {
    let compare = || -> io::Result<bool> {
        if one.metadata()?.len() != other.metadata()?.len() {
            return Ok(false);
        }
        let open = |path| File::open(path).map(|file| BufReader::with_capacity(1 << 16, file));
        let (mut one, mut other) = (open(one)?, open(other)?);
        loop {
            let (left, right) = (one.fill_buf()?, other.fill_buf()?);
            let length = left.len().min(right.len());
            if length == 0 || left[..length] != right[..length] {
                return Ok(left.is_empty() && right.is_empty());
            }
            one.consume(length);
            other.consume(length);
        }
    };
    compare().unwrap_or(false)
}
