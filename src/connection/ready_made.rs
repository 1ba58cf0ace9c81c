//! The updates of this tick's changed actors, encoded ahead for the ages that most connections are at.
//!
//! Encoding on demand walks the tables in the order of the cells, and misses the cache at every step. Encoding ahead
//! walks them in the order that the game wrote them, which is several times faster when most updates will be wanted.

use std::ops::Range;

use super::encode::{Encoder, MAX_INLINE_BITS};
use crate::actors::World;
use crate::bits::Word;
use crate::wire::bunch::{MAX_AGE, WHOLE};
use crate::wire::update::short_update;

const AGES: usize = MAX_AGE as usize + 1;
/// The most ages that are encoded ahead.
const MAX_TABLES: usize = 8;
/// An age is encoded ahead if it was wanted at least once for this many changed actors.
const WORTHWHILE: usize = 3;

#[derive(Default)]
pub(crate) struct ReadyMade {
    /// For each row of the window: an update's bits above its length, or zero.
    tables: [Vec<u64>; MAX_TABLES],
    /// It holds every row that changed. A million sleepers on either side of it cost nothing.
    window: Range<u32>,
    /// For each age, one more than the place of its table, or zero.
    table_of: [u8; AGES],
    /// The rows that have entries.
    rows: Vec<u32>,
}

/// The updates at one age.
#[derive(Clone, Copy)]
pub(super) struct Codes<'a> {
    first_row: u32,
    entries: &'a [u64],
}

impl Codes<'_> {
    #[inline(always)]
    fn entry(&self, row: u32) -> Option<&u64> {
        self.entries.get(row.wrapping_sub(self.first_row) as usize)
    }

    #[inline(always)]
    pub(super) fn get(&self, row: u32) -> Option<(u64, u32)> {
        self.entry(row).filter(|&&entry| entry != 0).map(|&entry| (entry >> 8, u32::from(entry as u8)))
    }

    #[inline(always)]
    pub(super) fn prefetch(&self, row: u32) {
        self.entry(row).inspect(|entry| crate::prefetch::prefetch(*entry, 8));
    }
}

impl ReadyMade {
    #[inline(always)]
    pub(super) fn at(&self, age: u32) -> Codes<'_> {
        let table = self.tables.get(usize::from(self.table_of[age as usize % AGES]).wrapping_sub(1));
        Codes { first_row: self.window.start, entries: table.map_or(&[], Vec::as_slice) }
    }

    /// The last tick's demand picks the ages. The bits are the same either way.
    pub(crate) fn prepare<'a>(&mut self, world: &World, encoders: impl Iterator<Item = &'a mut Encoder>) {
        let mut demand: [(usize, usize); AGES] = std::array::from_fn(|age| (0, age));
        for encoder in encoders {
            demand
                .iter_mut()
                .zip(std::mem::take(&mut encoder.demand))
                .for_each(|(total, count)| total.0 += count as usize);
        }
        demand[WHOLE as usize].0 = 0;
        demand.sort_unstable_by(|a, b| b.cmp(a));
        let in_use = self.table_of.iter().filter(|&&table| table != 0).count();
        for table in &mut self.tables[..in_use] {
            if self.rows.len() * 8 > table.len() {
                table.fill(0);
            } else {
                self.rows.iter().for_each(|&row| table[(row - self.window.start) as usize] = 0);
            }
        }
        let changed = &world.changes.simple.rows;
        let (low, high) = changed.iter().fold((u32::MAX, 0), |(low, high), &row| (low.min(row), high.max(row)));
        if low <= high && (low < self.window.start || high >= self.window.end) {
            let (low, high) = if self.window.is_empty() {
                (low, high)
            } else {
                (low.min(self.window.start), high.max(self.window.end - 1))
            };
            self.window = low - (high - low).min(low) / 16..high + 1 + (high - low) / 16;
        }
        let ages = demand.iter().take_while(|(count, _)| *count > 0 && count * WORTHWHILE >= changed.len());
        self.table_of = [0; AGES];
        for ((&(_, age), table), place) in ages.zip(&mut self.tables).zip(1..) {
            self.table_of[age] = place;
            if table.len() != self.window.len() {
                *table = vec![0; self.window.len()];
            }
            let store = |row: u32, entry| table[(row - self.window.start) as usize] = entry;
            encode_all(world, changed, world.tick - age as u64, store);
        }
        self.rows.clone_from(changed);
    }
}

fn encode_all(world: &World, rows: &[u32], baseline: u64, mut store: impl FnMut(u32, u64)) {
    world.for_each_public_change(rows, baseline, |row, class, fields, [base, now]| {
        // A value on the heap is seldom short, and may be very long.
        if fields & class.on_heap == 0 {
            let Word { bits, len } = short_update(class, fields, base, now);
            if len as usize <= MAX_INLINE_BITS {
                store(row, bits << 8 | u64::from(len));
            }
        }
    });
}
