//! The sandbox's promises, each tried by the allowed and the forbidden route on both back ends.
//! A back end that does not work on this machine fails its tests.

mod back_ends;
mod credentials;
mod files;
mod limits;
mod network;
mod processes;
mod protected;
mod runtime;
mod servers;
pub mod site;
mod tools;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use crate::rig::Rig;

const ROOTS: &str = "roots.pem";
const CANARY: &str = "canary-7f3a91c2";

/// A scratch home whose `work` folder is the workspace.
struct Cell {
    rig: Rig,
}

impl Cell {
    /// `settings` continues the `[sandbox]` table.
    fn new(backend: &str, settings: &str) -> Self {
        let rig = Rig::new(&format!(
            "approvals.wait = '0s'\n[sandbox]\nbackend = '{backend}'\n{settings}"
        ));
        fs::create_dir(rig.path("tmp")).unwrap();
        rig.install_back_end(backend);
        Self { rig }
    }

    /// Writes a file under the home folder.
    fn plant(&self, name: &str, text: impl AsRef<[u8]>) -> PathBuf {
        let path = self.rig.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        path
    }

    /// Makes the site's certificate the only root that Sluicegate trusts.
    fn trust(&self, site: &site::Site) {
        self.plant(ROOTS, &site.certificate);
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.rig.path(name)).unwrap()
    }

    fn exists(&self, name: &str) -> bool {
        self.rig.path(name).symlink_metadata().is_ok()
    }

    /// A confined shell script. In it, `$1` is the real home folder.
    fn command(&self, script: &str) -> Command {
        let mut command = self
            .rig
            .command(&["run", "--", "bash", "-ec", script, "bash"]);
        command.env("SSL_CERT_FILE", self.rig.path(ROOTS));
        command
            .arg(self.rig.path(""))
            .env("TMPDIR", self.rig.path("tmp"));
        command
    }

    #[track_caller]
    fn ok(&self, script: &str) -> String {
        succeeds(&mut self.command(script))
    }

    /// Runs a script that must start and then fail. Gives all that it printed.
    #[track_caller]
    fn fails(&self, script: &str) -> String {
        let output = self
            .command(&format!("echo started\n{script}"))
            .output()
            .unwrap();
        let printed = printed(&output);
        assert!(
            printed.starts_with("started") && !output.status.success(),
            "{script}: {printed}"
        );
        printed
    }

    /// Runs a script in the workspace with no sandbox.
    #[track_caller]
    fn outside(&self, script: &str) -> String {
        let mut command = Command::new("bash");
        command
            .args(["-ec", script])
            .current_dir(self.rig.path("work"))
            .env_clear();
        succeeds(command.env("HOME", self.rig.path("")).env(
            "PATH",
            self.rig.search_path(&std::env::var("PATH").unwrap()),
        ))
    }
}

#[track_caller]
fn succeeds(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(
        output.status.success(),
        "{:?}: {}",
        command.get_args(),
        printed(&output)
    );
    String::from_utf8(output.stdout).unwrap()
}

/// Runs `sluicegate run`, which must refuse to start the command. Gives the reason.
#[track_caller]
fn refuses(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert_eq!(output.status.code(), Some(125), "{}", printed(&output));
    assert!(output.stdout.is_empty());
    printed(&output)
}

fn printed(output: &Output) -> String {
    String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into_owned()
}

/// A shell command that runs Python source.
fn python(source: &str) -> String {
    format!("python3 -IS - \"$@\" <<'END'\n{source}\nEND")
}

/// A program that `scripts/setup` installs.
fn installed(name: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../../target/tools")
        .join(name);
    assert!(path.exists(), "run scripts/setup to install {name}");
    path.canonicalize().unwrap()
}
