//! Tells a credential from a setting, by its name and the form of its value.

use super::normalise::SHORTEST_SECRET;

/// A variable whose name has a word that ends in one of these is meant to hold a credential.
const TELLING_WORDS: &[&str] = &[
    "auth",
    "credential",
    "credentials",
    "key",
    "pass",
    "passphrase",
    "passwd",
    "password",
    "pat",
    "pwd",
    "salt",
    "secret",
    "token",
];
/// A name that ends in one of these words describes a credential and does not hold one, as in `TOKEN_FILE`.
const ABOUT_ONE: &[&str] = &[
    "algorithm",
    "domain",
    "file",
    "header",
    "host",
    "name",
    "path",
    "prefix",
    "provider",
    "ttl",
    "type",
];
/// A lower-case value up to this length may be a word that the project's code uses too, such as `postgres`.
const LONGEST_WORD: usize = 12;
/// The longest plausible word in an identifier. `authentication` fits.
const LONGEST_PART: usize = 15;
/// Words that often do not mean a credential: a `PARTITION_KEY` is a column, and a `PROXY_BYPASS` a host.
const VAGUE_WORDS: &[&str] = &["auth", "bypass", "compass", "key", "pat"];
/// In a name with one of these words, `key` does mean a credential.
const KINDS_OF_KEY: &[&str] = &[
    "access", "admin", "api", "app", "auth", "basic", "client", "crypt", "decrypt", "deploy",
    "encrypt", "hmac", "jwt", "licence", "license", "master", "priv", "sign", "webhook",
];
/// A name that ends in one of these usually holds an identifier from the code, as in `TOKEN_FIELD`.
const PARTS_OF_CODE: &[&str] = &[
    "attribute",
    "audience",
    "backend",
    "claim",
    "class",
    "column",
    "cookie",
    "dir",
    "env",
    "field",
    "format",
    "hasher",
    "issuer",
    "label",
    "location",
    "method",
    "mode",
    "model",
    "param",
    "policy",
    "scheme",
    "scope",
    "store",
    "strategy",
    "table",
    "var",
];
/// Words that mark a value as a credential when they occur in the value itself.
const SECRET_VALUE_WORDS: &[&str] = &["changeme", "password", "secret", "sk"];
const FILE_ENDINGS: &[&str] = &[
    "cer", "crt", "der", "jks", "json", "key", "keystore", "p12", "p8", "pem", "pfx", "pub",
    "toml", "txt", "yaml", "yml",
];

/// Whether `name`, in lower case, has a word that tells of a credential.
pub(crate) fn has_credential_name(name: &str) -> bool {
    name.split('_')
        .any(|part| TELLING_WORDS.iter().any(|end| part.ends_with(end)))
}

/// Whether `name`, in lower case, says that it holds a credential, and `value` could be one.
pub(crate) fn is_named_credential(name: &str, value: &str) -> bool {
    let parts: Vec<&str> = name.split('_').collect();
    let ends_in = |part: &str, ends: &[&str]| ends.iter().any(|end| part.ends_with(end));
    let last = parts.last().unwrap_or(&"");
    if !has_credential_name(name)
        || ABOUT_ONE.contains(last)
        || is_ordinary(value)
        || is_path(value)
        || value.starts_with("http://")
        || value.starts_with("https://")
    {
        return false;
    }
    // Masking a name that the code uses would corrupt each file that has it.
    let Some(words) = words_in(value) else {
        return true;
    };
    let is_file = value.starts_with('/') || has_file_ending(value);
    let is_plainly_secret = parts
        .iter()
        .any(|part| ends_in(part, TELLING_WORDS) && !ends_in(part, VAGUE_WORDS))
        || name == "key"
        || matches!(*last, "auth" | "pat")
        || (name.contains("key")
            && parts
                .iter()
                .any(|part| KINDS_OF_KEY.iter().any(|kind| part.starts_with(kind))))
        || words
            .iter()
            .any(|word| SECRET_VALUE_WORDS.contains(&word.as_str()));
    is_plainly_secret && !is_file && !PARTS_OF_CODE.contains(last)
}

