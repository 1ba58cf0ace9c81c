//! The actors' property values, in a table for each class, and when they changed.

use std::sync::Arc;

use super::NONE;
use super::history::{History, Past};
use super::record::Record;
use super::registry::Registry;
use crate::bits::ones;
use crate::codec::age::MAX_AGE;
use crate::codec::layout::Layout;
use crate::growth::reserve_for;
use crate::ids::{ClassId, Row};
use crate::prefetch::prefetch_element;
use crate::schema::Schema;
use crate::schema::class::{Class, Storage};
use crate::schema::collection::Collection;
use crate::schema::kind::Kind;
use crate::schema::state::{StateView, Stored};

/// Where an actor's values are in its class's table. One that never changed costs its values alone. One that did has
/// stamps, and one that did lately has a past.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct ValuesKey {
    index: u32,
    stamps: u32,
    past: Past,
}

impl ValuesKey {
    pub(super) const NONE: Self = Self { index: NONE, stamps: NONE, past: Past::NONE };

    #[inline(always)]
    pub(super) fn is_hot(&self) -> bool {
        self.past.hot().is_some()
    }
}

pub(super) struct Tables {
    classes: Vec<Arc<Class>>,
    tables: Vec<Table>,
}

pub(super) struct Table {
    layout: Layout,
    word_count: usize,
    heap_count: usize,
    field_count: usize,
    rows: Vec<Row>,
    words: Vec<u32>,
    heap: Vec<Stored>,
    /// Runs of the tick at which an actor last warmed up, then the tick of each field's last change.
    stamps: Vec<u64>,
    free_stamps: Vec<u32>,
    history: History,
}

/// A few words, for which a call to `memcpy` would cost more than the copy.
#[inline(always)]
fn copy_words(to: &mut [u32], from: &[u32]) {
    match (to, from) {
        ([a], [from]) => *a = *from,
        (to @ [_, _, _], [a, b, c]) => to.copy_from_slice(&[*a, *b, *c]),
        (to, from) if (4..=8).contains(&from.len()) => {
            let back = from.len() - 4;
            to[..4].copy_from_slice(&from[..4]);
            to[back..][..4].copy_from_slice(&from[back..][..4]);
        }
        (to, from) if (8..=16).contains(&from.len()) => {
            let back = from.len() - 8;
            to[..8].copy_from_slice(&from[..8]);
            to[back..][..8].copy_from_slice(&from[back..][..8]);
        }
        (to, from) => to.copy_from_slice(from),
    }
}

impl Tables {
    pub(super) fn new(schema: &Schema) -> Self {
        Self { classes: schema.class_table().to_vec(), tables: schema.classes().map(Table::new).collect() }
    }

    #[inline]
    pub(super) fn class(&self, class: ClassId) -> &Arc<Class> {
        &self.classes[class.index()]
    }

    #[inline]
    pub(super) fn of(&self, class: ClassId) -> &Table {
        &self.tables[class.index()]
    }

    #[inline]
    pub(super) fn of_mut(&mut self, class: ClassId) -> &mut Table {
        &mut self.tables[class.index()]
    }

