//! What package managers need: git's hooks, other repositories, and a folder to build in.

use super::paths::{Change, real};
use super::{Forecast, operands, value_of};
use anyhow::Result;
use sluicegate_core::Need;

const PACKAGE_MANAGERS: &[&str] = &["bun", "npm", "pnpm", "yarn"];

const HOOK_INSTALLERS: &[&str] = &["lefthook", "pre-commit", "prek"];

const CARGO_BUILDERS: &[&str] = &[
    "bench", "build", "check", "clean", "clippy", "doc", "run", "test",
];

impl Forecast<'_> {
    pub(super) fn cargo(&mut self, arguments: &[String]) -> Result<()> {
        if let Some(url) = value_of(arguments, &["--git"]) {
            self.remote(url);
        }
        let builds = operands(arguments).any(|word| CARGO_BUILDERS.contains(&word));
        let target = value_of(arguments, &["--target-dir"]).map(str::to_owned);
        match target.or_else(|| self.value("CARGO_TARGET_DIR")) {
            Some(folder) if builds => self.write(&folder, Change::Folder),
            _ => Ok(()),
        }
    }

    pub(super) fn installer(&mut self, program: &str, arguments: &[String]) {
        let words: Vec<&str> = operands(arguments).collect();
        let (program, words) = match (program, &words[..]) {
            ("npx" | "bunx" | "uvx", [program, rest @ ..])
            | (
                "npm" | "pnpm" | "uv" | "yarn",
                [
                    "exec" | "run",
                    program @ ("husky" | "lefthook" | "pre-commit"),
                    rest @ ..,
                ],
            ) => (*program, rest),
            ("pnpm" | "yarn", ["husky", rest @ ..]) => ("husky", rest),
            other => other,
        };
        let prepares = PACKAGE_MANAGERS.contains(&program)
            && matches!(words, [] | ["install" | "i" | "ci"] | ["run", "prepare"])
            && (program == "yarn" || !words.is_empty());
        let is_installed = || {
            self.with_settings(|it| {
                it.get("core.hookspath")
                    .is_some_and(|path| path.starts_with(".husky"))
            }) == Some(true)
                && self.folder().join(".husky/_").is_dir()
        };
        if program.starts_with("husky") || prepares && self.prepares_husky() && !is_installed() {
            self.git_setting("core.hooksPath", None);
            self.add(Need::Protected(real(self.folder()).join(".husky")));
        } else if HOOK_INSTALLERS.contains(&program) && words.first() == Some(&"install") {
            self.hooks();
        }
    }

    fn prepares_husky(&self) -> bool {
        let file = Some(self.folder().join("package.json")).filter(|file| file.is_file());
        let package = file
            .and_then(|file| {
                serde_json::from_slice::<serde_json::Value>(&std::fs::read(file).ok()?).ok()
            })
            .unwrap_or_default();
        ["prepare", "postinstall"].iter().any(|script| {
            package["scripts"][script]
                .as_str()
                .is_some_and(|text| text.contains("husky"))
        })
    }

    pub(super) fn hooks(&mut self) {
        if let Some(repository) = self.repository() {
            self.add(Need::Protected(repository.shared.join("hooks")));
        }
    }
}
