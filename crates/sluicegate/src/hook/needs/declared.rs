//! The needs that a command declares itself, as a refusal's note tells the model to do.

use anyhow::{Context as _, Result, bail};
use sluicegate_core::{NEEDS, Need};

use super::Forecast;
use super::paths::{Change, real};

const KINDS: &str = "checkout, clone, fetch, file, force-push, git-setting, port, program, push, read, remote, send, serve, variable or write";

impl Forecast<'_> {
    pub(super) fn declared(&mut self, list: &str) -> Result<()> {
        for entry in
            shlex::split(list).with_context(|| format!("a quote in {NEEDS} is not closed"))?
        {
            let (kind, value) = entry.split_once(':').unwrap_or((&entry, ""));
            let path = || {
                self.locate(value)
                    .map(|path| real(&path))
                    .with_context(|| format!("`{value}` in {NEEDS} is not a path"))
            };
            match kind {
                "read" => self.add(Need::Read(path()?)),
                "write" => {
                    let path = path()?;
                    let change = if value.ends_with('/') {
                        Change::Folder
                    } else {
                        Change::Name
                    };
                    let need = self.lend(&path, change).with_context(|| {
                        format!(
                            "{} is too wide a folder for {NEEDS}; name one inside it",
                            path.display()
                        )
                    })?;
                    self.add(need);
                }
                "file" => self.add(Need::Protected(path()?)),
                "checkout" => self.add(Need::Checkout(path()?)),
                "clone" => self.add(Need::Clone(path()?)),
                "git-setting" => self.add(Need::GitSetting {
                    key: value.into(),
                    value: None,
                }),
                "port" | "serve" => {
                    let port = value
                        .parse()
                        .with_context(|| format!("`{value}` in {NEEDS} is not a port"))?;
                    let is_own = sluicegate_sandbox::listeners(&[port])
                        .iter()
                        .any(|listener| listener.is_own);
                    self.add(if is_own {
                        Need::OwnPort(port)
                    } else if kind == "serve" {
                        Need::Serve(port)
                    } else {
                        Need::Port(port)
                    });
                }
                "variable" => self.variable(value),
                "program" => match shlex::split(value).unwrap_or_default().split_first() {
                    Some((name, arguments)) if !name.contains('/') => self.program(name, arguments),
                    _ => bail!("`{value}` in {NEEDS} is not a program's name and its arguments"),
                },
                "fetch" | "send" => self.url(value, kind == "send"),
                "remote" => self.remote(value),
                "push" | "force-push" => self.push_one(
                    self.line.pushed_to.clone().as_deref(),
                    value,
                    kind == "force-push",
                ),
                _ => bail!(
                    "`{entry}` in {NEEDS} is not a need; write KIND:VALUE, where KIND is {KINDS}"
                ),
            }
        }
        Ok(())
    }
}
