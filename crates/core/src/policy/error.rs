//! Problems in a config file, each with its place and its remedy.

use std::ops::Range;

use crate::text::visible;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConfigError {
    pub severity: Severity,
    pub line: usize,
    pub column: usize,
    pub message: String,
    pub hint: String,
}

impl ConfigError {
    /// `FILE:LINE:COLUMN: message`, then the hint on a line of its own. Safe for a terminal.
    pub fn describe(&self, file: &str) -> String {
        let place = format!("{file}:{}:{}: {}", self.line, self.column, self.message);
        format!("{}\nhint: {}", visible(&place), visible(&self.hint))
    }
}

/// Collects every problem, so that one run reports them all.
pub(crate) struct Problems<'text> {
    text: &'text str,
    pub found: Vec<ConfigError>,
}

impl<'text> Problems<'text> {
    pub fn new(text: &'text str) -> Self {
        Self {
            text,
            found: Vec::new(),
        }
    }

    pub fn error(
        &mut self,
        span: Range<usize>,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) {
        self.add(Severity::Error, span, message.into(), hint.into());
    }

    pub fn warning(
        &mut self,
        span: Range<usize>,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) {
        self.add(Severity::Warning, span, message.into(), hint.into());
    }

    pub fn syntax(&mut self, error: &toml::de::Error) {
        let message = error.message().trim();
        let span = error.span().unwrap_or_default();
        match message.strip_prefix("unknown field `") {
            Some(rest) => {
                let mut names = rest.split('`').step_by(2);
                let key = names.next().unwrap_or_default();
                self.error(
                    span,
                    format!("unknown key `{key}`"),
                    suggestion(key, names, "keys"),
                );
            }
            None if message.starts_with("missing field `version`") => {
                self.error(
                    span,
                    "the config has no `version`",
                    "put `version = 2` on its first line",
                );
            }
            None => self.error(
                span,
                message.replace("missing field", "missing key"),
                "correct this line; docs/policy.md describes every key",
            ),
        }
    }

    fn add(&mut self, severity: Severity, span: Range<usize>, message: String, hint: String) {
        let before = self.text.get(..span.start).unwrap_or_default();
        let line = before.matches('\n').count() + 1;
        let column = before
            .rsplit('\n')
            .next()
            .unwrap_or_default()
            .chars()
            .count()
            + 1;
        self.found.push(ConfigError {
            severity,
            line,
            column,
            message,
            hint,
        });
    }
}

/// A hint that names the nearest of `choices` if `given` looks like a typo, or else lists them all.
pub(crate) fn suggestion<'a>(
    given: &str,
    choices: impl IntoIterator<Item = &'a str>,
    plural: &str,
) -> String {
    let choices: Vec<&str> = choices.into_iter().collect();
    match slip_for(given, choices.iter().copied()) {
        Some(choice) => format!("did you mean `{choice}`?"),
        None if choices.is_empty() => format!("there are no {plural} here"),
        None => format!("the {plural} here are `{}`", choices.join("`, `")),
    }
}

/// The one of `choices` that `given` is probably a typo for.
pub(crate) fn slip_for<'a>(given: &str, choices: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let given = given.to_lowercase();
    let distances = choices.map(|it| (strsim::osa_distance(&given, &it.to_lowercase()), it));
    let (distance, choice) = distances.min()?;
    (distance <= 1 + choice.len() / 5).then_some(choice)
}
