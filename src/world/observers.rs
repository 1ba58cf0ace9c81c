//! What each connection looks from, subscribes to and owns.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};

use super::Flags;
use super::list::ActorList;
use super::registry::Registry;
use super::viewer::Viewer;
use crate::error::{Error, Result};
use crate::ids::{Actor, ActorId, ClassId, ConnectionId, GroupId, LevelId, SpaceId};
use crate::prefetch::prefetch;

/// The most viewers of one connection.
pub(crate) const MAX_VIEWERS: usize = 16;

/// One connection, as the world knows it.
pub(crate) struct Observer {
    /// `None` while the index is not in use.
    connection: Option<ConnectionId>,
    viewers: SmallVec<[Viewer; 1]>,
    cull_scale: f32,
    rescan: bool,
    /// Spares most ticks a look at the details.
    has_reviews: bool,
    details: Option<Box<Details>>,
}

/// What not every connection has. An [`Observer`] lends them only to be read.
#[derive(Default)]
#[repr(C)]
pub(crate) struct Details {
    /// Every tick reads these four.
    pub(crate) groups: Vec<GroupId>,
    /// Owned through any chain, and relevant for that.
    pub(crate) owned: ActorList,
    pub(crate) listed: ActorList,
    /// The living pawns that it possesses, the latest last.
    pawns: SmallVec<[Actor; 2]>,

    /// Where each group is in the list.
    subscribed: FxHashMap<GroupId, usize>,
    pub(crate) levels: FxHashSet<LevelId>,
    /// Owned through any chain, but of a class that ignores ownership.
    owned_apart: FxHashSet<Actor>,
    pub(crate) asleep: FxHashSet<Actor>,
    pub(crate) concealed: FxHashSet<Actor>,
    /// In a mirror, by class: those whose actors are seen only while they are listed, and those ghosts that are seen.
    withheld: Option<Arc<[bool]>>,
    seen_ghosts: FxHashSet<ActorId>,
    pub(crate) scales: FxHashMap<Actor, f32>,
    reviews: Vec<Actor>,
    /// How many preferences there may be before those for dead actors are swept out.
    sweep_at: usize,
}

/// What the game can set for one actor on one connection.
#[derive(Clone, Copy)]
pub(crate) enum Preference {
    Listed(bool),
    Concealed(bool),
    Asleep(bool),
    PriorityScale(f32),
}

impl Details {
    fn sweep(&mut self, registry: &Registry) {
        let count = |details: &Self| {
            details.listed.len() + details.concealed.len() + details.asleep.len() + details.scales.len()
        };
        if count(self) > self.sweep_at {
            for actor in self.listed.as_slice().to_vec() {
                self.listed.set(actor, registry.row_with(actor, Flags::PRESENT).is_some());
            }
            // One that died in this tick can still be sent for its last call or state.
            self.concealed.retain(|&actor| registry.row_with(actor, Flags::PRESENT).is_some());
            self.asleep.retain(|&actor| registry.readable_row(actor).is_some());
            self.scales.retain(|&actor, _| registry.readable_row(actor).is_some());
            self.sweep_at = 2 * count(self) + 16;
        }
    }
}

impl Observer {
    fn new(connection: Option<ConnectionId>) -> Self {
        let viewers = smallvec![Viewer::default()];
        Self { connection, viewers, cull_scale: 1.0, rescan: false, has_reviews: false, details: None }
    }

    #[inline]
    pub(crate) fn viewers(&self) -> &[Viewer] {
        &self.viewers
    }

    #[inline]
    pub(crate) fn cull_scale(&self) -> f32 {
        self.cull_scale
    }

    pub(crate) fn set_cull_scale(&mut self, scale: f32) {
        self.rescan |= std::mem::replace(&mut self.cull_scale, scale) != scale;
    }

    /// Whether everything that the connection holds must be looked at again in this tick.
    #[inline]
    pub(crate) fn needs_rescan(&self) -> bool {
        self.rescan
    }

    #[inline]
    pub(crate) fn details(&self) -> Option<&Details> {
        self.details.as_deref()
    }

