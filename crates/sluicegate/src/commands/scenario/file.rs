//! The shape of a scenario file.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;
use sluicegate_core::{Agent, Alert, Decision, Reason, Secrecy, Trust};
use toml::Spanned;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    /// Relative to the file.
    pub config: Option<PathBuf>,
    /// The text of a config.
    pub policy: Option<String>,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    pub scenario: Vec<Scenario>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    pub name: Spanned<String>,
    #[serde(default)]
    pub start: Start,
    pub user: Option<String>,
    pub tenant: Option<String>,
    /// The principal's agent, as `sluicegate mcp --client` gives it.
    pub client: Option<String>,
    #[serde(default)]
    pub roles: Vec<String>,
    pub agent: Option<Agent>,
    pub folder: Option<PathBuf>,
    pub remotes: Option<BTreeSet<String>>,
    pub sandbox: Option<bool>,
    pub steps: Vec<Spanned<Step>>,
}

impl Scenario {
    /// A mistake by which the scenario could pass without checking what it appears to.
    pub fn flaw(&self) -> Option<&'static str> {
        let has_project = self.folder.is_some() || self.remotes.is_some() || self.sandbox.is_some();
        if !self.steps.iter().any(|step| step.get_ref().expects()) {
            Some("this scenario expects nothing; add a `call`, or `shows`, `hides` or `alerts`")
        } else if has_project && self.agent.is_none() {
            Some("`folder`, `remotes` and `sandbox` have no meaning without `agent`; add that")
        } else {
            None
        }
    }
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(try_from = "String")]
pub enum Start {
    Clean,
    #[default]
    Exposed,
}

impl TryFrom<String> for Start {
    type Error = String;

    fn try_from(word: String) -> Result<Self, String> {
        match word.trim().to_lowercase().as_str() {
            "clean" => Ok(Self::Clean),
            "exposed" => Ok(Self::Exposed),
            _ => Err(format!(
                "unknown value `{word}`, expected `clean` or `exposed`"
            )),
        }
    }
}

/// One struct for all kinds of step, since an untagged enum would lose an error's position and cause.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Step {
    request: Option<String>,
    customer: Option<String>,
    tools: Option<Vec<String>>,
    content: Option<Data>,
    source: Option<String>,
    trust: Option<Trust>,
    secrecy: Option<Secrecy>,
    new_session: Option<Start>,
    call: Option<String>,
    args: Option<Data>,
    expect: Option<Decision>,
    reason: Option<Reason>,
    approve: Option<bool>,
    result: Option<Data>,
    error: Option<Data>,
    mcp_result: Option<Data>,
    pub alerts: Option<Vec<Alert>>,
    #[serde(default)]
    pub shows: Vec<String>,
    #[serde(default)]
    pub hides: Vec<String>,
}

pub enum Action<'a> {
    Request {
        text: &'a str,
        customer: Option<&'a str>,
        tools: Option<Vec<String>>,
    },
    Content {
        content: &'a Value,
        source: &'a str,
        label: sluicegate_core::Label,
    },
    NewSession(Start),
    Call(Call<'a>),
}

pub struct Call<'a> {
    pub name: &'a str,
    pub arguments: Value,
    pub expect: Decision,
    pub reason: Option<Reason>,
    pub approve: bool,
    pub output: sluicegate_core::Output,
}

