//! Keeps a file's byte order mark and line endings through an edit.

use similar::{Algorithm, DiffTag, capture_diff_slices};

pub const BOM: char = '\u{feff}';

/// Gives `edited` the line endings of `original`, which the TOML editor does not keep.
pub fn keep_line_endings(original: &str, edited: &str) -> String {
    let ending = if original.contains("\r\n") {
        "\r\n"
    } else {
        "\n"
    };
    let whole: Vec<&str> = original.split_inclusive('\n').collect();
    let old: Vec<&str> = original.lines().collect();
    let new: Vec<&str> = edited.lines().collect();
    let mut text = String::new();
    for step in capture_diff_slices(Algorithm::Myers, &old, &new) {
        let (tag, old_lines, new_lines) = step.as_tag_tuple();
        if tag == DiffTag::Equal {
            text.extend(whole[old_lines].iter().copied());
            continue;
        }
        for line in &new[new_lines] {
            if !text.is_empty() && !text.ends_with('\n') {
                text.push_str(ending);
            }
            text.extend([line, ending]);
        }
    }
    text
}
