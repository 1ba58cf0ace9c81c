//! Checks each client event against the model, and keeps what the events say that the client holds.

use repgraph::{ClientEvent, Notice, RemoveReason, Replica, Role};

use super::classes::{Core, State};
use super::model::{Entity, Model, Round, Shown, Tag};
use super::reads::check_elements;
use super::report::{Broken, Checked, Path, ensure};
use super::run::Run;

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

    /// Those that the client has heard of already stay as they are, removed or not.
    pub fn load_map(&mut self, round: &Round, seat: usize) {
        for (tag, entity) in round.entities.iter().enumerate().take_while(|(_, entity)| entity.is_from_map) {
            if self.tick(tag) == 0 {
                self.record(tag).shown = Some(entity.snapshots.at(0).shown_to(seat, 0));
            }
        }
    }
}

fn tag_of(replica: &Replica<'_>, round: &Round) -> Checked<Tag> {
    let tag = replica.get(Core::TAG).map(|tag| tag as Tag);
    let is_it = |entity: &Entity| entity.id == replica.id() && entity.class == replica.class().id().index();
    let tag = tag.filter(|&tag| round.entities.get(tag).is_some_and(is_it));
    tag.ok_or_else(|| Broken::boxed("whole states", format!("the client shows {replica:?}, which never was")))
}

/// Checks that a replica is the actor as this seat could see it at a tick, and returns that.
fn check_state(model: &Model, entity: &Entity, seat: usize, replica: &Replica<'_>, tick: u64) -> Checked<Shown> {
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
    let mut expected = model.shown_at(entity, seat, tick);
    // A client puts off a link that would close a cycle with one that is out of date. It is still owed.
    if parent.is_none() && entity.had_children {
        (expected.parent, expected.is_attached) = (None, false);
    }
    if shown != expected {
        return Err(mismatch(&shown, &expected, tick));
    }
    Ok(expected)
}

#[cold]
fn mismatch(shown: &Shown, expected: &Shown, tick: u64) -> Box<Broken> {
    let secrets = |shown: &Shown| {
        shown.state.guarded.as_ref().map_or([0; 6], |seen| {
            [seen.owner_only, seen.skip_owner, seen.simulated, seen.autonomous, seen.switched, seen.team]
        })
    };
    let leaks = secrets(shown).into_iter().zip(secrets(expected)).any(|(shown, allowed)| shown != 0 && allowed == 0);
    let (shown, expected) = (format!("{shown:#?}"), format!("{expected:#?}"));
    let differences = shown.lines().zip(expected.lines()).filter(|(shown, expected)| shown != expected).take(3);
    let differences: Vec<_> = differences.map(|(a, b)| format!("`{}` for `{}`", a.trim(), b.trim())).collect();
    let detail = format!("as of tick {tick} the client shows {}", differences.join(" and "));
    Broken::boxed(if leaks { "secrecy" } else { "whole states" }, detail)
}

