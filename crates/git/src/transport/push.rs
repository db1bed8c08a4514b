//! Works out what a push would do to each ref, then pushes exactly the ids that were judged.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::Path;

use crate::{History, Objects, Repository, Transport, is_id, output, text};

#[derive(Debug)]
pub struct Update {
    /// The full name of the remote's ref.
    pub name: String,
    pub kind: UpdateKind,
    /// The files that would run on the remote's side, such as CI workflows, in versions that the remote has not had.
    pub workflows: Vec<String>,
    old: String,
    /// Empty for a deletion.
    pub new: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UpdateKind {
    /// Makes the ref, or moves it to a descendant.
    Advance,
    /// May drop commits. The protocol has no flag for it, so this is whatever cannot be shown to be an advance.
    Rewrite,
    Delete,
}

pub(crate) struct Push<'a> {
    transport: &'a Transport<'a>,
    /// The remote's refs, as they were listed to the git in the sandbox.
    refs: BTreeMap<String, String>,
    flags: Vec<&'static str>,
}

impl<'a> Push<'a> {
    pub fn new(transport: &'a Transport<'a>) -> Self {
        Self {
            transport,
            refs: BTreeMap::new(),
            flags: Vec::new(),
        }
    }

    pub fn set_option(&mut self, option: &str) -> &'static str {
        match option.split_once(' ').unwrap_or((option, "")) {
            ("dry-run", "true") => self.flags.push("--dry-run"),
            ("atomic", "true") => self.flags.push("--atomic"),
            // The git in the sandbox has checked its leases against `self.refs`, and the push is made against the same
            // refs.
            ("cas" | "force-if-includes" | "progress" | "verbosity", _) => {}
            ("push-option", _) | ("pushcert", "true" | "if-asked") => {
                self.transport
                    .client
                    .cannot("a push with options, or a signed one");
                return "unsupported";
            }
            _ => return "unsupported",
        }
        "ok"
    }

    pub fn list(&mut self) -> io::Result<String> {
        let listing = text(
            self.transport
                .command()
                .args(["ls-remote", "--refs", "--", self.transport.url]),
            b"",
        )?;
        let refs = listing.lines().filter_map(|line| line.split_once('\t'));
        self.refs = refs
            .map(|(id, name)| (name.to_owned(), id.to_owned()))
            .collect();
        Ok(self
            .refs
            .iter()
            .map(|(name, id)| format!("{id} {name}\n"))
            .chain(["\n".into()])
            .collect())
    }

    /// Takes git's `push` lines, and gives its answer.
    pub fn run(&self, lines: &[String]) -> io::Result<String> {
        let (client, folder) = (self.transport.client, tempfile::tempdir()?);
        let source = client.repository().ok_or_else(|| {
            client.cannot("a push from a repository among the temporary files");
            io::Error::other("nothing was pushed")
        })?;
        let repository = borrow_objects(&source, folder.path())?;
        let mut objects = Objects::open(&repository)?;
        let specs = lines.iter().map(|line| {
            line.strip_prefix("push ")?
                .trim_start_matches('+')
                .rsplit_once(':')
        });
        let updates = specs
            .map(|spec| self.update(&mut objects, spec?))
            .collect::<Option<Vec<_>>>();
        let updates =
            updates.ok_or_else(|| io::Error::other("what git would push cannot be read"))?;
        if !self.flags.contains(&"--dry-run")
            && let Err(reason) = client.admit(&updates)
        {
            return Ok(updates
                .iter()
                .map(|it| format!("error {} {reason}\n", it.name))
                .chain(["\n".into()])
                .collect());
        }

        let mut push = self.transport.command();
        push.arg("--git-dir")
            .arg(folder.path())
            .args(["push", "--porcelain", "--no-verify"])
            .args(&self.flags);
        push.args(["--no-follow-tags", "--no-signed", "--recurse-submodules=no"]);
        push.args(
            updates
                .iter()
                .map(|it| format!("--force-with-lease={}:{}", it.name, it.old)),
        );
        push.args(["--", self.transport.url])
            .args(updates.iter().map(|it| format!("{}:{}", it.new, it.name)));
        let pushed = push.output()?;
        // The git in the sandbox prints its own "failed to push" line, so this one is dropped.
        let said = pushed
            .stderr
            .split_inclusive(|&byte| byte == b'\n')
            .filter(|line| !line.starts_with(b"error: failed to push"));
        (&mut &*self.transport.errors).write_all(&said.flatten().copied().collect::<Vec<u8>>())?;
        let report = String::from_utf8_lossy(&pushed.stdout);
        let status = |update: &Update| {
            let mut rows = report
                .lines()
                .map(|line| line.split('\t').collect::<Vec<_>>());
            match rows
                .find(|row| {
                    row.get(1)
                        .is_some_and(|spec| spec.ends_with(&format!(":{}", update.name)))
                })
                .as_deref()
            {
                Some(["!", _, why]) => format!(
                    "error {} {}\n",
                    update.name,
                    why.split_once('(')
                        .map_or(*why, |it| it.1.trim_end_matches(')'))
                ),
                Some(_) => format!("ok {}\n", update.name),
                None => format!("error {} the remote did not answer\n", update.name),
            }
        };
        Ok(updates.iter().map(status).chain(["\n".into()]).collect())
    }

    fn update(&self, objects: &mut Objects, (source, name): (&str, &str)) -> Option<Update> {
        let client = self.transport.client;
        let is_plain = name.starts_with("refs/")
            && !name.contains(|c: char| c.is_whitespace() || "*^~?[\\".contains(c));
        let old = is_plain.then(|| self.refs.get(name).cloned().unwrap_or_default())?;
        let (name, mut workflows) = (name.to_owned(), Vec::new());
        if source.is_empty() {
            return Some(Update {
                name,
                kind: UpdateKind::Delete,
                workflows,
                old,
                new: String::new(),
            });
        }
        let new = client.resolve(source).filter(|id| is_id(id))?;
        // The remote's branches may have moved on, to commits that are not here.
        let current = self
            .refs
            .iter()
            .filter(|(name, _)| name.starts_with("refs/heads/"));
        let tips: Vec<String> = current
            .map(|(_, id)| id.clone())
            .chain(client.earlier_tips())
            .collect();
        for (path, version) in objects.files(&new, &|path| client.runs_there(path))? {
            if !History::new(&path, tips.clone()).has(objects, |held| *held == version) {
                workflows.push(path);
            }
        }
        let kind = match old.is_empty() || objects.is_ancestor(&old, &new) {
            true => UpdateKind::Advance,
            false => UpdateKind::Rewrite,
        };
        Some(Update {
            name,
            kind,
            workflows,
            old,
            new,
        })
    }
}

/// A repository in `folder` with the objects of `source`, and none of its settings, refs or grafts.
fn borrow_objects(source: &Repository, folder: &Path) -> io::Result<Repository> {
    output(
        source
            .git
            .command()
            .args(["init", "--bare", "--template="])
            .arg(folder),
        b"",
    )?;
    fs::create_dir_all(folder.join("objects/info"))?;
    fs::write(
        folder.join("objects/info/alternates"),
        source.shared.join("objects").as_os_str().as_encoded_bytes(),
    )?;
    if source.shared.join("shallow").is_file() {
        fs::copy(source.shared.join("shallow"), folder.join("shallow"))?;
    }
    Ok(Repository::at(&source.git, folder))
}
