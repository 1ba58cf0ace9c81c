//! The set of actors that every connection tests its channels against.

use crate::spatial::patches::{Patch, PatchSet};

#[derive(Default)]
pub(crate) struct SimpleChanges {
    pub(crate) rows: Vec<u32>,
    /// One or zero for each row, which takes half the instructions of a bit to test. Its length is a power of two.
    marks: Vec<u8>,
    /// Where those that have a patch are.
    pub(crate) patches: PatchSet,
}

impl SimpleChanges {
    pub(super) fn cover(&mut self, rows: usize) {
        if self.marks.len() < rows {
            self.marks = vec![0; rows.next_power_of_two()];
        }
    }

    /// Each row once, and within the [cover](Self::cover).
    #[inline]
    pub(super) fn insert(&mut self, row: u32, patch: Option<Patch>) {
        self.rows.push(row);
        self.marks[row as usize] = 1;
        if let Some(patch) = patch {
            self.patches.insert(patch);
        }
    }

    pub(super) fn clear(&mut self) {
        if self.rows.len() * 16 > self.marks.len() {
            self.marks.fill(0);
        } else {
            self.rows.iter().for_each(|&row| self.marks[row as usize] = 0);
        }
        self.rows.clear();
        self.patches.clear();
    }

    /// A bit for each of up to 64 rows. A mask stands in for the bounds check, so there is no branch.
    #[inline]
    pub(crate) fn test_all(&self, rows: &[[u32; 8]]) -> u64 {
        let Some(last) = self.marks.len().checked_sub(1) else { return 0 };
        let marks = &self.marks[..=last];
        let test = |hits: u64, &row: &u32| hits * 2 + u64::from(marks[row as usize & last]);
        rows.iter().rev().fold(0, |hits, group| hits << 8 | group.iter().rev().fold(0, test))
    }
}
