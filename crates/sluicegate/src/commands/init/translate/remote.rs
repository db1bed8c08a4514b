//! The entry of a server that is reached by HTTP.

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::{Launch, Translation, Translator, texts};
use crate::setup::clients::Client;
use crate::setup::clients::variables::{is_name, reference, text};

const ADDRESSES: [&str; 3] = ["httpUrl", "url", "serverUrl"];
const HEADERS: [&str; 2] = ["headers", "http_headers"];
/// Codex's headers whose values it takes from its own variables.
const HEADER_VARIABLES: &str = "env_http_headers";
const BEARER_VARIABLE: &str = "bearer_token_env_var";
/// Settings for kinds of sign-in that only the client itself can do.
const CLIENTS_OWN: [&str; 9] = [
    "auth",
    "authProviderType",
    "bearer_token",
    "clientCert",
    "headersHelper",
    "http_headers_helper",
    "oauth",
    "oauth_resource",
    "oidc",
];

pub fn is_remote(settings: &Value) -> bool {
    settings.get("command").is_none() && ADDRESSES.iter().any(|key| settings.get(key).is_some())
}

impl Translator<'_> {
    pub(super) fn remote(mut self) -> Result<Translation> {
        let (settings, client) = (&self.entry.settings, self.entry.location.client);
        let has = |key: &&str| settings.get(key).is_some();
        // Gemini CLI's `httpUrl` overrides `type`. With a bare `url` it falls back on SSE only if this transport fails.
        let is_http = client == Client::Gemini && has(&"httpUrl");
        ensure!(
            is_http || (settings["type"] != "sse" && settings["type"] != "ws"),
            "it is a remote server, and its transport is not Streamable HTTP"
        );
        // OpenClaw uses SSE unless it is told otherwise.
        ensure!(
            client != Client::OpenClaw
                || settings["transport"] == "streamable-http"
                || settings["type"] == "http",
            "it is a remote server, and its `transport` is not `streamable-http`"
        );
        let is_set = |key: &&str| has(key) && settings[key] != false;
        if let Some(key) = CLIENTS_OWN.into_iter().find(is_set) {
            bail!(
                "the client signs in to it by `{key}`; add it to the config by hand, with `headers` or `sluicegate login`"
            );
        }
        let address = ADDRESSES.into_iter().find_map(|key| settings[key].as_str());
        let mut launch = Launch {
            url: Some(self.word("", address.context("its address is not text")?)?),
            ..Launch::default()
        };
        for key in HEADERS {
            for (name, value) in members(settings, key)? {
                let value = self.value(&self.syntax.env_value(&value), name, &value)?;
                launch.headers.insert(name.clone(), value);
            }
        }

        let mut forwarded =
            texts(&settings["env_vars"]).context("its `env_vars` is not a list of names")?;
        let mut forward = |variable: &str, default| {
            ensure!(
                is_name(variable),
                "one of its headers comes from something other than a variable"
            );
            forwarded.push(variable.to_owned());
            Ok(reference(variable, default))
        };
        for (name, variable) in members(settings, HEADER_VARIABLES)? {
            launch
                .headers
                .insert(name.clone(), forward(&variable, Some(""))?);
        }
        if let Some(variable) = settings[BEARER_VARIABLE].as_str() {
            let value = format!("Bearer {}", forward(variable, None)?);
            launch.headers.insert("Authorization".into(), value);
        }

        // Clients refuse an entry that has both a command and the settings of a remote server.
        let moved = ADDRESSES.into_iter().chain(HEADERS).chain([
            HEADER_VARIABLES,
            BEARER_VARIABLE,
            "oauth",
            "transport",
        ]);
        let mut replaced: Vec<_> = moved.filter(has).map(|key| (key, None)).collect();
        let kind = match client {
            Client::OpenClaw => None,
            Client::OpenCode => Some(json!("local")),
            _ => Some(json!("stdio")),
        };
        replaced.extend(has(&"type").then_some(("type", kind)));
        replaced.extend((!forwarded.is_empty()).then(|| ("env_vars", Some(json!(forwarded)))));
        Ok(self.finish(launch, replaced))
    }
}

fn members<'a>(settings: &'a Value, key: &str) -> Result<Vec<(&'a String, String)>> {
    let Some(table) = settings.get(key) else {
        return Ok(Vec::new());
    };
    let pairs = |table: &'a serde_json::Map<String, Value>| {
        table
            .iter()
            .map(|(name, value)| Some((name, text(value)?)))
            .collect()
    };
    (table.as_object().and_then(pairs))
        .with_context(|| format!("its `{key}` is not a table of text"))
}
