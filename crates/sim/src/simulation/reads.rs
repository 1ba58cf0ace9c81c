//! The parts of the API that only read: range queries, samples, the elements of a change, and profiles.

use std::time::Duration;

use repgraph::graph::Region;
use repgraph::{Change, ElementChange, SpaceId, Vec3};

use super::classes::{Cargo, Core, Guarded, Place};
use super::model::{Entity, Model, Site, Tag};
use super::plan::pick;
use super::report::{Checked, Path, ensure};
use super::run::Run;

/// An attached actor is where its parent is.
fn site_of(model: &Model, entity: &Entity) -> Site {
    let parent = entity.parent.filter(|_| entity.now.is_attached);
    parent.map_or(entity.site, |parent| site_of(model, model.entity(parent)))
}

/// A list's changes must lead from its old value to its new one.
pub(super) fn check_elements(change: &Change) -> Checked {
    let Some(mut list) = change.old(Cargo::ITEMS) else { return Ok(()) };
    for element in change.elements(Cargo::ITEMS) {
        let was_there = match element {
            ElementChange::Added { key, value } => {
                list.insert(key, value);
                true
            }
            ElementChange::Changed { key, old, new } => std::mem::replace(&mut list[key], new) == old,
            ElementChange::Removed { key, old } => list.remove(key) == old,
        };
        ensure!(was_there, "notices", "{element:?} has the wrong old value");
    }
    ensure!(change.value(Cargo::ITEMS).as_ref() == Some(&list), "notices", "a list's changes lead to {list:?}");
    Ok(())
}

impl Run {
    /// Call it right after a tick, since a query sees the world as of the last one.
    pub(super) fn check_query(&mut self) -> Checked {
        let (centre, space) = (self.plan.position(&mut self.rng), self.rng.u32(..4) / 3);
        let (reach, is_box) = (pick(&mut self.rng, &[10.0, 60.0, 300.0]), self.rng.bool());
        let is_inside = |offset: Vec3| match is_box {
            true => offset.abs().max_element() <= reach,
            false => offset.length_squared() <= reach * reach,
        };
        let tags = self.model.find(|entity| {
            let site = site_of(&self.model, entity);
            site.space == space && site.position.is_some_and(|position| is_inside(position - centre))
        });
        let mut expected: Vec<_> = tags.into_iter().map(|tag| self.model.entity(tag).actor).collect();
        expected.sort_unstable();
        let region =
            if is_box { Region::cuboid(centre - reach, centre + reach) } else { Region::sphere(centre, reach) };
        let found = self.server.query(SpaceId(space), region);
        ensure!(found == expected, "queries", "{region:?} holds {expected:?}, and the query gave {found:?}");
        found.iter().for_each(|_| self.paths.count(Path::QueryChecked));
        Ok(())
    }

    /// A sample may be old, but is of this very actor, and holds no secret that the client has lost.
    pub(super) fn check_sample(&mut self, seat: usize, tag: Tag) -> Checked {
        let now = self.now.into();
        self.peer_mut(seat).client.advance_clock(now);
        let (peer, round) = (self.peer(seat), self.model.round(self.peer(seat).round));
        let Some((entity, shown)) = round.entities.get(tag).zip(peer.mirror.shown(tag)) else { return Ok(()) };
        let (client, id) = (&peer.client, entity.id);
        let count = client.sample(id, Core::COUNT);
        let mut states = entity.snapshots.between(0, peer.mirror.tick(tag));
        let was_real = states.any(|snapshot| Some(snapshot.state.core.count) == count);
        ensure!(was_real && client.sample(id, Core::TAG) == Some(tag as u32), "samples", "its count is {count:?}");
        let (position, secret) = (client.sample(id, Place::POSITION), client.sample(id, Guarded::OWNER_ONLY));
        ensure!(
            position.map(Vec3::is_finite) == shown.state.place.as_ref().map(|_| true),
            "samples",
            "at {position:?}"
        );
        ensure!(shown.is_owned || secret.unwrap_or(0) == 0, "secrecy", "a sample has the owner's {secret:?}");
        if count != Some(shown.state.core.count) {
            self.paths.count(Path::SampleBehind);
        }
        Ok(())
    }

    /// A connection that is being profiled is served by other code, which must keep the same promises.
    pub(super) fn profile(&mut self, _: Tag) -> Checked {
        if self.server.take_profile().is_some() {
            self.paths.count(Path::Profiled);
            self.server.stop_profiling();
        } else if self.rng.u8(..4) == 0 {
            self.server.start_profiling(2, || Duration::ZERO);
        }
        Ok(())
    }
}
