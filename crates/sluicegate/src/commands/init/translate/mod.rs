//! Turns a client's entry into a server of `sluicegate.toml`.

mod remote;
mod secrets;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;

use self::secrets::is_secret;
use crate::setup::clients::Client;
use crate::setup::clients::entry::{Entry, Replaced};
use crate::setup::clients::variables::{Part, Syntax, constant, escape, is_name, reference, text};

/// How a server is started, as `sluicegate.toml` writes it. It holds no value that looked secret.
#[derive(Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Launch {
    pub command: String,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub cwd: Option<String>,
    pub url: Option<String>,
    pub headers: BTreeMap<String, String>,
    pub timeout: Option<String>,
    pub startup_timeout: Option<String>,
}

pub struct Translation {
    pub launch: Launch,
    /// What the client must add to the gateway's environment, in the client's own syntax.
    pub handed_on: BTreeMap<String, String>,
    pub replaced: Replaced,
}

/// The error says why the entry cannot be guarded.
pub fn translate(entry: &Entry, home: &Path) -> Result<Translation> {
    let settings = &entry.settings;
    let has = |key: &str| settings.get(key).is_some();
    ensure!(
        settings["enabled"] != false && settings["disabled"] != true,
        "it is switched off; run `sluicegate init` again after switching it on"
    );
    ensure!(
        !has("envFile"),
        "the variables in its `envFile` are not known here; list them under `env`"
    );
    let mut translator = Translator {
        entry,
        syntax: entry.syntax(home),
        handed_on: BTreeMap::new(),
    };
    if remote::is_remote(settings) {
        return translator.remote();
    }
    let command = settings["command"]
        .as_str()
        .filter(|text| !text.is_empty())
        .context("it has no `command`")?;
    let mut launch = Launch {
        command: translator.word("", command)?,
        ..Launch::default()
    };
    let args = texts(&settings["args"]).context("its `args` is not a list of text")?;
    for (index, arg) in args.iter().enumerate() {
        let flag = args[..index]
            .last()
            .filter(|flag| flag.starts_with('-') && !flag.contains('='));
        launch
            .args
            .push(translator.word(flag.map_or("", String::as_str), arg)?);
    }
    launch.env = translator.env(&args)?;

    let cwd = settings["cwd"]
        .as_str()
        .and_then(|cwd| constant(&translator.syntax.argument(cwd)));
    let base = entry.folder.clone().unwrap_or_default();
    let folder = base
        .join(cwd.as_deref().unwrap_or_default())
        .components()
        .collect::<std::path::PathBuf>();
    // A folder that only the client can work out stays with the client.
    if folder.is_absolute() && (cwd.is_some() || !has("cwd")) {
        launch.cwd = Some(escape(&folder.to_string_lossy()));
    }
    // A client's gateways share a session only if they start in the same folder.
    let took_cwd = cwd.is_some() && launch.cwd.is_some();

    Ok(translator.finish(launch, Vec::from_iter(took_cwd.then_some(("cwd", None)))))
}

struct Translator<'a> {
    entry: &'a Entry,
    syntax: Syntax<'a>,
    handed_on: BTreeMap<String, String>,
}

