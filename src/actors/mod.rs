//! The server's actors, in tables of columns, and what each connection looks from.

mod batch;
mod by_id;
mod commit;
mod history;
mod lifecycle;
pub(crate) mod links;
pub(crate) mod list;
mod read;
mod row;
pub(crate) mod sight;
mod simple_changes;
mod states;
mod table;
mod write;

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use self::by_id::ById;
use self::commit::Changes;
pub(crate) use self::commit::{Filing, RowSet};
use self::links::Extra;
use self::list::ActorList;
pub(crate) use self::row::{Place, Row, Site, flag};
use self::sight::Sight;
use self::table::Table;
use crate::error::{Error, Result};
use crate::ids::{Actor, ActorId, GroupId, SpaceId};
use crate::prefetch::prefetch_element;
use crate::schema::Schema;
use crate::schema::class::Class;
use crate::schema::map::Map;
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
    pub(crate) tick: u64,
    pub(crate) up: UpAxis,
    pub(crate) simd: SimdLevel,
    /// Whether any actor was ever outside the default space.
    pub(crate) has_spaces: bool,
    /// The flag of the rows whose handles work now.
    readable: u16,
    pub(crate) rows: Vec<Row>,
    pub(crate) ids: Vec<ActorId>,
    pub(crate) places: Vec<Place>,
    pub(crate) sites: Vec<Site>,
    /// For those that are static, or were ever asleep.
    pub(crate) patches: Vec<Option<Patch>>,
    /// Only as long as the last row that has any.
    user_data: Vec<u64>,
    tables: Vec<Table>,
    extras: Vec<Extra>,
    free_extras: Vec<u32>,
    free_rows: Vec<u32>,
    /// The newest row of each id that is not the map's, until it is freed.
    by_id: ById,
    next_id: u64,
    /// For each row that took the id of one that was not yet freed, its place among all such rows.
    incarnations: FxHashMap<u32, u64>,
    last_incarnation: u64,
    /// The rows that share an id, or once did, oldest first.
    namesakes: FxHashMap<ActorId, SmallVec<[u32; 2]>>,
    living: usize,
    max_actors: usize,
    pub(crate) map: Option<Map>,
    /// The row that each of the map's entries was given.
    map_rows: Vec<u32>,
    pub(crate) groups: FxHashMap<GroupId, ActorList>,
    pub(crate) sights: Vec<Sight>,
    pub(crate) changes: Changes,
    words: Vec<u32>,
    runs: Vec<batch::Run>,
}

impl World {
    pub(crate) fn new(schema: Schema, tick: u64, first_id: u64, max_actors: usize) -> Self {
        Self {
            classes: schema.class_table().to_vec(),
            tables: schema.classes().map(Table::new).collect(),
            schema,
            tick,
            up: UpAxis::default(),
            simd: SimdLevel::default(),
            has_spaces: false,
            readable: flag::ALIVE,
            rows: Vec::new(),
            ids: Vec::new(),
            places: Vec::new(),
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
            changes: Changes::default(),
            words: Vec::new(),
            runs: Vec::new(),
        }
    }

    #[inline]
    pub(crate) fn handle(&self, row: u32) -> Actor {
        Actor { row, generation: self.rows[row as usize].generation }
    }

    #[inline]
    pub(crate) fn row_with(&self, actor: Actor, flags: u16) -> Option<u32> {
        let row = self.rows.get(actor.row as usize)?;
        (row.generation == actor.generation && row.is(flags)).then_some(actor.row)
    }

    #[inline]
    pub(crate) fn living_row(&self, actor: Actor) -> Result<u32> {
        match self.row_with(actor, self.readable) {
            Some(row) => Ok(row),
            None => Err(Error::StaleActor(actor)),
        }
    }

    #[inline]
    pub(crate) fn known_row(&self, actor: Actor) -> Option<u32> {
        self.row_with(actor, flag::PRESENT)
    }

    #[inline]
    pub(crate) fn is_dead(&self, row: u32) -> bool {
        !self.rows[row as usize].is(flag::ALIVE | flag::GHOST)
    }

    #[inline]
    pub(crate) fn class_of(&self, row: u32) -> &Class {
        &self.classes[self.rows[row as usize].class.index()]
    }

    #[inline]
    pub(crate) fn extra(&self, row: u32) -> &Extra {
        &self.extras[self.rows[row as usize].extra as usize]
    }

    pub(crate) fn extra_mut(&mut self, row: u32) -> &mut Extra {
        let index = &mut self.rows[row as usize].extra;
        if *index == 0 {
            *index = self.free_extras.pop().unwrap_or_else(|| {
                self.extras.push(Extra::default());
                self.extras.len() as u32 - 1
            });
        }
        &mut self.extras[*index as usize]
    }

    pub(crate) fn user_data_of(&self, row: u32) -> u64 {
        self.user_data.get(row as usize).copied().unwrap_or(0)
    }

    pub(crate) fn set_user_data(&mut self, row: u32, data: u64) {
        self.user_data.resize(self.user_data.len().max(row as usize + 1), 0);
        self.user_data[row as usize] = data;
    }

    pub(crate) fn space_of(&self, row: u32) -> SpaceId {
        self.sites[self.anchor(row) as usize].space
    }

    /// Fetches what deciding on an actor reads. One that comes or goes is seldom in the cache.
    #[inline]
    pub(crate) fn prefetch_row(&self, row: u32) {
        prefetch_element(&self.rows, row as usize);
        prefetch_element(&self.sites, row as usize);
        prefetch_element(&self.patches, row as usize);
    }
}

impl std::fmt::Debug for World {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "World({} actors, tick {})", self.living, self.tick)
    }
}
