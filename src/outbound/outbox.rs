//! A worker's end of the queue.

use std::mem;

use super::Outbound;
use super::batch::Batch;
use crate::ids::ConnectionId;

/// One worker's open batches, by shard.
///
/// A connection's datagrams stay in order if it keeps its shard, one worker serves it in a tick, and every outbox is
/// flushed before the tick ends.
#[derive(Default)]
pub(crate) struct Outbox {
    open: Vec<Batch>,
}

impl Outbox {
    /// Appends a datagram to the shard's open batch, after publishing that batch if it is full.
    #[inline]
    pub(crate) fn push(&mut self, outbound: &Outbound, shard: usize, connection: ConnectionId, bytes: &[u8]) {
        if !self.open.get(shard).is_some_and(|batch| batch.has_room_for(bytes.len())) {
            self.open_batch(outbound, shard);
        }
        self.open[shard].push(connection, bytes);
    }

    /// Publishes every open batch.
    pub(crate) fn flush(&mut self, outbound: &Outbound) {
        for (shard, batch) in self.open.iter_mut().enumerate().filter(|(_, batch)| !batch.is_empty()) {
            outbound.shared.publish(shard, mem::take(batch));
        }
    }

    #[cold]
    fn open_batch(&mut self, outbound: &Outbound, shard: usize) {
        self.open.resize_with(outbound.shards(), Batch::default);
        let full = mem::replace(&mut self.open[shard], outbound.shared.empty_batch());
        if !full.is_empty() {
            outbound.shared.publish(shard, full);
        }
    }
}
