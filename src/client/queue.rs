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

/// The events that the game has not polled, and about how much memory they take.
#[derive(Default)]
pub(super) struct Events {
    queue: VecDeque<(Queued, usize)>,
    pub(super) bytes: usize,
}

impl Events {
    /// `extra` is what it holds on the heap.
    #[inline]
    pub(super) fn push(&mut self, event: Queued, extra: usize) {
        self.bytes += size_of::<(Queued, usize)>() + extra;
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
    pub(super) fn pop(&mut self) -> Option<Queued> {
        let (event, extra) = self.queue.pop_front()?;
        self.bytes -= size_of::<(Queued, usize)>() + extra;
        Some(event)
    }
}
