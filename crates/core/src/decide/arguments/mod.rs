//! What arguments other than a contract's targets add to a call.

mod browser;
mod folders;
mod sql;
mod unlisted;

use super::Case;
use crate::model::Contract;
use crate::session::HistoryError;

impl Case<'_> {
    pub(super) fn read_arguments(&mut self, contract: &Contract) -> Result<(), HistoryError> {
        let call = self.call;
        let browser = self
            .policy
            .browser(call)
            .filter(|it| it.is_whole_snapshot(call));
        self.verdict.snapshot_of = browser.map(|it| it.tab_of(call));
        self.check_folders(contract);
        if let Some(sql) = &contract.arguments.sql {
            self.read_sql(sql)?;
        }
        if let Some(action) = &contract.arguments.page {
            self.act_on_page(action)?;
        }
        self.lacks_targets &= contract.arguments.sql.is_none();
        self.check_unlisted(contract)
    }
}
