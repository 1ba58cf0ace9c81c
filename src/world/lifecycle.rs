//! How actors and matches begin and end, and the commit that readies a tick for every connection to read.

use super::links::{Links, Relation};
use super::locations::Locations;
use super::map_actors::MapActors;
use super::registry::Registry;
use super::{ActorMut, Flags, Mark, World};
use crate::codec::size::check_size;
use crate::error::{Error, Result};
use crate::ids::{Actor, ActorId, ClassId, ConnectionId, Row, SpaceId};
use crate::map::Map;
use crate::schema::descriptor::{Dormancy, Replicate};
use crate::schema::draft::Draft;
use crate::schema::state::StateView;

/// What the driver is told of an actor.
#[derive(Clone, Copy)]
pub(crate) enum DriverEvent {
    Add,
    Change,
    Remove,
}

/// Gives the position and the space of a living actor, from the parts of the world that are not its observers.
#[inline]
pub(super) fn locator(
    registry: &Registry,
    links: &Links,
    locations: &Locations,
) -> impl Fn(Actor) -> Option<([f32; 3], SpaceId)> {
    |actor| {
        let row = registry.row_with(actor, Flags::ALIVE)?;
        Some((locations.position_of(row), locations.space_of(links.anchor(registry, row))))
    }
}

impl World {
    pub(crate) fn spawn<C: Replicate>(&mut self, id: Option<ActorId>, value: &C) -> Result<Actor> {
        let class = self.tables.class(value.class_in_schema(&self.schema)?);
        self.quantized.fill(class, 0, value)?;
        self.spawn_draft(id, class.id(), self.quantized.to_draft(class))
    }

    #[inline]
    pub(super) fn spawn_draft(&mut self, id: Option<ActorId>, class: ClassId, draft: Draft) -> Result<Actor> {
        let class = self.tables.class(class).clone();
        self.check_room(self.len() + 1)?;
        let is_free =
            |&id: &ActorId| id.0 != 0 && self.find(id).is_none() && self.map().is_none_or(|map| map.find(id).is_none());
        let id = match id {
            Some(id) if !is_free(&id) => return Err(Error::IdTaken(id)),
            Some(id) => id,
            None => self.registry.automatic_ids().find(is_free).unwrap_or(ActorId(0)),
        };
        check_size(&draft.state.view(&class, 0), None)?;
        let position = draft.position.unwrap_or([f32::NAN; 3]);
        let row = self.add_row(id, draft.state.view(&class, draft.absent), position, Flags::ALIVE);
        self.registry.claim_id(row);
        let mode = class.settings.dormancy;
        ActorMut::new(self, row).enter_mode(if mode == Dormancy::Initial { Dormancy::All } else { mode });
        Ok(self.handle(row))
    }

    fn check_room(&self, actors: usize) -> Result<()> {
        if actors > self.max_actors { Err(Error::Limit { name: "max_actors", limit: self.max_actors }) } else { Ok(()) }
    }

    pub(super) fn add_row(&mut self, id: ActorId, state: StateView, position: [f32; 3], flags: Flags) -> Row {
        let (class, settings) = (state.class.id(), &state.class.settings);
        let row = self.registry.add(id, class, flags | Flags::PRESENT);
        self.registry.set(row, Flags::ALWAYS, settings.always_relevant);
        *self.registry.values_key_mut(row) = self.tables.of_mut(class).push(row, state);
        self.locations.add(row, position, settings);
        if state.absent != 0 {
            self.links.overrides_mut(&mut self.registry, row).absent = state.absent;
        }
        self.changes.note_spawn(row);
        row
    }

    pub(crate) fn check_map(&self, map: Option<&Map>) -> Result<()> {
        map.map_or(Ok(()), |map| map.check_schema(&self.schema).and_then(|()| self.check_room(map.len())))
    }

