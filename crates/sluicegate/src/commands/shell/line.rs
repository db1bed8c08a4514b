//! Finds the model's own command in what the host hands over.

use std::path::PathBuf;

/// What runs inside, and where its caller wants to learn the folder that it ends in.
pub struct Line {
    pub shell: String,
    pub script: String,
    /// The model's own words.
    pub command: String,
    pub report_to: Option<PathBuf>,
}

impl Line {
    pub fn plain(command: &str) -> Self {
        Self {
            shell: "bash".into(),
            script: String::new(),
            command: command.to_owned(),
            report_to: None,
        }
    }

    /// A script of any other shape runs as it is, confined, and with no ticket.
    pub fn of_claude(text: &str) -> Self {
        let shell = match std::env::var("CLAUDE_CODE_SHELL").or_else(|_| std::env::var("SHELL")) {
            Ok(shell) if shell.ends_with("bash") || shell.ends_with("zsh") => shell,
            _ => "bash".into(),
        };
        let parsed = || {
            let (start, rest) = text.split_at(text.find(" && eval ")? + " && ".len());
            let words = shlex::split(rest)?;
            let words: Vec<&str> = words.iter().map(String::as_str).collect();
            let ([
                "eval",
                command,
                "<",
                "/dev/null",
                "&&",
                "pwd",
                "-P",
                ">|",
                file,
            ]
            | ["eval", command, "&&", "pwd", "-P", ">|", file]) = words[..]
            else {
                return None;
            };
            // The script's start sets `PATH` anew.
            let script =
                format!("{start}PATH=\"${{SLUICEGATE_HELPERS:+$SLUICEGATE_HELPERS:}}$PATH\" && ");
            Some(Self {
                shell: shell.clone(),
                script,
                command: command.to_owned(),
                report_to: Some(file.into()),
            })
        };
        parsed().unwrap_or_else(|| Self {
            shell: shell.clone(),
            ..Self::plain(text)
        })
    }
}
