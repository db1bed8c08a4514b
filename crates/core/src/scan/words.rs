//! Passwords that are also words, such as `postgres`. Looking for one everywhere would garble
//! results and refuse ordinary text.

use std::ops::Range;

use super::named_values::has_credential_name;

/// The default passwords of common software, and the words that people choose most.
const COMMON: &str = "\
    access administrator airflow analytics android angular application backend banana baseball batman \
    cassandra changeit changeme cheese chocolate clickhouse company computer confluence cookie couchdb \
    dashboard database default develop developer development django docker dragon elastic elasticsearch \
    elephant example flower football freedom frontend github gitlab google grafana hunter influxdb \
    internal internet jenkins keycloak kibana laravel letmein localhost manager mariadb master \
    metabase minioadmin mongodb monkey nextcloud opensearch oracle orange password postgis postgres \
    postgresql princess private production prometheus public purple python rabbitmq raspberry readonly \
    redmine sample sandbox secret server service shadow silver spring sqlite sqlserver staging summer \
    sunshine supabase superman superset system tester testing timescale ubuntu vagrant welcome winter \
    wordpress yellow";
const LONGEST_WORD: usize = 12;
/// How far back the name of a value is looked for.
const LONGEST_NAME: usize = 64;

/// Where a password that is a word counts as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Counts {
    /// In a URL's login, or after a name such as `password`.
    AsPassword,
    /// Anywhere but inside a longer word.
    AsWholeWord,
}

impl Counts {
    /// `None` for a value that is no word, and so counts everywhere.
    pub fn of(value: &str) -> Option<Self> {
        if COMMON.split(' ').any(|it| it.eq_ignore_ascii_case(value)) {
            return Some(Self::AsPassword);
        }
        let is_vowel = |c: char| "aeiouy".contains(c);
        let can_be_said = value.matches(is_vowel).count() * 4 >= value.len()
            && value.split(is_vowel).all(|run| run.len() <= 3);
        let is_lower_case = value.bytes().all(|it| it.is_ascii_lowercase());
        (value.len() <= LONGEST_WORD && is_lower_case && can_be_said).then_some(Self::AsWholeWord)
    }

    /// Where `word` counts in `text`.
    pub fn find(self, word: &str, text: &str) -> impl Iterator<Item = Range<usize>> {
        let spans = text.match_indices(word).map(|(at, it)| at..at + it.len());
        spans.filter(move |span| {
            let (before, after) = (&text[..span.start], &text[span.end..]);
            let is_whole = !ends_in_word(before) && !after.starts_with(char::is_lowercase);
            is_whole && (self == Self::AsWholeWord || stands_as_password(before, after))
        })
    }
}

/// The letters of `\n`, `%3a` and the flag `-p` are no part of the word that follows them.
fn ends_in_word(before: &str) -> bool {
    match before.as_bytes() {
        [.., b'\\' | b'-', _] | [.., b'%', _, _] => false,
        _ => before.ends_with(char::is_alphabetic),
    }
}

fn stands_as_password(before: &str, after: &str) -> bool {
    if before.ends_with(':') && after.starts_with('@') || before.ends_with(" -p") {
        return true;
    }
    let before = &before[before.ceil_char_boundary(before.len().saturating_sub(LONGEST_NAME))..];
    let named = before.trim_end_matches([' ', '\t', '"', '\'', '`', '\\', '=', ':', '>']);
    let name = named.rsplit(|c: char| !c.is_alphanumeric() && c != '_' && c != '-');
    let name = name.take(1).collect::<String>();
    let is_assigned = before[named.len()..].contains(['=', ':']) || name.starts_with("--");
    is_assigned && names_password(&name)
}

pub(super) fn names_password(name: &str) -> bool {
    let last_word = name.rsplit(['_', '-']).next().unwrap_or_default();
    has_credential_name(&last_word.to_lowercase())
}
