//! The names and versions of MCP's two eras.

use serde_json::{Value, json};

use crate::message::Object;

pub(crate) const MODERN_VERSION: &str = "2026-07-28";
/// Newest first.
pub(crate) const LEGACY_VERSIONS: [&str; 4] =
    ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

pub(crate) const META_VERSION: &str = "io.modelcontextprotocol/protocolVersion";
pub(crate) const META_CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
pub(crate) const META_CLIENT: &str = "io.modelcontextprotocol/clientInfo";
pub(crate) const META_SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";

pub(crate) const UNSUPPORTED_VERSION: i64 = -32022;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Era {
    /// Up to 2025-11-25: opens with `initialize`, and the server may send requests.
    Legacy,
    /// From 2026-07-28: each request stands alone.
    Modern,
}

impl Era {
    pub fn other(self) -> Self {
        match self {
            Self::Legacy => Self::Modern,
            Self::Modern => Self::Legacy,
        }
    }
}

/// One of the lists that a server offers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum List {
    Tools,
    Prompts,
    Resources,
    Templates,
}

impl List {
    pub const ALL: [Self; 4] = [Self::Tools, Self::Prompts, Self::Resources, Self::Templates];

    pub fn method(self) -> &'static str {
        match self {
            Self::Tools => "tools/list",
            Self::Prompts => "prompts/list",
            Self::Resources => "resources/list",
            Self::Templates => "resources/templates/list",
        }
    }

    /// The member of a result that holds the items.
    pub fn member(self) -> &'static str {
        match self {
            Self::Templates => "resourceTemplates",
            _ => self.capability(),
        }
    }

    pub fn capability(self) -> &'static str {
        match self {
            Self::Tools => "tools",
            Self::Prompts => "prompts",
            Self::Resources | Self::Templates => "resources",
        }
    }

    /// The member that identifies an item.
    pub fn key(self) -> &'static str {
        match self {
            Self::Tools | Self::Prompts => "name",
            Self::Resources => "uri",
            Self::Templates => "uriTemplate",
        }
    }
}

/// How Sluicegate introduces itself, to clients and to servers.
pub(crate) fn identity() -> Value {
    json!({"name": "sluicegate", "version": env!("CARGO_PKG_VERSION")})
}

pub(crate) fn meta<'a>(params: &'a Object, key: &str) -> Option<&'a Value> {
    params.get("_meta")?.get(key)
}

pub(crate) fn set_meta(params: &mut Object, key: &str, value: Value) {
    let meta = params.entry("_meta").or_insert(Value::Null);
    if !meta.is_object() {
        *meta = Object::new().into();
    }
    meta[key] = value;
}

/// Adds what every modern request must carry.
pub(crate) fn stamp_modern(params: &mut Object, capabilities: Value) {
    set_meta(params, META_VERSION, MODERN_VERSION.into());
    set_meta(params, META_CAPABILITIES, capabilities);
    set_meta(params, META_CLIENT, identity());
}
