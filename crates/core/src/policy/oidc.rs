//! `[oidc]`: whose tokens `sluicegate serve` believes, and which claims say who is calling.

use serde::Deserialize;
use url::Url;

use super::error::Problems;
use super::file::Text;
use super::template::Template;
use super::{Host, Policy};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct OidcTable {
    issuer: Text,
    audience: Text,
    jwks_url: Option<Text>,
    #[serde(default)]
    scopes: Vec<Text>,
    #[serde(default)]
    claims: OidcClaims,
    approvers: Option<ApproversTable>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ApproversTable {
    client_id: Text,
    client_secret: Option<Text>,
    role: Text,
    scopes: Option<Vec<Text>>,
}

#[derive(Clone, PartialEq)]
#[non_exhaustive]
pub struct Oidc {
    pub issuer: String,
    /// The audience that an MCP client's token must name.
    pub audience: String,
    /// `None` to take the address from the issuer's metadata.
    pub jwks_url: Option<String>,
    /// The scopes that an MCP client's token must all have.
    pub scopes: Vec<String>,
    pub claims: OidcClaims,
    pub approvers: Option<OidcApprovers>,
}

/// The claim that gives each part of the principal.
#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct OidcClaims {
    pub user: Option<String>,
    pub tenant: Option<String>,
    pub agent: Option<String>,
    pub roles: Option<String>,
}

/// How approvers sign in to the console. It holds a credential, so it has no `Debug`.
#[derive(Clone, PartialEq)]
#[non_exhaustive]
pub struct OidcApprovers {
    /// The console's client id at the issuer, which an approver's token must name as its audience.
    pub client_id: String,
    /// The error says which variable is not set. It may be set only where the server runs.
    pub client_secret: Result<Option<String>, String>,
    pub role: String,
    /// What the console asks the issuer for, beside `openid`.
    pub scopes: Vec<String>,
}

impl Oidc {
    pub(super) fn build(table: OidcTable, host: &Host, problems: &mut Problems) -> Self {
        for address in table.jwks_url.iter().chain([&table.issuer]) {
            if !Url::parse(address.get_ref()).is_ok_and(|url| is_safe(&url)) {
                problems.error(
                    address.span(),
                    "this is neither an https:// address nor one of this machine",
                    "write it as the provider does, such as \"https://id.corp.example\"",
                );
            }
        }
        let approvers = table.approvers.map(|approvers| {
            if approvers.client_id.get_ref() == table.audience.get_ref() {
                problems.error(
                    approvers.client_id.span(),
                    "this is the agents' `audience` too, so an agent's token could approve",
                    "register a client of its own for the console",
                );
            }
            if table.claims.roles.is_none() {
                problems.error(
                    approvers.role.span(),
                    "no claim is named that would hold this role",
                    "name it under [oidc], as in `claims.roles = \"groups\"`",
                );
            }
            let secret = approvers.client_secret.map(|secret| {
                let secret = Template::parse(&secret, problems);
                secret.expand(&|name| host.variable(name))
            });
            OidcApprovers {
                client_id: filled(approvers.client_id, problems),
                client_secret: secret.transpose().map_err(|error| error.to_string()),
                role: filled(approvers.role, problems),
                scopes: approvers.scopes.map_or_else(
                    || vec!["profile".into(), "email".into()],
                    |written| scopes(written, problems),
                ),
            }
        });
        Self {
            issuer: table.issuer.into_inner(),
            audience: filled(table.audience, problems),
            jwks_url: table.jwks_url.map(Text::into_inner),
            scopes: scopes(table.scopes, problems),
            claims: table.claims,
            approvers,
        }
    }

    pub(super) fn secret(&self) -> Option<String> {
        self.approvers.as_ref()?.client_secret.clone().ok()?
    }
}

impl Policy {
    pub fn oidc(&self) -> Option<&Oidc> {
        self.oidc.as_ref()
    }
}

/// Requires HTTPS or loopback, since whoever can tamper with the issuer's keys in transit can forge any token.
pub(super) fn is_safe(url: &Url) -> bool {
    let is_loopback = match url.host() {
        Some(url::Host::Domain(name)) => name == "localhost",
        Some(url::Host::Ipv4(address)) => address.is_loopback(),
        Some(url::Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    };
    url.scheme() == "https" || (url.scheme() == "http" && is_loopback)
}

fn filled(text: Text, problems: &mut Problems) -> String {
    if text.get_ref().is_empty() {
        problems.error(text.span(), "this is empty", "copy it from the provider");
    }
    text.into_inner()
}

fn scopes(written: Vec<Text>, problems: &mut Problems) -> Vec<String> {
    let is_allowed = |c: char| c.is_ascii_graphic() && c != '"' && c != '\\';
    for scope in &written {
        if scope.get_ref().is_empty() || !scope.get_ref().chars().all(is_allowed) {
            problems.error(
                scope.span(),
                format!("`{scope}` cannot name a scope"),
                "list each scope by itself, with no spaces or quotes in it",
            );
        }
    }
    written.into_iter().map(Text::into_inner).collect()
}
