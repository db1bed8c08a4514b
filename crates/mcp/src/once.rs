//! One tool call through the gateway, for a command that has no client.

use std::io;
use std::sync::Arc;

use serde_json::Value;

use crate::gateway::guard::Guard;
use crate::gateway::{Client, Gateway, ServerEntry};
use crate::json;
use crate::message::{METHOD_NOT_FOUND, Message, Reply, error, object};
use crate::peer::{Outgoing, Peer};
use crate::protocol::LEGACY_VERSIONS;

/// Starts `server`, makes the call as a client with these `capabilities` would, and stops it. The
/// server's questions go unanswered. This blocks, and must not be called from async code.
pub fn call_tool(
    server: ServerEntry,
    guard: Arc<dyn Guard>,
    capabilities: Value,
    tool: &str,
    arguments: Value,
) -> io::Result<Reply> {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder.enable_all().build()?.block_on(async {
        let (client, mut outgoing) = Peer::new();
        let gateway = Gateway::new(vec![server], guard)?;
        let client = gateway.join(Client::sole(client));
        let receive = |message| gateway.receive(&client, message);
        let request = |method: &str, params| Message::Request {
            id: method.into(),
            method: method.into(),
            params,
        };
        let version = LEGACY_VERSIONS[0].into();
        let greeting = object([("protocolVersion", version), ("capabilities", capabilities)]);
        receive(request("initialize", greeting));
        let mut reply = next_reply(&mut outgoing, receive).await;
        if let Some(Ok(_)) = reply {
            let call = object([("name", tool.into()), ("arguments", arguments)]);
            receive(request("tools/call", call));
            reply = next_reply(&mut outgoing, receive).await;
        }
        gateway.stop().await;
        reply.ok_or_else(|| io::Error::other("the gateway gave no answer"))
    })
}

async fn next_reply(outgoing: &mut Outgoing, receive: impl Fn(Message)) -> Option<Reply> {
    loop {
        let mut message = json::parse(&outgoing.next().await?.text).ok()?;
        let mut take = |member: &str| message.get_mut(member).map(Value::take);
        match (take("id"), take("method")) {
            (Some(_), None) => return take("result").map(Ok).or_else(|| take("error").map(Err)),
            (Some(id), Some(_)) => {
                let reply = Err(error(METHOD_NOT_FOUND, "no client is connected"));
                receive(Message::Response { id, reply });
            }
            (None, _) => {}
        }
    }
}
