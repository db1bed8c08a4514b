//! `[models.ROLE]`: the endpoint of each optional model.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use toml::Spanned;
use url::Url;

use super::error::{Problems, suggestion};
use super::file::{Span, Text};
use super::template::Template;
use super::{Host, Policy};

/// The table that serves every role which has none of its own.
const DEFAULT: &str = "default";
const MOST_RETRIES: u32 = 5;

keywords! {
    /// A wire format.
    Api {
        OpenAi = "openai",
        Anthropic = "anthropic",
        Responses = "responses",
    }
}

keywords! {
    /// What a model is used for.
    ModelRole {
        Judge = "judge",
        /// Reads hidden text, for `extract`.
        Quarantine = "quarantine",
        /// Drives `sluicegate agent`.
        Planner = "planner",
        /// Picks the tools that a request calls for.
        Intent = "intent",
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ModelTable {
    api: Option<Api>,
    url: Text,
    model: Text,
    key: Option<Text>,
    timeout: Option<Spanned<Span>>,
    retries: Option<Spanned<u32>>,
    max_tokens: Option<Spanned<u32>>,
    temperature: Option<Spanned<f64>>,
    #[serde(default)]
    options: BTreeMap<Text, toml::Value>,
}

/// Where and how to ask a model. It holds a credential, so it has no `Debug`.
#[derive(Clone)]
#[non_exhaustive]
pub struct Endpoint {
    pub api: Api,
    pub url: Url,
    pub model: String,
    pub key: Option<String>,
    /// The time limit for all attempts together.
    pub timeout: Duration,
    pub retries: u32,
    pub max_tokens: u32,
    pub temperature: Option<f64>,
    /// More fields for each request, in the words of its `api`.
    pub options: serde_json::Map<String, serde_json::Value>,
}

impl Endpoint {
    /// Whether the model runs on this machine.
    pub fn is_local(&self) -> bool {
        match self.url.host() {
            Some(url::Host::Domain(name)) => name == "localhost",
            Some(url::Host::Ipv4(address)) => address.is_loopback(),
            Some(url::Host::Ipv6(address)) => address.is_loopback(),
            None => false,
        }
    }
}

struct Model {
    endpoint: Endpoint,
    timeout: Option<Duration>,
    key: Option<(Template, Text)>,
}

pub(super) struct Models(BTreeMap<String, Model>);

impl Models {
    pub fn build(tables: BTreeMap<Text, ModelTable>, problems: &mut Problems) -> Self {
        let names = || {
            ModelRole::ALL
                .iter()
                .map(|role| role.as_str())
                .chain([DEFAULT])
        };
        let mut models = BTreeMap::new();
        for (name, table) in tables {
            if !names().any(|known| known == name.get_ref()) {
                problems.error(
                    name.span(),
                    format!("no model has the role `{name}`"),
                    suggestion(name.get_ref(), names(), "roles"),
                );
            }
            models.extend(Model::build(table, problems).map(|model| (name.into_inner(), model)));
        }
        Self(models)
    }

    /// The values that must never reach a model's context, a tool or a log.
    pub fn secrets(&self, host: &Host) -> Vec<String> {
        let keys = self.0.values().filter_map(|model| model.key(host).ok());
        keys.flatten().collect()
    }

    fn serving(&self, role: ModelRole) -> Option<&Model> {
        // Having an intent model changes decisions, so it takes a table of its own.
        let default = self.0.get(DEFAULT).filter(|_| role != ModelRole::Intent);
        self.0.get(role.as_str()).or(default)
    }

    /// Warns of problems with keys. They depend on Sluicegate's environment, so they are not errors in the file.
    pub fn warn(&self, host: &Host, problems: &mut Problems) {
        for (name, model) in &self.0 {
            let Some((_, written)) = &model.key else {
                continue;
            };
            if let Err(cause) = model.key(host) {
                let message = format!("the model `{name}` has no key");
                problems.warning(written.span(), message, cause);
            } else if model.endpoint.url.scheme() == "http" && !model.endpoint.is_local() {
                let message = format!("the key of the model `{name}` would travel unencrypted");
                problems.warning(written.span(), message, "use an `https` address");
            }
        }
    }
}

impl Model {
    fn build(table: ModelTable, problems: &mut Problems) -> Option<Self> {
        let mut require = |holds: bool, span, message: &str, hint: &str| {
            if !holds {
                problems.error(span, message, hint);
            }
        };
        let url = Url::parse(table.url.get_ref().trim()).ok().filter(|url| {
            matches!(url.scheme(), "http" | "https")
                && url.username().is_empty()
                && url.password().is_none()
        });
        require(
            url.is_some(),
            table.url.span(),
            "a model's `url` must be an http or https address, with no password in it",
            "write one such as \"http://localhost:11434/v1\", and put any credential in `key`",
        );
        require(
            !table.model.get_ref().trim().is_empty(),
            table.model.span(),
            "`model` is empty",
            "write the name by which the endpoint knows the model",
        );
        if let Some(timeout) = &table.timeout {
            let (holds, span) = (!timeout.get_ref().0.is_zero(), timeout.span());
            require(holds, span, "no model answers in no time", "write \"30s\"");
        }
        if let Some(retries) = &table.retries {
            let (holds, span) = (*retries.get_ref() <= MOST_RETRIES, retries.span());
            let hint = format!("write a number from 0 to {MOST_RETRIES}");
            require(holds, span, "these are too many `retries`", &hint);
        }
        if let Some(most) = &table.max_tokens {
            let (holds, span) = (*most.get_ref() > 0, most.span());
            require(holds, span, "`max_tokens` allows no answer", "write 4096");
        }
        if let Some(temperature) = &table.temperature {
            let (holds, span) = (
                (0.0..=2.0).contains(temperature.get_ref()),
                temperature.span(),
            );
            let hint = "write a number from 0 to 2";
            require(holds, span, "`temperature` is out of range", hint);
        }
        let url = url?;
        let path = url.path().trim_end_matches('/');
        let api = table.api.unwrap_or(match url.host_str() {
            Some("api.anthropic.com") => Api::Anthropic,
            _ if path.ends_with("/chat/completions") => Api::OpenAi,
            _ if path.ends_with("/responses") => Api::Responses,
            Some("api.openai.com") => Api::Responses,
            _ => Api::OpenAi,
        });
        Some(Self {
            endpoint: Endpoint {
                api,
                options: super::model_options::build(table.options, api, problems),
                url,
                model: table.model.get_ref().trim().to_owned(),
                key: None,
                timeout: Duration::ZERO,
                retries: table.retries.map_or(2, Spanned::into_inner),
                max_tokens: table.max_tokens.map_or(4096, Spanned::into_inner),
                temperature: table.temperature.map(Spanned::into_inner),
            },
            timeout: table.timeout.map(|span| span.into_inner().0),
            key: table.key.map(|key| (Template::parse(&key, problems), key)),
        })
    }

    fn key(&self, host: &Host) -> Result<Option<String>, String> {
        let Some((template, _)) = &self.key else {
            return Ok(None);
        };
        let key = template.expand(&|name| host.variable(name));
        let key = key.map_err(|error| error.to_string())?;
        Ok(Some(key.trim().to_owned()).filter(|key| !key.is_empty()))
    }
}

impl Policy {
    pub fn has_model(&self, role: ModelRole) -> bool {
        self.models.serving(role).is_some()
    }

    /// The model for `role`. The error says what to configure.
    pub fn model(&self, role: ModelRole) -> Result<Endpoint, String> {
        let model = self.models.serving(role).ok_or_else(|| {
            format!("the config has no {role} model; add `[models.{role}]` or `[models.{DEFAULT}]`, with its `url` and `model`")
        })?;
        // A hook has 15 s to decide, and clients give a call about a minute.
        let usual_timeout = match role {
            ModelRole::Judge => 10,
            ModelRole::Intent => 8,
            ModelRole::Quarantine => 45,
            ModelRole::Planner => 180,
        };
        Ok(Endpoint {
            key: model.key(&self.host)?,
            timeout: model.timeout.unwrap_or(Duration::from_secs(usual_timeout)),
            ..model.endpoint.clone()
        })
    }

    /// Whether deciding a call to this `server.tool` may wait for the judge.
    pub fn may_consult_judge(&self, tool: &str) -> bool {
        self.has_model(ModelRole::Judge)
            && self
                .rules
                .covering(tool)
                .iter()
                .any(|rule| rule.judge.is_some())
    }

    pub(super) fn check_judges(&self, problems: &mut Problems) {
        for rule in &self.rules.all {
            let Some(question) = &rule.judge else {
                continue;
            };
            let name = &rule.name;
            let (message, hint) = if rule.then == crate::model::Decision::Allow {
                (
                    format!(
                        "rule `{name}` would let the judge allow a call, but it can only tighten"
                    ),
                    "write `then = \"ask\"` or `then = \"deny\"`, which applies unless the judge says yes",
                )
            } else if question.get_ref().trim().is_empty() {
                (
                    format!("rule `{name}` has no question for the judge"),
                    "write one to which a harmless call gets a yes, such as \"Does this do only what the user asked?\"",
                )
            } else if !self.has_model(ModelRole::Judge) {
                (
                    format!("rule `{name}` consults the judge, but no model is configured for it"),
                    "add `[models.judge]` or `[models.default]`, with its `url` and `model`",
                )
            } else {
                continue;
            };
            problems.error(question.span(), message, hint);
        }
    }
}
