//! What one connection looks from, subscribes to and owns.

use std::sync::LazyLock;

use glam::Vec3;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};

use super::links::Relation;
use super::list::ActorList;
use super::{Flags, World};
use crate::error::{Error, Result, ValueError};
use crate::ids::{Actor, ConnectionId, GroupId, LevelId, Row, SpaceId};

/// The most viewers of one connection.
pub(crate) const MAX_VIEWERS: usize = 16;

/// A camera. A connection has one, or several for split screen.
///
/// The default one has no position, so it sees no actor by distance.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Viewer {
    /// NaN for none.
    pub(crate) eye: [f32; 3],
    /// Of length one, or NaN for none.
    pub(crate) forward: [f32; 3],
    pub(crate) space: SpaceId,
    follows: bool,
    is_valid: bool,
    pub(crate) controller: Option<Actor>,
    pub(crate) target: Option<Actor>,
}

impl Default for Viewer {
    fn default() -> Self {
        let (eye, forward) = ([f32::NAN; 3], [f32::NAN; 3]);
        Self { eye, forward, space: SpaceId::default(), follows: false, is_valid: true, controller: None, target: None }
    }
}

#[inline]
fn is_finite(vector: [f32; 3]) -> bool {
    vector.iter().all(|axis| axis.is_finite())
}

impl Viewer {
    /// A viewer at a position, in the default space, with no direction.
    #[inline]
    pub fn at(position: impl Into<[f32; 3]>) -> Self {
        let eye = position.into();
        Self { eye, is_valid: is_finite(eye), ..Self::default() }
    }

    /// A viewer that has this view target, and goes wherever it goes, into other spaces too.
    pub fn following(target: Actor) -> Self {
        Self { follows: true, target: Some(target), ..Self::default() }
    }

    /// Gives it a direction, of any length. Zero is none.
    #[must_use]
    #[inline]
    pub fn facing(self, direction: impl Into<[f32; 3]>) -> Self {
        let direction = direction.into();
        let forward = Vec3::from(direction).try_normalize().unwrap_or(Vec3::NAN).into();
        Self { forward, is_valid: self.is_valid && is_finite(direction), ..self }
    }

    /// Puts it in a space.
    #[must_use]
    pub fn in_space(self, space: SpaceId) -> Self {
        Self { space, ..self }
    }

    /// Gives it a controller actor, which is then relevant.
    #[must_use]
    pub fn with_controller(self, controller: Actor) -> Self {
        Self { controller: Some(controller), ..self }
    }

    /// Gives it a view target, which is then relevant, with what it owns and instigated.
    #[must_use]
    pub fn with_target(self, target: Actor) -> Self {
        Self { target: Some(target), ..self }
    }

    /// Where it is.
    pub fn position(&self) -> Option<Vec3> {
        is_finite(self.eye).then_some(self.eye.into())
    }

    /// Where it looks, with length one.
    pub fn direction(&self) -> Option<Vec3> {
        is_finite(self.forward).then_some(self.forward.into())
    }

    /// The space that it is in.
    pub fn space(&self) -> SpaceId {
        self.space
    }

    /// Its controller.
    pub fn controller(&self) -> Option<Actor> {
        self.controller
    }

    /// Its view target.
    pub fn target(&self) -> Option<Actor> {
        self.target
    }

    #[inline]
    fn check(&self) -> Result<()> {
        let bad =
            || Error::Value { place: "the viewer's position or direction".into(), problem: ValueError::NotFinite };
        if self.is_valid { Ok(()) } else { Err(bad()) }
    }
}

pub(crate) struct Sight {
    /// `None` while the index is not in use.
    pub(crate) connection: Option<ConnectionId>,
    pub(crate) viewers: SmallVec<[Viewer; 1]>,
    /// Everything that the connection holds must be looked at again in this tick.
    pub(crate) rescan: bool,
    pub(crate) details: Option<Box<Details>>,
}

#[derive(Default)]
pub(crate) struct Details {
    pub(crate) groups: Vec<GroupId>,
    pub(crate) levels: FxHashSet<LevelId>,
    /// What it owns through any chain, and is relevant for that.
    pub(crate) owned: ActorList,
    /// What it owns through any chain, and is not.
    owned_apart: FxHashSet<Actor>,
    /// What the game made relevant to it.
    pub(crate) listed: ActorList,
    pub(crate) asleep: FxHashSet<Actor>,
    pub(crate) scales: FxHashMap<Actor, f32>,
    /// Actors to look at again in this tick.
    pub(crate) reviews: Vec<Actor>,
    /// How many actors the three sets above may name before the dead ones are swept out.
    sweep_at: usize,
}

static NO_DETAILS: LazyLock<Details> = LazyLock::new(Details::default);

impl Sight {
    pub(crate) fn new(connection: Option<ConnectionId>) -> Self {
        Self { connection, viewers: smallvec![Viewer::default()], rescan: false, details: None }
    }

    pub(crate) fn details(&self) -> &Details {
        self.details.as_deref().unwrap_or_else(|| &NO_DETAILS)
    }

    pub(crate) fn details_mut(&mut self) -> &mut Details {
        self.details.get_or_insert_default()
    }
}

impl World {
    #[inline]
    pub(crate) fn sight(&self, connection: ConnectionId) -> Result<&Sight> {
        let sight = self.sights.get(connection.index()).filter(|sight| sight.connection == Some(connection));
        let Some(sight) = sight else { return Err(Error::StaleConnection(connection)) };
        Ok(sight)
    }

