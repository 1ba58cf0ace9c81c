//! The protocol between threads: publish, wake, hand back, shut down.
//!
//! A publisher stores a batch and then wakes the sleeper. A sleeper registers its waker and then looks for a batch.
//! `AtomicWaker` orders the wake and the registration: either the wake finds the waker, or the sleeper sees the batch.
//! Shutting down follows the publisher's steps, with a flag in place of the batch.

use std::sync::atomic::Ordering;
use std::task::Waker;

use super::batch::Batch;
use super::sync::{ArrayQueue, AtomicBool, AtomicWaker, SegQueue};

/// 64 MB of datagrams in one tick, which is 15 Gbit/s at 30 Hz. Batches beyond it are freed.
pub(super) const POOL_BATCHES: usize = 1024;
/// How many batches may lie unused for good, to absorb the difference between one tick and the next.
pub(super) const IDLE_BATCHES: usize = 16;

pub(super) struct Shared {
    shards: Box<[Shard]>,
    handed_back: SegQueue<Batch>,
    pool: ArrayQueue<Batch>,
    shut_down: AtomicBool,
}

struct Shard {
    published: SegQueue<Batch>,
    sleeper: AtomicWaker,
}

// `AtomicWaker` lacks this only for its cell. A waker that panics leaves the queued datagrams whole.
impl std::panic::RefUnwindSafe for Shard {}

impl Shared {
    pub(super) fn new(shards: usize) -> Self {
        assert!(shards > 0, "the outbound queue needs at least one shard");
        Self {
            shards: (0..shards).map(|_| Shard { published: SegQueue::new(), sleeper: AtomicWaker::new() }).collect(),
            handed_back: SegQueue::new(),
            pool: ArrayQueue::new(POOL_BATCHES),
            shut_down: AtomicBool::new(false),
        }
    }

    pub(super) fn shards(&self) -> usize {
        self.shards.len()
    }

    pub(super) fn publish(&self, shard: usize, batch: Batch) {
        self.shards[shard].published.push(batch);
        self.shards[shard].sleeper.wake();
    }

    pub(super) fn take_published(&self, shard: usize) -> Option<Batch> {
        self.shards[shard].published.pop()
    }

    /// Leaves a waker for the next publish or the shutdown, and says whether it is safe to sleep.
    pub(super) fn prepare_to_sleep(&self, shard: usize, waker: &Waker) -> bool {
        let shard = &self.shards[shard];
        shard.sleeper.register(waker);
        shard.published.is_empty() && !self.shut_down.load(Ordering::Acquire)
    }

    pub(super) fn hand_back(&self, batch: Batch) {
        self.handed_back.push(batch);
    }

    pub(super) fn take_handed_back(&self) -> Option<Batch> {
        self.handed_back.pop()
    }

    pub(super) fn shut_down(&self) {
        self.shut_down.store(true, Ordering::Release);
        self.shards.iter().for_each(|shard| shard.sleeper.wake());
    }

    /// Whether the shard is empty for good.
    pub(super) fn is_finished(&self, shard: usize) -> bool {
        // The flag comes first: whoever sees it also sees every batch published before it.
        self.shut_down.load(Ordering::Acquire) && self.shards[shard].published.is_empty()
    }

    pub(super) fn empty_batch(&self) -> Batch {
        self.pool.pop().unwrap_or_else(Batch::allocate)
    }

    /// Pools a batch, or frees it if the pool is full.
    pub(super) fn recycle(&self, mut batch: Batch) {
        batch.clear();
        drop(self.pool.push(batch));
    }

    /// Frees a share of the batches that the last tick left unused, so that a burst of joins does not keep its memory.
    pub(super) fn trim_pool(&self) {
        for _ in 0..self.pooled().saturating_sub(IDLE_BATCHES).div_ceil(16) {
            self.pool.pop();
        }
    }

    pub(super) fn pooled(&self) -> usize {
        self.pool.len()
    }
}
