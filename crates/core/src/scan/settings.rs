//! Tells a server's settings, such as its region, from its credentials.

use url::Url;

use super::named_values::has_credential_name;

/// A setting's name ends in one of these, or in one of these and `ID` or `NAME`.
const LAST_WORDS: &str = "\
    ADDRESS BRANCH BROWSER BUCKET CHANNEL CLUSTER CONTEXT DATABASE DATASET DB DISPLAY DOMAIN EMAIL \
    ENDPOINT ENV ENVIRONMENT FORMAT HOST HOSTNAME LANG LANGUAGE LEVEL LOCALE LOCATION MODE MODEL \
    NAMESPACE ORG ORGANIZATION OWNER PORT PROFILE PROJECT REGION REPO REPOSITORY SCHEMA SITE SSLMODE STAGE \
    TEAM TIMEOUT TIMEZONE TOOLSETS TRANSPORT URI URL USER USERNAME VERSION WORKSPACE ZONE";
/// Any other path of a URL may be all that it takes to get in.
const PLAIN_SEGMENTS: &[&str] = &[
    "", "api", "graphql", "mcp", "rest", "v1", "v2", "v3", "v4", "wiki",
];
/// A run of letters and digits that is this long looks generated.
const SHORTEST_MIXED_RUN: usize = 12;
const SHORTEST_RUN: usize = 20;

/// Both the name, of a variable or a header, and the value must be plainly those of a setting.
pub(crate) fn is_setting(name: &str, value: &str) -> bool {
    names_setting(name) && is_plain(value)
}

fn names_setting(name: &str) -> bool {
    let name = name.to_uppercase().replace('-', "_");
    if name.contains("HOOK") || has_credential_name(&name.to_lowercase()) {
        return false;
    }
    let mut words = name.rsplit('_');
    let last = words.find(|word| !matches!(*word, "ID" | "IDS" | "NAME"));
    // PostgreSQL's variables have no `_`, as in `PGHOST`.
    let last = last.map(|word| word.strip_prefix("PG").unwrap_or(word));
    last.is_some_and(|last| LAST_WORDS.split(' ').any(|word| word == last))
}

fn is_plain(value: &str) -> bool {
    let looks_generated = |run: &str| {
        let is_mixed = run.contains(char::is_numeric) && run.contains(char::is_alphabetic);
        run.len()
            >= if is_mixed {
                SHORTEST_MIXED_RUN
            } else {
                SHORTEST_RUN
            }
    };
    let has_login = value.contains(':') && value.contains('@');
    let has_plain_path = !value.contains("://")
        || Url::parse(value)
            .is_ok_and(|url| url.path().split('/').all(|it| PLAIN_SEGMENTS.contains(&it)));
    let mut runs = value.split(|c: char| !c.is_alphanumeric());
    has_plain_path && !has_login && !value.contains(['?', '=', '#']) && !runs.any(looks_generated)
}
