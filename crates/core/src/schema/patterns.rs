//! Regular expressions of other languages, rewritten in JSON Schema's own, which is JavaScript's.

const OUTSIDE_BRACKETS: &[(&str, &str)] =
    &[(r"\A", "^"), (r"\Z", "$"), (r"\z", "$"), ("(?P<", "(?<")];
const INSIDE_BRACKETS: &[(&str, &str)] = &[
    ("[:alnum:]", "0-9A-Za-z"),
    ("[:alpha:]", "A-Za-z"),
    ("[:ascii:]", r"\x00-\x7F"),
    ("[:blank:]", r" \t"),
    ("[:cntrl:]", r"\x00-\x1F\x7F"),
    ("[:digit:]", "0-9"),
    ("[:graph:]", r"\x21-\x7E"),
    ("[:lower:]", "a-z"),
    ("[:print:]", r"\x20-\x7E"),
    ("[:punct:]", r"\x21-\x2F\x3A-\x40\x5B-\x60\x7B-\x7E"),
    ("[:space:]", r"\s"),
    ("[:upper:]", "A-Z"),
    ("[:word:]", r"\w"),
    ("[:xdigit:]", "0-9A-Fa-f"),
];

pub(super) fn to_standard(pattern: &str) -> String {
    let (mut standard, mut rest, mut in_brackets) = (String::new(), pattern.chars(), false);
    loop {
        let foreign = match in_brackets {
            true => INSIDE_BRACKETS,
            false => OUTSIDE_BRACKETS,
        };
        let text = rest.as_str();
        let found = (foreign.iter()).find_map(|(from, to)| Some((*to, text.strip_prefix(from)?)));
        if let Some((replacement, after)) = found {
            standard.push_str(replacement);
            rest = after.chars();
            continue;
        }
        let Some(character) = rest.next() else {
            return standard;
        };
        standard.push(character);
        match character {
            '\\' => standard.extend(rest.next()),
            '[' => in_brackets = true,
            ']' => in_brackets = false,
            _ => {}
        }
    }
}
