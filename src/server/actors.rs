//! The server's API for actors and their properties.

use super::Server;
use crate::error::Result;
use crate::ids::{Actor, ActorId, GroupId};
use crate::schema::descriptor::{Property, Replicate};
use crate::schema::value::{ActorRef, Value};

/// # Actors and properties
///
/// [`world`](Self::world) has more ways to read them.
impl Server {
    /// Spawns an actor with the next free id.
    pub fn spawn<C: Replicate>(&mut self, actor: C) -> Result<Actor> {
        self.world.spawn(None, &actor)
    }

    /// Spawns an actor with an id of the game's choosing, so that saved references survive a restart.
    pub fn spawn_with_id<C: Replicate>(&mut self, id: ActorId, actor: C) -> Result<Actor> {
        self.world.spawn(Some(id), &actor)
    }

    /// Destroys an actor. Calls that were made on it still run first. Whatever it owned or carried lives on, unlinked.
    /// What was attached to it stays where it was in the world: its position becomes the parent's plus its own.
    pub fn despawn(&mut self, actor: Actor) -> Result<()> {
        self.world.edit(actor).map(|actor| actor.despawn(false))
    }

    /// Ends an actor on the server, and leaves it with its last state to each client that holds it: a ragdoll, say.
    pub fn tear_off(&mut self, actor: Actor) -> Result<()> {
        self.world.edit(actor).map(|actor| actor.despawn(true))
    }

    /// Whether the actor is alive. The same as in [`world`](Self::world).
    pub fn contains(&self, actor: Actor) -> bool {
        self.world.contains(actor)
    }

    /// The actor's id. The same as in [`world`](Self::world).
    pub fn id(&self, actor: Actor) -> Result<ActorId> {
        self.world.id(actor)
    }

    /// One property, quantized. The same as in [`world`](Self::world).
    pub fn get<C: Replicate, T: Value>(&self, actor: Actor, property: Property<C, T>) -> Result<T> {
        self.world.get(actor, property)
    }

    /// The whole actor as its class `C`, or its component `C`, quantized. The same as in [`world`](Self::world).
    pub fn read<C: Replicate>(&self, actor: Actor) -> Result<C> {
        self.world.read(actor)
    }

    /// The target of a reference, if it is alive.
    ///
    /// A client can put any id in a call, so check that it may act on the target, such as by distance.
    pub fn resolve(&self, reference: ActorRef) -> Option<Actor> {
        self.world.find(reference.id()?)
    }

    /// Writes one property. A value that quantizes to what it was sends nothing.
    pub fn set<C: Replicate, T: Value>(&mut self, actor: Actor, property: Property<C, T>, value: T) -> Result<()> {
        self.world.set(actor, property, &value)
    }

    /// Reads one property, lets the closure change it, and writes it back. Of a list or a map, only the elements that
    /// differ are sent.
    pub fn update<C: Replicate, T: Value, R>(
        &mut self,
        actor: Actor,
        property: Property<C, T>,
        edit: impl FnOnce(&mut T) -> R,
    ) -> Result<R> {
        let mut value = self.get(actor, property)?;
        let result = edit(&mut value);
        self.set(actor, property, value).map(|()| result)
    }

    /// Writes one property of many actors, faster than one at a time. If any write is bad, none is made.
    ///
    /// Over slices: `server.set_many(Soldier::HEALTH, actors.iter().copied().zip(healths.iter().copied()))`.
    pub fn set_many<C: Replicate, T: Value>(
        &mut self,
        property: Property<C, T>,
        writes: impl IntoIterator<Item = (Actor, T)>,
    ) -> Result<()> {
        self.world.set_many(property, writes.into_iter())
    }

    /// Writes the `#[net(position)]` property of an actor of any class.
    pub fn set_position(&mut self, actor: Actor, position: impl Into<[f32; 3]>) -> Result<()> {
        self.set_positions([(actor, position)])
    }

    /// Writes the positions of many actors, of any classes. If any write is bad, none is made.
    pub fn set_positions<P: Into<[f32; 3]>>(&mut self, writes: impl IntoIterator<Item = (Actor, P)>) -> Result<()> {
        self.world.set_positions(writes.into_iter().map(|(actor, position)| (actor, position.into())))
    }

    /// As [`set_position`](Self::set_position), and tells clients not to interpolate from where it was.
    pub fn teleport(&mut self, actor: Actor, position: impl Into<[f32; 3]>) -> Result<()> {
        self.set_position(actor, position)?;
        self.mark_teleport(actor)
    }

    /// Makes a [`teleport`](Self::teleport) of this tick's move, however it is written. A `DVec3` that is written
    /// with [`set`](Self::set) keeps its precision this way.
    pub fn mark_teleport(&mut self, actor: Actor) -> Result<()> {
        self.world.edit(actor).map(|actor| actor.count_teleport())
    }

    /// Writes every property of the actor's class, or of one of its components. An optional component that was
    /// absent is inserted.
    pub fn write<C: Replicate>(&mut self, actor: Actor, value: C) -> Result<()> {
        self.world.edit(actor)?.write(&value)
    }

    /// Removes an optional component, and returns whether it was there.
    pub fn remove_component<C: Replicate>(&mut self, actor: Actor) -> Result<bool> {
        self.world.edit(actor)?.remove_component::<C>()
    }

    /// Turns a property whose condition is `switch` on or off for one actor.
    pub fn set_switch<C: Replicate, T>(&mut self, actor: Actor, property: Property<C, T>, on: bool) -> Result<()> {
        self.world.edit(actor)?.set_switch(property, on)
    }

    /// Sets whose subscribers see the actor's properties whose condition is `group`. It does not make it relevant.
    pub fn set_property_group(&mut self, actor: Actor, group: Option<GroupId>) -> Result<()> {
        self.world.edit(actor).map(|actor| actor.set_property_group(group))
    }

    /// Gives one property whose condition is `group` a group of its own, so that a squad sees some of an actor and its
    /// team the rest. With `None` it has the [actor's group](Self::set_property_group) again.
    pub fn set_group_override<C: Replicate, T>(
        &mut self,
        actor: Actor,
        property: Property<C, T>,
        group: Option<GroupId>,
    ) -> Result<()> {
        self.world.edit(actor)?.set_group_override(property, group)
    }

    /// Keeps a number of the game's own on an actor, such as its entity. It is not sent.
    pub fn set_user_data(&mut self, actor: Actor, data: u64) -> Result<()> {
        self.world.edit(actor).map(|actor| actor.set_user_data(data))
    }
}
