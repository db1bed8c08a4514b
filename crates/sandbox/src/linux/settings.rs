//! Copies of the user's tool settings. The originals may hold tokens, so a copy keeps only known keys.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use super::layout::Layout;

const GIT_KEYS: &str = r"^(user\.(name|email)|init\.defaultbranch|safe\.directory|core\.(autocrlf|eol)|pull\.(rebase|ff))$";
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
pub fn without_secrets(layout: &Layout, home: &Path) -> Vec<(PathBuf, String)> {
    let read = |name: &str| fs::read_to_string(home.join(name)).ok();
    let pip = read(".config/pip/pip.conf").or_else(|| read(".pip/pip.conf"));
    let copies = [
        (".gitconfig", git(layout, home)),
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
            read(".cargo/config.toml").and_then(|text| cargo(&text)),
        ),
    ];
    copies
        .into_iter()
        .filter_map(|(name, text)| Some((name.into(), text?)))
        .collect()
}

/// Cargo's settings, if a copy would leave nothing out.
pub fn harmless_cargo_config(home: &Path) -> Option<PathBuf> {
    let path = home.join(".cargo/config.toml");
    let text = fs::read_to_string(&path).ok()?;
    (cargo(&text)?.parse::<toml::Table>().ok()? == text.parse().ok()?).then_some(path)
}

/// Asks git, because only it knows which included files apply in this folder.
fn git(layout: &Layout, home: &Path) -> Option<String> {
    let elsewhere = env::var_os("XDG_CONFIG_HOME")
        .map_or(home.join(".config"), PathBuf::from)
        .join("git/config");
    if !home.join(".gitconfig").exists() && !elsewhere.exists() {
        return None;
    }
    let mut git = Command::new(layout.trusted_program("git")?);
    git.args([
        "config",
        "--global",
        "--includes",
        "--null",
        "--get-regexp",
        GIT_KEYS,
    ])
    .stdin(Stdio::null());
    let output = git
        .current_dir(if layout.shows(&layout.cwd) {
            &layout.cwd
        } else {
            home
        })
        .output()
        .ok()?;
    let entry = |entry: &str| {
        let (name, value) = entry.split_once('\n')?;
        let (section, key) = name.split_once('.')?;
        let value = value
            .replace('\\', r"\\")
            .replace('"', "\\\"")
            .replace('\n', r"\n");
        Some(format!("[{section}]\n{key} = \"{value}\"\n"))
    };
    Some(
        String::from_utf8_lossy(&output.stdout)
            .split('\0')
            .filter_map(entry)
            .collect(),
    )
}

/// The `key = URL` lines whose key ends in `suffix`, unless the URL holds a login.
fn registries(text: &str, suffix: &str) -> String {
    let line = |line: &str| {
        let (key, value) = line.trim_start_matches('\u{feff}').split_once('=')?;
        let url = url::Url::parse(value.trim().trim_matches(['"', '\''])).ok()?;
        let is_plain =
            url.username().is_empty() && url.password().is_none() && url.query().is_none();
        (is_plain && key.trim().ends_with(suffix) && !key.starts_with(['#', ';']))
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
