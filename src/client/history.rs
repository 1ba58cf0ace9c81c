//! An actor's earlier states, for baselines and for drawing.

use std::ops::Range;

use smallvec::SmallVec;

use crate::schema::class::Class;

const TICK_WORDS: usize = 2;
const MIN_ROWS: usize = 4;

/// A ring of rows, oldest first, with a column for each word of the fields that have changed. Any other field was in
/// every row what it is now.
///
/// A state is repeated at the tick where a rest or a teleport ends it, which is never a baseline. So the 32 ticks that
/// are kept take under 128 rows.
#[derive(Clone, Default)]
pub(super) struct History {
    /// Every row's tick, and then every row's values. A search for a tick then reads one or two cache lines.
    cells: Box<[u32]>,
    /// The fields that have columns.
    fields: u64,
    /// The place of each column among a state's words, of which there are at most 256.
    columns: SmallVec<[u8; 16]>,
    /// The fields that changed since `changes` last wrapped, which takes longer than any row stays.
    changed_lately: u64,
    changes: u8,
    /// A power of two, or zero.
    capacity: u16,
    first: u16,
    len: u16,
}

impl History {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len.into()
    }

    pub(super) fn heap_bytes(&self) -> usize {
        size_of_val(&*self.cells) + if self.columns.spilled() { self.columns.capacity() } else { 0 }
    }

    /// Where a row lies in the ring.
    #[inline]
    fn slot(&self, row: usize) -> usize {
        (usize::from(self.first) + row) & (usize::from(self.capacity) - 1)
    }

    #[inline]
    fn cells_of(&self, row: usize) -> Range<usize> {
        let start = usize::from(self.capacity) * TICK_WORDS + self.slot(row) * self.columns.len();
        start..start + self.columns.len()
    }

    #[inline]
    pub(super) fn tick(&self, row: usize) -> u64 {
        let start = self.slot(row) * TICK_WORDS;
        u64::from(self.cells[start]) | u64::from(self.cells[start + 1]) << 32
    }

    #[inline]
    fn values(&self, row: usize) -> &[u32] {
        &self.cells[self.cells_of(row)]
    }

    /// The tick and the words of one field in each row, newest first. `now` is the actor's words.
    pub(super) fn of_field<'a>(
        &'a self,
        words: Range<usize>,
        now: &'a [u32],
    ) -> impl Iterator<Item = (u64, &'a [u32])> {
        let column = self.columns.iter().position(|&word| usize::from(word) == words.start);
        (0..self.len()).rev().map(move |row| match column {
            Some(column) => (self.tick(row), &self.values(row)[column..][..words.len()]),
            None => (self.tick(row), &now[words.clone()]),
        })
    }

    /// Turns the actor's words into what they were at a tick. Returns whether it has that tick.
    #[inline]
    pub(super) fn rewind(&self, words: &mut [u32], tick: u64) -> bool {
        let Some(row) = (0..self.len()).rev().find(|&row| self.tick(row) == tick) else { return false };
        for (&word, &value) in self.columns.iter().zip(self.values(row)) {
            words[usize::from(word)] = value;
        }
        true
    }

    /// Makes sure of columns for the fields that an update changed. `before` is the actor's words before it.
    #[inline]
    pub(super) fn note_changes(&mut self, class: &Class, changed: u64, before: &[u32]) {
        self.changed_lately |= changed & !class.on_heap;
        if self.changed_lately & !self.fields != 0 {
            self.set_fields(class, self.fields | self.changed_lately, before);
        }
        self.changes = self.changes.wrapping_add(1);
        if self.changes == 0 {
            let needed = std::mem::take(&mut self.changed_lately);
            // Only for half the columns or more, so that a property which changes now and then keeps its own.
            if needed != self.fields && 2 * class.inline_ranges(needed).flatten().count() <= self.columns.len() {
                self.set_fields(class, needed, before);
            }
        }
    }

    #[cold]
    fn set_fields(&mut self, class: &Class, fields: u64, words: &[u32]) {
        let columns = class.inline_ranges(fields).flatten().map(|word| word as u8).collect();
        let mut new = Self { cells: Box::default(), fields, columns, capacity: 0, first: 0, len: 0, ..*self };
        new.grow_to(self.len() + 1);
        let mut words = SmallVec::<[u32; 64]>::from_slice(words);
        for row in 0..self.len() {
            self.columns.iter().zip(self.values(row)).for_each(|(&word, &value)| words[usize::from(word)] = value);
            new.push(self.tick(row), &words);
        }
        *self = new;
    }

    #[cold]
    fn grow_to(&mut self, rows: usize) {
        let (capacity, width) = (rows.next_power_of_two().max(MIN_ROWS), TICK_WORDS + self.columns.len());
        let mut cells = Vec::with_capacity(capacity * width);
        cells.extend((0..self.len()).flat_map(|row| tick_words(self.tick(row))));
        cells.resize(capacity * TICK_WORDS, 0);
        (0..self.len()).for_each(|row| cells.extend_from_slice(self.values(row)));
        cells.resize(capacity * width, 0);
        (self.cells, self.capacity, self.first) = (cells.into(), capacity as u16, 0);
    }

    /// Adds a row that has only its tick, and returns the cells of its values.
    #[inline]
    fn add_row(&mut self, tick: u64) -> Range<usize> {
        if self.len == self.capacity {
            self.grow_to(self.len() + 1);
        }
        let (row, start) = (self.len(), self.slot(self.len()) * TICK_WORDS);
        self.len += 1;
        self.cells[start..][..TICK_WORDS].copy_from_slice(&tick_words(tick));
        self.cells_of(row)
    }

    /// Adds the actor's words at a tick that is no older than any row's.
    #[inline]
    pub(super) fn push(&mut self, tick: u64, words: &[u32]) {
        let cells = self.add_row(tick);
        for (cell, &word) in self.cells[cells].iter_mut().zip(&self.columns) {
            *cell = words[usize::from(word)];
        }
    }

    /// Adds the newest row again, at a later tick.
    pub(super) fn repeat(&mut self, tick: u64) {
        if let Some(newest) = self.len().checked_sub(1) {
            let to = self.add_row(tick).start;
            let from = self.cells_of(newest);
            self.cells.copy_within(from, to);
        }
    }

    /// Keeps the rows from a tick on, and the last one before it.
    #[inline]
    pub(super) fn forget_before(&mut self, tick: u64) {
        // An actor that is seldom updated is still drawn from the last two.
        while self.len > 2 && self.tick(1) <= tick {
            self.first = (self.first + 1) & (self.capacity - 1);
            self.len -= 1;
        }
    }
}

#[inline]
fn tick_words(tick: u64) -> [u32; TICK_WORDS] {
    [tick as u32, (tick >> 32) as u32]
}
