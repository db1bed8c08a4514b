//! Which changes to a repository's git config are harmless. Git itself parses the text, so no second parser can
//! disagree with it.

use std::collections::BTreeMap;
use std::io;

use crate::{Git, text};

/// Keys that name no program, file or destination. A `*` in the middle matches any subsection, and a final `*` matches
/// the rest of the key.
const HARMLESS: &[&str] = &[
    "advice.*",
    "branch.*.description",
    "branch.*.rebase",
    "branch.autosetupmerge",
    "branch.autosetuprebase",
    "branch.sort",
    "color.*",
    "commit.verbose",
    "core.abbrev",
    "core.autocrlf",
    "core.bare",
    "core.eol",
    "core.filemode",
    "core.ignorecase",
    "core.logallrefupdates",
    "core.precomposeunicode",
    "core.quotepath",
    "core.repositoryformatversion",
    "core.safecrlf",
    "core.sparsecheckout",
    "core.sparsecheckoutcone",
    "core.symlinks",
    "core.whitespace",
    "diff.algorithm",
    "diff.renames",
    "extensions.objectformat",
    "extensions.refstorage",
    "extensions.relativeworktrees",
    "extensions.worktreeconfig",
    "fetch.prune",
    "gc.auto",
    "index.sparse",
    "init.defaultbranch",
    "lfs.repositoryformatversion",
    "maintenance.auto",
    "merge.conflictstyle",
    "merge.ff",
    "pull.ff",
    "pull.rebase",
    "push.autosetupremote",
    "rebase.autosquash",
    "rebase.autostash",
    "remote.*.partialclonefilter",
    "remote.*.promisor",
    "remote.*.tagopt",
    "rerere.enabled",
    "status.*",
    "submodule.*.active",
    "submodule.active",
    "user.email",
    "user.name",
];

#[derive(Clone, Debug)]
pub struct Setting {
    /// In lower case, but for its subsection.
    pub key: String,
    /// `None` for a key that stands alone, which means true.
    pub value: Option<String>,
}

impl Setting {
    /// Parses one entry of `git config --list --null`.
    pub(crate) fn read(entry: &str) -> Self {
        let (key, value) = entry
            .split_once('\n')
            .map_or((entry, None), |(key, value)| (key, Some(value)));
        Self {
            key: key.to_owned(),
            value: value.map(str::to_owned),
        }
    }

    /// The key with `*` for its subsection.
    pub fn pattern(&self) -> String {
        match (self.key.split_once('.'), self.key.rsplit_once('.')) {
            (Some((section, rest)), Some((_, name))) if rest != name => {
                format!("{section}.*.{name}")
            }
            _ => self.key.clone(),
        }
    }

    pub fn text(&self) -> &str {
        self.value.as_deref().unwrap_or_default()
    }
}

pub fn is_harmless(setting: &Setting) -> bool {
    let pattern = setting.pattern();
    let is_listed = |listed: &&str| {
        listed
            .strip_suffix('*')
            .map_or(*listed == pattern, |section| pattern.starts_with(section))
    };
    // In place of a remote's name, git also takes a URL or a path.
    let is_name = |text: &str| !text.contains(['/', ':']) && text != "..";
    // Only branches and tags are the team's. Any other ref, such as a pull request's, may be a stranger's.
    let is_the_teams =
        |name: &str| name.starts_with("refs/heads/") || name.starts_with("refs/tags/");
    let value = setting.text();
    match pattern.as_str() {
        _ if pattern.starts_with("remote.") && !is_name(&setting.key) => false,
        "branch.*.remote" => is_name(value),
        "branch.*.merge" => is_the_teams(value),
        "remote.*.fetch" => is_the_teams(value.trim_start_matches(['+', '^'])),
        "commit.gpgsign" | "tag.gpgsign" => value == "false",
        _ => HARMLESS.iter().any(is_listed),
    }
}

/// Compares two config files. For each key that changed, returns its old and its new settings.
pub fn changed_keys(git: &Git, before: &[u8], after: &[u8]) -> io::Result<Vec<[Vec<Setting>; 2]>> {
    let mut keys: BTreeMap<String, [Vec<Setting>; 2]> = BTreeMap::new();
    for (side, bytes) in [before, after]
        .into_iter()
        .enumerate()
        .filter(|(_, bytes)| !bytes.is_empty())
    {
        let mut command = git.command();
        let listing = text(
            command.args(["config", "--file", "-", "--no-includes", "--list", "--null"]),
            bytes,
        )?;
        for setting in listing.split_terminator('\0').map(Setting::read) {
            keys.entry(setting.key.clone()).or_default()[side].push(setting);
        }
    }
    let differ = |[old, new]: &[Vec<Setting>; 2]| {
        !old.iter()
            .map(|it| &it.value)
            .eq(new.iter().map(|it| &it.value))
    };
    Ok(keys.into_values().filter(differ).collect())
}

#[test]
fn only_what_runs_nothing_and_sends_nowhere_is_harmless() {
    for (entry, want) in [
        ("user.name\nDeveloper", true),
        ("branch.a.b/c.merge\nrefs/heads/c", true),
        ("branch.main.remote\norigin", true),
        ("color.diff.meta\nblue", true),
        ("branch.main.remote\nhttps://far.example/app", false),
        ("branch.main.pushremote\norigin", false),
        ("core.fsmonitor\n./run", false),
        (
            "remote.origin.fetch\n+refs/heads/*:refs/remotes/origin/*",
            true,
        ),
        (
            "remote.origin.fetch\n+refs/pull/*/head:refs/remotes/origin/*",
            false,
        ),
        ("remote.http://far.example/data.promisor\ntrue", false),
        ("commit.gpgsign\ntrue", false),
        ("core.x.bare\ntrue", false),
        ("include.path\nother", false),
        ("remote.origin.url\n/elsewhere", false),
        ("submodule.a.update\n!run", false),
    ] {
        assert_eq!(is_harmless(&Setting::read(entry)), want, "{entry}");
    }
}
