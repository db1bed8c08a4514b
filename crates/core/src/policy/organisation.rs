//! A policy made of an organisation's file and a user's config, which can only tighten it.

use std::path::{Path, PathBuf};
use std::sync::PoisonError;

use toml::Spanned;

use super::error::Problems;
use super::file::{document, shaped};
use super::organisation_merge::{merge, refuse_variables};
use super::{Host, PackReader, Policy, pack_files};
use crate::model::ToolCall;
use crate::text::digest;

/// An organisation's file as it was read. `read` gives the packs that it names.
pub struct OrganisationFile<'a> {
    pub path: &'a Path,
    pub text: &'a str,
    pub read: PackReader<'a>,
}

/// What a policy keeps of the organisation's file that lies under it.
pub struct Organisation {
    pub file: PathBuf,
    pub packs: Vec<PathBuf>,
    /// A digest of its values and packs. It ends the policy's own version, after a `+`.
    pub version: String,
    pub(super) text: String,
    /// Its policy without the user's config.
    alone: Policy,
}

impl Organisation {
    /// The version of the organisation's file that lay under the policy of this version.
    pub fn version_in(policy_version: &str) -> Option<&str> {
        policy_version.split_once('+').map(|it| it.1)
    }
}

impl Policy {
    pub(super) fn build_over(
        under: &OrganisationFile,
        text: &str,
        mut host: Host,
        read: PackReader,
        problems: &mut Problems,
    ) -> Option<Self> {
        host.protected.push(under.path.to_owned());
        // Its spans then lie after the config's, so a span tells which file a value is from.
        let padded = " ".repeat(text.len() + 1) + under.text;
        let theirs = document(&padded, problems)?;
        let mut file = shaped(theirs.clone(), problems)?;
        let terms = file.organisation.take().map(Spanned::into_inner);
        let terms = terms.unwrap_or_default();
        terms.check(problems);
        for (key, value) in theirs.get_ref() {
            refuse_variables(&[key.get_ref()], value, problems);
        }
        let readers = [read, under.read];
        let mut alone = Self::build(file, under.text, host.clone(), readers, problems)?;
        let own = document(text, problems)?;
        shaped(own.clone(), problems).filter(|_| problems.found.is_empty())?;

        let merged = merge(theirs.get_ref(), &terms, own.get_ref(), problems);
        let whole = Spanned::new(own.span(), merged.whole);
        let file = shaped(whole, problems).filter(|_| problems.found.is_empty())?;
        let mut policy = Self::build(file, text, host.clone(), readers, problems)?;
        let version: String = alone.version.chars().take(16).collect();
        policy.version = format!(
            "{:.32}+{version}",
            digest(&[&policy.version, &alone.version])
        );
        if let Some(opened) = merged.opened {
            let file = shaped(Spanned::new(own.span(), opened), problems)?;
            // These keys were checked in the whole, and may name what only that has.
            let mut repeated = Problems::new(text).over(under.path, under.text);
            repeated.compile = problems.compile;
            alone = Self::build(file, under.text, host, readers, &mut repeated)?;
        }
        let servers = policy
            .servers
            .keys()
            .filter(|it| !alone.servers.contains_key(*it));
        let tools = policy
            .tools
            .keys()
            .filter(|it| !alone.tools.contains_key(*it));
        alone.strangers = servers.chain(tools).cloned().collect();
        policy.organisation = Some(Box::new(Organisation {
            file: under.path.to_owned(),
            packs: pack_files(&alone.servers).cloned().collect(),
            text: under.text.to_owned(),
            version,
            alone,
        }));
        Some(policy)
    }

    #[doc(hidden)]
    pub fn organisation(&self) -> Option<&Organisation> {
        self.organisation.as_deref()
    }

    /// The organisation's policy alone, if the call is to a server or a tool that its file has.
    pub(crate) fn organisations_for(&self, call: &ToolCall) -> Option<&Self> {
        let alone = &self.organisation.as_ref()?.alone;
        let is_theirs = match call.own_hook() {
            Some(_) => call.pack_contract().is_none() && alone.tools.contains_key(&call.tool),
            None if call.server.is_empty() => alone.tools.contains_key(&call.tool),
            None => alone.servers.contains_key(&call.server),
        };
        is_theirs.then_some(alone)
    }

    /// Whether results of this `server.tool` can vouch. To an organisation's policy, those of a user's own cannot.
    pub(crate) fn believes(&self, source: &str) -> bool {
        let (server, tool) = source.split_once('.').unwrap_or(("", source));
        self.servers.contains_key(server)
            || ![server, tool].iter().any(|it| self.strangers.contains(*it))
    }

    /// Denies every call from now on, because the organisation's file has changed and could not be applied.
    #[doc(hidden)]
    pub fn withdraw(&self, cause: &str) {
        *self
            .withdrawn
            .write()
            .unwrap_or_else(PoisonError::into_inner) = Some(cause.to_owned());
    }

    pub(crate) fn withdrawal(&self) -> Option<String> {
        (self
            .withdrawn
            .read()
            .unwrap_or_else(PoisonError::into_inner))
        .clone()
    }
}
