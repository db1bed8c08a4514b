//! Converts mistyped arguments, as the first step at every door.

use std::borrow::Cow;
use std::sync::Arc;

use sluicegate_core::{Definition, ToolCall};

use crate::config::pins::LockFile;
use crate::{Error, Monitor};

impl Monitor {
    /// The call as it is judged, digested and sent. Handles are filled in afterwards, so a hidden value is never parsed.
    pub(super) fn converted<'a>(&self, call: &'a ToolCall) -> Result<Cow<'a, ToolCall>, Error> {
        if !call.may_need_conversion() {
            return Ok(Cow::Borrowed(call));
        }
        let definition = match (&call.definition, call.hook()) {
            // A hook must judge what the gateway will send, since the gateway asks nothing again.
            (None, Some(_)) => self.pinned_definition(call)?,
            (definition, _) => definition.clone(),
        };
        let contract = self.policy.contract_of(call);
        let mut converted = Cow::Borrowed(call);
        if let Some(arguments) = definition.and_then(|it| call.converted(&it, contract)) {
            converted.to_mut().arguments = arguments;
        }
        Ok(converted)
    }

    pub(super) fn convert(&self, call: &mut ToolCall) -> Result<(), Error> {
        if let Cow::Owned(converted) = self.converted(call)? {
            *call = converted;
        }
        Ok(())
    }

    fn pinned_definition(&self, call: &ToolCall) -> Result<Option<Arc<Definition>>, Error> {
        let lock = self.policy.lock_file().map(LockFile::read).transpose()?;
        let server = lock
            .flatten()
            .and_then(|mut lock| lock.servers.remove(&call.server));
        let tool = server.and_then(|mut server| server.tools.remove(&call.tool));
        Ok(tool.map(|tool| Arc::new(Definition::new(tool))))
    }
}
