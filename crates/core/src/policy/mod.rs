//! The config file, checked and made ready for decisions.

mod arguments;
mod audit;
mod browser;
mod condition;
mod containment;
mod contracts;
mod error;
mod file;
mod intent;
mod known;
mod lint;
mod lint_arguments;
mod lint_authority;
mod lint_servers;
mod lookup;
mod model_options;
mod models;
mod notices;
mod oidc;
mod organisation;
mod organisation_keys;
mod organisation_merge;
mod outcomes;
mod packs;
mod places;
mod profile;
mod projects;
mod quotas;
mod reach;
mod remote;
mod roles;
mod rules;
mod sandbox;
mod server;
mod server_secrets;
mod slack;
mod sql;
mod template;
mod tiers;
mod written;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::RwLock;
use std::time::Duration;

use wildmatch::WildMatch;

pub use self::audit::AuditSettings;
pub use self::browser::PageChange;
pub use self::condition::Compile;
pub(crate) use self::condition::{Condition, Facts};
use self::error::Problems;
pub use self::error::{ConfigError, Severity};
use self::file::ConfigFile;
use self::known::Known;
use self::models::Models;
pub use self::models::{Api, Endpoint, ModelRole};
pub use self::notices::Notices;
pub use self::oidc::Oidc;
pub use self::organisation::{Organisation, OrganisationFile};
pub use self::packs::{PackReader, pack, pack_names};
use self::profile::Profile;
pub use self::projects::ProjectSettings;
pub(crate) use self::quotas::{Per, Quota};
pub use self::remote::ServerAddress;
pub(crate) use self::roles::Role;
use self::roles::Roles;
pub(crate) use self::rules::Rule;
use self::rules::Rules;
pub use self::sandbox::{Sandbox, SandboxBackend, SandboxCredential, SandboxGrants, SandboxLimits};
pub use self::server::{Server, ServerLaunch};
pub use self::slack::{Slack, SlackChannel};
pub use self::sql::READ_ONLY;
pub use self::template::LaunchError;
pub use self::tiers::Approvers;
use self::tiers::Tiers;
use crate::model::{Contract, Host};
use crate::scan::Secrets;
use crate::text::{canonical_json, digest};

const LARGEST_CONFIG: usize = 16 << 20;
const HOUR: Duration = Duration::from_secs(3600);

keywords! {
    Mode {
        /// Decides and records, but stops nothing.
        Observe = "observe",
        Balanced = "balanced",
        /// Asks for every effect, and denies the trifecta.
        Strict = "strict",
    }
}

pub struct Policy {
    text: String,
    version: String,
    /// The config's own `version` key.
    format: i64,
    require_request_tools: Option<bool>,
    lock_file: Option<PathBuf>,
    flows: Vec<places::Flow>,
    /// How much a session's choices among seen links may tell their author, in bits.
    pub(crate) link_budget: u32,
    mode: Mode,
    profile: Option<Profile>,
    follow_seen_links: bool,
    hide: bool,
    notices: Notices,
    oidc: Option<Oidc>,
    approval_wait: Duration,
    approval_lifetime: Duration,
    idle_limit: Duration,
    audit: AuditSettings,
    recording: Option<Duration>,
    servers: BTreeMap<String, Server>,
    tools: BTreeMap<String, Contract>,
    agent_tools: BTreeMap<String, crate::model::Containment>,
    secrets: Secrets,
    models: Models,
    sandbox: Sandbox,
    sandboxes: BTreeMap<String, Sandbox>,
    projects: BTreeMap<PathBuf, ProjectSettings>,
    pub(crate) host: Host,
    pub(crate) known: Known,
    pub(crate) rules: Rules,
    pub(crate) roles: Roles,
    pub(crate) quotas: Vec<Quota>,
    tiers: Tiers,
    organisation: Option<Box<Organisation>>,
    /// In an organisation's policy alone, the servers and function tools that only the user's config has.
    strangers: BTreeSet<String>,
    withdrawn: RwLock<Option<String>>,
}

impl std::fmt::Debug for Policy {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "Policy({})", self.version)
    }
}

impl Policy {
    /// Reads the text of a `sluicegate.toml`, or reports everything that is wrong with it.
    pub fn parse(text: &str, host: Host) -> Result<Self, Vec<ConfigError>> {
        Self::parse_with(text, host, &|_| {
            Err("only a config that is loaded from a file can name one".into())
        })
    }

    /// Like [`parse`](Self::parse), for a config that may name pack files.
    #[doc(hidden)]
    pub fn parse_with(text: &str, host: Host, read: PackReader) -> Result<Self, Vec<ConfigError>> {
        Self::parse_over(None, text, host, read, Compile::AtOnce)
    }

