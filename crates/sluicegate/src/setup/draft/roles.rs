//! What each argument is for, by its name, type and description.

use super::arguments::{Argument, Type};
use super::words::*;

#[derive(PartialEq)]
pub enum Role {
    Sql,
    Code,
    /// Says what the tool does.
    Action,
    Choice,
    Flag,
    Url,
    File,
    Address,
    Amount,
    Content,
    /// Copied into a mail's header.
    Reference,
    Option,
    Id(String),
    /// Text or a number of no known use.
    Other,
    Open,
}

/// `about` is the words of the tool's name and description.
pub fn role(argument: &Argument, about: &[String]) -> Role {
    let mut name = argument.words.clone();
    // `channel_name` and `to_list` are a channel and a recipient.
    let is_named = name.len() > 1 && !name.ends_with(&["file".into(), "name".into()]);
    name.pop_if(|last| is_named && ["name", "names", "list", "json"].contains(&last.as_str()));
    let last = name.last().map_or("", String::as_str);
    let id = |stem: Option<&String>| match stem {
        Some(stem) if KINDS.has(stem) => Role::Id(stem.trim_end_matches('s').into()),
        stem => Role::Id(format!("{}_id", stem.map_or("record", String::as_str))),
    };
    let is_path = argument.says(&["path", "paths", "filename", "file", "directory", "local"]);
    let is_query = ["query", "statement"].contains(&last);
    let says = |any: Words| {
        any.any(about) && !about.contains(&"search".into())
            || (words(argument.description).iter())
                .any(|it| any.has(it) && !Words("database graph").has(it))
    };
    match argument.kind {
        Type::Flag => Role::Flag,
        Type::Open => Role::Open,
        _ if !argument.choices.is_empty() => match ACTION.has(last) {
            true => Role::Action,
            false => Role::Choice,
        },
        _ if AMOUNT.has(last) => Role::Amount,
        _ if REFERENCE.has(&name.concat()) => Role::Reference,
        _ if NUMBERED.has(last) || ["key", "keys", "slug", "uuid", "uid"].contains(&last) => {
            id(name.iter().rev().nth(1))
        }
        Type::Number if OPTION.any(&name) || name.iter().any(|it| it == "max" || it == "page") => {
            Role::Option
        }
        Type::Number => Role::Other,
        _ if last == "sql"
            || is_query
                && says(Words("database mysql postgres postgresql sql sqlite"))
                && !says(Words("cypher graphql")) =>
        {
            Role::Sql
        }
        _ if last == "cypher" || is_query && says(Words("cypher graph graphql mutation")) => {
            Role::Code
        }
        // A country's or a coupon's code is not run.
        _ if CODE.has(last)
            && (last != "code"
                || name.len() == 1
                || ["source", "python", "js"].contains(&&*name[0])) =>
        {
            Role::Code
        }
        _ if ACTION.has(last) && name.len() == 1 => Role::Action,
        _ if URL.has(last) || ["uri", "url"].contains(&argument.format) => Role::Url,
        _ if FILE.has(last) || name.ends_with(&["file".into(), "name".into()]) => Role::File,
        _ if ["folder", "output", "input", "image", "location"].contains(&last) && is_path => {
            Role::File
        }
        _ if OPTION.has(last) || ["date", "date-time"].contains(&argument.format) => Role::Option,
        _ if ADDRESS.has(last)
            || ["from", "forward"].contains(&last)
            || argument.format == "email" =>
        {
            Role::Address
        }
        _ if CONTENT.has(last) => Role::Content,
        _ if KINDS.has(last) => id(name.last()),
        _ => Role::Other,
    }
}
