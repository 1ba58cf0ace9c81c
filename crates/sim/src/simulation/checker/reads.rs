//! The parts of the API that only read: range queries, samples, and the elements of a change.

use repgraph::graph::Region;
use repgraph::{Change, ElementChange, SpaceId, Vec3};

use super::SeatCheck;
use crate::simulation::Context;
use crate::simulation::classes::{Cargo, Core, Guarded, Place};
use crate::simulation::game::Game;
use crate::simulation::model::{Entity, Model, Site, Tag};
use crate::simulation::plan::pick;
use crate::simulation::report::{Checked, Path, ensure};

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

/// Must come right after a tick, since a query sees the world as of the last one.
pub(super) fn check_query(cx: &mut Context, game: &Game) -> Checked {
    let (centre, space) = (cx.plan.position(&mut cx.rng), cx.rng.u32(..4) / 3);
    let (reach, is_box) = (pick(&mut cx.rng, &[10.0, 60.0, 300.0]), cx.rng.bool());
    let model = game.model();
    let is_inside = |offset: Vec3| match is_box {
        true => offset.abs().max_element() <= reach,
        false => offset.length_squared() <= reach * reach,
    };
    let tags = model.find(|entity| {
        let site = site_of(model, entity);
        site.space == space && site.position.is_some_and(|position| is_inside(position - centre))
    });
    let mut expected: Vec<_> = tags.into_iter().map(|tag| model.entity(tag).actor).collect();
    expected.sort_unstable();
    let region = if is_box { Region::cuboid(centre - reach, centre + reach) } else { Region::sphere(centre, reach) };
    let found = game.server().query(SpaceId(space), region);
    ensure!(found == expected, "queries", "{region:?} holds {expected:?}, and the query gave {found:?}");
    found.iter().for_each(|_| cx.paths.count(Path::QueryChecked));
    Ok(())
}

impl SeatCheck<'_> {
    /// A sample may be old, but is of this very actor, and holds no secret that the client has lost.
    pub fn check_sample(&mut self, tag: Tag) -> Checked {
        let round = self.round;
        let Some((entity, shown)) = round.entities.get(tag).zip(self.account.mirror.shown(tag)) else { return Ok(()) };
        let (client, id) = (&self.player.client, entity.id);
        let count = client.sample(id, Core::COUNT);
        let mut states = entity.snapshots.between(0, self.account.mirror.tick(tag));
        let was_real = states.any(|snapshot| Some(snapshot.state.core.count) == count);
        ensure!(was_real && client.sample(id, Core::TAG) == Some(tag as u32), "samples", "its count is {count:?}");
        let (position, secret) = (client.sample(id, Place::POSITION), client.sample(id, Guarded::OWNER_ONLY));
        let is_placed = position.is_some() == shown.state.place.is_some() && position.is_none_or(Vec3::is_finite);
        ensure!(is_placed, "samples", "at {position:?}");
        let in_world = client.sample_position(id);
        let is_in_world = in_world
            .map_or(position.is_none() || client.actor(id).is_some_and(|it| it.is_attached()), |at| at.is_finite());
        ensure!(is_in_world, "samples", "in the world at {in_world:?}");
        ensure!(shown.is_owned || secret.unwrap_or(0) == 0, "secrecy", "a sample has the owner's {secret:?}");
        self.cx.paths.count_if(count != Some(shown.state.core.count), Path::SampleBehind);
        Ok(())
    }
}
