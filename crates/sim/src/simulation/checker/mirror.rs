//! Checks each client event against the model, and keeps what the events say that the client holds.

use repgraph::{ClientEvent, Notice, RemoveReason, Replica, Role};

use super::SeatCheck;
use super::reads::check_elements;
use crate::simulation::classes::{Core, State};
use crate::simulation::model::{Entity, Round, Shown, Tag};
use crate::simulation::report::{Broken, Checked, Path, ensure};

#[derive(Clone, Default)]
struct Record {
    shown: Option<Shown>,
    /// The tick of the newest state that was ever shown.
    tick: u64,
}

/// A client's replica as a game would know it from the events alone.
#[derive(Default)]
pub(super) struct Mirror(Vec<Record>);

impl Mirror {
    pub fn shown(&self, tag: Tag) -> Option<&Shown> {
        self.0.get(tag)?.shown.as_ref()
    }

    pub fn tick(&self, tag: Tag) -> u64 {
        self.0.get(tag).map_or(0, |record| record.tick)
    }

    pub fn len(&self) -> usize {
        self.0.iter().filter(|record| record.shown.is_some()).count()
    }

    fn record(&mut self, tag: Tag) -> &mut Record {
        if tag >= self.0.len() {
            self.0.resize(tag + 1, Record::default());
        }
        &mut self.0[tag]
    }
}

fn tag_of(replica: &Replica<'_>, round: &Round) -> Checked<Tag> {
    let tag = replica.get(Core::TAG).map(|tag| tag as Tag);
    let is_it = |entity: &Entity| entity.id == replica.id() && entity.class == replica.class().id().index();
    let tag = tag.filter(|&tag| round.entities.get(tag).is_some_and(is_it));
    tag.ok_or_else(|| Broken::boxed("whole states", format!("the client shows {replica:?}, which never was")))
}

#[cold]
fn mismatch(shown: &Shown, expected: &Shown, tick: u64) -> Box<Broken> {
    let secrets = |shown: &Shown| {
        shown.state.guarded.as_ref().map_or([0; 7], |seen| {
            [seen.owner_only, seen.skip_owner, seen.simulated, seen.autonomous, seen.switched, seen.team, seen.squad]
        })
    };
    let leaks = secrets(shown).into_iter().zip(secrets(expected)).any(|(shown, allowed)| shown != 0 && allowed == 0);
    let (shown, expected) = (format!("{shown:#?}"), format!("{expected:#?}"));
    let differences = shown.lines().zip(expected.lines()).filter(|(shown, expected)| shown != expected).take(3);
    let differences: Vec<_> = differences.map(|(a, b)| format!("`{}` for `{}`", a.trim(), b.trim())).collect();
    let detail = format!("as of tick {tick} the client shows {}", differences.join(" and "));
    Broken::boxed(if leaks { "secrecy" } else { "whole states" }, detail)
}

impl<'a> SeatCheck<'a> {
    pub fn see_client_event(&mut self, event: &ClientEvent) -> Checked {
        self.cx.trace.subject = (Some(self.seat), None);
        match event {
            ClientEvent::Disconnected { reason, .. } => self.check_ending(reason)?,
            ClientEvent::Spawned(notice) => drop(self.see(notice, true)?),
            ClientEvent::OwnerChanged(notice) | ClientEvent::ParentChanged(notice) => {
                self.see(notice, false)?;
            }
            ClientEvent::Changed(notice, change) => {
                let tag = self.see(notice, false)?;
                let entity = &self.round.entities[tag];
                let (real, told) = (entity.snapshots.at(notice.tick.0).state.core.count, change.value(Core::COUNT));
                let is_right = told.is_none_or(|told| told == real && change.old(Core::COUNT) != Some(real));
                ensure!(is_right, "notices", "a notice has the count {told:?}, and it became {real}");
                check_elements(change)?;
            }
            ClientEvent::Removed(notice, reason, remains) => self.see_removal(notice, *reason, remains.replica())?,
            ClientEvent::Call(notice, payload) => {
                let made = self.run_on_client(payload)?;
                ensure!(self.player.round == made.round, "calls", "{made:?} ran in another round");
                let (round, replica) = (self.round, self.replica(notice)?);
                let tag = tag_of(&replica, round)?;
                let is_there = made.tag == Some(tag) && self.account.mirror.shown(tag).is_some();
                ensure!(is_there && notice.tick.0 == made.tick, "calls", "{made:?} ran on actor {tag}: {notice:?}");
                let entity = &round.entities[tag];
                // The writes of a reset's own tick are never sent.
                if made.is_after_state && round.end != Some(made.tick) {
                    self.check_state(entity, &replica, made.tick.max(replica.tick().0))?;
                }
            }
            ClientEvent::Message { payload, .. } => drop(self.run_on_client(payload)?),
            ClientEvent::Resolved(..) => self.cx.paths.count(Path::ReferenceResolved),
            ClientEvent::WorldReset { .. } => self.see_reset(),
            _ => {}
        }
        Ok(())
    }

