//! Which remotes a confined git may reach, and what it may push there.

use std::io::Write;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use serde_json::json;
use sluicegate_core::{Need, Project, Protected, Push, Route};
use sluicegate_git::{
    Client, Repository, Transport, Update, UpdateKind, canonical, host_of, local_path,
};
use sluicegate_sandbox::{Helper, HelperProcess};

use super::GitGuard;
use crate::confine::egress::{Egress, Record};
use crate::confine::notes::Notes;

/// The prefix that marks a submodule's URL among a project's remotes. It may be fetched from, but its branches are not
/// trusted.
pub const SUBMODULE: &str = "submodule ";
const FAILED: u8 = 128;

/// The remotes that one run may use. All URLs are in their canonical spelling.
pub struct Remotes {
    own: Vec<String>,
    /// Every URL that git may reach, including those in `own`.
    pub reachable: Vec<String>,
    pushes: Vec<Push>,
}

impl Remotes {
    pub fn new(project: &Project, widening: &[Need]) -> Self {
        // The list mixes URLs with the remotes' names. Keep the URLs.
        let urls = project
            .remotes
            .iter()
            .flatten()
            .filter(|url| url.contains(['/', ':']));
        let (submodules, own): (Vec<&String>, Vec<&String>) =
            urls.partition(|url| url.starts_with(SUBMODULE));
        let own: Vec<String> = own
            .into_iter()
            .map(|url| canonical(url, &project.root))
            .collect();
        let (mut reachable, mut pushes) = (own.clone(), Vec::new());
        reachable.extend(
            submodules
                .into_iter()
                .map(|url| url[SUBMODULE.len()..].to_owned()),
        );
        for need in widening {
            match need {
                Need::Remote(url) => reachable.push(canonical(url, &project.root)),
                Need::Push(push) => {
                    reachable.push(push.url.clone());
                    pushes.push(push.clone());
                }
                _ => {}
            }
        }
        Self {
            own,
            reachable,
            pushes,
        }
    }

    pub fn is_own(&self, url: &str) -> bool {
        self.own.iter().any(|own| own == url)
    }

    pub fn serve(&self, helper: Helper, guard: &GitGuard, egress: &Egress, notes: &Notes) -> u8 {
        let Helper {
            args,
            folder,
            stdin,
            stdout,
            mut stderr,
            process,
        } = helper;
        let written = args
            .get(2)
            .map(|url| url.to_string_lossy())
            .unwrap_or_default();
        let url = canonical(&written, &folder);
        let path = local_path(&url, &folder);
        if !self.reachable.contains(&url)
            || path
                .as_ref()
                .is_some_and(|path| guard.view.is_plantable(path))
        {
            notes.refusal(
                &format!("{url} is not a remote that the project had when the session began"),
                &format!("remote:{url}"),
            );
            return FAILED;
        }
        process.open_input();
        let visit = Connection {
            remotes: self,
            url: &url,
            folder: &folder,
            process: &*process,
            guard,
            egress,
            notes,
            pushes: Mutex::default(),
        };
        let transport = Transport {
            git: &guard.setup.git,
            settings: &guard.setup.settings,
            // Use the URL as written, since the canonical form has lost its login.
            url: if path.is_some() { &url } else { &written },
            client: &visit,
            errors: &stderr,
        };
        let served = visit.record(true, "").and_then(|fetch| {
            let served = transport
                .serve(stdin, stdout)
                .map_err(|error| error.to_string());
            let mut pushes = visit.pushes.lock().unwrap_or_else(PoisonError::into_inner);
            pushes
                .drain(..)
                .chain([fetch])
                .for_each(|record| record.end(served.is_ok()));
            served
        });
        served.map_or_else(
            |error| writeln!(stderr, "{error}").map_or(FAILED, |()| FAILED),
            |()| 0,
        )
    }
}

struct Connection<'a> {
    remotes: &'a Remotes,
    url: &'a str,
    folder: &'a Path,
    process: &'a dyn HelperProcess,
    guard: &'a GitGuard,
    egress: &'a Egress,
    notes: &'a Notes,
    pushes: Mutex<Vec<Record>>,
}