    #[inline]
    pub(crate) fn sight_mut(&mut self, connection: ConnectionId) -> Result<&mut Sight> {
        let sight = self.sights.get_mut(connection.index()).filter(|sight| sight.connection == Some(connection));
        let Some(sight) = sight else { return Err(Error::StaleConnection(connection)) };
        Ok(sight)
    }

    pub(crate) fn open_sight(&mut self, connection: ConnectionId) {
        self.sights.resize_with(self.sights.len().max(connection.index() + 1), || Sight::new(None));
        self.sights[connection.index()] = Sight::new(Some(connection));
    }

    /// Returns what the connection owned through any chain. Those actors live on.
    pub(crate) fn close_sight(&mut self, connection: ConnectionId) -> Vec<Actor> {
        let sight = std::mem::replace(&mut self.sights[connection.index()], Sight::new(None));
        let mut owned: Vec<Actor> =
            sight.details().owned.as_slice().iter().chain(&sight.details().owned_apart).copied().collect();
        owned.sort_unstable();
        for actor in &owned {
            if self.extra(actor.row).link(Relation::Owner).is_none() {
                self.assign_owner(actor.row, None, None);
            }
        }
        owned.retain(|&actor| self.contains(actor));
        owned
    }

    #[inline]
    pub(crate) fn set_viewers(&mut self, connection: ConnectionId, viewers: &[Viewer]) -> Result<()> {
        if !(1..=MAX_VIEWERS).contains(&viewers.len()) {
            return Err(Error::invalid(format!("a connection has 1 to {MAX_VIEWERS} viewers, not {}", viewers.len())));
        }
        for viewer in viewers {
            viewer.check()?;
            [viewer.controller, viewer.target]
                .into_iter()
                .flatten()
                .try_for_each(|actor| self.living_row(actor).map(drop))?;
        }
        let sight = self.sight_mut(connection)?;
        // An actor that lingers or is kept must go when no viewer is in its space any more.
        sight.rescan |= !sight.viewers.iter().map(Viewer::space).eq(viewers.iter().map(Viewer::space));
        sight.viewers.clear();
        sight.viewers.extend(viewers.iter().copied());
        Ok(())
    }

    #[inline]
    pub(crate) fn move_viewer(&mut self, connection: ConnectionId, to: Viewer) -> Result<()> {
        to.check()?;
        let viewer = &mut self.sight_mut(connection)?.viewers[0];
        (viewer.eye, viewer.forward, viewer.follows) = (to.eye, to.forward, false);
        Ok(())
    }

    pub(super) fn follow_targets(&mut self) {
        let mut sights = std::mem::take(&mut self.sights);
        for Sight { viewers, rescan, .. } in &mut sights {
            for viewer in viewers.iter_mut().filter(|viewer| viewer.follows) {
                if let Some(row) = viewer.target.and_then(|target| self.row_with(target, Flags::ALIVE)) {
                    let space = self.space_of(row);
                    *rescan |= viewer.space != space;
                    (viewer.eye, viewer.space) = (self.poses[row.index()].position, space);
                }
            }
        }
        self.sights = sights;
    }

    pub(super) fn note_owned(&mut self, connection: ConnectionId, row: Row, owned: bool) {
        let (actor, apart) = (self.handle(row), self.class_of(row).settings.ignore_ownership);
        if let Ok(details) = self.sight_mut(connection).map(Sight::details_mut) {
            match (apart, owned) {
                (false, _) => details.owned.set(actor, owned),
                (true, true) => details.owned_apart.insert(actor),
                (true, false) => details.owned_apart.remove(&actor),
            };
        }
    }

    /// Releasing a pawn also clears it as a view target of that connection.
    pub(crate) fn set_possessed(&mut self, row: Row, possessed: bool) {
        let (actor, connection) = (self.handle(row), self.extra(row).connection);
        if self.extra(row).possessed == possessed {
            return;
        }
        self.extra_mut(row).possessed = possessed;
        self.restate(row);
        if let Some(sight) = connection.filter(|_| !possessed).and_then(|connection| self.sight_mut(connection).ok()) {
            sight
                .viewers
                .iter_mut()
                .filter(|viewer| viewer.target == Some(actor))
                .for_each(|viewer| viewer.target = None);
        }
    }

    /// Makes an actor the first viewer's target, unless a viewer has it already.
    pub(crate) fn aim_viewer(&mut self, connection: ConnectionId, target: Actor) -> Result<()> {
        let viewers = &mut self.sight_mut(connection)?.viewers;
        if !viewers.iter().any(|viewer| viewer.target == Some(target)) {
            viewers[0].target = Some(target);
            viewers[0].follows |= viewers[0].position().is_none();
        }
        Ok(())
    }

    /// The details of a connection, to name one more actor in.
    pub(crate) fn details_for(&mut self, connection: ConnectionId, actor: Actor) -> Result<&mut Details> {
        self.living_row(actor)?;
        let mut details = self.sight_mut(connection)?.details.take().unwrap_or_default();
        let named = |details: &Details| details.listed.len() + details.asleep.len() + details.scales.len();
        if named(&details) > details.sweep_at {
            let dead: Vec<_> =
                details.listed.as_slice().iter().copied().filter(|&actor| self.known_row(actor).is_none()).collect();
            for actor in dead {
                details.listed.remove(actor);
            }
            details.asleep.retain(|&actor| self.contains(actor));
            details.scales.retain(|&actor, _| self.contains(actor));
            details.sweep_at = 2 * named(&details) + 16;
        }
        details.reviews.push(actor);
        Ok(self.sights[connection.index()].details.insert(details))
    }
}
