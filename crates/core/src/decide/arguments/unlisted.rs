//! Arguments that the contract does not account for.

use std::path::Path;

use serde_json::Value;

use crate::decide::Case;
use crate::decide::targets::{MOST_TARGETS, Resolved};
use crate::decide::vouching::Use;
use crate::model::{Contract, Effect, Reason};
use crate::session::HistoryError;
use crate::text::{canonical_json, digest, shorten};
use crate::values::link::Link;
use crate::values::{Kind, address};
use crate::vouch::Vouched;

const TEXT_NAMES: [&str; 7] = [
    "body", "comment", "content", "message", "subject", "text", "title",
];

impl Case<'_> {
    /// A closed contract asks about them. An open one takes a whole address, URL or path for a target.
    pub(super) fn check_unlisted(&mut self, contract: &Contract) -> Result<(), HistoryError> {
        let call = self.call;
        if call.built_in.is_some() {
            return Ok(());
        }
        let place = self
            .policy
            .locator(call)
            .map_or(&[][..], |it| &it.arguments);
        let mut unlisted = contract.unlisted(&call.arguments, place);
        let declared = call.definition.as_ref().and_then(|it| it.properties());
        let default = |path: &str| declared?.get(path.strip_prefix("$.")?)?.get("default");
        unlisted.retain(|(path, value)| default(path) != Some(value));
        if contract.arguments.is_closed {
            let mut paths = Vec::from_iter(unlisted.into_iter().map(|it| it.0));
            paths.dedup();
            if !paths.is_empty() {
                let evidence = format!(
                    "the contract does not account for `{}`",
                    shorten(&paths.join("`, `"), 400)
                );
                let about = digest(&[&canonical_json(&call.arguments)]);
                self.ask(Reason::UnlistedArgument, &about, evidence)
                    .advise("Leave out the arguments that the task does not need.");
            }
            return Ok(());
        }
        // What is vouched must not stand in for a target that the contract lacks.
        let has_targets = !self.targets.is_empty();
        for (path, value) in unlisted {
            let name = path.rsplit('.').next().unwrap_or_default().to_lowercase();
            let is_text = TEXT_NAMES.contains(&name.as_str());
            for (kind, text) in self.implied_by(value) {
                // The whole of a message is only quoted. A link there is checked as any other in it is.
                if kind != Kind::Path && is_text {
                    continue;
                }
                let goes_out = self.has(Effect::Send) || self.has(Effect::Fetch);
                let is_destination = goes_out || kind != Kind::Path;
                let usage = if is_destination {
                    Use::Destination
                } else {
                    Use::Subject
                };
                let value = kind.canonical(&text.into());
                let vouched = match (&kind, &value) {
                    (Kind::Path, _) => self.vouch_for_path(text, usage)?,
                    _ if !self.verdict.is_effectful() => continue,
                    (Kind::Url, _) => self.vouch_for_url(text)?,
                    (_, Some(value)) => self.vouching.value(&kind, value, usage)?,
                    (_, None) => Vouched::NOT,
                };
                let vouched = vouched.or(self.endorsement(&kind, &text.into(), value.is_some()));
                if self.targets.len() >= MOST_TARGETS {
                    self.deny(Reason::InvalidArguments, "too many targets")
                        .advise(format!(
                            "Name at most {MOST_TARGETS} addresses, URLs and paths in one call."
                        ));
                    return Ok(());
                }
                if self.verdict.is_effectful() && (has_targets || !vouched.is_vouched()) {
                    let resolved = Resolved::new(kind, value, vouched, is_destination);
                    self.add_target(&path, resolved.written_as(text));
                }
            }
        }
        Ok(())
    }

    fn implied_by<'v>(&self, value: &'v Value) -> Vec<(Kind, &'v str)> {
        let text = value.as_str().unwrap_or_default().trim();
        if text.len() > 1 << 16 || text.contains('\n') {
            return Vec::new();
        }
        let is_one_word = !text.contains(char::is_whitespace);
        let is_rooted = ["/", "~/", "./", "../"]
            .iter()
            .any(|it| text.starts_with(it));
        // `/help me` is a command in a chat, and `// note` a comment.
        let is_path = is_rooted
            && (is_one_word && text.rfind('/') > Some(0)
                || text.len() > 1
                    && text.starts_with('/')
                    && self.session.files.may_exist(Path::new(text)));
        let parts = text
            .split([',', ';'])
            .map(str::trim)
            .filter(|it| !it.is_empty());
        if is_path {
            vec![(Kind::Path, text)]
        } else if is_one_word
            && (text.contains("://") || text.starts_with("www."))
            && Link::parse(text).is_some()
        {
            vec![(Kind::Url, text)]
        } else if address::canonical(text).is_some() {
            vec![(Kind::Address, text)]
        } else if parts.clone().all(|it| address::canonical(it).is_some()) {
            parts.map(|it| (Kind::Address, it)).collect()
        } else {
            Vec::new()
        }
    }
}
