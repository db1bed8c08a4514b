//! The JSONPath subset that picks targets out of arguments.
//!
//! A general JSONPath engine yields nothing where the shape is wrong, so `"to": "x"` would slip past
//! `$.to[*]`. This walker reports such a value instead.

use serde_json::Value;

use crate::text::fold_key;

#[derive(Clone, Debug)]
pub(crate) struct ArgumentPath {
    text: String,
    steps: Vec<Step>,
}

#[derive(Clone, Debug)]
enum Step {
    Field(String),
    Index(usize),
    Each,
}

pub(crate) struct Picked<'call> {
    pub value: &'call Value,
    /// The nearest object around the value, which holds its sibling fields.
    pub record: &'call Value,
    /// False if the value stands where the path expected a list or an object.
    pub fits: bool,
}

impl Picked<'_> {
    /// The values of a text that lists several, if there is a `separator`.
    pub fn parts(&self, separator: Option<char>) -> Option<Vec<Value>> {
        let parts = self.value.as_str()?.split(separator?).map(str::trim);
        Some(parts.filter(|it| !it.is_empty()).map(Value::from).collect())
    }
}

impl ArgumentPath {
    pub fn parse(text: &str) -> Option<Self> {
        let mut rest = text.strip_prefix('$')?;
        let mut steps = Vec::new();
        while !rest.is_empty() {
            let (step, tail) = if let Some(dotted) = rest.strip_prefix('.') {
                let (name, tail) = dotted.split_at(dotted.find(['.', '[']).unwrap_or(dotted.len()));
                let plain = |c: char| c.is_alphanumeric() || c == '_' || c == '-';
                match name {
                    "*" => (Step::Each, tail),
                    _ if !name.is_empty() && name.chars().all(plain) => {
                        (Step::Field(name.into()), tail)
                    }
                    _ => return None,
                }
            } else {
                let (inside, tail) = rest.strip_prefix('[')?.split_once(']')?;
                let quoted = ['\'', '"'].into_iter().find_map(|quote| {
                    inside
                        .strip_prefix(quote)?
                        .strip_suffix(quote)
                        .filter(|name| !name.contains(quote))
                });
                match (inside, quoted) {
                    ("*", _) => (Step::Each, tail),
                    (_, Some(name)) => (Step::Field(name.into()), tail),
                    _ => (Step::Index(inside.parse().ok()?), tail),
                }
            };
            steps.push(step);
            rest = tail;
        }
        (!steps.is_empty()).then(|| Self {
            text: text.to_owned(),
            steps,
        })
    }

    pub fn named(argument: &str) -> Self {
        Self {
            text: format!("$.{argument}"),
            steps: vec![Step::Field(argument.to_owned())],
        }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// The top-level argument that the path starts from.
    pub fn argument(&self) -> Option<&str> {
        match self.steps.first() {
            Some(Step::Field(name)) => Some(name),
            _ => None,
        }
    }

    /// Absent and null values are left out. Field names match in any letter case, as some servers do.
    pub fn pick<'call>(&self, arguments: &'call Value) -> Vec<Picked<'call>> {
        let mut picked = Vec::new();
        walk(&self.steps, arguments, arguments, &mut picked);
        picked
    }
}

fn walk<'call>(
    steps: &[Step],
    value: &'call Value,
    record: &'call Value,
    picked: &mut Vec<Picked<'call>>,
) {
    if value.is_null() {
        return;
    }
    let Some((step, rest)) = steps.split_first() else {
        return picked.push(Picked {
            value,
            record,
            fits: true,
        });
    };
    match (step, value) {
        (Step::Field(name), Value::Object(fields)) => {
            let name = fold_key(name);
            for (_, field) in fields.iter().filter(|(key, _)| fold_key(key) == name) {
                walk(rest, field, value, picked);
            }
        }
        (Step::Each, Value::Array(items)) => items
            .iter()
            .for_each(|item| walk(rest, item, record, picked)),
        (Step::Index(index), Value::Array(items)) => {
            items
                .get(*index)
                .into_iter()
                .for_each(|item| walk(rest, item, record, picked));
        }
        _ => picked.push(Picked {
            value,
            record,
            fits: false,
        }),
    }
}
