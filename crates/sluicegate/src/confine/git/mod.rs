//! Decides git's changes to protected files: it may give them only content that a trusted branch holds.

mod remotes;
mod settings;
mod setup;
mod signing;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use sluicegate_core::{Need, Protected, protection};
use sluicegate_git::{ActiveRun, History, Ledger, Objects, Repository, Version, on_disk};
use sluicegate_sandbox::{GitChange, Refused, View, is_open_for_writing};

pub use self::remotes::{Remotes, SUBMODULE, runs_elsewhere};
pub use self::setup::GitSetup;
use super::notes::undone;

pub struct GitGuard {
    pub setup: GitSetup,
    pub view: Arc<View>,
    widening: Vec<Need>,
    /// The remotes that this run may name in a new repository, in their canonical spelling.
    remotes: Vec<String>,
    /// The other writable folders, whose own repositories count like the project's.
    folders: Vec<PathBuf>,
    /// Whether a protected file is judged before it reaches the disk. If not, being there says nothing for it.
    is_disk_guarded: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    visits: Vec<(Ledger, ActiveRun)>,
    /// The tips that any remote has advertised.
    fetched: Vec<String>,
    /// A cache by git folder and path. Git writes a long file in pieces, and each piece is checked.
    histories: HashMap<(PathBuf, String), Allowed>,
    /// For each refused path: what to tell the model, and the need that it would have to declare.
    reasons: HashMap<PathBuf, (String, String)>,
}

struct Allowed {
    objects: Objects,
    history: History,
    approved: Vec<Version>,
    unapproved: Vec<Version>,
}

impl GitGuard {
    pub fn new(
        setup: GitSetup,
        view: Arc<View>,
        widening: Vec<Need>,
        remotes: Vec<String>,
        folders: Vec<PathBuf>,
        is_disk_guarded: bool,
    ) -> Self {
        Self {
            setup,
            view,
            widening,
            remotes,
            folders,
            is_disk_guarded,
            state: Mutex::default(),
        }
    }

    pub fn allows(&self, change: GitChange) -> bool {
        match change {
            GitChange::Begin(folder) => {
                let ledger = self.setup.ledger(&Repository::at(&self.setup.git, &folder));
                ledger
                    .begin()
                    .map(|visit| self.state().visits.push((ledger, visit)))
                    .is_ok()
            }
            GitChange::Remove(path) => {
                let place = path.parent().zip(path.file_name());
                let versions = place.map_or(Vec::new(), |(folder, name)| on_disk(folder, name));
                self.may_remove(&path, versions) == Some(true)
            }
            GitChange::Removed(path, content) => {
                self.may_remove(&path, Version::all_of(&content, false)) == Some(true)
            }
            GitChange::Defer(path) => {
                self.is_opened(&path) && self.locate(&path).is_some_and(|(_, name)| can_wait(&name))
            }
            GitChange::Write {
                path,
                content,
                is_link,
                is_new,
            } => {
                let is_cloned = self.is_clone(&path) && !path.iter().any(|name| name == ".git");
                let is_allowed = is_new
                    && (is_cloned || !is_link && self.is_from_template(&path, &content))
                    || self.may_write(&path, &Version::all_of(&content, is_link)) == Some(true);
                if is_new
                    && !is_allowed
                    && let Some((repository, _)) = self.locate(&path)
                {
                    let what = format!("{}, which runs code or instructs agents", path.display());
                    let need = format!("clone:{}", repository.top.display());
                    self.state().reasons.insert(path, (what, need));
                }
                is_allowed
            }
            GitChange::Configure {
                path,
                before,
                after,
            } => self.may_configure(&path, &before, &after),
        }
    }

    /// Ends the run in each ledger that it began in. Call it once the run's last process has gone.
    pub fn end(&self) {
        let state = &mut *self.state();
        for (ledger, visit) in state.visits.drain(..) {
            let is_projects = self.setup.is_projects(&ledger.repository);
            let top = if is_projects {
                &self.setup.workspace
            } else {
                &ledger.repository.top
            };
            let is_protected = |name: &str| {
                protection(Path::new(name)).is_some() || self.view.protects(&top.join(name))
            };
            // If this fails, the next changes to refs count as the sandbox's, which only leads to more questions.
            ledger
                .end(
                    visit,
                    &state.fetched,
                    top,
                    &is_protected,
                    is_open_for_writing,
                    self.is_disk_guarded,
                )
                .ok();
        }
    }

