//! Talking to the person at the terminal.

use std::io::{IsTerminal, Write};

use serde::Serialize;
use sluicegate_core::visible;

/// Prints one line to standard output, with whatever could drive the terminal spelled out. Unlike
/// `println!`, it returns an error when the reader has gone.
macro_rules! say {
    () => { $crate::terminal::say_line("") };
    ($($format:tt)+) => { $crate::terminal::say_line(&format!($($format)+)) };
}
pub(crate) use say;

pub fn say_line(line: &str) -> std::io::Result<()> {
    writeln!(std::io::stdout().lock(), "{}", visible(line))
}

/// Prints one line of JSON.
pub fn say_json(value: &impl Serialize) -> anyhow::Result<()> {
    // JSON does not escape these control characters, and some terminals act on them.
    let is_control = |character: char| ('\u{7f}'..='\u{9f}').contains(&character);
    let mut text = serde_json::to_string(value)?;
    if text.contains(is_control) {
        text = text
            .chars()
            .map(|c| {
                if is_control(c) {
                    format!("\\u{:04x}", u32::from(c))
                } else {
                    c.to_string()
                }
            })
            .collect();
    }
    Ok(writeln!(std::io::stdout().lock(), "{text}")?)
}

/// Asks a yes-or-no question. With no terminal to ask on, it is an error that names `--yes`.
pub fn confirm(question: &str) -> anyhow::Result<bool> {
    ask(question, false)
}

/// The same, where an empty answer is a yes.
pub fn confirm_by_default(question: &str) -> anyhow::Result<bool> {
    ask(question, true)
}

/// Asks for a line of text. The end of the input is an empty one.
pub fn answer(question: &str) -> std::io::Result<String> {
    write!(std::io::stderr(), "{} ", visible(question))?;
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    Ok(answer.trim().to_owned())
}

fn ask(question: &str, default: bool) -> anyhow::Result<bool> {
    anyhow::ensure!(
        std::io::stdin().is_terminal(),
        "there is no terminal to ask on, so nothing was done; pass --yes to go ahead"
    );
    write!(
        std::io::stderr(),
        "{} [{}] ",
        visible(question),
        if default { "Y/n" } else { "y/N" }
    )?;
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    Ok(match answer.trim().to_lowercase().as_str() {
        // The end of the input is no answer.
        "" => default && !answer.is_empty(),
        answer => answer == "y" || answer == "yes",
    })
}
