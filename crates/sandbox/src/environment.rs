//! The variables that the command starts with, and the files put in its private home folder.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use serde::{Deserialize, Serialize};

use crate::Profile;
use crate::layout::{Access, Layout, is_executable, resolved};
use crate::layout::{defaults, settings};
use crate::proxy::Proxy;
use crate::random::random_hex;

/// The folder, first on `PATH`, of the scripts that start helpers.
const HELPERS: &str = "helpers";
const NOT_FOUND: u8 = 127;
const PROXY_VARIABLES: [&str; 4] = ["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"];
/// Variables that name the trusted CA certificates. A tool's own variable is needed wherever its config file could name
/// other roots, as npm's often does.
const AUTHORITY_VARIABLES: [&str; 10] = [
    "SSL_CERT_FILE",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "PIP_CERT",
    "NODE_EXTRA_CA_CERTS",
    "GIT_SSL_CAINFO",
    "CARGO_HTTP_CAINFO",
    "npm_config_cafile",
    "DENO_CERT",
    "AWS_CA_BUNDLE",
];

#[derive(Default, Serialize, Deserialize)]
pub struct Environment {
    variables: Vec<(OsString, OsString)>,
    files: BTreeMap<PathBuf, String>,
    links: BTreeMap<PathBuf, PathBuf>,
}

/// How a command reaches the caller, which differs between back ends.
pub struct WaysOut {
    /// The proxy's URL.
    pub proxy: String,
    /// Whether the command can connect to the loopback, and so needs no proxy for that.
    pub has_loopback: bool,
    /// The shell's assignments and the flag with which this program becomes a helper.
    pub helper: (Vec<String>, &'static str),
}

/// Becomes the program that a helper stands in for.
pub fn run_real(args: &[OsString]) -> io::Result<u8> {
    let (name, args) = args.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = env::split_paths(&path).filter(|folder| !folder.ends_with(HELPERS));
    match folders
        .map(|folder| folder.join(name))
        .find(|path| is_executable(path))
    {
        Some(program) => Err(Command::new(program).args(args).exec()),
        None => Ok(NOT_FOUND),
    }
}

/// Whether every command gets this variable.
pub fn always_passes(name: &str) -> bool {
    name.starts_with("LC_")
        || defaults::VARIABLES.contains(&name)
        || defaults::TOOLCHAIN_VARIABLES.contains(&name)
}

fn has_only_links(folder: &Path) -> bool {
    let is_bare = |path: PathBuf| path.is_symlink() || has_only_links(&path);
    fs::read_dir(folder).is_ok_and(|entries| entries.flatten().all(|entry| is_bare(entry.path())))
}

/// A file that is already right is left alone, since replacing one makes the file system write it to disk.
fn holds(path: &Path, text: &str) -> bool {
    let is_alike = |found: fs::Metadata| found.is_file() && found.len() == text.len() as u64;
    path.symlink_metadata().is_ok_and(is_alike)
        && fs::read(path).is_ok_and(|found| found == text.as_bytes())
}

impl Environment {
    pub fn new(
        profile: &Profile,
        layout: &Layout,
        proxy: Option<&Proxy>,
        ways_out: &WaysOut,
    ) -> io::Result<Self> {
        let variables = env::vars_os()
            .filter(|(name, _)| name.to_str().is_some_and(always_passes))
            .collect();
        let mut environment = Self {
            variables,
            ..Self::default()
        };
        environment.set("HOME", &layout.home);
        environment.set("TMPDIR", &layout.tmp);
        environment.set("PWD", &layout.cwd);
        let (dot_files, own): (Vec<_>, Vec<_>) = (profile.git_settings.iter())
            .map(|(name, text)| (PathBuf::from(name), text.clone()))
            .partition(|(name, _)| name.to_string_lossy().starts_with('.'));
        environment.add_home(layout, dot_files);
        if let Some((main, _)) = profile.git_settings.first() {
            environment.set("GIT_CONFIG_GLOBAL", layout.git_settings.join(main));
        }
        let own = own.into_iter();
        environment
            .files
            .extend(own.map(|(name, text)| (layout.git_settings.join(name), text)));
        if let Some(proxy) = proxy {
            environment.add_proxy(layout, proxy, ways_out);
        }
        for (name, value) in &profile.env {
            environment.set(name, value);
        }
        environment.add_helpers(layout, &profile.helpers, ways_out)?;
        // Last, so that a real secret passed under the same name does not get in.
        for (name, placeholder) in proxy.iter().flat_map(|proxy| proxy.placeholders()) {
            environment.set(name, placeholder);
        }
        Ok(environment)
    }

