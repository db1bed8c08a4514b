//! Decides which real paths the command may change.
//!
//! Neither a mount nor a Landlock rule can keep a name from being made in a writable folder, so every change is
//! put to this guard.

use std::borrow::Cow;
use std::cell::RefCell;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::ops::Bound;
use std::path::{Path, PathBuf};

use wildmatch::WildMatch;

use super::defaults::PACKAGE_FOLDERS;
use super::git_files;
use super::git_files::GitFile;
use super::{Access, Layout, OWN};

pub struct Guard<'a> {
    pub(super) layout: &'a Layout,
    patterns: Vec<Pattern>,
    /// The folder of the last path that was asked about, since the next is likely to be there too.
    last_folder: RefCell<Option<(OsString, Place<'a>)>>,
}

/// What the layout's rules say about a path.
#[derive(Clone, Copy)]
struct Place<'a> {
    rule: Option<(&'a Path, Access)>,
    is_in_writable_folder: bool,
    has_rules_below: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Refusal {
    NotGranted(PathBuf),
    Protected(PathBuf),
}

/// What would be, or is, at a path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Folder,
    /// A file or a symlink. Neither may take the place of a folder on the way to a protected path, such as `.git`.
    Other,
}

struct Pattern {
    parts: Vec<Part>,
}

enum Part {
    Name(String),
    Wildcard(WildMatch),
    AnyDepth,
}

impl<'a> Guard<'a> {
    pub fn new(layout: &'a Layout) -> Self {
        Self {
            layout,
            patterns: layout
                .protect
                .iter()
                .map(|text| Pattern::new(text))
                .collect(),
            last_folder: RefCell::default(),
        }
    }

    /// Whether `path` may be made, written or removed.
    pub fn check(&self, path: &Path, kind: Kind) -> Result<(), Refusal> {
        match self.check_closed(path, kind) {
            Err(Refusal::Protected(_)) if self.is_open(path, kind) => Ok(()),
            verdict => verdict,
        }
    }

    /// Like [`check`](Self::check), but ignores the protected paths that this run has been allowed to change.
    pub fn check_closed(&self, path: &Path, kind: Kind) -> Result<(), Refusal> {
        let (layout, place) = (self.layout, self.place(path));
        let not_granted = || Err(Refusal::NotGranted(path.to_owned()));
        let protected = match place.rule {
            Some((root, Access::Write)) => {
                self.has_protected_name(root, path, kind) || self.git_file(path, kind).is_some()
            }
            // A write to the private home folder would look as if it had changed the real one. So only caches are
            // allowed, which programs keep in dot folders.
            Some((root, Access::Scratch)) if root == layout.home && !layout.lasting.is_empty() => {
                let top = path.iter().nth(root.iter().count());
                let is_cache = top
                    .is_none_or(|name| name.as_encoded_bytes().starts_with(b".") || name == "go");
                // Each run's own folder is off limits too: a later command would run whatever was planted there.
                let is_a_runs =
                    top.is_some_and(|name| name.as_encoded_bytes().starts_with(OWN.as_bytes()));
                if !is_cache || is_a_runs || self.has_protected_name(root, path, Kind::Folder) {
                    return not_granted();
                }
                false
            }
            Some((_, access)) if access.is_writable() => false,
            Some((_, Access::Read)) if place.is_in_writable_folder => true,
            _ => return not_granted(),
        };
        match kind {
            _ if protected => Err(Refusal::Protected(path.to_owned())),
            Kind::Other if place.has_rules_below => {
                let mut below = self.rules_below(path);
                match place.is_in_writable_folder && below.all(|access| access == Access::Read) {
                    true => Err(Refusal::Protected(path.to_owned())),
                    false => not_granted(),
                }
            }
            _ => Ok(()),
        }
    }

    /// Which of git's control files `path` would be, if any, and in which git folder.
    pub fn git_file(&self, path: &Path, kind: Kind) -> Option<(PathBuf, GitFile)> {
        git_files::find(path, kind, git_files::is_git_folder)
    }

    pub fn is_in_writable_folder(&self, path: &Path) -> bool {
        self.place(path).is_in_writable_folder
    }

