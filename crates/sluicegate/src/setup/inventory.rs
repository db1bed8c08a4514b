//! The tools of the configured servers, as they are pinned and as they are now.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;

use anyhow::{Context as _, Result, anyhow, ensure};
use serde_json::{Value, json};
use sluicegate_core::Policy;
use sluicegate_monitor::{LockFile, PinnedServer, machine};
use sluicegate_runtime::Context;

use super::journal::Journal;

/// Each server's tools, or why they are not known.
pub type Listings = BTreeMap<String, Result<PinnedServer>>;

pub struct Inventory<'a> {
    context: &'a Context,
    /// The config, as it is written.
    pub text: String,
    pub policy: Policy,
    pub lock: Option<LockFile>,
}

impl<'a> Inventory<'a> {
    pub fn load(context: &'a Context) -> Result<Self> {
        let policy = context.policy()?;
        let text = std::fs::read_to_string(&context.config)?;
        Ok(Self {
            context,
            text,
            policy,
            lock: context.pins().read()?,
        })
    }

    /// The names in `wanted`, or every server's if it is empty.
    pub fn choose(&self, wanted: &[String]) -> Result<Vec<String>> {
        let all: Vec<String> = self.policy.servers().keys().cloned().collect();
        for name in wanted {
            ensure!(
                all.contains(name),
                "the config has no server `{name}`\nhint: its servers are: {}",
                all.join(", ")
            );
        }
        Ok(if wanted.is_empty() {
            all
        } else {
            wanted.to_vec()
        })
    }

    pub fn pinned(&self, server: &str) -> Option<&PinnedServer> {
        self.lock.as_ref()?.servers.get(server)
    }

    /// Starts the servers, several at once, and asks each for its tools.
    pub fn live(&self, servers: &[String]) -> Listings {
        const AT_ONCE: usize = 8;
        let ask = |server: &str| {
            let capabilities = self
                .pinned(server)
                .map(|pinned| pinned.capabilities.clone());
            list_tools(
                self.context,
                &self.policy_for(server)?,
                server,
                capabilities,
            )
        };
        let mut listings = Listings::new();
        for batch in servers.chunks(AT_ONCE) {
            thread::scope(|scope| {
                let asking: Vec<_> = batch
                    .iter()
                    .map(|server| (server, scope.spawn(|| ask(server))))
                    .collect();
                for (server, answer) in asking {
                    listings.insert(
                        server.clone(),
                        answer
                            .join()
                            .unwrap_or_else(|_| Err(anyhow!("listing its tools failed"))),
                    );
                }
            });
        }
        listings
    }

    /// The pinned tools, or the live ones of a server that has no pins.
    pub fn known(&self, servers: &[String]) -> Listings {
        let unpinned: Vec<String> = servers
            .iter()
            .filter(|server| self.pinned(server).is_none())
            .cloned()
            .collect();
        let mut listings = self.live(&unpinned);
        listings.extend(
            servers
                .iter()
                .filter_map(|server| Some((server.clone(), Ok(self.pinned(server)?.clone())))),
        );
        listings
    }

    /// The variables that a client's entry sets for the server, but that its table does not pass on.
    /// It is an error if the table needs a variable that nobody sets.
    pub fn lost_variables(&self, server: &str) -> Result<Vec<String>> {
        let policy = self.policy_for(server)?;
        let entry = policy
            .servers()
            .get(server)
            .context("it is not in the config")?;
        let mut lost = self.client_variables(server)?;
        let used = RefCell::new(vec!["SLUICEGATE_STATE".to_owned()]);
        let lookup = |name: &str| {
            used.borrow_mut().push(name.to_owned());
            policy.host().variable(name)
        };
        let env = match entry.address(lookup)? {
            Some(_) => BTreeMap::new(),
            None => entry.launch(lookup)?.env,
        };
        lost.retain(|name, value| !used.borrow().contains(name) && env.get(name) != Some(value));
        Ok(lost.into_keys().collect())
    }

    /// The policy as the server's gateway sees it, with the variables that its client sets.
    pub fn policy_for(&self, server: &str) -> Result<Policy> {
        parse(self.context, &self.text, self.client_variables(server)?)
    }

    fn client_variables(&self, server: &str) -> Result<BTreeMap<String, String>> {
        let journal = Journal::open(&self.context.state)?;
        Ok(journal.variables(&self.context.config, server, &self.policy.host().home))
    }
}

/// Reads a config's text, with `variables` added to this process's.
pub fn parse(context: &Context, text: &str, variables: BTreeMap<String, String>) -> Result<Policy> {
    let mut host = machine(&context.config, &context.state)?;
    host.variables.extend(variables);
    sluicegate_monitor::parse_config(&context.config, text, host).map_err(|problems| {
        let messages: Vec<&str> = problems
            .iter()
            .map(|problem| problem.message.as_str())
            .collect();
        anyhow!("the config would not be valid: {}", messages.join("; "))
    })
}

/// Starts a server as the gateway would. Its tools, and an error, come back with secrets masked.
pub fn list_tools(
    context: &Context,
    policy: &Policy,
    name: &str,
    capabilities: Option<Value>,
) -> Result<PinnedServer> {
    const LOG_LINES: usize = 5;
    let spec = sluicegate_gateway::server_spec(policy, context, name, None)?;
    // What most clients declare. Some servers list more tools for a client that can do more.
    let capabilities = capabilities.unwrap_or_else(|| json!({"roots": {}, "elicitation": {}}));
    let log = Arc::new(Mutex::new(VecDeque::new()));
    let writer = Arc::clone(&log);
    let listed = sluicegate_mcp::list_tools(&spec, capabilities.clone(), move |line| {
        let mut log = writer.lock().unwrap_or_else(PoisonError::into_inner);
        if log.len() == LOG_LINES {
            log.pop_front();
        }
        log.push_back(format!("\n    | {line}"));
    });
    let mut tools = listed.map_err(|error| {
        let log: String = log
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .drain(..)
            .collect();
        anyhow!("{}", policy.secrets().mask(&format!("{error}{log}")))
    })?;
    tools
        .iter_mut()
        .for_each(|tool| policy.secrets().mask_json(tool));
    Ok(PinnedServer::new(capabilities, &tools))
}