    /// The actors whose [`Preference`] was set in this tick.
    #[inline]
    pub(crate) fn reviews(&self) -> &[Actor] {
        self.details().filter(|_| self.has_reviews).map_or(&[], |details| &details.reviews)
    }

    pub(crate) fn is_subscribed(&self, group: GroupId) -> bool {
        self.details().is_some_and(|details| details.subscribed.contains_key(&group))
    }

    #[inline]
    pub(crate) fn concealed(&self) -> Option<&FxHashSet<Actor>> {
        self.details().map(|details| &details.concealed).filter(|concealed| !concealed.is_empty())
    }

    #[inline]
    pub(crate) fn prefetch_details(&self) {
        if let Some(details) = self.details() {
            prefetch(details, std::mem::offset_of!(Details, subscribed));
        }
    }

    #[inline]
    pub(crate) fn pawns(&self) -> &[Actor] {
        self.details().map_or(&[], |details| &details.pawns)
    }

    /// Makes a pawn the first viewer's target, unless a viewer has it already.
    pub(crate) fn add_pawn(&mut self, pawn: Actor) {
        // A pawn and its parents are never concealed.
        self.rescan |= self.concealed().is_some();
        let pawns = &mut self.details.get_or_insert_default().pawns;
        pawns.retain(|other| *other != pawn);
        pawns.push(pawn);
        if !self.is_watching(pawn) {
            self.viewers[0].target = Some(pawn);
            self.viewers[0].follows |= self.viewers[0].position().is_none();
        }
    }

    /// If the first viewer had this one, it goes back to the latest pawn that no viewer has.
    pub(super) fn remove_pawn(&mut self, pawn: Actor) {
        self.rescan |= self.concealed().is_some();
        self.details.iter_mut().for_each(|details| details.pawns.retain(|other| *other != pawn));
        if self.viewers[0].target == Some(pawn)
            && let Some(&former) = self.pawns().iter().rfind(|&&other| !self.is_watching(other))
        {
            self.viewers[0].target = Some(former);
        }
    }

    fn is_watching(&self, target: Actor) -> bool {
        self.viewers.iter().any(|viewer| viewer.target == Some(target))
    }

    pub(super) fn drop_target(&mut self, target: Actor) {
        for viewer in self.viewers.iter_mut().filter(|viewer| viewer.target == Some(target)) {
            viewer.target = None;
        }
    }

    /// Returns whether that was a change.
    pub(crate) fn set_subscribed(&mut self, group: GroupId, subscribed: bool) -> bool {
        if self.is_subscribed(group) == subscribed {
            return false;
        }
        let details = self.details.get_or_insert_default();
        if subscribed {
            details.subscribed.insert(group, details.groups.len());
            details.groups.push(group);
        } else if let Some(at) = details.subscribed.remove(&group) {
            details.groups.swap_remove(at);
            details.subscribed.extend(details.groups.get(at).map(|&moved| (moved, at)));
        }
        self.rescan = true;
        true
    }

    /// Returns whether that was a change.
    pub(crate) fn set_level_loaded(&mut self, level: LevelId, loaded: bool) -> bool {
        let levels = &mut self.details.get_or_insert_default().levels;
        let changed = if loaded { levels.insert(level) } else { levels.remove(&level) };
        self.rescan |= changed;
        changed
    }

    pub(crate) fn set_levels(&mut self, levels: FxHashSet<LevelId>) {
        if self.details().map_or(!levels.is_empty(), |details| details.levels != levels) {
            self.details.get_or_insert_default().levels = levels;
            self.rescan = true;
        }
    }

    pub(super) fn withhold(&mut self, classes: Option<Arc<[bool]>>) {
        self.details.get_or_insert_default().withheld = classes;
        self.rescan = true;
    }

    #[inline]
    pub(crate) fn withholds_any(&self) -> bool {
        self.details().is_some_and(|details| details.withheld.is_some())
    }