pub(super) fn is_ordinary(value: &str) -> bool {
    value.len() < SHORTEST_SECRET
        || value.starts_with("${")
        || value.starts_with("./")
        || value.starts_with("-----BEGIN") && value.ends_with("-----") && value.len() < 50
        || (value.len() <= LONGEST_WORD && value.chars().all(|c| c.is_ascii_lowercase()))
        || (value.len() < 8 && value.chars().all(|c| c.is_ascii_digit()))
}

/// Base64 can start with a `/` too, but has no dots.
fn is_path(value: &str) -> bool {
    value.starts_with("~/")
        || value.starts_with("../")
        || (value.starts_with('/') && value.contains("/."))
        || (value.contains('/') && has_file_ending(value))
}

fn has_file_ending(value: &str) -> bool {
    (value.rsplit_once('.')).is_some_and(|(_, ending)| FILE_ENDINGS.contains(&ending))
}

/// The words of an identifier or a path, in lower case. `None` if the value does not read as one.
fn words_in(value: &str) -> Option<Vec<String>> {
    let mut words = Vec::new();
    for piece in value.split(['_', '-', '.', '/', ':', '~', ',']) {
        let (mut word, mut was_small) = (String::new(), false);
        for letter in piece.chars() {
            if was_small && letter.is_ascii_uppercase() {
                words.push(std::mem::take(&mut word));
            }
            was_small = letter.is_ascii_lowercase();
            word.push(letter.to_ascii_lowercase());
        }
        words.extend((!word.is_empty()).then_some(word));
    }
    let mut spoken = 0;
    for word in &words {
        // As in `address_line2`. A lone word with a number is the commonest weak password.
        let letters = word.trim_end_matches(|c: char| c.is_ascii_digit());
        let most_digits = if words.len() > 1 { 2 } else { 0 };
        let mut consonants = letters.split(['a', 'e', 'i', 'o', 'u', 'y']);
        if word.len() - letters.len() > most_digits
            || letters.len() > LONGEST_PART
            || !letters.bytes().all(|letter| letter.is_ascii_lowercase())
            || consonants.any(|run| run.len() > 4)
        {
            return None;
        }
        if letters.len() > 2 && letters.contains(['a', 'e', 'i', 'o', 'u', 'y']) {
            spoken += letters.len();
        }
    }
    (2 * spoken >= words.iter().map(String::len).sum()).then_some(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_masked(setting: &str) -> bool {
        let (name, value) = setting.split_once('=').unwrap();
        is_named_credential(&name.to_lowercase(), value)
    }

    #[test]
    fn names_that_code_uses_are_not_credentials() {
        for setting in [
            "PARTITION_KEY=customer_id",
            "SORT_KEY=createdAt",
            "CACHE_KEY=user-profile:v2",
            "ROUTING_KEY=orders.created",
            "MAPPING_KEY=ORDER_NUMBER",
            "TOKEN_FIELD=access_token",
            "PASSWORD_COLUMN=password_hash",
            "AUTH_USER_MODEL=accounts.User",
            "PROXY_BYPASS=wiki.corp.example",
            "TLS_PRIVATE_KEY=certs/server.key",
            "GOOGLE_APPLICATION_CREDENTIALS=service-account.json",
            "SSH_KEY=~/.ssh/id_rsa",
            "DEPLOY_KEY=/home/dev/.ssh/id_ed25519",
        ] {
            assert!(!is_masked(setting), "{setting}");
        }
    }

    #[test]
    fn weak_credentials_are_still_credentials() {
        for setting in [
            "DB_PASSWORD=correct-horse-battery",
            "DB_PASSWORD_PROD=Summer2024",
            "JWT_SECRET=my_dev_value",
            "API_KEY=local_dev_key",
            "SIGNING_KEY=keyboardCat",
            "REDIS_AUTH=open_sesame",
            "MAPS_KEY=hunter22",
            "MAPS_KEY=XkQpZrTwAb",
            "MAPS_KEY=very-secret-value",
            "PAYMENTS_KEY=sk_test_banana",
            "AWS_SECRET=/k3Jd9+aQz/81mXw",
            "TOKEN_STORE=Zq81-canary!",
        ] {
            assert!(is_masked(setting), "{setting}");
        }
    }
}
