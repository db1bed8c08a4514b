//! What git may do to protected files: give them what a trusted branch holds, and change harmless settings.

use std::collections::HashMap;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use sluicegate_core::{Need, Protected, protection};
use sluicegate_git::{
    Git, History, Ledger, Objects, Repository, Setting, Settings, Version, Visit, canonical,
    changed_keys, is_harmless, local_path, on_disk,
};
use sluicegate_sandbox::{GitChange, Helper, Refused, View, is_open_for_writing};
use wildmatch::WildMatch;

use super::notes::undone;

const LARGEST_SIGNED: u64 = 16 << 20;

/// The user's git, and the workspace as it sees it.
pub struct GitSetup {
    pub git: Git,
    pub workspace: PathBuf,
    pub project: Option<Repository>,
    pub settings: Settings,
    pub ledgers: PathBuf,
}

pub struct GitGuard {
    pub setup: GitSetup,
    pub view: Arc<View>,
    widening: Vec<Need>,
    /// The remotes that this run may name in a new repository, in their canonical spelling.
    remotes: Vec<String>,
    /// The other writable folders, whose own repositories count like the project's.
    folders: Vec<PathBuf>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    visits: Vec<(Ledger, Visit)>,
    /// The tips that any remote has advertised.
    fetched: Vec<String>,
    /// By git folder and path. Git writes a long file in pieces, and each is asked about.
    histories: HashMap<(PathBuf, String), Allowed>,
    /// For a path that was refused, what the model is told and what it would have to name.
    reasons: HashMap<PathBuf, (String, String)>,
}

struct Allowed {
    objects: Objects,
    history: History,
    approved: Vec<Version>,
    unapproved: Vec<Version>,
}

impl GitSetup {
    /// `None` if there is no git that a command cannot have planted.
    pub fn find(view: &View, workspace: &Path, home: &Path, state: &Path) -> Option<Self> {
        let git = Git {
            program: view.trusted_program("git")?,
            search_path: super::trusted_path(view),
        };
        let project = Repository::around(&git, workspace);
        Some(Self {
            settings: Settings::read(&git, project.as_ref(), home),
            workspace: workspace.to_owned(),
            ledgers: state.join("repositories"),
            project,
            git,
        })
    }

    pub fn ledger(&self, repository: &Repository) -> Ledger {
        Ledger::new(&self.ledgers, repository.clone())
    }

    pub fn is_projects(&self, repository: &Repository) -> bool {
        self.project
            .as_ref()
            .is_some_and(|project| project.shared == repository.shared)
    }

    /// How a file of the worktree at `top` is protected. What only a link or a setting protects runs, unless an
    /// instruction file links to it.
    pub fn kind(top: &Path, name: &str) -> Protected {
        let is_linked = |link: &&str| {
            top.join(link)
                .canonicalize()
                .is_ok_and(|real| top.join(name).starts_with(real))
                || std::fs::read_link(top.join(link)).is_ok_and(|target| target == Path::new(name))
        };
        let linked = || {
            Protected::Instructs
                .patterns()
                .iter()
                .any(is_linked)
                .then_some(Protected::Instructs)
        };
        protection(Path::new(name))
            .or_else(linked)
            .unwrap_or(Protected::Runs)
    }
}

impl GitGuard {
    pub fn new(
        setup: GitSetup,
        view: Arc<View>,
        widening: Vec<Need>,
        remotes: Vec<String>,
        folders: Vec<PathBuf>,
    ) -> Self {
        Self {
            setup,
            view,
            widening,
            remotes,
            folders,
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
            GitChange::Remove(path) => self.may_remove(&path).unwrap_or(false),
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

    /// Comes when the run's last process has gone.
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
            // A visit that is not ended counts whatever changes next as the sandbox's, which only asks more.
            ledger
                .end(
                    visit,
                    &state.fetched,
                    top,
                    &is_protected,
                    is_open_for_writing,
                )
                .ok();
        }
    }

    /// Hears what a remote advertises. Only the branches and tags of the project's own are trusted.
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

    /// What more can be said of a refusal than its path.
    pub fn explain(&self, refused: &Refused) -> Option<(String, String)> {
        let (Refused::Undone { path, .. } | Refused::Protected(path)) = refused else {
            return None;
        };
        let (what, need) = self.state().reasons.remove(path)?;
        Some(match refused {
            Refused::Undone { is_whole, .. } => (undone(&what, *is_whole), need),
            _ => (format!("the command would have changed {what}"), need),
        })
    }

