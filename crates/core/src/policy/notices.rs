//! How a person learns that a call waits, and what is kept to show them.

use serde::Deserialize;

use super::Host;
use super::error::Problems;
use super::file::{ApprovalsTable, Text};
use super::slack::Slack;
use super::template::{LaunchError, Template};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct WebhookTable {
    url: Text,
    secret: Text,
}

#[derive(Debug)]
#[non_exhaustive]
pub struct Notices {
    /// Whether a gateway may open the approval page in a browser.
    pub opens_page: bool,
    pub notifies_desktop: bool,
    /// Whether what the model was shown is kept for a while, to show where a target came from.
    pub keeps_passages: bool,
    webhook: Option<[Template; 2]>,
    slack: Option<Slack>,
}

impl Notices {
    pub(super) fn build(table: &ApprovalsTable, host: &Host, problems: &mut Problems) -> Self {
        let webhook = table.webhook.as_ref().map(|WebhookTable { url, secret }| {
            let templates = [url, secret].map(|text| Template::parse(text, problems));
            // A variable may be set only where the gateway runs.
            let [address, key] = templates.each_ref().map(|it| fill(it, host).ok());
            let is_http = |text: &str| {
                url::Url::parse(text).is_ok_and(|url| matches!(url.scheme(), "http" | "https"))
            };
            if address.is_some_and(|address| !is_http(&address)) {
                let hint = "write a whole address, such as \"https://hooks.example/waiting\"";
                problems.error(
                    url.span(),
                    "the webhook's `url` is not an HTTP address",
                    hint,
                );
            }
            if key.is_some_and(|key| key.len() < 16) {
                let hint = "`echo whsec_$(openssl rand -base64 32)` makes one";
                problems.error(
                    secret.span(),
                    "the webhook's `secret` is shorter than 16 characters",
                    hint,
                );
            }
            templates
        });
        Self {
            opens_page: table.open.unwrap_or(true),
            notifies_desktop: table.notify.unwrap_or(true),
            keeps_passages: table.passages.unwrap_or(true),
            webhook,
            slack: (table.slack.as_ref()).map(|slack| Slack::build(slack, host, problems)),
        }
    }

    /// The webhook's address and secret, if there is one.
    pub fn webhook(&self, host: &Host) -> Option<Result<(String, String), LaunchError>> {
        let [url, secret] = self.webhook.as_ref()?;
        Some(fill(url, host).and_then(|url| Ok((url, fill(secret, host)?))))
    }

    #[doc(hidden)]
    pub fn slack(&self) -> Option<&Slack> {
        self.slack.as_ref()
    }

    pub(super) fn secrets(&self, host: &Host) -> Vec<String> {
        let webhook = self.webhook.iter().flat_map(|[_, it]| fill(it, host));
        let slack = self.slack.iter().flat_map(|slack| slack.secrets(host));
        webhook.chain(slack).collect()
    }
}

fn fill(template: &Template, host: &Host) -> Result<String, LaunchError> {
    template.expand(&|name| host.variable(name))
}