    #[inline]
    pub(super) fn state(&self, &Record { class, values, .. }: &Record, absent: u64) -> StateView<'_> {
        let table = self.of(class);
        StateView { class: self.class(class), words: table.words_of(values), heap: table.heap_of(values), absent }
    }

    /// Writes one field in `tick`, and returns whether that changed it.
    #[inline(always)]
    pub(super) fn store(&mut self, registry: &mut Registry, row: Row, field: usize, new: &[u32], tick: u64) -> bool {
        let Record { class, values: key, .. } = registry[row];
        match &self.classes[class.index()].fields[field].storage {
            Storage::Inline(words) if key.is_hot() => {
                self.tables[class.index()].store_hot(key, field, words.start, new, tick)
            }
            _ => self.store_any(registry, row, field, new, tick),
        }
    }

    #[inline(never)]
    fn store_any(&mut self, registry: &mut Registry, row: Row, field: usize, new: &[u32], tick: u64) -> bool {
        let class = registry[row].class.index();
        let (declared, table) = (&self.classes[class].fields[field], &mut self.tables[class]);
        let key = registry.values_key_mut(row);
        let changed = match &declared.storage {
            Storage::Inline(range) => table.words_of(*key)[range.clone()].iter().zip(new).any(|(old, new)| old != new),
            Storage::Heap(value) => !table.heap_of(*key)[*value].holds(&declared.kind, new),
        };
        if changed {
            if !key.is_hot() {
                table.keep_past(key, tick);
            }
            let index = key.index as usize;
            match &declared.storage {
                Storage::Inline(range) => copy_words(&mut table.words[index * table.word_count..][range.clone()], new),
                Storage::Heap(value) => table.heap[index * table.heap_count + value].assign(&declared.kind, new, tick),
            }
            table.stamps[key.stamps as usize + 1 + field] = tick;
        }
        changed
    }

    /// Stamps a list or a map as written in `tick`, and lends it to be edited.
    pub(super) fn collection_to_write(
        &mut self,
        registry: &mut Registry,
        row: Row,
        field: usize,
        tick: u64,
    ) -> (&Kind, &mut Collection) {
        let class = registry[row].class.index();
        let (declared, table) = (&self.classes[class].fields[field], &mut self.tables[class]);
        let key = registry.values_key_mut(row);
        if !key.is_hot() {
            table.keep_past(key, tick);
        }
        table.stamps[key.stamps as usize + 1 + field] = tick;
        if let Storage::Heap(value) = declared.storage
            && let Stored::Collection(collection) = &mut table.heap[key.index as usize * table.heap_count + value]
        {
            return (&declared.kind, Arc::make_mut(collection));
        }
        unreachable!("only a list or a map has elements")
    }

    /// Of all the actors' values that lie inline.
    /// How many words lie inline, and how many values on the heap.
    pub(super) fn value_counts(&self) -> [usize; 2] {
        self.tables.iter().fold([0; 2], |[words, heap], table| [words + table.words.len(), heap + table.heap.len()])
    }

    pub(super) fn begin_frame(&mut self, tick: u64) {
        self.tables.iter_mut().for_each(|table| table.history.begin_frame(tick));
    }

    /// Looks at this tick's share of the hot actors, and lets go of those whose history no baseline can ask for.
    pub(super) fn cool(&mut self, registry: &mut Registry, tick: u64) {
        for table in &mut self.tables {
            for hot in table.history.share_of(tick) {
                if let Some(row) = table.history.hot_row(hot)
                    && table.changed_since(registry[row].values, tick.saturating_sub(MAX_AGE)) == 0
                {
                    table.history.forget(std::mem::replace(&mut registry.values_key_mut(row).past, Past::NONE));
                }
            }
            table.history.compact(|row, past| registry.values_key_mut(row).past = past);
        }
    }

    /// `tick` is the next one to be served.
    #[cfg(feature = "internals")]
    pub(super) fn validate(&self, registry: &Registry, tick: u64) {
        for (class, table) in self.tables.iter().enumerate() {
            let keys = || table.rows.iter().map(|&row| registry[row].values);
            assert_eq!(table.words.len(), table.rows.len() * table.word_count, "the words of table {class}");
            assert_eq!(table.heap.len(), table.rows.len() * table.heap_count, "the heap values of table {class}");
            let runs = keys().filter(|key| key.stamps != NONE).count() + table.free_stamps.len();
            assert_eq!(table.stamps.len(), runs * (1 + table.field_count), "the stamps of table {class}");
            assert_eq!(keys().filter(ValuesKey::is_hot).count(), table.history.hot_count(), "table {class}'s hot rows");
            for (index, (&row, key)) in table.rows.iter().zip(keys()).enumerate() {
                assert_eq!((registry[row].class.index(), key.index as usize), (class, index), "row {row:?}'s key");
                assert!(key.past.hot().is_none_or(|hot| table.history.hot_row(hot) == Some(row)), "row {row:?}'s past");
                if key.past != Past::NONE && table.changed_since(key, tick - 1) == 0 {
                    assert_eq!(table.words_at(key, tick - 1), table.words_of(key), "row {row:?}'s latest history");
                }
            }
        }
    }
}

