//! What the simulated game does to its actors, on the server and in the model alike.

use fastrand::Rng;
use repgraph::{Actor, ActorId, Dormancy, Error, GroupId, LevelId, Map, SpaceId, Vec3};

use super::classes::{Core, Guarded, KINDS, State};
use super::graphs::{Fog, set_any_driver};
use super::model::{Entity, Eye, History, Holder, Life, Round, Site, Snapshot, Standing, Tag};
use super::plan::{self, GROUPS, LEVELS, MAX_SEATS, one_in, pick};
use super::report::{Checked, Path, ensure};
use super::run::Run;

/// Ids up to here are the map's, and those just above are the ones that the game chooses again and again.
const MAP_IDS: u64 = 100;
const CHOSEN_IDS: u64 = 12;
const STALE_CALL_TICKS: u64 = 20;

pub(super) type Action = fn(&mut Run, Tag) -> Checked;

/// Each with how often it is done, before the seed leans on that.
const ACTIONS: &[(Action, u32)] = &[
    (Run::write, 300),
    (Run::write_many, 10),
    (Run::jump, 60),
    (Run::replace, 40),
    (Run::respawn_owned, 5),
    (Run::change_owner, 40),
    (Run::change_parent, 40),
    (Run::change_dormancy, 60),
    (Run::flush, 30),
    (Run::change_audience, 30),
    (Run::change_relevancy, 70),
    (Run::tune, 15),
    (Run::misuse, 5),
    (Run::call_from_server, 80),
    (Run::call_from_client, 30),
    (Run::change_viewers, 12),
    (Run::change_subscriptions, 12),
    (Run::change_graph, 2),
    (Run::profile, 2),
];

/// One entry for each chance of an action. Leaving some out, and doing others a lot, reaches states that an even mix
/// never would.
pub(super) fn mix(rng: &mut Rng) -> Vec<Action> {
    let lean = |&(action, weight): &(Action, u32)| vec![action; (weight * pick(rng, &[0, 1, 1, 1, 1, 4])) as usize];
    ACTIONS.iter().flat_map(lean).chain([Run::write as Action]).collect()
}

impl Run {
    /// Often one that was just used, since bugs hide where several things happen to one actor.
    pub(super) fn any_actor(&mut self) -> Tag {
        loop {
            let place = self.rng.usize(..self.recent.len());
            let tag = if one_in(&mut self.rng, 4) { None } else { self.recent[place] };
            let tag = tag.unwrap_or_else(|| pick(&mut self.rng, &self.model.present));
            let is_alive = self.model.entity(tag).life == Life::Alive;
            if !is_alive || one_in(&mut self.rng, 3) {
                self.recent[place] = is_alive.then_some(tag);
            }
            if is_alive {
                return tag;
            }
        }
    }

    fn maybe_an_actor(&mut self) -> (Option<Tag>, Option<Actor>) {
        let tag = self.rng.bool().then(|| self.any_actor());
        (tag, tag.map(|tag| self.model.entity(tag).actor))
    }

