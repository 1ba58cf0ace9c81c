//! The keys that a list or a map has lost, for the clients that still have them.

use std::collections::VecDeque;

use super::packed::Packed;

/// The most removals in one edit, for a client without the feature of long edits. A log keeps at least this many.
pub(crate) const MAX_SHORT_REMOVALS: usize = 256;
/// The most in a log, and in one edit for a client with that feature.
pub(crate) const MAX_REMOVALS: usize = 1 << 16;
/// A longer key is not worth logging.
const MAX_KEY_WORDS: usize = 64;
/// A mebibyte of keys, so that an edit stays well within what a client takes as one message.
const MAX_LOGGED_WORDS: usize = 1 << 18;

#[derive(Clone, Debug, Default)]
pub(super) struct Removals {
    /// With the tick of each, oldest first.
    keys: VecDeque<(Packed, u64)>,
    words: usize,
    /// Removals up to this tick may be missing.
    forgotten: u64,
}

impl Removals {
    /// `len` is how many elements are left. Past as many removals as that, sending them all costs about as much.
    pub(super) fn log(&mut self, key: Packed, tick: u64, len: usize) {
        if key.len() > MAX_KEY_WORDS {
            self.forgotten = tick;
        } else {
            self.words += key.len();
            self.keys.push_back((key, tick));
        }
        while (self.keys.len() > len.clamp(MAX_SHORT_REMOVALS, MAX_REMOVALS) || self.words > MAX_LOGGED_WORDS)
            && let Some((key, tick)) = self.keys.pop_front()
        {
            self.words -= key.len();
            self.forgotten = self.forgotten.max(tick);
        }
        if self.keys.capacity() > 4 * self.keys.len() {
            self.keys.shrink_to(2 * self.keys.len());
        }
    }

    /// The keys that were removed after a tick, unless some are forgotten.
    pub(super) fn since(&self, tick: u64) -> Option<impl ExactSizeIterator<Item = &[u32]>> {
        let first = self.keys.partition_point(|&(_, removed_at)| removed_at <= tick);
        (tick >= self.forgotten).then(|| self.keys.range(first..).map(|(key, _)| &**key))
    }
}
