//! Tells from a command line which pack fits a server, and which folders it was given.

#[derive(Debug, PartialEq, Eq)]
pub struct Recognised {
    pub pack: &'static str,
    /// As the command line writes them.
    pub folders: Vec<String>,
}

/// `words` is the command followed by its arguments.
pub fn recognise(words: &[String]) -> Option<Recognised> {
    let (index, pack) = words
        .iter()
        .enumerate()
        .find_map(|(index, word)| Some((index, pack_of(word)?)))?;
    let own = &words[index + 1..];
    let mut folders: Vec<String> = match pack {
        "filesystem" => own
            .iter()
            .filter(|word| !word.starts_with('-'))
            .cloned()
            .collect(),
        "git" => repository(own).into_iter().collect(),
        "desktop-commander" => Vec::new(),
        _ => {
            return Some(Recognised {
                pack,
                folders: Vec::new(),
            });
        }
    };
    // A server that was given no folder works wherever it is started.
    if folders.is_empty() {
        folders.push(".".into());
    }
    Some(Recognised { pack, folders })
}

/// Each pack's packages, programs and images.
const NAMES: &[(&str, &[&str])] = &[
    (
        "filesystem",
        &[
            "@modelcontextprotocol/server-filesystem",
            "mcp-server-filesystem",
            "mcp/filesystem",
        ],
    ),
    (
        "memory",
        &[
            "@modelcontextprotocol/server-memory",
            "mcp-server-memory",
            "mcp/memory",
        ],
    ),
    (
        "fetch",
        &["mcp-server-fetch", "mcp_server_fetch", "mcp/fetch"],
    ),
    ("git", &["mcp-server-git", "mcp_server_git", "mcp/git"]),
    ("time", &["mcp-server-time", "mcp_server_time", "mcp/time"]),
    ("github", &["github-mcp-server"]),
    (
        "atlassian",
        &["mcp-atlassian", "mcp_atlassian", "mcp/atlassian"],
    ),
    ("chrome-devtools", &["chrome-devtools-mcp"]),
    ("context7", &["context7-mcp", "mcp/context7"]),
    ("dbhub", &["dbhub"]),
    ("desktop-commander", &["desktop-commander"]),
    (
        "gmail",
        &["server-gmail-autoauth-mcp", "gmail-mcp", "mcp/gmail"],
    ),
    (
        "google-workspace",
        &["workspace-mcp", "google_workspace_mcp"],
    ),
    ("kubernetes", &["mcp-server-kubernetes", "mcp/kubernetes"]),
    ("notion", &["notion-mcp-server", "mcp/notion"]),
    (
        "playwright",
        &[
            "@playwright/mcp",
            "playwright-mcp",
            "playwright/mcp",
            "mcp/playwright",
        ],
    ),
    ("sentry", &["@sentry/mcp-server", "sentry-mcp"]),
    (
        "sequential-thinking",
        &[
            "server-sequential-thinking",
            "mcp-server-sequential-thinking",
            "mcp/sequentialthinking",
        ],
    ),
    (
        "slack",
        &[
            "@modelcontextprotocol/server-slack",
            "mcp-server-slack",
            "slack-mcp-server",
            "slack-mcp-server-linux-amd64",
            "slack-mcp-server-linux-arm64",
            "slack-mcp-server-darwin-arm64",
            "mcp/slack",
        ],
    ),
    (
        "sqlite",
        &["mcp-server-sqlite", "mcp_server_sqlite", "mcp/sqlite"],
    ),
    ("supabase", &["mcp-server-supabase"]),
];

/// Each pack's hosted server.
const HOSTED: [(&str, &str); 4] = [
    ("context7", "https://mcp.context7.com/"),
    ("github", "https://api.githubcopilot.com/mcp"),
    ("sentry", "https://mcp.sentry.dev/"),
    ("supabase", "https://mcp.supabase.com/"),
];

/// The packs of servers that act on this machine, so that a sandbox takes something from them.
pub const CONFINABLE: [&str; 3] = ["chrome-devtools", "desktop-commander", "playwright"];

