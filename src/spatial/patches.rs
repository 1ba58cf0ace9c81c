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

/// Every patch whose x and y were both added.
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
    by_y: Vec<Lines>,
}

impl PatchSet {
    #[inline]
    pub(crate) fn insert(&mut self, Patch([x, y]): Patch) {
        self.by_y.resize(SIDE, Lines::default());
        insert(&mut self.by_y[usize::from(y)], x);
    }

    pub(crate) fn clear(&mut self) {
        self.by_y.clear();
    }

    #[inline]
    pub(crate) fn meets(&self, Footprint([xs, ys]): &Footprint) -> bool {
        let mut found = Lines::default();
        for (lines, &ys) in self.by_y.as_chunks::<64>().0.iter().zip(ys) {
            ones(ys).for_each(|y| found = std::array::from_fn(|word| found[word] | lines[y][word]));
        }
        found.iter().zip(xs).fold(0, |any, (found, xs)| any | found & xs) != 0
    }
}
