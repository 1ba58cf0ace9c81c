//! Which actors there are: their rows, handles, ids and flags.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::links::ExtraKey;
use super::record::{Flags, Record};
use super::tables::ValuesKey;
use crate::error::{Error, Result};
use crate::ids::{Actor, ActorId, ClassId, Row};
use crate::prefetch::prefetch_element;

/// The counter of automatic ids steps past a chosen id below this. A higher one is a hash, or from a range of its own.
const MAX_COUNTED_ID: u64 = 1 << 40;

#[derive(Default)]
pub(super) struct Registry {
    records: Vec<Record>,
    ids: Vec<ActorId>,
    /// Only as long as the last row that has any.
    user_data: Vec<u64>,
    free_rows: Vec<Row>,
    living: usize,
    /// The flag of the rows whose handles work now: `ALIVE`, or `PRESENT` while nodes read the world.
    readable: Flags,
    /// The newest row of each id that is not the map's. Rows alone take under a third of the memory of a map.
    by_id: HashTable<Row>,
    next_id: u64,
    /// For each row that took the id of one that was not yet freed, its number among all such rows.
    incarnations: FxHashMap<Row, u64>,
    last_incarnation: u64,
    /// The rows that share an id, or once did, oldest first.
    shared_ids: FxHashMap<ActorId, SmallVec<[Row; 2]>>,
}

impl std::ops::Index<Row> for Registry {
    type Output = Record;

    #[inline]
    fn index(&self, row: Row) -> &Record {
        &self.records[row.index()]
    }
}

impl Registry {
    pub(super) fn new(first_id: u64) -> Self {
        Self { next_id: first_id, readable: Flags::ALIVE, ..Self::default() }
    }

    #[inline]
    pub(super) fn records(&self) -> &[Record] {
        &self.records
    }

    /// How many rows there are before the columns must grow, for a column that is kept elsewhere.
    pub(super) fn row_capacity(&self) -> usize {
        self.records.capacity()
    }

    pub(super) fn living(&self) -> usize {
        self.living
    }

    /// The rows from `first` on that have any of these flags.
    pub(super) fn rows_with(&self, any_of: Flags, first: usize) -> impl Iterator<Item = Row> {
        (first..self.records.len()).map(|index| Row::new(index as u32)).filter(move |&row| self.is(row, any_of))
    }

    #[inline]
    pub(super) fn is(&self, row: Row, any_of: Flags) -> bool {
        self[row].flags.intersects(any_of)
    }

    #[inline]
    pub(super) fn is_dead(&self, row: Row) -> bool {
        !self.is(row, Flags::ALIVE | Flags::GHOST)
    }

    #[inline]
    pub(super) fn handle(&self, row: Row) -> Actor {
        Actor { row, generation: self[row].generation }
    }

    #[inline]
    pub(super) fn row_with(&self, actor: Actor, any_of: Flags) -> Option<Row> {
        let record = self.records.get(actor.row.index())?;
        (record.generation == actor.generation && record.flags.intersects(any_of)).then_some(actor.row)
    }

    #[inline]
    pub(super) fn readable_row(&self, actor: Actor) -> Option<Row> {
        self.row_with(actor, self.readable)
    }

    #[inline]
    pub(super) fn living_row(&self, actor: Actor) -> Result<Row> {
        // `ok_or` would build and drop an error for every write.
        let Some(row) = self.readable_row(actor) else { return Err(Error::StaleActor(actor)) };
        Ok(row)
    }

    #[inline]
    pub(super) fn id_of(&self, row: Row) -> ActorId {
        self.ids[row.index()]
    }

    #[inline]
    pub(super) fn prefetch_id(&self, row: Row) {
        prefetch_element(&self.ids, row.index());
    }

    /// The newest row with this id, living or dead, unless the id is one of the map's.
    pub(super) fn newest_with(&self, id: ActorId) -> Option<Row> {
        self.by_id.find(FxBuildHasher.hash_one(id), |&row| self.id_of(row) == id).copied()
    }

    /// What tells an actor from its predecessors, or zero if no client can still hold one of those.
    pub(super) fn incarnation(&self, row: Row) -> u64 {
        if self.is(row, Flags::REPLACES) { self.incarnations[&row] } else { 0 }
    }

    /// The other rows with this one's id, oldest first.
    pub(super) fn same_id(&self, row: Row) -> impl Iterator<Item = Row> {
        let rows = if self.is(row, Flags::SHARES_ID) { &self.shared_ids[&self.id_of(row)][..] } else { &[] };
        rows.iter().copied().filter(move |&other| other != row)
    }

    pub(super) fn user_data(&self, row: Row) -> u64 {
        self.user_data.get(row.index()).copied().unwrap_or(0)
    }

    pub(super) fn set_user_data(&mut self, row: Row, data: u64) {
        self.user_data.resize(self.user_data.len().max(row.index() + 1), 0);
        self.user_data[row.index()] = data;
    }

    pub(super) fn set_readable(&mut self, flag: Flags) {
        self.readable = flag;
    }

    #[inline]
    pub(super) fn set(&mut self, row: Row, flags: Flags, on: bool) {
        self.records[row.index()].flags.set(flags, on);
    }

    #[inline]
    pub(super) fn values_key_mut(&mut self, row: Row) -> &mut ValuesKey {
        &mut self.records[row.index()].values
    }

    pub(super) fn extra_key_mut(&mut self, row: Row) -> &mut ExtraKey {
        &mut self.records[row.index()].extra
    }

