//! The sleeping actors that a client keeps out of range, oldest first.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use crate::ids::Row;

#[derive(Clone, Copy)]
pub(crate) struct KeptActor {
    pub(crate) left_at: u64,
    /// Whether the client had the actor's state of the tick before.
    pub(crate) is_exact: bool,
}

#[derive(Default)]
pub(super) struct Kept {
    actors: FxHashMap<Row, KeptActor>,
    /// With when each left. An entry that `actors` does not agree with is stale.
    order: VecDeque<(Row, u64)>,
}

fn is_current(actors: &FxHashMap<Row, KeptActor>, (row, left_at): (Row, u64)) -> bool {
    actors.get(&row).is_some_and(|kept| kept.left_at == left_at)
}

impl Kept {
    pub(super) fn insert(&mut self, row: Row, kept: KeptActor) {
        self.actors.insert(row, kept);
        self.order.push_back((row, kept.left_at));
        if self.order.len() > 2 * self.actors.len() + 16 {
            self.order.retain(|&entry| is_current(&self.actors, entry));
        }
    }

    pub(super) fn remove(&mut self, row: Row) -> Option<KeptActor> {
        self.actors.remove(&row)
    }

    /// The oldest, if there are more than `limit`. The caller must remove it.
    pub(super) fn oldest_past(&mut self, limit: usize) -> Option<Row> {
        while self.actors.len() > limit {
            let entry = self.order.pop_front()?;
            if is_current(&self.actors, entry) {
                return Some(entry.0);
            }
        }
        None
    }

    #[cfg(feature = "internals")]
    pub(super) fn contains(&self, row: Row) -> bool {
        self.actors.contains_key(&row)
    }
}