    pub(crate) fn withholds(&self, class: ClassId) -> bool {
        self.details().and_then(|details| details.withheld.as_ref()).is_some_and(|withheld| withheld[class.index()])
    }

    pub(crate) fn has_seen_ghost(&self, id: ActorId) -> bool {
        self.details().is_some_and(|details| details.seen_ghosts.contains(&id))
    }

    pub(super) fn set_ghost_seen(&mut self, id: ActorId, is_seen: bool) {
        let ghosts = &mut self.details.get_or_insert_default().seen_ghosts;
        self.rescan |= if is_seen { ghosts.insert(id) } else { ghosts.remove(&id) };
    }

    pub(super) fn set_owned(&mut self, actor: Actor, owned: bool, ignores_ownership: bool) {
        let details = self.details.get_or_insert_default();
        match (ignores_ownership, owned) {
            (false, _) => details.owned.set(actor, owned),
            (true, true) => details.owned_apart.insert(actor),
            (true, false) => details.owned_apart.remove(&actor),
        };
    }

    fn owned(&self) -> impl Iterator<Item = Actor> {
        self.details.iter().flat_map(|details| details.owned.as_slice().iter().chain(&details.owned_apart)).copied()
    }

    /// Returns whether the connection may have lost sight of the actor.
    pub(super) fn set_preference(&mut self, registry: &Registry, actor: Actor, preference: Preference) -> bool {
        let details = self.details.get_or_insert_default();
        details.sweep(registry);
        details.reviews.push(actor);
        self.has_reviews = true;
        match preference {
            Preference::Listed(listed) => return details.listed.set(actor, listed) && !listed,
            Preference::Concealed(true) => return details.concealed.insert(actor),
            Preference::Concealed(false) => _ = details.concealed.remove(&actor),
            Preference::Asleep(true) => _ = details.asleep.insert(actor),
            Preference::Asleep(false) => _ = details.asleep.remove(&actor),
            Preference::PriorityScale(1.0) => _ = details.scales.remove(&actor),
            Preference::PriorityScale(scale) => _ = details.scales.insert(actor, scale),
        }
        false
    }
}

/// By the connections' indices.
#[derive(Default)]
pub(crate) struct Observers(Vec<Observer>);

impl Observers {
    /// Whoever has this index now. For the tick, which also serves connections that have ended.
    #[inline]
    pub(crate) fn at(&self, index: usize) -> &Observer {
        &self.0[index]
    }

    #[inline]
    pub(crate) fn get(&self, connection: ConnectionId) -> Result<&Observer> {
        match self.0.get(connection.index()) {
            Some(observer) if observer.connection == Some(connection) => Ok(observer),
            _ => Err(Error::StaleConnection(connection)),
        }
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, connection: ConnectionId) -> Result<&mut Observer> {
        self.get(connection)?;
        Ok(&mut self.0[connection.index()])
    }

    /// The open ones, in the order of their indices.
    pub(super) fn iter(&self) -> impl Iterator<Item = (ConnectionId, &Observer)> {
        self.0.iter().filter_map(|observer| Some((observer.connection?, observer)))
    }

