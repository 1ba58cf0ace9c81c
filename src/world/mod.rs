//! The server's actors, in tables of columns, and what each connection looks from.

mod batch;
mod by_id;
mod commit;
mod history;
mod lifecycle;
pub(crate) mod links;
pub(crate) mod list;
mod public_changes;
mod read;
mod record;
pub(crate) mod sight;
mod states;
mod table;
mod write;

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use self::by_id::ById;
use self::commit::ChangeSet;
pub(crate) use self::commit::{Filing, RowSet};
use self::links::Extra;
use self::links::Relation;
use self::list::ActorList;
pub(crate) use self::record::{Flags, Pose, Record, Site};
use self::sight::Sight;
use self::table::Table;
use crate::error::{Error, Result};
use crate::ids::{Actor, ActorId, GroupId, Row, SpaceId};
use crate::map::Map;
use crate::prefetch::prefetch_element;
use crate::schema::Schema;
use crate::schema::class::Class;
use crate::spatial::UpAxis;
use crate::spatial::kernel::SimdLevel;
use crate::spatial::patches::Patch;

/// No index.
pub(crate) const NONE: u32 = u32::MAX;

/// The server's actors, to read. [`Server::world`](crate::Server::world) gives it, and nodes get it too.
///
/// A despawned actor reads as an error at once. During a tick it can still be read, until nodes are told to remove it.
pub struct World {
    schema: Schema,
    pub(crate) classes: Vec<Arc<Class>>,
    /// The tick that writes are stamped with: the one being served, or else the next.
    tick: u64,
    pub(crate) up: UpAxis,
    simd: SimdLevel,
    /// Whether any actor was ever outside the default space.
    has_spaces: bool,
    /// The flag of the rows whose handles work now.
    readable: Flags,
    pub(crate) rows: Vec<Record>,
    ids: Vec<ActorId>,
    pub(crate) poses: Vec<Pose>,
    pub(crate) sites: Vec<Site>,
    /// For those that are static, or were ever asleep.
    patches: Vec<Option<Patch>>,
    /// Only as long as the last row that has any.
    user_data: Vec<u64>,
    tables: Vec<Table>,
    extras: Vec<Extra>,
    free_extras: Vec<u32>,
    free_rows: Vec<Row>,
    /// The newest row of each id that is not the map's, until it is freed.
    by_id: ById,
    next_id: u64,
    /// For each row that took the id of one that was not yet freed, its place among all such rows.
    incarnations: FxHashMap<Row, u64>,
    last_incarnation: u64,
    /// The rows that share an id, or once did, oldest first.
    namesakes: FxHashMap<ActorId, SmallVec<[Row; 2]>>,
    living: usize,
    max_actors: usize,
    pub(crate) map: Option<Map>,
    /// The row that each of the map's entries was given.
    map_rows: Vec<Row>,
    pub(crate) groups: FxHashMap<GroupId, ActorList>,
    pub(crate) sights: Vec<Sight>,
    pub(crate) changes: ChangeSet,
    words: Vec<u32>,
    runs: Vec<batch::Run>,
}

impl World {
    pub(crate) fn new(
        schema: Schema,
        tick: u64,
        first_id: u64,
        max_actors: usize,
        up: UpAxis,
        simd: SimdLevel,
    ) -> Self {
        Self {
            classes: schema.class_table().to_vec(),
            tables: schema.classes().map(Table::new).collect(),
            schema,
            tick,
            up,
            simd,
            has_spaces: false,
            readable: Flags::ALIVE,
            rows: Vec::new(),
            ids: Vec::new(),
            poses: Vec::new(),
            sites: Vec::new(),
            patches: Vec::new(),
            user_data: Vec::new(),
            extras: vec![Extra::default()],
            free_extras: Vec::new(),
            free_rows: Vec::new(),
            by_id: ById::default(),
            next_id: first_id,
            incarnations: FxHashMap::default(),
            last_incarnation: 0,
            namesakes: FxHashMap::default(),
            living: 0,
            max_actors,
            map: None,
            map_rows: Vec::new(),
            groups: FxHashMap::default(),
            sights: Vec::new(),
            changes: ChangeSet::default(),
            words: Vec::new(),
            runs: Vec::new(),
        }
    }

    #[inline]
    pub(crate) fn handle(&self, row: Row) -> Actor {
        Actor { row, generation: self.rows[row.index()].generation }
    }