    /// Makes room for exactly this many more actors, and returns how many new rows that takes.
    pub(super) fn reserve(&mut self, actors: usize) -> usize {
        let more = actors.saturating_sub(self.free_rows.len());
        self.records.reserve_exact(more);
        self.ids.reserve_exact(more);
        more
    }

    pub(super) fn add(&mut self, id: ActorId, class: ClassId, flags: Flags) -> Row {
        let row = self.free_rows.pop().unwrap_or_else(|| {
            self.records.push(Record::vacant(0, class));
            self.ids.push(id);
            Row::new(self.ids.len() as u32 - 1)
        });
        self.records[row.index()] = Record { class, flags, ..self[row] };
        self.ids[row.index()] = id;
        self.living += usize::from(flags.contains(Flags::ALIVE));
        row
    }

    /// The ids that a spawn may try, in order.
    pub(super) fn automatic_ids(&self) -> impl Iterator<Item = ActorId> {
        (self.next_id..).map(ActorId)
    }

    pub(super) fn next_id(&self) -> u64 {
        self.next_id
    }

    pub(super) fn skip_ids_below(&mut self, id: u64) {
        self.next_id = self.next_id.max(id);
    }

    pub(super) fn count_past(&mut self, id: ActorId) {
        if id.0 == self.next_id || id.0 < MAX_COUNTED_ID {
            self.next_id = self.next_id.max(id.0 + 1);
        }
    }

    /// Makes a new actor the one that its id finds, in place of any predecessor.
    pub(super) fn claim_id(&mut self, row: Row) {
        self.count_past(self.id_of(row));
        if let Some(predecessor) = self.index_by_id(row) {
            self.share_id(predecessor, row);
            self.set(row, Flags::REPLACES, true);
            self.last_incarnation += 1;
            self.incarnations.insert(row, self.last_incarnation);
        }
    }

    /// Lets its id find a dead actor that a client may still hold, once the successor is freed.
    pub(super) fn reclaim_id(&mut self, row: Row) {
        let shares_id = self.is(row, Flags::SHARES_ID) && !self.is(row, Flags::FROM_MAP);
        if shares_id && self.newest_with(self.id_of(row)).is_none() {
            self.index_by_id(row);
        }
    }

    /// Returns the row that the id found before.
    fn index_by_id(&mut self, row: Row) -> Option<Row> {
        let id_of = |row: &Row| self.ids[row.index()];
        let hash = |row: &Row| FxBuildHasher.hash_one(id_of(row));
        let entry = self.by_id.entry(hash(&row), |other| id_of(other) == id_of(&row), hash);
        let former = std::mem::replace(entry.or_insert(row).get_mut(), row);
        (former != row).then_some(former)
    }

    pub(super) fn share_id(&mut self, older: Row, newer: Row) {
        for row in [older, newer] {
            if !self.is(row, Flags::SHARES_ID) {
                self.set(row, Flags::SHARES_ID, true);
                self.shared_ids.entry(self.id_of(row)).or_default().push(row);
            }
        }
    }

    /// After a reset clients hold nothing, so no new actor has a predecessor.
    pub(super) fn forget_ids(&mut self) {
        self.by_id.clear();
    }

    pub(super) fn kill(&mut self, row: Row) {
        self.living -= usize::from(self.is(row, Flags::ALIVE));
        self.set(row, Flags::ALIVE | Flags::GHOST, false);
    }

    /// Returns the record, for the other parts to free what its keys name.
    pub(super) fn free(&mut self, row: Row) -> Record {
        let (record, id) = (self[row], self.id_of(row));
        if let Ok(entry) = self.by_id.find_entry(FxBuildHasher.hash_one(id), |&other| other == row) {
            entry.remove();
        }
        if self.is(row, Flags::REPLACES) {
            self.incarnations.remove(&row);
        }
        if self.is(row, Flags::SHARES_ID)
            && let Some(rows) = self.shared_ids.get_mut(&id)
        {
            rows.retain(|other| *other != row);
            if rows.is_empty() {
                self.shared_ids.remove(&id);
            }
        }
        if let Some(data) = self.user_data.get_mut(row.index()) {
            *data = 0;
        }
        self.records[row.index()] = Record::vacant(record.generation.wrapping_add(1), record.class);
        // A row whose generations ran out is retired, so that no stale handle ever works again.
        if record.generation != u32::MAX {
            self.free_rows.push(row);
        }
        record
    }

    #[cfg(feature = "internals")]
    pub(super) fn validate(&self) {
        let count = |flag| self.rows_with(flag, 0).count();
        assert_eq!(self.living, count(Flags::ALIVE), "the count of living actors");
        for row in self.rows_with(Flags::ALIVE | Flags::GHOST | Flags::IN_DRIVER, 0) {
            assert!(self.is(row, Flags::PRESENT), "row {row:?} is in use but not present");
            let is_spawned = self.is(row, Flags::ALIVE) && !self.is(row, Flags::FROM_MAP);
            assert!(!is_spawned || self.newest_with(self.id_of(row)) == Some(row), "row {row:?} is not found by id");
        }
        for &row in &self.free_rows {
            assert!(self[row].values == ValuesKey::NONE && self[row].flags.is_empty(), "free row {row:?} is in use");
        }
        assert_eq!(self.incarnations.len(), count(Flags::REPLACES), "the count of incarnations");
        assert_eq!(self.shared_ids.values().flatten().count(), count(Flags::SHARES_ID), "the rows that share an id");
        for (&id, rows) in &self.shared_ids {
            assert!(rows.iter().all(|&row| self.id_of(row) == id), "a row is listed under the wrong id, {id}");
        }
    }
}
