//! Offers to move a config from version 1 to 2.

use anyhow::Result;
use sluicegate_runtime::{Context, files};

use crate::setup::text::config::edited;
use crate::terminal::{confirm, say};

pub fn offer(context: &Context, may_ask: bool) -> Result<()> {
    let Some(gap) = context.policy()?.irreversible_gap() else {
        return Ok(());
    };
    say!()?;
    (format!("warning: {gap}").lines()).try_for_each(|line| say!("{line}"))?;
    if may_ask
        && confirm(
            "Change to `version = 2`? Deleting and paying will then ask, unless the request lists the tool.",
        )?
    {
        let before = std::fs::read_to_string(&context.config)?;
        let after = edited(&before, |top| {
            if let Some(version) = top.get_mut("version").and_then(|it| it.as_value_mut()) {
                let comments = version.decor().clone();
                *version = 2.into();
                *version.decor_mut() = comments;
            }
            Ok(())
        })?;
        files::replace_unchanged(&context.config, Some(&before), &after)?;
        say!("The config now has `version = 2`.")?;
    }
    Ok(())
}
