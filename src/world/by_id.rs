//! Finds a row by its actor's id.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use crate::ids::{ActorId, Row};

/// It holds rows alone, and reads their ids from the world's column: under a third of the memory of a map.
#[derive(Default)]
pub(super) struct ById(HashTable<Row>);

fn hash(id: ActorId) -> u64 {
    FxBuildHasher.hash_one(id)
}

impl ById {
    pub(super) fn get(&self, id: ActorId, ids: &[ActorId]) -> Option<Row> {
        self.0.find(hash(id), |&row| ids[row.index()] == id).copied()
    }

    /// Returns the row that answered for its id before.
    pub(super) fn insert(&mut self, row: Row, ids: &[ActorId]) -> Option<Row> {
        let id = ids[row.index()];
        let entry = self.0.entry(hash(id), |&other| ids[other.index()] == id, |&other| hash(ids[other.index()]));
        let former = std::mem::replace(entry.or_insert(row).get_mut(), row);
        (former != row).then_some(former)
    }

    /// Does nothing if another row answers for its id.
    pub(super) fn remove(&mut self, row: Row, ids: &[ActorId]) {
        if let Ok(entry) = self.0.find_entry(hash(ids[row.index()]), |&other| other == row) {
            entry.remove();
        }
    }

    pub(super) fn clear(&mut self) {
        self.0.clear();
    }
}
