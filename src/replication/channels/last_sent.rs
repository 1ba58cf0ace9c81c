//! What was last sent of each actor whose updates are further apart than the world's history is long.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::codec::age::MAX_AGE;
use crate::growth::trim;
use crate::ids::{ChannelIndex, Row};
use crate::replication::Frame;

/// A period this many ticks short of the history can still pass it, on a slow link or a tight budget.
const MARGIN: u64 = 4;

/// The tick and the words of each.
#[derive(Default)]
pub(super) struct LastSent(FxHashMap<ChannelIndex, (u64, SmallVec<[u32; 6]>)>);

impl LastSent {
    pub(super) fn is_needed(frame: &Frame, row: Row) -> bool {
        let history = frame.tick_length.as_secs_f32() * (MAX_AGE - MARGIN) as f32;
        frame.world.frequency_of(row).is_some_and(|frequency| frequency * history <= 1.0)
    }

    pub(super) fn note(&mut self, channel: ChannelIndex, tick: u64, words: &[u32]) {
        let last = self.0.entry(channel).or_default();
        last.0 = tick;
        last.1.clear();
        last.1.extend_from_slice(words);
    }

    pub(super) fn forget(&mut self, channel: ChannelIndex) {
        self.0.remove(&channel);
    }

    /// The words that were sent in a tick, if nothing was sent since.
    pub(super) fn at(&self, channel: ChannelIndex, tick: u64) -> Option<&[u32]> {
        self.0.get(&channel).filter(|last| last.0 == tick).map(|last| last.1.as_slice())
    }

    pub(super) fn trim(&mut self) {
        trim!(self.0);
    }
}
