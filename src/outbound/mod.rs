//! The lock-free queue that carries datagrams from the tick's workers to whoever sends them.
//!
//! The queue moves whole batches, so a datagram costs a copy and no atomic operation. A batch goes round: a worker's
//! [`Outbox`] fills and publishes it, a [`Drain`] reads it and hands it back, and [`Outbound::reclaim`] pools it.
//!
//! The queue never refuses a datagram. The only limit is the server's cap on each connection's undrained datagrams, which
//! `reclaim` reports on.

#![forbid(unsafe_code)]

mod batch;
mod drain;
#[cfg(all(test, repgraph_loom))]
mod loom_model;
mod outbox;
mod shared;
mod sync;
#[cfg(all(test, not(repgraph_loom)))]
mod tests;

use std::sync::Arc;

pub use batch::Datagram;
pub use drain::Drain;
pub(crate) use outbox::Outbox;

use crate::ids::ConnectionId;
use shared::Shared;

/// The server's end of the queue. Dropping it shuts the queue down and wakes every drain.
pub(crate) struct Outbound {
    shared: Arc<Shared>,
    /// A drain for each shard, until the game takes them.
    drains: Vec<Drain>,
    /// The drain that `poll` read last.
    polled: usize,
}

impl Outbound {
    pub(crate) fn new(shards: usize) -> Self {
        let shared = Arc::new(Shared::new(shards));
        let drains = (0..shared.shards()).map(|shard| Drain::new(Arc::clone(&shared), shard)).collect();
        Self { shared, drains, polled: 0 }
    }

    pub(crate) fn shards(&self) -> usize {
        self.shared.shards()
    }

    /// Calls `drained` for each datagram of every batch handed back, and pools the batches. Runs once a tick.
    pub(crate) fn reclaim(&mut self, mut drained: impl FnMut(ConnectionId)) {
        self.drains.iter_mut().for_each(Drain::hand_back_if_read);
        self.shared.trim_pool();
        while let Some(batch) = self.shared.take_handed_back() {
            batch.connections().for_each(&mut drained);
            self.shared.recycle(batch);
        }
    }

    /// The next datagram of any shard, unless the drains were taken.
    #[inline]
    pub(crate) fn poll(&mut self) -> Option<Datagram<'_>> {
        for _ in 0..self.drains.len() {
            if self.drains[self.polled].load() {
                return self.drains[self.polled].poll_datagram();
            }
            self.polled = (self.polled + 1) % self.drains.len();
        }
        None
    }

    #[inline]
    pub(crate) fn are_drains_taken(&self) -> bool {
        self.drains.is_empty()
    }

    /// One drain for each shard, in shard order. Empty the second time.
    pub(crate) fn take_drains(&mut self) -> Vec<Drain> {
        std::mem::take(&mut self.drains)
    }
}

impl Drop for Outbound {
    fn drop(&mut self) {
        self.shared.shut_down();
    }
}