    /// Records the refs that a remote advertises. Only the branches and tags of the project's own remotes are trusted.
    pub fn advertised(&self, refs: &[(String, String)], is_own: bool) {
        let is_branch = |name: &str| {
            name == "HEAD" || name.starts_with("refs/heads/") || name.starts_with("refs/tags/")
        };
        let tips: Vec<String> = refs
            .iter()
            .filter(|(name, _)| is_branch(name))
            .map(|(_, id)| id.clone())
            .collect();
        if let Some(project) = self.setup.project.as_ref().filter(|_| is_own) {
            self.setup.ledger(project).trust(&tips).ok();
        }
        let mut state = self.state();
        state.histories.clear();
        state.fetched.extend(refs.iter().map(|(_, id)| id.clone()));
    }

    /// A fuller explanation of a refusal than its path, if there is one, and the need that would lift it.
    pub fn explain(&self, refused: &Refused) -> Option<(String, String)> {
        let (Refused::Undone { path, .. }
        | Refused::Protected(path)
        | Refused::SetAside {
            path,
            kept: Some(_),
        }) = refused
        else {
            return None;
        };
        let (what, need) = self.state().reasons.remove(path)?;
        Some(match refused {
            Refused::Undone { is_whole, .. } => (undone(&what, *is_whole), need),
            // Those that a yes to the file would cover share one note.
            Refused::SetAside { .. } if need.starts_with("file:") => return None,
            Refused::SetAside {
                kept: Some(kept), ..
            } => {
                let kept = kept.display();
                (
                    format!("the command changed {what}, so that file was moved to {kept}"),
                    need,
                )
            }
            _ => (format!("the command would have changed {what}"), need),
        })
    }

    /// `versions` are those of what the user had at `path`.
    fn may_remove(&self, path: &Path, versions: Vec<Version>) -> Option<bool> {
        let (repository, name) = self.locate(path)?;
        let is_tracked = self.with_allowed(&repository, &name, |allowed| {
            !allowed.approved.is_empty() || allowed.history.has(&mut allowed.objects, |_| true)
        })?;
        if !is_tracked {
            // Ask for the whole repository, since there are usually more such files, such as an installer's hooks.
            let what = format!("{}, which is protected and is in no commit", path.display());
            let is_one = self.view.is_sealed(path);
            let need = format!(
                "file:{}",
                if is_one { path } else { &repository.top }.display()
            );
            self.state().reasons.insert(path.to_owned(), (what, need));
        } else if repository.top == self.setup.workspace
            && !self.may_change(&repository, &name, path)
        {
            return Some(false);
        }
        // The file's current content was approved, so git may restore it later, as after a stash.
        if is_tracked && self.has_own_ledger(&repository) {
            self.setup.ledger(&repository).keep(&name, &versions).ok()?;
            self.with_allowed(&repository, &name, |allowed| {
                allowed.approved.extend(versions)
            });
        }
        Some(is_tracked)
    }

    fn may_write(&self, path: &Path, versions: &[Version]) -> Option<bool> {
        let (repository, name) = self.locate(path)?;
        let is_wanted = |version: &Version| versions.contains(version);
        let is_copy = repository.top != self.setup.workspace
            && on_disk(&self.setup.workspace, &name).iter().any(is_wanted);
        if is_copy && self.is_disk_guarded {
            return Some(true);
        }
        let is_trusted = self.with_allowed(&repository, &name, |allowed| {
            allowed.approved.iter().any(is_wanted)
                || !allowed.unapproved.iter().any(is_wanted)
                    && allowed.history.has(&mut allowed.objects, is_wanted)
        })?;
        if !is_trusted {
            let what = format!(
                "{} to something that none of the user's branches holds",
                path.display()
            );
            self.state()
                .reasons
                .insert(path.to_owned(), (what, format!("file:{}", path.display())));
        }
        Some(is_trusted && (is_copy || self.may_change(&repository, &name, path)))
    }

