//! Signed tokens (RFC 7515 and 7519), and the public keys that check them (RFC 7517).

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use ring::signature::{self, RsaPublicKeyComponents, UnparsedPublicKey};
use serde_json::Value;
use sluicegate_mcp::json;

/// A token whose signature has not been checked yet.
pub struct Jwt<'a> {
    header: Value,
    claims: Value,
    signed: &'a str,
    signature: Vec<u8>,
}

impl<'a> Jwt<'a> {
    pub fn parse(token: &'a str) -> Option<Self> {
        let (signed, signature) = token.rsplit_once('.')?;
        let (header, claims) = signed.split_once('.')?;
        let object = |part| json::parse(&decode(part)?).ok().filter(Value::is_object);
        Some(Self {
            header: object(header).filter(|header| header.get("crit").is_none())?,
            claims: object(claims)?,
            signed,
            signature: decode(signature)?,
        })
    }

    /// Only for turning a token away before any key is fetched for it.
    pub fn claims_issuer(&self, issuer: &str) -> bool {
        self.claims["iss"] == issuer
    }

    /// The claims, if one of `keys` has signed them. A key or an address in the token counts for nothing.
    pub fn verify(&self, keys: &[Value]) -> Option<&Value> {
        let mut keys = keys.iter();
        keys.any(|key| self.is_signed_by(key).is_some())
            .then_some(&self.claims)
    }

    fn is_signed_by(&self, key: &Value) -> Option<()> {
        let algorithm = self.header["alg"].as_str()?;
        let allows = |name: &str, wanted: &str| key.get(name).is_none_or(|stated| stated == wanted);
        let is_named = self.header.get("kid").is_none_or(|id| *id == key["kid"]);
        if !(is_named && allows("use", "sig") && allows("alg", algorithm)) {
            return None;
        }
        let part = |name: &str| decode(key[name].as_str()?);
        let (message, signature) = (self.signed.as_bytes(), &self.signature[..]);
        let rsa = |parameters| {
            // Some issuers write the modulus with a leading zero.
            let n: Vec<u8> = part("n")?
                .into_iter()
                .skip_while(|byte| *byte == 0)
                .collect();
            let key = RsaPublicKeyComponents { n, e: part("e")? };
            key.verify(parameters, message, signature).ok()
        };
        let point = |parameters: &'static dyn signature::VerificationAlgorithm, key: Vec<u8>| {
            UnparsedPublicKey::new(parameters, key)
                .verify(message, signature)
                .ok()
        };
        let uncompressed = || Some([vec![4], part("x")?, part("y")?].concat());
        match (algorithm, key["kty"].as_str()?, key["crv"].as_str()) {
            ("RS256", "RSA", _) => rsa(&signature::RSA_PKCS1_2048_8192_SHA256),
            ("RS384", "RSA", _) => rsa(&signature::RSA_PKCS1_2048_8192_SHA384),
            ("RS512", "RSA", _) => rsa(&signature::RSA_PKCS1_2048_8192_SHA512),
            ("PS256", "RSA", _) => rsa(&signature::RSA_PSS_2048_8192_SHA256),
            ("PS384", "RSA", _) => rsa(&signature::RSA_PSS_2048_8192_SHA384),
            ("PS512", "RSA", _) => rsa(&signature::RSA_PSS_2048_8192_SHA512),
            ("ES256", "EC", Some("P-256")) => {
                point(&signature::ECDSA_P256_SHA256_FIXED, uncompressed()?)
            }
            ("ES384", "EC", Some("P-384")) => {
                point(&signature::ECDSA_P384_SHA384_FIXED, uncompressed()?)
            }
            ("EdDSA", "OKP", Some("Ed25519")) => point(&signature::ED25519, part("x")?),
            _ => None,
        }
    }
}

fn decode(text: &str) -> Option<Vec<u8>> {
    BASE64_URL_SAFE_NO_PAD
        .decode(text.trim_end_matches('='))
        .ok()
}
