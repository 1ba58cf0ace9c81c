//! Changes of owner, parent and group, and what follows from them for the actors and connections that are linked.

use glam::Vec3;

use super::ActorMut;
use crate::error::Result;
use crate::ids::{Actor, ConnectionId, GroupId, Row};
use crate::world::links::{Owner, Relation};
use crate::world::observers::Observer;

impl ActorMut<'_> {
    fn relink(&mut self, relation: Relation, target: Option<Row>) {
        let former = self.extra().link(relation);
        if let Some(flipped) = self.world.links.relink(&mut self.world.registry, self.row, relation, target) {
            former.into_iter().chain([self.row]).for_each(|row| self.world.changes.note_link_change(row));
            flipped.into_iter().for_each(|row| ActorMut::new(self.world, row).mark_reconfigured());
        }
    }

    /// For a base or an instigator.
    pub(crate) fn set_link(mut self, relation: Relation, target: Option<Actor>) -> Result<()> {
        let target = target.map(|target| self.world.living_row(target)).transpose()?;
        if self.extra().link(relation) != target {
            self.relink(relation, target);
            self.mark_reconfigured();
        }
        Ok(())
    }

    /// The row of an actor that may become this one's owner or parent.
    fn superior(&self, actor: Actor) -> Result<Row> {
        let row = self.world.living_row(actor)?;
        self.world.links.check_no_cycle(&self.world.registry, self.row, row).map(|()| row)
    }

    pub(crate) fn set_owner(self, owner: Option<Owner>) -> Result<()> {
        let (by_actor, connection) = match owner {
            Some(Owner::Actor(actor)) => (Some(self.superior(actor)?), self.world.extra(actor.row).connection),
            Some(Owner::Connection(id)) => self.world.observers.get(id).map(|_| (None, Some(id)))?,
            None => (None, None),
        };
        self.assign_owner(by_actor, connection);
        Ok(())
    }

    /// A change of connection reaches all that the actor owns, and ends their possession.
    pub(in crate::world) fn assign_owner(mut self, by_actor: Option<Row>, connection: Option<ConnectionId>) {
        let former = self.extra().connection;
        if (self.extra().link(Relation::Owner), former) == (by_actor, connection) {
            return;
        }
        self.relink(Relation::Owner, by_actor);
        if self.world.class_of(self.row).settings.use_owner_relevancy {
            self.relink(Relation::Leader, by_actor);
        }
        self.mark_header_changed();
        if former == connection {
            return;
        }
        for row in self.world.tree(self.row, Relation::Owner) {
            let mut owned = ActorMut::new(self.world, row);
            owned.set_possessed(false);
            owned.tell_observer(former, false);
            owned.tell_observer(connection, true);
            owned.world.links.set_connection(&mut owned.world.registry, row, connection, owned.world.tick);
            owned.mark_header_changed();
        }
    }

    fn tell_observer(&mut self, connection: Option<ConnectionId>, owns: bool) {
        let (actor, ignores) = (self.world.handle(self.row), self.world.class_of(self.row).settings.ignore_ownership);
        if let Some(Ok(observer)) = connection.map(|connection| self.world.observers.get_mut(connection)) {
            observer.set_owned(actor, owns, ignores);
        }
    }

    /// Releasing a pawn also clears it as a view target of that connection.
    pub(crate) fn set_possessed(&mut self, possessed: bool) {
        if self.extra().possessed == possessed {
            return;
        }
        self.world.links.set_possessed(&mut self.world.registry, self.row, possessed);
        self.mark_header_changed();
        let pawn = self.world.handle(self.row);
        if !possessed && let Some(observer) = self.owning_observer() {
            observer.remove_pawn(pawn);
            observer.drop_target(pawn);
        }
    }

    fn owning_observer(&mut self) -> Option<&mut Observer> {
        self.extra().connection.and_then(|connection| self.world.observers.get_mut(connection).ok())
    }

    /// `attached` also puts the child where its parent is.
    pub(crate) fn set_parent(self, parent: Actor, attached: bool) -> Result<()> {
        self.superior(parent).map(|parent| self.assign_parent(Some(parent), attached))
    }

    pub(crate) fn detach(self) {
        self.assign_parent(None, false);
    }

    fn assign_parent(mut self, parent: Option<Row>, attached: bool) {
        if (self.extra().link(Relation::Parent), self.extra().attached) == (parent, attached) {
            return;
        }
        self.leave_map();
        let position = &mut self.world.locations.poses_mut()[self.row.index()].position;
        self.world.links.set_attached(&mut self.world.registry, self.row, attached, position);
        self.relink(Relation::Parent, parent);
        self.mark_header_changed();
        self.mark_tree_moved();
    }

    /// What is attached to the actor goes where it goes.
    pub(super) fn mark_tree_moved(&mut self) {
        for row in self.world.tree(self.row, Relation::Parent) {
            ActorMut::new(self.world, row).mark_reconfigured();
        }
        self.world.changes.mark_carrier_moved(self.row);
    }

    pub(crate) fn set_member(&mut self, group: GroupId, member: bool) {
        if self.world.links.set_member(&mut self.world.registry, self.row, group, member) {
            self.mark_reconfigured();
        }
    }

    /// Detaches whatever is attached to the actor, and turns each one's offset into its place in the world.
    pub(super) fn set_down_riders(&mut self) {
        let world = &mut *self.world;
        let (mut origin, mut carrier, space) = (Vec3::ZERO, self.row, world.space_of(self.row));
        while let Some(parent) = world.link(carrier, Relation::Parent).filter(|_| world.extra(carrier).attached) {
            origin += Some(Vec3::from(world.extra(carrier).offset())).filter(|it| it.is_finite()).unwrap_or_default();
            carrier = parent;
        }
        origin += Vec3::from(world.position_of(carrier));
        for row in world.sources(self.row, Relation::Parent).to_vec() {
            if world.is_dead(row) || !world.extra(row).attached {
                continue;
            }
            ActorMut::new(world, row).detach();
            ActorMut::new(world, row).set_space(space);
            ActorMut::new(world, row).flush();
            // One with no position, or with a range that only fits an offset, keeps what it has.
            let place = (world.handle(row), (origin + Vec3::from(world.position_of(row))).into());
            if world.set_positions(std::iter::once(place)).is_ok() {
                ActorMut::new(world, row).flush();
            }
        }
    }

    /// Nothing stays linked to an actor that has died.
    pub(super) fn release_dependents(&mut self) {
        let pawn = self.world.handle(self.row);
        if self.extra().possessed
            && let Some(observer) = self.owning_observer()
        {
            observer.remove_pawn(pawn);
        }
        for relation in Relation::ALL {
            while let Some(&source) = self.extra().sources(relation).last() {
                let mut source = ActorMut::new(self.world, source);
                match relation {
                    Relation::Owner => source.assign_owner(None, None),
                    Relation::Parent => source.detach(),
                    _ => source.relink(relation, None),
                }
            }
        }
    }

    /// Takes a dead actor out of every list that the world keeps.
    pub(in crate::world) fn unlink(mut self) {
        if self.world.is_plain(self.row) {
            return;
        }
        self.tell_observer(self.extra().connection, false);
        Relation::ALL.into_iter().for_each(|relation| self.relink(relation, None));
        self.extra().groups.clone().into_iter().for_each(|group| self.set_member(group, false));
    }
}
