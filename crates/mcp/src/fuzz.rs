//! What must hold of the framing, whatever the input. See docs/testing.md.
#![allow(clippy::unwrap_used)]

use serde_json::Value;

use crate::http::events::Events;
use crate::json;
use crate::message::{Envelope, Message};

pub const SEEDS: &[&[u8]] = &[
    br#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a","arguments":{"n":1.50e3}}}"#,
    br#"{"jsonrpc":"2.0","result":{"text":"\ud83d\ude00 \ud83d \\u0041"},"id":"a\"b"}"#,
    br#"{"jsonrpc":"2.0","error":{"code":-1,"data":[true,null,{"a":1,"\u0061":2}]},"id":2}"#,
    b"id: 1\r\nevent: message\rretry: 5\ndata: {\ndata:}\n\n: note\n",
];

pub fn check(input: &[u8]) {
    if let Ok(value) = json::parse(input) {
        // What is forwarded must read as what was judged.
        let written = value.to_string();
        assert_eq!(json::parse(written.as_bytes()).as_ref(), Ok(&value));
        if let Ok(plain) = serde_json::from_slice::<Value>(input) {
            assert!(plain == value || written.contains("$serde_json::private"));
        }
    }
    if let Message::Request { id, .. } = Message::read(input) {
        let mut envelope = Envelope::default();
        input.chunks(3).for_each(|part| envelope.feed(part));
        assert!(envelope.id.is_none_or(|found| found == id));
    }
    let events = |size| {
        let mut events = Events::default();
        let parts = input
            .chunks(size)
            .flat_map(|part| events.feed(part).unwrap());
        parts.collect::<Vec<_>>()
    };
    assert_eq!(events(1), events(usize::MAX));
}

#[test]
fn the_framing_holds_for_each_seed() {
    SEEDS.iter().for_each(|seed| check(seed));
}