    pub fn signer(&self) -> Option<&'static str> {
        self.setup.settings.signer()
    }

    /// `None` for anything but git's own request for a signature, which then runs inside.
    pub fn sign(&self, mut helper: Helper) -> Option<u8> {
        let args: Vec<&str> = helper
            .args
            .iter()
            .map(|word| word.to_str())
            .collect::<Option<_>>()?;
        let sign = |object: &[u8]| self.setup.settings.sign(&self.setup.git, object);
        let signed = match args[1..] {
            ["-Y", "sign", "-n", "git", .., file] => {
                sign(&helper.process.run(&["cat", "--", file])?).map(|signature| {
                    let script = r#"printf %s "$1" > "$2.sig""#;
                    helper.process.run(&[
                        "sh",
                        "-c",
                        script,
                        "sh",
                        &String::from_utf8_lossy(&signature),
                        file,
                    ]);
                })
            }
            ["--status-fd=2", "-bsau", _] => {
                let mut object = Vec::new();
                (&mut helper.stdin)
                    .take(LARGEST_SIGNED)
                    .read_to_end(&mut object)
                    .ok()?;
                let written =
                    sign(&object).and_then(|signature| helper.stdout.write_all(&signature));
                written.and_then(|()| helper.stderr.write_all(b"\n[GNUPG:] SIG_CREATED \n"))
            }
            _ => return None,
        };
        Some(
            signed
                .map_err(|error| writeln!(helper.stderr, "sluicegate: {error}"))
                .is_err()
                .into(),
        )
    }

    fn may_remove(&self, path: &Path) -> Option<bool> {
        let (repository, name) = self.locate(path)?;
        if repository.top == self.setup.workspace && !self.may_change(&repository, &name, path) {
            return Some(false);
        }
        let is_tracked = self.with_allowed(&repository, &name, |allowed| {
            !allowed.approved.is_empty() || allowed.history.has(&mut allowed.objects, |_| true)
        })?;
        // What stands there now was approved, and may come back, as after a stash.
        if is_tracked && self.has_own_ledger(&repository) {
            self.setup
                .ledger(&repository)
                .keep(&repository.top, &name)
                .ok()?;
            self.with_allowed(&repository, &name, |allowed| {
                allowed.approved.extend(on_disk(path))
            });
        }
        Some(is_tracked)
    }

    fn may_write(&self, path: &Path, versions: &[Version]) -> Option<bool> {
        let (repository, name) = self.locate(path)?;
        let is_wanted = |version: &Version| versions.contains(version);
        if repository.top != self.setup.workspace
            && on_disk(&self.setup.workspace.join(&name))
                .iter()
                .any(is_wanted)
        {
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
        Some(is_trusted && self.may_change(&repository, &name, path))
    }

    /// What runs on this machine changes only after a yes, even to what a branch holds.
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

    /// Any other could have been built elsewhere and moved into place.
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
            // It may be at any commit that a trusted commit around it names.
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

    fn may_configure(&self, path: &Path, before: &[u8], after: &[u8]) -> bool {
        let (Ok(changes), Some(folder)) =
            (changed_keys(&self.setup.git, before, after), path.parent())
        else {
            return false;
        };
        // The next session takes the project's remotes for the user's own.
        let is_projects = folder == self.setup.workspace.join(".git")
            || self
                .folders
                .iter()
                .any(|other| folder == other.join(".git") && !self.is_clone(other))
            || self.setup.project.as_ref().is_some_and(|it| {
                folder == it.shared
                    || folder.starts_with(it.shared.join("worktrees"))
                        && !folder.iter().any(|name| name == "modules")
            });
        let may_name = |url: &str| {
            self.remotes.contains(&canonical(url, folder)) || local_path(url, folder).is_some()
        };
        let is_allowed = |setting: &Setting, is_added: bool| {
            match setting.pattern().as_str() {
            _ if is_harmless(setting) || self.is_approved(setting, is_added) => true,
            "remote.*.url" => !is_projects && (!is_added || may_name(setting.text())),
            "remote.*.mirror" | "remote.*.fetch" => !is_projects,
            "branch.*.merge" => !is_added || !is_projects,
            // The user's own next push would go there.
            "branch.*.remote" if is_projects && is_added => self.widening.iter().any(|need| {
                matches!(need, Need::Push(push) if push.url == canonical(setting.text(), folder))
            }),
            "submodule.*.url" | "branch.*.remote" => {
                !is_added
                    || local_path(setting.text(), folder).is_some_and(|it| self.view.can_read(&it))
                    || self.remotes.contains(&canonical(setting.text(), folder))
                    || !is_projects && may_name(setting.text())
            }
            "core.worktree" => {
                !is_projects
                    && (!is_added || is_submodules_place(folder, setting.text(), &self.view))
            }
            _ => false,
        }
        };
        let refused = changes.iter().find_map(|[old, new]| {
            let mut settings = old
                .iter()
                .map(|it| (it, false))
                .chain(new.iter().map(|it| (it, true)));
            settings.find(|(setting, is_added)| !is_allowed(setting, *is_added))
        });
        if let Some((setting, _)) = refused {
            let what = format!(
                "its setting `{}`, which can run code or send it elsewhere",
                setting.key
            );
            self.state().reasons.insert(
                path.to_owned(),
                (what, format!("git-setting:{}", setting.key)),
            );
        }
        refused.is_none()
    }

    fn is_approved(&self, setting: &Setting, is_added: bool) -> bool {
        self.widening.iter().any(|need| match need {
            Need::GitSetting { key, value } => {
                WildMatch::new_case_insensitive(key).matches(&setting.key)
                    && value
                        .as_ref()
                        .is_none_or(|value| !is_added || value == setting.text())
            }
            _ => false,
        })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The user's git would write a submodule's files wherever this leads.
fn is_submodules_place(folder: &Path, worktree: &str, view: &View) -> bool {
    let mut steps = Path::new(worktree).iter().skip_while(|step| *step == "..");
    let place = folder.join(worktree).canonicalize();
    steps.all(|step| step != "..")
        && place.is_ok_and(|place| {
            view.can_write(&place)
                && !view.protects(&place.join("file"))
                && place.join(".git").is_file()
        })
}
