//! Sites: what an approval or a named link extends to, and the documentation that may be read freely.

use url::Url;

/// Hosts on which strangers publish, each with how many segments of a path name one publisher's part. With 0, only a
/// secret or a query tells the parts apart, so there is no site to approve.
#[rustfmt::skip]
const SHARED: &[(&str, usize)] = &[
    ("api.github.com", 3), ("bitbucket.org", 2), ("codeberg.org", 2), ("codeload.github.com", 2),
    ("gist.github.com", 2), ("gist.githubusercontent.com", 2), ("github.com", 2), ("gitlab.com", 2),
    ("raw.githubusercontent.com", 2), ("sourceforge.net", 2), ("huggingface.co", 2), ("hub.docker.com", 2),
    ("dev.to", 1), ("medium.com", 1), ("reddit.com", 2), ("twitter.com", 1), ("x.com", 1), ("facebook.com", 1),
    ("linkedin.com", 2), ("notion.so", 1), ("sites.google.com", 2), ("s3.amazonaws.com", 1),
    ("storage.googleapis.com", 1), ("cdn.jsdelivr.net", 3), ("unpkg.com", 1),
    ("airtable.com", 0), ("api.telegram.org", 0), ("bit.ly", 0), ("calendly.com", 0), ("discord.com", 0),
    ("docs.google.com", 0), ("drive.google.com", 0), ("dropbox.com", 0), ("form.jotform.com", 0),
    ("form.typeform.com", 0), ("forms.gle", 0), ("forms.office.com", 0), ("formspree.io", 0),
    ("hooks.slack.com", 0), ("hooks.zapier.com", 0), ("ntfy.sh", 0), ("pastebin.com", 0), ("r.jina.ai", 0),
    ("script.google.com", 0), ("t.co", 0), ("t.me", 0), ("tinyurl.com", 0), ("web.archive.org", 0),
    ("webhook.site", 0),
];

/// Documentation whose access logs only its project can read. Hosts that show traffic to whoever publishes on them,
/// or that fetch what a path names, do not belong here.
#[rustfmt::skip]
const DOCUMENTATION: &[&str] = &[
    "dev.mysql.com", "developer.android.com", "developer.apple.com", "developer.mozilla.org", "doc.rust-lang.org",
    "docs.aws.amazon.com", "docs.djangoproject.com", "docs.docker.com", "docs.github.com", "docs.kernel.org",
    "docs.npmjs.com", "docs.oracle.com", "docs.python.org", "docs.rs", "docs.ruby-lang.org", "en.cppreference.com",
    "git-scm.com", "html.spec.whatwg.org", "kotlinlang.org", "kubernetes.io", "man7.org", "nodejs.org",
    "peps.python.org", "php.net", "postgresql.org", "react.dev", "rfc-editor.org", "sqlite.org", "typescriptlang.org",
];

fn host(url: &Url) -> &str {
    let host = url.host_str().unwrap_or_default().trim_end_matches('.');
    host.strip_prefix("www.").unwrap_or(host)
}

/// The start of the path that belongs to the URL's site: empty, except on a host where strangers publish. `None` if
/// the URL is on such a host, and names no one publisher's part of it.
pub(crate) fn own_path(url: &Url) -> Option<String> {
    let Some(&(_, depth)) = SHARED.iter().find(|row| row.0 == host(url)) else {
        return Some(String::new());
    };
    let segments: Vec<&str> = url
        .path_segments()?
        .take(depth)
        .filter(|it| !it.is_empty())
        .collect();
    // A server may decode `..%2f`, and so leave the part.
    let may_leave = url.path().to_lowercase().replace("%2e", ".").contains("..");
    (depth > 0 && segments.len() == depth && !may_leave).then(|| format!("/{}", segments.join("/")))
}

/// Whether the URL is a plain page of listed documentation. A query or an odd path could make a site redirect.
pub(crate) fn is_documentation(url: &Url) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "/._-~()+".contains(c);
    url.scheme() == "https"
        && url.authority() == url.host_str().unwrap_or_default()
        && DOCUMENTATION.contains(&host(url))
        && url.query().is_none()
        && url.path().chars().all(is_plain)
        && !url.path().contains("//")
}
