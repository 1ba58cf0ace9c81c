//! What the channels were bound to a moment ago. An update's length depends on its class, so only this lets a late
//! datagram be read to its end.

use std::collections::VecDeque;

use crate::ids::{ChannelIndex, ClassId};

/// A datagram that is more ticks behind the newest is dropped. It is two turns of the lowest send rate at 128 Hz.
const MAX_LATENESS: u64 = 256;
/// Past this, the oldest are forgotten, and the datagrams of their ticks are dropped too.
const MAX_ENTRIES: usize = 4096;

#[derive(Default)]
pub(super) struct Unbound {
    /// Each with the newest tick that had come when it was unbound, oldest first.
    entries: VecDeque<(u64, ChannelIndex, ClassId)>,
    newest_tick: u64,
    /// Nothing of this tick or a later one was forgotten.
    known_from: u64,
}

impl Unbound {
    #[inline]
    pub(super) fn begin_tick(&mut self, tick: u64) {
        self.newest_tick = tick;
        self.known_from = self.known_from.max(tick.saturating_sub(MAX_LATENESS));
        while self.entries.front().is_some_and(|entry| entry.0 < self.known_from) {
            self.entries.pop_front();
        }
    }

    pub(super) fn note(&mut self, channel: ChannelIndex, class: ClassId) {
        if self.entries.len() == MAX_ENTRIES {
            self.known_from = self.entries.pop_front().map_or(0, |entry| entry.0 + 1).max(self.known_from);
        }
        self.entries.push_back((self.newest_tick, channel, class));
    }

    pub(super) fn reaches_back_to(&self, tick: u64) -> bool {
        tick >= self.known_from
    }

    /// The class of a channel that was updated in `tick`, if it has been unbound since. The server updates only what
    /// was acked in an earlier tick, so the first entry from then on is the one.
    pub(super) fn class_at(&self, channel: ChannelIndex, tick: u64) -> Option<ClassId> {
        let since = self.entries.range(self.entries.partition_point(|entry| entry.0 < tick)..);
        since.into_iter().find(|entry| entry.1 == channel).map(|entry| entry.2)
    }
}
