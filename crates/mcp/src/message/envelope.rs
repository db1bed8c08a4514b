//! Finds the id of a message that cannot be parsed, in constant memory.

use serde_json::Value;

use crate::json;

/// A top-level member longer than this is neither an id nor a key that matters here.
const LONGEST_MEMBER: usize = 1024;

/// Scans the top level of a message as it streams past. Many SDKs write the id last.
#[derive(Default)]
pub(crate) struct Envelope {
    pub id: Option<Value>,
    /// It has a `jsonrpc` member, unlike a log line that happens to be JSON.
    pub is_rpc: bool,
    pub has_method: bool,
    pub has_reply: bool,
    depth: usize,
    in_string: bool,
    escaped: bool,
    finished: bool,
    key: Vec<u8>,
    text: Vec<u8>,
}

impl Envelope {
    pub fn feed(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            if self.finished {
                return;
            }
            if self.in_string {
                self.in_string = self.escaped || byte != b'"';
                self.escaped = !self.escaped && byte == b'\\';
                self.keep(byte);
            } else {
                self.structure(byte);
            }
        }
    }

    fn structure(&mut self, byte: u8) {
        match (byte, self.depth) {
            (b' ' | b'\t' | b'\r' | b'\n', _) => {}
            (b'{', _) | (b'[', 1..) => self.depth += 1,
            (_, 0) => self.finished = true,
            (b':', 1) => {
                self.key = std::mem::take(&mut self.text);
                self.has_method |= self.key == br#""method""#;
                self.has_reply |= self.key == br#""result""# || self.key == br#""error""#;
                self.is_rpc |= self.key == br#""jsonrpc""#;
            }
            (b',' | b'}' | b']', 1) => {
                if self.key == br#""id""# && self.text.len() < LONGEST_MEMBER {
                    self.id = json::parse(&self.text).ok().filter(super::is_id);
                }
                self.text.clear();
                self.finished = byte != b',';
            }
            (b'}' | b']', _) => self.depth -= 1,
            _ => {
                self.in_string = byte == b'"';
                self.keep(byte);
            }
        }
    }

    fn keep(&mut self, byte: u8) {
        if self.depth == 1 && self.text.len() < LONGEST_MEMBER {
            self.text.push(byte);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_top_level_id_counts() {
        for (text, id, has_method) in [
            (
                r#"{"result":{"id":1,"a":["\"}"]}, "id": 7}"#,
                Some(json!(7)),
                false,
            ),
            (
                r#"{"id":"a,\\","method":"m","params":{"id":2"#,
                Some(json!("a,\\")),
                true,
            ),
            (r#"{"id":{"id":3},"error":1}"#, None, false),
            (r#"log: {"id":4,"result":1}"#, None, false),
            (r#"[{"id":5,"result":1}]"#, None, false),
        ] {
            let mut envelope = Envelope::default();
            text.as_bytes()
                .chunks(3)
                .for_each(|part| envelope.feed(part));
            assert_eq!(
                (envelope.id, envelope.has_method),
                (id, has_method),
                "{text}"
            );
        }
    }
}
