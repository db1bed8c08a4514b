//! Chrome DevTools' snapshot escapes nothing, so a page or a frame can add whole lines. It cannot remove a real line
//! or change how far that is indented, and this relies on nothing else.

use super::{Element, Page};

/// The lines that may come before a snapshot, in which no page has a say.
const SETTINGS: [&str; 4] = [
    "Emulating ",
    "Default navigation timeout",
    "Note: ",
    "Page selected",
];

pub(super) fn read(snapshot: &str) -> Option<Page> {
    let mut lines = snapshot.split('\n');
    if lines.find(|line| !SETTINGS.iter().any(|it| line.starts_with(it)))?
        != "## Latest page snapshot"
    {
        return None;
    }
    let (root, url) = lines.next()?.strip_suffix('"')?.rsplit_once(" url=\"")?;
    // An attribute before the URL could hold a line break, and a forged URL before that.
    if !root.starts_with("uid=") || !root.contains(" RootWebArea") || root.contains("=\"") {
        return None;
    }
    let mut page = Page::new(url)?;
    let mut shallowest_frame = usize::MAX;
    for line in lines {
        let Some((uid, rest)) = line
            .trim_start_matches(' ')
            .strip_prefix("uid=")
            .and_then(|it| it.split_once(' '))
        else {
            continue;
        };
        let depth = line.len() - line.trim_start_matches(' ').len();
        let role = rest
            .split([' ', '"'])
            .next()
            .unwrap_or_default()
            .to_lowercase();
        let is_frame = role.starts_with("iframe") || role == "rootwebarea";
        if role == "rootwebarea" {
            shallowest_frame = shallowest_frame.min(depth);
        }
        page.has_frames |= is_frame;
        let (text, link) = match rest.rsplit_once(" url=\"").filter(|_| role == "link") {
            Some((text, link)) => (text, link.split('"').next()),
            None => (rest, None),
        };
        let name = text.split_once('"').map_or("", |it| it.1);
        let name = name.rsplit_once('"').map_or(name, |it| it.0).to_owned();
        page.names.extend(name.split('"').next().map(str::to_owned));
        let element = Element {
            role,
            name,
            link: link.map(str::to_owned),
            may_be_in_frame: is_frame || depth > shallowest_frame,
        };
        page.add(uid, element);
    }
    page.may_focus_frame = page.has_frames;
    Some(page)
}
