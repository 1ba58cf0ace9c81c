//! The set of actors that every connection tests its channels against.

use crate::bits::{ones, width};
use crate::ids::Row;
use crate::spatial::patches::{Patch, PatchSet};

#[derive(Default)]
pub(crate) struct PublicChanges {
    rows: Vec<Row>,
    /// One or zero for each row, which takes half the instructions of a bit to test. The length is a power of two.
    marks: Vec<u8>,
    /// Where those that have a patch are.
    patches: PatchSet,
}

impl PublicChanges {
    #[inline]
    pub(crate) fn rows(&self) -> &[Row] {
        &self.rows
    }

    #[inline]
    pub(crate) fn patches(&self) -> &PatchSet {
        &self.patches
    }

    pub(super) fn cover(&mut self, rows: usize) {
        if self.marks.len() < rows {
            self.marks = vec![0; rows.next_power_of_two()];
        }
    }

    /// Each row once, and within the [cover](Self::cover).
    #[inline]
    pub(super) fn insert(&mut self, row: Row, patch: Option<Patch>) {
        self.rows.push(row);
        self.marks[row.index()] = 1;
        if let Some(patch) = patch {
            self.patches.insert(patch);
        }
    }

    pub(super) fn clear(&mut self) {
        if self.rows.len() * 16 > self.marks.len() {
            self.marks.fill(0);
        } else {
            self.rows.iter().for_each(|&row| self.marks[row.index()] = 0);
        }
        self.rows.clear();
        self.patches.clear();
    }

    /// The lanes of `mask` whose rows are in the set. An `&` stands in for the bounds check, so there is no branch.
    #[inline]
    pub(crate) fn test(&self, rows: &[Row; 64], mask: u64) -> u64 {
        let Some(last) = self.marks.len().checked_sub(1) else { return 0 };
        let mark = |row: Row| u64::from(self.marks[..=last][row.index() & last]);
        // Under a tight budget most are dirty already.
        if width(mask) > 3 * mask.count_ones() {
            return ones(mask).fold(0, |hits, lane| hits | mark(rows[lane % 64]) << lane);
        }
        let groups = &rows.as_chunks::<8>().0[..width(mask).div_ceil(8) as usize];
        let test = |group: &[Row; 8]| group.iter().rev().fold(0, |hits, &row| hits * 2 + mark(row));
        groups.iter().rev().fold(0, |hits, group| hits << 8 | test(group)) & mask
    }
}