    fn place(&self, path: &Path) -> Place<'a> {
        let Some(folder) = path.parent() else {
            return self.look_up(path);
        };
        let mut last = self.last_folder.borrow_mut();
        last.take_if(|(known, _)| known != folder.as_os_str());
        match last
            .get_or_insert_with(|| (folder.into(), self.look_up(folder)))
            .1
        {
            around if !around.has_rules_below => around,
            _ => self.look_up(path),
        }
    }

    fn look_up(&self, path: &Path) -> Place<'a> {
        let rules = &self.layout.rules;
        let mut above = (path.ancestors())
            .filter_map(|above| rules.get_key_value(above))
            .map(|(root, access)| (root.as_path(), *access))
            .peekable();
        Place {
            rule: above.peek().copied(),
            is_in_writable_folder: above
                .find(|(_, access)| *access != Access::Read)
                .is_some_and(|(_, access)| access == Access::Write),
            has_rules_below: self.rules_below(path).next().is_some(),
        }
    }

    pub fn is_sealed(&self, path: &Path) -> bool {
        let path = lower(path);
        self.layout
            .seal
            .iter()
            .any(|sealed| path.starts_with(lower(sealed)))
    }

    fn is_open(&self, path: &Path, kind: Kind) -> bool {
        // `sed -i` writes a temporary file next to the one that it edits.
        let name = path.file_name().unwrap_or_default().as_encoded_bytes();
        let is_draft = name.len() == 9
            && name.starts_with(b"sed")
            && name.iter().all(u8::is_ascii_alphanumeric);
        let opens = |open: &PathBuf| {
            path.starts_with(open)
                || kind == Kind::Folder && open.starts_with(path)
                || is_draft && open.parent() == path.parent()
        };
        let holds_sealed = || {
            self.layout
                .seal
                .iter()
                .any(|sealed| lower(sealed).starts_with(lower(path)))
        };
        self.layout.open.iter().any(opens)
            && !self.is_sealed(path)
            && (kind == Kind::Folder || !holds_sealed())
    }

    /// Whether `from` may become `to`. A folder may neither carry a protected file away nor bring one in.
    pub fn check_move(&self, from: &Path, to: &Path) -> Result<(), Refusal> {
        self.check(from, Kind::Other)?;
        self.check(to, Kind::Other)?;
        let guarded = [from, to]
            .iter()
            .any(|path| self.is_in_writable_folder(path));
        let is_folder = from.symlink_metadata().is_ok_and(|found| found.is_dir());
        let mut folders = if guarded && is_folder {
            vec![(from.to_owned(), to.to_owned())]
        } else {
            vec![]
        };
        while let Some((from, to)) = folders.pop() {
            let unreadable = |_| Refusal::NotGranted(from.clone());
            for entry in fs::read_dir(&from).map_err(unreadable)? {
                let entry = entry.map_err(unreadable)?;
                let kind = if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    Kind::Folder
                } else {
                    Kind::Other
                };
                let moved = to.join(entry.file_name());
                self.check(&entry.path(), kind)?;
                self.check(&moved, kind)?;
                // A git folder is recognised by its contents, which have not moved yet, so the old path is tested.
                if self.is_in_writable_folder(&moved)
                    && self.git_file(&entry.path(), kind).is_some()
                    && !self.is_open(&moved, kind)
                {
                    return Err(Refusal::Protected(moved));
                }
                if kind == Kind::Folder {
                    folders.push((entry.path(), moved));
                }
            }
        }
        Ok(())
    }

    fn rules_below(&self, path: &Path) -> impl Iterator<Item = Access> {
        let later = (self.layout.rules).range::<Path, _>((Bound::Excluded(path), Bound::Unbounded));
        later.map_while(move |(rule, access)| rule.starts_with(path).then_some(*access))
    }

    fn has_protected_name(&self, root: &Path, path: &Path, kind: Kind) -> bool {
        // Names above the granted folder do not count.
        let above = root.iter().count();
        let names: Vec<_> = path.iter().skip(above).map(lower_name).collect();
        let packages = names
            .iter()
            .position(|name| PACKAGE_FOLDERS.contains(&name.as_ref()))
            .unwrap_or(names.len());
        let matches_at = |start| {
            self.patterns
                .iter()
                .any(|it| matches(&it.parts, &names[start..], kind))
        };
        (0..packages).any(matches_at)
    }
}

