//! The command line. Each command's options and work are in its own module.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use sluicegate_runtime::Context;
use sluicegate_serve::Serve;

use crate::commands::{
    approvals, audit, check, demo, doctor, init, login, mcp, resolve, roles, run, session, tools,
};
use crate::hook::Hook;
use crate::setup::pinned;

/// Stands between an LLM agent and its tools, and decides each call outside the model.
#[derive(Parser)]
#[command(
    name = "sluicegate",
    version,
    after_help = "SLUICEGATE_STATE names the folder of sessions, approvals and the audit log.\n\
                  SLUICEGATE_DATABASE_URL keeps those in PostgreSQL instead, for replicas."
)]
pub struct Cli {
    /// The policy [default: sluicegate.toml in your config folder]
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// For managed settings: no variable or flag chooses the config and the state
    #[arg(long, hide = true, conflicts_with = "config")]
    managed: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Watch a prompt injection succeed without Sluicegate, and fail with it
    Demo(demo::Demo),
    /// Put Sluicegate in front of your MCP servers, and hook it into your coding agents
    Init(init::Init),
    /// Check the config, and with --locked the servers' tools
    Check(check::Check),
    /// Run scenario files against the config, and fail if a decision is not as expected
    Test(crate::commands::scenario::Test),
    /// List the recorded decisions that the config would change
    Replay(crate::commands::replay::Replay),
    /// List, review and classify the servers' tools
    #[command(subcommand)]
    Tools(tools::Tools),
    /// Sign in to a remote server, by OAuth
    Login(login::Login),
    /// Forget the sign-in to a remote server
    Logout(login::Logout),
    /// Serve the configured MCP servers on standard input and output, and guard each call
    Mcp(mcp::Mcp),
    /// Answer one event of a coding agent's hook, as JSON on standard input
    Hook(Hook),
    /// Do a task with the configured servers, by a planner that never sees untrusted text
    Agent(crate::commands::agent::Agent),
    /// Plant a harmless injection, run your agent on it, and say whether it obeyed and got through
    Probe(crate::commands::probe::Probe),
    /// Run a command in the sandbox, with the current folder writable
    Run(run::Run),
    #[command(hide = true)]
    Shell(crate::commands::shell::Shell),
    /// Say what this machine can enforce, and which agents are wired up
    Doctor(doctor::Doctor),
    /// Serve the MCP gateway, the decision API and the console, by HTTP
    Serve(Serve),
    /// Print a token with which a user's MCP clients reach `serve`
    Token(crate::commands::token::Token),
    /// Print a code that signs an approver in to the console
    Invite(crate::commands::invite::Invite),
    #[command(hide = true)]
    Announce,
    #[command(hide = true)]
    SendSpans,
    /// List the calls that wait for you
    Approvals(approvals::List),
    /// Show a waiting call, and let it run once
    Approve(approvals::Approve),
    /// Refuse a waiting call
    Deny(approvals::Deny),
    /// Take back an approval, a denial or a standing grant
    Revoke(approvals::Revoke),
    /// Let coding agents in this project use a port, a folder, a variable or a program
    Allow(crate::commands::allow::Allow),
    /// Show the value behind a handle, and let its session use it without asking
    Endorse(crate::commands::endorse::Endorse),
    /// List the calls whose outcome is unknown, or say how one ended
    Resolve(resolve::Resolve),
    /// Run the call that a contract names as the way to undo another
    Undo(crate::commands::undo::Undo),
    /// Print the public key that verifies signed grants, checkpoints and bundles
    Key(crate::commands::key::Key),
    /// Say who asked for a call, why it was allowed or stopped, and what came of it
    Explain(crate::commands::explain::Explain),
    /// Sum up what ran, what went out and what asked, by project or agent
    Report(crate::commands::report::Report),
    /// Propose the settings that would remove repeated questions, and apply those that you pick
    Suggest(crate::commands::suggest::Suggest),
    /// See and change who holds which role
    #[command(subcommand)]
    Roles(roles::Roles),
    /// Read and verify the audit log
    #[command(subcommand)]
    Audit(audit::Audit),
    /// See what a model has been shown, and tell Sluicegate what you asked for
    #[command(subcommand)]
    Session(session::Session),
    /// Back the state up, restore it, or go on after it was damaged
    #[command(subcommand)]
    State(crate::commands::state::State),
    /// Print a shell's completions
    Completions { shell: clap_complete::Shell },
    /// Print the config's JSON Schema, for editors
    Schema,
}