    #[inline]
    pub(crate) fn row_with(&self, actor: Actor, flags: Flags) -> Option<Row> {
        let row = self.rows.get(actor.row.index())?;
        (row.generation == actor.generation && row.is(flags)).then_some(actor.row)
    }

    #[inline]
    pub(crate) fn living_row(&self, actor: Actor) -> Result<Row> {
        match self.row_with(actor, self.readable) {
            Some(row) => Ok(row),
            None => Err(Error::StaleActor(actor)),
        }
    }

    #[inline]
    pub(crate) fn known_row(&self, actor: Actor) -> Option<Row> {
        self.row_with(actor, Flags::PRESENT)
    }

    #[inline]
    pub(crate) fn is(&self, row: Row, any_of: Flags) -> bool {
        self.rows[row.index()].is(any_of)
    }

    #[inline]
    pub(crate) fn is_plain(&self, row: Row) -> bool {
        self.rows[row.index()].is_plain()
    }

    #[inline]
    pub(crate) fn id_of(&self, row: Row) -> ActorId {
        self.ids[row.index()]
    }

    #[inline]
    pub(crate) fn simd(&self) -> SimdLevel {
        self.simd
    }

    #[inline]
    pub(crate) fn has_spaces(&self) -> bool {
        self.has_spaces
    }

    #[inline]
    pub(crate) fn cull_distance_of(&self, row: Row) -> f32 {
        self.sites[row.index()].cull_distance
    }

    #[inline]
    pub(crate) fn patch_of(&self, row: Row) -> Option<Patch> {
        self.patches[row.index()]
    }

    #[inline]
    pub(crate) fn poses(&self) -> &[Pose] {
        &self.poses
    }

    #[inline]
    pub(crate) fn link(&self, row: Row, relation: Relation) -> Option<Row> {
        self.extra(row).link(relation)
    }

    #[inline]
    pub(crate) fn sources(&self, row: Row, relation: Relation) -> &[Row] {
        self.extra(row).sources(relation)
    }

    #[inline]
    pub(crate) fn ancestors(&self, row: Row) -> impl Iterator<Item = Row> {
        std::iter::successors(self.link(row, Relation::Parent), |&row| self.link(row, Relation::Parent))
    }

    #[inline]
    pub(crate) fn changes(&self) -> &ChangeSet {
        &self.changes
    }

    #[inline]
    pub(crate) fn keep_dead_row(&mut self, row: Row) {
        self.changes.needed.insert(row);
    }

    #[inline]
    pub(crate) fn is_dead(&self, row: Row) -> bool {
        !self.rows[row.index()].is(Flags::ALIVE | Flags::GHOST)
    }

    #[inline]
    pub(crate) fn class_of(&self, row: Row) -> &Class {
        &self.classes[self.rows[row.index()].class.index()]
    }

    #[inline]
    pub(crate) fn extra(&self, row: Row) -> &Extra {
        &self.extras[self.rows[row.index()].extra as usize]
    }

    pub(crate) fn extra_mut(&mut self, row: Row) -> &mut Extra {
        let index = &mut self.rows[row.index()].extra;
        if *index == 0 {
            *index = self.free_extras.pop().unwrap_or_else(|| {
                self.extras.push(Extra::default());
                self.extras.len() as u32 - 1
            });
        }
        &mut self.extras[*index as usize]
    }

    pub(crate) fn user_data_of(&self, row: Row) -> u64 {
        self.user_data.get(row.index()).copied().unwrap_or(0)
    }

    pub(crate) fn set_user_data(&mut self, row: Row, data: u64) {
        self.user_data.resize(self.user_data.len().max(row.index() + 1), 0);
        self.user_data[row.index()] = data;
    }

    pub(crate) fn space_of(&self, row: Row) -> SpaceId {
        self.sites[self.anchor(row).index()].space
    }

    /// Fetches what deciding on an actor reads. One that comes or goes is seldom in the cache.
    #[inline]
    pub(crate) fn prefetch_row(&self, row: Row) {
        prefetch_element(&self.rows, row.index());
        prefetch_element(&self.sites, row.index());
        prefetch_element(&self.patches, row.index());
    }
}

impl std::fmt::Debug for World {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "World({} actors, tick {})", self.living, self.tick)
    }
}
