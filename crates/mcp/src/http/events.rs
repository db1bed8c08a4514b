//! Server-sent events, read from a stream of bytes in bounded memory.

use std::time::Duration;

use crate::json;

/// Leaves room for a field's name, so that the JSON reader's own size limit is the one that applies.
const MAX_EVENT_BYTES: usize = json::MAX_BYTES + 1024;

#[derive(Default)]
pub struct Events {
    /// The id of the last event, from which a broken stream can be resumed.
    pub last_id: Option<String>,
    /// How long the server wants us to wait before resuming.
    pub retry: Option<Duration>,
    line: Vec<u8>,
    after_return: bool,
    data: Vec<u8>,
    id: Option<String>,
    is_other_kind: bool,
}

impl Events {
    /// Gives the data of each message that `bytes` completes.
    pub fn feed(&mut self, mut bytes: &[u8]) -> Result<Vec<Vec<u8>>, json::Error> {
        let mut messages = Vec::new();
        while !bytes.is_empty() {
            if std::mem::take(&mut self.after_return) {
                bytes = bytes.strip_prefix(b"\n").unwrap_or(bytes);
            }
            let end = memchr::memchr2(b'\r', b'\n', bytes);
            let (part, rest) = bytes.split_at(end.unwrap_or(bytes.len()));
            if self.data.len() + self.line.len() + part.len() > MAX_EVENT_BYTES {
                return Err(json::Error::TooLarge);
            }
            self.line.extend_from_slice(part);
            let Some((&ending, rest)) = rest.split_first() else {
                break;
            };
            (self.after_return, bytes) = (ending == b'\r', rest);
            let line = std::mem::take(&mut self.line);
            messages.extend(self.take_line(&line));
        }
        Ok(messages)
    }

    /// Forgets the event that a broken stream left unfinished.
    pub fn restart(&mut self) {
        *self = Self {
            last_id: self.last_id.take(),
            retry: self.retry,
            ..Self::default()
        };
    }

    fn take_line(&mut self, line: &[u8]) -> Option<Vec<u8>> {
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        if line.is_empty() {
            self.last_id = self.id.take().or(self.last_id.take());
            let data = std::mem::take(&mut self.data);
            let is_message =
                !std::mem::take(&mut self.is_other_kind) && !data.trim_ascii().is_empty();
            return is_message.then_some(data);
        }
        let (field, value) = line.split_at(memchr::memchr(b':', line).unwrap_or(line.len()));
        let value = value
            .strip_prefix(b": ")
            .or(value.get(1..))
            .unwrap_or_default();
        let text = || String::from_utf8_lossy(value);
        match field {
            b"data" => {
                self.data.extend_from_slice(value);
                self.data.push(b'\n');
            }
            b"event" => self.is_other_kind = !matches!(value, b"message" | b""),
            b"id" => self.id = Some(text().into_owned()),
            b"retry" => self.retry = text().parse().ok().map(Duration::from_millis),
            _ => {}
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_are_the_same_however_the_stream_is_cut() {
        let stream = "\u{feff}id: 1\r\ndata:\r\n\r\n: hello\revent: ping\rdata: x\r\rretry: 5\ndata: [\ndata:1]\nid: 2\n\nid: 3\ndata: cut";
        for size in 1..=stream.len() {
            let mut events = Events::default();
            let parts = stream.as_bytes().chunks(size);
            let messages: Vec<_> = parts.flat_map(|part| events.feed(part).unwrap()).collect();
            assert_eq!(messages, [b"[\n1]\n"]);
            assert_eq!(events.last_id.as_deref(), Some("2"));
            assert_eq!(events.retry, Some(Duration::from_millis(5)));
        }
    }
}
