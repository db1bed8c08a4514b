//! Where a gateway's messages go.

use sluicegate_core::visible;
use sluicegate_runtime::Stderr;

/// `None` under `sluicegate serve`, where lines go to its JSON log.
pub struct Log(Option<Stderr>);

impl Log {
    pub fn start() -> std::io::Result<Self> {
        Ok(Self(Some(Stderr::start()?)))
    }

    pub fn of_server() -> Self {
        Self(None)
    }

    pub fn write(&self, line: String) {
        if let Some(stderr) = &self.0 {
            stderr.write(visible(&line));
        } else {
            sluicegate_runtime::log::info("gateway", serde_json::json!({ "message": line }));
        }
    }

    pub fn flush(&self) {
        self.0.iter().for_each(Stderr::flush);
    }
}
