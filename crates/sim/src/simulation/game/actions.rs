//! What the simulated game does to its actors, on the server and in the model alike.

use repgraph::{Actor, Cost, Dormancy, Error, GroupId, LevelId, Presence, Server, SpaceId, Vec3, Wait};

use self::Action::OnServer;
use super::Game;
use crate::portable::Rng;
use crate::simulation::Context;
use crate::simulation::classes::{Core, Guarded};
use crate::simulation::graphs::set_any_driver;
use crate::simulation::model::{Entity, Holder, Life, Sight, Tag};
use crate::simulation::plan::{self, GROUPS, LEVELS, one_in, pick};
use crate::simulation::report::{Checked, Path, ensure};

/// Something to do with a random actor. All but the first kind involve more than the game, so the run carries them out.
#[derive(Clone, Copy)]
pub enum Action {
    OnServer(fn(&mut Game, &mut Context, Tag) -> Checked),
    CallFromClient,
    ChangeSubscriptions,
    ChangeGraph,
}

/// Each action with its weight, which a seed then scales.
const ACTIONS: &[(Action, u32)] = &[
    (OnServer(Game::write), 300),
    (OnServer(Game::write_many), 10),
    (OnServer(Game::jump), 60),
    (OnServer(Game::replace), 40),
    (OnServer(Game::respawn_owned), 5),
    (OnServer(Game::hand_down), 5),
    (OnServer(Game::change_owner), 40),
    (OnServer(Game::change_parent), 40),
    (OnServer(Game::change_dormancy), 60),
    (OnServer(Game::flush), 30),
    (OnServer(Game::change_audience), 30),
    (OnServer(Game::change_relevancy), 70),
    (OnServer(Game::tune), 15),
    (OnServer(Game::misuse), 5),
    (OnServer(Game::call_from_server), 80),
    (Action::CallFromClient, 30),
    (OnServer(Game::change_viewers), 12),
    (OnServer(Game::change_terms), 4),
    (Action::ChangeSubscriptions, 12),
    (Action::ChangeGraph, 2),
    (OnServer(Game::profile), 2),
];

/// One entry for each chance of an action. Leaving some out, and doing others a lot, reaches states that an even mix
/// never would.
pub fn mix(rng: &mut Rng) -> Vec<Action> {
    let lean = |&(action, weight): &(Action, u32)| vec![action; (weight * pick(rng, &[0, 1, 1, 1, 1, 4])) as usize];
    ACTIONS.iter().flat_map(lean).chain([OnServer(Game::write)]).collect()
}

impl Game {
    /// A living actor. Often one that was just used, since bugs hide where several things happen to one actor.
    pub fn any_actor(&mut self, cx: &mut Context) -> Tag {
        loop {
            let place = cx.rng.usize(..self.recent.len());
            let tag = if one_in(&mut cx.rng, 4) { None } else { self.recent[place] };
            let tag = tag.unwrap_or_else(|| pick(&mut cx.rng, &self.model.present));
            let is_alive = self.model.entity(tag).life == Life::Alive;
            if !is_alive || one_in(&mut cx.rng, 3) {
                self.recent[place] = is_alive.then_some(tag);
            }
            if is_alive {
                return tag;
            }
        }
    }

    fn maybe_an_actor(&mut self, cx: &mut Context) -> (Option<Tag>, Option<Actor>) {
        let tag = cx.rng.bool().then(|| self.any_actor(cx));
        (tag, tag.map(|tag| self.model.entity(tag).actor))
    }

    /// Whether a link was made. The server must refuse one exactly when it would close a cycle.
    fn check_link(&self, tag: Tag, above: Tag, made: repgraph::Result<()>) -> Checked<bool> {
        let expected = if self.model.would_cycle(tag, above) { Err(Error::Cycle) } else { Ok(()) };
        ensure!(made == expected, "errors", "linking actor {tag} to {above} gave {made:?}");
        Ok(made.is_ok())
    }

