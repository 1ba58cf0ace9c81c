//! Holds the simulation's fast relevancy against the [`Oracle`], so that a mistake in it cannot hide one in the engine.

use repgraph::{GroupId, LevelId, Owner, SpaceId};

use super::model::{Entity, Holder, Sight, Tag};
use super::plan::{GROUPS, LEVELS};
use super::report::{Checked, ensure};
use super::run::Run;
use crate::{ModelViewer, Oracle};

fn groups_in(bits: u8) -> impl Iterator<Item = GroupId> {
    (0..GROUPS).filter(move |group| bits >> group & 1 != 0).map(|group| GroupId(group.into()))
}

impl Run {
    /// Call it right after a tick in which no actor ended.
    pub(super) fn ask_the_oracle(&mut self) -> Checked {
        let mut oracle = Oracle::default();
        self.model.present.iter().for_each(|&tag| self.tell_of_actor(&mut oracle, self.model.entity(tag)));
        self.model.sights.iter().enumerate().for_each(|(seat, sight)| self.tell_of_seat(&mut oracle, seat, sight));
        oracle.tick(self.now);
        for (seat, sight) in self.model.sights.iter().enumerate() {
            let Some(relevant) = sight.connection.map(|connection| oracle.relevant(connection)) else { continue };
            for &tag in &self.model.present {
                let entity = self.model.entity(tag);
                let must = entity.standing.must >> seat & 1 != 0;
                self.trace.subject = (Some(seat), Some(tag));
                ensure!(relevant.contains(&entity.actor) == must, "oracle", "only the model has it relevant: {must}");
            }
        }
        Ok(())
    }

    fn tell_of_actor(&self, oracle: &mut Oracle, entity: &Entity) {
        let (model, settings, site) = (oracle.actor(entity.actor), &self.plan.classes[entity.class], entity.site);
        let handle = |tag: Tag| self.model.entity(tag).actor;
        (model.position, model.space, model.cull_distance) = (site.position, SpaceId(site.space), site.cull_distance);
        (model.level, model.hidden) = (site.level.map(|level| LevelId(level.into())), entity.is_hidden);
        (model.owner_only, model.use_owner_relevancy) = (settings.owner_only, settings.use_owner_relevancy);
        (model.ignore_ownership, model.is_attached) = (settings.ignore_ownership, entity.now.is_attached);
        [model.parent, model.base, model.instigator] =
            [entity.parent, entity.base, entity.instigator].map(|link| link.map(handle));
        model.groups = groups_in(entity.groups).collect();
        model.owner = entity.owner.and_then(|owner| match owner {
            Holder::Seat(seat) => self.model.sights[seat].connection.map(Owner::Connection),
            Holder::Actor(tag) => Some(Owner::Actor(handle(tag))),
        });
        // To the oracle, a node that offers its actors to all is the same as their being always relevant.
        let follows_owner = settings.use_owner_relevancy && entity.owner.is_some();
        let is_routed = !(follows_owner || settings.owner_only || entity.is_hidden || entity.parent.is_some());
        model.always_relevant =
            site.is_always_relevant || is_routed && self.model.route(entity.class).ignores_distance();
    }

    fn tell_of_seat(&self, oracle: &mut Oracle, seat: usize, sight: &Sight) {
        let Some(connection) = sight.connection else { return };
        let living = |tag: Option<Tag>| Some(self.model.entity(tag?).actor).filter(|it| oracle.actors.contains_key(it));
        let viewers = sight.eyes.iter().map(|eye| ModelViewer {
            position: eye.position,
            space: SpaceId(eye.space),
            controller: living(eye.controller),
            target: living(eye.target),
            follows: eye.follows,
        });
        let (viewers, model) = (viewers.collect(), oracle.connection(connection));
        (model.viewers, model.groups) = (viewers, groups_in(sight.groups).collect());
        model.levels.extend((0..LEVELS).filter(|at| sight.levels >> at & 1 != 0).map(|at| LevelId(at.into())));
        for entity in self.model.present.iter().map(|&tag| self.model.entity(tag)) {
            let is_fogged = self.plan.fogged_class == Some(entity.class) && self.model.fog.hides(connection, entity.id);
            model.listed.extend((entity.listed >> seat & 1 != 0).then_some(entity.actor));
            model.filtered.extend(is_fogged.then_some(entity.actor));
        }
    }
}
