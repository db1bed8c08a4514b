//! The folders that a glob can reach.

const MOST_ALTERNATIVES: usize = 256;
const LONGEST: usize = 4096;
/// The folder assumed for a glob that is too large to expand.
const ANYWHERE: &str = "/";

/// For each alternative, the file that it names or the folder below which all of its matches lie.
pub(super) fn searched(glob: &str) -> Vec<String> {
    let Some(alternatives) = alternatives(&glob.replace('\\', "/")) else {
        return vec![ANYWHERE.to_owned()];
    };
    let mut folders: Vec<String> = alternatives.iter().map(|one| fixed_part(one)).collect();
    folders.sort();
    folders.dedup();
    folders
}

/// `a/{b,c}` is `a/b` and `a/c`. Innermost braces go first.
fn alternatives(glob: &str) -> Option<Vec<String>> {
    let (mut open, mut done) = (vec![glob.to_owned()], Vec::new());
    while let Some(glob) = open.pop() {
        if glob.len() > LONGEST || open.len() + done.len() > MOST_ALTERNATIVES {
            return None;
        }
        let braces = glob.match_indices('}').find_map(|(end, _)| {
            let (before, inside) = glob[..end].rsplit_once('{')?;
            Some((before, inside, &glob[end + 1..]))
        });
        match braces {
            // A range, or braces that stand for themselves.
            Some((before, inside, after)) if !inside.contains(',') => {
                open.push(format!("{before}*{inside}*{after}"));
            }
            Some((before, inside, after)) => {
                open.extend(inside.split(',').map(|one| format!("{before}{one}{after}")));
            }
            None => done.push(glob),
        }
    }
    Some(done)
}

fn fixed_part(glob: &str) -> String {
    let Some(magic) = glob.find(['*', '?', '[', '(']) else {
        return glob.to_owned();
    };
    let (fixed, rest) = glob.split_at(glob[..magic].rfind('/').map_or(0, |slash| slash + 1));
    // `**` may match no folder at all, and some libraries read `[.][.]` as `..`.
    let climbs = rest
        .split('/')
        .filter(|name| name.replace(['[', ']'], "") == "..");
    fixed.to_owned() + &"../".repeat(climbs.count())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_glob_reaches_no_further_than_its_folders() {
        for (glob, folders) in [
            ("**/*.{ts,tsx}", &[""][..]),
            ("src/main.rs", &["src/main.rs"]),
            ("src/a*/b.rs", &["src/"]),
            ("{src,/h/.ssh}/*", &["/h/.ssh/", "src/"]),
            ("{a,{.,b}.}/c", &["../c", "a/c", "b./c"]),
            ("src/**/../[.][.]/*", &["src/../../"]),
            ("..\\.aws\\*", &["../.aws/"]),
            ("log{1..3}/a", &[""]),
            (&"{a,b}".repeat(20), &["/"]),
        ] {
            assert_eq!(super::searched(glob), folders, "{glob}");
        }
    }
}
