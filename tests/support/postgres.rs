//! A PostgreSQL server of a test's own, on a socket in a scratch folder.
#![allow(dead_code, reason = "each test binary uses a part")]
#![allow(clippy::unwrap_used, clippy::panic)]

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

pub const PASSWORD: &str = "canary-database-password";
const NOBODY: u32 = 65534;

pub struct Postgres {
    folder: TempDir,
    options: Vec<String>,
    /// Also names the socket. Nothing listens on it unless a test's options say so.
    port: u16,
    process: Option<Child>,
}

impl Postgres {
    /// It has the user and the database `gate`. That user may create databases, and nothing more.
    pub fn start() -> Self {
        Self::start_with(5432, &[], &[])
    }

    /// `files` are put in the data folder, and `options` are settings such as `ssl=on`.
    pub fn start_with(port: u16, options: &[&str], files: &[(&str, &str)]) -> Self {
        let mut server = Self {
            folder: tempfile::tempdir().unwrap(),
            options: options.iter().map(|option| format!("--{option}")).collect(),
            port,
            process: None,
        };
        let owner = server.is_root().then_some(NOBODY);
        std::os::unix::fs::chown(server.folder.path(), owner, owner).unwrap();
        let mut initdb = server.command("initdb");
        initdb.args([
            "--no-sync",
            "--encoding=UTF8",
            "--locale=C",
            "--username=admin",
        ]);
        let made = initdb.output().unwrap();
        assert!(made.status.success(), "{made:?}");
        // SCRAM is slow in a debug build, so only the connections by TCP use it.
        let access = "local all admin trust\nlocal all all password\nhostssl all all 127.0.0.1/32 scram-sha-256\n";
        for (name, text) in [("pg_hba.conf", access)].iter().chain(files) {
            let path = server.folder.path().join("data").join(name);
            std::fs::write(&path, text).unwrap();
            std::fs::set_permissions(&path, PermissionsExt::from_mode(0o600)).unwrap();
            std::os::unix::fs::chown(&path, owner, owner).unwrap();
        }
        server.resume();
        server.administer(&format!(
            "CREATE ROLE gate LOGIN CREATEDB PASSWORD '{PASSWORD}'"
        ));
        server.administer("CREATE DATABASE gate OWNER gate");
        server
    }

    pub fn url(&self) -> String {
        url_at(self.folder.path())
    }

    pub fn socket(&self) -> PathBuf {
        self.folder.path().join(format!(".s.PGSQL.{}", self.port))
    }

    /// Ends the server with no checkpoint, so that it must recover from its log.
    pub fn crash(&mut self) {
        if let Some(mut process) = self.process.take() {
            let id = process.id().to_string();
            let _ = Command::new(program("pg_ctl"))
                .args(["kill", "QUIT", &id])
                .uid(self.user())
                .status();
            let _ = process.wait();
        }
    }

    pub fn resume(&mut self) {
        let log = self.folder.path().join("log");
        let mut postgres = self.command("postgres");
        postgres
            .args([
                "--listen_addresses=",
                "--fsync=off",
                "--shared_buffers=32MB",
                "--max_connections=200",
                "-k",
            ])
            .arg(self.folder.path())
            .arg(format!("--port={}", self.port))
            .args(&self.options)
            .stderr(std::fs::File::create(&log).unwrap());
        let mut process = postgres.spawn().unwrap();
        let start = Instant::now();
        let said = || std::fs::read_to_string(&log).unwrap();
        while !said().contains("ready to accept connections") {
            let is_starting = process.try_wait().unwrap().is_none();
            assert!(is_starting && start.elapsed().as_secs() < 120, "{}", said());
            std::thread::sleep(Duration::from_millis(20));
        }
        self.process = Some(process);
    }

    pub fn admin_url(&self) -> String {
        let (folder, port) = (self.folder.path().display(), self.port);
        format!("postgres://admin@/postgres?host={folder}&port={port}")
    }

    pub fn administer(&self, sql: &str) {
        psql(&self.admin_url(), sql).unwrap();
    }

    fn is_root(&self) -> bool {
        tempfile::tempfile().unwrap().metadata().unwrap().uid() == 0
    }

    fn user(&self) -> u32 {
        self.folder.path().metadata().unwrap().uid()
    }

    fn command(&self, name: &str) -> Command {
        let mut command = Command::new(program(name));
        command
            .env_clear()
            .env("PGDATA", self.folder.path().join("data"))
            .current_dir(self.folder.path())
            .stdin(Stdio::null());
        if self.is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.crash();
    }
}

/// The database `gate` of the server whose socket is in `folder`.
pub fn url_at(folder: &Path) -> String {
    format!("postgres://gate:{PASSWORD}@/gate?host={}", folder.display())
}

/// What `sql` prints, a row a line.
pub fn psql(url: &str, sql: &str) -> Result<String, String> {
    let output = Command::new(program("psql"))
        .env_clear()
        .env("PGOPTIONS", "-c search_path=sluicegate")
        .args(["-XqAt", "-d", url, "-c", sql])
        .output()
        .unwrap();
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned()),
        false => Err(String::from_utf8_lossy(&output.stderr).into_owned()),
    }
}

fn program(name: &str) -> PathBuf {
    let tools = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/tools");
    let folder = tools.join("postgres/bin").canonicalize();
    folder
        .unwrap_or_else(|_| panic!("run `scripts/setup postgres` first"))
        .join(name)
}
