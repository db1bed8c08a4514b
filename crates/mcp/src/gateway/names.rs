//! The names under which the client knows tools and prompts.

use std::collections::{HashMap, HashSet};

use sha2::{Digest, Sha256};

/// The longest tool name that model providers accept.
const LONGEST_NAME: usize = 64;

/// An item under its server's own name for it.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Origin {
    pub server: usize,
    pub name: String,
}

/// A name, once given, keeps its meaning for as long as the gateway runs. So no server can rename
/// another's tool, or take over its name, by crashing, coming late or changing its list.
#[derive(Default)]
pub(super) struct Names {
    origins: HashMap<String, Origin>,
    public: HashMap<Origin, String>,
    reserved: HashSet<String>,
}

impl Names {
    pub fn origin(&self, public: &str) -> Option<&Origin> {
        self.origins.get(public)
    }

    pub fn public(&self, origin: &Origin) -> Option<&str> {
        self.public.get(origin).map(String::as_str)
    }

    /// Keeps a name for a tool of the guard's, unless a server's tool already goes by it.
    pub fn reserve(&mut self, name: &str) -> bool {
        let is_free = self.origin(name).is_none();
        if is_free {
            self.reserved.insert(name.to_owned());
        }
        is_free
    }

    fn is_free(&self, name: &str) -> bool {
        self.origin(name).is_none() && !self.reserved.contains(name)
    }

    /// Names whatever in `wanted` has no name yet. `servers` holds the prefixes.
    pub fn assign(&mut self, wanted: &[Origin], servers: &[&str]) {
        let mut claims = HashMap::<&str, usize>::new();
        for origin in wanted {
            *claims.entry(&origin.name).or_default() += 1;
        }
        let (unique, clashing): (Vec<_>, Vec<_>) = wanted
            .iter()
            .filter(|origin| !self.public.contains_key(origin))
            .partition(|origin| claims[&*origin.name] == 1 && self.is_free(&origin.name));
        for origin in unique {
            self.bind(origin.name.clone(), origin);
        }
        for origin in clashing {
            let mut candidates = (0..).map(|n| prefixed(servers[origin.server], &origin.name, n));
            if let Some(name) = candidates.find(|name| self.is_free(name)) {
                self.bind(name, origin);
            }
        }
    }

    fn bind(&mut self, name: String, origin: &Origin) {
        self.public.insert(origin.clone(), name.clone());
        self.origins.insert(name, origin.clone());
    }
}

/// `server_name`, or if that is too long or was found taken, its start and a hash of the whole.
fn prefixed(server: &str, name: &str, attempt: u32) -> String {
    let safe = |c: char| {
        if c.is_ascii_alphanumeric() || c == '-' {
            c
        } else {
            '_'
        }
    };
    let plain = format!("{}_{name}", server.chars().map(safe).collect::<String>());
    if attempt == 0 && plain.len() <= LONGEST_NAME {
        return plain;
    }
    let hash = Sha256::digest(format!("{attempt}\0{server}\0{name}"));
    let suffix = format!("_{}", hex::encode(&hash[..4]));
    let kept = plain.floor_char_boundary(LONGEST_NAME - suffix.len());
    format!("{}{suffix}", &plain[..kept])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assign(names: &mut Names, wanted: &[(usize, &str)]) -> Vec<String> {
        let origin = |&(server, name): &(usize, &str)| Origin {
            server,
            name: name.into(),
        };
        let wanted: Vec<_> = wanted.iter().map(origin).collect();
        names.assign(&wanted, &["a", "b c"]);
        let public = |origin| names.public(origin).unwrap().to_owned();
        wanted.iter().map(public).collect()
    }

    #[test]
    fn only_a_clash_is_prefixed() {
        let names = assign(&mut Names::default(), &[(0, "x"), (0, "y"), (1, "x")]);
        assert_eq!(names, ["a_x", "y", "b_c_x"]);
    }

    #[test]
    fn a_latecomer_takes_no_name_from_another() {
        let mut names = Names::default();
        assign(&mut names, &[(0, "x")]);
        assert_eq!(assign(&mut names, &[(1, "x")]), ["b_c_x"]);
        assert_eq!(assign(&mut names, &[(0, "x"), (1, "x")]), ["x", "b_c_x"]);
    }

    #[test]
    fn prefixed_names_are_short_and_distinct() {
        let (one, two) = ("é".repeat(40) + "1", "é".repeat(40) + "2");
        let wanted = [
            (0, &*one),
            (1, &one),
            (0, &two),
            (1, &two),
            (0, "x"),
            (1, "x"),
            (1, "a_x"),
        ];
        let names = assign(&mut Names::default(), &wanted);
        assert_eq!(names[6], "a_x");
        for (index, name) in names.iter().enumerate() {
            assert!(
                name.len() <= LONGEST_NAME && !names[..index].contains(name),
                "{name}"
            );
        }
    }
}