    pub fn variables(&self) -> impl Iterator<Item = (&OsStr, &OsStr)> {
        self.variables
            .iter()
            .map(|(name, value)| (name.as_os_str(), value.as_os_str()))
    }

    /// The command as a supervisor starts it: with these variables alone, in a process group of its own.
    pub fn command(&self, program: &OsStr, args: &[OsString]) -> Command {
        let mut command = Command::new(program);
        command.args(args).env_clear().envs(self.variables());
        command.process_group(0);
        command
    }

    /// Resolves each `..` in `PATH`, for a back end that hides the folder before it.
    pub fn straighten_path(&mut self) -> io::Result<()> {
        let Some((_, path)) = self.variables().find(|(name, _)| *name == "PATH") else {
            return Ok(());
        };
        let folders = env::split_paths(path).map(|folder| {
            let is_bent = folder.is_absolute() && folder.iter().any(|step| step == "..");
            if is_bent { resolved(&folder) } else { folder }
        });
        let path = env::join_paths(folders).map_err(io::Error::other)?;
        self.set("PATH", path);
        Ok(())
    }

    /// Takes out the files of the run's own folder, for a back end that writes those from outside.
    pub fn split_own(&mut self, layout: &Layout) -> Self {
        let own = self
            .files
            .extract_if(.., |path, _| path.starts_with(&layout.own));
        Self {
            files: own.collect(),
            ..Self::default()
        }
    }

    /// Writes the files and links. Called inside the sandbox, because the cache may hold links of any kind.
    pub fn write_home_files(&self, layout: &Layout) -> io::Result<()> {
        // A link that an earlier command left would lead this write into the workspace, past the guard.
        let make_way = |path: &Path| {
            let folder = path.parent().unwrap_or(path);
            let mut steps = folder
                .ancestors()
                .take_while(|step| !layout.rules.contains_key(*step));
            (!steps.any(Path::is_symlink))
                .then(|| fs::create_dir_all(folder).ok())
                .flatten()
                .is_some()
        };
        for (path, text) in self.files.iter().filter(|(path, _)| make_way(path)) {
            let write = |path: &Path| {
                let mut file = fs::File::create_new(path)?;
                if text.starts_with("#!") {
                    file.set_permissions(fs::Permissions::from_mode(0o755))?;
                }
                file.write_all(text.as_bytes())
            };
            if path.starts_with(&layout.own) {
                write(path)?;
            } else if !holds(path, text) {
                // Another command may be reading it.
                let draft = path.with_extension(random_hex()?);
                write(&draft)?;
                fs::rename(draft, path)?;
            }
        }
        for (link, target) in &self.links {
            if !make_way(link) {
                continue;
            }
            // An earlier run that was granted only parts of the target may have left a folder of symlinks here.
            if !link.is_symlink() && has_only_links(link) {
                fs::remove_dir_all(link)?;
            }
            if link.symlink_metadata().is_err() {
                symlink(target, link)?;
            }
        }
        Ok(())
    }

