//! A contract's `place` and `sends_to`, and the `[[flows]]` between places that the operator allows.

use serde::Deserialize;
use toml::Spanned;
use wildmatch::WildMatch;

use super::Policy;
use super::contracts::{result_path, sibling};
use super::error::Problems;
use super::file::Text;
use super::reach::argument_path;
use crate::model::{Locator, Place, ToolCall};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PlaceTable {
    kind: Option<String>,
    name: Option<String>,
    #[serde(default)]
    arguments: Vec<Text>,
    records: Option<Text>,
    field: Option<String>,
    #[serde(default)]
    urls: Vec<String>,
    #[serde(default)]
    ignore_case: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct FlowTable {
    from: String,
    to: String,
}

pub(super) struct Flow(WildMatch, WildMatch);

impl From<FlowTable> for Flow {
    fn from(table: FlowTable) -> Self {
        let pattern = |text: &str| WildMatch::new(&text.trim().to_lowercase());
        Self(pattern(&table.from), pattern(&table.to))
    }
}

pub(super) fn locator(written: Spanned<PlaceTable>, problems: &mut Problems) -> Locator {
    let (span, table) = (written.span(), written.into_inner());
    let ways = [
        table.name.is_some(),
        !table.arguments.is_empty(),
        table.records.is_some(),
    ];
    let ways = ways.into_iter().filter(|is_given| *is_given).count();
    for (is_wrong, message, hint) in [
        (
            ways > 1,
            "this place is named in several ways",
            "keep one of `name`, `arguments` and `records`",
        ),
        (
            ways > 0 && table.kind.is_none(),
            "this place has no `kind`",
            "add one, such as `kind = \"channel\"`",
        ),
        (
            table.records.is_some() != table.field.is_some(),
            "`records` and `field` go together",
            "write both, as in `records = \"$.items\", field = \"channel\"`",
        ),
    ] {
        if is_wrong {
            problems.error(span.clone(), message, hint);
        }
    }
    let without_scheme = |url: &String| {
        url.rsplit("://")
            .next()
            .unwrap_or(url)
            .trim_start_matches("www.")
            .to_owned()
    };
    Locator {
        kind: table.kind.map(|kind| kind.trim().to_lowercase()),
        name: table.name,
        arguments: (table.arguments.iter())
            .filter_map(|path| argument_path(path, problems))
            .collect(),
        records: (table.records.zip(table.field)).and_then(|(list, field)| {
            Some((
                result_path(&list, problems)?,
                sibling(&list, &field, problems),
            ))
        }),
        urls: table.urls.iter().map(without_scheme).collect(),
        ignores_case: table.ignore_case,
    }
}

impl Policy {
    /// The `place` of the call's contract, or else of its server or pack.
    pub(crate) fn locator(&self, call: &ToolCall) -> Option<&Locator> {
        let own = self.contract_of(call).and_then(|it| it.place.as_ref());
        let of_server = || {
            self.servers
                .get(&call.server)
                .filter(|_| !call.is_agents_own())?
                .locator()
        };
        own.or_else(of_server).filter(|it| it.kind.is_some())
    }

    /// How the server of a place that was read spells its places of that kind, if its entry or pack says.
    pub(crate) fn locator_of(&self, place: &Place) -> Option<&Locator> {
        (self.servers.get(&place.server)?.locator())
            .filter(|it| it.kind.as_ref() == Some(&place.kind))
    }

    /// A pattern matches `NAME` or `SERVER:NAME`, in any letter case. An unidentified place has the name `?`.
    pub(crate) fn allows_flow(&self, from: &Place, to: &Place) -> bool {
        let matches = |pattern: &WildMatch, place: &Place| {
            let name = place.name.as_deref().unwrap_or("?").to_lowercase();
            pattern.matches(&name)
                || pattern.matches(&format!("{}:{name}", place.server.to_lowercase()))
        };
        (self.flows.iter()).any(|flow| matches(&flow.0, from) && matches(&flow.1, to))
    }
}