impl Run {
    pub(super) fn poll_client(&mut self, seat: usize) -> Checked {
        while let Some(event) = self.peer_mut(seat).client.poll_event() {
            self.trace.subject = (Some(seat), None);
            match &event {
                ClientEvent::Disconnected { reason, .. } => {
                    self.check_ending(seat, reason)?;
                    self.peer_mut(seat).is_dismissed = true;
                }
                ClientEvent::Spawned(notice) => drop(self.see(seat, notice, true)?),
                ClientEvent::OwnerChanged(notice) | ClientEvent::ParentChanged(notice) => {
                    self.see(seat, notice, false)?;
                }
                ClientEvent::Changed(notice, change) => {
                    let tag = self.see(seat, notice, false)?;
                    let entity = &self.model.round(self.peer(seat).round).entities[tag];
                    let (real, told) = (entity.snapshots.at(notice.tick.0).state.core.count, change.value(Core::COUNT));
                    let is_right = told.is_none_or(|told| told == real && change.old(Core::COUNT) != Some(real));
                    ensure!(is_right, "notices", "a notice has the count {told:?}, and it became {real}");
                    check_elements(change)?;
                }
                ClientEvent::Removed(notice, reason, remains) => {
                    self.see_removal(seat, notice, *reason, remains.replica())?
                }
                ClientEvent::Call(notice, payload) => {
                    let made = self.run_on_client(seat, payload)?;
                    let (peer, round) = (self.peer(seat), self.model.round(made.round));
                    ensure!(peer.round == made.round, "calls", "{made:?} ran in another round");
                    let replica = self.replica(seat, notice)?;
                    let tag = tag_of(&replica, round)?;
                    let is_there = made.tag == Some(tag) && peer.mirror.shown(tag).is_some();
                    ensure!(is_there && notice.tick.0 == made.tick, "calls", "{made:?} ran on actor {tag}: {notice:?}");
                    let entity = &round.entities[tag];
                    // The writes of a reset's own tick are never sent.
                    if made.is_after_state && round.end != Some(made.tick) {
                        check_state(&self.model, entity, seat, &replica, made.tick.max(replica.tick().0))?;
                    }
                }
                ClientEvent::Message { payload, .. } => drop(self.run_on_client(seat, payload)?),
                ClientEvent::Resolved(..) => self.paths.count(Path::ReferenceResolved),
                ClientEvent::WorldReset { new_map: awaited, .. } => self.see_reset(seat, awaited.is_some()),
                _ => {}
            }
        }
        Ok(())
    }

