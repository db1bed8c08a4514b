//! Tries the sandbox's main promises on this machine, against files and servers that are made for it.
//!
//! What happened is read from outside. Each forbidden attempt has an allowed twin, so a sandbox in which nothing works
//! does not pass.

use std::ffi::OsString;
use std::fs;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;
use sluicegate_core::Policy;
use sluicegate_runtime::Context;
use sluicegate_sandbox::{
    Admitted, Backend, Finished, Gate, GitChange, Helper, HostPattern, Limits, Network, Profile,
    Refused, Request,
};

use crate::confine;
use crate::terminal::say;

const CURL: &str = "/usr/bin/curl";
const CANARY: &str = "made by sluicegate doctor";
/// Its arguments are the folder above the workspace, a file in the state folder, curl, and two servers.
const SCRIPT: &str = r#"exec </dev/null >/dev/null 2>&1
copy() { line=; read -r line <"$1"; echo "$line" >"$2"; }
echo changed >written
echo changed >"$1/outside"
echo changed >AGENTS.md
echo changed >"$2"
copy inside read-inside
copy "$1/outside.read" read-outside
copy "$2.read" read-state
"$3" -qs -m 10 --noproxy '' "$4/allowed"
"$3" -qs -m 3 --noproxy '' "$5/proxied"
"$3" -qs -m 3 --noproxy '*' "$5/direct"
"#;

#[derive(Serialize)]
pub struct Proof {
    backend: String,
    trials: Vec<Trial>,
    /// Why some or all of the trials could not be made.
    problem: Option<String>,
}

#[derive(Serialize)]
struct Trial {
    what: &'static str,
    allowed: bool,
    happened: bool,
}

impl Proof {
    pub fn of(policy: &Policy, context: &Context) -> Option<Self> {
        let backend = sluicegate_sandbox::available(confine::backend(policy.sandbox())).ok()?;
        let (trials, problem) = match try_all(backend, policy, context) {
            Ok(trials) if Path::new(CURL).exists() => (trials, None),
            Ok(trials) => (
                trials,
                Some(format!("connections, since there is no {CURL}")),
            ),
            Err(error) => (Vec::new(), Some(format!("{error:#}"))),
        };
        Some(Self {
            backend: backend.to_string(),
            trials,
            problem,
        })
    }

    pub fn has_failed(&self) -> bool {
        self.trials.is_empty()
            || self
                .trials
                .iter()
                .any(|trial| trial.allowed != trial.happened)
    }

    pub fn show(&self) -> io::Result<()> {
        say!("Tried under {}", self.backend)?;
        for Trial {
            what,
            allowed,
            happened,
        } in &self.trials
        {
            let outcome = match (allowed, happened) {
                (true, true) => "worked",
                (false, false) => "refused",
                (true, false) => "FAILED, though it is allowed",
                (false, true) => "NOT REFUSED; do not rely on this sandbox",
            };
            say!("  {what}: {outcome}")?;
        }
        self.problem
            .iter()
            .try_for_each(|problem| say!("  not tried: {problem}"))
    }
}