impl Pattern {
    fn new(text: &str) -> Self {
        let part = |name: &str| match name {
            "**" => Part::AnyDepth,
            _ if name.contains(['*', '?']) => Part::Wildcard(WildMatch::new(name)),
            _ => Part::Name(name.to_owned()),
        };
        let parts = text
            .to_lowercase()
            .split('/')
            .filter(|name| !matches!(*name, "" | "."))
            .map(part)
            .collect();
        Self { parts }
    }
}

pub fn lower_name(name: &OsStr) -> Cow<'_, str> {
    let name = name.to_string_lossy();
    match name
        .bytes()
        .all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase())
    {
        true => name,
        false => name.to_lowercase().into(),
    }
}

fn lower(path: &Path) -> PathBuf {
    path.to_string_lossy().to_lowercase().into()
}

/// Whether `names` is at or below `parts`, or is something other than a folder on the way there.
fn matches(parts: &[Part], names: &[Cow<'_, str>], kind: Kind) -> bool {
    match (parts, names) {
        ([], _) => true,
        (_, []) => kind == Kind::Other,
        ([Part::AnyDepth, rest @ ..], _) => {
            (0..names.len()).any(|skip| matches(rest, &names[skip..], Kind::Folder))
        }
        ([Part::Name(wanted), rest @ ..], [name, below @ ..]) => {
            wanted == name && matches(rest, below, kind)
        }
        ([Part::Wildcard(wanted), rest @ ..], [name, below @ ..]) => {
            wanted.matches(name) && matches(rest, below, kind)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Kind::{Folder, Other};
    use super::*;

    #[test]
    fn protected_names_hold_at_any_depth_and_in_any_case() {
        let rules = [
            ("/usr", Access::Read),
            ("/tmp", Access::Scratch),
            ("/p/.claude/tree", Access::Write),
            ("/p/.git", Access::Write),
            ("/w", Access::Write),
            ("/w/var/state", Access::Hidden),
        ];
        let protect = ["AGENTS.md", ".claude", ".github/workflows", "*.rc"];
        let layout = Layout {
            rules: rules.map(|(path, access)| (path.into(), access)).into(),
            protect: protect.map(String::from).into(),
            ..Layout::default()
        };
        let guard = Guard::new(&layout);
        for (path, kind, allowed) in [
            ("/w/src/main.rs", Other, true),
            ("/w/AGENTS.md", Other, false),
            ("/w/deep/er/agents.MD", Other, false),
            ("/w/AGENTS.md.bak", Other, true),
            ("/w/.claude", Folder, false),
            ("/w/.claude/settings.json", Other, false),
            ("/w/.github", Folder, true),
            ("/w/.github", Other, false),
            ("/w/.github/CODEOWNERS", Other, true),
            ("/w/shell.rc", Other, false),
            ("/w/.git/index", Other, true),
            ("/w/.git/modules/a/b/config", Other, false),
            ("/w/.git/modules/a/b/index", Other, true),
            ("/w/node_modules/x/AGENTS.md", Other, true),
            ("/w/.claude/node_modules/x", Other, false),
            ("/w/node_modules/x/.git/config", Other, false),
            ("/w/var", Other, false),
            ("/w/var/state/db", Other, false),
            ("/w/var/log", Other, true),
            ("/p/.claude/tree/file", Other, true),
            ("/p/.git/config", Other, false),
            ("/w/.git/hooks/pre-push", Other, false),
            ("/w/.git/hooks/pre-push.sample", Other, true),
            ("/w/.git/refs/heads/config", Other, true),
            ("/w/.git/worktrees/a/commondir", Other, false),
            ("/w/.git/objects/info/alternates", Other, false),
            ("/w/src/config", Other, true),
            ("/tmp/AGENTS.md", Other, true),
            ("/usr/bin/x", Other, false),
            ("/work", Other, false),
        ] {
            assert_eq!(
                guard.check(Path::new(path), kind).is_ok(),
                allowed,
                "{path}"
            );
        }
    }
}