    fn change_owner(&mut self, cx: &mut Context, tag: Tag) -> Checked {
        let (actor, other) = (self.model.entity(tag).actor, self.any_actor(cx));
        match (cx.rng.u8(..8), self.any_seat(cx)) {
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
                let Sight { eyes, pawns, .. } = &mut self.model.sights[seat];
                pawns.retain(|&pawn| pawn != tag);
                pawns.push(tag);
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
                let release = if choice == 5 { Server::unpossess } else { Server::clear_owner };
                release(&mut self.server, actor)?;
                self.model.set_owner(tag, None);
            }
        }
        let Entity { owner, now, .. } = self.model.entity(tag);
        cx.trace.note(None, Some(tag), || format!("has the owner {owner:?}, possessed: {}", now.is_possessed));
        Ok(())
    }

    fn change_parent(&mut self, cx: &mut Context, tag: Tag) -> Checked {
        if let (Some(parent), _) = self.maybe_an_actor(cx) {
            return self.give_parent(cx, tag, parent);
        }
        self.server.detach(self.model.entity(tag).actor)?;
        self.model.set_parent(tag, None, false);
        cx.trace.note(None, Some(tag), || "has no parent".into());
        Ok(())
    }

    pub(super) fn give_parent(&mut self, cx: &mut Context, tag: Tag, parent: Tag) -> Checked {
        let ([actor, handle], attaches) = ([tag, parent].map(|tag| self.model.entity(tag).actor), cx.rng.bool());
        let made = if attaches { self.server.attach(actor, handle) } else { self.server.depend_on(actor, handle) };
        if self.check_link(tag, parent, made)? {
            self.model.set_parent(tag, Some(parent), attaches);
            cx.trace.note(None, Some(tag), || format!("has the parent {parent}"));
        }
        Ok(())
    }

    fn change_dormancy(&mut self, cx: &mut Context, tag: Tag) -> Checked {
        use Dormancy::*;
        self.count_wakes(cx, tag);
        let (&Entity { actor, dormancy, .. }, asleep) = (self.model.entity(tag), !one_in(&mut cx.rng, 3));
        if let (Partial, true, Some((seat, connection))) = (dormancy, cx.rng.bool(), self.any_seat(cx)) {
            cx.trace.note(Some(seat), Some(tag), || format!("sleeps here: {asleep}"));
            let entity = self.model.edit(tag);
            entity.asleep = entity.asleep & !(1 << seat) | u8::from(asleep) << seat;
            return Ok(self.server.set_dormant_for(connection, actor, asleep)?);
        }
        let mode = if one_in(&mut cx.rng, 50) { Never } else { pick(&mut cx.rng, &[Awake, All, All, Partial]) };
        let (made, wakes) = (self.server.set_dormancy(actor, mode), matches!(mode, Never | Awake));
        ensure!(made.is_ok() == (wakes || dormancy != Never), "errors", "{dormancy:?} to {mode:?} gave {made:?}");
        if dormancy != Never {
            cx.trace.note(None, Some(tag), || format!("has the dormancy {mode:?}"));
            self.model.edit(tag).dormancy = mode;
            if wakes {
                self.model.flush(tag);
            }
        }
        Ok(())
    }

    fn flush(&mut self, cx: &mut Context, tag: Tag) -> Checked {
        cx.trace.note(None, Some(tag), || "is flushed".into());
        self.model.flush(tag);
        let actor = self.model.entity(tag).actor;
        Ok(if cx.rng.bool() { self.server.flush(actor) } else { self.server.force_update(actor) }?)
    }

    fn change_audience(&mut self, cx: &mut Context, tag: Tag) -> Checked {
        let Entity { actor, now, .. } = self.model.edit(tag);
        if cx.rng.bool() && now.state.guarded.is_some() {
            now.is_switched_on = cx.rng.bool();
            self.server.set_switch(*actor, Guarded::SWITCHED, now.is_switched_on)?;
        } else if cx.rng.bool() && now.state.guarded.is_some() {
            now.squad_group = Some(cx.rng.u8(..=GROUPS)).filter(|&group| group < GROUPS);
            self.server.set_group_override(
                *actor,
                Guarded::SQUAD,
                now.squad_group.map(|group| GroupId(group.into())),
            )?;
        } else {
            now.property_group = Some(cx.rng.u8(..=GROUPS)).filter(|&group| group < GROUPS);
            self.server.set_property_group(*actor, now.property_group.map(|group| GroupId(group.into())))?;
        }
        cx.trace.note(None, Some(tag), || {
            format!("switch: {}, groups: {:?}", now.is_switched_on, [now.property_group, now.squad_group])
        });
        Ok(())
    }

    fn change_relevancy(&mut self, cx: &mut Context, tag: Tag) -> Checked {
        let ((other, handle), seat, on) = (self.maybe_an_actor(cx), self.any_seat(cx), one_in(&mut cx.rng, 3));
        let &Entity { actor, mut site, mut is_hidden, .. } = self.model.entity(tag);
        let (entity, server, group) = (self.model.edit(tag), &mut self.server, cx.rng.u8(..GROUPS));
        match (cx.rng.u8(..12), seat) {
            (0, _) => site.cull_distance = plan::cull_distance(&mut cx.rng),
            (1, _) => site.is_always_relevant = on && cx.rng.bool(),
            (2, _) => site.space = u32::from(on),
            (3, _) => site.level = on.then(|| cx.rng.u8(..LEVELS)),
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
            (8 | 9, Some((seat, connection))) => {
                entity.concealed ^= 1 << seat;
                server.set_concealed(connection, actor, entity.concealed >> seat & 1 != 0)?;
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
        let Entity { groups, listed, concealed, base, instigator, .. } = entity;
        cx.trace.note(None, Some(tag), || {
            let seats = format!("listed {listed:b}, concealed {concealed:b}");
            format!("{site:?}, hidden: {is_hidden}, groups {groups:b}, {seats}, {base:?}, {instigator:?}")
        });
        Ok(())
    }

    fn tune(&mut self, cx: &mut Context, tag: Tag) -> Checked {
        let (frequency, seat) = (plan::frequency(&mut cx.rng), self.any_seat(cx));
        let (period, factor) = (cx.plan.period(frequency), pick(&mut cx.rng, &[0.5, 1.0, 2.0]));
        let entity = self.model.edit(tag);
        match (cx.rng.u8(..3), seat) {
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
    fn misuse(&mut self, cx: &mut Context, tag: Tag) -> Checked {
        let (actor, server) = (self.model.entity(tag).actor, &mut self.server);
        let other = self.model.entity(cx.rng.usize(..self.model.round.entities.len()));
        let mut results = vec![server.set(actor, Core::HEALTH, 101), server.set_position(actor, Vec3::NAN)];
        if other.life != Life::Alive {
            results.push(server.set_many(Core::COUNT, [(actor, 1), (other.actor, 1)]));
            results.extend([server.attach(actor, other.actor), server.despawn(other.actor)]);
        }
        ensure!(results.iter().all(Result::is_err), "errors", "bad calls gave {results:?}");
        Ok(())
    }

    /// Moves the fog, or replaces the driver. Returns whether there is a new driver.
    pub fn change_graph(&mut self, cx: &mut Context) -> Checked<bool> {
        if cx.plan.has_gateways {
            // A gateway would rightly stop.
        } else if cx.rng.bool() {
            self.model.fog.salt = cx.rng.u64(..);
        } else if one_in(&mut cx.rng, 3) {
            self.model.routes = set_any_driver(&mut self.server, cx.plan.is_threaded, &mut cx.rng)?;
            cx.trace.note(None, None, || format!("a new driver routes {:?}", self.model.routes));
            return Ok(true);
        }
        Ok(false)
    }

    /// Counts the stages of dormancy in which a change finds a sleeper.
    pub(super) fn count_wakes(&mut self, cx: &mut Context, tag: Tag) {
        let seat = self.any_seat(cx);
        let entity = self.model.entity(tag);
        let Some((seat, connection)) = seat.filter(|_| entity.is_sleepy() && entity.life == Life::Alive) else {
            return;
        };
        if (entity.standing.may | entity.standing.keepable) >> seat & 1 == 0 {
            return;
        }
        match self.server.explain_with(connection, entity.actor, &self.model.fog).map(|it| (it.presence, it.wait)) {
            Ok((Presence::Dormant, Some(Wait::Ack))) => cx.paths.count(Path::WakeDuringClose),
            Ok((Presence::Pending, _)) => cx.paths.count(Path::WakeWhilePending),
            Ok((Presence::Kept, _)) => cx.paths.count(Path::KeptChanged),
            _ => {}
        }
    }

    /// A connection that is being profiled is served by other code, which must keep the same promises.
    fn profile(&mut self, cx: &mut Context, _: Tag) -> Checked {
        if let Some(profile) = self.server.take_profile() {
            for bits in profile.bits_apart.iter().map(|(_, bits)| bits).chain([&profile.bits]) {
                ensure!(adds_up(bits), "profile", "the parts do not come to their whole: {bits:?}");
            }
            cx.paths.count(Path::Profiled);
            self.server.stop_profiling();
        } else if cx.rng.u8(..4) == 0 {
            self.server.start_profiling(2, Default::default);
            let apart = self.server.connections().next();
            self.server.profile_apart(apart.as_slice());
        }
        Ok(())
    }
}

fn adds_up(cost: &Cost<u64>) -> bool {
    let sum: u64 = cost.parts.iter().map(|part| part.amount).sum();
    (cost.parts.is_empty() || sum == cost.amount) && cost.parts.iter().all(adds_up)
}