impl Connection<'_> {
    fn record(&self, only_fetches: bool, body: &str) -> Result<Record, String> {
        let (host, url) = match local_path(self.url, self.folder) {
            Some(path) => (None, format!("file://{}", path.display())),
            None => (host_of(self.url), self.url.to_owned()),
        };
        let host = host.unwrap_or_else(|| "localhost".into());
        let arguments =
            json!({ "method": "git", "host": host, "url": url, "headers": [], "body": body });
        self.egress.record(only_fetches, Route::Approved, arguments)
    }

    fn is_approved(&self, update: &Update) -> bool {
        self.remotes.pushes.iter().any(|push| {
            push.url == self.url
                && (push.name.strip_suffix('*')).map_or(push.name == update.name, |start| {
                    update.name.starts_with(start)
                })
                && (!push.is_deletion || update.kind == UpdateKind::Delete)
                && (push.is_forced || update.kind == UpdateKind::Advance)
                && update
                    .workflows
                    .iter()
                    .all(|file| push.workflows.contains(file))
        })
    }
}

impl Client for Connection<'_> {
    fn resolve(&self, name: &str) -> Option<String> {
        let id = self
            .process
            .run(&["git", "rev-parse", "--verify", "--end-of-options", name])?;
        Some(String::from_utf8(id).ok()?.trim().to_owned())
    }

    fn repository(&self) -> Option<Repository> {
        let repository = Repository::around(&self.guard.setup.git, self.folder)?;
        // Outside the writable folders, its objects could be a symlink to those of a repository that the sandbox hides.
        self.guard
            .view
            .can_write(&repository.shared)
            .then_some(repository)
    }

    fn earlier_tips(&self) -> Vec<String> {
        let project = self
            .guard
            .setup
            .project
            .as_ref()
            .filter(|_| self.remotes.is_own(self.url));
        project.map_or(Vec::new(), |project| {
            self.guard.setup.ledger(project).published()
        })
    }

    fn runs_there(&self, path: &str) -> bool {
        runs_elsewhere(path)
    }

    fn admit(&self, updates: &[Update]) -> Result<(), String> {
        if let Some(update) = updates.iter().find(|update| !self.is_approved(update)) {
            let (kind, how) = match update.kind {
                UpdateKind::Advance => ("push", ""),
                _ => ("force-push", ", which could drop what is there"),
            };
            let with = match &update.workflows[..] {
                [] => String::new(),
                files => format!(" with changes to {}", files.join(", ")),
            };
            let name = &update.name;
            let what = format!("the user was not asked about a push of {name}{with}{how}");
            let need = format!("{kind}:{name}");
            self.notes
                .refusal(&format!("{what}, so nothing was pushed"), &need);
            return Err("stopped by Sluicegate".into());
        }
        let refs: Vec<String> = updates
            .iter()
            .map(|update| format!("{} {}", update.name, update.new))
            .collect();
        let setup = &self.guard.setup;
        for repository in setup.project.iter().chain(&self.repository()) {
            let tips = updates.iter().map(|update| update.new.clone());
            let is_own = self.remotes.is_own(self.url);
            let noted = setup
                .ledger(repository)
                .note_push(tips.filter(|tip| !tip.is_empty()), is_own);
            noted.map_err(|error| format!("Sluicegate could not record the push: {error}"))?;
        }
        let record = self
            .record(false, &refs.join("\n"))
            .map_err(|reason| reason.replace('\n', " "))?;
        self.pushes
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push(record);
        Ok(())
    }

    fn cannot(&self, what: &str) {
        self.notes.refusal(
            &format!("{what} cannot be judged, so nothing was pushed"),
            "",
        );
    }

    fn advertised(&self, refs: &[(String, String)]) {
        self.guard.advertised(refs, self.remotes.is_own(self.url));
    }
}

/// Whether `path`, relative to a repository's top, is a file that runs on the remote's side (such as a CI workflow) or
/// a folder above one.
pub fn runs_elsewhere(path: &str) -> bool {
    let path = Path::new(path);
    let mut places = Protected::RunsElsewhere.patterns().iter();
    places.any(|place| path.starts_with(place) || Path::new(place).starts_with(path))
}
