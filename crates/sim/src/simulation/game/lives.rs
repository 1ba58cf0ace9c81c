//! How the simulated game begins and ends its actors, and its worlds.

use repgraph::{Actor, ActorId, Dormancy, Error, LevelId, Map, SpaceId};

use super::Game;
use super::writes::new_state;
use crate::portable::Rng;
use crate::simulation::Context;
use crate::simulation::classes::{KINDS, State};
use crate::simulation::model::{Entity, Eye, History, Holder, Life, Round, Site, Snapshot, Standing, Tag};
use crate::simulation::plan::{LEVELS, MAX_SEATS, one_in, pick};
use crate::simulation::report::{Checked, Path};

/// Ids up to here are the map's, and those just above are the ones that the game chooses again and again.
const MAP_IDS: u64 = 100;
const CHOSEN_IDS: u64 = 12;
/// How long an owner goes on calling an actor that was replaced.
const STALE_CALL_TICKS: u64 = 20;

impl Game {
    fn enter(&mut self, cx: &Context, actor: Actor, id: ActorId, class: usize, state: State) -> Tag {
        let (settings, tag) = (&cx.plan.classes[class], self.model.round.entities.len());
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
            concealed: 0,
            dormancy: settings.dormancy,
            asleep: 0,
            standing: Standing::default(),
            near: 0,
            lingering: 0,
            lingers_until: Default::default(),
            refused: 0,
            grace_until: Default::default(),
            priority: settings.priority,
            scales: [1.0; MAX_SEATS],
            period: cx.plan.period(settings.frequency),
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

    pub(super) fn spawn(&mut self, cx: &mut Context, id: Option<ActorId>, class: usize) -> Checked<Tag> {
        let state = new_state(cx, class, self.model.round.entities.len());
        let actor = (KINDS[class].spawn)(&mut self.server, id, &state)?;
        let id = self.server.id(actor)?;
        let tag = self.enter(cx, actor, id, class, state);
        self.server.set_user_data(actor, tag as u64)?;
        cx.trace.note(None, Some(tag), || format!("is spawned, a {} with the id {id}", KINDS[class].name));
        Ok(tag)
    }

    /// Starts a round with the map of this seed. The same seed gives the same map.
    pub fn reset_world(&mut self, cx: &mut Context, map_seed: u64) -> Checked {
        let rng = std::mem::replace(&mut cx.rng, Rng::with_seed(map_seed));
        let (mut builder, mut placed) = (Map::builder(self.server.world().schema()), Vec::new());
        for tag in 0..cx.plan.map_actors {
            let (class, space) = (cx.rng.usize(..KINDS.len()), u32::from(one_in(&mut cx.rng, 8)));
            let (state, level) = (new_state(cx, class, tag), one_in(&mut cx.rng, 6).then(|| cx.rng.u8(..LEVELS)));
            builder.space(SpaceId(space)).level(level.map(|level| LevelId(level.into())));
            (KINDS[class].add_to_map)(&mut builder, ActorId(tag as u64 + 1), &state)?;
            placed.push((class, state, space, level));
        }
        cx.rng = rng;
        let map = Some(builder.build()?).filter(|map| !map.is_empty());
        self.server.reset_world(map.clone())?;
        cx.trace.note(None, None, || "the world is reset".into());

        let model = &mut self.model;
        let former = std::mem::replace(&mut model.round, Round { map, ..Round::default() });
        model.past_rounds.push(Round { end: Some(model.tick), ..former });
        (model.present, model.ghosts, model.graves, model.touched, self.movers, self.recent) = Default::default();
        model
            .sights
            .iter_mut()
            .for_each(|sight| (sight.eyes, sight.pawns, sight.groups) = (vec![Eye::default()], Vec::new(), 0));
        (self.is_playing, self.replaced, self.map_seed) = (false, None, map_seed);
        for (id, (class, state, space, level)) in (1..).map(ActorId).zip(placed) {
            let actor = self.server.world().find(id).ok_or(Error::UnknownActor(id))?;
            let tag = self.enter(cx, actor, id, class, state);
            let entity = self.model.edit(tag);
            (entity.is_from_map, entity.site.space, entity.site.level) = (true, space, level);
            entity.dormancy = if entity.dormancy == Dormancy::Never { Dormancy::Never } else { Dormancy::Initial };
        }
        while self.model.present.len() < cx.plan.population {
            let class = cx.rng.usize(..KINDS.len());
            self.spawn(cx, None, class)?;
        }
        Ok(())
    }

    pub(super) fn end(&mut self, cx: &mut Context, tag: Tag) -> Checked {
        let (entity, is_torn_off) = (self.model.entity(tag), one_in(&mut cx.rng, 4));
        let (actor, class) = (entity.actor, entity.class);
        cx.trace.note(None, Some(tag), || if is_torn_off { "is torn off" } else { "is despawned" }.into());
        if is_torn_off {
            self.server.tear_off(actor)?
        } else {
            self.server.despawn(actor)?
        }
        if is_torn_off || cx.plan.classes[class].final_state {
            self.model.flush(tag);
        }
        self.model.kill(tag, is_torn_off);
        self.movers.retain(|&mover| mover != tag);
        Ok(())
    }

    /// A player's actor comes back with its id and its owner, who goes on calling the old one until it hears.
    pub(super) fn respawn_owned(&mut self, cx: &mut Context, _: Tag) -> Checked {
        let owned =
            self.model.find(|entity| entity.life == Life::Alive && entity.now.seat.is_some() && !entity.is_from_map);
        if owned.is_empty() {
            return Ok(());
        }
        let tag = pick(&mut cx.rng, &owned);
        let Entity { id, class, now: Snapshot { seat: Some(seat), .. }, .. } = *self.model.entity(tag) else {
            return Ok(());
        };
        let Some(connection) = self.model.sights[seat].connection else { return Ok(()) };
        self.end(cx, tag)?;
        let successor = self.spawn(cx, Some(id), class)?;
        self.server.set_owner(self.model.entity(successor).actor, connection)?;
        self.model.set_owner(successor, Some(Holder::Seat(seat)));
        self.replaced = Some((seat, [tag, successor], self.model.tick + STALE_CALL_TICKS));
        Ok(())
    }

    /// Ends an actor, and spawns another, at times with the same id.
    pub(super) fn replace(&mut self, cx: &mut Context, tag: Tag) -> Checked {
        let &Entity { id, class, is_from_map, .. } = self.model.entity(tag);
        self.end(cx, tag)?;
        let id = match cx.rng.u8(..6) {
            0 if !is_from_map => Some(id),
            1 => Some(ActorId(MAP_IDS + cx.rng.u64(1..=CHOSEN_IDS))),
            _ => None,
        };
        let id = id.filter(|&id| self.server.world().find(id).is_none());
        if id.is_some_and(|id| self.model.round.entities.iter().any(|entity| entity.id == id)) {
            cx.paths.count(Path::IdReused);
        }
        let class = if cx.rng.bool() { class } else { cx.rng.usize(..KINDS.len()) };
        let spawned = self.spawn(cx, id, class)?;
        self.recent[cx.rng.usize(..self.recent.len())] = Some(spawned);
        if cx.rng.bool() { self.jump(cx, spawned) } else { Ok(()) }
    }

    /// In one tick, an actor gives its id to a successor, which takes a child. Any of the three may be called.
    pub(super) fn hand_down(&mut self, cx: &mut Context, tag: Tag) -> Checked {
        let (other, &Entity { id, class, is_from_map, parent, .. }) = (self.any_actor(cx), self.model.entity(tag));
        let child = parent.filter(|_| cx.rng.bool()).unwrap_or(other);
        if is_from_map || child == tag {
            return Ok(());
        }
        self.maybe_call(cx, [child, tag])?;
        self.end(cx, tag)?;
        let successor = self.spawn(cx, Some(id), class)?;
        cx.paths.count(Path::IdReused);
        self.recent[cx.rng.usize(..self.recent.len())] = Some(successor);
        self.give_parent(cx, child, successor)?;
        self.maybe_call(cx, [child, successor])
    }

    fn maybe_call(&mut self, cx: &mut Context, tags: [Tag; 2]) -> Checked {
        tags.into_iter().try_for_each(|tag| if cx.rng.bool() { self.call_from_server(cx, tag) } else { Ok(()) })
    }
}