    /// At least as many as are open.
    pub(super) fn capacity(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn open(&mut self, connection: ConnectionId) {
        self.0.resize_with(self.0.len().max(connection.index() + 1), || Observer::new(None));
        self.0[connection.index()] = Observer::new(Some(connection));
    }

    /// Returns what the connection owned through any chain, in order.
    pub(super) fn close(&mut self, connection: ConnectionId) -> Vec<Actor> {
        let closed = std::mem::replace(&mut self.0[connection.index()], Observer::new(None));
        let mut owned: Vec<_> = closed.owned().collect();
        owned.sort_unstable();
        owned
    }

    #[inline]
    pub(super) fn set_viewers(&mut self, registry: &Registry, connection: ConnectionId, new: &[Viewer]) -> Result<()> {
        if !(1..=MAX_VIEWERS).contains(&new.len()) {
            return Err(Error::invalid(format!("a connection has 1 to {MAX_VIEWERS} viewers, not {}", new.len())));
        }
        for viewer in new {
            viewer.check()?;
            viewer.actors().try_for_each(|actor| registry.living_row(actor).map(drop))?;
        }
        let observer = self.get_mut(connection)?;
        // An actor that lingers or is kept must go when no viewer is in its space any more.
        observer.rescan |= !observer.viewers.iter().map(Viewer::space).eq(new.iter().map(Viewer::space));
        observer.viewers.clear();
        observer.viewers.extend(new.iter().copied());
        Ok(())
    }

    #[inline]
    pub(crate) fn move_viewer(&mut self, connection: ConnectionId, to: Viewer) -> Result<()> {
        to.check()?;
        let viewer = &mut self.get_mut(connection)?.viewers[0];
        viewer.eye = to.eye;
        viewer.forward = to.forward;
        viewer.follows = false;
        Ok(())
    }

    #[inline]
    pub(crate) fn turn_viewer(&mut self, connection: ConnectionId, to: Viewer) -> Result<()> {
        to.check()?;
        self.get_mut(connection).map(|observer| observer.viewers[0].forward = to.forward)
    }

    /// `locate` gives the position and the space of a living actor.
    pub(super) fn follow_targets(&mut self, locate: impl Fn(Actor) -> Option<([f32; 3], SpaceId)>) {
        for Observer { viewers, rescan, .. } in &mut self.0 {
            for viewer in viewers.iter_mut().filter(|viewer| viewer.follows) {
                if let Some((position, space)) = viewer.target.and_then(&locate) {
                    *rescan |= viewer.space != space;
                    viewer.eye = position;
                    viewer.space = space;
                }
            }
        }
    }

    /// The connections with a viewer that passes a test.
    pub(super) fn with_viewer(&self, passes: impl Fn(&Viewer) -> bool) -> impl Iterator<Item = ConnectionId> {
        self.0.iter().filter(move |observer| observer.viewers.iter().any(&passes)).filter_map(|it| it.connection)
    }

    pub(crate) fn rescan_all(&mut self) {
        self.0.iter_mut().for_each(|observer| observer.rescan = true);
    }

    /// Forgets all but the connections, their cull scales, and the levels that their clients have loaded.
    pub(super) fn reset(&mut self) {
        for observer in &mut self.0 {
            let levels = observer.details.take().map(|details| details.levels).filter(|levels| !levels.is_empty());
            let details = levels.map(|levels| Box::new(Details { levels, ..Details::default() }));
            *observer = Observer { details, cull_scale: observer.cull_scale, ..Observer::new(observer.connection) };
        }
    }

    pub(super) fn end_tick(&mut self) {
        for observer in &mut self.0 {
            observer.rescan = false;
            if std::mem::take(&mut observer.has_reviews)
                && let Some(details) = &mut observer.details
            {
                details.reviews.clear();
            }
        }
    }

    #[cfg(feature = "internals")]
    pub(super) fn validate(&self, registry: &Registry, links: &super::links::Links) {
        let mut living_owned = 0;
        for (index, observer) in self.0.iter().enumerate() {
            assert!(observer.connection.is_none_or(|id| id.index() == index), "observer {index} is another's");
            assert!((1..=MAX_VIEWERS).contains(&observer.viewers.len()), "observer {index}'s count of viewers");
            for &pawn in observer.pawns() {
                let extra = registry.row_with(pawn, Flags::ALIVE).map(|row| links.of(registry, row));
                assert!(extra.is_some_and(|it| it.possessed && it.connection == observer.connection), "a stale pawn");
            }
            for actor in observer.owned() {
                let row = registry.row_with(actor, Flags::PRESENT).expect("an observer owns an actor that has left");
                assert_eq!(links.of(registry, row).connection, observer.connection, "the owner of row {row:?}");
                living_owned += usize::from(registry.is(row, Flags::ALIVE));
            }
        }
        let owned = registry.rows_with(Flags::ALIVE, 0).filter(|&row| links.of(registry, row).connection.is_some());
        assert_eq!(living_owned, owned.count(), "the count of owned actors");
    }
}
