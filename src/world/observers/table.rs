//! All the observers.

use smallvec::SmallVec;

use super::{Details, MAX_VIEWERS, Observer};
use crate::bits::{BitSet, low_bits, ones};
use crate::error::{Error, Result};
use crate::ids::{Actor, ConnectionId, SpaceId};
use crate::world::registry::Registry;
use crate::world::viewer::Viewer;

#[derive(Default)]
pub(crate) struct Observers {
    /// By the connections' indices.
    all: Vec<Observer>,
    /// The spectators behind gateways. The tick's passes skip them, so that there can be very many.
    resting: BitSet,
    /// The indices of those behind gateways that were changed in this tick.
    touched: Vec<u32>,
    /// For each viewer of one that rests, the target that it is with, though its own position is old. Empty with no gateways.
    trails: Vec<SmallVec<[Option<Actor>; 1]>>,
}

/// The indices below `len` that are not in a set.
#[inline]
fn outside(set: &BitSet, len: usize) -> impl Iterator<Item = usize> {
    let lanes = move |word: usize| ones(!set.word(word) & low_bits((len - word * 64).min(64) as u32));
    (0..len.div_ceil(64)).flat_map(move |word| lanes(word).map(move |lane| word * 64 + lane))
}

impl Observers {
    /// Whoever has this index now. For the tick, which also serves connections that have ended.
    #[inline]
    pub(crate) fn at(&self, index: usize) -> &Observer {
        &self.all[index]
    }

    #[inline]
    pub(crate) fn get(&self, connection: ConnectionId) -> Result<&Observer> {
        match self.all.get(connection.index()) {
            Some(observer) if observer.connection == Some(connection) => Ok(observer),
            _ => Err(Error::StaleConnection(connection)),
        }
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, connection: ConnectionId) -> Result<&mut Observer> {
        if self.get(connection)?.is_remote {
            self.touch(connection.index);
        }
        Ok(&mut self.all[connection.index()])
    }

    #[inline(never)]
    fn touch(&mut self, index: u32) {
        if !std::mem::replace(&mut self.all[index as usize].is_touched, true) {
            self.resting.remove(index);
            self.touched.push(index);
        }
    }

    /// The indices of those behind gateways that were changed in this tick. Some may have been closed since.
    pub(crate) fn touched(&self) -> &[u32] {
        &self.touched
    }

    /// The open ones, in the order of their indices.
    pub(in crate::world) fn iter(&self) -> impl Iterator<Item = (ConnectionId, &Observer)> {
        self.all.iter().filter_map(|observer| Some((observer.connection?, observer)))
    }

    /// At least as many as are open.
    pub(in crate::world) fn capacity(&self) -> usize {
        self.all.len()
    }

    pub(crate) fn open(&mut self, connection: ConnectionId) {
        self.all.resize_with(self.all.len().max(connection.index() + 1), || Observer::new(None));
        self.all[connection.index()] = Observer::new(Some(connection));
        self.resting.remove(connection.index);
    }

    pub(crate) fn open_remote(&mut self, connection: ConnectionId) {
        self.open(connection);
        self.all[connection.index()].is_remote = true;
        self.trails.resize_with(self.all.len(), SmallVec::new);
        self.trails[connection.index()].clear();
        self.resting.insert(connection.index);
    }

    /// Returns what the connection owned through any chain, in order.
    pub(in crate::world) fn close(&mut self, connection: ConnectionId) -> Vec<Actor> {
        let closed = std::mem::replace(&mut self.all[connection.index()], Observer::new(None));
        if closed.is_remote {
            self.resting.insert(connection.index);
        }
        let mut owned: Vec<_> = closed.owned().collect();
        owned.sort_unstable();
        owned
    }

