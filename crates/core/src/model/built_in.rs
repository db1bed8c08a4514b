//! The contracts of calls that are not to a configured tool.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::{Contract, Effect, Label, Reach, Returns, Route, Target};
use crate::values::Kind;
use crate::values::argument_path::ArgumentPath;

/// The contracts of what MCP offers besides tools, and of requests through the sandbox's proxy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BuiltIn {
    Read,
    Fetch,
    ProxiedFetch(Route),
    ProxiedSend(Route),
}

impl BuiltIn {
    pub(crate) fn contract(self) -> &'static Contract {
        static READ: LazyLock<Contract> = LazyLock::new(|| plain(Effect::Read, Vec::new()));
        static FETCH: LazyLock<Contract> = LazyLock::new(|| to_url(Effect::Fetch, "$.uri"));
        static PROXIED_FETCH: LazyLock<Contract> = LazyLock::new(|| to_url(Effect::Fetch, "$.url"));
        static PROXIED_SEND: LazyLock<Contract> = LazyLock::new(|| to_url(Effect::Send, "$.url"));
        match self {
            Self::Read => &READ,
            Self::Fetch => &FETCH,
            Self::ProxiedFetch(_) => &PROXIED_FETCH,
            Self::ProxiedSend(_) => &PROXIED_SEND,
        }
    }
}

fn to_url(effect: Effect, argument: &str) -> Contract {
    let url = ArgumentPath::parse(argument).map(|path| Target {
        path,
        kind: Kind::Url,
        branch: 0,
        split: None,
        is_git_repository: false,
        is_recursive: false,
        party: None,
        currency: None,
    });
    plain(effect, url.into_iter().collect())
}

fn plain(effect: Effect, targets: Vec<Target>) -> Contract {
    let returns = Returns {
        label: Label::UNKNOWN,
        fields: Vec::new(),
        readers: Vec::new(),
    };
    Contract {
        effects: vec![effect],
        arguments: Default::default(),
        description: None,
        only_on_request: false,
        place: None,
        sends_to: None,
        remote_paths: Vec::new(),
        group: None,
        reach: Reach::default(),
        targets,
        creates: Vec::new(),
        returns,
        containment: Default::default(),
        vouches: Vec::new(),
        outcomes: Default::default(),
        definition: None,
    }
}
