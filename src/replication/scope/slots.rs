//! One connection's slots, by row.

use rustc_hash::FxHashMap;

use super::Slot;
use crate::growth::trim;
use crate::ids::Row;
use crate::world::RowSet;

const HINT_WORDS: usize = 16;

/// The map's memory is cold in most ticks. A Bloom filter in the connection's own memory answers for nearly all the
/// rows that it lacks, so that a change elsewhere in the world does not cost every connection a cache miss.
#[derive(Default)]
pub(super) struct Slots {
    map: FxHashMap<Row, Slot>,
    hints: [u64; HINT_WORDS],
    /// How many rows have gone whose bits are still set.
    stale_hints: usize,
}

/// A row's word of the filter, and its three bits there.
#[inline(always)]
fn hint_of(row: Row) -> (usize, u64) {
    let hash = row.get().wrapping_mul(0x9e37_79b9);
    ((hash >> 28) as usize % HINT_WORDS, 1 << (hash >> 22 & 63) | 1 << (hash >> 16 & 63) | 1 << (hash >> 10 & 63))
}

impl Slots {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.map.len()
    }

    #[inline(always)]
    fn may_have(&self, row: Row) -> bool {
        let (word, bits) = hint_of(row);
        self.hints[word] & bits == bits
    }

    #[inline]
    pub(super) fn get(&self, row: Row) -> Option<Slot> {
        if self.may_have(row) { self.map.get(&row).copied() } else { None }
    }

    #[inline]
    pub(super) fn get_mut(&mut self, row: Row) -> Option<&mut Slot> {
        self.map.get_mut(&row)
    }

    /// An actor's slot, which is made if it has none.
    #[inline]
    pub(super) fn ensure(&mut self, row: Row) -> &mut Slot {
        let (word, bits) = hint_of(row);
        self.hints[word] |= bits;
        self.map.entry(row).or_default()
    }

    #[inline]
    pub(super) fn remove(&mut self, row: Row) {
        self.stale_hints += usize::from(self.map.remove(&row).is_some());
    }

    pub(super) fn reserve(&mut self, more: usize) {
        self.map.reserve(more);
    }

    /// In no order.
    pub(super) fn rows(&self) -> impl ExactSizeIterator<Item = Row> {
        self.map.keys().copied()
    }

    /// Finds the rows of a set that have a slot, by look-ups or by a scan, whichever is less work.
    #[inline]
    pub(super) fn find_among(&self, set: &RowSet, found: &mut Vec<Row>) {
        if set.rows().len() * 2 < self.len() {
            found.extend(set.rows().iter().filter(|&&row| self.get(row).is_some()));
        } else if !set.rows().is_empty() {
            found.extend(self.rows().filter(|&row| set.contains(row)));
        }
    }

    pub(super) fn trim(&mut self) {
        trim!(self.map);
        if self.stale_hints > self.len() / 2 {
            self.stale_hints = 0;
            self.hints = [0; HINT_WORDS];
            self.map.keys().map(|&row| hint_of(row)).for_each(|(word, bits)| self.hints[word] |= bits);
        }
    }
}
