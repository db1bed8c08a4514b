//! Which of a repository's settings git may change.

use super::GitGuard;
use sluicegate_core::Need;
use sluicegate_git::{Setting, canonical, changed_keys, is_harmless, local_path};
use sluicegate_sandbox::View;
use std::path::Path;
use wildmatch::WildMatch;

impl GitGuard {
    pub(super) fn may_configure(&self, path: &Path, before: &[u8], after: &[u8]) -> bool {
        let (Ok(changes), Some(folder)) =
            (changed_keys(&self.setup.git, before, after), path.parent())
        else {
            return false;
        };
        // The project's own config is held to stricter rules, because the next session trusts its remotes as the
        // user's.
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
}

/// Whether `worktree` is a safe value for a submodule's `core.worktree`. The user's git would write the submodule's
/// files wherever it leads.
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
