//! `${VAR}` and `${VAR:-default}` in config values, expanded after parsing so that a value can never
//! change the file's structure.

use super::error::Problems;
use super::file::Text;

#[derive(Debug, thiserror::Error)]
pub enum LaunchError {
    #[error(
        "the variable `{0}` is not set; set it where Sluicegate is started, or write `${{{0}:-default}}`"
    )]
    Unset(String),
    #[error("it has a `url`, and so is not started here")]
    Remote,
}

#[derive(Clone)]
pub(crate) struct Template(Vec<Piece>);

#[derive(Clone)]
enum Piece {
    Text(String),
    Variable {
        name: String,
        default: Option<String>,
    },
}

impl std::fmt::Debug for Template {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("Template(..)")
    }
}

impl Template {
    pub(super) fn parse(written: &Text, problems: &mut Problems) -> Self {
        let mut pieces = Vec::new();
        let mut rest = written.get_ref().as_str();
        while let Some((text, opened)) = rest.split_once("${") {
            if let Some(text) = text.strip_suffix('$') {
                pieces.push(Piece::Text(format!("{text}${{")));
                rest = opened;
                continue;
            }
            let (inside, tail) = opened.split_once('}').unwrap_or_default();
            let (name, default) = inside
                .split_once(":-")
                .map_or((inside, None), |(name, default)| {
                    (name, Some(default.to_owned()))
                });
            if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
                problems.error(
                    written.span(),
                    "this value has a `${` that does not name a variable",
                    "write `${NAME}` or `${NAME:-default}`, or `$${` for the characters themselves",
                );
            }
            pieces.extend([
                Piece::Text(text.to_owned()),
                Piece::Variable {
                    name: name.to_owned(),
                    default,
                },
            ]);
            rest = tail;
        }
        pieces.push(Piece::Text(rest.to_owned()));
        Self(pieces)
    }

    pub fn expand(&self, lookup: &dyn Fn(&str) -> Option<String>) -> Result<String, LaunchError> {
        self.0
            .iter()
            .map(|piece| match piece {
                Piece::Text(text) => Ok(text.clone()),
                Piece::Variable {
                    name,
                    default: None,
                } => lookup(name).ok_or_else(|| LaunchError::Unset(name.clone())),
                Piece::Variable {
                    name,
                    default: Some(default),
                } => Ok(lookup(name)
                    .filter(|value| !value.is_empty())
                    .unwrap_or_else(|| default.clone())),
            })
            .collect()
    }

    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|piece| match piece {
            Piece::Variable { name, .. } => Some(name.as_str()),
            Piece::Text(_) => None,
        })
    }
}
