//! What no project may be allowed, since it would undo the sandbox.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use sluicegate_core::{Host, Policy, ProjectSettings, Protected, protection};

/// Programs that run arbitrary code, from their arguments or from the project's files.
const RUN_ANYTHING: &[&str] = &[
    "ash",
    "awk",
    "bash",
    "bun",
    "bunx",
    "busybox",
    "cargo",
    "cmd",
    "csh",
    "dash",
    "deno",
    "doas",
    "dotnet",
    "elvish",
    "env",
    "expect",
    "find",
    "fish",
    "gawk",
    "git",
    "go",
    "gradle",
    "ipython",
    "irb",
    "java",
    "julia",
    "just",
    "ksh",
    "lua",
    "luajit",
    "make",
    "mawk",
    "mksh",
    "mvn",
    "nice",
    "node",
    "nodejs",
    "nohup",
    "npm",
    "npx",
    "nu",
    "osascript",
    "perl",
    "php",
    "pip",
    "pipx",
    "pnpm",
    "powershell",
    "pwsh",
    "pypy",
    "python",
    "r",
    "rbash",
    "rscript",
    "ruby",
    "sed",
    "setsid",
    "sh",
    "su",
    "sudo",
    "tclsh",
    "tcsh",
    "time",
    "timeout",
    "tsx",
    "uv",
    "uvx",
    "watch",
    "xargs",
    "yarn",
    "zsh",
];

/// Where the folder really is.
pub fn folder(given: &Path, policy: &Policy, root: &Path) -> Result<PathBuf> {
    let host = policy.host();
    let folder = (locate(given, host).canonicalize().ok())
        .filter(|folder| folder.is_dir())
        .with_context(|| format!("{} is not a folder; create it first", given.display()))?;
    let (shown, holds) = (folder.display(), |path: &Path| {
        real(path).starts_with(&folder)
    });
    ensure!(
        !holds(&host.home),
        "{shown} would open your whole home folder; name the one folder that is needed"
    );
    ensure!(
        !(host.protected.iter()).any(|own| holds(own) || folder.starts_with(real(own))),
        "{shown} would open Sluicegate's own files; name a folder that has none of them"
    );
    ensure!(
        protection(&folder) != Some(Protected::Runs),
        "{shown} holds settings that run programs, so each change there needs its own yes"
    );
    let mut programs = policy.project(root).programs.iter().map(|(path, _)| path);
    if let Some(program) = programs.find(|path| path.starts_with(&folder) || holds(path)) {
        bail!(
            "{shown} holds {}, which runs outside the sandbox; take that back first, with `--remove`",
            program.display()
        );
    }
    Ok(folder)
}

pub fn variable(name: String) -> Result<String> {
    // The error does not quote the argument, which may be `NAME=secret`.
    ensure!(
        ProjectSettings::may_pass(&name),
        "that variable cannot be passed on; give only a name such as DATABASE_URL, and none of Sluicegate's own"
    );
    Ok(name)
}

/// The program's path. A link keeps its own name, since some programs act on the name that they are
/// run by.
pub fn program(name: &str, policy: &Policy, root: &Path) -> Result<PathBuf> {
    let host = policy.host();
    let found = find(name, host).with_context(|| {
        format!("there is no program `{name}` on PATH; install it, or give its whole path")
    })?;
    let path = (found.parent().zip(found.file_name()))
        .map_or(found.clone(), |(folder, name)| real(folder).join(name));
    let writable = || (policy.project(root).folders.iter().map(PathBuf::as_path)).chain([root]);
    for path in [&path, &real(&path)] {
        let (shown, name) = (path.display(), plain_name(path));
        ensure!(
            name != "sluicegate" && !host.protected.iter().any(|own| real(own) == *path),
            "{shown} is Sluicegate itself, with which an agent could approve its own calls"
        );
        ensure!(
            !RUN_ANYTHING.contains(&name.as_str()),
            "{shown} can run any code, so it stays in the sandbox; allow the port, folder or variable that it needs"
        );
        ensure!(
            !writable().any(|folder| path.starts_with(folder)),
            "{shown} lies where the agent can change it; install it outside the project and its folders"
        );
    }
    Ok(path)
}

/// Makes `path` absolute. It expands `~`, which the shell leaves alone inside quotes.
pub fn locate(path: &Path, host: &Host) -> PathBuf {
    (path.strip_prefix("~")).map_or_else(|_| host.folder.join(path), |rest| host.home.join(rest))
}

fn find(name: &str, host: &Host) -> Option<PathBuf> {
    if name.contains(std::path::is_separator) {
        return Some(locate(Path::new(name), host)).filter(|path| is_program(path));
    }
    let file = format!("{name}{}", std::env::consts::EXE_SUFFIX);
    std::env::split_paths(&host.variable("PATH")?)
        .map(|folder| host.folder.join(folder).join(&file))
        .find(|path| is_program(path))
}

fn is_program(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| {
        #[cfg(unix)]
        if std::os::unix::fs::MetadataExt::mode(&file) & 0o111 == 0 {
            return false;
        }
        file.is_file()
    })
}

/// The name without its version or suffix: `python` for `python3.12`, `git` for `git-shell`.
fn plain_name(path: &Path) -> String {
    let name = path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase();
    let end = name
        .find(|c: char| !c.is_alphabetic())
        .unwrap_or(name.len());
    // But `r2` and `go-task` are other programs.
    let is_other = end <= 2 && name[end..].starts_with(|c| c != '.');
    if is_other {
        name
    } else {
        name[..end].to_owned()
    }
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}
