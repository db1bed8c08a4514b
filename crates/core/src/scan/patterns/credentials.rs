//! Well-known formats of credentials. The build script includes this file too.

/// Formats whose issuers made them recognisable, so that a match is almost never ordinary text:
/// how each opens, and the rest of it.
pub const FORMATS: &[(&str, &str)] = &[
    (r"\b(?:AKIA|ASIA)", r"[0-9A-Z]{16}\b"),
    (r"\bgh[pousr]_", r"[0-9A-Za-z]{36,}"),
    (r"\bgithub_pat_", r"[0-9A-Za-z_]{40,}"),
    (r"\bglpat-", r"[0-9A-Za-z_-]{20,}"),
    (r"\bxox[abeprs]-", r"[0-9]+-[0-9A-Za-z-]{10,}"),
    (r"\bsk-", r"(?:ant|proj|svcacct)-[0-9A-Za-z_-]{20,}"),
    (r"\bsk-", r"[0-9A-Za-z]{32,}"),
    (r"\b[sr]k_live_", r"[0-9A-Za-z]{16,}"),
    (r"\bAIza", r"[0-9A-Za-z_-]{35}\b"),
    (r"\bnpm_", r"[0-9A-Za-z]{36}\b"),
    // The body may be cut short, or sit in JSON text with escaped line breaks.
    (
        r"-----BEGIN ",
        r"[A-Z ]*PRIVATE KEY-----[0-9A-Za-z+/=\s\\:,]{40,}(?:-----END [A-Z ]*PRIVATE KEY-----)?",
    ),
];