    fn enter(&mut self, actor: Actor, id: ActorId, class: usize, state: State) -> Tag {
        let (settings, tag) = (&self.plan.classes[class], self.model.round.entities.len());
        let position = state.place.as_ref().map(|place| place.position);
        let (cull_distance, is_always_relevant) = (settings.cull_distance, settings.always_relevant);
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
            had_children: false,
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

    fn period(&self, frequency: Option<f32>) -> u32 {
        frequency.map_or(1, |frequency| (self.plan.ticks_a_second as f32 / frequency).ceil() as u32)
    }

    fn spawn(&mut self, id: Option<ActorId>, class: usize) -> Checked<Tag> {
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

    fn end(&mut self, tag: Tag) -> Checked {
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
    fn respawn_owned(&mut self, _: Tag) -> Checked {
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
    fn replace(&mut self, tag: Tag) -> Checked {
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

    /// Whether a link was made. It must be refused exactly when it would close a cycle.
    fn check_link(&mut self, tag: Tag, above: Tag, made: repgraph::Result<()>) -> Checked<bool> {
        let expected = if self.model.would_cycle(tag, above) { Err(Error::Cycle) } else { Ok(()) };
        ensure!(made == expected, "errors", "linking actor {tag} to {above} gave {made:?}");
        Ok(made.is_ok())
    }

    fn change_owner(&mut self, tag: Tag) -> Checked {
        let (actor, other) = (self.model.entity(tag).actor, self.any_actor());
        match (self.rng.u8(..8), self.any_seat()) {
            (0 | 1, Some((seat, connection))) => {
                self.server.set_owner(actor, connection)?;
                self.model.set_owner(tag, Some(Holder::Seat(seat)));
            }
            (2, Some((seat, connection))) => {
                self.server.possess(connection, actor)?;
                if self.model.entity(tag).now.seat != Some(seat) {
                    self.model.set_owner(tag, Some(Holder::Seat(seat)));
                }
                self.model.edit(tag).now.is_possessed = true;
                let eyes = &mut self.model.sights[seat].eyes;
                if eyes.iter().all(|eye| eye.target != Some(tag)) {
                    (eyes[0].target, eyes[0].follows) = (Some(tag), eyes[0].follows || eyes[0].position.is_none());
                }
            }
            (3 | 4, _) => {
                let made = self.server.set_owner(actor, self.model.entity(other).actor);
                if self.check_link(tag, other, made)? {
                    self.model.set_owner(tag, Some(Holder::Actor(other)));
                }
            }
            (choice, _) => {
                if choice == 5 {
                    self.server.unpossess(actor)?
                } else {
                    self.server.clear_owner(actor)?
                }
                self.model.set_owner(tag, None);
            }
        }
        let Entity { owner, now, .. } = self.model.entity(tag);
        self.trace.note(None, Some(tag), || format!("has the owner {owner:?}, possessed: {}", now.is_possessed));
        Ok(())
    }

    fn change_parent(&mut self, tag: Tag) -> Checked {
        let (actor, attaches) = (self.model.entity(tag).actor, self.rng.bool());
        if let (Some(parent), Some(handle)) = self.maybe_an_actor() {
            let made = if attaches { self.server.attach(actor, handle) } else { self.server.depend_on(actor, handle) };
            if self.check_link(tag, parent, made)? {
                self.model.set_parent(tag, Some(parent), attaches);
            }
        } else {
            self.server.detach(actor)?;
            self.model.set_parent(tag, None, false);
        }
        self.trace.note(None, Some(tag), || format!("has the parent {:?}", self.model.entity(tag).parent));
        Ok(())
    }

    fn change_dormancy(&mut self, tag: Tag) -> Checked {
        use Dormancy::*;
        self.count_wakes(tag);
        let (&Entity { actor, dormancy, .. }, asleep) = (self.model.entity(tag), !one_in(&mut self.rng, 3));
        if let (Partial, true, Some((seat, connection))) = (dormancy, self.rng.bool(), self.any_seat()) {
            self.trace.note(Some(seat), Some(tag), || format!("sleeps here: {asleep}"));
            let entity = self.model.edit(tag);
            entity.asleep = entity.asleep & !(1 << seat) | u8::from(asleep) << seat;
            return Ok(self.server.set_dormant_for(connection, actor, asleep)?);
        }
        let mode = if one_in(&mut self.rng, 50) { Never } else { pick(&mut self.rng, &[Awake, All, All, Partial]) };
        let (made, wakes) = (self.server.set_dormancy(actor, mode), matches!(mode, Never | Awake));
        ensure!(made.is_ok() == (wakes || dormancy != Never), "errors", "{dormancy:?} to {mode:?} gave {made:?}");
        if dormancy != Never {
            self.trace.note(None, Some(tag), || format!("has the dormancy {mode:?}"));
            self.model.edit(tag).dormancy = mode;
            if wakes {
                self.model.flush(tag);
            }
        }
        Ok(())
    }

    fn flush(&mut self, tag: Tag) -> Checked {
        self.trace.note(None, Some(tag), || "is flushed".into());
        self.model.flush(tag);
        let actor = self.model.entity(tag).actor;
        Ok(if self.rng.bool() { self.server.flush(actor) } else { self.server.force_update(actor) }?)
    }

    fn change_audience(&mut self, tag: Tag) -> Checked {
        let Entity { actor, now, .. } = self.model.edit(tag);
        if self.rng.bool() && now.state.guarded.is_some() {
            now.is_switched_on = self.rng.bool();
            self.server.set_switch(*actor, Guarded::SWITCHED, now.is_switched_on)?;
        } else {
            now.property_group = Some(self.rng.u8(..=GROUPS)).filter(|&group| group < GROUPS);
            self.server.set_property_group(*actor, now.property_group.map(|group| GroupId(group.into())))?;
        }
        self.trace.note(None, Some(tag), || format!("switch: {}, group: {:?}", now.is_switched_on, now.property_group));
        Ok(())
    }

    fn change_relevancy(&mut self, tag: Tag) -> Checked {
        let ((other, handle), seat, on) = (self.maybe_an_actor(), self.any_seat(), one_in(&mut self.rng, 3));
        let &Entity { actor, mut site, mut is_hidden, .. } = self.model.entity(tag);
        let (entity, server, group) = (self.model.edit(tag), &mut self.server, self.rng.u8(..GROUPS));
        match (self.rng.u8(..10), seat) {
            (0, _) => site.cull_distance = plan::cull_distance(&mut self.rng),
            (1, _) => site.is_always_relevant = on && self.rng.bool(),
            (2, _) => site.space = u32::from(on),
            (3, _) => site.level = on.then(|| self.rng.u8(..LEVELS)),
            (4, _) => entity.base = other.filter(|&other| other != tag),
            (5, _) => entity.instigator = other,
            (6, _) if on => {
                entity.groups |= 1 << group;
                server.add_to_group(actor, GroupId(group.into()))?;
            }
            (6, _) => {
                entity.groups &= !(1 << group);
                server.remove_from_group(actor, GroupId(group.into()))?;
            }
            (7, Some((seat, connection))) => {
                entity.listed = entity.listed & !(1 << seat) | u8::from(on) << seat;
                server.set_listed(connection, actor, on)?;
            }
            _ => is_hidden = on,
        }
        // Setting a value that it has already must change nothing.
        server.set_cull_distance(actor, site.cull_distance)?;
        server.set_always_relevant(actor, site.is_always_relevant)?;
        server.set_space(actor, SpaceId(site.space))?;
        server.set_level(actor, site.level.map(|level| LevelId(level.into())))?;
        server.set_hidden(actor, is_hidden)?;
        if entity.base == other {
            server.set_base(actor, handle)?;
        } else if entity.base.is_none() {
            server.set_base(actor, None)?;
        }
        if entity.instigator == other {
            server.set_instigator(actor, handle)?;
        }
        if (site.space, site.level, is_hidden) != (entity.site.space, entity.site.level, entity.is_hidden) {
            self.model.uproot(tag);
        }
        let entity = self.model.edit(tag);
        (entity.site, entity.is_hidden) = (site, is_hidden);
        let Entity { groups, listed, base, instigator, .. } = entity;
        self.trace.note(None, Some(tag), || {
            format!("{site:?}, hidden: {is_hidden}, groups {groups:b}, listed {listed:b}, {base:?}, {instigator:?}")
        });
        Ok(())
    }

    fn tune(&mut self, tag: Tag) -> Checked {
        let (frequency, seat) = (plan::frequency(&mut self.rng), self.any_seat());
        let (period, factor) = (self.period(frequency), pick(&mut self.rng, &[0.5, 1.0, 2.0]));
        let entity = self.model.edit(tag);
        match (self.rng.u8(..3), seat) {
            (0, Some((seat, connection))) => {
                entity.scales[seat] = factor;
                self.server.set_priority_scale(connection, entity.actor, factor)?;
            }
            (1, _) => {
                entity.priority = factor * 2.0;
                self.server.set_priority(entity.actor, entity.priority)?;
            }
            _ => {
                entity.period = entity.period.max(period);
                self.server.set_frequency(entity.actor, frequency)?;
            }
        }
        Ok(())
    }

    /// Calls that must fail. The model is left alone, so any effect that they have is caught later.
    fn misuse(&mut self, tag: Tag) -> Checked {
        let (actor, server) = (self.model.entity(tag).actor, &mut self.server);
        let other = self.model.entity(self.rng.usize(..self.model.round.entities.len()));
        let mut results = vec![server.set(actor, Core::HEALTH, 101), server.set_position(actor, Vec3::NAN)];
        if other.life != Life::Alive {
            results.push(server.set_many(Core::COUNT, [(actor, 1), (other.actor, 1)]));
            results.extend([server.attach(actor, other.actor), server.despawn(other.actor)]);
        }
        ensure!(results.iter().all(Result::is_err), "errors", "bad calls gave {results:?}");
        Ok(())
    }

    fn change_graph(&mut self, _: Tag) -> Checked {
        if self.rng.bool() {
            self.model.fog = Fog(self.rng.u64(..));
        } else if one_in(&mut self.rng, 3) {
            self.model.routes = set_any_driver(&mut self.server, &mut self.rng)?;
            self.trace.note(None, None, || format!("a new driver routes {:?}", self.model.routes));
            self.peers.iter_mut().flatten().for_each(|peer| peer.waits.restart());
        }
        Ok(())
    }
}
