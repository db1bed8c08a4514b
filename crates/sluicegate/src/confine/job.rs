//! Turns the config into a sandbox profile.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, anyhow};
use sha2::{Digest, Sha256};
use sluicegate_core::{
    PERSISTENT_PATHS, Sandbox, SandboxCredential, hook_settings, persistent_places,
};
use sluicegate_monitor::Policy;
use sluicegate_runtime::Context;
use sluicegate_sandbox::{Backend, Credential, Limits, Network, Profile, Source};

/// Programs that download a server before they start it.
const LAUNCHERS: [&str; 6] = ["npx", "bunx", "pnpx", "uvx", "uv", "pipx"];

/// A command and its confinement.
pub struct Job {
    pub profile: Profile,
    pub command: Vec<OsString>,
    /// The workspace or the server. Each has a package cache of its own, so that one cannot poison another's.
    pub(super) compartment: String,
    /// Values that may be the job's own credentials: a server's configured environment, or variables that the user
    /// granted.
    pub(super) own_keys: Vec<String>,
    /// Whether it starts inside an agent's own sandbox.
    pub(super) is_nested: bool,
}

impl Job {
    /// A command under `[sandbox]`, in the current folder. If the config sets no profile, an agent's command gets
    /// `coding`.
    pub fn command(
        policy: &Policy,
        context: &Context,
        workspace: Option<PathBuf>,
        is_agents: bool,
        command: Vec<OsString>,
    ) -> anyhow::Result<Self> {
        let cwd = &policy.host().folder;
        let workspace = workspace.map_or_else(|| cwd.clone(), |workspace| cwd.join(workspace));
        let workspace = workspace
            .canonicalize()
            .with_context(|| format!("cannot use the workspace {}", workspace.display()))?;
        let compartment = workspace.display().to_string();
        let setting = Setting {
            policy,
            context,
            sandbox: policy.sandbox(),
            compartment: &compartment,
        };
        let profile = setting.profile(
            &workspace,
            policy.profile().map_or(is_agents, |name| name == "coding"),
        )?;
        // Inside another sandbox no request can leave, so the command uses the packages that the user already has.
        let is_nested = is_agents && is_inside_another(&context.state);
        let profile = Profile {
            cache: profile.cache.filter(|_| !is_nested),
            backend: (profile.backend)
                .or((is_nested && !super::is_runtime(None)).then_some(Backend::Landlock)),
            workspace: Some(workspace),
            cwd: Some(cwd.clone()),
            ..profile
        };
        Ok(Self {
            profile,
            command,
            compartment,
            own_keys: Vec::new(),
            is_nested,
        })
    }

    /// A server under the `[sandboxes.NAME]` that it picks. It has no workspace but what that grants.
    pub fn server(policy: &Policy, context: &Context, name: &str) -> anyhow::Result<Self> {
        let (server, sandbox) = (policy.servers().get(name).zip(policy.sandbox_of(name)))
            .with_context(|| format!("the config has no server `{name}` with a `sandbox`"))?;
        let host = policy.host();
        let launch =
            server.launch(|variable| sluicegate_runtime::given::variable(host, variable))?;
        let compartment = format!("server {name}");
        let downloads_itself = LAUNCHERS
            .iter()
            .any(|launcher| Path::new(&launch.command).ends_with(launcher));
        let mut profile = Setting {
            policy,
            context,
            sandbox,
            compartment: &compartment,
        }
        .profile(&host.folder, downloads_itself)?;
        profile.cwd = launch.cwd.map(|cwd| host.folder.join(cwd));
        profile.env.extend(
            launch
                .env
                .iter()
                .map(|(name, value)| (name.into(), value.into())),
        );
        let command = [launch.command]
            .into_iter()
            .chain(launch.args)
            .map(OsString::from)
            .collect();
        Ok(Self {
            profile,
            command,
            compartment,
            own_keys: launch.env.into_values().collect(),
            is_nested: false,
        })
    }
}

