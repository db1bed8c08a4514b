//! `sluicegate test`: do scenarios get the decisions that they expect?

mod file;
mod junit;
mod play;
pub mod save;
mod suite;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context as _, Result, ensure};
use serde_json::json;
use sluicegate_runtime::Context;

use self::suite::{Played, Suite};
use crate::terminal::{say, say_json};

macro_rules! built_in {
    ($($name:literal),+) => {
        &[$(($name, include_str!(concat!("../../../scenarios/", $name, ".toml")))),+]
    };
}

const BUILT_IN: &[(&str, &str)] = built_in![
    "atlassian",
    "chrome-devtools",
    "classics",
    "claude-code",
    "codex",
    "context7",
    "copilot",
    "cursor",
    "dbhub",
    "desktop-commander",
    "fetch",
    "filesystem",
    "gemini",
    "git",
    "github",
    "gmail",
    "google-workspace",
    "kubernetes",
    "memory",
    "notion",
    "openclaw",
    "opencode",
    "pi",
    "playwright",
    "sentry",
    "sequential-thinking",
    "slack",
    "sqlite",
    "supabase",
    "time"
];

#[derive(clap::Args)]
pub struct Test {
    /// Scenario files, or folders of them
    #[arg(required_unless_present = "built_in", value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Run the scenarios that ship with the packs, and the classic attacks
    #[arg(long)]
    built_in: bool,
    /// Also write a JUnit XML report
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Test {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let mut suites = Vec::new();
        for (name, text) in BUILT_IN.iter().filter(|_| self.built_in) {
            let name = format!("scenarios/{name}.toml");
            suites.push(Suite::parse(name, text, Path::new(""), context)?);
        }
        for path in &self.paths {
            for file in files_in(path, context)? {
                suites.push(Suite::read(&file, context)?);
            }
        }
        let results: Vec<(String, Vec<Played>)> = (suites.iter())
            .map(|suite| (suite.name.clone(), suite.play().collect()))
            .collect();
        if let Some(path) = &self.junit {
            std::fs::write(path, junit::report(&results)?).with_context(|| {
                format!(
                    "cannot write {}; name a file in a folder that exists",
                    path.display()
                )
            })?;
        }
        let all = || {
            results
                .iter()
                .flat_map(|(file, played)| played.iter().map(move |it| (file, it)))
        };
        let failed = all().filter(|(_, played)| played.failure.is_some()).count();
        if self.json {
            let row = |(file, played): (_, &Played)| json!({ "file": file, "name": played.name, "passed": played.failure.is_none(), "failure": played.failure });
            say_json(&all().map(row).collect::<Vec<_>>())?;
        } else {
            results
                .iter()
                .try_for_each(|(file, played)| show(file, played))?;
            say!("{} passed, {failed} failed.", all().count() - failed)?;
        }
        Ok(ExitCode::from(u8::from(failed > 0)))
    }
}

fn show(file: &str, played: &[Played]) -> std::io::Result<()> {
    say!("{file}")?;
    for Played { name, failure, .. } in played {
        say!(
            "  {}  {name}",
            if failure.is_some() { "FAIL" } else { "ok  " }
        )?;
        (failure.iter().flat_map(|text| text.lines()))
            .try_for_each(|line| say!("        {line}"))?;
    }
    Ok(())
}

fn files_in(path: &Path, context: &Context) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = Vec::new();
    collect(path, context, &mut files)
        .with_context(|| format!("cannot list {}", path.display()))?;
    ensure!(
        !files.is_empty(),
        "{} holds no `.toml` file of scenarios; name one that does",
        path.display()
    );
    files.sort();
    Ok(files)
}

/// The `.toml` files at any depth, less a config that is kept among them.
fn collect(folder: &Path, context: &Context, files: &mut Vec<PathBuf>) -> std::io::Result<()> {
    for entry in std::fs::read_dir(folder)? {
        let entry = entry?;
        let file = entry.path();
        let is_toml = (file.extension()).is_some_and(|end| end.eq_ignore_ascii_case("toml"));
        let is_config =
            file.ends_with("sluicegate.toml") || std::path::absolute(&file)? == context.config;
        // A link to a folder is not followed, since it could loop.
        if entry.file_type()?.is_dir() {
            collect(&file, context, files)?;
        } else if is_toml && !is_config {
            files.push(file);
        }
    }
    Ok(())
}
