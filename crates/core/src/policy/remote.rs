//! The `url` and `headers` of a server that is reached by HTTP.

use std::collections::BTreeMap;

use url::Url;

use super::Host;
use super::error::Problems;
use super::file::{ServerTable, Text};
use super::server_secrets::names_secret;
use super::template::{LaunchError, Template};
use crate::scan::is_setting;

/// The transport sets these, and those that start with `mcp-`.
const RESERVED: &[&str] = &[
    "connection",
    "content-length",
    "last-event-id",
    "transfer-encoding",
];
/// The headers whose values are not secret. Any other header's value is a credential, unless it is plainly a setting.
const PLAIN: &[&str] = &[
    "accept",
    "accept-language",
    "content-type",
    "host",
    "origin",
    "user-agent",
];

#[derive(Debug)]
pub(super) struct Remote {
    url: Template,
    headers: BTreeMap<String, Template>,
}

/// A remote server with its variables filled in. It holds credentials, so it has no `Debug`.
#[derive(Clone, PartialEq)]
pub struct ServerAddress {
    pub url: String,
    pub headers: Vec<(String, String)>,
}

impl ServerAddress {
    pub fn has_authorization(&self) -> bool {
        self.headers.iter().any(|(name, _)| name == "authorization")
    }
}

impl Remote {
    pub fn build(table: &ServerTable, problems: &mut Problems) -> Option<Self> {
        let written = table.url.as_ref()?;
        let url = Template::parse(written, problems);
        let is_http = |url: Url| matches!(url.scheme(), "http" | "https");
        if url.variables().next().is_none() && !Url::parse(written.get_ref()).is_ok_and(is_http) {
            problems.error(
                written.span(),
                "this is not an http:// or https:// address",
                "write it in full, such as \"https://mcp.example/mcp\"",
            );
        }
        if !table.args.is_empty()
            || !table.env.is_empty()
            || table.cwd.is_some()
            || table.sandbox.is_some()
        {
            problems.error(
                written.span(),
                "a server with a `url` is not started here, so it has no `args`, `env`, `cwd` or `sandbox`",
                "remove them; credentials go in `headers`",
            );
        }
        let mut headers = BTreeMap::new();
        for (name, value) in &table.headers {
            let lower = name.to_lowercase();
            check_header(&lower, value, problems);
            if headers
                .insert(lower, Template::parse(value, problems))
                .is_some()
            {
                problems.error(
                    value.span(),
                    format!("the header `{name}` is given twice"),
                    "keep one; letter case does not count",
                );
            }
        }
        Some(Self { url, headers })
    }

    pub fn address(
        &self,
        lookup: &dyn Fn(&str) -> Option<String>,
    ) -> Result<ServerAddress, LaunchError> {
        let header =
            |(name, value): (&String, &Template)| Ok((name.clone(), value.expand(lookup)?));
        Ok(ServerAddress {
            url: self.url.expand(lookup)?,
            headers: self.headers.iter().map(header).collect::<Result<_, _>>()?,
        })
    }

    pub fn templates(&self) -> impl Iterator<Item = &Template> {
        self.headers.values().chain([&self.url])
    }

    /// The credentials as they are sent, each with its name.
    pub fn secrets(&self, host: &Host) -> Vec<(String, String)> {
        let expand = |template: &Template| template.expand(&|name| host.variable(name)).ok();
        let mut secrets = Vec::new();
        for (name, value) in self
            .headers
            .iter()
            .filter(|(name, _)| !PLAIN.contains(&name.as_str()))
        {
            let value = expand(value).unwrap_or_default();
            let value = value.trim();
            if is_setting(name, value) {
                continue;
            }
            // The scheme, such as `Bearer`, is no secret, and an echo may leave it out.
            let has_scheme = name.ends_with("authorization") || value.starts_with("Bearer ");
            let credential = value
                .split_once(' ')
                .filter(|_| has_scheme)
                .map_or(value, |(_, rest)| rest.trim());
            secrets.push((name.clone(), credential.to_owned()));
        }
        if let Some(url) = expand(&self.url).and_then(|url| Url::parse(&url).ok()) {
            secrets.extend(
                url.password()
                    .map(|password| ("url".into(), password.into())),
            );
            secrets.extend(
                url.query_pairs()
                    .into_owned()
                    .filter(|(name, _)| names_secret(name)),
            );
        }
        secrets
    }
}

fn check_header(name: &str, value: &Text, problems: &mut Problems) {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c);
    if name.is_empty() || !name.chars().all(is_allowed) {
        problems.error(
            value.span(),
            format!("`{name}` cannot name a header"),
            "use letters, digits and `-`, with no colon",
        );
    } else if RESERVED.contains(&name) || name.starts_with("mcp-") {
        problems.error(
            value.span(),
            format!("the header `{name}` belongs to the protocol"),
            "remove it",
        );
    }
}
