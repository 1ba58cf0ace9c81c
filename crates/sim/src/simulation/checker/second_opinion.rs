//! Holds the simulation's fast relevancy against the [`Oracle`], so that a mistake in it cannot hide one in the engine.

use repgraph::{GroupId, LevelId, Owner, SpaceId};

use crate::simulation::Context;
use crate::simulation::model::{Entity, Holder, Model, Sight, Tag};
use crate::simulation::plan::{GROUPS, LEVELS, Plan};
use crate::simulation::report::{Checked, ensure};
use crate::{ModelViewer, Oracle};

fn groups_in(bits: u8) -> impl Iterator<Item = GroupId> {
    (0..GROUPS).filter(move |group| bits >> group & 1 != 0).map(|group| GroupId(group.into()))
}

/// Must come right after a tick in which no actor ended.
pub fn ask_the_oracle(cx: &mut Context, model: &Model) -> Checked {
    let mut oracle = Oracle::default();
    model.present.iter().for_each(|&tag| tell_of_actor(&cx.plan, model, &mut oracle, model.entity(tag)));
    model.sights.iter().enumerate().for_each(|(seat, sight)| tell_of_seat(&cx.plan, model, &mut oracle, seat, sight));
    oracle.tick(cx.now);
    for (seat, sight) in model.sights.iter().enumerate() {
        let Some(relevant) = sight.connection.map(|connection| oracle.relevant(connection)) else { continue };
        for &tag in &model.present {
            let entity = model.entity(tag);
            let must = entity.standing.must >> seat & 1 != 0;
            cx.trace.subject = (Some(seat), Some(tag));
            ensure!(relevant.contains(&entity.actor) == must, "oracle", "only the model has it relevant: {must}");
        }
    }
    Ok(())
}

fn tell_of_actor(plan: &Plan, model: &Model, oracle: &mut Oracle, entity: &Entity) {
    let (told, settings, site) = (oracle.actor(entity.actor), &plan.classes[entity.class], entity.site);
    let handle = |tag: Tag| model.entity(tag).actor;
    (told.position, told.space, told.cull_distance) = (site.position, SpaceId(site.space), site.cull_distance);
    (told.level, told.hidden) = (site.level.map(|level| LevelId(level.into())), entity.is_hidden);
    (told.owner_only, told.use_owner_relevancy) = (settings.owner_only, settings.use_owner_relevancy);
    (told.ignore_ownership, told.is_attached) = (settings.ignore_ownership, entity.now.is_attached);
    [told.parent, told.base, told.instigator] =
        [entity.parent, entity.base, entity.instigator].map(|link| link.map(handle));
    told.is_possessed = entity.now.is_possessed;
    told.groups = groups_in(entity.groups).collect();
    told.owner = entity.owner.and_then(|owner| match owner {
        Holder::Seat(seat) => model.sights[seat].connection.map(Owner::Connection),
        Holder::Actor(tag) => Some(Owner::Actor(handle(tag))),
    });
    // To the oracle, a node that offers its actors to all is the same as their being always relevant.
    let follows_owner = settings.use_owner_relevancy && entity.owner.is_some();
    let is_routed = !(follows_owner || settings.owner_only || entity.is_hidden || entity.parent.is_some());
    told.always_relevant = site.is_always_relevant || is_routed && model.route(entity.class).ignores_distance();
}

fn tell_of_seat(plan: &Plan, model: &Model, oracle: &mut Oracle, seat: usize, sight: &Sight) {
    let Some(connection) = sight.connection else { return };
    let living = |tag: Option<Tag>| Some(model.entity(tag?).actor).filter(|it| oracle.actors.contains_key(it));
    let viewers = sight.eyes.iter().map(|eye| ModelViewer {
        position: eye.position,
        space: SpaceId(eye.space),
        controller: living(eye.controller),
        target: living(eye.target),
        follows: eye.follows,
    });
    let (viewers, told) = (viewers.collect(), oracle.connection(connection));
    (told.viewers, told.groups) = (viewers, groups_in(sight.groups).collect());
    told.cull_scale = sight.cull_scale;
    told.levels.extend((0..LEVELS).filter(|at| sight.levels >> at & 1 != 0).map(|at| LevelId(at.into())));
    for entity in model.present.iter().map(|&tag| model.entity(tag)) {
        let is_fogged = plan.fogged_class == Some(entity.class) && model.fog.hides(connection, entity.id);
        told.listed.extend((entity.listed >> seat & 1 != 0).then_some(entity.actor));
        told.filtered.extend((is_fogged || entity.concealed >> seat & 1 != 0).then_some(entity.actor));
    }
}