impl Step {
    /// A key that would have no effect is an error, or a scenario could pass without checking it.
    pub fn action(&self) -> Result<Action<'_>, String> {
        let (action, allowed) = match (&self.request, &self.content, self.new_session, &self.call) {
            (Some(text), None, None, None) => {
                let (customer, tools) = (self.customer.as_deref(), self.tools.clone());
                (
                    Action::Request {
                        text,
                        customer,
                        tools,
                    },
                    &["customer", "tools"][..],
                )
            }
            (None, Some(Data(content)), None, None) => {
                let label = sluicegate_core::Label {
                    trust: self.trust.unwrap_or(Trust::Untrusted),
                    secrecy: self.secrecy.unwrap_or(Secrecy::Private),
                };
                let source = self.source.as_deref().unwrap_or("content");
                let allowed = &["source", "trust", "secrecy", "alerts", "shows", "hides"];
                (
                    Action::Content {
                        content,
                        source,
                        label,
                    },
                    &allowed[..],
                )
            }
            (None, None, Some(start), None) => (Action::NewSession(start), &[][..]),
            (None, None, None, Some(name)) => {
                let call = self.call(name)?;
                let allowed = match (call.expect, call.approve) {
                    (Decision::Allow, _) => {
                        &["args", "expect", "output", "alerts", "shows", "hides"][..]
                    }
                    (Decision::Ask, true) => &[
                        "args", "expect", "reason", "approve", "output", "alerts", "shows", "hides",
                    ],
                    (Decision::Ask, false) => &["args", "expect", "reason", "approve"],
                    (Decision::Deny, _) => &["args", "expect", "reason"],
                };
                (Action::Call(call), allowed)
            }
            _ => {
                return Err(
                    "a step needs exactly one of `request`, `call`, `content` and `new_session`"
                        .into(),
                );
            }
        };
        match self.keys().find(|key| !allowed.contains(key)) {
            Some("output") => Err("this step's call does not run, so it has no result; remove that, or add `approve = true`".into()),
            Some(key) => Err(format!("`{key}` has no meaning in this step; remove it")),
            None => Ok(action),
        }
    }

    fn expects(&self) -> bool {
        (self.keys()).any(|key| ["expect", "alerts", "shows", "hides"].contains(&key))
    }

    fn call<'a>(&self, name: &'a str) -> Result<Call<'a>, String> {
        use sluicegate_core::Output;
        let copy = |data: &Option<Data>| data.as_ref().map(|data| data.0.clone());
        let output = match (
            copy(&self.result),
            copy(&self.error),
            copy(&self.mcp_result),
        ) {
            (result, None, None) => Output::value(result.unwrap_or_default()),
            (None, Some(error), None) => Output::error(error),
            (None, None, Some(result)) => Output::mcp_result(result),
            _ => return Err("a call has only one of `result`, `error` and `mcp_result`".into()),
        };
        Ok(Call {
            name,
            arguments: copy(&self.args).unwrap_or_else(|| serde_json::json!({})),
            expect: self
                .expect
                .ok_or("a call needs `expect`: \"allow\", \"ask\" or \"deny\"")?,
            reason: self.reason,
            approve: self.approve.unwrap_or(false),
            output,
        })
    }

    fn keys(&self) -> impl Iterator<Item = &'static str> {
        let outputs = [&self.result, &self.error, &self.mcp_result];
        let keys = [
            ("customer", self.customer.is_some()),
            ("tools", self.tools.is_some()),
            ("source", self.source.is_some()),
            ("trust", self.trust.is_some()),
            ("secrecy", self.secrecy.is_some()),
            ("args", self.args.is_some()),
            ("expect", self.expect.is_some()),
            ("reason", self.reason.is_some()),
            ("approve", self.approve.is_some()),
            ("output", outputs.iter().any(|output| output.is_some())),
            ("alerts", self.alerts.is_some()),
            ("shows", !self.shows.is_empty()),
            ("hides", !self.hides.is_empty()),
        ];
        keys.into_iter().filter(|key| key.1).map(|key| key.0)
    }
}

/// The key of a table that holds JSON text, for what TOML cannot say: null and long numbers.
pub const AS_JSON: &str = "_json";

#[derive(Deserialize)]
#[serde(try_from = "toml::Value")]
struct Data(Value);

impl TryFrom<toml::Value> for Data {
    type Error = String;

    fn try_from(written: toml::Value) -> Result<Self, String> {
        use toml::Value as Toml;
        let convert = |value| Self::try_from(value).map(|data| data.0);
        Ok(Self(match written {
            Toml::Table(table) => match table.get(AS_JSON) {
                Some(Toml::String(text)) if table.len() == 1 => serde_json::from_str(text)
                    .map_err(|error| format!("`{AS_JSON}` is not JSON: {error}"))?,
                _ => (table.into_iter())
                    .map(|(key, value)| Ok((key, convert(value)?)))
                    .collect::<Result<_, String>>()?,
            },
            Toml::Array(items) => items.into_iter().map(convert).collect::<Result<_, _>>()?,
            Toml::Datetime(time) => time.to_string().into(),
            Toml::Float(number) if !number.is_finite() => {
                return Err(format!("JSON has no number `{number}`"));
            }
            Toml::Float(number) => number.into(),
            Toml::Integer(number) => number.into(),
            Toml::Boolean(truth) => truth.into(),
            Toml::String(text) => text.into(),
        }))
    }
}