pub fn recognise_remote(url: &str) -> Option<Recognised> {
    let (pack, _) = HOSTED.into_iter().find(|it| url.starts_with(it.1))?;
    Some(Recognised {
        pack,
        folders: Vec::new(),
    })
}

/// The one SQL dialect that these texts name, as a URL's scheme or else as a word.
pub fn dialect(texts: impl Iterator<Item = String>) -> Option<&'static str> {
    const NAMED: [(&str, &str); 5] = [
        ("postgres", "postgresql"),
        ("postgresql", "postgresql"),
        ("mysql", "mysql"),
        ("mariadb", "mysql"),
        ("sqlite", "sqlite"),
    ];
    let text = Vec::from_iter(texts).join(" ").to_lowercase();
    let is_other = ["sqlserver", "mssql", "oracle", "clickhouse"]
        .iter()
        .any(|it| text.contains(it));
    let only = |ending: &str| {
        let mut found = NAMED
            .iter()
            .filter(|it| text.contains(&format!("{}{ending}", it.0)))
            .map(|it| it.1);
        found.next().filter(|first| found.all(|it| it == *first))
    };
    only("://").or_else(|| only("")).filter(|_| !is_other)
}

fn pack_of(word: &str) -> Option<&'static str> {
    let word = format!("/{}", word.replace('\\', "/"));
    let names_it = |name: &&str| {
        word.rsplit_once(&format!("/{name}"))
            .is_some_and(|(_, rest)| {
                ["", ".exe", ".cmd", "/dist/index.js", "/cli.js"].contains(&rest)
                    || rest.starts_with(['@', ':', '=', '>', '~'])
            })
    };
    NAMES
        .iter()
        .find(|(_, names)| names.iter().any(names_it))
        .map(|(pack, _)| *pack)
}

fn repository(arguments: &[String]) -> Option<String> {
    let mut rest = arguments.iter();
    while let Some(word) = rest.next() {
        if word == "--repository" || word == "-r" {
            return rest.next().cloned();
        }
        if let Some(folder) = word.strip_prefix("--repository=") {
            return Some(folder.into());
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packs_are_recognised_however_the_server_is_started() {
        for (line, want) in [
            (
                "npx -y @modelcontextprotocol/server-filesystem@2026.8.31 /a /b",
                Some("filesystem /a /b"),
            ),
            (
                "node /n/@modelcontextprotocol/server-filesystem/dist/index.js /a",
                Some("filesystem /a"),
            ),
            (
                "docker run -i --mount src=/a,dst=/p mcp/filesystem:latest /p",
                Some("filesystem /p"),
            ),
            (
                "mcp-server-filesystem /src/github-mcp-server",
                Some("filesystem /src/github-mcp-server"),
            ),
            (
                "uvx mcp-server-git==2026.10.19 --repository /r",
                Some("git /r"),
            ),
            (
                "python -m mcp_server_git --repository=/r -v",
                Some("git /r"),
            ),
            ("uvx mcp-server-git", Some("git .")),
            (r"C:\bin\mcp-server-time.exe", Some("time")),
            (
                "docker run -i ghcr.io/github/github-mcp-server",
                Some("github"),
            ),
            ("npx @playwright/mcp@latest --headless", Some("playwright")),
            (
                "npx -y @wonderwhy-er/desktop-commander@latest",
                Some("desktop-commander ."),
            ),
            (
                "docker run -i --rm bytebase/dbhub --dsn postgres://db/shop",
                Some("dbhub"),
            ),
            ("npx mcp-server-github-actions", None),
            ("npx @modelcontextprotocol/server-github", None),
        ] {
            let words: Vec<String> = line.split(' ').map(Into::into).collect();
            let got = recognise(&words)
                .map(|found| format!("{} {}", found.pack, found.folders.join(" ")));
            assert_eq!(got.as_deref().map(str::trim_end), want, "{line}");
        }
    }
}
