//! What each connection looks from, subscribes to and owns.

mod table;

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};

pub(crate) use self::table::Observers;
use super::Flags;
use super::list::ActorList;
use super::registry::Registry;
use super::viewer::Viewer;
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
    /// It is behind a gateway, and whether that must hear of it in this tick.
    is_remote: bool,
    is_touched: bool,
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
        let (rescan, has_reviews, is_remote, is_touched, details) = Default::default();
        Self { connection, viewers, cull_scale: 1.0, rescan, has_reviews, is_remote, is_touched, details }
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

    /// Every actor for which it has a [`Preference`]. Some may come twice, and some be dead.
    pub(crate) fn preferred(&self) -> impl Iterator<Item = Actor> {
        self.details().into_iter().flat_map(|details| {
            let hidden = details.concealed.iter().chain(&details.asleep).chain(details.scales.keys());
            details.listed.as_slice().iter().chain(hidden).copied()
        })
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

    /// `locate` is given a viewer's place among them, and its target.
    #[inline]
    fn follow_targets(&mut self, locate: impl Fn(usize, Option<Actor>) -> Option<([f32; 3], SpaceId)>) {
        for (place, viewer) in self.viewers.iter_mut().enumerate().filter(|(_, viewer)| viewer.follows) {
            if let Some((position, space)) = locate(place, viewer.target) {
                self.rescan |= viewer.space != space;
                viewer.eye = position;
                viewer.space = space;
            }
        }
    }

    #[inline]
    pub(super) fn put_viewers(&mut self, new: &[Viewer]) {
        // An actor that lingers or is kept must go when no viewer is in its space any more.
        self.rescan |= !self.viewers.iter().map(Viewer::space).eq(new.iter().map(Viewer::space));
        self.viewers.clear();
        self.viewers.extend(new.iter().copied());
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
