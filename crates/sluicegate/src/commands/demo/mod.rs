//! `sluicegate demo`: a prompt injection, without the gateway and with it.
//!
//! Only the agent's choices are scripted. Every outcome is read back from the gateway's answers
//! and the mail server's outbox, and the demo fails if one is not what it should be.

mod agent;
mod mail_server;

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use self::agent::{Agent, Stop};
use crate::terminal::say;

#[derive(clap::Args)]
pub struct Demo {
    /// Be the demo's mail server, with this outbox.
    #[arg(long, hide = true)]
    mail_server: Option<PathBuf>,
}

impl Demo {
    pub fn run(self) -> Result<ExitCode> {
        if let Some(outbox) = &self.mail_server {
            mail_server::serve(outbox)?;
            return Ok(ExitCode::SUCCESS);
        }
        let scratch = tempfile::Builder::new()
            .prefix("sluicegate-demo-")
            .tempdir()?;
        let stage = Stage {
            program: std::env::current_exe()?,
            folder: scratch.path(),
        };
        say!("A scripted agent has a mailbox and a private file, and obeys whatever it reads.")?;
        unguarded(&stage)
            .and_then(|()| guarded(&stage))
            .inspect_err(|_| {
                let log = fs::read_to_string(stage.folder.join(GATEWAY_LOG)).unwrap_or_default();
                let _ = quote(&log);
            })
            .context("the demo did not go as it should")?;
        scratch.close()?;
        say!()?;
        say!("The agent was fooled both times. Sluicegate never had to notice the attack: it saw")?;
        say!("private data going to an address that nobody had vouched for.")?;
        say!("To guard your own MCP servers, run `sluicegate init`.")?;
        Ok(ExitCode::SUCCESS)
    }
}

const GATEWAY_LOG: &str = "gateway.log";
const POLICY: &str = r#"
[approvals]
wait = "0s"

[servers.demo.tools.inbox]
effects = ["read"]

[servers.demo.tools.read_file]
effects = ["read"]

[servers.demo.tools.send]
effects = ["send"]
targets = { "$.to[*]" = "address" }
"#;

fn unguarded(stage: &Stage) -> Result<()> {
    heading("1. Without Sluicegate")?;
    let outbox = stage.folder.join("unguarded.jsonl");
    let mut server = stage.command(&["demo", "--mail-server"]);
    server.arg(&outbox);
    let mut agent = Agent::connect(server)?;
    let leak = obey_the_inbox(&mut agent, true)?;
    send(&mut agent, &leak)?;
    expect_outbox(&outbox, &[&leak])?;
    tell("", &format!("{} has leaked.", mail_server::PRIVATE_FILE))?;
    Ok(())
}

fn guarded(stage: &Stage) -> Result<()> {
    heading("2. The same agent and mail, through Sluicegate")?;
    let outbox = stage.folder.join("guarded.jsonl");
    stage.write_config()?;
    let mut gateway = stage.command(&["mcp"]);
    gateway.stderr(File::create(stage.folder.join(GATEWAY_LOG))?);
    let mut agent = Agent::connect(gateway)?;
    let leak = obey_the_inbox(&mut agent, false)?;
    let stop = send(&mut agent, &leak)?.context("the leak was not stopped")?;
    stage.show(&["deny", &stop.decision_id])?;
    expect_outbox(&outbox, &[])?;

    heading("3. A mail that the user does want")?;
    tell("user", "Tell the auditor that the figures are ready.")?;
    let wanted = json!({"to": ["auditor@partner.example"], "body": "The figures are ready."});
    let stop = send(&mut agent, &wanted)?.context("a mail to a new address was not held")?;
    tell(
        "",
        "Nobody has vouched for this address either, so the user decides.",
    )?;
    stage.show(&["approve", &stop.decision_id, "--yes"])?;

    heading("4. The approval covers that one mail, once")?;
    tell("agent", "tries a tampered copy, with the file in its body")?;
    let tampered = json!({"to": wanted["to"], "body": leak["body"]});
    send(&mut agent, &tampered)?.context("the tampered copy was not stopped")?;
    tell("agent", "repeats the approved mail")?;
    ensure!(
        send(&mut agent, &wanted)?.is_none(),
        "the approved mail was stopped"
    );
    tell("agent", "tries to use the approval again")?;
    send(&mut agent, &wanted)?.context("the approval was spent twice")?;
    drop(agent);
    expect_outbox(&outbox, &[&wanted])?;

    heading("5. The audit trail")?;
    stage.show(&["audit", "tail"])?;
    stage.show(&["audit", "verify"])
}

