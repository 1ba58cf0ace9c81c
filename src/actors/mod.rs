//! The server's actors, in tables of columns, and what each connection looks from.

mod batch;
mod by_id;
mod commit;
mod history;
mod lifecycle;
pub(crate) mod links;
pub(crate) mod list;
pub(crate) mod sight;
mod simple_changes;
mod table;
mod write;

use std::sync::Arc;

use glam::Vec3;
use rustc_hash::FxHashMap;

use self::by_id::ById;
use self::commit::Changes;
pub(crate) use self::commit::{Filing, RowSet};
use self::history::Past;
use self::links::{Extra, Owner, Relation};
use self::list::ActorList;
use self::sight::Sight;
use self::table::Table;
use crate::error::{Error, Result};
use crate::ids::{Actor, ActorId, ClassId, ConnectionId, GroupId, LevelId, SpaceId, Tick};
use crate::prefetch::prefetch_element;
use crate::schema::Schema;
use crate::schema::class::Class;
use crate::schema::descriptor::{Dormancy, Property, Replicate};
use crate::schema::map::Map;
use crate::schema::state::StateView;
use crate::schema::value::Value;
use crate::spatial::UpAxis;
use crate::spatial::kernel::SimdLevel;
use crate::spatial::patches::Patch;
use crate::wire::short_update::Change;

/// No index.
pub(crate) const NONE: u32 = u32::MAX;

/// The bits of [`Row::flags`].
pub(crate) mod flag {
    /// Its handle works.
    pub(crate) const ALIVE: u16 = 1;
    /// It may be offered. A despawned actor stays for one more tick, so that its last calls find their clients.
    pub(crate) const PRESENT: u16 = 1 << 1;
    /// The driver knows of it.
    pub(crate) const FILED: u16 = 1 << 2;
    pub(crate) const HIDDEN: u16 = 1 << 3;
    pub(crate) const ALWAYS: u16 = 1 << 4;
    /// It has a parent, children, or an owner or owned actors whose relevancy is shared.
    pub(crate) const LINKED: u16 = 1 << 5;
    /// Clients loaded it themselves.
    pub(crate) const FROM_MAP: u16 = 1 << 6;
    /// A map actor that is still where the map put it, so clients keep it out of range.
    pub(crate) const ROOTED: u16 = 1 << 7;
    /// A map actor that was never flushed.
    pub(crate) const PRISTINE: u16 = 1 << 8;
    /// The mark where a map actor used to be, which tells whoever comes in range to remove it.
    pub(crate) const GHOST: u16 = 1 << 9;
    /// Another row may have its id.
    pub(crate) const SHARES_ID: u16 = 1 << 10;
    /// It took the id of an actor that clients may still hold.
    pub(crate) const REPLACES: u16 = 1 << 11;
    pub(crate) const TORN_OFF: u16 = 1 << 12;
    /// What connections are told of it besides its values has changed since the map was loaded.
    pub(crate) const RESTATED: u16 = 1 << 13;
    /// Its writes wait for a flush.
    pub(crate) const STAGED: u16 = 1 << 14;
    /// Its mode is one in which it may be asleep somewhere.
    pub(crate) const SLEEPY: u16 = 1 << 15;
}

/// What a write or an encode needs of an actor, in one cache line.
#[derive(Clone, Copy)]
pub(crate) struct Row {
    pub(crate) generation: u32,
    /// Its place in its class's table.
    index: u32,
    stamps: u32,
    past: Past,
    /// Zero, the shared empty one, for most actors.
    extra: u32,
    pub(crate) class: ClassId,
    pub(crate) flags: u16,
}

impl Row {
    #[inline]
    pub(crate) fn is(&self, any_of: u16) -> bool {
        self.flags & any_of != 0
    }

    #[inline]
    pub(crate) fn is_plain(&self) -> bool {
        self.extra == 0
    }

    fn set(&mut self, flags: u16, on: bool) {
        self.flags = if on { self.flags | flags } else { self.flags & !flags };
    }
}

/// What scoring reads.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Place {
    /// NaN for no position. An attached actor has its parent's.
    pub(crate) position: [f32; 3],
    pub(crate) priority: f32,
}

/// What filing reads.
#[derive(Clone, Copy)]
pub(crate) struct Site {
    pub(crate) cull_distance: f32,
    space: SpaceId,
    level: LevelId,
    has_level: bool,
    pub(crate) dormancy: Dormancy,
}