    fn add_helpers(
        &mut self,
        layout: &Layout,
        names: &[String],
        ways_out: &WaysOut,
    ) -> io::Result<()> {
        if names.is_empty() {
            return Ok(());
        }
        let (folder, own) = (layout.own.join(HELPERS), env::current_exe()?);
        let (assignments, flag) = &ways_out.helper;
        let assignments = assignments.join(" ");
        for name in names {
            let start =
                shlex::try_join([&*own.to_string_lossy(), flag, name]).map_err(io::Error::other)?;
            self.files.insert(
                folder.join(name),
                format!("#!/bin/sh\n{assignments} exec {start} \"$@\"\n"),
            );
        }
        let rest = self.variables().find(|(name, _)| *name == "PATH");
        let rest = rest.map_or("/usr/local/bin:/usr/bin:/bin".into(), |(_, path)| {
            path.to_owned()
        });
        let path = env::join_paths([folder.clone()].into_iter().chain(env::split_paths(&rest)));
        self.set("PATH", path.map_err(io::Error::other)?);
        // For a shell whose start-up file sets `PATH` anew.
        self.set("SLUICEGATE_HELPERS", folder);
        Ok(())
    }

    fn set(&mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) {
        self.variables
            .retain(|(earlier, _)| earlier != name.as_ref());
        self.variables
            .push((name.as_ref().into(), value.as_ref().into()));
    }

    fn add_home(&mut self, layout: &Layout, dot_files: Vec<(PathBuf, String)>) {
        let cargo_home = layout
            .cache
            .as_ref()
            .map_or(layout.home.join(".cargo"), |cache| cache.join("cargo"));
        if let Some(cache) = &layout.cache {
            self.set("XDG_CACHE_HOME", cache);
            self.set("CARGO_HOME", &cargo_home);
            self.set("npm_config_cache", cache.join("npm"));
            self.set("GOMODCACHE", cache.join("go"));
        }
        let Some(real_home) = &layout.real_home else {
            return;
        };
        for (name, text) in settings::without_secrets(real_home)
            .into_iter()
            .chain(dot_files)
        {
            let inside = name
                .strip_prefix(".cargo")
                .map_or(layout.home.join(&name), |name| cargo_home.join(name));
            let is_private = matches!(layout.access(&inside), Access::Scratch | Access::Cache)
                || layout.rules.get(&inside) == Some(&Access::Hidden) && layout.home == *real_home;
            if is_private && !layout.shows(&real_home.join(name)) {
                self.files.insert(inside, text);
            }
        }
        if layout.home != *real_home {
            let whole = fs::read_dir(real_home)
                .ok()
                .filter(|_| layout.shows(real_home));
            let entries: Vec<_> = whole
                .into_iter()
                .flatten()
                .flatten()
                .map(|entry| entry.path())
                .collect();
            let granted = entries
                .iter()
                .chain(layout.rules.keys())
                .filter(|path| layout.shows(path));
            for path in granted
                .chain(layout.aliases.keys())
                .filter(|path| *path != real_home)
            {
                self.link_into_home(path, real_home, &layout.home);
            }
        }
    }

    /// Makes `~/name` lead to the same granted file as it does outside.
    fn link_into_home(&mut self, path: &Path, real_home: &Path, home: &Path) {
        let Ok(link) = path.strip_prefix(real_home).map(|name| home.join(name)) else {
            return;
        };
        if !self.links.keys().any(|other| link.starts_with(other)) {
            self.links.insert(link, path.to_owned());
        }
    }

    fn add_proxy(&mut self, layout: &Layout, proxy: &Proxy, ways_out: &WaysOut) {
        let authority = layout.own.join("proxy.pem");
        for name in PROXY_VARIABLES {
            self.set(name, &ways_out.proxy);
        }
        for name in ["no_proxy", "NO_PROXY"]
            .iter()
            .filter(|_| ways_out.has_loopback)
        {
            self.set(name, "localhost,127.0.0.1,::1,0.0.0.0");
        }
        for name in AUTHORITY_VARIABLES {
            self.set(name, &authority);
        }
        self.set("NODE_USE_ENV_PROXY", "1");
        // An audit uploads the list of dependencies, which a download-only host refuses.
        self.set("npm_config_audit", "false");
        self.files.insert(authority, proxy.authority());
    }
}
