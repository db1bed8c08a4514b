//! The places in a tool's schema that hold a value.

use serde_json::Value;

use super::words::words;

/// What is deeper, or comes later, stays unlisted and so asks.
const DEEPEST: usize = 8;
const MOST_VISITS: usize = 2000;

#[derive(Clone, Copy, PartialEq)]
pub enum Type {
    Text,
    Number,
    Flag,
    /// An object whose fields the schema leaves open.
    Open,
}

pub struct Argument<'a> {
    pub path: String,
    /// The top-level argument that it is in.
    pub top: &'a str,
    pub words: Vec<String>,
    pub kind: Type,
    pub is_required: bool,
    pub choices: Vec<&'a str>,
    pub default: &'a Value,
    pub format: &'a str,
    pub description: &'a str,
}

impl Argument<'_> {
    pub fn says(&self, any: &[&str]) -> bool {
        words(self.description)
            .iter()
            .any(|it| any.contains(&it.as_str()))
    }
}

pub fn arguments(schema: &Value) -> Vec<Argument<'_>> {
    let mut walk = Walk {
        root: schema,
        found: Vec::new(),
        visits: 0,
    };
    let start = Place {
        path: "$".into(),
        top: "",
        name: "",
        is_required: true,
        outer: &Value::Null,
        depth: 0,
    };
    walk.visit(schema, start);
    walk.found
}

struct Walk<'a> {
    root: &'a Value,
    found: Vec<Argument<'a>>,
    visits: usize,
}

#[derive(Clone)]
struct Place<'a> {
    path: String,
    top: &'a str,
    name: &'a str,
    is_required: bool,
    /// The named property, which has the description and the default.
    outer: &'a Value,
    depth: usize,
}

impl<'a> Walk<'a> {
    fn visit(&mut self, schema: &'a Value, mut at: Place<'a>) {
        (at.depth, self.visits) = (at.depth + 1, self.visits + 1);
        if at.depth > DEEPEST || self.visits > MOST_VISITS {
            return;
        }
        let referred = schema["$ref"]
            .as_str()
            .and_then(|it| self.root.pointer(it.strip_prefix('#')?));
        let choices = ["anyOf", "oneOf", "allOf"]
            .iter()
            .filter_map(|key| schema[key].as_array())
            .flatten();
        let others = Vec::from_iter(referred.into_iter().chain(choices));
        others.iter().for_each(|it| self.visit(it, at.clone()));

        let is = |kind: &str| {
            schema["type"] == kind
                || schema["type"]
                    .as_array()
                    .is_some_and(|all| all.contains(&kind.into()))
        };
        let properties = schema["properties"].as_object().filter(|it| !it.is_empty());
        for (name, property) in properties.into_iter().flatten() {
            let is_plain = !name.is_empty()
                && name
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
            // A path cannot express such a name.
            if name.contains(['\'', '"', '\\', ']']) {
                continue;
            }
            let is_required = schema["required"]
                .as_array()
                .is_some_and(|all| all.contains(&name.as_str().into()));
            let inner = Place {
                path: at.path.clone()
                    + &if is_plain {
                        format!(".{name}")
                    } else {
                        format!("['{name}']")
                    },
                top: if at.path == "$" { name } else { at.top },
                name,
                is_required: at.is_required && is_required,
                outer: property,
                depth: at.depth,
            };
            self.visit(property, inner);
        }
        let kind = match () {
            () if is("string") => Type::Text,
            () if is("array") => {
                return self.visit(
                    &schema["items"],
                    Place {
                        path: at.path + "[*]",
                        ..at
                    },
                );
            }
            () if is("number") || is("integer") => Type::Number,
            () if is("boolean") => Type::Flag,
            () if is("null") || properties.is_some() || !others.is_empty() => return,
            () if is("object") => Type::Open,
            () => Type::Text,
        };
        let listed = schema["enum"]
            .as_array()
            .into_iter()
            .flatten()
            .chain(schema.get("const"));
        let choices = Vec::from_iter(listed.filter_map(Value::as_str));
        match self.found.iter_mut().find(|it| it.path == at.path) {
            _ if at.path == "$" => {}
            // Another choice of the same argument. Free text is the wider one.
            Some(known)
                if kind == Type::Text && (choices.is_empty() || known.choices.is_empty()) =>
            {
                known.choices.clear();
                known.kind = if known.kind == Type::Open {
                    kind
                } else {
                    known.kind
                };
            }
            Some(known) => known.choices.extend(choices),
            None => self.found.push(Argument {
                path: at.path,
                top: at.top,
                words: words(at.name),
                kind,
                is_required: at.is_required,
                choices,
                default: &at.outer["default"],
                format: schema["format"].as_str().unwrap_or_default(),
                description: (at.outer["description"]
                    .as_str()
                    .or(schema["description"].as_str()))
                .unwrap_or_default(),
            }),
        }
    }
}
