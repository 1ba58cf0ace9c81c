//! What the simulated game does to its actors, on the server and in the model alike.

use fastrand::Rng;
use repgraph::{Actor, Dormancy, Error, GroupId, LevelId, SpaceId, Vec3};

use super::classes::{Core, Guarded};
use super::graphs::{Fog, set_any_driver};
use super::model::{Entity, Holder, Life, Tag};
use super::plan::{self, GROUPS, LEVELS, one_in, pick};
use super::report::{Checked, ensure};
use super::run::Run;

pub(super) type Action = fn(&mut Run, Tag) -> Checked;

/// Each with how often it is done, before the seed leans on that.
const ACTIONS: &[(Action, u32)] = &[
    (Run::write, 300),
    (Run::write_many, 10),
    (Run::jump, 60),
    (Run::replace, 40),
    (Run::respawn_owned, 5),
    (Run::hand_down, 5),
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
        if let (Some(parent), _) = self.maybe_an_actor() {
            return self.give_parent(tag, parent);
        }
        self.server.detach(self.model.entity(tag).actor)?;
        self.model.set_parent(tag, None, false);
        self.trace.note(None, Some(tag), || "has no parent".into());
        Ok(())
    }

    pub(super) fn give_parent(&mut self, tag: Tag, parent: Tag) -> Checked {
        let ([actor, handle], attaches) = ([tag, parent].map(|tag| self.model.entity(tag).actor), self.rng.bool());
        let made = if attaches { self.server.attach(actor, handle) } else { self.server.depend_on(actor, handle) };
        if self.check_link(tag, parent, made)? {
            self.model.set_parent(tag, Some(parent), attaches);
            self.trace.note(None, Some(tag), || format!("has the parent {parent}"));
        }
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
