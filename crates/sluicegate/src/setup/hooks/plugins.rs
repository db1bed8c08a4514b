//! The plugins that `init` writes, for agents that run no commands as hooks.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::Hookable;
use crate::setup::clients::Client;

/// Where OpenClaw's plugin is, in its folder.
pub const OWN_FOLDER: &str = "extensions/sluicegate";

const PI: &str = include_str!("sluicegate.ts");
// A plugin is written as one file, since OpenCode would take a second one for another plugin.
const OPENCLAW: &str = concat!(
    include_str!("plugins/bridge.js"),
    "\n",
    include_str!("plugins/openclaw.js")
);
const OPENCODE: &str = concat!(
    include_str!("plugins/bridge.js"),
    "\n",
    include_str!("plugins/opencode.js")
);
const MANIFEST: &str = include_str!("plugins/openclaw.plugin.json");
const PATHS: &str = r#"{ program: "", config: "", state: "" }"#;

/// Each file of the agent's plugin, and its text. There are none if the agent takes no plugin.
pub fn files(agent: &Hookable, paths: &Value) -> Vec<(PathBuf, String)> {
    let own = |name: &str| agent.folder.join(OWN_FOLDER).join(name);
    let files = match agent.client {
        Client::Pi => vec![(agent.file.clone(), PI)],
        Client::OpenCode => vec![(agent.file.clone(), OPENCODE)],
        Client::OpenClaw => vec![
            (own("index.mjs"), OPENCLAW),
            (own("openclaw.plugin.json"), MANIFEST),
        ],
        _ => Vec::new(),
    };
    let filled = |(file, text): (_, &str)| (file, text.replacen(PATHS, &paths.to_string(), 1));
    files.into_iter().map(filled).collect()
}

/// OpenCode's plugin for all users.
pub fn managed(program: &Path) -> String {
    OPENCODE.replacen(PATHS, &json!({ "program": program }).to_string(), 1)
}

pub fn is_ours(text: &str) -> bool {
    ([Client::OpenClaw, Client::OpenCode, Client::Pi].iter())
        .any(|client| text.contains(&format!("`sluicegate hook {}`", client.id())))
}