    /// Like [`parse_with`](Self::parse_with), over an organisation's file if there is one.
    #[doc(hidden)]
    pub fn parse_over(
        under: Option<&OrganisationFile>,
        text: &str,
        host: Host,
        read: PackReader,
        compile: Compile,
    ) -> Result<Self, Vec<ConfigError>> {
        let (text, their_text) = (tidy(text), tidy(under.map_or("", |it| it.text)));
        let mut problems = Problems::new(&text);
        problems.compile = compile;
        let policy = match under {
            Some(under) => {
                problems = problems.over(under.path, &their_text);
                let under = OrganisationFile {
                    text: &their_text,
                    ..*under
                };
                Self::build_over(&under, &text, host, read, &mut problems)
            }
            None => file::document(&text, &mut problems)
                .and_then(|table| file::shaped(table, &mut problems))
                .and_then(|file| Self::build(file, &text, host, [read; 2], &mut problems)),
        };
        problems.conclude(policy)
    }

    /// Compiles the conditions that this call needs, so that its decision does not have to.
    #[doc(hidden)]
    pub fn compile_for(&self, call: &crate::ToolCall) {
        self.rules.compile_for(&call.name());
    }

    /// The second reader is for the packs of an organisation's servers.
    fn build(
        file: ConfigFile,
        text: &str,
        host: Host,
        [own_packs, their_packs]: [PackReader; 2],
        problems: &mut Problems,
    ) -> Option<Self> {
        if !(1..=2).contains(file.version.get_ref()) {
            problems.error(
                file.version.span(),
                format!(
                    "this Sluicegate does not know config version {}",
                    file.version
                ),
                "write `version = 2`, or upgrade Sluicegate",
            );
        }
        let mut known = Known::default();
        for (kind, pattern) in file
            .known
            .iter()
            .flat_map(|(kind, patterns)| patterns.iter().map(move |pattern| (kind, pattern)))
        {
            let parsed = contracts::kind(kind, pattern, problems);
            if let Err(hint) = known.add(&parsed, pattern.get_ref(), &host) {
                problems.error(
                    pattern.span(),
                    format!("`{pattern}` is not a pattern for a known {kind}"),
                    hint,
                );
            }
        }
        let servers: BTreeMap<String, Server> = file
            .servers
            .into_iter()
            .map(|(name, table)| {
                let read = match problems.is_organisations(&name.span()) {
                    true => their_packs,
                    false => own_packs,
                };
                (
                    name.get_ref().clone(),
                    Server::build(&name, table, &host, read, problems),
                )
            })
            .collect();
        for name in file
            .tools
            .keys()
            .filter(|name| name.get_ref().contains('.'))
        {
            problems.error(
                name.span(),
                format!("`{name}` cannot name a function tool"),
                "leave out the `.`, which separates a server from its tool",
            );
        }
        let sandbox = Sandbox::build(file.sandbox, SandboxBackend::Auto, problems);
        let sandboxes: BTreeMap<String, Sandbox> = file
            .sandboxes
            .into_iter()
            .map(|(name, table)| (name, Sandbox::build(table, sandbox.backend, problems)))
            .collect();
        let models = Models::build(file.models, problems);
        let notices = Notices::build(&file.approvals, &host, problems);
        let oidc = file.oidc.map(|table| Oidc::build(table, &host, problems));
        let secret_values: Vec<String> = servers
            .values()
            .flat_map(|server| server.secrets(&host))
            .map(|(_, value)| value)
            .chain(notices.secrets(&host))
            .chain(oidc.as_ref().and_then(Oidc::secret))
            .chain(models.secrets(&host))
            .chain(
                sandboxes
                    .values()
                    .chain([&sandbox])
                    .flat_map(|sandbox| sandbox.secrets(&host)),
            )
            .collect();
        let secrets = Secrets::new(&secret_values)
            .map_err(|_| {
                problems.error(
                    0..0,
                    "the servers' variables are too large to mask",
                    "pass large values in files",
                )
            })
            .ok()?;
        let audit = file.audit.build(&host, problems);
        let mut host = host;
        host.protected.extend(audit.checkpoints.clone());
        host.protected.extend(pack_files(&servers).cloned());
        let roles = Roles::build(file.roles, problems);
        let tiers = [
            file.approvals.low,
            file.approvals.medium,
            file.approvals.high,
        ];
        let policy = Self {
            audit,
            recording: file.recording.map(|table| table.keep.0),
            version: version(text, &servers),
            text: text.to_owned(),
            format: file.version.into_inner(),
            require_request_tools: file.require_request_tools,
            lock_file: None,
            flows: file.flows.into_iter().map(Into::into).collect(),
            link_budget: file.seen_link_bits.unwrap_or(64),
            mode: file.mode.unwrap_or(Mode::Balanced),
            profile: file
                .profile
                .and_then(|name| Profile::choose(&name, &file.profiles, problems)),
            follow_seen_links: file.follow_seen_links,
            hide: file.hide,
            approval_wait: file
                .approvals
                .wait
                .map_or(Duration::from_secs(45), |span| span.0),
            approval_lifetime: file.approvals.expires.map_or(8 * HOUR, |span| span.0),
            idle_limit: file.sessions.idle.map_or(12 * HOUR, |span| span.0),
            tools: contracts::build_all(file.tools, problems),
            agent_tools: containment::of_agent_tools(file.agent_tools, problems),
            projects: projects::build_all(file.projects, &host, problems),
            rules: Rules::build(file.rules, problems),
            quotas: quotas::build_all(file.quotas, problems),
            tiers: Tiers::build(tiers, &roles, problems),
            roles,
            servers,
            notices,
            oidc,
            secrets,
            models,
            sandbox,
            sandboxes,
            host,
            known,
            organisation: None,
            strangers: BTreeSet::new(),
            withdrawn: RwLock::default(),
        };
        policy.check_references(problems);
        policy.check_undo_tools(problems);
        policy.check_judges(problems);
        policy.check_authority(problems);
        Some(policy)
    }

