//! An I/O thread's end of the queue.

use std::sync::Arc;
use std::task::{Wake, Waker};
use std::thread::{self, Thread};
use std::time::Duration;
use std::{fmt, mem};

use super::batch::{Batch, Datagram};
use super::shared::Shared;

/// Takes the datagrams of one shard of a server's connections, on any thread, while the tick still runs.
///
/// Each connection belongs to one drain, and its datagrams come out in order. If a drain falls behind or is dropped,
/// the server stops making datagrams for its connections once they reach their cap.
///
/// ```
/// # use std::time::Duration;
/// # use repgraph::{Datagram, Drain};
/// fn pump(mut drain: Drain, mut send: impl FnMut(Datagram<'_>)) {
///     while !drain.is_closed() {
///         while let Some(datagram) = drain.poll_datagram() {
///             send(datagram);
///         }
///         drain.wait(Duration::from_secs(1));
///     }
/// }
/// ```
pub struct Drain {
    shared: Arc<Shared>,
    shard: usize,
    batch: Batch,
}

impl Drain {
    pub(super) fn new(shared: Arc<Shared>, shard: usize) -> Self {
        Self { shared, shard, batch: Batch::default() }
    }

    /// The next datagram to send. Poll until `None`: the server counts datagrams as drained in batches, each on the
    /// call after its last datagram.
    #[inline]
    pub fn poll_datagram(&mut self) -> Option<Datagram<'_>> {
        self.load();
        self.batch.read()
    }

    /// Asks to be woken by the next datagram, or when the server is dropped. This waker replaces any earlier one.
    ///
    /// On `true` it is safe to sleep until the waker fires, which it does once. On `false` there is something to do
    /// now: a datagram is ready, or the drain [is closed](Self::is_closed). The waker may fire in that case too.
    #[must_use = "sleeping is only safe on `true`"]
    pub fn wake_when_ready(&mut self, waker: &Waker) -> bool {
        !self.load() && self.shared.prepare_to_sleep(self.shard, waker)
    }

    /// Parks this thread until a datagram is ready, the server is dropped, or the timeout passes. Like
    /// [`thread::park_timeout`], it may return early.
    pub fn wait(&mut self, timeout: Duration) {
        thread_local! {
            static UNPARK: Waker = Arc::new(Unpark(thread::current())).into();
        }
        if UNPARK.with(|waker| self.wake_when_ready(waker)) {
            thread::park_timeout(timeout);
        }
    }

    /// Whether the server is gone and every datagram has been polled.
    pub fn is_closed(&self) -> bool {
        !self.batch.has_unread() && self.shared.is_finished(self.shard)
    }

    /// Moves on to the next batch if this one is read, and says whether a datagram is ready.
    #[inline]
    pub(super) fn load(&mut self) -> bool {
        self.batch.has_unread() || self.load_next_batch()
    }

    fn load_next_batch(&mut self) -> bool {
        self.hand_back();
        self.batch = self.shared.take_published(self.shard).unwrap_or_default();
        self.batch.has_unread()
    }

    pub(super) fn hand_back_if_read(&mut self) {
        if !self.batch.has_unread() {
            self.hand_back();
        }
    }

    fn hand_back(&mut self) {
        if !self.batch.is_empty() {
            self.shared.hand_back(mem::take(&mut self.batch));
        }
    }
}

impl Drop for Drain {
    fn drop(&mut self) {
        self.hand_back();
    }
}

impl fmt::Debug for Drain {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Drain").field("shard", &self.shard).finish_non_exhaustive()
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}
