//! From a server's address to its authorization server (RFC 9728 and 8414, OpenID Connect Discovery).

use anyhow::{Context as _, Result, anyhow, ensure};
use reqwest::Method;
use reqwest::header::{ACCEPT, WWW_AUTHENTICATE};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use sluicegate_core::ServerAddress;
use sluicegate_mcp::{is_loopback, why_failed};
use url::Url;

use super::{fetch, origin, request};

/// What a server says about signing in to it.
#[derive(Deserialize)]
pub struct Resource {
    pub resource: String,
    authorization_servers: Vec<String>,
    #[serde(default)]
    pub scopes_supported: Vec<String>,
}

#[derive(Clone, Deserialize)]
pub struct Issuer {
    pub issuer: String,
    pub authorization_endpoint: Option<String>,
    pub token_endpoint: Option<String>,
    pub registration_endpoint: Option<String>,
    pub jwks_uri: Option<String>,
    #[serde(default)]
    pub scopes_supported: Vec<String>,
    #[serde(default)]
    pub code_challenge_methods_supported: Vec<String>,
    #[serde(default)]
    pub token_endpoint_auth_methods_supported: Vec<String>,
    #[serde(default)]
    pub authorization_response_iss_parameter_supported: bool,
    /// Only Microsoft Entra has this.
    cloud_instance_name: Option<String>,
}

impl Resource {
    pub async fn discover(address: &ServerAddress) -> Result<(Self, Issuer)> {
        let server = Url::parse(&address.url).context("its `url` is not an address")?;
        let challenge = challenge(&server, &address.headers).await?;
        let found = match parameter(&challenge, "resource_metadata") {
            Some(named) => Ok(fetch(&reachable_from(&server, &named)?).await?),
            None => {
                let root = format!("{}/.well-known/oauth-protected-resource", origin(&server));
                first_of([
                    format!("{root}{}", server.path().trim_end_matches('/')),
                    root,
                ])
                .await
            }
        };
        // Before 2025-06-18, a server was its own authorization server.
        let mut resource = found.unwrap_or_else(|_| Self {
            resource: format!("{}{}", origin(&server), server.path().trim_end_matches('/')),
            authorization_servers: vec![origin(&server)],
            scopes_supported: Vec::new(),
        });
        ensure!(
            Url::parse(&resource.resource).is_ok_and(|named| is_within(&server, &named)),
            "it asks for a token for {}, which is not its own address",
            resource.resource
        );
        if let Some(scope) = parameter(&challenge, "scope") {
            resource.scopes_supported = scope.split_whitespace().map(str::to_owned).collect();
        }
        let name = resource
            .authorization_servers
            .first()
            .context("it names no authorization server")?;
        reachable_from(&server, name)?;
        let issuer = Issuer::discover(name)
            .await
            .context("it does not offer OAuth; give it a token in `headers` instead")?;
        for endpoint in [
            &issuer.authorization_endpoint,
            &issuer.token_endpoint,
            &issuer.registration_endpoint,
        ]
        .into_iter()
        .flatten()
        {
            reachable_from(&server, endpoint)?;
        }
        Ok((resource, issuer))
    }
}

impl Issuer {
    /// Entra refuses `resource` (RFC 8707), and takes the audience from the scopes. So may any server that lists no PKCE
    /// methods, which MCP requires along with it.
    pub fn takes_resource(&self) -> bool {
        self.cloud_instance_name.is_none() && !self.code_challenge_methods_supported.is_empty()
    }

    pub async fn discover(name: &str) -> Result<Self> {
        let url =
            Url::parse(name).with_context(|| format!("the issuer {name} is not an address"))?;
        let (root, path) = (origin(&url), url.path().trim_end_matches('/'));
        let found: Self = first_of([
            format!("{root}/.well-known/oauth-authorization-server{path}"),
            format!("{root}/.well-known/openid-configuration{path}"),
            format!("{root}{path}/.well-known/openid-configuration"),
        ])
        .await?;
        // A trailing slash is ignored: both forms lead to the same document, so they are one issuer.
        ensure!(
            found.issuer.trim_end_matches('/') == name.trim_end_matches('/'),
            "the metadata of {name} is that of another issuer, {}",
            found.issuer
        );
        Ok(found)
    }
}

