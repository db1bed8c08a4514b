//! What the handles in a call add to its decision: their labels, and where they may stand.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

use super::Case;
use crate::model::{Effect, Held, Label, Origin, Reason, ToolCall};
use crate::session::{History, HistoryError};
use crate::text::{canonical_json, scalar, strings};
use crate::values::{Kind, link};
use crate::vouch::Vouched;

/// The handles that a call uses, as they stand now.
#[derive(Default)]
pub(super) struct UsedHandles<'a> {
    held: BTreeMap<&'a str, Held>,
    unknown: Option<&'a str>,
    failure: Option<HistoryError>,
    /// The strings and numbers that endorsed handles hold, and the links in them.
    endorsed: HashSet<String>,
}

impl<'a> UsedHandles<'a> {
    pub fn of(call: &'a ToolCall, history: &dyn History) -> Self {
        let mut handles = Self::default();
        for handle in call.handle_uses().iter().map(|used| used.handle.as_str()) {
            if handles.held.contains_key(handle) {
                continue;
            }
            match history.handle(handle) {
                Ok(Some(held)) => _ = handles.held.insert(handle, held),
                Ok(None) => handles.unknown = Some(handle),
                Err(error) => handles.failure = Some(error),
            }
        }
        for value in handles.held.values().flat_map(|held| &held.endorsed) {
            let texts = strings(value);
            let links = texts.iter().flat_map(|text| link::all_in(text));
            let words = links.chain(texts.iter().copied()).map(str::to_owned);
            handles.endorsed.extend(words);
            handles
                .endorsed
                .extend(value.as_number().map(ToString::to_string));
        }
        handles
    }

    pub fn label(&self) -> Label {
        let labels = self.held.values().map(|held| held.label);
        labels.fold(Label::CLEAN, Label::join)
    }

    /// Whether a person has endorsed this very text, in a handle that the call uses.
    pub fn endorses(&self, text: &str) -> bool {
        self.endorsed.contains(text)
    }
}

impl Case<'_> {
    pub(super) fn check_handles_exist(&mut self) -> Result<(), HistoryError> {
        if let Some(handle) = self.handles.unknown {
            let evidence = "a handle is made up, has expired, or is another session's";
            self.deny(Reason::UnknownHandle, evidence).advise(format!(
                "Check that {handle} is copied exactly, or read its source again."
            ));
        }
        self.handles.failure.take().map_or(Ok(()), Err)
    }

    /// Vouches for a value that a person endorsed. Amounts are excluded, or one could be spent again and again.
    pub(super) fn endorsement(&self, kind: &Kind, value: &Value, is_of_kind: bool) -> Vouched {
        let is_endorsed = || scalar(value).is_some_and(|text| self.handles.endorses(&text));
        match is_of_kind && *kind != Kind::Amount && is_endorsed() {
            true => Vouched::by(Origin::Endorsed),
            false => Vouched::NOT,
        }
    }

    /// Asks if an unendorsed handle is in a URL, path or command. There, a hidden value could choose what is loaded or
    /// run, or leak to a vouched host.
    pub(super) fn check_handle_places(&mut self) {
        let call = self.call;
        if call.handle_uses().is_empty() {
            return;
        }
        let targets = self.contract.iter().flat_map(|contract| &contract.targets);
        let locators: HashSet<*const Value> = targets
            .filter(|target| matches!(target.kind, Kind::Url | Kind::Path))
            .flat_map(|target| target.path.pick(&call.arguments))
            .map(|found| std::ptr::from_ref(found.value))
            .collect();
        let mut found = BTreeMap::new();
        for used in call.handle_uses() {
            let held = self.handles.held.get(used.handle.as_str());
            let argument = call.arguments.pointer(&used.argument);
            if held.is_some_and(|held| held.endorsed.is_none())
                && (used.locates
                    || self.has(Effect::Execute)
                    || argument.is_some_and(|argument| holds_any(argument, &locators)))
            {
                found.insert(&used.handle, &used.argument);
            }
        }
        let exact_call = crate::text::digest(&[&canonical_json(&call.arguments)]);
        for (handle, argument) in found {
            let evidence = format!("{handle} is in a URL, path or command, at `{argument}`");
            self.ask(Reason::HiddenValue, &exact_call, evidence);
        }
    }
}

fn holds_any(value: &Value, wanted: &HashSet<*const Value>) -> bool {
    wanted.contains(&std::ptr::from_ref(value))
        || match value {
            Value::Array(items) => items.iter().any(|item| holds_any(item, wanted)),
            Value::Object(fields) => fields.values().any(|field| holds_any(field, wanted)),
            _ => false,
        }
}
