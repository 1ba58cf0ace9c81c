//! The server's API for who sees what.

use std::sync::Arc;

use super::Server;
use crate::error::{Error, Result};
use crate::graph::View;
use crate::graph::view::Filter;
use crate::ids::{Actor, ConnectionId, GroupId, LevelId, SpaceId};
use crate::schema::class::Class;
use crate::schema::descriptor::{Replicate, check_cull_distance, check_positive};
use crate::world::Flags;
use crate::world::links::Relation;
use crate::world::observers::Preference;
use crate::world::viewer::Viewer;

/// # Relevancy
impl Server {
    /// Replaces a connection's viewers: one, or up to 16 for split screen.
    pub fn set_viewers(&mut self, connection: ConnectionId, viewers: &[Viewer]) -> Result<()> {
        self.world.set_viewers(connection, viewers)
    }

    /// Moves and turns a connection's first viewer, which keeps its space, controller and view target. If it followed
    /// that target, it no longer does: to go on following, use [`turn_viewer`](Self::turn_viewer).
    #[inline]
    pub fn move_viewer(
        &mut self,
        connection: ConnectionId,
        position: impl Into<[f32; 3]>,
        direction: impl Into<[f32; 3]>,
    ) -> Result<()> {
        self.world.observers_mut().move_viewer(connection, Viewer::at(position).facing(direction))
    }

    /// Turns a connection's first viewer, and changes nothing else: one that follows its target goes on following.
    #[inline]
    pub fn turn_viewer(&mut self, connection: ConnectionId, direction: impl Into<[f32; 3]>) -> Result<()> {
        self.world.observers_mut().turn_viewer(connection, Viewer::default().facing(direction))
    }

    /// A connection's viewers. One that follows its target is where that was at the last tick, or up to four seconds
    /// before for a connection behind a gateway that possesses nothing.
    pub fn viewers(&self, connection: ConnectionId) -> Result<&[Viewer]> {
        Ok(self.world.observers().get(connection)?.viewers())
    }

    /// Sets how far away one actor is relevant.
    pub fn set_cull_distance(&mut self, actor: Actor, distance: f32) -> Result<()> {
        check_cull_distance(distance)?;
        self.world.edit(actor).map(|actor| actor.set_cull_distance(distance))
    }

    /// Multiplies every cull distance for one connection: by more than 1 for a sniper's scope, by less for a weak
    /// device. It is 1 at first, and outlasts a reset of the world.
    pub fn set_cull_scale(&mut self, connection: ConnectionId, scale: f32) -> Result<()> {
        check_positive("the cull scale", scale)?;
        self.world.observers_mut().get_mut(connection).map(|observer| observer.set_cull_scale(scale))
    }

    /// What [`set_cull_scale`](Self::set_cull_scale) last set.
    pub fn cull_scale(&self, connection: ConnectionId) -> Result<f32> {
        Ok(self.world.observers().get(connection)?.cull_scale())
    }

    /// Hides an actor from those who would see it only by distance.
    pub fn set_hidden(&mut self, actor: Actor, hidden: bool) -> Result<()> {
        self.world.edit(actor).map(|actor| actor.set_flag(Flags::HIDDEN, hidden))
    }

    /// Sets whether one actor is relevant to everyone, at any distance.
    pub fn set_always_relevant(&mut self, actor: Actor, always: bool) -> Result<()> {
        self.world.edit(actor).map(|actor| actor.set_flag(Flags::ALWAYS, always))
    }

    /// Moves an actor to another space. It keeps its handle and its id.
    pub fn set_space(&mut self, actor: Actor, space: SpaceId) -> Result<()> {
        self.world.edit(actor).map(|actor| actor.set_space(space))
    }

    /// Puts an actor in a streaming level, so that only clients that have loaded that level get it.
    pub fn set_level(&mut self, actor: Actor, level: Option<LevelId>) -> Result<()> {
        self.world.edit(actor).map(|actor| actor.set_level(level))
    }

    /// Attaches an actor to a parent, in place of any that it had. It is relevant where its parent is, and counts as
    /// being there, so its own position can hold an offset.
    pub fn attach(&mut self, child: Actor, parent: Actor) -> Result<()> {
        self.world.edit(child)?.set_parent(parent, true)
    }

    /// As [`attach`](Self::attach), but the actor keeps a position and a space of its own.
    pub fn depend_on(&mut self, child: Actor, parent: Actor) -> Result<()> {
        self.world.edit(child)?.set_parent(parent, false)
    }

    /// Ends an attachment or a dependency. The actor is then at its own position.
    pub fn detach(&mut self, child: Actor) -> Result<()> {
        self.world.edit(child).map(|child| child.detach())
    }

    /// Sets what an actor stands on, such as a lift. Each is relevant to whoever has the other as a view target.
    pub fn set_base(&mut self, actor: Actor, base: Option<Actor>) -> Result<()> {
        self.world.edit(actor)?.set_link(Relation::Base, base)
    }

