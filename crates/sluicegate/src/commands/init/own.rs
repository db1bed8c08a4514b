//! Asks for the user's own mail domain and sites, which `[known]` then vouches.

use anyhow::{Result, ensure};
use sluicegate_core::is_shared_site;
use sluicegate_runtime::Context;

use crate::setup::inventory::parse;
use crate::setup::text::config::with_known;
use crate::terminal::{answer, say};

/// Anybody can have an address at these.
const MAIL_PROVIDERS: &str = "126 163 aol fastmail gmail gmx googlemail hey hotmail icloud live mac mail me msn naver \
    outlook pm proton protonmail qq tutanota web yahoo yandex zoho";

#[derive(clap::Args)]
pub struct Own {
    /// A mail domain, or one address, that mail may go to unasked
    #[arg(
        long,
        value_name = "DOMAIN",
        value_delimiter = ',',
        conflicts_with = "undo"
    )]
    own_domain: Vec<String>,
    /// A site of yours that an agent may load and type into unasked
    #[arg(
        long,
        value_name = "SITE",
        value_delimiter = ',',
        conflicts_with = "undo"
    )]
    own_site: Vec<String>,
}

impl Own {
    /// The config's `text` with what the flags say.
    pub fn added_to(&self, context: &Context, text: &str) -> Result<String> {
        let text = with_answers(context, text, "address", &self.own_domain)?;
        with_answers(context, &text, "url", &self.own_site)
    }
}

/// Asks about each kind that one of these `servers` takes, unless the config lists some already.
pub fn ask(context: &Context, text: &mut String, servers: &[String]) -> Result<()> {
    let policy = parse(context, text, Default::default())?;
    for (kind, question) in [
        (
            "address",
            "Your own mail domain or address, which mail may go to unasked",
        ),
        (
            "url",
            "Your own sites, such as localhost:3000, which may be loaded and typed into unasked",
        ),
    ] {
        let is_listed = text
            .parse::<toml_edit::DocumentMut>()?
            .get("known")
            .is_some_and(|it| it.get(kind).is_some());
        while !is_listed && servers.iter().any(|it| policy.has_target_of_kind(it, kind)) {
            let typed = answer(&format!("{question} (Enter for none):"))?;
            let given = Vec::from_iter(
                typed
                    .split([',', ' '])
                    .filter(|it| !it.is_empty())
                    .map(String::from),
            );
            match with_answers(context, text, kind, &given) {
                Ok(changed) => {
                    *text = changed;
                    break;
                }
                Err(error) => say!("  {error}")?,
            }
        }
    }
    Ok(())
}

fn with_answers(context: &Context, text: &str, kind: &str, given: &[String]) -> Result<String> {
    if given.is_empty() {
        return Ok(text.to_owned());
    }
    let patterns = given
        .iter()
        .map(|it| pattern(kind, it.trim()))
        .collect::<Result<Vec<_>>>()?;
    let text = with_known(text, kind, &patterns)?;
    parse(context, &text, Default::default())?;
    Ok(text)
}

fn pattern(kind: &str, given: &str) -> Result<String> {
    if kind == "url" {
        ensure!(
            !is_shared_site(given),
            "strangers publish on `{given}` too; give the path that is yours, as in `github.com/your-team/*`"
        );
        return Ok(given.to_owned());
    }
    let given = given.to_lowercase();
    let domain = given.trim_start_matches('*').trim_start_matches('@');
    if domain.contains('@') {
        return Ok(given);
    }
    let (first, rest) = domain.split_once('.').unwrap_or_default();
    ensure!(
        !rest.is_empty(),
        "`{given}` is not a mail domain; write it like `corp.example`"
    );
    let is_provider = MAIL_PROVIDERS.split_whitespace().any(|it| it == first) && rest.len() <= 6;
    ensure!(
        !is_provider,
        "anybody can have an address at `{domain}`; give your whole address instead"
    );
    Ok(format!("*@{domain}"))
}
