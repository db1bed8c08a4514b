//! Reads commits and trees. Git does not check that an object matches its id, so this does.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdin, ChildStdout, Stdio};

use ring::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY, SHA256};
use serde::{Deserialize, Serialize};

use crate::{Repository, is_id};

const LARGEST_OBJECT: u64 = 64 << 20;
/// How many commits of a history are searched. Older ones are treated as unknown.
const MOST_COMMITS: usize = 20_000;
const MOST_TREES: usize = 2_000;

pub struct Objects {
    reader: Child,
    requests: ChildStdin,
    answers: BufReader<ChildStdout>,
}

/// What a tree holds under one name.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Version {
    pub id: String,
    pub is_link: bool,
}

/// The versions that one path has had. Commits are read lazily, only as far back as a query needs.
pub struct History {
    path: String,
    walk: Walk,
    found: HashSet<Version>,
}

struct Walk {
    queue: VecDeque<String>,
    seen: HashSet<String>,
}

struct Entry {
    name: String,
    version: Version,
    is_folder: bool,
}

impl Version {
    /// The blob ids that git could give this content: under SHA-1 and SHA-256, and with CRLF kept or turned into LF.
    pub fn all_of(content: &[u8], is_link: bool) -> Vec<Self> {
        let lines = content.split_inclusive(|&byte| byte == b'\n');
        let plain: Vec<u8> = lines
            .flat_map(|line| {
                line.strip_suffix(b"\r\n")
                    .map_or([line, b""], |line| [line, b"\n"])
            })
            .flatten()
            .copied()
            .collect();
        let ids = [content, &plain]
            .into_iter()
            .flat_map(|bytes| [40, 64].map(|length| id_of("blob", bytes, length)));
        let mut versions: Vec<Self> = ids.map(|id| Self { id, is_link }).collect();
        versions.truncate(if plain == content { 2 } else { 4 });
        versions
    }
}

