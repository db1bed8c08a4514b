//! The back end that has `@anthropic-ai/sandbox-runtime` confine a command.
//!
//! The runtime takes fixed lists of paths, and lets out one thing: TCP to a port of the caller's. So a supervisor
//! inside gets its plan through that port, as helpers get their answers and requests reach the proxy. Nothing that the
//! supervisor says is trusted, since the command can end it or speak in its place.

mod files;
mod helper;
mod install;
mod known;
mod launch;
mod link;
mod others;
mod protected;
mod server;
mod set_aside;
mod settings;
mod stand_ins;
mod strays;
mod supervisor;

use std::env::ArgsOs;
use std::ffi::OsString;
use std::io::{self, Read};
use std::iter::Skip;
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use self::install::Install;
use self::launch::{Folders, Process};
use self::link::{Link, Plan, Report};
use self::others::Turn;
use self::protected::{Defers, Survey};
use self::server::{Event, Server};
use self::stand_ins::StandIns;
use crate::environment::{Environment, WaysOut};
use crate::layout::lent::Placeholders;
use crate::layout::{Access, Layout};
use crate::proxy::Proxy;
use crate::{Backend, Error, Finished, Gate, GitChange, Limit, Profile, Refused, detach};

/// On Linux a command has a loopback of its own. On macOS it has the machine's, and only the ports that are listed.
const HAS_OWN_LOOPBACK: bool = cfg!(target_os = "linux");
const LONGEST_START: Duration = Duration::from_secs(60);
/// How long the runtime has to clear up, once its command is to end.
const GRACE: Duration = Duration::from_secs(3);
const KILLED: u8 = 128 + 9;

/// Plays the part that `flag` names, if it is one of this back end's.
pub fn play(flag: &str, args: Skip<ArgsOs>) -> Option<io::Result<u8>> {
    match flag {
        supervisor::FLAG => Some(supervisor::main().map(|()| 0)),
        helper::FLAG => Some(helper::main(args.collect())),
        _ => None,
    }
}

/// With an empty `command`, sets everything up and runs nothing.
pub fn run(
    profile: &Profile,
    command: &[OsString],
    gate: Option<&Arc<dyn Gate>>,
) -> Result<Finished, Error> {
    refuse_unenforceable(profile)?;
    let _placeholders = Placeholders::make(&profile.lent)?;
    let mut layout = Layout::new(profile, Backend::Runtime, command.first())?;
    let install = Install::find(&layout)?;
    let folders = Folders::make(&layout)?;
    layout.own = folders.run.join("own");
    layout.rules.insert(folders.run.clone(), Access::Read);
    layout.git_settings = folders.git_settings.clone();
    layout
        .rules
        .insert(folders.git_settings.clone(), Access::Scratch);
    let _stand_ins = StandIns::make(&layout);

    let defers = |path: &Path| gate.is_some_and(|it| it.allows(GitChange::Defer(path.to_owned())));
    let take_turn = || {
        let folder = profile.runs.as_deref().filter(|_| gate.is_some());
        folder.map(Turn::take).transpose()
    };
    let others = |turn: &Option<Turn>| turn.as_ref().map_or(Ok(Vec::new()), Turn::others);
    let turn = take_turn()?;
    let running = others(&turn)?;
    for other in &running {
        other.share_pins(&mut layout);
    }
    let doubts = |path: &Path| running.iter().any(|other| other.answers_for(path));
    let mut before = Survey::before(&layout, &defers, &doubts)?;
    for other in &running {
        other.correct(&mut before, &layout);
    }
    // Any command may change any repository, unseen. A run that finds this one's record must not think itself the last.
    for folder in &before.git_folders {
        if gate.is_some_and(|gate| !gate.allows(GitChange::Begin(folder.clone()))) {
            return Err(Error::Failed(format!(
                "cannot record the branches of {}",
                folder.display()
            )));
        }
    }
    let record = turn.map(|turn| turn.record(&layout, &before)).transpose()?;

    let launch = Launch {
        profile,
        layout: &layout,
        install: &install,
        folders: &folders,
        gate,
    };
    let ending = launch.run(command, &before, &defers);
    // Even a run that did not start is judged, since another may have left something to it.
    let Some(gate) = gate else { return ending };
    let turn = take_turn().ok().flatten();
    drop(record);
    let others = others(&turn).unwrap_or_default();
    let is_clean = set_aside::judge_changes(&layout, &before, &others, &**gate);
    let mut finished = ending?;
    if !is_clean? {
        finished.code = finished.code.max(1);
    }
    Ok(finished)
}

struct Launch<'a> {
    profile: &'a Profile,
    layout: &'a Layout,
    install: &'a Install,
    folders: &'a Folders,
    gate: Option<&'a Arc<dyn Gate>>,
}