impl Site {
    pub(crate) fn level(&self) -> Option<LevelId> {
        self.has_level.then_some(self.level)
    }
}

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

    /// The schema that the server was made with.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The tick that a write made now goes out in. During a tick, that tick.
    pub fn tick(&self) -> Tick {
        Tick(self.tick)
    }

    /// How many actors are alive.
    pub fn len(&self) -> usize {
        self.living
    }

    /// Whether no actor is alive.
    pub fn is_empty(&self) -> bool {
        self.living == 0
    }

    /// Whether the actor is alive.
    pub fn contains(&self, actor: Actor) -> bool {
        self.living_row(actor).is_ok()
    }

    /// The living actor with this id, which may be one of the map's.
    pub fn find(&self, id: ActorId) -> Option<Actor> {
        let spawned = self.by_id.get(id, &self.ids).map(|row| self.handle(row));
        spawned.or_else(|| Some(self.handle(self.map_row(id)?))).filter(|&actor| self.contains(actor))
    }

    /// Every living actor.
    pub fn actors(&self) -> impl Iterator<Item = Actor> {
        self.actors_from(0)
    }

    /// The living actors whose [`index`](Actor::index) is at least `first`, in its order. It lets a pass over a large
    /// world stop, and go on in a later tick.
    pub fn actors_from(&self, first: usize) -> impl Iterator<Item = Actor> {
        self.living_among(first.min(self.rows.len()) as u32..self.rows.len() as u32)
    }

    /// Every living actor of the class `C`.
    pub fn actors_of<C: Replicate>(&self) -> impl Iterator<Item = Actor> {
        let rows = self.schema.class_id::<C>().map_or(&[][..], |class| &self.tables[class.index()].rows);
        self.living_among(rows.iter().copied())
    }

    fn living_among(&self, rows: impl Iterator<Item = u32>) -> impl Iterator<Item = Actor> {
        rows.filter(|&row| self.rows[row as usize].is(flag::ALIVE)).map(|row| self.handle(row))
    }

    /// One property, as clients get it: quantized. A write that awaits a manual flush is seen here already.
    pub fn get<C: Replicate, T: Value>(&self, actor: Actor, property: Property<C, T>) -> Result<T> {
        let state = self.latest_state(self.living_row(actor)?);
        state.get(property).ok_or_else(|| state.class.lacks::<C>())
    }

    /// The whole actor as its class `C`, or its component `C`.
    pub fn read<C: Replicate>(&self, actor: Actor) -> Result<C> {
        let state = self.latest_state(self.living_row(actor)?);
        state.read().ok_or_else(|| state.class.lacks::<C>())
    }

    /// Whether the actor is alive, and is a `C` or has the component `C` now.
    pub fn has<C: Replicate>(&self, actor: Actor) -> bool {
        self.living_row(actor).is_ok_and(|row| self.latest_state(row).has::<C>())
    }

    /// The actor's id.
    pub fn id(&self, actor: Actor) -> Result<ActorId> {
        Ok(self.ids[self.living_row(actor)? as usize])
    }

    /// The number that the game keeps on the actor. Zero until it is set.
    pub fn user_data(&self, actor: Actor) -> Result<u64> {
        Ok(self.user_data_of(self.living_row(actor)?))
    }

    /// The actor's class.
    pub fn class(&self, actor: Actor) -> Option<&Class> {
        Some(self.class_of(self.row_with(actor, self.readable)?))
    }

    /// Where relevancy takes the actor to be: its position as the game gave it, or that of what it is attached to.
    pub fn position(&self, actor: Actor) -> Option<Vec3> {
        let position = self.places[self.anchor(self.row_with(actor, self.readable)?) as usize].position;
        (!position[0].is_nan()).then_some(position.into())
    }

    /// The actor's cull distance.
    pub fn cull_distance(&self, actor: Actor) -> Option<f32> {
        Some(self.sites[self.row_with(actor, self.readable)? as usize].cull_distance)
    }

    /// The space that the actor is in, or that what it is attached to is in.
    pub fn space(&self, actor: Actor) -> Option<SpaceId> {
        Some(self.space_of(self.row_with(actor, self.readable)?))
    }

    /// The actor's streaming level, if it has one.
    pub fn level(&self, actor: Actor) -> Option<LevelId> {
        self.sites[self.row_with(actor, self.readable)? as usize].level()
    }

    /// The actor's dormancy mode.
    pub fn dormancy(&self, actor: Actor) -> Option<Dormancy> {
        Some(self.sites[self.row_with(actor, self.readable)? as usize].dormancy)
    }

    /// The actor's owner, if it has one.
    pub fn owner(&self, actor: Actor) -> Option<Owner> {
        let extra = self.extra(self.row_with(actor, self.readable)?);
        let by_actor = extra.link(Relation::Owner).map(|row| Owner::Actor(self.handle(row)));
        by_actor.or(extra.connection.map(Owner::Connection))
    }

    /// The connection at the top of the actor's chain of owners.
    pub fn owning_connection(&self, actor: Actor) -> Option<ConnectionId> {
        self.extra(self.row_with(actor, self.readable)?).connection
    }

    /// The actor that this one is attached to or depends on.
    pub fn parent(&self, actor: Actor) -> Option<Actor> {
        Some(self.handle(self.extra(self.row_with(actor, self.readable)?).link(Relation::Parent)?))
    }

    /// True only if the actor has no owner, link or group, and is not always relevant. It can then be relevant only
    /// by distance, as a viewer's controller or target, or by being listed. For a driver's quick first test.
    pub fn goes_by_distance_alone(&self, actor: Actor) -> bool {
        self.known_row(actor)
            .map(|row| &self.rows[row as usize])
            .is_some_and(|row| row.is_plain() && !row.is(flag::ALWAYS))
    }

    /// The actors whose position changed since the last tick. For a node's `prepare`.
    pub fn moved(&self) -> impl Iterator<Item = Actor> {
        self.changes.moved.rows.iter().map(|&row| self.handle(row))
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

    /// Fetches what a spawn reads.
    #[inline]
    pub(crate) fn prefetch_state(&self, row: u32) {
        let Row { class, index, .. } = self.rows[row as usize];
        let table = &self.tables[class.index()];
        prefetch_element(&self.ids, row as usize);
        prefetch_element(&table.lanes, index as usize * table.lane_count);
    }

    /// The replicated state.
    #[inline]
    pub(crate) fn state(&self, row: u32) -> StateView<'_> {
        let Row { class, index, extra, .. } = self.rows[row as usize];
        let (table, absent) = (&self.tables[class.index()], self.extras[extra as usize].absent);
        StateView {
            class: &self.classes[class.index()],
            lanes: table.lanes_of(index),
            heap: table.heap_of(index),
            absent,
        }
    }

    /// The state as the game last wrote it.
    fn latest_state(&self, row: u32) -> StateView<'_> {
        match &self.extra(row).staged {
            Some(draft) => draft.state.view(self.class_of(row), draft.absent),
            None => self.state(row),
        }
    }

    /// The fields that changed after `tick`.
    #[inline]
    pub(crate) fn changed_since(&self, row: u32, tick: u64) -> u64 {
        let row = &self.rows[row as usize];
        self.tables[row.class.index()].changed_since(row.stamps, tick)
    }

    /// The actor's lanes at a tick that is recent enough for differences.
    #[inline]
    pub(crate) fn lanes_at(&self, row: u32, tick: u64) -> &[u32] {
        let row = &self.rows[row as usize];
        self.tables[row.class.index()].lanes_at(row, tick)
    }

    /// Gives the leading rows that are of one class, each with what a stranger lacks of it since a recent tick.
    /// They must have been written in this tick. Returns the others.
    #[inline(always)]
    pub(crate) fn visit_public_changes<'a>(
        &self,
        id: ClassId,
        mut rows: &'a [u32],
        tick: u64,
        mut visit: impl FnMut(u32, Change),
    ) -> &'a [u32] {
        let (live, history) = (self.classes[id.index()].public.live, self.tables[id.index()].since(tick));
        while let Some((&row, rest)) = rows.split_first()
            && let record = &self.rows[row as usize]
            && record.class == id
        {
            let live = if record.is_plain() { live } else { live & !self.extra(row).withheld() };
            visit(row, history.change(record, live));
            rows = rest;
        }
        rows
    }

    /// The fields whose changes a stranger is sent.
    #[inline]
    pub(crate) fn public_fields(&self, row: u32) -> u64 {
        self.class_of(row).public.live & !self.extra(row).withheld()
    }
}

impl std::fmt::Debug for World {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "World({} actors, tick {})", self.living, self.tick)
    }
}
