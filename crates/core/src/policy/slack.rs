//! Where in Slack each tenant's waiting calls are shown, and who may answer there.

use std::collections::BTreeMap;

use serde::Deserialize;
use url::Url;

use super::Host;
use super::error::Problems;
use super::file::Text;
use super::oidc::is_safe;
use super::template::{LaunchError, Template};

const API: &str = "https://slack.com/api";
const SHORTEST_CREDENTIAL: usize = 16;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SlackTable {
    token: Text,
    signing_secret: Text,
    api: Option<Text>,
    tenants: BTreeMap<String, TenantTable>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TenantTable {
    channel: Text,
    #[serde(default)]
    arguments: bool,
    approvers: BTreeMap<String, Text>,
}

#[derive(Debug)]
pub struct Slack {
    api: String,
    token: Template,
    signing_secret: Template,
    channels: BTreeMap<String, SlackChannel>,
}

#[derive(Debug)]
pub struct SlackChannel {
    pub id: String,
    pub shows_arguments: bool,
    /// Approvers' names, by `WORKSPACE/USER`.
    approvers: BTreeMap<String, String>,
}

impl Slack {
    /// The address of Slack's Web API, without a final slash.
    pub fn api(&self) -> &str {
        &self.api
    }

    pub fn token(&self, host: &Host) -> Result<String, LaunchError> {
        self.token.expand(&|name| host.variable(name))
    }

    pub fn signing_secret(&self, host: &Host) -> Result<String, LaunchError> {
        self.signing_secret.expand(&|name| host.variable(name))
    }

    pub fn channel(&self, tenant: &str) -> Option<&SlackChannel> {
        self.channels.get(tenant)
    }

    /// A member's name as an approver of `tenant`. Only ids count, since members choose their own names.
    pub fn approver(&self, tenant: &str, workspace: &str, user: &str) -> Option<&str> {
        let approvers = &self.channel(tenant)?.approvers;
        Some(approvers.get(&format!("{workspace}/{user}"))?)
    }

    pub(super) fn build(table: &SlackTable, host: &Host, problems: &mut Problems) -> Self {
        let [token, signing_secret] = [&table.token, &table.signing_secret].map(|text| {
            let template = Template::parse(text, problems);
            // A variable may be set only where `sluicegate serve` runs.
            let filled = template.expand(&|name| host.variable(name));
            if filled.is_ok_and(|it| it.len() < SHORTEST_CREDENTIAL) {
                problems.error(
                    text.span(),
                    format!("this credential is shorter than {SHORTEST_CREDENTIAL} characters"),
                    "copy it whole from the Slack app's settings",
                );
            }
            template
        });
        if let Some(api) = &table.api
            && !Url::parse(api.get_ref()).is_ok_and(|url| is_safe(&url))
        {
            problems.error(
                api.span(),
                "this is neither an https:// address nor one of this machine",
                format!("leave `api` out to use {API}"),
            );
        }
        let api = table.api.as_ref().map_or(API, |it| it.get_ref());
        let tenants = table.tenants.iter();
        let channels = tenants.map(|(name, it)| (name.clone(), SlackChannel::build(it, problems)));
        Self {
            api: api.trim_end_matches('/').to_owned(),
            token,
            signing_secret,
            channels: channels.collect(),
        }
    }

    pub(super) fn secrets(&self, host: &Host) -> Vec<String> {
        let both = [self.token(host), self.signing_secret(host)];
        both.into_iter().flatten().collect()
    }
}

impl SlackChannel {
    fn build(table: &TenantTable, problems: &mut Problems) -> Self {
        if !is_id(table.channel.get_ref(), &['C', 'G', 'D']) {
            problems.error(
                table.channel.span(),
                "this is not the id of a Slack channel",
                "write the id from the channel's details, such as \"C0123ABCD\"",
            );
        }
        for (member, name) in &table.approvers {
            let (workspace, user) = member.split_once('/').unwrap_or_default();
            let has_ids = is_id(workspace, &['T', 'E']) && is_id(user, &['U', 'W']);
            if !has_ids || name.get_ref().trim().is_empty() {
                problems.error(
                    name.span(),
                    "an approver needs the ids of a Slack workspace and user, and a name",
                    "write it as \"T0123ABCD/U0123ABCD\" = \"NAME\"",
                );
            }
        }
        let approvers = table.approvers.iter();
        Self {
            id: table.channel.get_ref().clone(),
            shows_arguments: table.arguments,
            approvers: approvers
                .map(|(member, name)| (member.clone(), name.get_ref().clone()))
                .collect(),
        }
    }
}

fn is_id(text: &str, initials: &[char]) -> bool {
    let is_part = |it: char| it.is_ascii_uppercase() || it.is_ascii_digit();
    text.strip_prefix(initials)
        .is_some_and(|rest| !rest.is_empty() && rest.chars().all(is_part))
}
