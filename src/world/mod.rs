//! The server's actors, and what each connection looks from.
//!
//! [`World`] is made of parts, each of which keeps its fields to itself and states its invariants in `validate`.
//! A change that spans several parts goes through [`ActorMut`] if it is to one actor, or else `lifecycle`.

mod batch;
mod capture;
mod census;
mod changes;
mod edit;
mod history;
mod lifecycle;
pub(crate) mod links;
pub(crate) mod list;
mod locations;
mod map_actors;
pub(crate) mod observers;
mod property_groups;
mod public_changes;
mod read;
mod record;
mod registry;
mod relay;
mod stand_ins;
mod tables;
pub(crate) mod viewer;

use smallvec::SmallVec;

use self::batch::Batch;
pub(crate) use self::capture::{Namer, Purpose};
pub(crate) use self::changes::{ChangeSet, Mark, RowSet};
use self::edit::ActorMut;
pub(crate) use self::lifecycle::DriverEvent;
use self::links::{Extra, ExtraKey, Links, Relation};
use self::list::ActorList;
use self::locations::Locations;
pub(crate) use self::locations::Pose;
use self::map_actors::MapActors;
use self::observers::{Observers, Preference};
pub(crate) use self::record::Flags;
use self::registry::Registry;
pub(crate) use self::relay::Dying;
use self::tables::{Frames, Tables};
use self::viewer::Viewer;
use crate::codec::layout::Layout;
use crate::error::Result;
use crate::ids::{Actor, ActorId, ClassId, ConnectionId, GroupId, LevelId, Row, SpaceId};
use crate::map::Map;
use crate::prefetch::{prefetch, prefetch_element};
use crate::schema::Schema;
use crate::schema::class::{Class, Standing};
use crate::schema::descriptor::Dormancy;
use crate::schema::draft::Quantized;
use crate::schema::state::StateView;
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
    /// The tick that writes are stamped with: the one being served, or else the next.
    tick: u64,
    simd: SimdLevel,
    max_actors: usize,
    registry: Registry,
    tables: Tables,
    links: Links,
    locations: Locations,
    map_actors: MapActors,
    observers: Observers,
    changes: ChangeSet,
    batch: Batch,
    /// The last struct that was spawned or written, kept for its memory.
    quantized: Quantized,
}