    fn replica(&self, notice: &Notice) -> Checked<Replica<'a>> {
        let replica = self.player.client.actor(notice.id);
        replica.ok_or_else(|| Broken::boxed("notices", format!("the actor of {notice:?} cannot be read")))
    }

    /// Takes the state that an event brought.
    fn see(&mut self, notice: &Notice, is_spawn: bool) -> Checked<Tag> {
        let (round, replica) = (self.round, self.replica(notice)?);
        let (tag, tick) = (tag_of(&replica, round)?, replica.tick().0);
        let (entity, before) = (&round.entities[tag], self.account.mirror.tick(tag));
        let was_held = self.account.mirror.shown(tag).is_some();
        let shown = self.check_state(entity, &replica, tick);
        let is_split = super::waits::size_of(entity.snapshots.at(tick)) > 2 * self.player.datagram_size;
        let may_see = |tick| self.is_among(entity.standings.at(tick).may);
        let is_allowed = may_see(tick) && may_see(tick.min(notice.tick.0));
        self.cx.trace.subject.1 = Some(tag);
        self.note(Some(tag), || format!("{} as of {tick}", if is_spawn { "came" } else { "changed" }));
        ensure!(is_allowed, "secrecy", "it was sent in tick {}, when it was not relevant", notice.tick);
        ensure!(tick >= before, "whole states", "it went back from tick {before} to {tick}");
        ensure!(was_held != is_spawn, "notices", "it spawned twice, or changed before it spawned");
        *self.account.mirror.record(tag) = Record { shown: Some(shown?), tick };
        self.account.waits.forget(tag);
        self.reassess(tag);
        self.cx.paths.count(Path::StateChecked);
        self.cx.paths.count_if(is_spawn && before != 0, Path::Respawned);
        self.cx.paths.count_if(is_split, Path::SplitState);
        Ok(tag)
    }

    fn see_removal(&mut self, notice: &Notice, reason: RemoveReason, last: Replica<'_>) -> Checked {
        let (round, tick) = (self.round, notice.tick.0);
        let tag = tag_of(&last, round)?;
        self.cx.trace.subject.1 = Some(tag);
        self.note(Some(tag), || format!("left as of {tick}: {reason:?}"));
        let (entity, record) = (&round.entities[tag], self.account.mirror.record(tag));
        ensure!(record.shown.take().is_some(), "notices", "it was removed, and was not there");
        if round.end.is_some_and(|end| end <= tick) {
            return Ok(());
        }
        let end = entity.end.filter(|&(end, _)| end <= tick);
        let left = entity.standings.between(last.tick().0, tick).any(|standing| !self.is_among(standing.must));
        let is_due = match reason {
            RemoveReason::Destroyed => end.is_some(),
            RemoveReason::TornOff => end.is_some_and(|(_, is_torn_off)| is_torn_off),
            _ => left && !entity.is_rooted_at(tick),
        };
        ensure!(is_due, "removals", "it was removed as {reason:?} in tick {tick}, which it was not");
        let stayed_until = |end| entity.standings.between(last.tick().0, end).all(|it| self.is_among(it.must));
        if let Some((end, is_torn_off)) = end.filter(|&(end, _)| stayed_until(end)) {
            let is_told = is_torn_off == (reason == RemoveReason::TornOff);
            ensure!(is_told, "removals", "it was torn off in sight in tick {end}, and removed as {reason:?}");
            if self.cx.plan.classes[entity.class].final_state {
                self.check_state(entity, &last, end)?;
            }
        }
        if let (RemoveReason::TornOff, Some((end, _))) = (reason, end) {
            self.check_state(entity, &last, end)?;
            self.cx.paths.count(Path::TornOff);
        } else if end.is_some_and(|(end, _)| end == last.tick().0) && self.cx.plan.classes[entity.class].final_state {
            self.cx.paths.count(Path::FinalState);
        }
        self.cx.paths.count_if(reason == RemoveReason::LevelUnloaded, Path::LevelUnloaded);
        self.cx.paths.count_if(entity.is_from_map, Path::MapCorrected);
        self.account.waits.forget(tag);
        self.reassess(tag);
        Ok(())
    }

    fn see_reset(&mut self) {
        let awaits_map = self.player.awaits_map;
        self.account.mirror = Mirror::default();
        self.account.waits.is_answering = true;
        self.cx.paths.count(Path::Reset);
        self.note(None, || format!("is reset, and awaits a map: {awaits_map}"));
        if awaits_map { self.reassess_all() } else { self.see_map() }
    }

    /// Takes the map that the client has just loaded. Actors that it has heard of already stay as they are.
    pub fn see_map(&mut self) {
        let mirror = &mut self.account.mirror;
        for (tag, entity) in self.round.entities.iter().enumerate().take_while(|(_, entity)| entity.is_from_map) {
            if mirror.tick(tag) == 0 {
                mirror.record(tag).shown = Some(entity.snapshots.at(0).shown_to(self.seat, 0));
            }
        }
        self.reassess_all();
    }

    /// Checks that a replica is the actor as this seat could see it at a tick, and returns that.
    fn check_state(&self, entity: &Entity, replica: &Replica<'_>, tick: u64) -> Checked<Shown> {
        let mut state = State::read(replica).ok_or_else(|| Broken::boxed("whole states", "it has no core".into()))?;
        let (is_owned, is_possessed) = (replica.is_owned(), replica.role() == Role::Autonomous);
        if let Some((shown, real)) = state.guarded.as_mut().zip(entity.snapshots.at(tick).state.guarded.as_ref()) {
            let was_real = (1..=real.initial).contains(&shown.initial)
                && (1..=real.initial_or_owner).contains(&shown.initial_or_owner);
            ensure!(was_real, "whole states", "the initial values of {shown:?} never were by tick {tick}");
            (shown.initial, shown.initial_or_owner) = (0, if is_owned { shown.initial_or_owner } else { 0 });
        }
        let (owner, parent, is_attached) = (replica.owner(), replica.parent(), replica.is_attached());
        let shown = Shown { state, is_owned, is_possessed, owner, parent, is_attached };
        let mut expected = self.model.shown_at(entity, self.seat, tick);
        // A client puts off a link that would close a cycle with one that is out of date. The link is still owed.
        if parent.is_none() && entity.had_children {
            (expected.parent, expected.is_attached) = (None, false);
        }
        if shown != expected {
            return Err(mismatch(&shown, &expected, tick));
        }
        Ok(expected)
    }

    /// Reads one actor with no event to prompt it. Nothing may have changed unannounced, and what the client says that
    /// it knows must be true.
    pub fn audit(&mut self, tag: Tag) -> Checked {
        self.cx.trace.subject = (Some(self.seat), Some(tag));
        let round = self.round;
        let Some(entity) = round.entities.get(tag) else { return Ok(()) };
        let replica = self.player.client.actor(entity.id).filter(|replica| replica.get(Core::TAG) == Some(tag as u32));
        let announced = self.account.mirror.shown(tag);
        ensure!(replica.is_some() == announced.is_some(), "notices", "it came or went unannounced");
        let Some((replica, announced)) = replica.zip(announced) else { return Ok(()) };
        let (tick, confirmed) = (replica.tick().0, replica.confirmed_tick().0);
        let shown = self.check_state(entity, &replica, tick)?;
        ensure!(shown == *announced, "notices", "it changed in tick {tick} with no notice");
        let has_parent = shown.parent.is_none_or(|id| self.player.client.contains(id));
        ensure!(has_parent, "parents", "it is shown without its parent");
        if self.is_among(entity.standings.at(confirmed).must) && round.end.is_none_or(|end| confirmed < end) {
            let is_right = self.check_state(entity, &replica, confirmed).is_ok();
            ensure!(is_right, "confirmed ticks", "its state of tick {tick} was no longer right in tick {confirmed}");
        }
        Ok(())
    }
}
