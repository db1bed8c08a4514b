//! The user's git config as it applies in one repository: a copy without logins for the sandbox, and the files that the
//! config names.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::remote::SCHEME;
use crate::{Git, Repository, Setting, is_harmless, text, without_login};

/// Sections left out of the sandbox's copy: they hold logins, are includes that git has already expanded, or are
/// replaced by the sandbox's proxy.
const LEFT_OUT: &[&str] = &[
    "credential",
    "gpg",
    "http",
    "imap",
    "include",
    "includeif",
    "maintenance",
    "sendemail",
];
const LEFT_OUT_KEYS: &[&str] = &["core.askpass", "core.fsmonitor", "core.sshcommand"];
const KEPT_KEYS: &[&str] = &[
    "gpg.format",
    "gpg.ssh.allowedsignersfile",
    "http.postbuffer",
];
const CREDENTIAL_WORDS: &[&str] = &["apikey", "api-key", "auth", "pass", "secret", "token"];
const FILE_KEYS: &[&str] = &[
    "blame.ignorerevsfile",
    "commit.template",
    "core.attributesfile",
    "core.excludesfile",
    "core.hookspath",
    "diff.orderfile",
    "gpg.ssh.allowedsignersfile",
    "init.templatedir",
    "mailmap.file",
];
/// The files that git reads by default, each with the key that would name another file in its place.
const DEFAULT_FILES: [(&str, &str); 2] = [
    ("ignore", "core.excludesfile"),
    ("attributes", "core.attributesfile"),
];
/// The sections that say how to reach a remote.
const FOR_TRANSPORT: &[&str] = &[
    "core.askpass",
    "core.sshcommand",
    "credential.",
    "http.",
    "ssh.",
];

pub struct Settings {
    home: PathBuf,
    top: PathBuf,
    entries: Vec<Entry>,
}

struct Entry {
    /// `system`, `global`, `local`, `worktree` or `command`.
    scope: String,
    file: PathBuf,
    setting: Setting,
}

