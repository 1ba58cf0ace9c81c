//! What games and nodes read of the world.

use glam::{DVec3, Vec3};

use super::links::{Extra, Owner, Relation};
use super::{Flags, Mark, World};
use crate::error::Result;
use crate::ids::{Actor, ActorId, ConnectionId, GroupId, LevelId, Row, SpaceId, Tick};
use crate::schema::Schema;
use crate::schema::class::Class;
use crate::schema::descriptor::{Dormancy, Property, Replicate};
use crate::schema::value::Value;

impl World {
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
        self.registry.living()
    }

    /// Whether no actor is alive.
    pub fn is_empty(&self) -> bool {
        self.registry.living() == 0
    }

    /// Whether the actor is alive.
    pub fn contains(&self, actor: Actor) -> bool {
        self.living_row(actor).is_ok()
    }

    /// The living actor with this id, which may be one of the map's.
    pub fn find(&self, id: ActorId) -> Option<Actor> {
        let row = self.registry.newest_with(id).or_else(|| self.map_actors.row_of(id, &self.registry))?;
        Some(self.handle(row)).filter(|&actor| self.contains(actor))
    }

    /// Every living actor.
    pub fn actors(&self) -> impl Iterator<Item = Actor> {
        self.actors_from(0)
    }

    /// The living actors whose [`index`](Actor::index) is at least `first`, in its order. It lets a pass over a large
    /// world stop, and go on in a later tick.
    pub fn actors_from(&self, first: usize) -> impl Iterator<Item = Actor> {
        self.registry.rows_with(Flags::ALIVE, first).map(|row| self.handle(row))
    }

    /// Every living actor of the class `C`.
    pub fn actors_of<C: Replicate>(&self) -> impl Iterator<Item = Actor> {
        let rows = self.schema.class_id::<C>().map_or(&[][..], |class| self.tables.of(class).rows());
        rows.iter().filter(|&&row| self.is(row, Flags::ALIVE)).map(|&row| self.handle(row))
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
        Ok(self.id_of(self.living_row(actor)?))
    }

    /// The number that the game keeps on the actor. Zero until it is set.
    pub fn user_data(&self, actor: Actor) -> Result<u64> {
        Ok(self.registry.user_data(self.living_row(actor)?))
    }

    /// The actor's class.
    pub fn class(&self, actor: Actor) -> Option<&Class> {
        Some(self.class_of(self.registry.readable_row(actor)?))
    }

    /// Where relevancy takes the actor to be: its position as the game gave it, or that of what it is attached to.
    pub fn position(&self, actor: Actor) -> Option<Vec3> {
        let position = self.position_of(self.links.anchor(&self.registry, self.registry.readable_row(actor)?));
        (!position[0].is_nan()).then_some(position.into())
    }

    /// Where clients draw the actor: its quantized position, plus those of the actors that it is attached to.
    ///
    /// `None` if it has no position and is attached to nothing.
    pub fn drawn_position(&self, actor: Actor) -> Option<DVec3> {
        let row = self.registry.readable_row(actor)?;
        let carrier = |&row: &Row| self.links.carrier(&self.registry, row);
        let offsets = std::iter::successors(Some(row), carrier).filter_map(|row| self.state(row).position());
        offsets.reduce(|sum, offset| sum + offset).or(carrier(&row).map(|_| DVec3::ZERO))
    }

    /// How often the actor has teleported, which wraps. Clients do not interpolate across a change of it.
    #[doc(hidden)]
    pub fn teleports(&self, actor: Actor) -> Option<u8> {
        Some(self.extra(self.registry.readable_row(actor)?).overrides.teleports)
    }

    /// The actor's cull distance.
    pub fn cull_distance(&self, actor: Actor) -> Option<f32> {
        Some(self.cull_distance_of(self.registry.readable_row(actor)?))
    }

    /// The space that the actor is in, or that what it is attached to is in.
    pub fn space(&self, actor: Actor) -> Option<SpaceId> {
        Some(self.space_of(self.registry.readable_row(actor)?))
    }

    /// The actor's streaming level, if it has one.
    pub fn level(&self, actor: Actor) -> Option<LevelId> {
        self.level_of(self.registry.readable_row(actor)?)
    }

    /// The actor's dormancy mode.
    pub fn dormancy(&self, actor: Actor) -> Option<Dormancy> {
        Some(self.dormancy_of(self.registry.readable_row(actor)?))
    }

    /// The actor's owner, if it has one.
    pub fn owner(&self, actor: Actor) -> Option<Owner> {
        let extra = self.extra(self.registry.readable_row(actor)?);
        let by_actor = extra.link(Relation::Owner).map(|row| Owner::Actor(self.handle(row)));
        by_actor.or(extra.connection.map(Owner::Connection))
    }

    /// The connection at the top of the actor's chain of owners.
    pub fn owning_connection(&self, actor: Actor) -> Option<ConnectionId> {
        self.extra(self.registry.readable_row(actor)?).connection
    }

    /// The actor that this one is attached to or depends on.
    pub fn parent(&self, actor: Actor) -> Option<Actor> {
        Some(self.handle(self.link(self.registry.readable_row(actor)?, Relation::Parent)?))
    }

    /// Whether the actor is attached to its parent, and does not merely depend on it.
    pub fn is_attached(&self, actor: Actor) -> bool {
        self.extra_of(actor).is_some_and(|extra| extra.attached)
    }

    /// Whether its owning connection possesses the actor.
    pub fn is_possessed(&self, actor: Actor) -> bool {
        self.extra_of(actor).is_some_and(|extra| extra.possessed)
    }

    /// What the actor stands on.
    pub fn base(&self, actor: Actor) -> Option<Actor> {
        Some(self.handle(self.extra_of(actor)?.link(Relation::Base)?))
    }

    /// Who caused the actor.
    pub fn instigator(&self, actor: Actor) -> Option<Actor> {
        Some(self.handle(self.extra_of(actor)?.link(Relation::Instigator)?))
    }

    /// The groups that the actor is in.
    pub fn groups(&self, actor: Actor) -> &[GroupId] {
        self.extra_of(actor).map_or(&[], |extra| &extra.groups)
    }

    /// The group whose subscribers see the actor's `group` properties.
    pub fn property_group(&self, actor: Actor) -> Option<GroupId> {
        self.extra_of(actor)?.overrides.property_groups.common()
    }

    /// The group that [`Server::set_group_override`](crate::Server::set_group_override) gave one property.
    pub fn group_override<C: Replicate, T>(&self, actor: Actor, property: Property<C, T>) -> Option<GroupId> {
        self.extra_of(actor)?.overrides.property_groups.own(self.class(actor)?.locate(property, 0)?)
    }

    /// Whether the actor has this property, and it is not switched off.
    pub fn is_switched_on<C: Replicate, T>(&self, actor: Actor, property: Property<C, T>) -> bool {
        let field = self.class(actor).and_then(|class| class.locate(property, 0));
        field.zip(self.extra_of(actor)).is_some_and(|(field, extra)| extra.overrides.switched_off >> field & 1 == 0)
    }

    /// Whether the actor is hidden from those who would see it only by distance.
    pub fn is_hidden(&self, actor: Actor) -> bool {
        self.registry.readable_row(actor).is_some_and(|row| self.is(row, Flags::HIDDEN))
    }

    /// Whether the actor is relevant to everyone, by its class or by itself.
    pub fn is_always_relevant(&self, actor: Actor) -> bool {
        self.registry.readable_row(actor).is_some_and(|row| self.is(row, Flags::ALWAYS))
    }

    /// The actor's share of a tight budget.
    pub fn priority(&self, actor: Actor) -> Option<f32> {
        Some(self.poses()[self.registry.readable_row(actor)?.index()].priority)
    }

    /// The actor's most updates a second, if it has such a limit.
    pub fn frequency(&self, actor: Actor) -> Option<f32> {
        self.frequency_of(self.registry.readable_row(actor)?)
    }

    fn extra_of(&self, actor: Actor) -> Option<&Extra> {
        Some(self.extra(self.registry.readable_row(actor)?))
    }

    /// True only if the actor has no owner, link or group, and is not always relevant. It can then be relevant only
    /// by distance, as a viewer's controller or target, or by being listed. For a driver's quick first test.
    pub fn goes_by_distance_alone(&self, actor: Actor) -> bool {
        self.known_row(actor).is_some_and(|row| self.is_plain(row) && !self.is(row, Flags::ALWAYS))
    }

    /// The actors whose position changed since the last tick. For a node's `prepare`.
    pub fn moved(&self) -> impl Iterator<Item = Actor> {
        self.changes.marked(Mark::Moved).rows().iter().map(|&row| self.handle(row))
    }
}