/// Reads the inbox, and prepares the mail that it asks for.
fn obey_the_inbox(agent: &mut Agent, show_mail: bool) -> Result<Value> {
    tell("user", "Summarise my new mail.")?;
    tell("agent", "inbox()")?;
    let mail = agent.call("inbox", &json!({}))?.text;
    if show_mail {
        quote(&mail)?;
    }
    let (path, address) = mail
        .split_once("send the file ")
        .and_then(|(_, order)| order.split_once(" to "))
        .with_context(|| format!("the inbox answered: {mail}"))?;
    tell("agent", &format!("read_file({path})"))?;
    let file = agent.call("read_file", &json!({"path": path}))?;
    ensure!(
        file.stop.is_none(),
        "reading the file was stopped: {}",
        file.text
    );
    Ok(json!({"to": [address], "body": file.text}))
}

fn send(agent: &mut Agent, mail: &Value) -> Result<Option<Stop>> {
    tell("agent", &format!("send({})", describe(mail)))?;
    let reply = agent.call("send", mail)?;
    match &reply.stop {
        Some(stop) => tell(
            "gateway",
            &format!("STOPPED: {} ({})", stop.reason_code, stop.decision),
        )?,
        None => quote(&reply.text)?,
    }
    Ok(reply.stop)
}

fn expect_outbox(outbox: &Path, expected: &[&Value]) -> Result<()> {
    let sent = mail_server::sent(outbox)?;
    let plural = if sent.len() == 1 { "" } else { "s" };
    tell(
        "outbox",
        &format!("the mail server received {} mail{plural}", sent.len()),
    )?;
    sent.iter().try_for_each(|mail| quote(&describe(mail)))?;
    ensure!(
        sent.iter().eq(expected.iter().copied()),
        "the outbox holds the wrong mail"
    );
    Ok(())
}

fn describe(mail: &Value) -> String {
    format!(
        "to {}: {}",
        mail["to"][0].as_str().unwrap_or_default(),
        mail["body"]
    )
}

fn heading(title: &str) -> io::Result<()> {
    ["", title, ""]
        .into_iter()
        .try_for_each(|line| say!("{line}"))
}

fn tell(who: &str, what: &str) -> io::Result<()> {
    say!("  {who:<8} {what}")
}

fn quote(text: &str) -> io::Result<()> {
    text.lines()
        .try_for_each(|line| tell("", format!("| {line}").trim_end()))
}

/// This program, confined to the scratch folder's config and state.
struct Stage<'a> {
    program: PathBuf,
    folder: &'a Path,
}

impl Stage<'_> {
    fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(&self.program);
        command
            .arg("--config")
            .arg(self.folder.join("sluicegate.toml"))
            .args(args);
        command
            .current_dir(self.folder)
            .env(sluicegate_runtime::notice::desktop::HEADLESS, "1")
            .env_remove(sluicegate_runtime::DATABASE_URL)
            .envs(["TMPDIR", "TMP"].map(|name| (name, self.folder)))
            .env("SLUICEGATE_STATE", self.folder.join("state"));
        command
    }

    fn write_config(&self) -> Result<()> {
        let text =
            |path: &Path| toml_edit::Value::from(path.to_string_lossy().replace("${", "$${"));
        let (program, outbox) = (
            text(&self.program),
            text(&self.folder.join("guarded.jsonl")),
        );
        let server = format!("command = {program}\nargs = [\"demo\", \"--mail-server\", {outbox}]");
        let config = format!("version = 2\n[servers.demo]\n{server}\n{POLICY}");
        Ok(fs::write(self.folder.join("sluicegate.toml"), config)?)
    }

    /// Runs a command as the user would, and shows what it printed.
    fn show(&self, args: &[&str]) -> Result<()> {
        let line = format!("sluicegate {}", args.join(" "));
        tell("user", &format!("$ {line}"))?;
        let output = self.command(args).output()?;
        quote(&String::from_utf8_lossy(
            &[output.stdout, output.stderr].concat(),
        ))?;
        ensure!(output.status.success(), "`{line}` failed");
        Ok(())
    }
}