    #[inline]
    pub(in crate::world) fn set_viewers(
        &mut self,
        registry: &Registry,
        connection: ConnectionId,
        new: &[Viewer],
    ) -> Result<()> {
        if !(1..=MAX_VIEWERS).contains(&new.len()) {
            return Err(Error::invalid(format!("a connection has 1 to {MAX_VIEWERS} viewers, not {}", new.len())));
        }
        for viewer in new {
            viewer.check()?;
            viewer.actors().try_for_each(|actor| registry.living_row(actor).map(drop))?;
        }
        self.get_mut(connection)?.put_viewers(new);
        self.trails.get_mut(connection.index()).into_iter().for_each(SmallVec::clear);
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
    pub(in crate::world) fn follow_targets(&mut self, locate: impl Fn(Actor) -> Option<([f32; 3], SpaceId)>) {
        let all = outside(&self.resting, self.all.len());
        all.for_each(|index| self.all[index].follow_targets(|_, target| locate(target?)));
    }

    /// The same for one behind a gateway, which may have rested. A viewer with no living target is left at the
    /// `last_place` of the one that it was with. Its gateway follows the targets itself, so this is no change to tell.
    pub(in crate::world) fn catch_up(
        &mut self,
        index: usize,
        locate: impl Fn(Actor) -> Option<([f32; 3], SpaceId)>,
        last_place: impl Fn(Actor) -> Option<([f32; 3], SpaceId)>,
    ) {
        let (observer, trail) = (&mut self.all[index], &mut self.trails[index]);
        observer.follow_targets(|place, target| target.and_then(&locate).or_else(|| last_place((*trail.get(place)?)?)));
        trail.clear();
        if observer.pawns().is_empty() {
            trail.extend(observer.viewers.iter().map(|it| it.target.filter(|&to| it.follows && locate(to).is_some())));
        }
        observer.rescan &= !self.resting.contains(index as u32);
    }

    /// The connections with a viewer that passes a test. Those behind gateways may be left out.
    pub(in crate::world) fn with_viewer(&self, passes: impl Fn(&Viewer) -> bool) -> impl Iterator<Item = ConnectionId> {
        let all = outside(&self.resting, self.all.len()).map(|index| &self.all[index]);
        all.filter(move |observer| observer.viewers.iter().any(&passes)).filter_map(|it| it.connection)
    }

    pub(crate) fn rescan_all(&mut self) {
        outside(&self.resting, self.all.len()).for_each(|index| self.all[index].rescan = true);
    }

    /// Forgets all but the connections, their cull scales, and the levels that their clients have loaded.
    pub(in crate::world) fn reset(&mut self) {
        self.trails.iter_mut().for_each(SmallVec::clear);
        for observer in &mut self.all {
            let levels = observer.details.take().map(|details| details.levels).filter(|levels| !levels.is_empty());
            let details = levels.map(|levels| Box::new(Details { levels, ..Details::default() }));
            let Observer { connection, cull_scale, is_remote, is_touched, .. } = *observer;
            // A gateway has yet to hear of the levels that changed in this tick.
            let rescan = is_touched;
            *observer = Observer { details, cull_scale, is_remote, is_touched, rescan, ..Observer::new(connection) };
        }
    }

    pub(in crate::world) fn end_tick(&mut self) {
        outside(&self.resting, self.all.len()).for_each(|index| {
            let observer = &mut self.all[index];
            observer.rescan = false;
            if std::mem::take(&mut observer.has_reviews)
                && let Some(details) = &mut observer.details
            {
                details.reviews.clear();
            }
        });
        for index in self.touched.drain(..) {
            let observer = &mut self.all[index as usize];
            if std::mem::take(&mut observer.is_touched) && observer.pawns().is_empty() {
                self.resting.insert(index);
            }
        }
    }

    #[cfg(feature = "internals")]
    pub(in crate::world) fn validate(&self, registry: &Registry, links: &crate::world::links::Links) {
        use crate::world::Flags;
        let mut living_owned = 0;
        for (index, observer) in self.all.iter().enumerate() {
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
        let is_owned_here = |&row: &_| links.of(registry, row).connection.is_some_and(|it| !it.is_elsewhere());
        let owned = registry.rows_with(Flags::ALIVE, 0).filter(is_owned_here);
        assert_eq!(living_owned, owned.count(), "the count of owned actors");
    }
}
