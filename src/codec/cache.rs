//! The updates of this tick's changed actors, encoded ahead for the ages that many connections are at.
//!
//! Encoding on demand walks the tables in the order of the cells, and misses the cache at every step. Encoding ahead
//! walks them in the order that the game wrote them, which is several times faster when most updates will be wanted.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use super::age::{AGES, Age};
use super::code::{Buffer, Code, MAX_BUFFER_BYTES, MAX_SHARES};
use super::encoder::Encoder;
use crate::bits::{BitWriter, Staged};
use crate::ids::Row;
use crate::prefetch::prefetch_element;

/// An age is encoded ahead if it was wanted at least once for this many changed actors.
const WORTHWHILE: usize = 3;
/// Past this many entries in all, 32 MB, only the few ages that are most wanted are encoded ahead.
const MAX_ENTRIES: usize = 4 << 20;
const MIN_TABLES: usize = 4;
/// A table is freed once one has lain unused for this many ticks.
const SPARE_PATIENCE: u32 = 32;
/// With fewer changed actors than this, their updates stay in the nearest cache.
const MIN_ROWS_TO_PREFETCH: usize = 4096;
/// Fewer updates than this take less time than waking a thread.
const MIN_UPDATES_IN_SHARE: usize = 4096;

/// A [`Code`] for each row of the window. Atomic, so that threads can fill in their own rows.
type Table = Vec<AtomicU64>;

#[derive(Default)]
pub(crate) struct UpdateCache {
    /// Empty for an age that is not encoded ahead.
    tables: [Table; AGES],
    /// The ages that are, oldest first.
    ages: Vec<Age>,
    /// Tables of zeros.
    spare: Vec<Table>,
    ticks_with_spares: u32,
    /// Holds every row that changed. A million sleepers on either side of it cost nothing.
    window: Range<u32>,
    /// The rows that have entries.
    rows: Vec<Row>,
    /// The long bodies of each share.
    buffers: Vec<ShareBuffer>,
}

/// On lines of its own, since its thread writes its length all the time.
#[derive(Default)]
#[repr(align(128))]
struct ShareBuffer(BitWriter);

/// The updates at one age.
#[derive(Clone, Copy)]
pub(crate) struct Codes<'a> {
    first_row: u32,
    entries: &'a [AtomicU64],
}

impl<'a> Codes<'a> {
    #[inline(always)]
    fn entry(&self, row: Row) -> Option<&'a AtomicU64> {
        self.entries.get(row.get().wrapping_sub(self.first_row) as usize)
    }

    /// [`Code::NONE`] if the update is not there.
    #[inline(always)]
    pub(crate) fn get(&self, row: Row) -> Code {
        self.entry(row).map_or(Code::NONE, |entry| Code::from_word(entry.load(Ordering::Relaxed)))
    }
}

/// The rows that one thread encodes.
pub(crate) struct Share<'a> {
    pub(crate) rows: &'a [Row],
    /// Oldest first. There is at least one.
    pub(crate) ages: &'a [Age],
    first_row: u32,
    tables: &'a [Table; AGES],
    index: u8,
    buffer: &'a mut BitWriter,
}

impl Share<'_> {
    #[inline(always)]
    pub(crate) fn is_full(&self) -> bool {
        self.buffer.len() > MAX_BUFFER_BYTES * 8
    }

    #[inline(always)]
    pub(crate) fn insert(&mut self, row: Row, age: Age, write: impl FnOnce(&mut Staged)) {
        let code = Code::make(Buffer::Cache(self.index), self.buffer, write);
        self.tables[age.index()][(row.get() - self.first_row) as usize].store(code.word(), Ordering::Relaxed);
    }
}

impl UpdateCache {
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

    #[inline(always)]
    pub(super) fn buffer(&self, share: u8) -> &BitWriter {
        &self.buffers[usize::from(share)].0
    }

    /// Whether its entries are too many to be in the nearest cache.
    #[inline]
    pub(crate) fn is_large(&self) -> bool {
        self.rows.len() >= MIN_ROWS_TO_PREFETCH
    }

    #[inline]
    pub(crate) fn prefetch(&self, age: Age, rows: &[[Row; 8]]) {
        let Codes { first_row, entries } = self.at(age);
        if self.is_large() && !entries.is_empty() {
            for rows in rows {
                rows.iter().for_each(|row| prefetch_element(entries, row.index().wrapping_sub(first_row as usize)));
            }
        }
    }

    /// Fetches the bits of a code that is not inline.
    #[inline(always)]
    pub(crate) fn prefetch_body(&self, code: Code) {
        if let (Buffer::Cache(share), offset) = code.location() {
            prefetch_element(self.buffer(share).padded_bytes(), offset);
        }
    }

    /// Empties the cache, and parts the `changed` rows among up to `threads` shares to be filled. The last tick's
    /// demand picks the ages, and the bits are the same either way.
    pub(crate) fn refill<'a, 'e>(
        &'a mut self,
        changed: &[Row],
        encoders: impl Iterator<Item = &'e mut Encoder>,
        threads: usize,
    ) -> impl ExactSizeIterator<Item = Share<'a>> {
        self.clear_tables();
        self.cover(changed);
        changed.clone_into(&mut self.rows);
        self.choose_ages(encoders);
        let updates = changed.len() * self.ages.len();
        let shares = updates.div_ceil(MIN_UPDATES_IN_SHARE).min(threads).min(MAX_SHARES);
        self.buffers.resize_with(shares, ShareBuffer::default);
        let Self { tables, ages, window, rows, buffers, .. } = self;
        let (tables, ages, first_row) = (&*tables, &ages[..], window.start);
        let parts = rows.chunks(rows.len().div_ceil(shares.max(1)).max(1));
        parts.zip(buffers).enumerate().map(move |(index, (rows, ShareBuffer(buffer)))| {
            buffer.clear_and_trim();
            Share { rows, ages, first_row, tables, index: index as u8, buffer }
        })
    }

    fn choose_ages<'e>(&mut self, encoders: impl Iterator<Item = &'e mut Encoder>) {
        let mut demand: [(usize, Age); AGES] = std::array::from_fn(|age| (0, Age::from_index(age)));
        for encoder in encoders {
            demand.iter_mut().zip(encoder.take_demand()).for_each(|(total, count)| total.0 += count as usize);
        }
        demand[Age::WHOLE.index()].0 = 0;
        demand.sort_unstable_by(|a, b| b.cmp(a));
        let wanted = demand.iter().take_while(|(count, _)| (1..=count * WORTHWHILE).contains(&self.rows.len()));
        self.ages.extend(wanted.take(MIN_TABLES.max(MAX_ENTRIES / self.window.len().max(1))).map(|(_, age)| age));
        self.ages.sort_unstable_by(|a, b| b.cmp(a));
        for age in &self.ages {
            let zeros = || self.window.clone().map(|_| AtomicU64::new(0)).collect();
            self.tables[age.index()] = self.spare.pop().unwrap_or_else(zeros);
        }
        self.ticks_with_spares = if self.spare.is_empty() { 0 } else { self.ticks_with_spares + 1 };
        if self.ticks_with_spares == SPARE_PATIENCE {
            self.spare.truncate(self.spare.len() / 2);
            self.ticks_with_spares = 0;
        }
    }

    fn clear_tables(&mut self) {
        for age in self.ages.drain(..) {
            let mut table = std::mem::take(&mut self.tables[age.index()]);
            if self.rows.len() * 2 > table.len() {
                table.fill_with(AtomicU64::default);
            } else {
                self.rows.iter().for_each(|&row| *table[(row.get() - self.window.start) as usize].get_mut() = 0);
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
