//! Splits a streamed reply into lines of bounded length.

use bytes::{Buf, Bytes};

use super::ApiError;
use super::reply::Reply;

pub struct Lines {
    reply: Reply,
    chunk: Bytes,
    line: Vec<u8>,
    limit: usize,
}

impl Lines {
    /// What a line holds past `limit` bytes is dropped.
    pub fn new(reply: Reply, limit: usize) -> Self {
        Self { reply, chunk: Bytes::new(), line: Vec::new(), limit }
    }

    /// The next line without its line feed, or `None` at a clean end.
    pub async fn next(&mut self) -> Result<Option<&[u8]>, ApiError> {
        self.line.clear();
        loop {
            let end = memchr::memchr(b'\n', &self.chunk);
            let part = self.chunk.split_to(end.unwrap_or(self.chunk.len()));
            self.line.extend_from_slice(&part[..part.len().min(self.limit - self.line.len())]);
            if end.is_some() {
                self.chunk.advance(1);
                return Ok(Some(&self.line));
            }
            match self.reply.chunk().await? {
                Some(chunk) => self.chunk = chunk,
                None => return Ok((!self.line.is_empty()).then_some(&self.line)),
            }
        }
    }
}
