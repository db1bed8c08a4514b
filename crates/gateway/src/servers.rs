//! Turns a server's entry in the config into a program to start or an address to call.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use sluicegate_mcp::{Program, Remote, ServerSpec, Transport};
use sluicegate_monitor::{Policy, SessionId};
use sluicegate_runtime::Context;
use sluicegate_runtime::oauth::TokenStore;

const LONGEST_CONNECT: Duration = Duration::from_secs(10);

/// A server that names a sandbox is started through `sluicegate run`, which has its network
/// requests judged in `session`.
pub fn server_spec(
    policy: &Policy,
    context: &Context,
    name: &str,
    session: Option<&SessionId>,
) -> anyhow::Result<ServerSpec> {
    let server = policy
        .servers()
        .get(name)
        .context("it is not in the config")?;
    let spec = |transport| ServerSpec {
        transport,
        startup_timeout: server.startup_timeout,
    };
    let lookup = |name: &str| sluicegate_runtime::given::variable(policy.host(), name);
    if let Some(address) = server.address(lookup)? {
        // Shorter than the call's timeout, so that a call that never connected ends as failed, not
        // unknown.
        let patience = LONGEST_CONNECT.min(server.timeout / 2);
        let keeper = Arc::new(TokenStore::new(context, name, &address));
        let remote = Remote::new(&address.url, &address.headers, patience, keeper)?;
        return Ok(spec(Transport::Http(Arc::new(remote))));
    }
    let launch = server.launch(lookup)?;
    if policy.sandbox_of(name).is_none() {
        let env = launch.env.into_iter().collect();
        return Ok(spec(Transport::Stdio(Program {
            command: launch.command,
            args: launch.args,
            env,
            cwd: launch.cwd,
        })));
    }
    let text = |path: &Path| {
        path.to_str()
            .map(str::to_owned)
            .with_context(|| format!("{} is not UTF-8", path.display()))
    };
    let mut args = vec![
        format!("--config={}", text(&context.config)?),
        "run".into(),
        format!("--server={name}"),
    ];
    args.extend(session.map(|session| format!("--session={}", session.as_str())));
    // `run` reads the config with the same variables, and passes on only the entry's own.
    let mut env = policy.host().variables.clone();
    env.insert("SLUICEGATE_STATE".into(), text(&context.state)?);
    Ok(spec(Transport::Stdio(Program {
        command: text(&std::env::current_exe()?)?,
        args,
        env: env.into_iter().collect(),
        cwd: None,
    })))
}
