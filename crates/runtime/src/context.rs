//! Where the config and the state are, and who the local user is.

use std::fs::DirBuilder;
use std::path::PathBuf;

use anyhow::Context as _;
use etcetera::BaseStrategy;
use sluicegate_core::Compile;
use sluicegate_monitor::{
    Error, Monitor, Pins, Policy, Store, load_policy, load_policy_noting_packs,
};

/// A variable and not a flag: the URL may hold a password, and other users can read a command line.
pub const DATABASE_URL: &str = "SLUICEGATE_DATABASE_URL";

/// Both paths are absolute.
#[derive(Clone)]
pub struct Context {
    pub config: PathBuf,
    pub state: PathBuf,
}

impl Context {
    /// A config is never looked for in the workspace, where a stranger may have put one.
    pub fn new(config: Option<PathBuf>) -> anyhow::Result<Self> {
        let folders = || {
            etcetera::choose_base_strategy()
                .context("cannot find your home folder; pass --config and set SLUICEGATE_STATE")
        };
        let config = match config {
            Some(config) => config,
            None => folders()?
                .config_dir()
                .join("sluicegate")
                .join("sluicegate.toml"),
        };
        let state = match std::env::var_os("SLUICEGATE_STATE").filter(|state| !state.is_empty()) {
            Some(state) => state.into(),
            None => folders().map(|folders| {
                folders
                    .state_dir()
                    .unwrap_or_else(|| folders.data_dir())
                    .join("sluicegate")
            })?,
        };
        Ok(Self {
            config: std::path::absolute(config)?,
            state: std::path::absolute(state)?,
        })
    }

    pub fn policy(&self) -> anyhow::Result<Policy> {
        Ok(load_policy(&self.config, &self.state)?)
    }

    /// For a hook or a sandbox. It does not check the rules' conditions, as [`policy`](Self::policy) does.
    pub fn unchecked_policy(&self) -> anyhow::Result<Policy> {
        let (config, state) = (&self.config, &self.state);
        Ok(load_policy_noting_packs(
            config,
            state,
            &|_| {},
            Compile::WhenUsed,
        )?)
    }

    pub fn monitor(&self) -> anyhow::Result<Monitor> {
        Ok(Monitor::with_store(self.policy()?, self.open_store()?)?)
    }

    /// For a hook or a sandbox, which starts too often to tidy the state each time.
    pub fn monitor_of(&self, policy: Policy) -> Result<Monitor, Error> {
        let store = Store::open_untidied(self.database_url().as_deref(), &self.state)?;
        Monitor::with_store(policy, store)
    }

    /// Needs no config, so that a broken one cannot keep anybody from denying a call or reading the log.
    pub fn store(&self) -> anyhow::Result<Store> {
        Ok(self.open_store()?)
    }

    fn open_store(&self) -> Result<Store, Error> {
        match self.database_url() {
            Some(url) => Store::connect(&url, &self.state),
            None => Store::open(&self.state),
        }
    }

    pub fn database_url(&self) -> Option<String> {
        let url = std::env::var_os(DATABASE_URL).filter(|url| !url.is_empty());
        url.map(|url| url.to_string_lossy().into_owned())
    }

    pub fn make_state_folder(&self) -> anyhow::Result<()> {
        let mut folder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        let made = folder.recursive(true).create(&self.state);
        made.with_context(|| format!("cannot make the state folder {}", self.state.display()))
    }

    pub fn pins(&self) -> Pins {
        Pins::new(&self.config, &self.state)
    }
}

/// The login name, as the principal of local sessions and as the approver in the audit log.
pub fn user() -> String {
    let named = ["USER", "LOGNAME", "USERNAME"]
        .into_iter()
        .filter_map(|name| std::env::var(name).ok());
    named
        .into_iter()
        .find(|name| !name.is_empty())
        .unwrap_or_else(|| "local".to_owned())
}
