//! The updates of this tick's changed actors, encoded ahead for the ages that many connections are at.
//!
//! Encoding on demand walks the tables in the order of the cells, and misses the cache at every step. Encoding ahead
//! walks them in the order that the game wrote them, which is several times faster when most updates will be wanted.

use std::ops::Range;

use super::encode::Encoder;
use crate::bits::{MAX_STEP, Word};
use crate::codec::short_update::ShortUpdates;
use crate::ids::Row;
use crate::prefetch::prefetch_element;
use crate::wire::bunch::{MAX_AGE, MAX_SHORT_GAP_BITS, WHOLE};
use crate::world::World;

pub(super) const AGES: usize = MAX_AGE as usize + 1;
/// The longest that is ready made. With its gap it is one write.
const MAX_BITS: u32 = MAX_STEP - MAX_SHORT_GAP_BITS;
/// An age is encoded ahead if it was wanted at least once for this many changed actors.
const WORTHWHILE: usize = 3;
/// Past this many entries in all, 32 MB, only the few ages that are most wanted are encoded ahead.
const MAX_ENTRIES: usize = 4 << 20;
const MIN_TABLES: usize = 4;
/// A table is freed once one has lain unused for this many ticks.
const SPARE_PATIENCE: u32 = 32;
/// With fewer changed actors than this, their updates stay in the nearest cache.
const MIN_ROWS_TO_PREFETCH: usize = 4096;

#[derive(Default)]
pub(crate) struct ReadyMade {
    /// For each age, nothing, or for each row of the window an update's bits above its length, or zero.
    tables: [Vec<u64>; AGES],
    /// Tables of zeros.
    spare: Vec<Vec<u64>>,
    ticks_with_spares: u32,
    /// It holds every row that changed. A million sleepers on either side of it cost nothing.
    window: Range<u32>,
    /// The rows that have entries.
    rows: Vec<Row>,
    /// By class.
    encoders: Vec<ShortUpdates>,
}

/// The updates at one age.
#[derive(Clone, Copy)]
pub(super) struct Codes<'a> {
    first_row: u32,
    entries: &'a [u64],
}

impl Codes<'_> {
    /// An update's bits, and how many they are.
    #[inline(always)]
    pub(super) fn get(&self, row: Row) -> Option<(u64, u32)> {
        let entry = self.entry(row);
        (entry != 0).then_some((entry >> 8, u32::from(entry as u8)))
    }

    #[inline(always)]
    pub(super) fn entry(&self, row: Row) -> u64 {
        self.entries.get(row.get().wrapping_sub(self.first_row) as usize).copied().unwrap_or(0)
    }
}

impl ReadyMade {
    #[inline(always)]
    pub(super) fn at(&self, age: u32) -> Codes<'_> {
        self.by_age()(age)
    }

    /// For a loop to keep at hand.
    #[inline(always)]
    pub(super) fn by_age<'a>(&'a self) -> impl Fn(u32) -> Codes<'a> {
        let (first_row, tables) = (self.window.start, &self.tables);
        move |age| Codes { first_row, entries: &tables[age as usize % AGES] }
    }

    #[inline]
    pub(super) fn prefetch(&self, age: u32, rows: &[[Row; 8]]) {
        let Codes { first_row, entries } = self.at(age);
        if self.rows.len() >= MIN_ROWS_TO_PREFETCH && !entries.is_empty() {
            for rows in rows {
                rows.iter().for_each(|row| prefetch_element(entries, (row.index()).wrapping_sub(first_row as usize)));
            }
        }
    }

    /// The last tick's demand picks the ages. The bits are the same either way.
    pub(crate) fn prepare<'a>(&mut self, world: &World, encoders: impl Iterator<Item = &'a mut Encoder>) {
        let mut demand: [(usize, usize); AGES] = std::array::from_fn(|age| (0, age));
        for encoder in encoders {
            let counts = std::mem::take(&mut encoder.demand);
            demand.iter_mut().zip(counts).for_each(|(total, count)| total.0 += count as usize);
        }
        demand[WHOLE as usize].0 = 0;
        demand.sort_unstable_by(|a, b| b.cmp(a));
        let changed = world.changes().public().rows();
        self.clear_tables();
        self.cover(changed);
        changed.clone_into(&mut self.rows);
        self.encoders
            .extend(world.schema().class_table()[self.encoders.len()..].iter().map(|class| ShortUpdates::new(class)));
        let wanted = demand.iter().take_while(|(count, _)| (1..=count * WORTHWHILE).contains(&changed.len()));
        for &(_, age) in wanted.take(MIN_TABLES.max(MAX_ENTRIES / self.window.len().max(1))) {
            let mut table = self.spare.pop().unwrap_or_else(|| vec![0; self.window.len()]);
            self.encode_all(world, world.tick().0 - age as u64, &mut table);
            self.tables[age] = table;
        }
        self.ticks_with_spares = if self.spare.is_empty() { 0 } else { self.ticks_with_spares + 1 };
        if self.ticks_with_spares == SPARE_PATIENCE {
            self.spare.pop();
            self.ticks_with_spares = 0;
        }
    }

    fn clear_tables(&mut self) {
        for mut table in self.tables.iter_mut().filter(|table| !table.is_empty()).map(std::mem::take) {
            if self.rows.len() * 8 > table.len() {
                table.fill(0);
            } else {
                self.rows.iter().for_each(|&row| table[(row.get() - self.window.start) as usize] = 0);
            }
            self.spare.push(table);
        }
    }

    /// Widens the window, with some room to spare.
    fn cover(&mut self, rows: &[Row]) {
        let Range { start, end } = self.window;
        if rows.iter().fold(true, |inside, row| inside & (row.get().wrapping_sub(start) < end - start)) {
            return;
        }
        let so_far = if start < end { (start, end - 1) } else { (u32::MAX, 0) };
        let (low, high) = rows.iter().fold(so_far, |(low, high), &row| (low.min(row.get()), high.max(row.get())));
        self.window = low - (high - low).min(low) / 16..high + 1 + (high - low) / 16;
        self.spare.clear();
    }

    fn encode_all(&self, world: &World, baseline: u64, table: &mut [u64]) {
        let (mut rows, first_row) = (self.rows.as_slice(), self.window.start);
        world.simd().run(
            #[inline(always)]
            move || {
                while let Some(&first) = rows.first() {
                    let class = world.class_of(first);
                    let encoder = &self.encoders[class.id().index()];
                    rows = world.visit_public_changes(
                        class.id(),
                        rows,
                        baseline,
                        #[inline(always)]
                        |row, change| {
                            if let Some(Word { bits, len: len @ ..=MAX_BITS }) =
                                encoder.encode(class, &change, baseline)
                            {
                                table[(row.get() - first_row) as usize] = bits << 8 | u64::from(len);
                            }
                        },
                    );
                }
            },
        );
    }
}