    /// Ends every actor and ghost, and gives each of the map's actors a row. The connections forget the old ones by
    /// other means.
    pub(crate) fn reset(&mut self, map: Option<Map>) {
        for row in self.registry.rows_with(Flags::ALIVE | Flags::GHOST, 0).collect::<Vec<_>>() {
            ActorMut::new(self, row).kill();
        }
        self.registry.forget_ids();
        self.observers.reset();
        self.changes.hasten_despawns();
        self.map_actors = MapActors::default();
        let Some(map) = map else { return };
        // Exactly, since doubling a million rows for one more spawn would waste the most here.
        self.locations.reserve(self.registry.reserve(map.len() + map.len() / 32));
        let mut rows = Vec::with_capacity(map.len());
        for entry in map.entries() {
            let (state, setting) = (map.state(entry), map.setting(entry));
            let row = self.add_row(entry.id, state, entry.position, Flags::ALIVE | Flags::FROM_MAP | Flags::ON_MAP);
            let sleeps = state.class.settings.dormancy != Dormancy::Never;
            self.registry.count_past(entry.id);
            self.registry.set(row, Flags::PRISTINE, sleeps);
            self.locations.set_space_and_level(row, setting.space, setting.level);
            ActorMut::new(self, row).enter_mode(if sleeps { Dormancy::Initial } else { Dormancy::Never });
            rows.push(row);
        }
        self.map_actors = MapActors::new(map, rows);
    }

    /// Returns the living actors that the connection owned through any chain. They live on.
    pub(crate) fn close_observer(&mut self, connection: ConnectionId) -> Vec<Actor> {
        self.close_observer_for(connection, None)
    }

    /// The same, and they go to its heir.
    pub(crate) fn close_observer_for(&mut self, connection: ConnectionId, heir: Option<ConnectionId>) -> Vec<Actor> {
        let mut owned = self.observers.close(connection);
        for actor in &owned {
            if self.link(actor.row, Relation::Owner).is_none() {
                ActorMut::new(self, actor.row).assign_owner(None, heir);
            }
        }
        owned.retain(|&actor| self.contains(actor));
        owned
    }

    /// Readies the tick. `tell` hears of each actor that came, went, or changed its settings.
    pub(crate) fn commit(&mut self, mut tell: impl FnMut(DriverEvent, Actor, &World)) {
        self.registry.set_readable(Flags::PRESENT);
        self.finish_despawns(&mut tell);
        self.changes.carry_attached(&self.registry, &self.links, &mut self.locations);
        self.observers.follow_targets(locator(&self.registry, &self.links, &self.locations));
        for &row in self.changes.marked(Mark::Reconfigured).rows() {
            if self.is(row, Flags::IN_DRIVER) {
                tell(DriverEvent::Change, self.handle(row), self);
            }
        }
        for &row in self.changes.spawned() {
            if self.is(row, Flags::PRESENT) {
                self.registry.set(row, Flags::IN_DRIVER, true);
                tell(DriverEvent::Add, self.handle(row), self);
            }
        }
        self.changes.publish(&self.registry, &mut self.tables, &self.links, &self.locations, self.tick);
        self.tables.cool(&mut self.registry, self.tick);
    }

    /// Frees the dead rows that no connection needs, and takes the last tick's dying ones out of the driver.
    fn finish_despawns(&mut self, tell: &mut impl FnMut(DriverEvent, Actor, &World)) {
        let still_needed = self.changes.release_dead(self.is_roll_call(), |row| {
            let record = self.registry.free(row);
            self.tables.of_mut(record.class).remove(record.values, &mut self.registry);
            self.links.free(record.extra);
        });
        still_needed.iter().for_each(|&row| self.registry.reclaim_id(row));
        for row in self.changes.take_leaving() {
            if self.is(row, Flags::IN_DRIVER) {
                tell(DriverEvent::Remove, self.handle(row), self);
            }
            ActorMut::new(self, row).unlink();
            self.registry.set(row, Flags::PRESENT | Flags::IN_DRIVER, false);
        }
    }

    /// Ends the tick.
    pub(crate) fn advance(&mut self) {
        self.changes.end_tick();
        self.observers.end_tick();
        self.registry.set_readable(Flags::ALIVE);
        self.tick += 1;
    }

    /// Tells a new driver of every actor that the old one knew of.
    pub(crate) fn fill_driver(&mut self, mut add: impl FnMut(Actor, &World)) {
        self.registry.set_readable(Flags::PRESENT);
        self.registry.rows_with(Flags::IN_DRIVER, 0).for_each(|row| add(self.handle(row), self));
        self.registry.set_readable(Flags::ALIVE);
    }
}
