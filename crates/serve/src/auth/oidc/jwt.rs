//! Checks a token against an issuer's public keys (RFC 7517).

use ring::signature::{self, RsaPublicKeyComponents, UnparsedPublicKey};
use serde_json::Value;
use sluicegate_monitor::Jwt;

/// The claims, if one of `keys` has signed them. A key or an address in the token counts for nothing.
pub fn verify<'a>(token: &'a Jwt, keys: &[Value]) -> Option<&'a Value> {
    let mut keys = keys.iter();
    keys.any(|key| is_signed_by(token, key).is_some())
        .then_some(&token.claims)
}

fn is_signed_by(token: &Jwt, key: &Value) -> Option<()> {
    let algorithm = token.header["alg"].as_str()?;
    let allows = |name: &str, wanted: &str| key.get(name).is_none_or(|stated| stated == wanted);
    let is_named = token.header.get("kid").is_none_or(|id| *id == key["kid"]);
    if !(is_named && allows("use", "sig") && allows("alg", algorithm)) {
        return None;
    }
    let part = |name: &str| Jwt::decode(key[name].as_str()?);
    let (message, signature) = (token.signed, &token.signature[..]);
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
        ("EdDSA", "OKP", Some("Ed25519")) => token.is_signed_by_ed25519(&part("x")?).then_some(()),
        _ => None,
    }
}