impl Launch<'_> {
    /// Returns when the command's processes are gone.
    fn run(
        self,
        command: &[OsString],
        before: &Survey,
        defers: Defers<'_>,
    ) -> Result<Finished, Error> {
        let Self {
            profile,
            layout,
            install,
            folders,
            gate,
        } = self;
        let proxy = (gate.filter(|_| !profile.network.is_closed()))
            .map(|gate| Proxy::new(&profile.network, layout, Arc::clone(gate)))
            .transpose()?;

        let (sender, events) = mpsc::channel();
        let server = Server::start(
            profile,
            layout,
            gate.cloned(),
            proxy.clone(),
            sender.clone(),
        )?;
        let settings = settings::of(
            layout,
            before,
            defers,
            install,
            server.port,
            &profile.network.open_ports,
        )?;
        let process = Process::start(
            install,
            folders,
            &settings,
            &server.password,
            command.is_empty(),
            sender.clone(),
        )?;
        if let Some(mut caller) = detach::caller()? {
            thread::Builder::new().spawn(move || {
                caller.read_exact(&mut [0]).ok();
                sender.send(Event::Cancelled)
            })?;
        }
        let Ok(Event::Started(link, port)) = events.recv_timeout(LONGEST_START) else {
            return Err(process.never_started());
        };

        let ways_out = WaysOut {
            proxy: format!(
                "http://{}:{}@127.0.0.1:{port}",
                server::USER,
                server.password
            ),
            has_loopback: HAS_OWN_LOOPBACK,
            helper: (
                vec![format!("{}={port}:{}", helper::WAY_OUT, server.password)],
                helper::FLAG,
            ),
        };
        let mut environment = Environment::new(profile, layout, proxy.as_deref(), &ways_out)?;
        environment.straighten_path()?;
        environment.split_own(layout).write_home_files(layout)?;
        let mut ports: Vec<u16> = proxy
            .iter()
            .flat_map(|proxy| proxy.loopback_ports())
            .collect();
        ports.extend(&profile.network.open_ports);
        let plan = Plan {
            command: command.to_vec(),
            layout: layout.clone(),
            environment,
            ports: if HAS_OWN_LOOPBACK { ports } else { Vec::new() },
        };
        let ending = (link.send(&plan, &[]).map_err(Error::from))
            .and_then(|()| watch(&link, &events, profile, gate));
        drop(process);
        drop(server);
        proxy.iter().for_each(|proxy| proxy.drain());
        ending
    }
}

fn refuse_unenforceable(profile: &Profile) -> Result<(), Error> {
    let limits = profile.limits;
    let asked = [
        ("executables", profile.executables.is_some()),
        ("limits.cpu", limits.cpu.is_some()),
        ("limits.memory", limits.memory.is_some()),
        ("limits.output", limits.output.is_some()),
    ];
    match asked.iter().find(|(_, is_set)| *is_set) {
        Some((key, _)) => Err(Error::Unenforceable(format!(
            "sandbox-runtime cannot enforce `{key}`"
        ))),
        None => Ok(()),
    }
}

/// Waits until the runtime has exited, or has had its time to.
fn watch(
    link: &Link,
    events: &Receiver<Event>,
    profile: &Profile,
    gate: Option<&Arc<dyn Gate>>,
) -> Result<Finished, Error> {
    let killed = |exceeded| {
        Ok(Finished {
            code: KILLED,
            exceeded,
        })
    };
    let mut deadline = (profile.limits.time).and_then(|time| Instant::now().checked_add(time));
    let mut ending = None;
    loop {
        let left = deadline.map_or(Duration::MAX, |it| {
            it.saturating_duration_since(Instant::now())
        });
        // A flood of reports must not put the deadline off.
        let event = if left.is_zero() {
            Err(RecvTimeoutError::Timeout)
        } else {
            events.recv_timeout(left)
        };
        let refused = |refused: Refused| gate.iter().for_each(|gate| gate.refused(refused.clone()));
        let end = match event {
            Ok(Event::Report(Report::Unwritten(path))) => {
                refused(Refused::ReadOnly(path));
                continue;
            }
            Ok(Event::Report(Report::KeptInside(path))) => {
                refused(Refused::KeptInside(path));
                continue;
            }
            Ok(Event::Report(Report::Background)) => {
                refused(Refused::Background);
                continue;
            }
            Ok(Event::Started(..) | Event::Report(Report::Alive)) => continue,
            Ok(Event::Report(Report::Ended(code))) => code.map(|code| Finished {
                code,
                exceeded: None,
            }),
            Ok(Event::Cancelled) => killed(None),
            Err(RecvTimeoutError::Timeout) if ending.is_none() => killed(Some(Limit::Time)),
            Ok(Event::Exited) | Err(_) => {
                return ending
                    .unwrap_or_else(|| Err(Error::Failed("its supervisor was killed".into())));
            }
        };
        if ending.is_none() {
            (ending, deadline) = (Some(end), Some(Instant::now() + GRACE));
            // The supervisor takes any message as the order to end.
            link.send(&(), &[]).ok();
        }
    }
}
