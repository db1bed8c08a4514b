//! Problems in a config file, each with its place and its remedy.

use std::ops::Range;
use std::path::Path;

use super::condition::Compile;
use crate::text::visible;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConfigError {
    pub severity: Severity,
    /// 0 if the problem is in an organisation's file, in which case the message gives its place.
    pub line: usize,
    pub column: usize,
    pub message: String,
    pub hint: String,
}

impl ConfigError {
    /// `FILE:LINE:COLUMN: message`, then the hint on a line of its own. Safe for a terminal.
    pub fn describe(&self, file: &str) -> String {
        let place = match self.line {
            0 => self.message.clone(),
            line => format!("{file}:{line}:{}: {}", self.column, self.message),
        };
        format!("{}\nhint: {}", visible(&place), visible(&self.hint))
    }
}

/// Collects every problem, so that one run reports them all.
pub(crate) struct Problems<'text> {
    text: &'text str,
    /// An organisation's file and its text, whose spans start one byte after the end of `text`.
    under: Option<(&'text Path, &'text str)>,
    pub compile: Compile,
    pub found: Vec<ConfigError>,
}

impl<'text> Problems<'text> {
    pub fn new(text: &'text str) -> Self {
        Self {
            text,
            under: None,
            compile: Compile::AtOnce,
            found: Vec::new(),
        }
    }

    pub fn over(mut self, file: &'text Path, text: &'text str) -> Self {
        self.under = Some((file, text));
        self
    }

    pub fn is_organisations(&self, span: &Range<usize>) -> bool {
        self.under.is_some() && span.start > self.text.len()
    }

    /// `FILE:LINE:COLUMN` of an offset in the organisation's file.
    pub fn place(&self, offset: usize) -> String {
        let (file, text) = self.under.unwrap_or((Path::new(""), ""));
        let (line, column) = position(text, offset.saturating_sub(self.text.len() + 1));
        format!("{}:{line}:{column}", file.display())
    }

    /// What was built, unless there is any problem.
    pub fn conclude<T>(mut self, built: Option<T>) -> Result<T, Vec<ConfigError>> {
        self.found.sort_by_key(|it| (it.line, it.column));
        built.filter(|_| self.found.is_empty()).ok_or(self.found)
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
        let ((line, column), message) = match self.is_organisations(&span) {
            true => ((0, 0), format!("{}: {message}", self.place(span.start))),
            false => (position(self.text, span.start), message),
        };
        self.found.push(ConfigError {
            severity,
            line,
            column,
            message,
            hint,
        });
    }
}

fn position(text: &str, offset: usize) -> (usize, usize) {
    let before = text.get(..offset).unwrap_or_default();
    let in_line = before.rsplit('\n').next().unwrap_or_default();
    (
        before.matches('\n').count() + 1,
        in_line.chars().count() + 1,
    )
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