impl Settings {
    /// Asks git, because only it knows which included files apply in a repository.
    pub fn read(git: &Git, repository: Option<&Repository>, home: &Path) -> Self {
        let mut command = repository.map_or_else(|| git.command(), Repository::command);
        let listing = text(
            command.args([
                "config",
                "--list",
                "--null",
                "--show-scope",
                "--show-origin",
            ]),
            b"",
        );
        let listing = listing.unwrap_or_default();
        let fields: Vec<&str> = listing.split('\0').collect();
        let entries = fields.chunks_exact(3).map(|entry| Entry {
            scope: entry[0].to_owned(),
            file: entry[1].trim_start_matches("file:").into(),
            setting: Setting::read(entry[2]),
        });
        Self {
            home: home.to_owned(),
            top: repository.map_or(home, |it| &it.top).to_owned(),
            entries: entries.collect(),
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &Setting> {
        self.entries.iter().map(|entry| &entry.setting)
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.all()
            .filter(|setting| setting.key == key)
            .last()
            .map(Setting::text)
    }

    /// The name and the URL of each remote, for fetching and for pushing, as git would rewrite them.
    pub fn remotes(&self) -> Vec<(String, String)> {
        let urls = self.all().filter_map(|setting| {
            let name = setting.key.strip_prefix("remote.")?;
            Some((
                name.strip_suffix(".url")
                    .or_else(|| name.strip_suffix(".pushurl"))?,
                setting.text(),
            ))
        });
        let mut remotes = Vec::new();
        for (name, url) in urls {
            remotes
                .extend([false, true].map(|pushes| (name.to_owned(), self.rewrite(url, pushes))));
        }
        remotes.dedup();
        remotes
    }

    /// Where a remote's name, or a URL, leads.
    pub fn url_of(&self, remote: &str, pushes: bool) -> String {
        let first = |key: String| {
            self.all()
                .find(|setting| setting.key == key)
                .map(Setting::text)
        };
        match first(format!("remote.{remote}.pushurl")).filter(|_| pushes) {
            Some(url) => self.rewrite(url, false),
            None => self.rewrite(
                first(format!("remote.{remote}.url")).unwrap_or(remote),
                pushes,
            ),
        }
    }

    fn rewrite(&self, url: &str, pushes: bool) -> String {
        let by = |ending: &str| {
            let rules = self.all().filter_map(|it| {
                Some((
                    it.key.strip_prefix("url.")?.strip_suffix(ending)?,
                    url.strip_prefix(it.text())?,
                ))
            });
            rules
                .min_by_key(|(_, rest)| rest.len())
                .map(|(base, rest)| format!("{base}{rest}"))
        };
        by(".pushinsteadof")
            .filter(|_| pushes)
            .or_else(|| by(".insteadof"))
            .unwrap_or_else(|| url.to_owned())
    }

    /// The names and contents of git's global config files in the sandbox. The first includes all the others except
    /// `.gitconfig`.
    ///
    /// The `named` remotes of each git folder, and any use of the `urls`, go through [`HELPER`](crate::HELPER).
    /// `is_secret` says whether a key or value holds a credential, in which case the setting is left out.
    pub fn for_sandbox(
        &self,
        named: &[(PathBuf, Vec<String>)],
        urls: &[String],
        is_secret: &dyn Fn(&str) -> bool,
    ) -> Vec<(String, String)> {
        let mut main = String::new();
        for (file, key) in self.default_files() {
            main += &line(key, &file.to_string_lossy());
        }
        for Entry { setting, .. } in self
            .entries
            .iter()
            .filter(|it| it.scope == "global" || it.scope == "command")
        {
            if !is_login(setting) && !is_secret(setting.text()) && !is_secret(&setting.key) {
                let value = match FILE_KEYS.contains(&setting.key.as_str())
                    && setting.text().starts_with("~/")
                {
                    true => self.locate(setting.text()).to_string_lossy().into_owned(),
                    false => setting.value.clone().unwrap_or_else(|| "true".into()),
                };
                main += &line(&setting.key, &value);
            }
        }
        // A library such as libgit2 looks only in the home folder, and runs no remote helper.
        let mut files = vec![(".gitconfig".to_owned(), main.clone())];
        main += &line(&format!("protocol.{SCHEME}.allow"), "always");
        for url in urls {
            main += &line(
                &format!("url.{SCHEME}::{}.insteadof", self.rewrite(url, false)),
                url,
            );
        }
        for (at, (folder, remotes)) in named.iter().enumerate() {
            let (name, folder) = (format!("gitconfig-{at}"), folder.to_string_lossy());
            let folder: String = folder
                .chars()
                .flat_map(|c| ["*?[\\".contains(c).then_some('\\'), Some(c)])
                .flatten()
                .collect();
            for place in [folder.clone(), format!("{folder}/worktrees/*")] {
                main += &line(&format!("includeif.gitdir:{place}.path"), &name);
            }
            files.push((
                name,
                remotes
                    .iter()
                    .map(|remote| line(&format!("remote.{remote}.vcs"), SCHEME))
                    .collect(),
            ));
        }
        files.insert(0, ("gitconfig".into(), main));
        files
    }

    /// The files and folders that the config names, which git in the sandbox must be able to read.
    pub fn named_files(&self) -> Vec<PathBuf> {
        let named = self
            .all()
            .filter(|setting| FILE_KEYS.contains(&setting.key.as_str()));
        let defaults = self.default_files().map(|(file, _)| file);
        let included = self
            .included()
            .filter(|(entry, _)| entry.scope == "local")
            .map(|(_, file)| file);
        named
            .map(|setting| self.locate(setting.text()))
            .chain(defaults)
            .chain(included)
            .collect()
    }

    /// The files and folders from which git will load config or run code, whatever their names.
    pub fn steering_files(&self) -> Vec<PathBuf> {
        let mut files: Vec<PathBuf> = self.included().map(|(_, file)| file).collect();
        for Entry {
            setting,
            file,
            scope,
        } in &self.entries
        {
            files.extend(
                (scope != "local" && scope != "worktree" && file.is_absolute())
                    .then(|| file.clone()),
            );
            match setting.key.as_str() {
                "core.hookspath" | "init.templatedir" => files.push(self.locate(setting.text())),
                key if FILE_KEYS.contains(&key)
                    || is_harmless(setting)
                    || key.starts_with("alias.") => {}
                _ => {
                    let words =
                        shlex::split(setting.text().trim_start_matches('!')).unwrap_or_default();
                    files.extend(
                        words
                            .iter()
                            .map(|word| self.locate(word))
                            .filter(|path| path.is_file()),
                    );
                }
            }
        }
        files.retain(|file| !self.top.starts_with(file));
        files.sort();
        files.dedup();
        files
    }

    /// Passes this repository's settings for reaching a remote to a git command that runs outside any repository.
    pub(crate) fn apply(&self, command: &mut Command) {
        let main = self
            .entries
            .iter()
            .find(|entry| entry.scope == "global")
            .map(|entry| &entry.file);
        let unseen = self
            .entries
            .iter()
            .filter(|entry| entry.scope != "system" && Some(&entry.file) != main);
        let settings = unseen
            .map(|entry| &entry.setting)
            .filter(|it| FOR_TRANSPORT.iter().any(|start| it.key.starts_with(start)));
        let pairs = settings.map(|it| (it.key.as_str(), it.value.as_deref().unwrap_or("true")));
        let pairs: Vec<_> = pairs
            .chain([
                ("core.hookspath", "/dev/null"),
                ("core.alternaterefscommand", "true"),
            ])
            .collect();
        command.env("GIT_CONFIG_COUNT", pairs.len().to_string());
        for (at, (key, value)) in pairs.into_iter().enumerate() {
            command
                .env(format!("GIT_CONFIG_KEY_{at}"), key)
                .env(format!("GIT_CONFIG_VALUE_{at}"), value);
        }
    }

    pub fn locate(&self, path: &str) -> PathBuf {
        path.strip_prefix("~/")
            .map_or_else(|| self.top.join(path), |below| self.home.join(below))
    }

    fn included(&self) -> impl Iterator<Item = (&Entry, PathBuf)> {
        let includes = self.entries.iter().filter(|it| {
            matches!(
                it.setting.pattern().as_str(),
                "include.path" | "includeif.*.path"
            )
        });
        includes.map(|entry| match entry.setting.text() {
            path if path.starts_with("~/") => (entry, self.locate(path)),
            path => (entry, entry.file.with_file_name("").join(path)),
        })
    }

    fn default_files(&self) -> impl Iterator<Item = (PathBuf, &'static str)> + use<> {
        let moved = std::env::var_os("XDG_CONFIG_HOME").filter(|folder| !folder.is_empty());
        let folder = moved
            .map_or(self.home.join(".config"), PathBuf::from)
            .join("git");
        DEFAULT_FILES
            .map(|(name, key)| (folder.join(name), key))
            .into_iter()
            .filter(|(file, _)| file.is_file())
    }
}

fn is_login(setting: &Setting) -> bool {
    let key = setting.key.as_str();
    let (section, name) = (
        key.split('.').next().unwrap_or(key),
        key.rsplit('.').next().unwrap_or(key),
    );
    let has_login = |text: &str| {
        text.split_whitespace()
            .any(|word| without_login(word) != word)
    };
    let is_telling = section != "alias"
        && !name.contains("author")
        && CREDENTIAL_WORDS.iter().any(|word| name.contains(word));
    !KEPT_KEYS.contains(&key)
        && (LEFT_OUT.contains(&section) || LEFT_OUT_KEYS.contains(&key) || is_telling)
        || has_login(key.strip_prefix("url.").unwrap_or(key))
        || has_login(setting.text())
}

fn line(key: &str, value: &str) -> String {
    let quote = |text: &str| {
        format!(
            "\"{}\"",
            text.replace('\\', r"\\")
                .replace('"', "\\\"")
                .replace('\n', r"\n")
        )
    };
    let (section, rest) = key.split_once('.').unwrap_or((key, ""));
    match rest.rsplit_once('.') {
        Some((subsection, name)) => format!(
            "[{section} {}]\n{name} = {}\n",
            quote(subsection),
            quote(value)
        ),
        None => format!("[{section}]\n{rest} = {}\n", quote(value)),
    }
}

#[test]
fn logins_are_told_from_settings() {
    for (entry, want) in [
        ("core.excludesfile\n~/.gitignore", false),
        ("alias.pass\nstatus", false),
        (
            "url.git@code.example:.insteadof\nhttps://code.example/",
            false,
        ),
        (
            "url.https://me:canary@code.example/.insteadof\nhttps://code.example/",
            true,
        ),
        (
            "http.https://code.example/.extraheader\nAuthorization: canary",
            true,
        ),
        ("credential.helper\nstore", true),
        ("github.oauth-token\ncanary", true),
        ("alias.up\n!curl https://me:canary@code.example/", true),
    ] {
        assert_eq!(is_login(&Setting::read(entry)), want, "{entry}");
    }
}
