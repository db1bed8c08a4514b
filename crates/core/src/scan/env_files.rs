//! Tells the credentials in a `.env` file from its ordinary settings.

use std::path::Path;

use super::named_values::{is_named_credential, is_ordinary};

const SAMPLES: &[&str] = &["dist", "example", "sample", "template"];
const SHORTEST_RANDOM: usize = 20;

pub fn is_env_file(path: &Path) -> bool {
    let name = path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase();
    let is_sample = name.split('.').any(|part| SAMPLES.contains(&part));
    // These are JavaScript expressions that people search for, not files.
    let is_code = name.ends_with("process.env") || name.ends_with("import.meta.env");
    !is_sample
        && !is_code
        && (name.starts_with(".env.")
            || name.ends_with(".env")
            || name == ".envrc"
            || name == ".dev.vars")
}

/// Whatever stands before a name, such as `export` or a line number, is passed over.
pub fn credentials_in_env_file(text: &str) -> Vec<String> {
    let settings = text.split(['\n', '\r']).filter_map(|line| {
        let (before, value) = line.split_once('=')?;
        let name = before
            .trim_end()
            .rsplit(|c: char| !c.is_ascii_alphanumeric() && c != '_')
            .next()?;
        Some((name.to_lowercase(), unquoted(value.trim())))
    });
    let found = settings.flat_map(|(name, value)| credentials(&name, value));
    found.map(str::to_owned).collect()
}

fn unquoted(value: &str) -> &str {
    let quoted = ['"', '\'', '`'].into_iter().find_map(|quote| {
        let inside = value.strip_prefix(quote)?;
        // The closing quote is the first that is followed by nothing, or only by a comment.
        let mut ends = inside.match_indices(quote).map(|(at, _)| at);
        let end = ends.find(|at| {
            let rest = &inside[at + 1..];
            rest.is_empty() || rest.starts_with([' ', '\t']) && rest.trim_start().starts_with('#')
        });
        Some(&inside[..end.or(inside.rfind(quote)).unwrap_or(inside.len())])
    });
    quoted.unwrap_or_else(|| value.split(" #").next().unwrap_or(value).trim_end())
}

fn credentials<'a>(name: &str, value: &'a str) -> Vec<&'a str> {
    let mut random_runs = value
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|run| {
            run.len() >= SHORTEST_RANDOM
                && run.contains(|c: char| c.is_ascii_digit())
                && run.contains(char::is_alphabetic)
        });
    if let Some((_, address)) = value.split_once("://") {
        let password = address
            .rsplit_once('@')
            .and_then(|(login, _)| login.split_once(':'));
        let password = password
            .map(|(_, password)| password)
            .filter(|text| !is_ordinary(text));
        return password.into_iter().chain(random_runs).collect();
    }
    let is_credential = random_runs.next().is_some() || is_named_credential(name, value);
    is_credential.then_some(value).into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_found_and_settings_are_left() {
        let file = "\u{feff}API_KEY=Zq81-canary\r\n\
            NODE_ENV=development\r\
            export DB_PASSWORD=\"two words!\" # \"ours\"\n\
            PGPASSWORD=postgres\n\
            TOKEN_TTL=86400000\n\
            AUTH_URL=https://login.corp.example/start\n\
            \x20   7\tDATABASE_URL=postgres://app:s3cret-pw@localhost/app\n\
            # OLD=a1b2c3d4e5f6a7b8c9d0e1f2\n\
            APP_NAME=gate-keeper-2000\n";
        let want = [
            "Zq81-canary",
            "two words!",
            "s3cret-pw",
            "a1b2c3d4e5f6a7b8c9d0e1f2",
        ];
        assert_eq!(credentials_in_env_file(file), want);
    }

    #[test]
    fn samples_are_not_env_files() {
        for (name, want) in [
            (".env", true),
            ("a/.ENV.local", true),
            ("prod.env", true),
            (".env.example", false),
            ("env.rs", false),
            ("process.env", false),
        ] {
            assert_eq!(is_env_file(Path::new(name)), want, "{name}");
        }
    }
}