/// Whether this process is inside an agent's own sandbox, which makes the state folder read-only or forbids connecting
/// sockets.
fn is_inside_another(state: &Path) -> bool {
    #[cfg(unix)]
    if std::os::unix::net::UnixStream::connect(state)
        .is_err_and(|error| error.kind() == std::io::ErrorKind::PermissionDenied)
    {
        return true;
    }
    state.is_dir() && tempfile::tempfile_in(state).is_err()
}

struct Setting<'a> {
    policy: &'a Policy,
    context: &'a Context,
    sandbox: &'a Sandbox,
    compartment: &'a str,
}

impl Setting<'_> {
    fn profile(&self, folder: &Path, needs_registries: bool) -> anyhow::Result<Profile> {
        let (host, sandbox) = (self.policy.host(), self.sandbox);
        let grants = sandbox.grants(host, folder)?;
        let network = self
            .network(needs_registries)
            .map_err(|problem| anyhow!(problem))?;
        let cache = self
            .context
            .state
            .join("caches")
            .join(hex::encode(&Sha256::digest(self.compartment)[..12]));
        let limits = sandbox.limits;
        // Helpers inside run the program, so it is sealed and not hidden.
        let programs = host.home.join(sluicegate_monitor::PROGRAM_FOLDER);
        let hidden = host.protected.iter().filter(|path| **path != programs);
        Ok(Profile {
            backend: super::backend(sandbox),
            home: Some(host.home.clone()),
            read: grants.read,
            write: grants.write,
            hide: grants.hide.into_iter().chain(hidden.cloned()).collect(),
            // A commit must be able to write in `.git`. The sandbox itself protects the parts that run code.
            protect: PERSISTENT_PATHS
                .iter()
                .filter(|&&name| name != ".git")
                .map(|&name| name.into())
                .collect(),
            pin: persistent_places(host, &[folder.to_owned()])
                .into_iter()
                .chain([programs.clone()])
                .filter(|place| place.symlink_metadata().is_ok())
                .chain(std::env::current_exe())
                .collect(),
            seal: hook_settings(host, folder)
                .into_iter()
                .chain([programs])
                .chain(std::env::current_exe())
                .collect(),
            cache: (!network.download.is_empty() || !network.registries.is_empty())
                .then_some(cache),
            runs: Some(self.context.state.join("runs")),
            env: grants
                .env
                .into_iter()
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
            executables: sandbox.executables.clone(),
            limits: Limits {
                time: limits.time,
                cpu: limits.cpu,
                memory: limits.memory,
                processes: Some(limits.processes),
                output: limits.output,
            },
            network,
            ..Profile::default()
        })
    }

    fn network(&self, needs_registries: bool) -> Result<Network, String> {
        let sandbox = self.sandbox;
        Ok(Network {
            allow: sandbox
                .hosts
                .iter()
                .map(|host| host.parse())
                .collect::<Result<_, _>>()?,
            download: (sandbox.downloads.iter().map(|host| host.parse()))
                .collect::<Result<_, _>>()?,
            registries: match sandbox.registries(needs_registries) {
                Some(public) => {
                    let mirrors = sluicegate_sandbox::mirrors(&self.policy.host().home)
                        .into_iter()
                        .map(Ok);
                    public
                        .iter()
                        .map(|host| host.parse())
                        .chain(mirrors)
                        .collect::<Result<_, _>>()?
                }
                None => Vec::new(),
            },
            credentials: sandbox
                .credentials
                .iter()
                .map(credential)
                .collect::<Result<_, _>>()?,
            private_addresses: sandbox.private_addresses,
            upload: sandbox.limits.upload,
            ..Network::default()
        })
    }
}

fn credential(written: &SandboxCredential) -> Result<Credential, String> {
    let source = match &written.command {
        Some(argv) => Source::Command {
            argv: argv.clone(),
            lifetime: written.lifetime,
        },
        None => Source::Variable(written.variable.clone()),
    };
    Credential::new(
        &written.variable,
        &written.header,
        source,
        &written.url,
        &written.methods,
    )
}
