//! Reads one scenario file, with the policy that it names, and plays its scenarios.

use std::ops::Range;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, anyhow, ensure};
use sluicegate_monitor::{LockFile, Policy, machine, read_pack};
use sluicegate_runtime::Context;

use super::file::{File, Scenario};
use super::play::Stage;

const LARGEST_FILE: u64 = 64 << 20;

pub struct Suite {
    pub name: String,
    text: String,
    file: File,
    context: Context,
    policy_text: String,
    lock: Option<LockFile>,
}

pub struct Played {
    pub name: String,
    /// Starts with the file and line.
    pub failure: Option<String>,
    pub took: Duration,
}

impl Suite {
    pub fn read(path: &Path, context: &Context) -> Result<Self> {
        let name = path.display().to_string();
        Self::parse(name, &read(path)?, path, context)
    }

    pub fn parse(name: String, text: &str, path: &Path, context: &Context) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let mistake = |span: Range<usize>, message: &str| {
            let message = message.trim().replace(" field `", " key `");
            anyhow!(
                "{}: {message}\nhint: docs/scenarios.md describes the format",
                place(&name, &text, span)
            )
        };
        let file: File = toml::from_str(&text)
            .map_err(|error| mistake(error.span().unwrap_or_default(), error.message()))?;
        if file.scenario.is_empty() {
            return Err(mistake(0..0, "there is no [[scenario]]"));
        }
        for scenario in &file.scenario {
            for step in &scenario.steps {
                step.get_ref()
                    .action()
                    .map_err(|cause| mistake(step.span(), &cause))?;
            }
            if let Some(flaw) = scenario.flaw() {
                return Err(mistake(scenario.name.span(), flaw));
            }
        }
        let mut context = context.clone();
        let (policy_text, lock) = match (&file.policy, &file.config) {
            (Some(_), Some(_)) => {
                return Err(mistake(0..0, "keep only one of `policy` and `config`"));
            }
            (Some(policy), None) => (policy.clone(), None),
            (None, config) => {
                if let Some(config) = config {
                    context.config = std::path::absolute(path.with_file_name(config))?;
                }
                (read(&context.config)?, context.pins().read()?)
            }
        };
        let suite = Self {
            name,
            text,
            file,
            context,
            policy_text,
            lock,
        };
        suite.policy()?;
        Ok(suite)
    }

    fn policy(&self) -> Result<Policy> {
        let context = &self.context;
        let mut host = machine(&context.config, &context.state)?;
        host.variables.extend(self.file.env.clone());
        match self.file.policy {
            Some(_) => Policy::parse_with(&self.policy_text, host, &|name| {
                read_pack(&context.config, name)
            }),
            None => sluicegate_monitor::parse_config(&context.config, &self.policy_text, host),
        }
        .map_err(|problems| {
            let file = match self.file.policy {
                Some(_) => format!("`policy` in {}", self.name),
                None => context.config.display().to_string(),
            };
            let problems: Vec<String> = problems.iter().map(|it| it.describe(&file)).collect();
            anyhow!(problems.join("\nerror: "))
        })
    }

    pub fn play(&self) -> impl Iterator<Item = Played> {
        self.file.scenario.iter().map(|scenario| {
            let start = Instant::now();
            Played {
                name: scenario.name.get_ref().clone(),
                failure: self
                    .play_one(scenario)
                    .err()
                    .map(|error| format!("{error:#}")),
                took: start.elapsed(),
            }
        })
    }

    fn play_one(&self, scenario: &Scenario) -> Result<()> {
        let mut stage = Stage::new(self.policy()?, self.lock.as_ref(), scenario)?;
        scenario.steps.iter().try_for_each(|step| {
            let action = step.get_ref().action().map_err(anyhow::Error::msg)?;
            (stage.play(step.get_ref(), action))
                .with_context(|| place(&self.name, &self.text, step.span()))
        })
    }
}

fn place(name: &str, text: &str, span: Range<usize>) -> String {
    let line = text
        .get(..span.start)
        .unwrap_or_default()
        .matches('\n')
        .count()
        + 1;
    format!("{name}:{line}")
}

fn read(path: &Path) -> Result<String> {
    let name = path.display();
    let size = path.metadata().map_or(0, |about| about.len());
    ensure!(
        size <= LARGEST_FILE,
        "{name} is larger than 64 MiB; split it"
    );
    std::fs::read_to_string(path).map_err(|error| {
        anyhow!("cannot read {name}: {error}\nhint: it must exist, and be saved as UTF-8")
    })
}