    fn replica(&self, seat: usize, notice: &Notice) -> Checked<Replica<'_>> {
        let replica = self.peer(seat).client.actor(notice.id);
        replica.ok_or_else(|| Broken::boxed("notices", format!("the actor of {notice:?} cannot be read")))
    }

    /// Takes the state that an event brought.
    fn see(&mut self, seat: usize, notice: &Notice, is_spawn: bool) -> Checked<Tag> {
        let (peer, round) = (self.peer(seat), self.model.round(self.peer(seat).round));
        let replica = self.replica(seat, notice)?;
        let (tag, tick) = (tag_of(&replica, round)?, replica.tick().0);
        let (entity, before) = (&round.entities[tag], peer.mirror.tick(tag));
        let was_held = peer.mirror.shown(tag).is_some();
        let shown = check_state(&self.model, entity, seat, &replica, tick);
        let is_split = super::waits::size_of(entity.snapshots.at(tick)) > 2 * peer.datagram_size;
        let may_see = |tick| entity.standings.at(tick).may >> seat & 1 != 0;
        let is_allowed = may_see(tick) && may_see(tick.min(notice.tick.0));
        self.trace.subject.1 = Some(tag);
        self.trace
            .note(Some(seat), Some(tag), || format!("{} as of {tick}", if is_spawn { "came" } else { "changed" }));
        ensure!(is_allowed, "secrecy", "it was sent in tick {}, when it was not relevant", notice.tick);
        ensure!(tick >= before, "whole states", "it went back from tick {before} to {tick}");
        ensure!(was_held != is_spawn, "notices", "it spawned twice, or changed before it spawned");
        let peer = self.peer_mut(seat);
        *peer.mirror.record(tag) = Record { shown: Some(shown?), tick };
        peer.waits.forget(tag);
        self.reassess(seat, tag);
        self.paths.count(Path::StateChecked);
        let paths = [(is_spawn && before != 0, Path::Respawned), (is_split, Path::SplitState)];
        paths.into_iter().filter(|path| path.0).for_each(|path| self.paths.count(path.1));
        Ok(tag)
    }

    fn see_removal(&mut self, seat: usize, notice: &Notice, reason: RemoveReason, last: Replica<'_>) -> Checked {
        let Some(peer) = &mut self.peers[seat] else { return Ok(()) };
        let (round, tick) = (self.model.round(peer.round), notice.tick.0);
        let tag = tag_of(&last, round)?;
        self.trace.subject.1 = Some(tag);
        self.trace.note(Some(seat), Some(tag), || format!("left as of {tick}: {reason:?}"));
        let (entity, record) = (&round.entities[tag], peer.mirror.record(tag));
        ensure!(record.shown.take().is_some(), "notices", "it was removed, and was not there");
        if round.end.is_some_and(|end| end <= tick) {
            return Ok(());
        }
        let end = entity.end.filter(|&(end, _)| end <= tick);
        let left = entity.standings.between(last.tick().0, tick).any(|standing| standing.must >> seat & 1 == 0);
        let is_due = match reason {
            RemoveReason::Destroyed => end.is_some(),
            RemoveReason::TornOff => end.is_some_and(|(_, is_torn_off)| is_torn_off),
            _ => left && !entity.is_rooted_at(tick),
        };
        ensure!(is_due, "removals", "it was removed as {reason:?} in tick {tick}, which it was not");
        let stayed_until = |end| entity.standings.between(last.tick().0, end).all(|it| it.must >> seat & 1 != 0);
        if let Some((end, is_torn_off)) = end.filter(|&(end, _)| stayed_until(end)) {
            let is_told = is_torn_off == (reason == RemoveReason::TornOff);
            ensure!(is_told, "removals", "it was torn off in sight in tick {end}, and removed as {reason:?}");
            if self.plan.classes[entity.class].final_state {
                check_state(&self.model, entity, seat, &last, end)?;
            }
        }
        if let (RemoveReason::TornOff, Some((end, _))) = (reason, end) {
            check_state(&self.model, entity, seat, &last, end)?;
            self.paths.count(Path::TornOff);
        } else if end.is_some_and(|(end, _)| end == last.tick().0) && self.plan.classes[entity.class].final_state {
            self.paths.count(Path::FinalState);
        }
        let paths =
            [(reason == RemoveReason::LevelUnloaded, Path::LevelUnloaded), (entity.is_from_map, Path::MapCorrected)];
        paths.into_iter().filter(|path| path.0).for_each(|path| self.paths.count(path.1));
        peer.waits.forget(tag);
        self.reassess(seat, tag);
        Ok(())
    }

    fn see_reset(&mut self, seat: usize, awaits_map: bool) {
        let Some(peer) = &mut self.peers[seat] else { return };
        (peer.round, peer.awaits_map, peer.mirror) = (peer.round + 1, awaits_map, Mirror::default());
        peer.waits.is_answering = true;
        if !awaits_map {
            peer.mirror.load_map(self.model.round(peer.round), seat);
        }
        self.paths.count(Path::Reset);
        self.trace.note(Some(seat), None, || format!("is reset, and awaits a map: {awaits_map}"));
        self.reassess_all(seat);
    }

    /// Reads one actor with no event to prompt it. Nothing may have changed unannounced, and what the client says that
    /// it knows must be true.
    pub(super) fn audit(&mut self, seat: usize, tag: Tag) -> Checked {
        self.trace.subject = (Some(seat), Some(tag));
        let (peer, round) = (self.peer(seat), self.model.round(self.peer(seat).round));
        let Some(entity) = round.entities.get(tag) else { return Ok(()) };
        let replica = peer.client.actor(entity.id).filter(|replica| replica.get(Core::TAG) == Some(tag as u32));
        let (Some(replica), Some(announced)) = (replica, peer.mirror.shown(tag)) else {
            ensure!(replica.is_none() == peer.mirror.shown(tag).is_none(), "notices", "it came or went unannounced");
            return Ok(());
        };
        let (tick, confirmed) = (replica.tick().0, replica.confirmed_tick().0);
        let shown = check_state(&self.model, entity, seat, &replica, tick)?;
        ensure!(shown == *announced, "notices", "it changed in tick {tick} with no notice");
        ensure!(shown.parent.is_none_or(|id| peer.client.contains(id)), "parents", "it is shown without its parent");
        if entity.standings.at(confirmed).must >> seat & 1 != 0 && round.end.is_none_or(|end| confirmed < end) {
            let is_right = check_state(&self.model, entity, seat, &replica, confirmed).is_ok();
            ensure!(is_right, "confirmed ticks", "its state of tick {tick} was no longer right in tick {confirmed}");
        }
        Ok(())
    }
}
