//! The authorization code flow with PKCE, and the requests to a token endpoint.

use std::collections::HashMap;

use anyhow::{Context as _, Result, bail, ensure};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use reqwest::Method;
use reqwest::header::CONTENT_TYPE;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use url::{Url, form_urlencoded};

use super::{Issuer, document, request};

/// Sluicegate's client id and secret at one authorization server.
#[derive(Clone, Serialize, Deserialize)]
pub struct Client {
    token_endpoint: String,
    id: String,
    secret: Option<String>,
    /// Whether the secret goes in the body, and not in a header.
    posts_secret: bool,
}

#[derive(Deserialize)]
pub struct Granted {
    pub access_token: String,
    pub refresh_token: Option<String>,
    /// Some servers write this number as text.
    #[serde(default)]
    pub expires_in: Value,
}

/// One sign-in in progress: its `state`, its PKCE verifier and its redirect address.
#[derive(Serialize, Deserialize)]
pub struct Attempt {
    pub state: String,
    verifier: String,
    redirect: String,
}

impl Client {
    pub fn known(issuer: &Issuer, id: String, secret: Option<String>) -> Result<Self> {
        let methods = &issuer.token_endpoint_auth_methods_supported;
        Ok(Self {
            token_endpoint: issuer
                .token_endpoint
                .clone()
                .context("the authorization server has no token endpoint")?,
            id,
            secret,
            posts_secret: !methods.is_empty()
                && methods.iter().all(|method| method != "client_secret_basic"),
        })
    }

    /// Dynamic client registration (RFC 7591).
    pub async fn register(issuer: &Issuer, redirect: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Registered {
            client_id: String,
            client_secret: Option<String>,
            token_endpoint_auth_method: Option<String>,
        }
        let endpoint = issuer.registration_endpoint.as_deref().context(
            "its authorization server does not register clients; register one there yourself, and pass --client-id",
        )?;
        let supported = &issuer.token_endpoint_auth_methods_supported;
        let mut known = ["none", "client_secret_basic", "client_secret_post"].into_iter();
        let wanted = known
            .find(|method| supported.iter().any(|it| it == method))
            .unwrap_or("none");
        let about = json!({
            "client_name": "Sluicegate",
            "application_type": "native",
            "redirect_uris": [redirect],
            "grant_types": ["authorization_code", "refresh_token"],
            "response_types": ["code"],
            "token_endpoint_auth_method": wanted,
        });
        let registered: Registered =
            document(request(Method::POST, &Url::parse(endpoint)?)?.json(&about)).await?;
        let method = registered
            .token_endpoint_auth_method
            .as_deref()
            .unwrap_or(wanted);
        let secret = registered.client_secret.filter(|_| method != "none");
        Ok(Self {
            posts_secret: method == "client_secret_post",
            ..Self::known(issuer, registered.client_id, secret)?
        })
    }

    pub async fn refresh(&self, refresh_token: &str, resource: &str) -> Result<Granted> {
        self.ask(&[
            ("grant_type", "refresh_token"),
            ("refresh_token", refresh_token),
            ("resource", resource),
        ])
        .await
    }

    async fn ask<T: serde::de::DeserializeOwned>(&self, fields: &[(&str, &str)]) -> Result<T> {
        let mut request = request(Method::POST, &Url::parse(&self.token_endpoint)?)?;
        let mut fields = Vec::from_iter(fields.iter().copied().filter(|it| !it.1.is_empty()));
        let encode =
            |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
        match &self.secret {
            Some(secret) if self.posts_secret => {
                fields.extend([("client_id", &*self.id), ("client_secret", secret)])
            }
            // Okta refuses a client that is named both in the header and in the body.
            Some(secret) => request = request.basic_auth(encode(&self.id), Some(encode(secret))),
            None => fields.push(("client_id", &self.id)),
        }
        let form = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(fields)
            .finish();
        document(
            request
                .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
                .body(form),
        )
        .await
    }
}

impl Attempt {
    pub fn new(redirect: String) -> Result<Self> {
        let random = || {
            let mut bytes = [0; 32];
            getrandom::fill(&mut bytes).map(|()| BASE64_URL_SAFE_NO_PAD.encode(bytes))
        };
        Ok(Self {
            state: random()?,
            verifier: random()?,
            redirect,
        })
    }

    /// Where to send the browser.
    pub fn address(&self, issuer: &Issuer, client: &Client, more: &[(&str, &str)]) -> Result<Url> {
        let endpoint = issuer.authorization_endpoint.as_deref();
        let mut url =
            Url::parse(endpoint.context("the authorization server has no page to sign in on")?)?;
        url.query_pairs_mut()
            .append_pair("response_type", "code")
            .append_pair("client_id", &client.id)
            .append_pair("redirect_uri", &self.redirect)
            .append_pair("state", &self.state)
            .append_pair(
                "code_challenge",
                &BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&self.verifier)),
            )
            .append_pair("code_challenge_method", "S256")
            .extend_pairs(more.iter().filter(|(_, value)| !value.is_empty()));
        Ok(url)
    }

    /// Trades the query that the browser came back with for tokens.
    pub async fn finish<T: serde::de::DeserializeOwned>(
        &self,
        issuer: &Issuer,
        client: &Client,
        query: &HashMap<String, String>,
        more: &[(&str, &str)],
    ) -> Result<T> {
        ensure!(
            query.get("state") == Some(&self.state),
            "this answer belongs to another sign-in"
        );
        // RFC 9207: one authorization server must not get a code that another has issued.
        let is_from_issuer = query.get("iss").map_or(
            !issuer.authorization_response_iss_parameter_supported,
            |named| *named == issuer.issuer,
        );
        ensure!(
            is_from_issuer,
            "the answer did not come from {}",
            issuer.issuer
        );
        if let Some(code) = query.get("error") {
            bail!("the authorization server refused: {code:.64}");
        }
        let code = query
            .get("code")
            .context("the authorization server sent no code")?;
        let fields = [
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", &self.redirect),
            ("code_verifier", &self.verifier),
        ];
        client.ask(&[&fields, more].concat()).await
    }
}