impl Table {
    fn new(class: &Class) -> Self {
        let (word_count, heap_count) = (class.defaults.words.len(), class.defaults.heap.len());
        let (field_count, history) = (class.fields.len(), History::new(word_count));
        let (rows, words, heap, stamps, free_stamps) = Default::default();
        Self {
            layout: Layout::new(class),
            word_count,
            heap_count,
            field_count,
            rows,
            words,
            heap,
            stamps,
            free_stamps,
            history,
        }
    }

    #[inline]
    pub(super) fn layout(&self) -> &Layout {
        &self.layout
    }

    pub(super) fn rows(&self) -> &[Row] {
        &self.rows
    }

    pub(super) fn push(&mut self, row: Row, state: StateView) -> ValuesKey {
        self.rows.push(row);
        reserve_for(&mut self.words, self.rows.len() * self.word_count);
        self.words.extend_from_slice(state.words);
        self.heap.extend_from_slice(state.heap);
        ValuesKey { index: self.rows.len() as u32 - 1, ..ValuesKey::NONE }
    }

    /// The table's last actor fills the gap.
    pub(super) fn remove(&mut self, key: ValuesKey, registry: &mut Registry) {
        let (index, last) = (key.index as usize, self.rows.len() - 1);
        self.rows.swap_remove(index);
        self.words.copy_within(last * self.word_count.., index * self.word_count);
        self.words.truncate(last * self.word_count);
        for value in (0..self.heap_count).rev() {
            self.heap.swap_remove(index * self.heap_count + value);
        }
        if let Some(&moved) = self.rows.get(index) {
            registry.values_key_mut(moved).index = key.index;
        }
        if key.stamps != NONE {
            self.stamps[key.stamps as usize..][..1 + self.field_count].fill(0);
            self.free_stamps.push(key.stamps);
        }
        self.history.forget(key.past);
    }

    #[inline]
    fn words_of(&self, key: ValuesKey) -> &[u32] {
        &self.words[key.index as usize * self.word_count..][..self.word_count]
    }

    #[inline]
    fn heap_of(&self, key: ValuesKey) -> &[Stored] {
        &self.heap[key.index as usize * self.heap_count..][..self.heap_count]
    }

    #[inline]
    pub(super) fn prefetch(&self, key: ValuesKey) {
        prefetch_element(&self.words, key.index as usize * self.word_count);
    }

    /// [`Tables::store`] for a hot actor and an inline field, whose words start at `first`.
    #[inline(always)]
    pub(super) fn store_hot(&mut self, key: ValuesKey, field: usize, first: usize, new: &[u32], tick: u64) -> bool {
        let old = &mut self.words[key.index as usize * self.word_count + first..][..new.len()];
        let difference = match (&*old, new) {
            ([old], [new]) => old ^ new,
            ([a, b, c], [x, y, z]) => a ^ x | b ^ y | c ^ z,
            _ => old.iter().zip(new).fold(0, |difference, (old, new)| difference | (old ^ new)),
        };
        let changed = difference != 0;
        if changed {
            copy_words(old, new);
            self.stamps[key.stamps as usize + 1 + field] = tick;
        }
        changed
    }

    /// The fields that changed after `tick`.
    #[inline]
    pub(super) fn changed_since(&self, key: ValuesKey, tick: u64) -> u64 {
        if key.stamps == NONE {
            return 0;
        }
        let ticks = &self.stamps[key.stamps as usize + 1..][..self.field_count];
        ticks.iter().rev().fold(0, |mask, &changed| mask << 1 | u64::from(changed > tick))
    }

