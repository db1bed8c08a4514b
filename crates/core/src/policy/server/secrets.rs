//! Which of the values in a server's entry are credentials.

use std::path::Path;

use super::Server;
use crate::model::Host;
use crate::policy::remote::Remote;
use crate::policy::template::Template;

/// Variables that describe the machine. Masking them would garble every path in a result.
const PLAIN_VARIABLES: &[&str] = &[
    "HOME", "LANG", "LOGNAME", "PATH", "PWD", "SHELL", "TERM", "TMPDIR", "TZ", "USER", "USERNAME",
];
/// A value written into the config itself is masked if its name has one of these words.
const SECRET_WORDS: &[&str] = &[
    "APIKEY",
    "AUTH",
    "AUTHORIZATION",
    "CREDENTIAL",
    "KEY",
    "PASS",
    "PASSWD",
    "PASSWORD",
    "PAT",
    "SECRET",
    "TOKEN",
];

impl Server {
    /// The values that must never reach the model or a log, each with its name.
    pub(in crate::policy) fn secrets(&self, host: &Host) -> Vec<(String, String)> {
        let templates = self
            .command
            .iter()
            .chain(&self.args)
            .chain(self.env.values())
            .chain(&self.cwd)
            .chain(self.remote.iter().flat_map(Remote::templates));
        let from_variables = templates
            .flat_map(Template::variables)
            .filter(|name| !PLAIN_VARIABLES.contains(name))
            .filter_map(|name| Some((name.to_owned(), host.variable(name)?)));
        let written = self.env.iter().filter(|(key, _)| names_secret(key));
        let written = written.filter_map(|(key, value)| {
            Some((key.clone(), value.expand(&|name| host.variable(name)).ok()?))
        });
        let is_folder =
            |value: &str| Path::new(value).is_absolute() && (host.is_folder)(Path::new(value));
        from_variables
            .chain(written)
            .chain(self.remote.iter().flat_map(|remote| remote.secrets(host)))
            .filter(|(_, value)| !value.is_empty() && !is_folder(value))
            .collect()
    }
}

pub(in crate::policy) fn names_secret(name: &str) -> bool {
    name.to_uppercase()
        .split(['_', '-'])
        .any(|word| SECRET_WORDS.contains(&word))
}
