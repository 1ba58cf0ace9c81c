//! The server's API for who sees what.

use super::Server;
use crate::error::Result;
use crate::graph::View;
use crate::ids::{Actor, ConnectionId, GroupId, LevelId, SpaceId};
use crate::schema::descriptor::{Replicate, check_cull_distance};
use crate::world::Flags;
use crate::world::links::Relation;
use crate::world::sight::Viewer;

/// # Relevancy
impl Server {
    /// Replaces a connection's viewers: one, or up to 16 for split screen.
    pub fn set_viewers(&mut self, connection: ConnectionId, viewers: &[Viewer]) -> Result<()> {
        self.world.set_viewers(connection, viewers)
    }

    /// Moves and turns a connection's first viewer, which keeps its space, controller and view target.
    #[inline]
    pub fn move_viewer(
        &mut self,
        connection: ConnectionId,
        position: impl Into<[f32; 3]>,
        direction: impl Into<[f32; 3]>,
    ) -> Result<()> {
        self.world.move_viewer(connection, Viewer::at(position).facing(direction))
    }

    /// A connection's viewers. One that follows its target is where that was at the last tick.
    pub fn viewers(&self, connection: ConnectionId) -> Result<&[Viewer]> {
        Ok(&self.world.sight(connection)?.viewers)
    }

    /// Sets how far away one actor is relevant.
    pub fn set_cull_distance(&mut self, actor: Actor, distance: f32) -> Result<()> {
        check_cull_distance(distance)?;
        let row = self.world.living_row(actor)?;
        if std::mem::replace(&mut self.world.sites[row.index()].cull_distance, distance) != distance {
            self.world.refile(row);
        }
        Ok(())
    }

    /// Hides an actor from those who would see it only by distance.
    pub fn set_hidden(&mut self, actor: Actor, hidden: bool) -> Result<()> {
        self.world.living_row(actor).map(|row| self.world.set_flag(row, Flags::HIDDEN, hidden))
    }

    /// Sets whether one actor is relevant to everyone, at any distance.
    pub fn set_always_relevant(&mut self, actor: Actor, always: bool) -> Result<()> {
        self.world.living_row(actor).map(|row| self.world.set_flag(row, Flags::ALWAYS, always))
    }

    /// Moves an actor to another space. It keeps its handle and its id.
    pub fn set_space(&mut self, actor: Actor, space: SpaceId) -> Result<()> {
        self.world.living_row(actor).map(|row| self.world.set_space(row, space))
    }

    /// Puts an actor in a streaming level, so that only clients that have loaded that level get it.
    pub fn set_level(&mut self, actor: Actor, level: Option<LevelId>) -> Result<()> {
        self.world.living_row(actor).map(|row| self.world.set_level(row, level))
    }

    /// Attaches an actor to a parent, in place of any that it had. It is relevant where its parent is, and counts as
    /// being there, so its own position can hold an offset.
    pub fn attach(&mut self, child: Actor, parent: Actor) -> Result<()> {
        self.world.set_parent(self.world.living_row(child)?, Some(self.world.living_row(parent)?), true)
    }

    /// As [`attach`](Self::attach), but the actor keeps a position and a space of its own.
    pub fn depend_on(&mut self, child: Actor, parent: Actor) -> Result<()> {
        self.world.set_parent(self.world.living_row(child)?, Some(self.world.living_row(parent)?), false)
    }

    /// Ends an attachment or a dependency. The actor is then at its own position.
    pub fn detach(&mut self, child: Actor) -> Result<()> {
        self.world.set_parent(self.world.living_row(child)?, None, false)
    }

    /// Sets what an actor stands on, such as a lift. Each is relevant to whoever has the other as a view target.
    pub fn set_base(&mut self, actor: Actor, base: Option<Actor>) -> Result<()> {
        self.link(actor, Relation::Base, base)
    }

    /// Sets who caused an actor, such as the pawn that fired a rocket. It is relevant, and weighs the most, to whoever
    /// has that one as a view target.
    pub fn set_instigator(&mut self, actor: Actor, instigator: Option<Actor>) -> Result<()> {
        self.link(actor, Relation::Instigator, instigator)
    }

    fn link(&mut self, actor: Actor, relation: Relation, other: Option<Actor>) -> Result<()> {
        let (row, other) =
            (self.world.living_row(actor)?, other.map(|other| self.world.living_row(other)).transpose()?);
        if self.world.link(row, relation) != other {
            self.world.relink(row, relation, other);
            self.world.refile(row);
        }
        Ok(())
    }

    /// Puts an actor in a group, which makes it relevant to the group's subscribers at any distance.
    pub fn add_to_group(&mut self, actor: Actor, group: GroupId) -> Result<()> {
        self.world.living_row(actor).map(|row| self.world.set_member(row, group, true))
    }

    /// Takes an actor out of a group.
    pub fn remove_from_group(&mut self, actor: Actor, group: GroupId) -> Result<()> {
        self.world.living_row(actor).map(|row| self.world.set_member(row, group, false))
    }

    /// Subscribes a connection to a group: to its actors, and to the properties that are for it.
    pub fn subscribe(&mut self, connection: ConnectionId, group: GroupId) -> Result<()> {
        let sight = self.world.sight_mut(connection)?;
        if !sight.details().groups.contains(&group) {
            sight.details_mut().groups.push(group);
            sight.rescan = true;
        }
        Ok(())
    }

    /// Ends a subscription.
    pub fn unsubscribe(&mut self, connection: ConnectionId, group: GroupId) -> Result<()> {
        let sight = self.world.sight_mut(connection)?;
        if sight.details().groups.contains(&group) {
            sight.details_mut().groups.retain(|other| *other != group);
            sight.rescan = true;
            self.narrow(connection);
        }
        Ok(())
    }

    /// Sets whether one actor is relevant to one connection at any distance.
    pub fn set_listed(&mut self, connection: ConnectionId, actor: Actor, listed: bool) -> Result<()> {
        if self.world.details_for(connection, actor)?.listed.set(actor, listed) && !listed {
            self.narrow(connection);
        }
        Ok(())
    }

    /// Sets a test that the actors of the class `C` must pass to be relevant, whatever else makes them so: fog of
    /// war, say. It is asked on every tick, from many threads, about each actor that a connection is offered.
    pub fn set_filter<C: Replicate>(
        &mut self,
        allows: impl Fn(&View<'_>, Actor) -> bool + Send + Sync + 'static,
    ) -> Result<()> {
        let class = self.world.schema().class_id::<C>()?;
        self.filters.resize_with(self.world.classes.len(), || None);
        self.filters[class.index()] = Some(Box::new(allows));
        self.world.sights.iter_mut().for_each(|sight| sight.rescan = true);
        Ok(())
    }
}
