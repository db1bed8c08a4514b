//! The desktop of the person at this machine, if there is one.

use std::io;
use std::path::Path;
use std::process::Command;

use sluicegate_core::visible;

use super::detached;

/// When set, no browser opens and no notification shows.
pub const HEADLESS: &str = "SLUICEGATE_HEADLESS";

pub fn is_present() -> bool {
    let is_set = |name: &&str| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    let has_display = cfg!(any(target_os = "macos", windows))
        || ["DISPLAY", "WAYLAND_DISPLAY"].iter().any(is_set);
    has_display && ![HEADLESS, "CI", "SSH_CONNECTION"].iter().any(is_set)
}

/// Opens an HTML file in the user's browser.
pub fn open(page: &Path) -> io::Result<()> {
    let opener = match std::env::consts::OS {
        "macos" => "open",
        "windows" => "explorer",
        _ => "xdg-open",
    };
    start(Command::new(opener).arg(page))
}

/// A model may have written `text`, so it is passed as an argument, and never as script or markup.
pub(super) fn notify(text: &str) -> io::Result<()> {
    let text = visible(text);
    if cfg!(target_os = "macos") {
        let script =
            "on run argv\ndisplay notification (item 1 of argv) with title \"Sluicegate\"\nend run";
        return start(Command::new("osascript").args(["-e", script, &text]));
    }
    // `notify-send` reads backslash escapes, and the desktop then reads markup.
    let text = text
        .replace('\\', "\\\\")
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;");
    start(Command::new("notify-send").args([
        "--app-name=Sluicegate",
        "--",
        "Approval needed",
        &text,
    ]))
}

fn start(command: &mut Command) -> io::Result<()> {
    let mut child = detached(command).spawn()?;
    std::thread::Builder::new()
        .spawn(move || child.wait())
        .map(drop)
}
