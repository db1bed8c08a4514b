//! How a tool differs from its pin, the same in the terminal and the console.

use std::time::{Duration, Instant};

use serde_json::Value;
use similar::udiff::UnifiedHunkHeader;
use similar::{Algorithm, capture_diff_slices_deadline, group_diff_ops};
use sluicegate_monitor::Change;

/// The lines of a unified diff. `TextDiff` would do this, at the cost of half a megabyte of code.
pub fn lines(change: &Change) -> Vec<String> {
    let texts = [&change.pinned, &change.live].map(|tool| pretty(tool.as_ref()));
    // Only a line feed ends a line here: JSON escapes the rest, or whoever shows them spells them out.
    let [old, new] = texts.each_ref().map(|text| Vec::from_iter(text.lines()));
    let deadline = Instant::now().checked_add(Duration::from_secs(2));
    let steps = capture_diff_slices_deadline(Algorithm::Myers, &old, &new, deadline);
    let mut lines = Vec::new();
    for hunk in group_diff_ops(steps, 3) {
        lines.push(UnifiedHunkHeader::new(&hunk).to_string());
        let changed = hunk.iter().flat_map(|step| step.iter_changes(&old, &new));
        lines.extend(changed.map(|line| format!("{}{}", line.tag(), line.value())));
    }
    lines
}

fn pretty(tool: Option<&Value>) -> String {
    tool.map_or_else(String::new, |tool| {
        let mut sorted = tool.clone();
        sorted.sort_all_objects();
        format!("{sorted:#}\n")
    })
}