    /// Sets who caused an actor, such as the pawn that fired a rocket. It is relevant, and weighs the most, to whoever
    /// has that one as a view target.
    pub fn set_instigator(&mut self, actor: Actor, instigator: Option<Actor>) -> Result<()> {
        self.world.edit(actor)?.set_link(Relation::Instigator, instigator)
    }

    /// Puts an actor in a group, which makes it relevant to the group's subscribers at any distance.
    pub fn add_to_group(&mut self, actor: Actor, group: GroupId) -> Result<()> {
        self.world.edit(actor).map(|mut actor| actor.set_member(group, true))
    }

    /// Takes an actor out of a group.
    pub fn remove_from_group(&mut self, actor: Actor, group: GroupId) -> Result<()> {
        self.world.edit(actor).map(|mut actor| actor.set_member(group, false))
    }

    /// Subscribes a connection to a group: to its actors, and to the properties that are for it.
    pub fn subscribe(&mut self, connection: ConnectionId, group: GroupId) -> Result<()> {
        self.world.observers_mut().get_mut(connection)?.set_subscribed(group, true);
        Ok(())
    }

    /// Ends a subscription.
    pub fn unsubscribe(&mut self, connection: ConnectionId, group: GroupId) -> Result<()> {
        if self.world.observers_mut().get_mut(connection)?.set_subscribed(group, false) {
            self.narrow(connection);
        }
        Ok(())
    }

    /// Sets whether one actor is relevant to one connection at any distance.
    pub fn set_listed(&mut self, connection: ConnectionId, actor: Actor, listed: bool) -> Result<()> {
        if self.world.set_preference(connection, actor, Preference::Listed(listed))? {
            self.narrow(connection);
        }
        Ok(())
    }

    /// The groups that a connection subscribes to, in no order.
    pub fn subscriptions(&self, connection: ConnectionId) -> Result<&[GroupId]> {
        Ok(self.world.observers().get(connection)?.details().map_or(&[], |details| &details.groups))
    }

    /// What [`set_listed`](Self::set_listed) last set.
    pub fn is_listed(&self, connection: ConnectionId, actor: Actor) -> Result<bool> {
        Ok(self.world.preferences(connection, actor)?.is_some_and(|details| details.listed.contains(actor)))
    }

    /// Keeps one actor from one connection, whatever makes it relevant, as a filter's refusal does. It is for a game
    /// that works out sight itself and hands over only the changes: nothing is asked in the ticks between.
    ///
    /// It has no effect on a pawn that the connection possesses, or on that pawn's parents.
    pub fn set_concealed(&mut self, connection: ConnectionId, actor: Actor, concealed: bool) -> Result<()> {
        if self.world.set_preference(connection, actor, Preference::Concealed(concealed))? {
            self.narrow(connection);
        }
        Ok(())
    }

    /// What [`set_concealed`](Self::set_concealed) last set.
    pub fn is_concealed(&self, connection: ConnectionId, actor: Actor) -> Result<bool> {
        Ok(self.world.preferences(connection, actor)?.is_some_and(|details| details.concealed.contains(&actor)))
    }

    /// Sets a test that the actors of the class `C` must pass to be relevant, whatever else makes them so: fog of
    /// war, say. It is asked on every tick, from many threads, about each actor that a connection is offered.
    ///
    /// It replaces every filter that the class had. To keep them, use [`add_filter`](Self::add_filter).
    /// [`DynActor`](crate::DynActor) stands for every class that was declared at run time.
    pub fn set_filter<C: Replicate>(
        &mut self,
        allows: impl Fn(&View<'_>, Actor) -> bool + Send + Sync + 'static,
    ) -> Result<()> {
        self.put_filter::<C>(Arc::new(allows), |_, new| new)
    }

    /// As [`set_filter`](Self::set_filter), but an actor must pass the class's earlier filters too. They are asked in
    /// order until one refuses, so add the cheapest first.
    pub fn add_filter<C: Replicate>(
        &mut self,
        allows: impl Fn(&View<'_>, Actor) -> bool + Send + Sync + 'static,
    ) -> Result<()> {
        self.put_filter::<C>(Arc::new(allows), |earlier, new| {
            Arc::new(move |view, actor| earlier(view, actor) && new(view, actor))
        })
    }

    fn put_filter<C: Replicate>(&mut self, new: Filter, join: impl Fn(Filter, Filter) -> Filter) -> Result<()> {
        let schema = self.world.schema();
        if !schema.classes().any(Class::is::<C>) {
            return Err(Error::NotInSchema(std::any::type_name::<C>()));
        }
        self.filters.resize_with(schema.classes().len(), || None);
        for (filter, class) in self.filters.iter_mut().zip(schema.classes()).filter(|(_, class)| class.is::<C>()) {
            *filter = Some(filter.take().map_or(new.clone(), |earlier| join(earlier, new.clone())));
            self.rule_edits.note_filter(class.id());
        }
        self.world.observers_mut().rescan_all();
        Ok(())
    }
}