impl Translator<'_> {
    fn finish(self, mut launch: Launch, replaced: Replaced) -> Translation {
        let (entry, settings) = (self.entry, &self.entry.settings);
        let duration = |key: &str, unit_ms: f64| {
            let ms = (text(&settings[key])?.parse::<f64>().ok()? * unit_ms).round();
            (ms >= 1.0).then(|| {
                if ms % 1000.0 == 0.0 {
                    format!("{}s", ms / 1000.0)
                } else {
                    format!("{ms}ms")
                }
            })
        };
        launch.startup_timeout = duration("startup_timeout_sec", 1000.0);
        launch.timeout = match entry.location.client {
            Client::Codex => duration("tool_timeout_sec", 1000.0),
            Client::Pi => duration("timeout", 1000.0),
            Client::Gemini => duration("timeout", 1.0),
            Client::OpenClaw => duration("requestTimeoutMs", 1.0),
            _ => None,
        };
        Translation {
            launch,
            handed_on: self.handed_on,
            replaced,
        }
    }

    /// Translates the command or an argument.
    fn word(&mut self, flag: &str, written: &str) -> Result<String> {
        self.value(&self.syntax.argument(written), flag, written)
    }

    /// `parts` are what the client makes of `written`.
    fn value(&mut self, parts: &[Part], flag: &str, written: &str) -> Result<String> {
        let mut word = String::new();
        let mut needed = Vec::new();
        let mut carry = constant(parts).is_some_and(|text| is_secret(flag, &text));
        for part in parts {
            match part {
                Part::ClientOnly => carry = true,
                Part::Text(text) => {
                    carry |= is_secret("", text);
                    word.push_str(&escape(text));
                }
                Part::Variable { name, default } => {
                    let forward = self.syntax.forward(name, default.as_deref());
                    // The entry may give the server another value under the same name.
                    carry |= self.entry.settings["env"]
                        .get(name)
                        .is_some_and(|own| *own != forward)
                        || default
                            .as_ref()
                            .is_some_and(|default| is_secret(name, default));
                    word.push_str(&reference(name, default.as_deref()));
                    needed.push((name.clone(), forward));
                }
            }
        }
        if carry {
            return self.carry(parts, written);
        }
        needed.retain(|(name, _)| self.entry.settings["env"].get(name).is_none());
        self.handed_on.extend(needed);
        Ok(word)
    }

    /// Leaves a whole argument in the client's file, for the client to work out and pass as a variable.
    fn carry(&mut self, parts: &[Part], written: &str) -> Result<String> {
        ensure!(
            self.entry.location.client != Client::Pi
                || constant(&self.syntax.env_value(written)).is_some()
                || self.syntax.env_value(written) == parts,
            "one of its arguments holds a `$` or `!` that Pi would expand on the way to the gateway"
        );
        let carried = self
            .handed_on
            .keys()
            .filter(|name| name.starts_with(CARRIED))
            .count();
        let name = format!("{CARRIED}{}", carried + 1);
        self.handed_on.insert(name.clone(), written.into());
        Ok(reference(&name, None))
    }

    /// The entry's `env` stays where it is, so the client works out each value for the gateway.
    fn env(&self, args: &[String]) -> Result<BTreeMap<String, String>> {
        let settings = &self.entry.settings;
        let mut env = BTreeMap::new();
        // Codex's `env_vars`, and `docker run -e NAME`, hand on a variable if it is set.
        let listed =
            texts(&settings["env_vars"]).context("its `env_vars` is not a list of names")?;
        let is_container = settings["command"]
            .as_str()
            .map(Path::new)
            .and_then(Path::file_stem)
            .is_some_and(|stem| stem == "docker" || stem == "podman");
        let for_container = args
            .windows(2)
            .filter(|pair| is_container && (pair[0] == "-e" || pair[0] == "--env"))
            .map(|pair| &pair[1]);
        for name in listed
            .iter()
            .chain(for_container)
            .filter(|name| is_name(name))
        {
            env.insert(name.clone(), reference(name, Some("")));
        }
        ensure!(
            settings.get("env").is_none_or(Value::is_object),
            "its `env` is not a table"
        );
        for (name, value) in settings["env"]
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(_, value)| !value.is_null())
        {
            let written =
                text(value).with_context(|| format!("its variable `{name}` is not text"))?;
            let value = match constant(&self.syntax.env_value(&written)) {
                Some(value) if !is_secret(name, &value) => escape(&value),
                _ if is_name(name) => reference(name, None),
                _ => bail!("`{name}` is not a name that a variable can be handed on by"),
            };
            env.insert(name.clone(), value);
        }
        Ok(env)
    }
}

const CARRIED: &str = "SLUICEGATE_ARG_";

fn texts(list: &Value) -> Option<Vec<String>> {
    match list {
        Value::Null => Some(Vec::new()),
        _ => list.as_array()?.iter().map(text).collect(),
    }
}
