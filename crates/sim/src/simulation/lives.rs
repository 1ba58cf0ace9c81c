//! How the simulated game begins and ends its actors, and its worlds.

use fastrand::Rng;
use repgraph::{Actor, ActorId, Dormancy, Error, LevelId, Map, SpaceId};

use super::classes::{KINDS, State};
use super::model::{Entity, Eye, History, Holder, Life, Round, Site, Snapshot, Standing, Tag};
use super::plan::{LEVELS, MAX_SEATS, one_in};
use super::report::{Checked, Path};
use super::run::Run;

/// Ids up to here are the map's, and those just above are the ones that the game chooses again and again.
const MAP_IDS: u64 = 100;
const CHOSEN_IDS: u64 = 12;
const STALE_CALL_TICKS: u64 = 20;

impl Run {
    fn enter(&mut self, actor: Actor, id: ActorId, class: usize, state: State) -> Tag {
        let (settings, tag) = (&self.plan.classes[class], self.model.round.entities.len());
        let position = state.place.as_ref().map(|place| place.position);
        let (cull_distance, is_always_relevant) = (settings.cull_distance, settings.always_relevant);
        let had_children = self.model.round.entities.iter().any(|other| other.id == id && other.had_children);
        self.model.round.entities.push(Entity {
            actor,
            id,
            class,
            life: Life::Alive,
            site: Site { position, cull_distance, space: 0, level: None, is_always_relevant },
            is_hidden: false,
            owner: None,
            handed_over_at: 0,
            parent: None,
            had_children,
            base: None,
            instigator: None,
            groups: 0,
            listed: 0,
            dormancy: settings.dormancy,
            asleep: 0,
            standing: Standing::default(),
            near: 0,
            lingering: 0,
            lingers_until: Default::default(),
            priority: settings.priority,
            scales: [1.0; MAX_SEATS],
            period: self.period(settings.frequency),
            is_from_map: false,
            uprooted_at: None,
            end: None,
            now: Snapshot::new(state.clone()),
            staged: None,
            snapshots: History::starting_with(Snapshot::new(state)),
            standings: History::starting_with(Standing::default()),
        });
        self.model.present.push(tag);
        self.model.touched.push(tag);
        tag
    }

    pub(super) fn period(&self, frequency: Option<f32>) -> u32 {
        frequency.map_or(1, |frequency| (self.plan.ticks_a_second as f32 / frequency).ceil() as u32)
    }

    pub(super) fn spawn(&mut self, id: Option<ActorId>, class: usize) -> Checked<Tag> {
        let state = self.new_state(class, self.model.round.entities.len());
        let actor = (KINDS[class].spawn)(&mut self.server, id, &state)?;
        let id = self.server.id(actor)?;
        let tag = self.enter(actor, id, class, state);
        self.server.set_user_data(actor, tag as u64)?;
        self.trace.note(None, Some(tag), || format!("is spawned, a {} with the id {id}", KINDS[class].name));
        Ok(tag)
    }

    /// Starts a round with the map of this seed. The same seed gives the same map.
    pub(super) fn reset_world(&mut self, map_seed: u64) -> Checked {
        let rng = std::mem::replace(&mut self.rng, Rng::with_seed(map_seed));
        let (mut builder, mut placed) = (Map::builder(self.server.world().schema()), Vec::new());
        for tag in 0..self.plan.map_actors {
            let (class, space) = (self.rng.usize(..KINDS.len()), u32::from(one_in(&mut self.rng, 8)));
            let (state, level) = (self.new_state(class, tag), one_in(&mut self.rng, 6).then(|| self.rng.u8(..LEVELS)));
            builder.space(SpaceId(space)).level(level.map(|level| LevelId(level.into())));
            (KINDS[class].add_to_map)(&mut builder, ActorId(tag as u64 + 1), &state)?;
            placed.push((class, state, space, level));
        }
        self.rng = rng;
        let map = Some(builder.build()?).filter(|map| !map.is_empty());
        self.server.reset_world(map.clone())?;
        self.trace.note(None, None, || "the world is reset".into());

        let model = &mut self.model;
        let former = std::mem::replace(&mut model.round, Round { map, ..Round::default() });
        model.past_rounds.push(Round { end: Some(model.tick), ..former });
        (model.present, model.ghosts, model.touched, self.movers, self.recent) = Default::default();
        model.sights.iter_mut().for_each(|sight| (sight.eyes, sight.groups) = (vec![Eye::default()], 0));
        (self.is_playing, self.replaced) = (false, None);
        for (id, (class, state, space, level)) in (1..).map(ActorId).zip(placed) {
            let actor = self.server.world().find(id).ok_or(Error::UnknownActor(id))?;
            let tag = self.enter(actor, id, class, state);
            let entity = self.model.edit(tag);
            (entity.is_from_map, entity.site.space, entity.site.level) = (true, space, level);
            entity.dormancy = if entity.dormancy == Dormancy::Never { Dormancy::Never } else { Dormancy::Initial };
        }
        while self.model.present.len() < self.plan.population {
            let class = self.rng.usize(..KINDS.len());
            self.spawn(None, class)?;
        }
        Ok(())
    }

