//! What a call's SQL does: its effects, and its tables as targets and places.

use std::collections::BTreeSet;

use crate::decide::Case;
use crate::decide::targets::Resolved;
use crate::decide::vouching::Use;
use crate::model::{Effect, Origin, Place, Reason, SqlArgument};
use crate::session::HistoryError;
use crate::sql::{Bound, Change, ChangeKind};
use crate::text::{canonical_json, digest, shorten};
use crate::values::Kind;
use crate::vouch::{Mention, Request, Vouched};

/// Columns whose text picks a row.
const TEXT_KEYS: &str = "code email key name number ref reference sku slug title username uuid";

impl Case<'_> {
    pub(super) fn read_sql(&mut self, sql: &SqlArgument) -> Result<(), HistoryError> {
        let (policy, call) = (self.policy, self.call);
        let server = policy.scope(&call.server);
        // A contract's own place, such as a project, is what the tables are in.
        let around = policy
            .locator(call)
            .map(|it| it.places(server, it.names_in(call)));
        let place = |table: Option<&str>| Place {
            server: server.to_owned(),
            kind: Place::TABLE.into(),
            name: match around.as_deref() {
                None => table.map(str::to_owned),
                Some(
                    [
                        Place {
                            name: Some(name), ..
                        },
                    ],
                ) => table.map(|it| format!("{name}/{it}")),
                Some(_) => None,
            },
        };
        let exact_call = digest(&[&canonical_json(&call.arguments)]);
        let reading = match policy.read_sql(call, sql) {
            Ok(reading) => reading,
            Err(cause) => {
                self.add_effect(Effect::Execute);
                self.verdict.reads_from = Some(vec![place(None)]);
                self.unclear_code = Some(format!("the SQL could do anything, since {cause}"));
                return Ok(());
            }
        };
        let reads = Vec::from_iter(reading.reads.iter().map(|it| place(Some(it))));
        let (mut flows, mut tables) = (Vec::new(), Vec::new());
        for change in &reading.changes {
            self.add_effect(Effect::Write);
            let table = &change.table;
            let is_bounded = self.is_bounded(change)?;
            if change.kind != ChangeKind::Add && !is_bounded {
                self.add_effect(Effect::Irreversible);
                let what = match change.kind {
                    ChangeKind::Destroy => "drops, empties or overwrites",
                    ChangeKind::Delete => {
                        "deletes rows that the request does not ask to delete, by their keys, in"
                    }
                    _ => "changes rows that no key from the request picks, in",
                };
                // A request that lists the tool may have meant only a query, so it lifts nothing here.
                if self.session.label.is_exposed() {
                    let evidence = format!("the SQL {what} `{}`", shorten(table, 100));
                    self.ask(Reason::Irreversible, &exact_call, evidence);
                }
            }
            let to = place(Some(table));
            let grant = format!("request {}", digest(&["table", &format!("{to:?} {table}")]));
            let vouched = self.vouch_for_table(table, is_bounded, &grant)?;
            let stores = change.kind != ChangeKind::Delete;
            if stores && !(is_bounded && self.holds_only_own_words(change)?) {
                flows.push((to, vouched.is_current));
            }
            if !tables.contains(&(table, is_bounded)) {
                tables.push((table, is_bounded));
                let resolved = Resolved::new(
                    Kind::Other(Place::TABLE.into()),
                    Some(table.clone()),
                    vouched,
                    false,
                );
                let is_lasting = (change.kind == ChangeKind::Add || is_bounded)
                    && place(Some(table)).name.is_some();
                let for_request = is_lasting.then_some(grant);
                self.add_target(
                    sql.path.as_str(),
                    Resolved {
                        for_request,
                        ..resolved
                    },
                );
            }
        }
        let earlier = (self.session.places.iter())
            .filter(|it| !around.iter().flatten().any(|own| own == *it));
        let sources = Vec::from_iter(BTreeSet::from_iter(earlier.chain(&reads).cloned()));
        self.check_flows(&sources, flows, true, || exact_call.clone())?;
        if self.verdict.returns.is_private() {
            self.verdict.reads_from = Some(reads);
        }
        Ok(())
    }

    /// The request names the table, or has its word beside a row's key, as in "order 1042".
    fn vouch_for_table(
        &self,
        table: &str,
        is_bounded: bool,
        grant: &str,
    ) -> Result<Vouched, HistoryError> {
        let has_word = |it: &Request| words_for(table).iter().any(|word| it.has_name(word, &[]));
        let named = (self.vouching).by_request(Origin::User, |it| {
            it.names_table(table) || is_bounded && has_word(it)
        })?;
        let by_value =
            self.vouching
                .value(&Kind::Other(Place::TABLE.into()), table, Use::Destination)?;
        let granted = self.session.history.grant(grant)?.map(|grant| Vouched {
            source: Some(grant),
            ..Vouched::by(Origin::Known)
        });
        Ok(named.or(by_value).or(granted.unwrap_or(Vouched::NOT)))
    }

    fn is_bounded(&self, change: &Change) -> Result<bool, HistoryError> {
        let Some(request) = self.vouching.current()? else {
            return Ok(false);
        };
        let names_rows =
            |it: &Request| (change.bounds.iter()).any(|bound| names_keys(it, &change.table, bound));
        Ok(match change.kind {
            ChangeKind::Delete => request
                .deletions_of(&words_for(&change.table))
                .iter()
                .any(names_rows),
            _ => names_rows(request),
        })
    }

    /// Whether the change has no room for data that was read elsewhere.
    fn holds_only_own_words(&self, change: &Change) -> Result<bool, HistoryError> {
        let request = self.vouching.current()?;
        let is_own = |text: &String| {
            ["", "0", "1"].contains(&text.as_str()) || request.is_some_and(|it| it.has_words(text))
        };
        Ok(change
            .values
            .as_ref()
            .is_some_and(|it| it.iter().all(is_own)))
    }
}

fn names_keys(request: &Request, table: &str, Bound { column, values }: &Bound) -> bool {
    let (stem, last) = column.rsplit_once('_').unwrap_or(("", column));
    let is_id = ["id", "no", "number"].contains(&last);
    let mut labels = words_for(table);
    // `customer_id` picks any number of orders, and the request may have named the customer only to ask about them.
    if is_id && !stem.is_empty() && !words_for(stem).iter().any(|it| labels.contains(it)) {
        return false;
    }
    labels.extend([last.to_owned(), "#".into()]);
    let is_named = |value: &String| match value.parse::<u64>() {
        // MySQL takes any text for 0.
        Ok(number) => is_id && number > 0 && request.has_numbered(&labels, value),
        Err(_) => {
            (is_id || TEXT_KEYS.split(' ').any(|it| it == last))
                && value.contains(char::is_alphabetic)
                && request.mention(value) >= Mention::Name
        }
    };
    !values.is_empty() && values.iter().all(is_named)
}

/// The last word of a table's name, in the singular and the plural.
fn words_for(table: &str) -> Vec<String> {
    let word = table.rsplit(['.', '_']).next().unwrap_or(table);
    let singulars = [("ies", "y"), ("es", ""), ("s", "")]
        .map(|(end, new)| Some(word.strip_suffix(end)?.to_owned() + new));
    let all = [word.to_owned(), format!("{word}s")].into_iter();
    all.chain(singulars.into_iter().flatten()).collect()
}
