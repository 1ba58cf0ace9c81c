//! Makes a mirror's observers what an entry says that its source's players are.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::observers::Preference;
use super::viewer::Viewer;
use super::{Mark, World};
use crate::entry::bytes::damaged;
use crate::entry::players::{Eye, Membership, Preferences, Who};
use crate::error::Result;
use crate::ids::{ActorId, ConnectionId, GroupId, LevelId, Row, SpaceId};
use crate::schema::descriptor::check_positive;

impl World {
    /// `dying` holds the rows of the entry's dying actors.
    pub(crate) fn row_of(&self, who: Who, dying: &[Option<Row>]) -> Option<Row> {
        match who {
            Who::Living(id) => self.find(ActorId(id)).map(|actor| actor.row),
            Who::Dying(index) => *dying.get(index as usize)?,
            Who::Ghost(_) => None,
        }
    }

    /// For a call on an actor that may have died in this tick.
    pub(crate) fn note_called(&mut self, row: Row) {
        self.changes.mark(row, Mark::Called);
    }

    /// Starts a connection's observer afresh. It sees no actor of the `withheld` classes but those listed for it.
    pub(crate) fn renew_observer(&mut self, connection: ConnectionId, withheld: Option<Arc<[bool]>>) {
        if self.observers.get(connection).is_ok() {
            self.close_observer(connection);
        }
        self.observers.open(connection);
        self.observers.get_mut(connection).into_iter().for_each(|observer| observer.withhold(withheld.clone()));
    }

    pub(crate) fn follow_eyes(&mut self, connection: ConnectionId, eyes: &[Eye]) -> Result<()> {
        let viewer = |eye: &Eye| {
            let placed = if eye.position[0].is_nan() { Viewer::default() } else { Viewer::at(eye.position) };
            let mut viewer = placed.facing(eye.direction.map(|axis| axis as f32)).in_space(SpaceId(eye.space));
            viewer.follows = eye.follows;
            [viewer.controller, viewer.target] = [eye.controller, eye.target].map(|id| self.find(ActorId(id)));
            viewer
        };
        let viewers: smallvec::SmallVec<[_; 1]> = eyes.iter().map(viewer).collect();
        self.set_viewers(connection, &viewers).map_err(damaged)
    }

    pub(crate) fn follow_membership(&mut self, connection: ConnectionId, membership: &Membership) -> Result<()> {
        check_positive("a cull scale", membership.cull_scale).map_err(damaged)?;
        let observer = self.observers.get_mut(connection)?;
        let groups: FxHashSet<_> = membership.groups.iter().copied().map(GroupId).collect();
        for group in observer.details().map(|details| details.groups.clone()).unwrap_or_default() {
            observer.set_subscribed(group, groups.contains(&group));
        }
        membership.groups.iter().for_each(|&group| _ = observer.set_subscribed(GroupId(group), true));
        observer.set_levels(membership.levels.iter().copied().map(LevelId).collect());
        observer.set_cull_scale(membership.cull_scale);
        Ok(())
    }

    pub(crate) fn follow_preferences(&mut self, connection: ConnectionId, row: Row, given: &Preferences) -> Result<()> {
        check_positive("a priority scale", given.priority_scale).map_err(damaged)?;
        let (actor, class) = (self.handle(row), self.registry[row].class);
        let observer = self.observers.get_mut(connection)?;
        // The list of a withheld class is the player's sight.
        let listed = Some(Preference::Listed(given.is_listed)).filter(|_| !observer.withholds(class));
        let (concealed, asleep) = (Preference::Concealed(given.is_concealed), Preference::Asleep(given.is_asleep));
        for preference in listed.into_iter().chain([concealed, asleep, Preference::PriorityScale(given.priority_scale)])
        {
            observer.set_preference(&self.registry, actor, preference);
        }
        Ok(())
    }

    pub(crate) fn follow_sight(&mut self, connection: ConnectionId, who: Who, sees: bool, dying: &[Option<Row>]) {
        let actor = self.row_of(who, dying).map(|row| self.handle(row));
        match (self.observers.get_mut(connection), who, actor) {
            (Ok(observer), Who::Ghost(id), _) => observer.set_ghost_seen(ActorId(id), sees),
            (Ok(observer), _, Some(actor)) => {
                _ = observer.set_preference(&self.registry, actor, Preference::Listed(sees))
            }
            _ => {}
        }
    }
}
