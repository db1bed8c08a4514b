//! Which of the user's variables a confined command gets without asking.

use crate::scan::has_credential_name;

/// Prefixes of variables that point to things on this machine, which the sandbox replaces or keeps out of reach.
const OF_THE_MACHINE: &[&str] = &[
    "BASH_",
    "CLAUDE_",
    "CODEX_",
    "COPILOT_",
    "CURSOR_",
    "DBUS_",
    "DISPLAY",
    "GEMINI_",
    "GIT_CONFIG",
    "GIT_SSH",
    "GPG_",
    "LD_",
    "LS_COLORS",
    "OPENCLAW_",
    "OPENCODE_",
    "PI_",
    "SLUICEGATE_",
    "SSH_",
    "TMUX",
    "VSCODE_",
    "WAYLAND_",
    "XAUTHORITY",
    "XDG_",
];
const REPLACED: &[&str] = &[
    "_",
    "CARGO_HOME",
    "ENV",
    "GOCACHE",
    "GOMODCACHE",
    "GOPATH",
    "HOME",
    "MAIL",
    "OLDPWD",
    "PATH",
    "PWD",
    "SHLVL",
    "TEMP",
    "TMP",
    "TMPDIR",
];
const REPLACED_ENDINGS: &[&str] = &[
    "_BUNDLE",
    "_CACHE",
    "_CAINFO",
    "_CERT",
    "_CERTS",
    "_CERT_DIR",
    "_CERT_FILE",
    "_PROXY",
];
/// Name endings that mark an ordinary setting, whose value may be longer without counting as a possible secret.
const SETTINGS: &[&str] = &[
    "ARGS",
    "DATE",
    "DEBUG",
    "DIR",
    "EDITOR",
    "ENV",
    "ENVIRONMENT",
    "FLAGS",
    "HOME",
    "HOST",
    "INDEX",
    "LEVEL",
    "LOG",
    "MODE",
    "MODULE",
    "OPTIONS",
    "OPTS",
    "PAGER",
    "PATH",
    "PORT",
    "PROXY",
    "REGION",
    "REGISTRY",
    "ROOT",
    "URL",
    "VERSION",
    "ZONE",
];
/// A value that starts with one of these is taken for a path, even if it looks random.
const TOP_FOLDERS: &[&str] = &[
    "/Users/", "/home/", "/mnt/", "/nix/", "/opt/", "/root/", "/srv/", "/tmp/", "/usr/", "/var/",
];
const LONGEST_WORD: usize = 14;
const LONGEST_NUMBER: usize = 5;
const LONGEST_SETTING: usize = 400;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variable {
    Harmless,
    /// May hold a credential, so it is passed on only with approval.
    Withheld,
    /// Never passed on, because it would be meaningless inside the sandbox.
    Dropped,
}

impl Variable {
    pub fn of(name: &str, value: &str) -> Self {
        let upper = name.to_ascii_uppercase();
        let ends_in = |endings: &[&str]| endings.iter().any(|ending| upper.ends_with(ending));
        let is_named_like_secret = has_credential_name(&name.to_ascii_lowercase());
        if upper.starts_with("SLUICEGATE_") || REPLACED.contains(&name) || ends_in(REPLACED_ENDINGS)
        {
            return Self::Dropped;
        }
        if OF_THE_MACHINE.iter().any(|start| upper.starts_with(start)) {
            return Self::Dropped;
        }
        let is_place = |path: &str| {
            TOP_FOLDERS.iter().any(|top| path.starts_with(top))
                && !path.contains([' ', '=', '?', '#'])
        };
        if !is_named_like_secret && ends_in(SETTINGS) && value.split(':').all(is_place) {
            return Self::Harmless;
        }
        let is_plain = |piece: &str| {
            let letters = piece.trim_end_matches(|c: char| c.is_ascii_digit());
            let is_word = letters.len() <= LONGEST_WORD && letters.chars().all(char::is_alphabetic);
            let is_one_case = letters.chars().skip(1).all(char::is_lowercase)
                || letters.chars().all(char::is_uppercase);
            piece.len() <= 3
                || is_word
                    && is_one_case
                    && piece.len() - letters.len()
                        <= if letters.is_empty() {
                            LONGEST_NUMBER
                        } else {
                            0
                        }
        };
        let is_only_a_user = |start: &str| {
            start
                .split_once("://")
                .is_some_and(|(_, user)| user.chars().all(char::is_lowercase))
        };
        let longest = if ends_in(SETTINGS) {
            LONGEST_SETTING
        } else {
            LONGEST_WORD
        };
        let is_harmless = !is_named_like_secret
            && value.len() <= longest
            && !value.contains(['?', '#'])
            && value
                .rsplit_once('@')
                .is_none_or(|(start, _)| is_only_a_user(start))
            && !has_credential_name(
                &value
                    .to_ascii_lowercase()
                    .replace(|c: char| !c.is_alphanumeric(), "_"),
            )
            && value.split(|c: char| !c.is_alphanumeric()).all(is_plain);
        if is_harmless {
            Self::Harmless
        } else {
            Self::Withheld
        }
    }
}

#[test]
fn only_what_is_plainly_a_setting_is_passed_on() {
    for (want, settings) in [
        (
            Variable::Harmless,
            "APP_ENV=dev PORT=3000 DEBUG=app:* RUST_LOG=app=debug,hyper=warn AWS_REGION=eu-west-1 CC=clang CFLAGS=-O2 PYTHONPATH=src:lib API_URL=http://localhost:8080/v1 NODE_OPTIONS=--max-old-space-size=4096 DATABASE_URL=postgres://app@localhost/app EMPTY= CARGO_TARGET_DIR=/home/u2041/.cache/target CLASSPATH=/opt/a1b2.jar:/usr/c",
        ),
        (
            Variable::Withheld,
            "API_KEY=dev PGPASSWORD=postgres DATABASE_URL=postgres://app:pw@localhost/app HOOK_URL=https://a.example/T0AB12CD34/x9Y8z7 NOTE=correct-horse-battery CODE=hunter22 PIN=123456 JAVA_OPTS=-Dpassword=open HOOK_PATH=/T0AB12CD34/x9Y8z7",
        ),
        (
            Variable::Dropped,
            "SSH_AUTH_SOCK=/run/agent SLUICEGATE_HOST_TOKEN=a LD_PRELOAD=a https_proxy=proxy HOME=/home/dev",
        ),
    ] {
        for (name, value) in settings
            .split(' ')
            .filter_map(|setting| setting.split_once('='))
        {
            assert_eq!(Variable::of(name, value), want, "{name}");
        }
    }
}
