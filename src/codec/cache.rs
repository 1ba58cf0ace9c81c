//! The updates of this tick's changed actors, encoded ahead for the ages that many connections are at.
//!
//! Encoding on demand walks the tables in the order of the cells, and misses the cache at every step. Encoding ahead
//! walks them in the order that the game wrote them, which is several times faster when most updates will be wanted.

use std::ops::Range;

use super::age::{AGES, Age};
use super::encoder::Encoder;
use super::short_update::{Change, ShortUpdates};
use crate::bits::Word;
use crate::ids::Row;
use crate::prefetch::prefetch_element;
use crate::schema::Schema;
use crate::schema::class::Class;

/// The longest update that is cached. With a gap of under 64 channels it is one write.
pub(crate) const MAX_CACHED_BITS: u32 = 43;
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
pub(crate) struct UpdateCache {
    /// For each age, nothing, or for each row of the window an update's bits above its length, or zero.
    tables: [Vec<u64>; AGES],
    /// Tables of zeros.
    spare: Vec<Vec<u64>>,
    ticks_with_spares: u32,
    /// Holds every row that changed. A million sleepers on either side of it cost nothing.
    window: Range<u32>,
    /// The rows that have entries.
    rows: Vec<Row>,
    /// By class.
    layouts: Vec<ShortUpdates>,
}

/// The updates at one age.
#[derive(Clone, Copy)]
pub(crate) struct Codes<'a> {
    first_row: u32,
    entries: &'a [u64],
}

impl Codes<'_> {
    /// An update's bits, and how many they are.
    #[inline(always)]
    pub(crate) fn get(&self, row: Row) -> Option<(u64, u32)> {
        let entry = self.entry(row);
        (entry != 0).then_some((entry >> 8, u32::from(entry as u8)))
    }

    #[inline(always)]
    pub(crate) fn entry(&self, row: Row) -> u64 {
        self.entries.get(row.get().wrapping_sub(self.first_row) as usize).copied().unwrap_or(0)
    }
}

/// One age's table, while it is filled. `L` is the layouts of all classes, or one class with its own.
pub(crate) struct Filling<'a, L> {
    first_row: u32,
    entries: &'a mut [u64],
    layout: L,
}

impl<'a> Filling<'a, &'a [ShortUpdates]> {
    #[inline(always)]
    pub(crate) fn of_class<'b>(&'b mut self, class: &'b Class) -> Filling<'b, (&'b Class, &'b ShortUpdates)> {
        Filling { first_row: self.first_row, entries: self.entries, layout: (class, &self.layout[class.id().index()]) }
    }
}

impl Filling<'_, (&Class, &ShortUpdates)> {
    #[inline(always)]
    pub(crate) fn insert(&mut self, row: Row, change: &Change, baseline: u64) {
        let (class, layout) = self.layout;
        if let Some(Word { bits, len: len @ ..=MAX_CACHED_BITS }) = layout.encode(class, change, baseline) {
            self.entries[(row.get() - self.first_row) as usize] = bits << 8 | u64::from(len);
        }
    }
}

impl UpdateCache {
    pub(crate) fn new(schema: &Schema) -> Self {
        Self { layouts: schema.classes().map(ShortUpdates::new).collect(), ..Self::default() }
    }

    #[inline(always)]
    pub(crate) fn at(&self, age: Age) -> Codes<'_> {
        self.by_age()(age)
    }

    /// For a loop to keep at hand.
    #[inline(always)]
    pub(crate) fn by_age<'a>(&'a self) -> impl Fn(Age) -> Codes<'a> {
        let (first_row, tables) = (self.window.start, &self.tables);
        move |age| Codes { first_row, entries: &tables[age.index()] }
    }

    #[inline]
    pub(crate) fn prefetch(&self, age: Age, rows: &[[Row; 8]]) {
        let Codes { first_row, entries } = self.at(age);
        if self.rows.len() >= MIN_ROWS_TO_PREFETCH && !entries.is_empty() {
            for rows in rows {
                rows.iter().for_each(|row| prefetch_element(entries, row.index().wrapping_sub(first_row as usize)));
            }
        }
    }

    /// Has `fill` encode the `changed` rows for each age that is worth it. The last tick's demand picks the ages, and
    /// the bits are the same either way.
    pub(crate) fn refill<'a>(
        &mut self,
        changed: &[Row],
        encoders: impl Iterator<Item = &'a mut Encoder>,
        fill: impl Fn(Age, Filling<&[ShortUpdates]>),
    ) {
        let mut demand: [(usize, Age); AGES] = std::array::from_fn(|age| (0, Age::from_index(age)));
        for encoder in encoders {
            demand.iter_mut().zip(encoder.take_demand()).for_each(|(total, count)| total.0 += count as usize);
        }
        demand[Age::WHOLE.index()].0 = 0;
        demand.sort_unstable_by(|a, b| b.cmp(a));
        self.clear_tables();
        self.cover(changed);
        changed.clone_into(&mut self.rows);
        let wanted = demand.iter().take_while(|(count, _)| (1..=count * WORTHWHILE).contains(&changed.len()));
        for &(_, age) in wanted.take(MIN_TABLES.max(MAX_ENTRIES / self.window.len().max(1))) {
            let mut table = self.spare.pop().unwrap_or_else(|| vec![0; self.window.len()]);
            fill(age, Filling { first_row: self.window.start, entries: &mut table, layout: &self.layouts });
            self.tables[age.index()] = table;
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
        let (Range { start, end }, rows) = (self.window.clone(), Row::numbers(rows));
        if rows.iter().fold(true, |inside, row| inside & (row.wrapping_sub(start) < end - start)) {
            return;
        }
        let so_far = if start < end { (start, end - 1) } else { (u32::MAX, 0) };
        let (low, high) = rows.iter().fold(so_far, |(low, high), &row| (low.min(row), high.max(row)));
        self.window = low - (high - low).min(low) / 16..high + 1 + (high - low) / 16;
        self.spare.clear();
    }
}
