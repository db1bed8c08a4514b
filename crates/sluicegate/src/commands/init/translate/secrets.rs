//! Guesses which values of a client's entry are secrets.
//!
//! A secret stays in the client's file and reaches the server as a variable, whose value the
//! gateway masks in results. Doing that to every value would garble a region or a site's address.

/// `name` is the variable, or the flag before the value.
pub fn is_secret(name: &str, value: &str) -> bool {
    let is_path = value.starts_with(['/', '.', '~']) || value.get(1..3) == Some(":\\");
    let is_switch = ["true", "false", "0", "1"].contains(&value);
    // The next flag is not the value of the last, but it may hold a value of its own.
    if value.starts_with("--") {
        return value.contains('=') && holds_secret(value);
    }
    !is_path && !is_switch && (names_secret(name) || holds_secret(value))
}

fn names_secret(name: &str) -> bool {
    const ANYWHERE: [&str; 9] = [
        "token",
        "secret",
        "password",
        "passwd",
        "passphrase",
        "apikey",
        "credential",
        "cookie",
        "authorization",
    ];
    const WORDS: [&str; 11] = [
        "key", "pass", "pwd", "pat", "auth", "dsn", "bearer", "header", "headers", "session",
        "webhook",
    ];
    let name = name.to_lowercase();
    ANYWHERE.iter().any(|part| name.contains(part))
        || name
            .split(|c: char| !c.is_ascii_alphanumeric())
            .any(|word| WORDS.contains(&word))
}

fn holds_secret(value: &str) -> bool {
    let has_login = value.split_once("://").is_some_and(|(_, rest)| {
        rest.split('/')
            .next()
            .is_some_and(|host| host.contains(':') && host.contains('@'))
    });
    // Such as `--api-key=...`, `?token=...`, `Authorization: ...` or `{"apiKey": ...}`.
    let assigns = value.split(['&', '?', ';', ',']).any(|field| {
        field.split_once(['=', ':']).is_some_and(|(name, rest)| {
            !name.contains('/') && !rest.is_empty() && names_secret(name)
        })
    });
    let is_random = |run: &str| {
        run.len() >= 20
            && run.contains(|c: char| c.is_ascii_digit())
            && run.contains(|c: char| c.is_ascii_alphabetic())
    };
    // The digest of an image or a commit is random too, but public.
    let before_digest = value.split(['@', '#']).next().unwrap_or_default();
    has_login
        || assigns
        || before_digest
            .split(|c: char| !c.is_ascii_alphanumeric())
            .any(is_random)
}

#[cfg(test)]
mod tests {
    use super::is_secret;

    #[test]
    fn credentials_are_told_from_settings() {
        for (name, value, want) in [
            ("MAIL_TOKEN", "hunter2", true),
            ("--api-key", "hunter2", true),
            ("", "--api-key=hunter2", true),
            ("", "postgres://app:hunter2@db.example/shop", true),
            ("", "https://mcp.example/sse?token=hunter2", true),
            ("", r#"{"apiKey":"hunter2"}"#, true),
            ("X", "a1b2c3d4e5f6a7b8c9d0e1f2", true),
            ("KEY_FILE", "/etc/app/key.pem", false),
            ("--no-auth", "--verbose", false),
            ("AWS_REGION", "us-east-1", false),
            ("SITE", "https://wiki.corp.example", false),
            ("", "mcp/git@sha256:a1b2c3d4e5f6a7b8c9d0e1f2", false),
            ("-e", "GITHUB_PERSONAL_ACCESS_TOKEN", false),
        ] {
            assert_eq!(is_secret(name, value), want, "{name} {value}");
        }
    }
}
