//! Has the user's own program sign a commit or a tag.

use super::GitGuard;
use sluicegate_sandbox::Helper;
use std::io::{Read, Write};

const LARGEST_SIGNED: u64 = 16 << 20;

impl GitGuard {
    pub fn signer(&self) -> Option<&'static str> {
        self.setup.settings.signer()
    }

    /// Signs for git, and returns the exit code. For any other use it returns `None`, and the real program runs in the
    /// sandbox.
    pub fn sign(&self, mut helper: Helper) -> Option<u8> {
        let args: Vec<&str> = helper
            .args
            .iter()
            .map(|word| word.to_str())
            .collect::<Option<_>>()?;
        let sign = |object: &[u8]| self.setup.settings.sign(&self.setup.git, object);
        let signed = match args[1..] {
            ["-Y", "sign", "-n", "git", .., file] => {
                sign(&helper.process.run(&["cat", "--", file])?).map(|signature| {
                    let script = r#"printf %s "$1" > "$2.sig""#;
                    helper.process.run(&[
                        "sh",
                        "-c",
                        script,
                        "sh",
                        &String::from_utf8_lossy(&signature),
                        file,
                    ]);
                })
            }
            ["--status-fd=2", "-bsau", _] => {
                helper.process.open_input();
                let mut object = Vec::new();
                (&mut helper.stdin)
                    .take(LARGEST_SIGNED)
                    .read_to_end(&mut object)
                    .ok()?;
                let written =
                    sign(&object).and_then(|signature| helper.stdout.write_all(&signature));
                written.and_then(|()| helper.stderr.write_all(b"\n[GNUPG:] SIG_CREATED \n"))
            }
            _ => return None,
        };
        Some(
            signed
                .map_err(|error| writeln!(helper.stderr, "sluicegate: {error}"))
                .is_err()
                .into(),
        )
    }
}