    /// Whether any of these fields changed after `tick`.
    #[inline]
    pub(super) fn any_changed_since(&self, key: ValuesKey, fields: u64, tick: u64) -> bool {
        key.stamps != NONE && ones(fields).any(|field| self.stamps[key.stamps as usize + 1 + field] > tick)
    }

    /// Keeps the past of an actor that is not hot, before a write to it in `tick`.
    #[cold]
    fn keep_past(&mut self, key: &mut ValuesKey, tick: u64) {
        if key.stamps == NONE {
            key.stamps = self.free_stamps.pop().unwrap_or_else(|| {
                let start = self.stamps.len();
                reserve_for(&mut self.stamps, start + 1 + self.field_count);
                self.stamps.resize(start + 1 + self.field_count, 0);
                start as u32
            });
        }
        let words = &self.words[key.index as usize * self.word_count..][..self.word_count];
        let warmed = &mut self.stamps[key.stamps as usize];
        if key.past == Past::NONE || tick - *warmed >= MAX_AGE {
            key.past = self.history.warm(words, tick);
            *warmed = tick;
        } else if *warmed != tick {
            key.past = self.history.heat(self.rows[key.index as usize], key.past, words, *warmed, tick);
        }
    }

    /// Copies the leading rows that are of this table's class into the tick's frame. Returns how many there are.
    #[inline]
    pub(super) fn record_run(&mut self, records: &[Record], written: &[Row], tick: u64) -> usize {
        let (count, class) = (self.word_count, records[written[0].index()].class);
        let (frame, words) = (self.history.frame_mut(tick), self.words.as_slice());
        let mut len = 0;
        for record in written.iter().map(|row| &records[row.index()]).take_while(|record| record.class == class) {
            if let Some(hot) = record.values.past.hot() {
                copy_words(&mut frame[hot * count..][..count], &words[record.values.index as usize * count..][..count]);
            }
            len += 1;
        }
        len
    }

    /// An actor's words at a tick that is at most [`MAX_AGE`] old.
    #[inline]
    pub(super) fn words_at(&self, key: ValuesKey, tick: u64) -> &[u32] {
        if key.past == Past::NONE {
            return self.words_of(key);
        }
        self.history.words_at(key.past, self.stamps[key.stamps as usize], tick).unwrap_or_else(|| self.words_of(key))
    }

    /// Whether the history's frames hold an actor from this tick on.
    #[inline(always)]
    pub(super) fn is_in_frames(&self, key: ValuesKey, tick: u64) -> bool {
        key.is_hot() && self.stamps[key.stamps as usize] <= tick + 1
    }

    #[inline]
    pub(super) fn prefetch_changes(&self, key: ValuesKey, baseline: u64) {
        if let Some(hot) = key.past.hot() {
            for (words, first) in [(&self.words[..], key.index as usize), (self.history.frame(baseline), hot)] {
                prefetch_element(words, first * self.word_count);
                prefetch_element(words, (first + 1) * self.word_count);
            }
            prefetch_element(&self.stamps, key.stamps as usize);
            prefetch_element(&self.stamps, key.stamps as usize + self.field_count);
        }
    }
}

/// One class's history, for reading many of its actors at once.
pub(crate) struct Frames<'a> {
    pub(super) table: &'a Table,
    pub(super) records: &'a [Record],
}

impl<'a> Frames<'a> {
    #[inline(always)]
    pub(crate) fn at(&self, tick: u64) -> &'a [u32] {
        self.table.history.frame(tick)
    }

    /// Where a hot actor's words start in each frame, and the tick of each of its fields' last change.
    #[inline(always)]
    pub(crate) fn locate(&self, row: Row) -> (u32, &'a [u64]) {
        let (table, key) = (self.table, self.records[row.index()].values);
        let offset = key.past.hot().unwrap_or(0) * table.word_count;
        (offset as u32, &table.stamps[key.stamps as usize + 1..][..table.field_count])
    }
}