impl Objects {
    pub fn open(repository: &Repository) -> io::Result<Self> {
        let mut command = repository.command();
        command
            .args(["cat-file", "--batch"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut reader = command.stderr(Stdio::null()).spawn()?;
        let (requests, answers) =
            (reader.stdin.take().zip(reader.stdout.take())).ok_or(io::ErrorKind::BrokenPipe)?;
        Ok(Self {
            reader,
            requests,
            answers: BufReader::new(answers),
        })
    }

    /// Whether `ancestor` is reachable from `commit`. Also false if that cannot be determined.
    pub fn is_ancestor(&mut self, ancestor: &str, commit: &str) -> bool {
        let mut walk = Walk::from([commit.to_owned()]);
        while !walk.seen.contains(ancestor) && walk.next(self).is_some() {}
        walk.seen.contains(ancestor)
    }

    /// The files of a commit whose paths pass `is_wanted`. A folder is entered only if its path passes too.
    pub fn files(
        &mut self,
        commit: &str,
        is_wanted: &dyn Fn(&str) -> bool,
    ) -> Option<BTreeMap<String, Version>> {
        let (mut files, mut folders) = (
            BTreeMap::new(),
            vec![(String::new(), self.commit(commit)?.0)],
        );
        for _ in 0..MOST_TREES {
            let Some((folder, tree)) = folders.pop() else {
                return Some(files);
            };
            for entry in self.tree(&tree)? {
                match format!("{folder}{}", entry.name) {
                    path if !is_wanted(&path) => {}
                    path if entry.is_folder => folders.push((path + "/", entry.version.id)),
                    path => drop(files.insert(path, entry.version)),
                }
            }
        }
        None
    }

    fn find(&mut self, tree: String, path: &str) -> Option<Version> {
        path.split('/').try_fold(
            Version {
                id: tree,
                is_link: false,
            },
            |folder, name| {
                let mut entries = self.tree(&folder.id)?.into_iter();
                entries
                    .find(|entry| entry.name == name)
                    .map(|entry| entry.version)
            },
        )
    }

    /// The tree and the parents of a commit, or of the one that a tag names.
    fn commit(&mut self, id: &str) -> Option<(String, Vec<String>)> {
        let mut object = self.read(id)?;
        loop {
            let text = String::from_utf8_lossy(&object.1).into_owned();
            let mut lines = text.lines().peekable();
            match object.0.as_str() {
                "tag" => object = self.read(lines.next()?.strip_prefix("object ")?)?,
                "commit" => {
                    let tree = lines.next()?.strip_prefix("tree ")?.to_owned();
                    return Some((
                        tree,
                        lines
                            .map_while(|line| Some(line.strip_prefix("parent ")?.to_owned()))
                            .collect(),
                    ));
                }
                _ => return None,
            }
        }
    }

    fn tree(&mut self, id: &str) -> Option<Vec<Entry>> {
        let (_, bytes) = self.read(id).filter(|(kind, _)| kind == "tree")?;
        let (mut rest, mut entries) = (&bytes[..], Vec::new());
        while let Some(end) = rest.iter().position(|&byte| byte == 0) {
            let head = String::from_utf8_lossy(&rest[..end]).into_owned();
            let ((mode, name), raw) = (
                head.split_once(' ')?,
                rest.get(end + 1..end + 1 + id.len() / 2)?,
            );
            let kind = u32::from_str_radix(mode, 8).ok()? & 0o170000;
            entries.push(Entry {
                name: name.to_owned(),
                version: Version {
                    id: hex::encode(raw),
                    is_link: kind == 0o120000,
                },
                is_folder: kind == 0o040000,
            });
            rest = &rest[end + 1 + raw.len()..];
        }
        Some(entries)
    }

    fn read(&mut self, id: &str) -> Option<(String, Vec<u8>)> {
        is_id(id)
            .then(|| self.requests.write_all(format!("{id}\n").as_bytes()))?
            .ok()?;
        let (mut head, mut bytes) = (String::new(), Vec::new());
        self.answers.read_line(&mut head).ok()?;
        let [_, kind, size] = head.split_whitespace().collect::<Vec<_>>()[..] else {
            return None;
        };
        let mut body = (&mut self.answers).take(size.parse::<u64>().ok()?.checked_add(1)?);
        (&mut body)
            .take(LARGEST_OBJECT)
            .read_to_end(&mut bytes)
            .ok()?;
        io::copy(&mut body, &mut io::sink()).ok()?;
        bytes.pop();
        (id_of(kind, &bytes, id.len()) == id).then(|| (kind.to_owned(), bytes))
    }
}

impl Drop for Objects {
    fn drop(&mut self) {
        self.reader.kill().and_then(|()| self.reader.wait()).ok();
    }
}

impl History {
    pub fn new(path: &str, tips: impl IntoIterator<Item = String>) -> Self {
        Self {
            path: path.to_owned(),
            walk: Walk::from(tips),
            found: HashSet::new(),
        }
    }

    /// Whether a commit holds a version of the path that passes `test`.
    pub fn has(&mut self, objects: &mut Objects, test: impl Fn(&Version) -> bool) -> bool {
        let mut is_found = self.found.iter().any(&test);
        while !is_found && let Some(tree) = self.walk.next(objects) {
            if let Some(version) = objects.find(tree, &self.path) {
                is_found = test(&version);
                self.found.insert(version);
            }
        }
        is_found
    }

    pub fn all(mut self, objects: &mut Objects) -> impl Iterator<Item = Version> + use<> {
        self.has(objects, |_| false);
        self.found.into_iter()
    }
}

impl Walk {
    fn from(tips: impl IntoIterator<Item = String>) -> Self {
        let mut seen = HashSet::new();
        Self {
            queue: tips
                .into_iter()
                .filter(|tip| seen.insert(tip.clone()))
                .collect(),
            seen,
        }
    }

    /// The tree of the next commit that can be read.
    fn next(&mut self, objects: &mut Objects) -> Option<String> {
        loop {
            if let Some((tree, parents)) = objects.commit(&self.queue.pop_front()?) {
                let has_room = self.seen.len() < MOST_COMMITS;
                self.queue.extend(
                    parents
                        .into_iter()
                        .filter(|parent| has_room && self.seen.insert(parent.clone())),
                );
                return Some(tree);
            }
        }
    }
}

fn id_of(kind: &str, bytes: &[u8], length: usize) -> String {
    let mut digest = Context::new(if length == 40 {
        &SHA1_FOR_LEGACY_USE_ONLY
    } else {
        &SHA256
    });
    digest.update(format!("{kind} {}\0", bytes.len()).as_bytes());
    digest.update(bytes);
    hex::encode(digest.finish())
}
