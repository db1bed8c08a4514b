//! Signs a commit or a tag for a git in the sandbox, where the user's key is out of reach.

use std::fs;
use std::io;

use crate::{Git, Settings, output};

impl Settings {
    /// The program that git starts in order to sign, if the user has set that up.
    pub fn signer(&self) -> Option<&'static str> {
        let is_on = |key| {
            self.get(key)
                .is_some_and(|value| !["false", "no", "off", "0"].contains(&value))
        };
        let is_set_up = self.get("user.signingkey").is_some()
            || is_on("commit.gpgsign")
            || is_on("tag.gpgsign");
        is_set_up.then(|| match self.get("gpg.format") {
            Some("ssh") => "ssh-keygen",
            Some("x509") => "gpgsm",
            _ => "gpg",
        })
    }

    /// The signature of `object`, by the user's own program and key. Nothing but a commit or a tag is signed.
    pub fn sign(&self, git: &Git, object: &[u8]) -> io::Result<Vec<u8>> {
        let is_object = object.starts_with(b"tree ") || object.starts_with(b"object ");
        let signer = self
            .signer()
            .filter(|_| is_object)
            .ok_or_else(|| io::Error::other("only commits and tags are signed"))?;
        let key = self.get("user.signingkey");
        if signer != "ssh-keygen" {
            let keys = if signer == "gpg" {
                ["gpg.openpgp.program", "gpg.program"]
            } else {
                ["gpg.x509.program"; 2]
            };
            let mut command = git.beside(
                keys.into_iter()
                    .find_map(|key| self.get(key))
                    .unwrap_or(signer),
            );
            let user = key
                .or(self.get("user.email"))
                .into_iter()
                .flat_map(|user| ["-u", user]);
            return output(command.arg("-bsa").args(user), object);
        }
        let key = key.ok_or_else(|| io::Error::other("`user.signingkey` is not set"))?;
        let folder = tempfile::tempdir()?;
        let mut command = git.beside(self.get("gpg.ssh.program").unwrap_or(signer));
        command.args(["-Y", "sign", "-n", "git", "-f"]);
        match key
            .strip_prefix("key::")
            .or(key.starts_with("ssh-").then_some(key))
        {
            Some(public) => {
                fs::write(folder.path().join("key"), public)?;
                command.arg(folder.path().join("key")).arg("-U")
            }
            None => command.arg(self.locate(key)),
        };
        fs::write(folder.path().join("object"), object)?;
        output(command.arg(folder.path().join("object")), b"")?;
        fs::read(folder.path().join("object.sig"))
    }
}
