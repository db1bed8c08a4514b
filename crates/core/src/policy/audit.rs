//! The `[audit]` and `[recording]` tables: how long stored text lives, and where checkpoints go.

use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;
use toml::Spanned;

use super::error::Problems;
use super::file::{Span, Text};
use super::{HOUR, Host, Policy};
use crate::values::path::absolute;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct AuditTable {
    keep: Option<Spanned<Span>>,
    checkpoints: Option<Text>,
    checkpoint_every: Option<Spanned<Span>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RecordingTable {
    pub keep: Span,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AuditSettings {
    /// How long the content of events and other stored text is kept. `None` is for ever.
    pub keep: Option<Duration>,
    /// A file, outside the state folder, to which checkpoints are also appended.
    pub checkpoints: Option<PathBuf>,
    pub checkpoint_every: Duration,
}

impl AuditTable {
    pub fn build(self, host: &Host, problems: &mut Problems) -> AuditSettings {
        let mut positive = |span: Spanned<Span>, hint: &str| {
            if span.get_ref().0 < Duration::from_secs(1) {
                problems.error(span.span(), "this time is under a second", hint);
            }
            span.into_inner().0
        };
        let keep = self.keep.map(|span| {
            positive(
                span,
                "write a time such as \"90d\", or leave `keep` out to keep everything",
            )
        });
        let checkpoint_every = (self.checkpoint_every)
            .map_or(HOUR, |span| positive(span, "write a time such as \"10m\""));
        let checkpoints = self.checkpoints.map(|written| {
            let text = written.get_ref();
            let path = absolute(text, &host.folder, &host.home);
            let is_rooted = text.starts_with("~/") || std::path::Path::new(text).is_absolute();
            if !is_rooted || (host.is_folder)(&path) {
                problems.error(
                    written.span(),
                    format!("`{written}` is not the whole path of a file"),
                    "write it like \"/var/log/sluicegate/checkpoints\", or start it with `~/`",
                );
            }
            path
        });
        AuditSettings {
            keep,
            checkpoints,
            checkpoint_every,
        }
    }
}

impl Policy {
    pub fn audit(&self) -> &AuditSettings {
        &self.audit
    }

    /// How long sessions are recorded for replay. `None` if they are not.
    pub fn recording(&self) -> Option<Duration> {
        self.recording
    }

    /// The same decisions, with nothing written outside the state folder, and nothing recorded.
    #[must_use]
    pub fn for_rehearsal(mut self) -> Self {
        (self.audit.checkpoints, self.audit.keep, self.recording) = (None, None, None);
        self
    }
}
