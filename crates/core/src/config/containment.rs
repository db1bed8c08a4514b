//! Turns a `contain` table into a [`Containment`].

use serde::Deserialize;
use toml::Spanned;

use super::contracts::result_path;
use super::error::Problems;
use super::file::Text;
use crate::{Containment, Policy};

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ContainTable {
    keep: Option<Spanned<Vec<Text>>>,
}

impl ContainTable {
    pub fn build(self, problems: &mut Problems) -> Containment {
        let keep = self.keep.map(|paths| {
            if paths.get_ref().is_empty() {
                problems.error(
                    paths.span(),
                    "`keep` lists no field, so every result would be empty",
                    "list the fields that the model needs, such as `\"$.orders[*].id\"`, or leave `keep` out",
                );
            }
            paths.get_ref().iter().filter_map(|path| result_path(path, problems)).collect()
        });
        Containment { keep }
    }
}

impl Policy {
    /// Whether a result of this tool may reach the model in another shape than its `outputSchema`
    /// promises. Clients check results against that schema, so it is then not shown to them.
    pub fn reshapes_results(&self, server: &str, tool: &str) -> bool {
        self.contract(server, tool).is_some_and(|contract| {
            contract.containment.is_set() || !contract.reach.sensitive.is_empty()
        })
    }
}