/// Gives the crate the reads that one part answers alone.
macro_rules! forward {
    ($($part:ident.$name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {$(
        #[inline]
        pub(crate) fn $name(&self, $($argument: $type),*) -> $result {
            self.$part.$name($($argument),*)
        }
    )*};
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
        let (registry, tables) = (Registry::new(first_id), Tables::new(&schema));
        let (links, locations) = (Links::new(), Locations::new(up));
        let (map_actors, observers, changes, batch, quantized) = Default::default();
        Self {
            schema,
            tick,
            simd,
            max_actors,
            registry,
            tables,
            links,
            locations,
            map_actors,
            observers,
            changes,
            batch,
            quantized,
        }
    }

    forward! {
        registry.is(row: Row, any_of: Flags) -> bool;
        registry.is_dead(row: Row) -> bool;
        registry.handle(row: Row) -> Actor;
        registry.row_with(actor: Actor, any_of: Flags) -> Option<Row>;
        registry.living_row(actor: Actor) -> Result<Row>;
        registry.row_capacity() -> usize;
        registry.id_of(row: Row) -> ActorId;
        registry.incarnation(row: Row) -> u64;
        registry.same_id(row: Row) -> impl Iterator<Item = Row>;
        locations.up() -> UpAxis;
        locations.has_spaces() -> bool;
        locations.poses() -> &[Pose];
        locations.position_of(row: Row) -> [f32; 3];
        locations.cull_distance_of(row: Row) -> f32;
        locations.level_of(row: Row) -> Option<LevelId>;
        locations.dormancy_of(row: Row) -> Dormancy;
        locations.patch_of(row: Row) -> Option<Patch>;
        locations.prefetch_range(row: Row) -> ();
        links.members(group: GroupId) -> Option<&ActorList>;
        map_actors.map() -> Option<&Map>;
    }

    #[inline]
    pub(crate) fn simd(&self) -> SimdLevel {
        self.simd
    }

    pub(crate) fn row_count(&self) -> usize {
        self.registry.records().len()
    }

    #[inline]
    pub(crate) fn changes(&self) -> &ChangeSet {
        &self.changes
    }

    #[inline]
    pub(crate) fn observers(&self) -> &Observers {
        &self.observers
    }

    /// The row of an actor that may be offered, as one that was just despawned still may.
    #[inline]
    pub(crate) fn known_row(&self, actor: Actor) -> Option<Row> {
        self.row_with(actor, Flags::PRESENT)
    }

    /// The row of the map actor that a ghost stands for, unless it was freed.
    pub(crate) fn origin_of(&self, ghost: Row) -> Option<Row> {
        self.map_actors.row_of(self.id_of(ghost), &self.registry)
    }

    #[inline]
    pub(crate) fn class_of(&self, row: Row) -> &Class {
        self.tables.class(self.registry[row].class)
    }

    /// Whether the actor has no [`Extra`] of its own.
    #[inline]
    pub(crate) fn is_plain(&self, row: Row) -> bool {
        self.registry[row].extra == ExtraKey::NONE
    }

    #[inline]
    pub(crate) fn extra(&self, row: Row) -> &Extra {
        self.links.of(&self.registry, row)
    }

    #[inline]
    pub(crate) fn link(&self, row: Row, relation: Relation) -> Option<Row> {
        self.extra(row).link(relation)
    }

    #[inline]
    pub(crate) fn sources(&self, row: Row, relation: Relation) -> &[Row] {
        self.extra(row).sources(relation)
    }

    /// The actor's parent, that one's parent, and so on.
    #[inline]
    pub(crate) fn ancestors(&self, row: Row) -> impl Iterator<Item = Row> {
        std::iter::successors(self.link(row, Relation::Parent), |&row| self.link(row, Relation::Parent))
    }

    pub(crate) fn tree(&self, row: Row, relation: Relation) -> SmallVec<[Row; 8]> {
        self.links.tree(&self.registry, row, relation)
    }

    /// Adds an actor's family to a set, and returns those of it that are new there.
    pub(crate) fn add_family<'a>(&self, row: Row, set: &'a mut RowSet) -> &'a [Row] {
        let first = set.rows().len();
        set.insert(row);
        self.links.add_families(&self.registry, set, first);
        &set.rows()[first..]
    }

    pub(crate) fn space_of(&self, row: Row) -> SpaceId {
        self.locations.space_of(self.links.anchor(&self.registry, row))
    }

    /// Whether no rule before the one of distance decides for the actor, whoever is looking.
    pub(crate) fn goes_by_position(&self, row: Row) -> bool {
        let (settings, extra) = (&self.class_of(row).settings, self.extra(row));
        let follows_owner =
            settings.use_owner_relevancy && (extra.link(Relation::Owner).is_some() || extra.connection.is_some());
        !(follows_owner || settings.owner_only || extra.link(Relation::Parent).is_some() || self.is(row, Flags::HIDDEN))
    }

    pub(crate) fn frequency_of(&self, row: Row) -> Option<f32> {
        self.extra(row).overrides.frequency.unwrap_or(self.class_of(row).settings.frequency)
    }

    /// The replicated state.
    #[inline]
    pub(crate) fn state(&self, row: Row) -> StateView<'_> {
        let absent = if self.class_of(row).withholdable == 0 { 0 } else { self.extra(row).overrides.absent };
        self.tables.state(&self.registry[row], absent)
    }

    /// The state as the game last wrote it.
    #[inline]
    fn latest_state(&self, row: Row) -> StateView<'_> {
        let staged = if self.is(row, Flags::STAGED) { &self.extra(row).overrides.staged } else { &None };
        match staged {
            Some(draft) => draft.state.view(self.class_of(row), draft.absent),
            None => self.state(row),
        }
    }

    /// The fields of the optional components that the game last left out.
    #[inline(always)]
    fn latest_absent(&self, row: Row) -> u64 {
        if self.class_of(row).withholdable == 0 { 0 } else { self.latest_state(row).absent }
    }

    /// The fields that changed after `tick`.
    #[inline]
    pub(crate) fn changed_since(&self, row: Row, tick: u64) -> u64 {
        self.tables.of(self.registry[row].class).changed_since(self.registry[row].values, tick)
    }

    /// The actor's words at a tick that is recent enough for differences.
    #[inline]
    pub(crate) fn words_at(&self, row: Row, tick: u64) -> &[u32] {
        self.tables.of(self.registry[row].class).words_at(self.registry[row].values, tick)
    }

    /// The fields that nobody sees.
    #[inline(always)]
    pub(crate) fn withheld(&self, row: Row) -> u64 {
        if self.class_of(row).withholdable == 0 { 0 } else { self.extra(row).withheld() }
    }

    /// The fields whose changes a stranger is sent.
    #[inline]
    pub(crate) fn public_fields(&self, row: Row) -> u64 {
        self.class_of(row).public.live & !self.withheld(row)
    }

    /// The same for a member of all the actor's property groups.
    #[inline]
    pub(crate) fn group_fields(&self, row: Row) -> u64 {
        self.class_of(row).audience(Standing { by_group: u64::MAX, ..Standing::default() }, self.withheld(row)).live
    }

    #[inline]
    pub(crate) fn has_grace(&self, row: Row) -> bool {
        !self.class_of(row).settings.grace.is_zero()
    }

    /// Whether any of these fields changed after `tick`.
    #[inline]
    pub(crate) fn any_changed_since(&self, row: Row, fields: u64, tick: u64) -> bool {
        self.tables.of(self.registry[row].class).any_changed_since(self.registry[row].values, fields, tick)
    }

    /// What an update is written from. An audience never holds an absent field, so the state does not mark those.
    #[inline(always)]
    pub(crate) fn values(&self, row: Row) -> (StateView<'_>, &Layout) {
        let record = &self.registry[row];
        (self.tables.state(record, 0), self.tables.of(record.class).layout())
    }

    /// The class of an actor that is in every frame of the history from `tick` on.
    #[inline(always)]
    pub(crate) fn class_in_frames(&self, row: Row, tick: u64) -> Option<ClassId> {
        let record = &self.registry[row];
        self.tables.of(record.class).is_in_frames(record.values, tick).then_some(record.class)
    }

    #[inline(always)]
    pub(crate) fn frames(&self, class: ClassId) -> Frames<'_> {
        Frames { table: self.tables.of(class), records: self.registry.records() }
    }

    /// Fetches what an update reads.
    #[inline]
    pub(crate) fn prefetch_changes(&self, row: Row, baseline: u64) {
        self.tables.of(self.registry[row].class).prefetch_changes(self.registry[row].values, baseline);
    }

    /// Fetches what deciding on an actor reads. One that comes or goes is seldom in the cache.
    #[inline]
    pub(crate) fn prefetch_row(&self, row: Row) {
        prefetch_element(self.registry.records(), row.index());
        self.locations.prefetch_settings(row);
    }

    /// Fetches what a player's tick reaches through its observer.
    #[inline]
    pub(crate) fn prefetch_observer(&self, connection: ConnectionId) {
        let observer = self.observers.at(connection.index());
        observer.prefetch_details();
        if let Some(row) = observer.viewers()[0].target.and_then(|target| self.known_row(target)) {
            prefetch(self.extra(row), std::mem::offset_of!(Extra, owned_since));
        }
    }

    /// Fetches what a spawn reads.
    #[inline]
    pub(crate) fn prefetch_state(&self, row: Row) {
        self.registry.prefetch_id(row);
        self.tables.of(self.registry[row].class).prefetch(self.registry[row].values);
    }

    #[inline]
    pub(crate) fn edit(&mut self, actor: Actor) -> Result<ActorMut<'_>> {
        self.living_row(actor).map(|row| ActorMut::new(self, row))
    }

    #[inline]
    pub(crate) fn observers_mut(&mut self) -> &mut Observers {
        &mut self.observers
    }

    #[inline]
    pub(crate) fn set_viewers(&mut self, connection: ConnectionId, viewers: &[Viewer]) -> Result<()> {
        self.observers.set_viewers(&self.registry, connection, viewers)
    }

    /// Returns whether the actor was taken off the connection's list.
    pub(crate) fn set_preference(&mut self, connection: ConnectionId, actor: Actor, to: Preference) -> Result<bool> {
        self.living_row(actor)?;
        Ok(self.observers.get_mut(connection)?.set_preference(&self.registry, actor, to))
    }

    /// The connections with a viewer whose position and space pass a test. One that follows is where its target is now.
    pub(crate) fn connections_viewing_from(
        &self,
        passes: impl Fn(([f32; 3], SpaceId)) -> bool,
    ) -> impl Iterator<Item = ConnectionId> {
        self.observers.with_viewer(move |viewer| passes(self.place_of_viewer(viewer)))
    }

    pub(crate) fn place_of_viewer(&self, viewer: &viewer::Viewer) -> ([f32; 3], SpaceId) {
        let target = viewer.target.filter(|_| viewer.follows).and_then(|target| self.row_with(target, Flags::ALIVE));
        let anchor = target.map(|row| self.links.anchor(&self.registry, row));
        anchor.map_or((viewer.eye, viewer.space), |row| (self.position_of(row), self.space_of(row)))
    }

    /// Where a connection's preferences for a living actor are, if it has any.
    pub(crate) fn preferences(&self, connection: ConnectionId, actor: Actor) -> Result<Option<&observers::Details>> {
        self.living_row(actor)?;
        Ok(self.observers.get(connection)?.details())
    }

    /// Keeps a dead row from being freed in the next commit. One that clients may keep stays until the next
    /// [roll call](Self::is_roll_call), since it can be needed for minutes.
    pub(crate) fn keep_dead_row(&mut self, row: Row) {
        self.changes.keep_dead_row(row, self.class_of(row).settings.keep);
    }

    /// Whether each connection must say in this tick which dead actors its client still keeps.
    #[inline]
    pub(crate) fn is_roll_call(&self) -> bool {
        self.tick.is_multiple_of(64)
    }

    /// Panics if a part's invariants do not hold. They hold at any time between two ticks.
    #[cfg(feature = "internals")]
    pub(crate) fn validate(&self) {
        self.registry.validate();
        self.tables.validate(&self.registry, self.tick);
        self.links.validate(&self.registry);
        self.locations.validate(&self.registry);
        self.map_actors.validate(&self.registry);
        self.observers.validate(&self.registry, &self.links);
        self.changes.validate(&self.registry);
    }
}

impl std::fmt::Debug for World {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "World({} actors, tick {})", self.len(), self.tick)
    }
}