    /// A file that runs code on this machine changes only with approval, even to content that a trusted branch holds.
    fn may_change(&self, repository: &Repository, name: &str, path: &Path) -> bool {
        let is_allowed =
            GitSetup::kind(&repository.top, name) != Protected::Runs || self.is_opened(path);
        if !is_allowed {
            let what = format!("{}, which runs code on this machine", path.display());
            self.state().reasons.insert(
                path.to_owned(),
                (what, format!("checkout:{}", repository.top.display())),
            );
        }
        is_allowed
    }

    fn is_opened(&self, path: &Path) -> bool {
        self.widening
            .iter()
            .any(|need| matches!(need, Need::Checkout(top) if path.starts_with(top)))
    }

    fn is_clone(&self, path: &Path) -> bool {
        (self.widening.iter()).any(|need| matches!(need, Need::Clone(top) if path.starts_with(top)))
    }

    fn is_from_template(&self, path: &Path, content: &[u8]) -> bool {
        let settings = &self.setup.settings;
        let hook = path.file_name().filter(|_| {
            path.parent()
                .is_some_and(|folder| folder.ends_with("hooks"))
        });
        let template = settings
            .get("init.templatedir")
            .zip(hook)
            .map(|(folder, hook)| settings.locate(folder).join("hooks").join(hook));
        template.is_some_and(|template| std::fs::read(template).is_ok_and(|own| own == content))
    }

    fn locate(&self, path: &Path) -> Option<(Repository, String)> {
        let repository = Repository::around(&self.setup.git, path.parent()?)?;
        let name = path
            .strip_prefix(&repository.top)
            .ok()?
            .to_str()?
            .to_owned();
        (!path.starts_with(&repository.shared) && self.view.can_write(&repository.shared))
            .then_some((repository, name))
    }

    /// Whether `repository` is the project's or a granted folder's. Any other could have been built elsewhere and moved
    /// into place, so its refs are not trusted.
    fn has_own_ledger(&self, repository: &Repository) -> bool {
        self.setup.is_projects(repository)
            || self
                .folders
                .iter()
                .any(|folder| repository.shared == folder.join(".git"))
    }

    fn with_allowed<T>(
        &self,
        repository: &Repository,
        name: &str,
        ask: impl FnOnce(&mut Allowed) -> T,
    ) -> Option<T> {
        let key = (repository.shared.clone(), name.to_owned());
        let known = self.state().histories.remove(&key);
        let mut allowed = known.or_else(|| self.allowed(repository, name))?;
        let answer = ask(&mut allowed);
        self.state().histories.insert(key, allowed);
        Some(answer)
    }

    fn allowed(&self, repository: &Repository, name: &str) -> Option<Allowed> {
        let project = self.setup.project.as_ref();
        let is_submodule = project.is_some_and(|project| {
            repository.shared.starts_with(&project.shared) && repository.shared != project.shared
        });
        if is_submodule {
            // A submodule may be at any commit that a trusted commit of its superproject names.
            let (outer, place) = self.locate(&repository.top)?;
            let Allowed {
                mut objects,
                history,
                unapproved,
                ..
            } = self.allowed(&outer, &place)?;
            let commits: Vec<String> = history
                .all(&mut objects)
                .filter(|it| !unapproved.contains(it))
                .map(|it| it.id)
                .collect();
            let objects = Objects::open(repository).ok()?;
            return Some(Allowed {
                objects,
                history: History::new(name, commits),
                approved: Vec::new(),
                unapproved: Vec::new(),
            });
        }
        let owner = if self.has_own_ledger(repository) {
            repository
        } else {
            project?
        };
        let (history, approved, unapproved) = self.setup.ledger(owner).versions(name).ok()?;
        Some(Allowed {
            objects: Objects::open(owner).ok()?,
            history,
            approved,
            unapproved,
        })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Whether a protected file may be judged when its command ends: nothing on this machine runs it, or a folder above it.
pub fn can_wait(name: &str) -> bool {
    let (name, runs) = (Path::new(name), Some(Protected::Runs));
    let mut folders = name.ancestors().skip(1);
    protection(name).is_some_and(|kind| kind != Protected::Runs)
        && folders.all(|folder| protection(&folder.join("file")) != runs)
}
