//! Parses the forms of URL and path that git accepts for a remote.

use std::path::{Path, PathBuf};

pub(crate) const SCHEME: &str = "sluicegate";

/// Removes the user and password from an HTTP(S) URL. Other URLs are unchanged, since an SSH user name is no secret.
pub fn without_login(url: &str) -> String {
    let parts = url
        .split_once("://")
        .filter(|(scheme, _)| scheme.ends_with("http") || scheme.ends_with("https"));
    parts.map_or(url.to_owned(), |(scheme, rest)| {
        let authority = rest.split(['/', '?', '#', '\\']).next().unwrap_or(rest);
        format!(
            "{scheme}://{}",
            &rest[authority.rfind('@').map_or(0, |at| at + 1)..]
        )
    })
}

/// The folder that `url` names, if it is on this machine. A relative one starts at `from`.
pub fn local_path(url: &str, from: &Path) -> Option<PathBuf> {
    let is_path = url
        .split_once(':')
        .is_none_or(|(before, _)| before.contains('/'));
    url.strip_prefix("file://")
        .or(is_path.then_some(url))
        .map(|path| from.join(path))
}

/// Normalises a remote's URL for comparison: removes any login, and resolves a local folder to its real path.
pub fn canonical(url: &str, from: &Path) -> String {
    match local_path(url, from) {
        Some(path) => path
            .canonicalize()
            .unwrap_or(path)
            .to_string_lossy()
            .into_owned(),
        None => without_login(url),
    }
}

/// The host of a remote's URL, in lower case, without user or port.
pub fn host_of(url: &str) -> Option<String> {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    let authority = rest.split('/').next()?;
    let host = authority
        .split_once('@')
        .map_or(authority, |(_, host)| host);
    let end = host.find(']').map_or(host.find(':'), |at| Some(at + 1));
    Some(host[..end.unwrap_or(host.len())].to_ascii_lowercase())
}

pub(crate) struct Ssh {
    /// Includes `user@`, if the URL has a user.
    pub host: String,
    pub port: Option<u16>,
    pub path: String,
}

impl Ssh {
    pub fn of(url: &str) -> Option<Self> {
        let ssh = match url.split_once("://") {
            Some(("ssh" | "git+ssh" | "ssh+git", rest)) => {
                let (authority, path) = rest.split_at(rest.find('/')?);
                let port = authority
                    .rsplit_once(':')
                    .and_then(|(host, port)| Some((host, port.parse().ok()?)));
                Self {
                    host: port
                        .map_or(authority, |(host, _)| host)
                        .replace(['[', ']'], ""),
                    port: port.map(|(_, port)| port),
                    path: path
                        .strip_prefix("/~")
                        .map_or(path.to_owned(), |rest| format!("~{rest}")),
                }
            }
            Some(_) => return None,
            None => {
                let (host, path) = url
                    .split_once(':')
                    .filter(|(_, path)| !path.starts_with(':'))?;
                Self {
                    host: host.to_owned(),
                    port: None,
                    path: path.to_owned(),
                }
            }
        };
        (!ssh.host.starts_with('-') && !ssh.path.starts_with('-')).then_some(ssh)
    }
}

#[test]
fn each_form_is_read_as_git_reads_it() {
    assert_eq!(
        without_login("https://me:p@ss@code.example/a@b"),
        "https://code.example/a@b"
    );
    assert_eq!(
        without_login("https://far.example\\@code.example/"),
        "https://far.example\\@code.example/"
    );
    assert_eq!(
        local_path("../a:b", Path::new("/w")),
        Some("/w/../a:b".into())
    );
    assert_eq!(local_path("git@code.example:a/b", Path::new("/w")), None);
    let ssh = |url| Ssh::of(url).map(|ssh| format!("{} {:?} {}", ssh.host, ssh.port, ssh.path));
    assert_eq!(
        ssh("git@code.example:a/b.git").unwrap(),
        "git@code.example None a/b.git"
    );
    assert_eq!(
        ssh("ssh://code.example:2222/~me/a").unwrap(),
        "code.example Some(2222) ~me/a"
    );
    assert_eq!(ssh("-oProxyCommand=run:a").or(ssh("ext::run")), None);
}
