//! What sets OpenClaw's calls apart. Its events are those of [`super::plugin`].

use serde_json::{Value, json};

use crate::hook::event::Tool;

/// The arguments of a `message` that says no more than the turn's own answer could.
const OF_A_REPLY: [&str; 7] = [
    "action", "caption", "final", "media", "message", "replyTo", "silent",
];

pub fn pinned(tool: &Tool) -> Tool {
    let mut tool = tool.clone();
    let mut names = tool.input.as_object().into_iter().flat_map(|it| it.keys());
    // Anything with a scheme would be fetched.
    let is_a_file = |media: &Value| media.as_str().is_some_and(|it| !it.contains(':'));
    if tool.name == "message"
        && tool.input.get("media").is_none_or(is_a_file)
        && tool.input["action"] == "send"
        && names.all(|name| OF_A_REPLY.contains(&name.as_str()))
    {
        tool.name = "reply".into();
    }
    // The variables move into the command. Otherwise they would steer the shell that starts the sandbox.
    if tool.name == "exec"
        && let Some(command) = tool.input["command"].as_str()
        && let Some(variables) = tool.input["env"].as_object().filter(|it| !it.is_empty())
    {
        let export = |(name, value): (&String, &Value)| {
            let value = value.as_str().map_or(value.to_string(), str::to_owned);
            let is_name = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            is_name.then(|| format!("export {name}='{}'; ", value.replace('\'', r"'\''")))
        };
        let exports: String = variables.iter().filter_map(export).collect();
        tool.input["command"] = json!(exports + command);
    }
    // OpenClaw merges a rewrite over the arguments, so the variables cannot just be left out.
    if tool.name == "exec"
        && let Some(variables) = tool.input.get_mut("env")
    {
        *variables = json!({});
    }
    tool
}
