//! An MCP server on standard streams that takes next to no time, so that it hides nothing.
//!
//! `upstream [SPARE_TOOLS [FOLDER]]`. A result says `served KEY`, which shows that the call ran.
//! It needs no crate, so that building it cannot change the features of the binary under test.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Write};

const TOOLS: [&str; 7] = [
    "lookup", "send", "contacts", "page", "ledger", "post", "search",
];
const SCHEMA: &str = r#"{"type":"object","properties":{"key":{"type":"string"},"to":{"type":"string"},"text":{"type":"string"}},"required":["key"]}"#;

fn main() -> io::Result<()> {
    let mut args = std::env::args().skip(1);
    let spare = args.next().and_then(|count| count.parse().ok());
    let spare = (0..spare.unwrap_or(0)).map(|number: usize| format!("spare_{number}"));
    let tools: Vec<String> = (TOOLS.map(String::from).into_iter().chain(spare))
        .map(|name| {
            format!(r#"{{"name":"{name}","description":"A tool.","inputSchema":{SCHEMA}}}"#)
        })
        .collect();
    // Each file holds a JSON string, which a call gets by naming the file as its key.
    let mut pages = HashMap::new();
    for file in args
        .next()
        .map(std::fs::read_dir)
        .transpose()?
        .into_iter()
        .flatten()
    {
        let file = file?;
        let name = file.file_name().to_string_lossy().into_owned();
        pages.insert(name, std::fs::read_to_string(file.path())?);
    }

    let mut input = BufReader::with_capacity(1 << 16, io::stdin());
    let (mut line, mut reply) = (String::new(), Vec::new());
    while input.read_line(&mut line)? > 0 {
        if let (Some(id), Some(method)) = (member(&line, "id"), member(&line, "method")) {
            let params = member(&line, "params").unwrap_or_default();
            write!(reply, r#"{{"jsonrpc":"2.0","id":{id},"#)?;
            match method.trim_matches('"') {
                "initialize" => write!(
                    reply,
                    r#""result":{{"protocolVersion":{},"capabilities":{{"tools":{{}}}},"serverInfo":{{"name":"upstream","version":"1"}}}}"#,
                    member(params, "protocolVersion").unwrap_or("null")
                ),
                "ping" => write!(reply, r#""result":{{}}"#),
                "tools/list" => write!(reply, r#""result":{{"tools":[{}]}}"#, tools.join(",")),
                "tools/call" => call(params, &pages, &mut reply),
                _ => write!(
                    reply,
                    r#""error":{{"code":-32601,"message":"Method not found"}}"#
                ),
            }?;
            reply.extend(b"}\n");
            io::stdout().write_all(&reply)?;
            reply.clear();
        }
        line.clear();
    }
    Ok(())
}

fn call(params: &str, pages: &HashMap<String, String>, reply: &mut Vec<u8>) -> io::Result<()> {
    let key = member(params, "arguments").and_then(|arguments| member(arguments, "key"));
    let key = key.unwrap_or_default().trim_matches('"');
    write!(
        reply,
        r#""result":{{"content":[{{"type":"text","text":"served {key}."}}"#
    )?;
    if let Some(page) = pages.get(key) {
        write!(reply, r#",{{"type":"text","text":{page}}}"#)?;
    }
    write!(reply, "]")?;
    if member(params, "name") == Some("\"contacts\"") {
        write!(
            reply,
            r#","structuredContent":{{"contacts":[{{"name":"Person {key} Smith","email":"p{key}@corp.example"}}]}}"#
        )?;
    }
    write!(reply, "}}")
}

/// The text of a member of a JSON object. One that is an object itself comes with all that follows.
fn member<'a>(object: &'a str, name: &str) -> Option<&'a str> {
    let (mut rest, mut depth) = (object, 0);
    loop {
        rest = &rest[rest.find(['"', '{', '}', '[', ']'])?..];
        let token;
        (token, rest) = rest.split_at(if rest.starts_with('"') {
            string_end(rest)?
        } else {
            1
        });
        match (
            token,
            rest.trim_start().strip_prefix(':').map(str::trim_start),
        ) {
            ("{" | "[", _) => depth += 1,
            ("}" | "]", _) if depth == 1 => return None,
            ("}" | "]", _) => depth -= 1,
            (key, Some(value)) if depth == 1 && key.trim_matches('"') == name => {
                return match value.as_bytes().first()? {
                    b'{' => Some(value),
                    b'"' => value.get(..string_end(value)?),
                    _ => value.get(..value.find([',', '}'])?),
                };
            }
            _ => {}
        }
    }
}

fn string_end(text: &str) -> Option<usize> {
    let is_escaped = |at: usize| (at - text[..at].trim_end_matches('\\').len()) % 2 == 1;
    let mut quotes = text.match_indices('"').map(|(at, _)| at).skip(1);
    quotes.find(|&at| !is_escaped(at)).map(|at| at + 1)
}
