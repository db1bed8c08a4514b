//! Copies of the user's tool settings. The originals may hold tokens, so a copy keeps only known keys.

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::HostPattern;

/// The variables by which package managers are given a mirror.
const MIRROR_VARIABLES: &[&str] = &[
    "GOPROXY",
    "NPM_CONFIG_REGISTRY",
    "PIP_EXTRA_INDEX_URL",
    "PIP_INDEX_URL",
    "UV_DEFAULT_INDEX",
    "UV_INDEX_URL",
    "YARN_REGISTRY",
    "npm_config_registry",
];
const CARGO_TABLES: &[&str] = &[
    "alias",
    "build",
    "cargo-new",
    "doc",
    "net",
    "patch",
    "profile",
    "resolver",
    "source",
    "target",
    "term",
    "unstable",
];

/// Each copy's path under the home folder, and its text.
pub fn without_secrets(home: &Path) -> Vec<(PathBuf, String)> {
    let read = |name: &str| fs::read_to_string(home.join(name)).ok();
    let pip = read(".config/pip/pip.conf").or_else(|| read(".pip/pip.conf"));
    let copies = [
        (
            ".npmrc",
            read(".npmrc").map(|text| registries(&text, "registry")),
        ),
        (
            ".config/pip/pip.conf",
            pip.map(|text| format!("[global]\n{}", registries(&text, "index-url"))),
        ),
        (
            ".cargo/config.toml",
            read(".cargo/config.toml")
                .or_else(|| read(".cargo/config"))
                .and_then(|text| cargo(&text)),
        ),
    ];
    copies
        .into_iter()
        .filter_map(|(name, text)| Some((name.into(), text?)))
        .collect()
}

/// The path of the user's Cargo config, if it holds nothing that the filtered copy would leave out.
pub fn harmless_cargo_config(home: &Path) -> Option<PathBuf> {
    let path = home.join(".cargo/config.toml");
    let text = fs::read_to_string(&path).ok()?;
    (cargo(&text)?.parse::<toml::Table>().ok()? == text.parse().ok()?).then_some(path)
}

/// The package mirrors named in the user's and the system's settings. A project's settings are ignored, since the agent
/// can write them.
pub fn mirrors(home: &Path) -> Vec<HostPattern> {
    let read = |path: &str| fs::read_to_string(path).ok();
    let copies = without_secrets(home).into_iter().map(|(_, text)| text);
    let system = [("/etc/pip.conf", "index-url"), ("/etc/npmrc", "registry")];
    let system = system
        .into_iter()
        .filter_map(|(path, key)| Some(registries(&read(path)?, key)));
    let variables = MIRROR_VARIABLES
        .iter()
        .flat_map(env::var)
        .map(|value| format!("registry={value}"));
    let mut hosts = Vec::new();
    for text in copies.chain(system).chain(variables) {
        let settings = text.lines().filter_map(|line| line.split_once('='));
        let values = settings.filter(|(key, _)| {
            ["registry", "index", "index-url"]
                .iter()
                .any(|end| key.trim().ends_with(end))
        });
        let words = values.flat_map(|(_, value)| value.split([' ', '"', '\'', ',', '|']));
        let urls =
            words.filter_map(|word| word.trim_start_matches("sparse+").parse::<url::Url>().ok());
        hosts.extend(
            urls.filter(|url| url.scheme().starts_with("http"))
                .filter_map(|url| HostPattern::of(&url)),
        );
    }
    hosts
}

/// The `key = URL` lines whose key ends in `suffix`, unless the URL holds a login.
fn registries(text: &str, suffix: &str) -> String {
    let line = |line: &str| {
        let (key, value) = line.trim_start_matches('\u{feff}').split_once('=')?;
        let url = url::Url::parse(value.trim().trim_matches(['"', '\''])).ok()?;
        let is_plain =
            url.username().is_empty() && url.password().is_none() && url.query().is_none();
        (is_plain && key.trim().ends_with(suffix) && !key.trim().starts_with(['#', ';']))
            .then(|| format!("{}={url}\n", key.trim()))
    };
    text.lines().filter_map(line).collect()
}

fn cargo(text: &str) -> Option<String> {
    let mut table: toml::Table = text.parse().ok()?;
    let mut registries = table.remove("registries");
    table.retain(|name, _| CARGO_TABLES.contains(&name));
    for (_, registry) in registries
        .iter_mut()
        .filter_map(toml::Value::as_table_mut)
        .flatten()
    {
        registry.as_table_mut()?.retain(|key, _| key == "index");
    }
    table.extend(registries.map(|registries| ("registries".to_owned(), registries)));
    Some(table.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copies_keep_registries_and_drop_logins() {
        let npmrc = "\u{feff}registry=https://npm.example/\r\n//npm.example/:_authToken=canary\r\n\
                     @corp:registry=https://user:canary@corp.example/\r\n";
        assert_eq!(
            registries(npmrc, "registry"),
            "registry=https://npm.example/\n"
        );
        let config = "[build]\njobs = 2\n[env]\nKEY = 'canary'\n[registry]\ntoken = 'canary'\n\
                      [registries.corp]\nindex = 'sparse+https://corp.example/'\ntoken = 'canary'\n";
        let copy = cargo(config).unwrap();
        assert!(
            copy.contains("jobs") && copy.contains("corp.example") && !copy.contains("canary"),
            "{copy}"
        );
    }
}
