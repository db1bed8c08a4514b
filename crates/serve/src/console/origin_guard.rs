//! Protects the console from other sites: against DNS rebinding, cross-origin requests and framing.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use url::Url;

use super::Console;
use crate::failure::Failure;

/// With Trusted Types and no policy for them, the browser refuses to read any string as markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";
const HEADERS: [(&str, &str); 7] = [
    ("content-security-policy", POLICY),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
    ("referrer-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub async fn check(State(console): State<Arc<Console>>, request: Request, next: Next) -> Response {
    let mut response = match objection(request.headers(), console.public_url.as_ref()) {
        Some(why) => Failure::new(StatusCode::FORBIDDEN, why).into_response(),
        None => next.run(request).await,
    };
    for (name, value) in HEADERS {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    response
}

pub fn objection(headers: &HeaderMap, public: Option<&Url>) -> Option<&'static str> {
    let host = headers
        .get(header::HOST)
        .and_then(|host| host.to_str().ok());
    let host = host.unwrap_or_default().to_ascii_lowercase();
    let name = match host.rsplit_once(':') {
        Some((name, port)) if port.parse::<u16>().is_ok() => name,
        _ => &host,
    };
    // DNS rebinding needs a host name, so an IP address or `localhost` is always safe.
    let is_direct = name == "localhost" || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
    if !is_direct && public.and_then(Url::host_str) != Some(name) {
        return Some(
            "the console does not answer to this host name; use its IP address, or start `sluicegate serve` with --public-url",
        );
    }
    let origin = headers.get(header::ORIGIN)?;
    let is_own = (is_direct
        && ["http", "https"]
            .iter()
            .any(|scheme| *origin == format!("{scheme}://{host}")))
        || public.is_some_and(|url| *origin == url.origin().ascii_serialization());
    (!is_own).then_some("the console takes requests only from its own page")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_consoles_own_names_and_origin_pass() {
        let public = Url::parse("https://gate.example").unwrap();
        for (host, origin, passes) in [
            ("127.0.0.1:7584", None, true),
            ("[::1]:7584", Some("http://[::1]:7584"), true),
            ("LOCALHOST:80", None, true),
            ("gate.example", Some("https://gate.example"), true),
            ("127.0.0.1:7584", Some("https://gate.example"), true),
            ("gate.example", Some("http://gate.example"), false),
            ("127.0.0.1:7584", Some("http://127.0.0.1:3000"), false),
            ("127.0.0.1:7584", Some("null"), false),
            ("evil.example:7584", Some("http://evil.example:7584"), false),
            ("127.0.0.1.evil.example", None, false),
            ("", None, false),
        ] {
            let mut headers = HeaderMap::new();
            headers.insert(header::HOST, HeaderValue::from_static(host));
            headers.extend(origin.map(|it| (header::ORIGIN, HeaderValue::from_static(it))));
            assert_eq!(
                objection(&headers, Some(&public)).is_none(),
                passes,
                "{host} {origin:?}"
            );
        }
    }
}
