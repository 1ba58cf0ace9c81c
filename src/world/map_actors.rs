//! The map that clients load themselves, and the row that each of its actors was given.

use super::Flags;
use super::registry::Registry;
use crate::ids::{ActorId, Row};
use crate::map::Map;

#[derive(Default)]
pub(super) struct MapActors {
    map: Option<Map>,
    /// By entry. A row stays here after it is freed and reused.
    rows: Vec<Row>,
}

impl MapActors {
    pub(super) fn new(map: Map, rows: Vec<Row>) -> Self {
        Self { map: Some(map), rows }
    }

    pub(super) fn map(&self) -> Option<&Map> {
        self.map.as_ref()
    }

    /// The row of one of the map's actors, unless it was freed.
    pub(super) fn row_of(&self, id: ActorId, registry: &Registry) -> Option<Row> {
        let row = self.rows[self.map()?.find(id)?];
        (registry.is(row, Flags::FROM_MAP) && registry.id_of(row) == id).then_some(row)
    }

    #[cfg(feature = "internals")]
    pub(super) fn validate(&self, registry: &Registry) {
        for row in registry.rows_with(Flags::ALIVE, 0) {
            let is_listed = self.row_of(registry.id_of(row), registry) == Some(row);
            assert_eq!(registry.is(row, Flags::FROM_MAP), is_listed, "whether row {row:?} is the map's");
            let has_ghost = registry.same_id(row).any(|other| registry.is(other, Flags::GHOST));
            assert_eq!(has_ghost, is_listed && !registry.is(row, Flags::ON_MAP), "whether row {row:?} has a ghost");
        }
    }
}