    pub(super) fn end(&mut self, tag: Tag) -> Checked {
        let (entity, is_torn_off) = (self.model.entity(tag), one_in(&mut self.rng, 4));
        let (actor, class) = (entity.actor, entity.class);
        self.trace.note(None, Some(tag), || if is_torn_off { "is torn off" } else { "is despawned" }.into());
        if is_torn_off {
            self.server.tear_off(actor)?
        } else {
            self.server.despawn(actor)?
        }
        if is_torn_off || self.plan.classes[class].final_state {
            self.model.flush(tag);
        }
        self.model.kill(tag, is_torn_off);
        self.movers.retain(|&mover| mover != tag);
        Ok(())
    }

    /// A player's actor comes back with its id and its owner, who goes on calling the old one until it hears.
    pub(super) fn respawn_owned(&mut self, _: Tag) -> Checked {
        let owned =
            self.model.find(|entity| entity.life == Life::Alive && entity.now.seat.is_some() && !entity.is_from_map);
        let Some(tag) = self.rng.choice(owned) else { return Ok(()) };
        let Entity { id, class, now: Snapshot { seat: Some(seat), .. }, .. } = *self.model.entity(tag) else {
            return Ok(());
        };
        let Some(connection) = self.model.sights[seat].connection else { return Ok(()) };
        self.end(tag)?;
        let heir = self.spawn(Some(id), class)?;
        self.server.set_owner(self.model.entity(heir).actor, connection)?;
        self.model.set_owner(heir, Some(Holder::Seat(seat)));
        self.replaced = Some((seat, [tag, heir], self.model.tick + STALE_CALL_TICKS));
        Ok(())
    }

    /// Ends an actor, and spawns another, at times with the same id.
    pub(super) fn replace(&mut self, tag: Tag) -> Checked {
        let &Entity { id, class, is_from_map, .. } = self.model.entity(tag);
        self.end(tag)?;
        let id = match self.rng.u8(..6) {
            0 if !is_from_map => Some(id),
            1 => Some(ActorId(MAP_IDS + self.rng.u64(1..=CHOSEN_IDS))),
            _ => None,
        };
        let id = id.filter(|&id| self.server.world().find(id).is_none());
        if id.is_some_and(|id| self.model.round.entities.iter().any(|entity| entity.id == id)) {
            self.paths.count(Path::IdReused);
        }
        let class = if self.rng.bool() { class } else { self.rng.usize(..KINDS.len()) };
        let spawned = self.spawn(id, class)?;
        self.recent[self.rng.usize(..self.recent.len())] = Some(spawned);
        if self.rng.bool() { self.jump(spawned) } else { Ok(()) }
    }

    /// In one tick, an actor gives its id to a successor, which takes a child. Any of the three may be called.
    pub(super) fn hand_down(&mut self, tag: Tag) -> Checked {
        let (other, &Entity { id, class, is_from_map, parent, .. }) = (self.any_actor(), self.model.entity(tag));
        let child = parent.filter(|_| self.rng.bool()).unwrap_or(other);
        if is_from_map || child == tag {
            return Ok(());
        }
        self.maybe_call([child, tag])?;
        self.end(tag)?;
        let heir = self.spawn(Some(id), class)?;
        self.paths.count(Path::IdReused);
        self.recent[self.rng.usize(..self.recent.len())] = Some(heir);
        self.give_parent(child, heir)?;
        self.maybe_call([child, heir])
    }

    fn maybe_call(&mut self, tags: [Tag; 2]) -> Checked {
        tags.into_iter().try_for_each(|tag| if self.rng.bool() { self.call_from_server(tag) } else { Ok(()) })
    }
}