    /// A digest of the config's values and its packs. Comments and layout do not change it.
    pub fn version(&self) -> &str {
        &self.version
    }

    pub fn mode(&self) -> Mode {
        self.mode
    }

    /// False in `observe` mode, which stops and confines nothing.
    #[doc(hidden)]
    pub fn is_enforced(&self) -> bool {
        self.mode != Mode::Observe
    }

    pub fn host(&self) -> &Host {
        &self.host
    }

    pub fn notices(&self) -> &Notices {
        &self.notices
    }

    /// The tools of `server` that have a contract. An empty `server` means function tools.
    pub fn described_tools(&self, server: &str) -> impl Iterator<Item = &String> {
        let contracts = self.servers.get(server).map(Server::contracts);
        contracts
            .or_else(|| server.is_empty().then(|| self.tools.iter().collect()))
            .into_iter()
            .flat_map(BTreeMap::into_keys)
    }

    /// How long a call waits for a person before it answers "pending".
    pub fn approval_wait(&self) -> Duration {
        self.approval_wait
    }

    /// How long after a call was stopped it can be approved and run.
    pub fn approval_lifetime(&self) -> Duration {
        self.approval_lifetime
    }

    /// How long a session can rest before its requests and vouched values expire.
    pub fn idle_limit(&self) -> Duration {
        self.idle_limit
    }

    pub fn servers(&self) -> &BTreeMap<String, Server> {
        &self.servers
    }

    /// The sandbox of `sluicegate run`.
    pub fn sandbox(&self) -> &Sandbox {
        &self.sandbox
    }

    /// The sandbox that a server's entry picks.
    pub fn sandbox_of(&self, server: &str) -> Option<&Sandbox> {
        self.sandboxes
            .get(self.servers.get(server)?.sandbox.as_ref()?.get_ref())
    }

    pub fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    /// Masks and refuses these credentials too. Fails if they are too large to search for.
    pub fn add_secrets(&mut self, values: &[String]) -> Result<(), String> {
        self.secrets = self
            .secrets
            .and(values)
            .map_err(|error| error.to_string())?;
        Ok(())
    }

    /// Keeps every call from naming `path`, like the guard's other files.
    pub fn protect(&mut self, path: PathBuf) {
        self.host.protected.push(path);
    }

    /// Goes on masking the credentials of the policy that this one replaces.
    pub fn keep_masking(&mut self, earlier: &Self) -> Result<(), String> {
        self.add_secrets(&earlier.secrets.values)
    }
}

fn tidy(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n")
}

fn version(text: &str, servers: &BTreeMap<String, Server>) -> String {
    let values = toml::from_str::<toml::Table>(text)
        .ok()
        .and_then(|table| serde_json::to_value(table).ok());
    let values = values.map_or_else(|| text.to_owned(), |values| canonical_json(&values));
    let parts: Vec<&str> = servers
        .values()
        .flat_map(|server| {
            server
                .packs
                .iter()
                .map(|it| &*it.source)
                .chain(server.packs.is_empty().then_some(""))
        })
        .chain([values.as_str()])
        .collect();
    digest(&parts).chars().take(32).collect()
}

fn pack_files(servers: &BTreeMap<String, Server>) -> impl Iterator<Item = &PathBuf> {
    (servers.values().flat_map(|it| &it.packs)).filter_map(|it| it.file.as_ref())
}

fn patterns(written: &[String]) -> Vec<WildMatch> {
    written
        .iter()
        .map(|pattern| WildMatch::new(pattern))
        .collect()
}

fn tool_patterns(written: &[file::Text]) -> Vec<WildMatch> {
    let written = written.iter();
    written.map(|tool| WildMatch::new(tool.get_ref())).collect()
}
