//! Which of the values in a server's entry are credentials.

use std::collections::BTreeSet;
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::percent_decode_str;

use super::Server;
use super::remote::Remote;
use super::template::Template;
use crate::model::Host;
use crate::scan::is_setting;
use crate::scan::normalise::SHORTEST_SECRET;

/// Variables that describe the machine. Masking them would garble every path in a result.
const PLAIN_VARIABLES: &[&str] = &[
    "DBUS_SESSION_BUS_ADDRESS",
    "DISPLAY",
    "HOME",
    "LANG",
    "LOGNAME",
    "PATH",
    "PWD",
    "SHELL",
    "TERM",
    "TMPDIR",
    "TZ",
    "USER",
    "USERNAME",
    "WAYLAND_DISPLAY",
    "XAUTHORITY",
];
/// A server inherits these with any login that they hold.
const PROXIES: &[&str] = &["ALL_PROXY", "HTTPS_PROXY", "HTTP_PROXY"];
/// A server inherits these only if they hold no login.
const INDEXES: &[&str] = &[
    "NPM_CONFIG_REGISTRY",
    "PIP_INDEX_URL",
    "UV_DEFAULT_INDEX",
    "UV_INDEX_URL",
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
    pub(super) fn secrets(&self, host: &Host) -> Vec<(String, String)> {
        let from_variables = self
            .variables(host)
            .filter(|(name, value)| !is_setting(name, value));
        let written = self.env.iter().filter(|(key, _)| names_secret(key));
        let written = written.filter_map(|(key, value)| {
            Some((key.clone(), value.expand(&|name| host.variable(name)).ok()?))
        });
        let is_folder =
            |value: &str| Path::new(value).is_absolute() && (host.is_folder)(Path::new(value));
        from_variables
            .chain(written)
            .chain(self.remote.iter().flat_map(|remote| remote.secrets(host)))
            .chain(proxy_logins(host).filter(|_| self.command.is_some()))
            .filter(|(_, value)| !value.is_empty() && !is_folder(value))
            .collect()
    }

    /// The variables whose values are not masked because they look like settings.
    pub(super) fn settings(&self, host: &Host) -> BTreeSet<String> {
        let secrets = self.secrets(host);
        let is_masked = |value: &String| secrets.iter().any(|(_, secret)| secret == value);
        self.variables(host)
            .filter(|(name, value)| is_setting(name, value) && !is_masked(value))
            .map(|(name, _)| name)
            .collect()
    }

    /// The variables that the server would inherit but for their credentials.
    pub(super) fn withheld_variables<'a>(&self, host: &'a Host) -> Vec<&'a String> {
        let inherits = self.command.is_some() && self.sandbox.is_none();
        among(INDEXES, host)
            .filter(|(name, value)| {
                inherits && value.contains(['@', '?']) && !self.env.contains_key(*name)
            })
            .map(|(name, _)| name)
            .collect()
    }

    /// The variables that the entry names, with their values.
    fn variables(&self, host: &Host) -> impl Iterator<Item = (String, String)> {
        let templates = self
            .command
            .iter()
            .chain(&self.args)
            .chain(self.env.values())
            .chain(&self.cwd)
            .chain(self.remote.iter().flat_map(Remote::templates));
        templates
            .flat_map(Template::variables)
            .filter(|name| !PLAIN_VARIABLES.contains(name))
            .filter_map(|name| Some((name.to_owned(), host.variable(name)?)))
    }
}

fn among<'a>(names: &[&str], host: &'a Host) -> impl Iterator<Item = (&'a String, &'a String)> {
    (host.variables.iter()).filter(|(name, _)| names.iter().any(|it| it.eq_ignore_ascii_case(name)))
}

/// Each proxy's login in the forms that a server could print it in.
fn proxy_logins(host: &Host) -> impl Iterator<Item = (String, String)> {
    among(PROXIES, host).flat_map(|(name, address)| {
        // The scheme is optional, so this is not always a URL.
        let address = address
            .split_once("://")
            .map_or(&**address, |(_, rest)| rest);
        let login = address.rsplit_once('@').map_or("", |(login, _)| login);
        let password = login.split_once(':').map_or(login, |(_, it)| it);
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let forms = [
            login.into(),
            password.into(),
            decoded(password),
            BASE64_STANDARD.encode(decoded(login)),
        ];
        (forms.into_iter())
            .filter(|form: &String| form.len() >= SHORTEST_SECRET)
            .map(|form| (name.clone(), form))
            .collect::<Vec<_>>()
    })
}

pub(super) fn names_secret(name: &str) -> bool {
    name.to_uppercase()
        .split(['_', '-'])
        .any(|word| SECRET_WORDS.contains(&word))
}