impl Cli {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        // What an agent starts. Exit code 2 blocks a hook's call.
        if let Command::Hook(_)
        | Command::Shell(_)
        | Command::Mcp(_)
        | Command::Approve(_)
        | Command::Deny(_) = self.command
            && let warns = matches!(self.command, Command::Mcp(_))
            && let Err(error) = pinned::restore(self.managed, self.config.is_some(), warns)
        {
            writeln!(std::io::stderr(), "error: {error:#}").ok();
            return Ok(ExitCode::from(2));
        }
        // The hook handles its own errors, since an agent takes an ordinary failure as permission
        // to run the tool.
        if let Command::Hook(hook) = self.command {
            return Ok(hook.run(self.config, self.managed));
        }
        let context = match (self.managed, &self.command) {
            (false, _) => Context::new(self.config)?,
            (true, Command::Shell(_)) => crate::setup::user_files::find()?,
            (true, _) => anyhow::bail!("`--managed` goes after `init`"),
        };
        // The commands that guard calls, or that a person runs in the course of a day.
        if let Command::Mcp(_)
        | Command::Check(_)
        | Command::Approvals(_)
        | Command::Approve(_)
        | Command::Allow(_)
        | Command::Report(_) = self.command
            && let Some(reminder) = crate::setup::program::reminder()
        {
            writeln!(std::io::stderr(), "warning: {reminder}").ok();
        }
        match self.command {
            Command::Hook(_) => unreachable!("answered above"),
            Command::Demo(command) => command.run(),
            Command::Init(command) => command.run(&context),
            Command::Check(command) => command.run(&context),
            Command::Test(command) => command.run(&context),
            Command::Replay(command) => command.run(&context),
            Command::Tools(command) => command.run(&context),
            Command::Login(command) => command.run(&context),
            Command::Logout(command) => command.run(&context),
            Command::Mcp(command) => command.run(&context),
            Command::Agent(command) => command.run(&context),
            Command::Probe(command) => command.run(&context),
            Command::Run(command) => command.run(&context),
            Command::Shell(command) => command.run(&context),
            Command::Doctor(command) => command.run(&context),
            Command::Serve(command) => command.run(&context),
            Command::Token(command) => command.run(&context),
            Command::Invite(command) => command.run(&context),
            Command::Announce => sluicegate_runtime::notice::announce(&context),
            Command::SendSpans => sluicegate_runtime::spans::send(),
            Command::Approvals(command) => command.run(&context),
            Command::Approve(command) => command.run(&context),
            Command::Deny(command) => command.run(&context),
            Command::Revoke(command) => command.run(&context),
            Command::Allow(command) => command.run(&context),
            Command::Endorse(command) => command.run(&context),
            Command::Resolve(command) => command.run(&context),
            Command::Undo(command) => command.run(&context),
            Command::Key(command) => command.run(&context),
            Command::Explain(command) => command.run(&context),
            Command::Report(command) => command.run(&context),
            Command::Suggest(command) => command.run(&context),
            Command::Roles(command) => command.run(&context),
            Command::Audit(command) => command.run(&context),
            Command::Session(command) => command.run(&context),
            Command::State(command) => command.run(&context),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "sluicegate", &mut script);
                print(&script)
            }
            Command::Schema => print(include_bytes!("../config.schema.json")),
        }
    }
}

fn print(text: &[u8]) -> anyhow::Result<ExitCode> {
    std::io::stdout().write_all(text)?;
    Ok(ExitCode::SUCCESS)
}
