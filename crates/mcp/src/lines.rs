//! The stdio framing: one message a line.

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};

use crate::json;
use crate::message::{Envelope, Message};
use crate::peer::{Outgoing, Sent};

const BUFFER_BYTES: usize = 64 * 1024;

pub(crate) enum Line {
    Whole(Vec<u8>),
    /// A line over the limit, which was skipped without being held in memory.
    TooLong(Envelope),
}

impl Line {
    pub fn into_message(self) -> Message {
        match self {
            Self::Whole(bytes) => Message::read(&bytes),
            Self::TooLong(envelope) => Message::Refused {
                envelope,
                fault: json::Error::TooLarge.into(),
            },
        }
    }

    fn extend(&mut self, more: &[u8], limit: usize) {
        match self {
            Self::Whole(bytes) if bytes.len() + more.len() <= limit => {
                bytes.extend_from_slice(more);
            }
            Self::Whole(bytes) => {
                let mut envelope = Envelope::default();
                envelope.feed(bytes);
                envelope.feed(more);
                *self = Self::TooLong(envelope);
            }
            Self::TooLong(envelope) => envelope.feed(more),
        }
    }

    fn is_blank(&self) -> bool {
        matches!(self, Self::Whole(bytes) if bytes.trim_ascii().is_empty())
    }
}

pub(crate) struct Lines<R> {
    input: BufReader<R>,
    limit: usize,
}

impl<R: AsyncRead + Unpin> Lines<R> {
    pub fn new(input: R, limit: usize) -> Self {
        let input = BufReader::with_capacity(BUFFER_BYTES, input);
        Self { input, limit }
    }

    /// The next line that is not blank, or `None` once the input has ended or failed.
    pub async fn next(&mut self) -> Option<Line> {
        let mut line = Line::Whole(Vec::new());
        loop {
            let buffer = self.input.fill_buf().await.ok()?;
            if buffer.is_empty() {
                return (!line.is_blank()).then_some(line);
            }
            let newline = memchr::memchr(b'\n', buffer);
            let length = newline.unwrap_or(buffer.len());
            line.extend(&buffer[..length], self.limit);
            self.input.consume(length + usize::from(newline.is_some()));
            if newline.is_some() {
                if !line.is_blank() {
                    return Some(line);
                }
                line = Line::Whole(Vec::new());
            }
        }
    }
}

/// Writes messages until the peer hangs up or the output fails.
pub(crate) async fn write_all(mut outgoing: Outgoing, mut output: impl AsyncWrite + Unpin) {
    while let Some(Sent { mut text, .. }) = outgoing.next().await {
        text.push(b'\n');
        if output.write_all(&text).await.is_err() || output.flush().await.is_err() {
            return;
        }
    }
}
