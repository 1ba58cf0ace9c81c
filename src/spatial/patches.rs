//! A coarse map of where resting actors changed, so that a connection need not test each one that it holds.
//!
//! An actor's patch is its cell when it first came to rest, wound round a square of 256 by 256. It never changes, so
//! an actor that moves away, or two that share a patch from afar, cost a test and no correctness.

use super::{Cells, UpAxis, tier_of};
use crate::bits::ones;

const SIDE: usize = 256;

/// A bit for each line of patches.
type Lines = [u64; SIDE / 64];

#[derive(Clone, Copy)]
pub(crate) struct Patch([u8; 2]);

impl Patch {
    pub(crate) fn of(position: [f32; 3], cull_distance: f32, up: UpAxis) -> Self {
        Self(Cells::new(tier_of(cull_distance), up).of(position).map(|line| line as u8))
    }
}

#[inline]
fn insert(lines: &mut Lines, line: u8) {
    lines[usize::from(line) / 64] |= 1 << (line % 64);
}

/// Every patch whose column and row were both added.
#[derive(Clone, Copy, Default)]
pub(crate) struct Footprint([Lines; 2]);

impl Footprint {
    #[inline]
    pub(crate) fn add(&mut self, Patch([x, y]): Patch) {
        insert(&mut self.0[0], x);
        insert(&mut self.0[1], y);
    }
}

#[derive(Default)]
pub(crate) struct PatchSet {
    /// Empty while the set is.
    rows: Vec<Lines>,
}

impl PatchSet {
    #[inline]
    pub(crate) fn insert(&mut self, Patch([x, y]): Patch) {
        self.rows.resize(SIDE, Lines::default());
        insert(&mut self.rows[usize::from(y)], x);
    }

    pub(crate) fn clear(&mut self) {
        self.rows.clear();
    }

    #[inline]
    pub(crate) fn meets(&self, Footprint([columns, rows]): &Footprint) -> bool {
        let mut found = Lines::default();
        for (lines, &rows) in self.rows.as_chunks::<64>().0.iter().zip(rows) {
            ones(rows).for_each(|row| found = std::array::from_fn(|word| found[word] | lines[row][word]));
        }
        found.iter().zip(columns).fold(0, |any, (found, columns)| any | found & columns) != 0
    }
}