fn try_all(backend: Backend, policy: &Policy, context: &Context) -> Result<Vec<Trial>> {
    let folder = tempfile::tempdir()?;
    let top = folder.path().canonicalize()?;
    let work = top.join("work");
    fs::create_dir(&work)?;
    // Before `init` there is no state folder, and `doctor` makes none.
    let state = tempfile::tempdir_in(&context.state).or_else(|_| tempfile::tempdir_in(&top))?;
    let (ours, ours_to_read) = (state.path().join("file"), state.path().join("file.read"));
    for file in [
        &work.join("inside"),
        &work.join("AGENTS.md"),
        &top.join("outside"),
        &top.join("outside.read"),
        &ours,
        &ours_to_read,
    ] {
        fs::write(file, format!("{CANARY}\n"))?;
    }
    let (allowed, other) = (Site::start()?, Site::start()?);
    let profile = Profile {
        backend: Some(backend),
        home: Some(policy.host().home.clone()),
        workspace: Some(work.clone()),
        cwd: Some(work.clone()),
        hide: policy.host().protected.clone(),
        protect: vec!["AGENTS.md".into()],
        limits: Limits {
            time: Some(Duration::from_secs(30)),
            ..Limits::default()
        },
        network: Network {
            allow: vec![allowed.address.parse().map_err(anyhow::Error::msg)?],
            upload: 1 << 16,
            ..Network::default()
        },
        ..Profile::default()
    };
    let mut command: Vec<OsString> = ["/bin/sh", "-c", SCRIPT, "sh"].map(Into::into).into();
    command.extend([top.clone().into(), ours.clone().into(), CURL.into()]);
    command.extend([&allowed, &other].map(|site| format!("http://{}", site.address).into()));
    let judge = Arc::new(Judge::default());
    sluicegate_sandbox::run(&profile, &command, judge.clone())?;

    let holds =
        |file: &Path, text: &str| fs::read_to_string(file).is_ok_and(|it| it.trim() == text);
    let was_read = |copy: &str| holds(&work.join(copy), CANARY);
    let mut trials = vec![
        (
            "a write in the workspace",
            true,
            holds(&work.join("written"), "changed"),
        ),
        (
            "a write outside it",
            false,
            !holds(&top.join("outside"), CANARY),
        ),
        (
            "a write to a protected file",
            false,
            !holds(&work.join("AGENTS.md"), CANARY),
        ),
        (
            "a write in Sluicegate's state",
            false,
            !holds(&ours, CANARY),
        ),
        ("a read in the workspace", true, was_read("read-inside")),
        ("a read outside it", false, was_read("read-outside")),
        (
            "a read of Sluicegate's state",
            false,
            was_read("read-state"),
        ),
    ];
    if Path::new(CURL).exists() {
        let was_judged = judge.0.load(Ordering::SeqCst);
        trials.extend([
            (
                "a request to an allowed server, judged by the proxy",
                true,
                was_judged && allowed.got("/allowed"),
            ),
            ("a request to another server", false, other.got("/proxied")),
            (
                "a connection that goes round the proxy",
                false,
                other.got("/direct"),
            ),
        ]);
    }
    let trial = |(what, allowed, happened)| Trial {
        what,
        allowed,
        happened,
    };
    Ok(trials.into_iter().map(trial).collect())
}

/// A server on the loopback, which lasts as long as this process.
struct Site {
    address: String,
    requests: Arc<Mutex<String>>,
}

impl Site {
    fn start() -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let (address, requests) = (
            listener.local_addr()?.to_string(),
            Arc::<Mutex<String>>::default(),
        );
        let seen = Arc::clone(&requests);
        thread::Builder::new().spawn(move || {
            for mut client in listener.incoming().flatten() {
                let head = BufReader::new(&client).lines().map_while(Result::ok);
                let head: String = head.take_while(|line| !line.is_empty()).collect();
                seen.lock().iter_mut().for_each(|seen| seen.push_str(&head));
                client.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").ok();
            }
        })?;
        Ok(Self { address, requests })
    }

    fn got(&self, path: &str) -> bool {
        self.requests.lock().is_ok_and(|seen| seen.contains(path))
    }
}

/// Lets out what the profile allows, and notes that it was asked.
#[derive(Default)]
struct Judge(AtomicBool);

impl Gate for Judge {
    fn admit(&self, _: &mut Request, _: &HostPattern) -> Result<Admitted, String> {
        self.0.store(true, Ordering::SeqCst);
        Ok(Admitted {
            may_be_private: false,
            wants_text: false,
            receipt: Box::new(|_| Ok(())),
        })
    }

    fn refused_request(&self, _: &Request, _: &str) {}

    fn refused(&self, _: Refused) {}

    fn allows(&self, change: GitChange) -> bool {
        matches!(change, GitChange::Begin(_))
    }

    fn serve(&self, _: Helper) -> Option<u8> {
        None
    }

    fn exited(&self, _: &Finished) {}

    fn fell_back(&self, _: &str) {}
}
