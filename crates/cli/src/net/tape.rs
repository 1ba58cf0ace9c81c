//! What a bot was sent, kept until somebody asks what its replica holds.

use anyhow::Result;
use repgraph::{Client, ClientConfig, Schema, Time};

/// With this much, a tape is read when there is time. At the most, it is read at once.
const LONG_BYTES: usize = 256 << 10;
const MAX_BYTES: usize = 1 << 20;

pub(super) struct Tape {
    /// Datagrams end to end, and where each ends.
    bytes: Vec<u8>,
    ends: Vec<u32>,
    /// It sends nothing, and reads as if it were the bot's own client.
    reader: Box<Client>,
}

impl Tape {
    /// `config` is that of the bot's own client, with its nonce.
    pub(super) fn new(schema: &Schema, config: ClientConfig) -> Result<Self> {
        Ok(Self { bytes: Vec::new(), ends: Vec::new(), reader: Box::new(Client::new(schema.clone(), config)?) })
    }

    pub(super) fn push(&mut self, datagram: &[u8]) {
        self.bytes.extend_from_slice(datagram);
        self.ends.push(self.bytes.len() as u32);
        if self.bytes.len() >= MAX_BYTES {
            self.read();
        }
    }

    pub(super) fn is_long(&self) -> bool {
        self.bytes.len() >= LONG_BYTES
    }

    /// A datagram that the reader cannot use ends it, and the replica then differs from the server's.
    pub(super) fn read(&mut self) {
        let mut start = 0;
        for end in self.ends.drain(..).map(|end| end as usize) {
            self.reader.handle_datagram(&self.bytes[std::mem::replace(&mut start, end)..end], Time::ZERO).ok();
            while self.reader.poll_event().is_some() {}
        }
        self.bytes.clear();
    }

    pub(super) fn reader(&self) -> &Client {
        &self.reader
    }
}
