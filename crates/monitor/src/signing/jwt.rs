//! JSON Web Tokens in their compact form (RFC 7515, 7519 and 8037).

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ed25519_dalek::{Signature, VerifyingKey};
use serde_json::Value;

/// A token whose signature has not been checked yet.
#[doc(hidden)]
pub struct Jwt<'a> {
    pub header: Value,
    pub claims: Value,
    /// What the signature covers.
    pub signed: &'a [u8],
    pub signature: Vec<u8>,
}

impl<'a> Jwt<'a> {
    pub(crate) fn encode(
        header: &Value,
        claims: &Value,
        sign: impl FnOnce(&[u8]) -> Vec<u8>,
    ) -> String {
        let signed = [header, claims]
            .map(|it| URL_SAFE_NO_PAD.encode(it.to_string()))
            .join(".");
        format!(
            "{signed}.{}",
            URL_SAFE_NO_PAD.encode(sign(signed.as_bytes()))
        )
    }

    pub fn parse(token: &'a str, read_json: impl Fn(&[u8]) -> Option<Value>) -> Option<Self> {
        let (signed, signature) = token.rsplit_once('.')?;
        let (header, claims) = signed.split_once('.')?;
        let object = |part| read_json(&Self::decode(part)?).filter(Value::is_object);
        Some(Self {
            header: object(header).filter(|header| header.get("crit").is_none())?,
            claims: object(claims)?,
            signed: signed.as_bytes(),
            signature: Self::decode(signature)?,
        })
    }

    /// Decodes base64url, as in tokens and keys. Padding is accepted, since some issuers add it.
    pub fn decode(text: &str) -> Option<Vec<u8>> {
        URL_SAFE_NO_PAD.decode(text.trim_end_matches('=')).ok()
    }

    pub fn is_signed_by_ed25519(&self, key: &[u8]) -> bool {
        let verified = VerifyingKey::try_from(key).and_then(|key| {
            key.verify_strict(self.signed, &Signature::from_slice(&self.signature)?)
        });
        self.header["alg"] == "EdDSA" && verified.is_ok()
    }
}
