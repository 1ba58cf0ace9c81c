//! The updates of this tick's changed actors, encoded ahead for the ages that many connections are at.
//!
//! Encoding on demand walks the tables in the order of the cells, and misses the cache at every step. Encoding ahead
//! walks them in the order that the game wrote them, which is several times faster when most updates will be wanted.

use std::hint::select_unpredictable;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use super::age::{AGES, Age};
use super::code::{Buffer, Code, MAX_BUFFER_BYTES, MAX_SHARES};
use super::columns::Columns;
use crate::bits::{BitWriter, MAX_STEP, Staged};
use crate::ids::Row;
use crate::prefetch::prefetch_element;

/// An age is encoded ahead if it was wanted at least once for this many changed actors.
const WORTHWHILE: usize = 3;
/// Past this many entries in all, 32 MB, only the few ages that are most wanted are encoded ahead.
const MAX_ENTRIES: usize = 4 << 20;
const MIN_TABLES: usize = 4;
/// A table is freed once one has lain unused for this many ticks.
const SPARE_PATIENCE: u32 = 32;
/// How many ticks' changes show that the window is too wide.
const WINDOW_PATIENCE: u32 = 256;
/// With fewer changed actors than this, their updates stay in the nearest cache.
const MIN_ROWS_TO_PREFETCH: usize = 4096;
/// Fewer updates than this take less time than waking a thread.
const MIN_UPDATES_IN_SHARE: usize = 4096;

/// How many updates were sent at each age.
pub(crate) type Demand = [usize; AGES];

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
    /// Holds those that changed in the last few ticks.
    recent: Range<u32>,
    recent_ticks: u32,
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
    fn is_full(&self) -> bool {
        self.buffer.len() > MAX_BUFFER_BYTES * 8
    }

    #[inline(always)]
    pub(crate) fn insert(&mut self, row: Row, age: Age, write: impl FnOnce(&mut Staged)) {
        if !self.is_full() {
            let code = Code::make(Buffer::Cache(self.index), self.buffer, write);
            self.tables[age.index()][(row.get() - self.first_row) as usize].store(code.word(), Ordering::Relaxed);
        }
    }

    /// Takes the updates that were last encoded in the columns, and returns the lanes that were given up there.
    #[inline(always)]
    pub(crate) fn insert_columns(&mut self, rows: &[Row], age: Age, columns: &Columns) -> u64 {
        if self.is_full() {
            return 0;
        }
        let (table, buffer, first_row) = (&self.tables[age.index()][..], Buffer::Cache(self.index), self.first_row);
        let (start, word_count, mut given_up) = (self.buffer.bytes().len(), columns.used_words(), 0);
        self.buffer.fill(
            (rows.len() * word_count + 2) * 8,
            #[inline(always)]
            |bytes| {
                let mut filled = 0;
                for (lane, row) in rows.iter().enumerate() {
                    let Some((len, word)) = columns.body(lane) else {
                        given_up |= 1 << lane;
                        continue;
                    };
                    // Even a short one is stored, and then overwritten, since its length cannot be predicted.
                    if word_count > 1 || len > MAX_STEP {
                        let places = bytes[filled..][..word_count * 8].as_chunks_mut().0.iter_mut().enumerate();
                        places.for_each(|(index, place)| *place = word(index).to_le_bytes());
                    }
                    let long = (Code::of_body(buffer, start + filled, len as usize), len.div_ceil(8) as usize);
                    let (code, kept) = select_unpredictable(len <= MAX_STEP, (Code::of_bits(word(0), len), 0), long);
                    table[(row.get() - first_row) as usize].store(code.word(), Ordering::Relaxed);
                    filled += kept;
                }
                filled
            },
        );
        given_up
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

    /// The body of an inline code, or of one in the cache with at most twice as many bits, as two writes. Which of the
    /// two it is cannot be predicted, and takes no branch.
    #[inline(always)]
    pub(crate) fn halves(&self, code: Code) -> Option<[(u64, u32); 2]> {
        let (is_inline, len) = (code.inline().is_some(), code.len() as u32);
        let stored = select_unpredictable(is_inline, Code::of_body(Buffer::Cache(0), 0, 0), code);
        let (share, offset) = stored.share_and_offset();
        let bytes = self.buffers.get(share)?.0.padded_bytes().get(offset..offset + 15)?;
        let bits =
            |at: usize, len: u32| Some(u64::from_le_bytes(*bytes[at..].first_chunk()?) & ((1 << (len % 64)) - 1));
        let (first_len, second_len) = (len.min(MAX_STEP), len.saturating_sub(MAX_STEP));
        let first = select_unpredictable(is_inline, code.word() >> 8, bits(0, first_len)?);
        let second = bits(7, second_len)?;
        (1..=2 * MAX_STEP).contains(&len).then_some([(first, first_len), (second, second_len)])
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
    pub(crate) fn refill<'a>(
        &'a mut self,
        changed: &[Row],
        demand: Demand,
        threads: usize,
    ) -> impl ExactSizeIterator<Item = Share<'a>> + use<'a> {
        self.clear_tables();
        self.cover(changed);
        changed.clone_into(&mut self.rows);
        self.choose_ages(demand);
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

    fn choose_ages(&mut self, demand: Demand) {
        let mut demand: [(usize, Age); AGES] = std::array::from_fn(|age| (demand[age], Age::from_index(age)));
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

    /// Widens the window at once, and narrows it once it has long been far too wide. Either leaves room to spare.
    fn cover(&mut self, rows: &[Row]) {
        let so_far = if self.recent.is_empty() { (u32::MAX, 0) } else { (self.recent.start, self.recent.end) };
        let (low, end) = Row::numbers(rows).iter().fold(so_far, |(low, end), &row| (low.min(row), end.max(row + 1)));
        self.recent = low.min(end)..end;
        self.recent_ticks = (self.recent_ticks + 1) % WINDOW_PATIENCE;
        let is_too_wide = self.recent_ticks == 0 && self.window.len() > 4 * self.recent.len();
        if is_too_wide || !self.recent.is_empty() && (low < self.window.start || end > self.window.end) {
            let Range { start, end } = self.recent;
            self.window = start - (end - start).min(start) / 16..end + (end - start) / 16;
            self.spare.clear();
        }
        if self.recent_ticks == 0 {
            self.recent = 0..0;
        }
    }
}