async fn first_of<T: DeserializeOwned>(places: impl Into<Vec<String>>) -> Result<T> {
    let mut places = places.into();
    places.dedup();
    let mut found = Err(anyhow!("there is nowhere to look"));
    for place in places {
        found = fetch(&Url::parse(&place)?).await;
        if found.is_ok() {
            break;
        }
    }
    found
}

/// The server's `WWW-Authenticate` headers, for a request with no token.
async fn challenge(server: &Url, headers: &[(String, String)]) -> Result<String> {
    let mut probe = request(Method::POST, server)?.header(ACCEPT, "text/event-stream");
    for (name, value) in headers {
        probe = probe.header(name, value.trim());
    }
    let sent = probe
        .json(&json!({"jsonrpc": "2.0", "id": 0, "method": "ping"}))
        .send()
        .await;
    let response = sent.map_err(|cause| {
        anyhow!(
            "it cannot be reached ({}); check its `url`",
            why_failed(cause)
        )
    })?;
    let values = response.headers().get_all(WWW_AUTHENTICATE).iter();
    Ok(values
        .filter_map(|value| value.to_str().ok())
        .collect::<Vec<_>>()
        .join(", "))
}

fn parameter(mut challenge: &str, wanted: &str) -> Option<String> {
    loop {
        let (before, rest) = challenge.split_once('=')?;
        let (value, rest) = match rest.trim_start().strip_prefix('"') {
            Some(quoted) => {
                let mut escaped = false;
                quoted.split_once(|c| {
                    !std::mem::replace(&mut escaped, false) && {
                        escaped = c == '\\';
                        c == '"'
                    }
                })?
            }
            None => rest.split_once(',').unwrap_or((rest, "")),
        };
        if before
            .trim_end()
            .rsplit([' ', ','])
            .next()?
            .eq_ignore_ascii_case(wanted)
        {
            return Some(value.trim().to_owned());
        }
        challenge = rest;
    }
}

/// Checks an address that `server` named: a remote server must not point us or the browser at loopback.
fn reachable_from(server: &Url, named: &str) -> Result<Url> {
    let url = Url::parse(named)
        .with_context(|| format!("it names {named:?}, which is not an address"))?;
    let is_fit = match is_loopback(&url) {
        true => is_loopback(server) && matches!(url.scheme(), "http" | "https"),
        false => url.scheme() == "https",
    };
    ensure!(
        is_fit,
        "it names {named}, which is not a public https:// address"
    );
    Ok(url)
}

fn is_within(server: &Url, resource: &Url) -> bool {
    let folder = |url: &Url| format!("{}/", url.path().trim_end_matches('/'));
    server.origin() == resource.origin() && folder(server).starts_with(&folder(resource))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_parameter_is_not_found_inside_another() {
        let challenge = r#"Basic realm="a \", scope=\"admin\"", Bearer error=invalid_token, Scope="read write""#;
        assert_eq!(parameter(challenge, "scope").unwrap(), "read write");
        assert_eq!(parameter(challenge, "error").unwrap(), "invalid_token");
        assert_eq!(parameter(challenge, "resource_metadata"), None);
    }

    #[test]
    fn a_server_can_name_only_safe_addresses_and_its_own_resource() {
        let url = |text| Url::parse(text).unwrap();
        let server = url("https://mcp.example/team/mcp");
        for (named, fit) in [
            ("https://id.example", true),
            ("http://id.example", false),
            ("https://127.0.0.1:8443", false),
            ("file:///etc/passwd", false),
        ] {
            assert_eq!(reachable_from(&server, named).is_ok(), fit, "{named}");
        }
        for (resource, own) in [
            ("https://mcp.example", true),
            ("https://mcp.example/team/mcp/", true),
            ("https://mcp.example/te", false),
            ("https://bank.example/team/mcp", false),
        ] {
            assert_eq!(is_within(&server, &url(resource)), own, "{resource}");
        }
    }
}
