//! Decides which real paths the command may change.
//!
//! Neither a mount nor a Landlock rule can keep a name from being made in a writable folder, so every change is
//! put to this guard.

use std::fs;
use std::ops::Bound;
use std::path::{Path, PathBuf};

use wildmatch::WildMatch;

use super::defaults::PACKAGE_FOLDERS;
use super::layout::{Access, Layout};

pub struct Guard<'a> {
    layout: &'a Layout,
    patterns: Vec<Pattern>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Refusal {
    NotGranted,
    Protected(PathBuf),
}

/// What would be, or is, at a path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Folder,
    /// A file or a link. Neither may stand where a folder leads to something protected, as `.git` does.
    Other,
}

struct Pattern {
    parts: Vec<Part>,
    applies_in_packages: bool,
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
        }
    }

    /// Whether `path` may be made, written or removed.
    pub fn check(&self, path: &Path, kind: Kind) -> Result<(), Refusal> {
        let protected = match self.layout.rule(path) {
            Some((root, Access::Write)) => self.has_protected_name(root, path, kind),
            Some((_, access)) if access.is_writable() => false,
            _ if path
                .ancestors()
                .any(|above| self.layout.rules.get(above) == Some(&Access::Write)) =>
            {
                true
            }
            _ => return Err(Refusal::NotGranted),
        };
        if protected || kind == Kind::Other && self.holds_a_rule(path) {
            return Err(Refusal::Protected(path.to_owned()));
        }
        Ok(())
    }

    /// Whether `from` may become `to`. A folder may neither carry a protected file away nor bring one in.
    pub fn check_move(&self, from: &Path, to: &Path) -> Result<(), Refusal> {
        self.check(from, Kind::Other)?;
        self.check(to, Kind::Other)?;
        let guarded = [from, to]
            .iter()
            .any(|path| self.layout.access(path) == Access::Write);
        let is_folder = from.symlink_metadata().is_ok_and(|found| found.is_dir());
        let mut folders = if guarded && is_folder {
            vec![(from.to_owned(), to.to_owned())]
        } else {
            vec![]
        };
        while let Some((from, to)) = folders.pop() {
            for entry in fs::read_dir(&from).map_err(|_| Refusal::NotGranted)? {
                let entry = entry.map_err(|_| Refusal::NotGranted)?;
                let kind = if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    Kind::Folder
                } else {
                    Kind::Other
                };
                let moved = to.join(entry.file_name());
                self.check(&entry.path(), kind)?;
                self.check(&moved, kind)?;
                if kind == Kind::Folder {
                    folders.push((entry.path(), moved));
                }
            }
        }
        Ok(())
    }

    fn holds_a_rule(&self, path: &Path) -> bool {
        let mut later = self
            .layout
            .rules
            .range::<Path, _>((Bound::Excluded(path), Bound::Unbounded));
        later.next().is_some_and(|(rule, _)| rule.starts_with(path))
    }

    fn has_protected_name(&self, root: &Path, path: &Path, kind: Kind) -> bool {
        // Names above the granted folder do not count, unless it is a repository's own.
        let above = root.iter().count() - usize::from(root.ends_with(".git"));
        let names: Vec<_> = path
            .iter()
            .skip(above)
            .map(|name| name.to_string_lossy().to_lowercase())
            .collect();
        let packages = names
            .iter()
            .position(|name| PACKAGE_FOLDERS.contains(&name.as_str()))
            .unwrap_or(names.len());
        self.patterns.iter().any(|pattern| {
            let starts = if pattern.applies_in_packages {
                names.len()
            } else {
                packages
            };
            (0..starts).any(|start| matches(&pattern.parts, &names[start..], kind))
        })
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
        // Git enters any repository that the index lists, wherever it lies.
        Self {
            parts,
            applies_in_packages: text.starts_with(".git/"),
        }
    }
}

/// Whether `names` is at or below `parts`, or is something other than a folder on the way there.
fn matches(parts: &[Part], names: &[String], kind: Kind) -> bool {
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
        let protect = [
            "AGENTS.md",
            ".claude",
            ".github/workflows",
            "*.rc",
            ".git/config",
            ".git/modules/**/config",
        ];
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
