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
pub(crate) const META_SERVER: &str = "io.modelcontextprotocol/serverInfo";
pub(crate) const META_LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
pub(crate) const META_SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";

/// Only in the legacy era; the modern one uses "invalid params".
pub(crate) const RESOURCE_NOT_FOUND: i64 = -32002;
pub(crate) const HEADER_MISMATCH: i64 = -32020;
pub(crate) const MISSING_CAPABILITY: i64 = -32021;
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

    pub fn changed_notice(self) -> &'static str {
        match self {
            Self::Tools => "notifications/tools/list_changed",
            Self::Prompts => "notifications/prompts/list_changed",
            Self::Resources | Self::Templates => "notifications/resources/list_changed",
        }
    }

    /// The member of a `subscriptions/listen` filter that asks for that notice.
    pub fn changed_filter(self) -> &'static str {
        match self {
            Self::Tools => "toolsListChanged",
            Self::Prompts => "promptsListChanged",
            Self::Resources | Self::Templates => "resourcesListChanged",
        }
    }

    /// A `subscriptions/listen` filter for changes to some lists.
    pub fn filter(wanted: impl Fn(Self) -> bool) -> Object {
        let lists = Self::ALL.into_iter().filter(|&list| wanted(list));
        lists
            .map(|list| (list.changed_filter().to_owned(), true.into()))
            .collect()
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

/// The severity of a log message. Greater is more severe.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Level(usize);

impl Level {
    pub const DEBUG: Self = Self(0);
    const NAMES: [&str; 8] = [
        "debug",
        "info",
        "notice",
        "warning",
        "error",
        "critical",
        "alert",
        "emergency",
    ];

    pub fn read(name: &Value) -> Option<Self> {
        Self::NAMES.iter().position(|known| name == known).map(Self)
    }

    pub fn name(self) -> Value {
        Self::NAMES[self.0].into()
    }
}

/// How Sluicegate introduces itself, to clients and to servers.
pub(crate) fn identity() -> Value {
    json!({"name": "sluicegate", "version": env!("CARGO_PKG_VERSION")})
}

/// The name of the W3C trace context, both in `_meta` and as an HTTP header.
pub(crate) const TRACEPARENT: &str = "traceparent";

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

/// Removes `keys` from `_meta`, and `_meta` itself if they were all that it held.
pub(crate) fn remove_meta(params: &mut Object, keys: &[&str]) {
    if let Some(Value::Object(meta)) = params.get_mut("_meta")
        && !meta.is_empty()
    {
        meta.retain(|key, _| !keys.contains(&key.as_str()));
        if meta.is_empty() {
            params.shift_remove("_meta");
        }
    }
}

/// Adds what every modern request must carry.
pub(crate) fn stamp_modern(params: &mut Object, capabilities: Value) {
    set_meta(params, META_VERSION, MODERN_VERSION.into());
    set_meta(params, META_CAPABILITIES, capabilities);
    set_meta(params, META_CLIENT, identity());
}
