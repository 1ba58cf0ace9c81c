//! Many datagrams in one buffer.

use crate::ids::ConnectionId;

/// About 55 full datagrams: enough to hide the queue's atomics, and few enough that sending starts early in a tick.
pub(super) const BATCH_BYTES: usize = 64 * 1024;
/// Keeps the index of a batch of tiny datagrams smaller than its bytes.
pub(super) const BATCH_DATAGRAMS: usize = 2048;

/// A datagram to send, borrowed from the server's queue until the next poll.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Datagram<'a> {
    /// Whom to send it to.
    pub connection: ConnectionId,
    /// What to send, as one unreliable datagram.
    pub bytes: &'a [u8],
}

/// Datagrams laid end to end, and how far they have been read. The default has no buffer.
#[derive(Default)]
pub(super) struct Batch {
    bytes: Vec<u8>,
    index: Vec<Entry>,
    read_datagrams: usize,
    read_bytes: usize,
}

#[derive(Clone, Copy)]
struct Entry {
    connection: ConnectionId,
    length: usize,
}

impl Batch {
    pub(super) fn allocate() -> Self {
        // The index never grows either, so a pooled batch suits any later mix of sizes.
        Self { bytes: Vec::with_capacity(BATCH_BYTES), index: Vec::with_capacity(BATCH_DATAGRAMS), ..Self::default() }
    }

    #[inline]
    pub(super) fn has_room_for(&self, length: usize) -> bool {
        self.index.len() < self.index.capacity() && length <= self.bytes.capacity() - self.bytes.len()
    }

    #[inline]
    pub(super) fn push(&mut self, connection: ConnectionId, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
        self.index.push(Entry { connection, length: bytes.len() });
    }

    #[inline]
    pub(super) fn read(&mut self) -> Option<Datagram<'_>> {
        let Entry { connection, length } = *self.index.get(self.read_datagrams)?;
        let start = self.read_bytes;
        self.read_datagrams += 1;
        self.read_bytes += length;
        Some(Datagram { connection, bytes: &self.bytes[start..self.read_bytes] })
    }

    #[inline]
    pub(super) fn has_unread(&self) -> bool {
        self.read_datagrams < self.index.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.index.is_empty()
    }

    /// The connection of each datagram, read or not.
    pub(super) fn connections(&self) -> impl Iterator<Item = ConnectionId> {
        self.index.iter().map(|entry| entry.connection)
    }

    pub(super) fn clear(&mut self) {
        self.bytes.clear();
        self.index.clear();
        self.read_datagrams = 0;
        self.read_bytes = 0;
    }
}
