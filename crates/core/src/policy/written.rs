//! Contracts as they were written, for a person to read.

use serde_json::{Map, Value};

use super::Policy;

impl Policy {
    /// Each contract of `server` by its tool's name, from the config or else a pack. Function tools have the server `""`.
    #[doc(hidden)]
    pub fn written_contracts(&self, server: &str) -> Map<String, Value> {
        let table = |text: &str, pointer: &str| {
            let file = serde_json::to_value(text.parse::<toml::Table>().ok()?).ok()?;
            file.pointer(pointer)?.as_object().cloned()
        };
        let own = match server {
            "" => "/tools".to_owned(),
            server => format!("/servers/{server}/tools"),
        };
        let packs = self.servers.get(server).into_iter();
        let packs = packs.flat_map(|server| &server.packs);
        packs
            .filter_map(|pack| table(&pack.source, "/tools"))
            .chain(self.organisation().and_then(|it| table(&it.text, &own)))
            .chain(table(&self.text, &own))
            .flatten()
            .collect()
    }
}
