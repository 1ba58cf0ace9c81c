//! The events that wait to be polled.

use std::collections::VecDeque;

use super::events::ClientEvent;
use crate::wire::bunch::RemoveReason;

pub(super) enum Queued {
    Plain(ClientEvent),
    /// With the actor's place, which it keeps until its removal is polled.
    About(u32, ClientEvent),
    Removal(u32, RemoveReason, u64),
}

/// Room for this many events is never given back.
const MIN_ROOM: usize = 128;

/// The events that the game has not polled, and about how much memory they take.
#[derive(Default)]
pub(super) struct Events {
    queue: VecDeque<(Queued, usize)>,
    pub(super) bytes: usize,
    /// How many were queued since it was last empty.
    burst: usize,
    /// The largest recent burst, which fades with each smaller one.
    usual: usize,
}

impl Events {
    /// `extra` is what it holds on the heap.
    #[inline]
    pub(super) fn push(&mut self, event: Queued, extra: usize) {
        self.bytes += size_of::<(Queued, usize)>() + extra;
        self.burst += 1;
        if self.queue.len() == self.queue.capacity() {
            // Doubling could take twice the memory that is counted.
            self.queue.reserve_exact(self.queue.len() / 8 + 8);
        }
        self.queue.push_back((event, extra));
    }

    /// Counts memory that an event in the queue may be the last to hold, until all that are there now are polled.
    #[inline]
    pub(super) fn charge(&mut self, bytes: usize) {
        if let Some((_, extra)) = self.queue.back_mut() {
            (*extra, self.bytes) = (*extra + bytes, self.bytes + bytes);
        }
    }

    #[inline]
    pub(super) fn pop(&mut self) -> Option<(Queued, usize)> {
        let (event, extra) = self.queue.pop_front()?;
        self.bytes -= size_of::<(Queued, usize)>() + extra;
        if self.queue.is_empty() {
            self.end_burst();
        }
        Some((event, extra))
    }

    /// Frees the room that a join or a stall took, and keeps what each frame needs.
    fn end_burst(&mut self) {
        if self.queue.capacity() > 2 * self.usual + MIN_ROOM {
            self.queue.shrink_to(self.usual + MIN_ROOM);
        }
        self.usual = std::mem::take(&mut self.burst).max(self.usual - self.usual.div_ceil(64));
    }
}
