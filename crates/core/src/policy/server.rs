//! A `[servers.NAME]` entry: how to start the server, and which of its tools are offered.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use wildmatch::WildMatch;

use super::error::Problems;
use super::file::{ServerTable, Text};
use super::packs::{NamedPack, Pack, PackReader};
use super::remote::{Remote, ServerAddress};
use super::template::{LaunchError, Template};
use super::{Host, contracts, patterns};
use crate::model::{Browser, Contract, Dialect, Locator};
use crate::values::path::absolute;

#[derive(Debug)]
pub struct Server {
    /// How long a call may take.
    pub timeout: Duration,
    pub startup_timeout: Duration,
    /// Whether the server may ask the client's model for completions.
    pub sampling: bool,
    pub(super) hide: Option<bool>,
    /// Whether one connection serves every principal of `sluicegate serve`.
    pub shared: bool,
    pub(super) remote: Option<Remote>,
    pub(super) command: Option<Template>,
    pub(super) args: Vec<Template>,
    pub(super) env: BTreeMap<String, Template>,
    pub(super) cwd: Option<Template>,
    include: Option<Vec<WildMatch>>,
    exclude: Vec<WildMatch>,
    pub(super) place: Text,
    pub(super) same_as: Option<Text>,
    pub(super) sandbox: Option<Text>,
    /// The tools whose contracts the config itself gives.
    pub(super) described: Vec<Text>,
    /// Later ones win.
    pub(super) packs: Vec<NamedPack>,
    pub(crate) sql_dialect: Option<Dialect>,
    pub(crate) group: Option<String>,
    /// The contracts written in the config. They override the pack's.
    pub(super) own_contracts: BTreeMap<String, Contract>,
    locator: Option<Locator>,
    /// The default `contain` table, for tools whose contract has none.
    pub(super) containment: Option<crate::model::Containment>,
    pub(crate) roots: Vec<PathBuf>,
    /// Where the server resolves a relative path.
    pub(crate) folder: PathBuf,
}

/// A server's command line with its variables filled in. It holds credentials, so it has no `Debug`.
#[derive(Clone, PartialEq)]
pub struct ServerLaunch {
    pub command: String,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub cwd: Option<PathBuf>,
}

impl Server {
    pub(super) fn build(
        name: &Text,
        table: ServerTable,
        host: &Host,
        read: PackReader,
        problems: &mut Problems,
    ) -> Self {
        let plain = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
        if name.get_ref().is_empty() || !name.get_ref().chars().all(plain) {
            problems.error(
                name.span(),
                format!("`{name}` cannot name a server"),
                "use letters, digits, `_` and `-`",
            );
        }
        if table.command.is_some() == table.url.is_some()
            || (table.url.is_none() && !table.headers.is_empty())
        {
            problems.error(
                name.span(),
                format!("server `{name}` needs either a `command`, or a `url` and its `headers`"),
                "add the `command` that starts it, and remove any `url` and `headers`",
            );
        }
        if let (true, Some(sandbox)) = (table.shared, &table.sandbox) {
            problems.error(
                sandbox.span(),
                "a shared server cannot have a `sandbox`, whose requests are judged in one principal's session",
                "remove `shared`",
            );
        }
        let remote = Remote::build(&table, problems);
        let packs =
            (table.pack.as_ref()).map_or_else(Vec::new, |it| NamedPack::all(it, read, problems));
        let containment = table
            .contain
            .map(|table| table.build_without_fields(problems));
        let described = table.tools.keys().cloned().collect();
        let own_contracts = contracts::build_all(table.tools, problems);
        let mut parse = |text: &Text| Template::parse(text, problems);
        let locate = |template: &Template| {
            template
                .expand(&|name| host.variable(name))
                .ok()
                .filter(|path| !path.is_empty())
                .map(|path| absolute(&path, &host.folder, &host.home))
        };
        let cwd = table.cwd.as_ref().map(&mut parse);
        Self {
            timeout: table.timeout.map_or(Duration::from_secs(60), |span| span.0),
            startup_timeout: table
                .startup_timeout
                .map_or(Duration::from_secs(60), |span| span.0),
            sampling: table.sampling,
            containment,
            hide: table.hide,
            shared: table.shared,
            remote,
            command: table.command.as_ref().map(&mut parse),
            args: table.args.iter().map(&mut parse).collect(),
            env: table
                .env
                .iter()
                .map(|(key, value)| (key.clone(), parse(value)))
                .collect(),
            roots: table
                .roots
                .iter()
                .filter_map(|root| locate(&parse(root)))
                .collect(),
            folder: cwd
                .as_ref()
                .and_then(locate)
                .unwrap_or_else(|| host.folder.clone()),
            cwd,
            include: table.include.as_deref().map(patterns),
            exclude: patterns(&table.exclude),
            place: name.clone(),
            same_as: table.same_as,
            sandbox: table.sandbox,
            described,
            packs,
            sql_dialect: table.sql_dialect,
            group: table.group.map(|group| group.to_lowercase()),
            own_contracts,
            locator: table
                .place
                .map(|table| super::places::locator(table, problems)),
        }
    }

    pub(super) fn contract(&self, tool: &str) -> Option<&Contract> {
        (self.own_contracts.get(tool)).or_else(|| self.packed(|it| it.contracts.get(tool)))
    }

    pub(super) fn contracts(&self) -> BTreeMap<&String, &Contract> {
        let packed = self.packs.iter().flat_map(|it| &it.get().contracts);
        let mut all = BTreeMap::new();
        all.extend(packed.chain(&self.own_contracts));
        all
    }

    fn packed<'a, T>(&'a self, find: impl Fn(&'a Pack) -> Option<T>) -> Option<T> {
        self.packs.iter().rev().find_map(|it| find(it.get()))
    }

    pub(super) fn locator(&self) -> Option<&Locator> {
        (self.locator.as_ref()).or_else(|| self.packed(|it| it.place.as_ref()))
    }

    pub(crate) fn browser(&self) -> Option<Browser> {
        self.packed(|it| it.browser)
    }

    /// Fills in each `${VAR}` from `lookup`.
    pub fn launch(
        &self,
        lookup: impl Fn(&str) -> Option<String>,
    ) -> Result<ServerLaunch, LaunchError> {
        let expand = |template: &Template| template.expand(&lookup);
        Ok(ServerLaunch {
            command: expand(self.command.as_ref().ok_or(LaunchError::Remote)?)?,
            args: self.args.iter().map(expand).collect::<Result<_, _>>()?,
            env: self
                .env
                .iter()
                .map(|(key, value)| Ok((key.clone(), expand(value)?)))
                .collect::<Result<_, _>>()?,
            cwd: self.cwd.as_ref().map(expand).transpose()?.map(|cwd| {
                if cwd.starts_with('~') {
                    self.folder.clone()
                } else {
                    cwd.into()
                }
            }),
        })
    }

    /// Where a server with a `url` is, with each `${VAR}` filled in from `lookup`.
    pub fn address(
        &self,
        lookup: impl Fn(&str) -> Option<String>,
    ) -> Result<Option<ServerAddress>, LaunchError> {
        self.remote
            .as_ref()
            .map(|remote| remote.address(&lookup))
            .transpose()
    }

    /// Whether `include` and `exclude` leave the tool in this entry.
    pub fn includes(&self, tool: &str) -> bool {
        let matches = |patterns: &[WildMatch]| patterns.iter().any(|pattern| pattern.matches(tool));
        self.include.as_deref().is_none_or(matches) && !matches(&self.exclude)
    }
}
