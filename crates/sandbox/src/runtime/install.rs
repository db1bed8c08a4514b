//! Finds the user's own copy of the runtime, and the programs that it starts outside the sandbox.

use std::path::{Path, PathBuf};
use std::{env, fs};

use serde::Deserialize;

use crate::Error;
use crate::layout::{Layout, defaults, is_executable, search_path};

const PACKAGE: &str = "@anthropic-ai/sandbox-runtime";
/// The release whose source was read. An older one would ignore the settings that it does not know.
const OLDEST: [u64; 3] = [0, 0, 84];

pub struct Install {
    pub node: PathBuf,
    pub package: PathBuf,
    /// `PATH`, less the folders in which a command or a project could have put a program.
    pub path: Vec<PathBuf>,
}

#[derive(Deserialize)]
struct Manifest {
    name: String,
    version: String,
}

impl Install {
    pub fn find(layout: &Layout) -> Result<Self, Error> {
        let project = project_around_here();
        let is_trusted = |path: &Path| {
            let mut steps = path.ancestors().flat_map(Path::canonicalize);
            !layout.is_plantable(path)
                && !steps.any(|step| project.iter().any(|top| step.starts_with(top)))
        };
        let mut path = search_path();
        // No global install has that folder, so it is some project's.
        path.retain(|folder| !folder.ends_with("node_modules/.bin") && is_trusted(folder));
        let program = |path: &[PathBuf], name: &str| {
            let mut files = path.iter().map(|folder| folder.join(name));
            files.find(|file| is_executable(file) && is_trusted(file))
        };
        let packages = path.iter().flat_map(|folder| {
            let linked = folder.join("srt").canonicalize().ok();
            let linked = linked.and_then(|cli| Some(cli.ancestors().nth(2)?.to_owned()));
            let beside = folder.join("../lib/node_modules").join(PACKAGE);
            linked.into_iter().chain(beside.canonicalize())
        });
        let (package, version) = packages
            .filter(|package| is_trusted(package))
            .find_map(|package| version_of(&package).map(|version| (package, version)))
            .ok_or_else(|| {
                missing("is not installed, or only where a project or a command could change it")
            })?;
        let numbers = version
            .split(['.', '-'])
            .map_while(|it| it.parse::<u64>().ok());
        if numbers.lt(OLDEST) {
            return Err(missing(&format!("is at {version}, which is too old")));
        }
        let node = program(&path, "node")
            .ok_or_else(|| missing("needs Node.js, and no `node` is on PATH"))?;
        // Another sandbox's workspace may be on `PATH` too, so the runtime looks in the system's own folders first.
        path.extend(["/usr/bin", "/bin"].map(PathBuf::from));
        path.sort_by_key(|folder| !defaults::SYSTEM.iter().any(|it| folder.starts_with(it)));
        Ok(Self {
            node,
            package,
            path,
        })
    }
}

fn version_of(package: &Path) -> Option<String> {
    let manifest: Manifest =
        serde_json::from_slice(&fs::read(package.join("package.json")).ok()?).ok()?;
    (manifest.name == PACKAGE).then_some(manifest.version)
}

/// The repository around the current folder, or else that folder. It counts even where the profile has no workspace.
fn project_around_here() -> Option<PathBuf> {
    let here = env::current_dir().ok()?;
    let home = env::home_dir().and_then(|home| home.canonicalize().ok());
    let is_too_wide =
        |above: &Path| above.parent().is_none() || home.iter().any(|home| home.starts_with(above));
    let mut folders = here.ancestors().take_while(|above| !is_too_wide(above));
    let top = folders
        .clone()
        .filter(|above| above.join(".git").exists())
        .last();
    top.or(folders.next()).map(Path::to_owned)
}

fn missing(why: &str) -> Error {
    let [major, minor, patch] = OLDEST;
    Error::Unavailable(format!(
        "sandbox-runtime {why}; with Node.js 22.12 or later, run `npm install --global {PACKAGE}@{major}.{minor}.{patch}`"
    ))
}
