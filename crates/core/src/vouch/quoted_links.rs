//! The links in a call's arguments, other than its options, and its URL targets, which are judged as such.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

use serde_json::Value;

use crate::model::Contract;
use crate::scan::links::links_in;
use crate::text::strings;
use crate::values::Kind;

/// The links are found lazily, at most once, since not every decision needs them.
pub(crate) struct QuotedLinks<'a> {
    contract: Option<&'a Contract>,
    arguments: &'a Value,
    found: OnceCell<Vec<String>>,
}

impl<'a> QuotedLinks<'a> {
    pub fn new(contract: Option<&'a Contract>, arguments: &'a Value) -> Self {
        Self {
            contract,
            arguments,
            found: OnceCell::new(),
        }
    }

    /// The links, sorted and without duplicates.
    pub fn get(&self) -> &[String] {
        self.found.get_or_init(|| {
            let targets: HashMap<*const u8, &Kind> = (self
                .contract
                .iter()
                .flat_map(|it| it.targets_for(self.arguments)))
            .flat_map(|target| {
                target
                    .path
                    .pick(self.arguments)
                    .into_iter()
                    .map(|it| (it.value, &target.kind))
            })
            .filter_map(|(value, kind)| Some((value.as_str()?.as_ptr(), kind)))
            .collect();
            let quoted = |text: &str| match targets.get(&text.as_ptr()) {
                None | Some(Kind::Literal) => links_in(text),
                Some(Kind::Url) => Vec::new(),
                // A reader is shown the display name.
                Some(Kind::Address) => text
                    .rsplit_once('<')
                    .map_or(Vec::new(), |it| links_in(it.0)),
                // An id or a file's name may be spelled like a bare host.
                Some(_) => links_in(text)
                    .into_iter()
                    .filter(|it| it.contains("://"))
                    .collect(),
            };
            let options = self
                .contract
                .iter()
                .flat_map(|it| it.options_in(self.arguments));
            let options =
                HashSet::<*const u8>::from_iter(options.flat_map(strings).map(str::as_ptr));
            let mut links: Vec<String> = strings(self.arguments)
                .into_iter()
                .filter(|text| !options.contains(&text.as_ptr()))
                .flat_map(quoted)
                .collect();
            links.sort();
            links.dedup();
            links
        })
    }
}
