//! `[sandbox]`, for `sluicegate run`, and the `[sandboxes.NAME]` that servers pick.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use serde::de::{self, Deserializer};
use toml::Spanned;

use super::Host;
use super::error::Problems;
use super::file::{Span, Text};
use super::template::{LaunchError, Template};
use crate::values::path::{absolute, normalise};

/// Where the package managers of the sandbox's toolchains download from.
const REGISTRIES: &[&str] = &[
    "index.crates.io",
    "static.crates.io",
    "registry.npmjs.org",
    "registry.yarnpkg.com",
    "pypi.org",
    "files.pythonhosted.org",
    "proxy.golang.org",
    "sum.golang.org",
];
const UPLOAD: u64 = 16_000_000;
const PROCESSES: u64 = 1024;
const CREDENTIAL_LIFETIME: Duration = Duration::from_secs(300);

keywords! {
    SandboxBackend {
        /// On Linux bubblewrap, or else Landlock. On macOS the runtime.
        Auto = "auto",
        Bubblewrap = "bubblewrap",
        Landlock = "landlock",
        Runtime = "sandbox-runtime",
    }
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(super) struct SandboxTable {
    backend: Option<SandboxBackend>,
    read: Vec<Text>,
    write: Vec<Text>,
    hide: Vec<Text>,
    env: BTreeMap<String, Text>,
    executables: Option<Vec<String>>,
    hosts: Vec<Text>,
    downloads: Vec<Text>,
    registries: Option<bool>,
    private_addresses: bool,
    credentials: Vec<CredentialTable>,
    limits: LimitsTable,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct LimitsTable {
    time: Option<Span>,
    cpu: Option<Span>,
    memory: Option<Size>,
    processes: Option<u64>,
    output: Option<Size>,
    upload: Option<Size>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CredentialTable {
    variable: Text,
    url: Text,
    methods: Spanned<Vec<String>>,
    header: Option<String>,
    command: Option<Spanned<Vec<String>>>,
    lifetime: Option<Span>,
}

/// A sandbox as the config describes it.
#[derive(Clone, Debug)]
pub struct Sandbox {
    pub backend: SandboxBackend,
    pub executables: Option<Vec<String>>,
    pub hosts: Vec<String>,
    pub private_addresses: bool,
    pub credentials: Vec<SandboxCredential>,
    pub limits: SandboxLimits,
    pub downloads: Vec<String>,
    registries: Option<bool>,
    read: Vec<Template>,
    write: Vec<Template>,
    hide: Vec<Template>,
    env: BTreeMap<String, Template>,
}

#[derive(Clone, Copy, Debug)]
pub struct SandboxLimits {
    pub time: Option<Duration>,
    pub cpu: Option<Duration>,
    pub memory: Option<u64>,
    pub processes: u64,
    pub output: Option<u64>,
    pub upload: u64,
}

#[derive(Clone, Debug)]
pub struct SandboxCredential {
    /// The variable that holds a placeholder inside the sandbox. Outside, it holds the credential,
    /// unless `command` supplies that.
    pub variable: String,
    pub url: String,
    pub methods: Vec<String>,
    pub header: String,
    pub command: Option<Vec<String>>,
    pub lifetime: Duration,
}

/// A sandbox's paths and variables, filled in. It may hold credentials, so it has no `Debug`.
pub struct SandboxGrants {
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    pub hide: Vec<PathBuf>,
    pub env: BTreeMap<String, String>,
}

impl Sandbox {
    /// `backend` applies if the table names none.
    pub(super) fn build(
        table: SandboxTable,
        backend: SandboxBackend,
        problems: &mut Problems,
    ) -> Self {
        let [read, write, hide] = [table.read, table.write, table.hide].map(|paths| {
            paths
                .iter()
                .map(|path| Template::parse(path, problems))
                .collect()
        });
        let [hosts, downloads] = [table.hosts, table.downloads].map(|hosts| {
            hosts
                .iter()
                .map(|host| checked_host(host, problems))
                .collect()
        });
        let limits = table.limits;
        Self {
            backend: table.backend.unwrap_or(backend),
            executables: table.executables,
            private_addresses: table.private_addresses,
            registries: table.registries,
            credentials: table
                .credentials
                .into_iter()
                .map(|table| credential(table, problems))
                .collect(),
            env: table
                .env
                .iter()
                .map(|(name, value)| (name.clone(), Template::parse(value, problems)))
                .collect(),
            limits: SandboxLimits {
                time: limits.time.map(|span| span.0),
                cpu: limits.cpu.map(|span| span.0),
                memory: limits.memory.map(|size| size.0),
                processes: limits.processes.unwrap_or(PROCESSES),
                output: limits.output.map(|size| size.0),
                upload: limits.upload.map_or(UPLOAD, |size| size.0),
            },
            hosts,
            downloads,
            read,
            write,
            hide,
        }
    }

    /// The public registries, if they are on. `needs_registries` stands in for the `registries` key if that is not set.
    pub fn registries(&self, needs_registries: bool) -> Option<&'static [&'static str]> {
        self.registries
            .unwrap_or(needs_registries)
            .then_some(REGISTRIES)
    }

    /// Whether the table gives this variable a value or a placeholder of its own.
    pub fn sets(&self, name: &str) -> bool {
        self.env.contains_key(name)
            || self
                .credentials
                .iter()
                .any(|credential| credential.variable == name)
    }

    /// Fills in each `${VAR}`. Relative paths start at `folder`.
    pub fn grants(&self, host: &Host, folder: &Path) -> Result<SandboxGrants, LaunchError> {
        let expand = |template: &Template| template.expand(&|name| host.variable(name));
        Ok(SandboxGrants {
            read: paths(&self.read, host, folder)?,
            write: paths(&self.write, host, folder)?,
            hide: self.hidden(host, folder)?,
            env: self
                .env
                .iter()
                .map(|(name, value)| Ok((name.clone(), expand(value)?)))
                .collect::<Result<_, _>>()?,
        })
    }

    pub(crate) fn hidden(&self, host: &Host, folder: &Path) -> Result<Vec<PathBuf>, LaunchError> {
        paths(&self.hide, host, folder)
    }

    /// The values that must never reach the model or a log.
    pub(super) fn secrets<'a>(&'a self, host: &'a Host) -> impl Iterator<Item = String> + 'a {
        self.credentials
            .iter()
            .filter_map(|credential| host.variable(&credential.variable))
    }
}

fn paths(templates: &[Template], host: &Host, folder: &Path) -> Result<Vec<PathBuf>, LaunchError> {
    let written = templates
        .iter()
        .map(|it| it.expand(&|name| host.variable(name)));
    let named = written.filter(|path| !path.as_ref().is_ok_and(String::is_empty));
    named
        .map(|path| Ok(normalise(&absolute(&path?, folder, &host.home))))
        .collect()
}

fn checked_host(written: &Text, problems: &mut Problems) -> String {
    let text = written.get_ref().trim();
    let name = text
        .rsplit_once(':')
        .filter(|(_, port)| port.parse::<u16>().is_ok())
        .map_or(text, |(name, _)| name);
    let parent = name.strip_prefix("*.").unwrap_or(name);
    if name != "*" && (parent.contains('*') || url::Host::parse(parent).is_err()) {
        problems.error(written.span(), format!("`{written}` is not a host"), "write it like `api.example`, `*.corp.example` or `localhost:8080`, with no scheme or path");
    }
    text.to_owned()
}

fn credential(table: CredentialTable, problems: &mut Problems) -> SandboxCredential {
    let variable = table.variable.get_ref();
    if variable.is_empty()
        || !variable
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || c == '_')
    {
        problems.error(
            table.variable.span(),
            "this is not the name of a variable",
            "write only the name, such as `GITHUB_TOKEN`",
        );
    }
    let is_private_channel = |url: url::Url| {
        url.scheme() == "https"
            || url.scheme() == "http"
                && matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"))
    };
    if !table.url.get_ref().parse().is_ok_and(is_private_channel)
        || table.url.get_ref().contains(['*', '?'])
    {
        problems.error(
            table.url.span(),
            format!("a credential cannot be bound to `{}`", table.url),
            "write an https URL with no query or `*`, such as `https://api.example/repos/acme`",
        );
    }
    for list in table
        .command
        .iter()
        .chain([&table.methods])
        .filter(|list| list.get_ref().is_empty())
    {
        problems.error(
            list.span(),
            "this list is empty",
            "write it like `methods = [\"GET\"]` or `command = [\"gh\", \"auth\", \"token\"]`",
        );
    }
    SandboxCredential {
        variable: table.variable.into_inner(),
        url: table.url.into_inner(),
        methods: table.methods.into_inner(),
        header: table.header.unwrap_or_else(|| "authorization".into()),
        command: table.command.map(Spanned::into_inner),
        lifetime: table.lifetime.map_or(CREDENTIAL_LIFETIME, |span| span.0),
    }
}

/// A number of bytes, such as `"512MB"`.
#[derive(Clone, Copy)]
pub(super) struct Size(pub u64);

impl<'de> Deserialize<'de> for Size {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let written = toml::Value::deserialize(deserializer)?;
        let parsed = written
            .as_str()
            .and_then(|text| parse_size::parse_size(text.trim()).ok());
        parsed.map(Self).ok_or_else(|| {
            de::Error::custom("expected a size in quotes, such as \"500kB\", \"64MiB\" or \"2GB\"")
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::model::Host;
    use crate::policy::Policy;

    fn parse(settings: &str) -> Result<Policy, Vec<String>> {
        Policy::parse(&format!("version = 1\n{settings}"), Host::default()).map_err(|problems| {
            problems
                .iter()
                .map(|problem| problem.describe("config"))
                .collect()
        })
    }

    #[test]
    fn registries_are_added_where_they_are_needed_unless_the_table_says() {
        for (setting, needed, added) in [
            ("", true, true),
            ("", false, false),
            ("registries = false", true, false),
            ("registries = true", false, true),
        ] {
            let policy = parse(&format!(
                "[sandbox]\ndownloads = ['mirror.example']\n{setting}"
            ))
            .unwrap();
            assert_eq!(
                policy.sandbox().registries(needed).is_some(),
                added,
                "{setting} {needed}"
            );
        }
    }

    #[test]
    fn mistakes_are_named_with_their_line() {
        let credential = "[[sandbox.credentials]]\nvariable = 'KEY'";
        for (settings, want) in [
            (
                "sandbox.hosts = ['https://api.example']",
                "config:2:18: `https://api.example` is not a host",
            ),
            ("sandbox.limits.memory = 512", "expected a size in quotes"),
            ("sandbox.wirte = []", "did you mean `write`?"),
            (
                "[sandboxes.reader]\n[servers.a]\ncommand = 'a'\nsandbox = 'raeder'",
                "did you mean `reader`?",
            ),
            (
                &format!("{credential}\nmethods = ['GET']\nurl = 'http://api.example'"),
                "cannot be bound",
            ),
            (
                &format!("{credential}\nmethods = []\nurl = 'https://api.example'"),
                "this list is empty",
            ),
        ] {
            let problems = parse(settings).unwrap_err();
            assert!(problems[0].contains(want), "{problems:?}");
        }
    }
}
