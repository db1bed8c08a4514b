//! The links in a call's arguments, other than its targets, which are judged as such.

use std::cell::OnceCell;
use std::collections::HashSet;

use serde_json::Value;

use crate::model::Contract;
use crate::scan::links::links_in;
use crate::text::strings;
use crate::values::Kind;

/// The links are found lazily, at most once, since not every decision needs them.
pub(super) struct QuotedLinks<'a> {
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
            let targets: HashSet<*const u8> = (self.contract.iter())
                .flat_map(|contract| &contract.targets)
                .filter(|target| target.kind != Kind::Literal)
                .flat_map(|target| target.path.pick(self.arguments))
                .filter_map(|found| Some(found.value.as_str()?.as_ptr()))
                .collect();
            let mut links: Vec<String> = (strings(self.arguments).into_iter())
                .filter(|text| !targets.contains(&text.as_ptr()))
                .flat_map(links_in)
                .collect();
            links.sort();
            links.dedup();
            links
        })
    }
}
