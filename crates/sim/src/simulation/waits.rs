//! What each client is owed, and for how long: the promises of no starvation, and of a budget that is used.
//!
//! The clock runs only while the link has been free of faults for a while, since no bound holds across a loss.

use std::time::Duration;

use repgraph::{Presence, Wait};

use super::graphs::LONGEST_TURN;
use super::model::{Entity, Life, Model, Snapshot, Tag};
use super::players::Stage;
use super::report::{Checked, Path, ensure};
use super::run::Run;

/// For a loss to be noticed and repaired, besides some round trips.
const RECOVERY: Duration = Duration::from_millis(1_500);
/// A saturated spell is judged once its budget has paid for this many datagrams.
const SPELL_DATAGRAMS: f32 = 12.0;

struct Owed {
    tag: Tag,
    /// The share of its bound that has passed.
    share: f32,
    /// Ticks since all of it passed.
    overdue: u32,
}

#[derive(Default)]
pub(super) struct Waits {
    owed: Vec<Owed>,
    /// About how many bytes of calls and large states are ahead in the streams.
    backlog: f32,
    /// The bytes that were allowed, and those that were sent, since the connection became saturated.
    spell: (f32, f32),
}

impl Waits {
    pub fn forget(&mut self, tag: Tag) {
        self.owed.retain(|owed| owed.tag != tag);
    }

    pub fn restart(&mut self) {
        self.owed.iter_mut().for_each(|owed| (owed.share, owed.overdue) = (0.0, 0));
        self.spell = (0.0, 0.0);
    }

    pub fn add_backlog(&mut self, bytes: usize) {
        self.backlog += bytes as f32;
    }

    pub fn tags(&self) -> impl Iterator<Item = Tag> {
        self.owed.iter().map(|owed| owed.tag)
    }
}

/// About the most bytes that an actor's whole state takes.
pub(super) fn size_of(snapshot: &Snapshot) -> usize {
    let guarded = snapshot.state.guarded.as_ref().map_or(0, |guarded| 40 + 4 * guarded.hand.len());
    let cargo = snapshot.state.cargo.as_ref();
    30 + guarded + cargo.map_or(0, |cargo| 200 + cargo.blob.len() + 10 * (cargo.items.len() + cargo.friends.len()))
}

/// Its parents may have to go with it.
pub(super) fn size_of_family(model: &Model, entity: &Entity) -> usize {
    size_of(&entity.now) + entity.parent.map_or(0, |parent| size_of_family(model, model.entity(parent)))
}

impl Run {
    /// Whether a client lacks something of an actor, or holds one that it should not.
    fn is_owed(&self, seat: usize, tag: Tag) -> bool {
        let (entity, mirror) = (self.model.entity(tag), &self.peer(seat).mirror);
        let [must, may, keepable, haunted] =
            [entity.standing.must, entity.standing.may, entity.standing.keepable, entity.standing.haunted]
                .map(|seats| seats >> seat & 1 != 0);
        let Some(shown) = mirror.shown(tag) else { return must };
        let is_as_on_map = entity.is_rooted_at(mirror.tick(tag)) && !haunted;
        if !must && (keepable || is_as_on_map || may && entity.is_from_map) {
            return false;
        }
        !may || shown.state.place != entity.now.state.place
            || *shown != entity.now.shown_to(seat, self.model.sights[seat].groups)
    }

    fn is_in_step(&self, seat: usize) -> bool {
        self.peers[seat].as_ref().is_some_and(|peer| {
            peer.stage == Stage::Joined && peer.round == self.model.past_rounds.len() && !peer.awaits_map
        })
    }

    pub(super) fn reassess(&mut self, seat: usize, tag: Tag) {
        if !self.is_in_step(seat) {
            return;
        }
        let (is_owed, size) = (self.is_owed(seat, tag), size_of(&self.model.entity(tag).now));
        let peer = self.peer_mut(seat);
        if is_owed && size > peer.datagram_size {
            peer.waits.add_backlog(size);
        }
        match (peer.waits.owed.iter().position(|owed| owed.tag == tag), is_owed) {
            (None, true) => peer.waits.owed.push(Owed { tag, share: 0.0, overdue: 0 }),
            (Some(place), false) => drop(peer.waits.owed.swap_remove(place)),
            _ => {}
        }
    }

    pub(super) fn reassess_all(&mut self, seat: usize) {
        self.peer_mut(seat).waits.owed.clear();
        (0..self.model.round.entities.len()).for_each(|tag| self.reassess(seat, tag));
    }

    /// The least and the most by which an actor's score can grow in a tick.
    fn gains(&self, seat: usize, tag: Tag) -> (f32, f32) {
        let (entity, eyes) = (self.model.entity(tag), &self.model.sights[seat].eyes);
        let is_aimed_at = eyes.iter().filter_map(|eye| eye.target).any(|at| at == tag || entity.instigator == Some(at));
        let (least, most) = if eyes.iter().any(|eye| eye.has_direction) { (0.2, 2.0) } else { (1.0, 1.0) };
        let priority = entity.priority * entity.scales[seat];
        (priority * least, priority * if is_aimed_at { 4.0 } else { most })
    }

    pub(super) fn check_waits(&mut self, seat: usize) -> Checked {
        if !self.is_in_step(seat) {
            return Ok(());
        }
        let (line, peer) = (&self.lines[seat], self.peer(seat));
        let stats = self.server.connection_stats(peer.connection)?;
        let [up, down] = [&line.up, &line.down].map(|link| link.config().delay + link.config().jitter);
        let is_calm = !peer.is_dismissed
            && self.model.tick > line.troubled_at + self.plan.ticks_in(RECOVERY + 4 * stats.link.rtt.max(up + down));
        let allowance = stats.budget.map(|rate| rate as f32 / self.plan.ticks_a_second as f32);
        let (was_open, most) = peer.channels;
        (was_open..stats.channels.min(most)).for_each(|_| self.paths.count(Path::ChannelReused));
        let peer = self.peer_mut(seat);
        peer.channels = (stats.channels, most.max(stats.channels));
        if stats.is_settled {
            peer.waits.backlog = 0.0;
        }
        if !is_calm {
            peer.waits.restart();
            return Ok(());
        }
        // State and the streams are each sure of half the budget.
        peer.waits.backlog = allowance.map_or(0.0, |allowance| (peer.waits.backlog - allowance / 4.0).max(0.0));
        let mut owed = std::mem::take(&mut peer.waits.owed);
        let checked = self.time_waits(seat, &mut owed, allowance, up + down);
        self.peer_mut(seat).waits.owed = owed;
        checked.and_then(|()| allowance.map_or(Ok(()), |allowance| self.check_saturation(seat, allowance)))
    }

    fn time_waits(&mut self, seat: usize, owed: &mut [Owed], allowance: Option<f32>, round_trip: Duration) -> Checked {
        let Some(peer) = self.peers[seat].as_ref().filter(|_| !owed.is_empty()) else { return Ok(()) };
        let (mut due, mut highest) = (peer.waits.backlog, 0.0_f32);
        for owed in owed.iter().filter(|_| allowance.is_some()) {
            due += size_of_family(&self.model, self.model.entity(owed.tag)) as f32;
            highest = highest.max(self.gains(seat, owed.tag).1);
        }
        // A removal may wait for its calls, and a spawn for that of each parent.
        let slack = 6 * (self.plan.ticks_in(round_trip) as u32 + 2);
        let may_lack_channels = self.server.config().max_channels < self.plan.population;
        for owed in owed {
            let entity = self.model.entity(owed.tag);
            if owed.share == 0.0 {
                self.paths.count(Path::WaitTimed);
            }
            owed.share += allowance.map_or(1.0, |bytes| self.gains(seat, owed.tag).0 / highest * bytes / (2.0 * due));
            owed.overdue += u32::from(owed.share >= 1.0);
            if may_lack_channels && peer.mirror.shown(owed.tag).is_none() {
                owed.overdue = 0;
            }
            let turn = if self.model.route(entity.class).is_paced() { LONGEST_TURN } else { 0 };
            self.trace.subject = (Some(seat), Some(owed.tag));
            ensure!(
                owed.overdue <= entity.period + turn + slack,
                "no starvation",
                "it is {} ticks past its bound on a link with no faults. {}",
                owed.overdue,
                self.describe(seat, owed.tag)
            );
        }
        Ok(())
    }

    fn check_saturation(&mut self, seat: usize, allowance: f32) -> Checked {
        let peer = self.peer(seat);
        let is_saturated = !peer.waits.owed.is_empty()
            && (peer.waits.spell.0 > 0.0 || peer.sent.0 as f32 > allowance * 0.8)
            && self.server.holdings(peer.connection)?.any(|holding| holding.wait == Some(Wait::Budget));
        let (size, peer) = (peer.datagram_size as f32, self.peer_mut(seat));
        let (allowed, sent) = &mut peer.waits.spell;
        (*allowed, *sent) = if is_saturated { (*allowed + allowance, *sent + peer.sent.0 as f32) } else { (0.0, 0.0) };
        if *allowed >= SPELL_DATAGRAMS * size {
            // What is not spent is saved up, to one datagram.
            ensure!(*sent + size >= 0.95 * *allowed, "budget", "saturated, it used {sent} of {allowed} bytes");
            peer.waits.spell = (0.0, 0.0);
            self.paths.count(Path::SaturationChecked);
        }
        Ok(())
    }

    /// How the model and the engine each see an actor.
    pub(super) fn describe(&self, seat: usize, tag: Tag) -> String {
        let (entity, peer) = (self.model.entity(tag), self.peer(seat));
        let engine = self.server.explain_with(peer.connection, entity.actor, &self.model.fog);
        format!(
            "Actor {tag} is {}held, and {}relevant. The server says: {}",
            if peer.mirror.shown(tag).is_some() { "" } else { "not " },
            if entity.standing.must >> seat & 1 != 0 { "" } else { "not " },
            engine.map_or_else(|error| error.to_string(), |explanation| explanation.to_string())
        )
    }

    /// Counts the stages of dormancy in which a change finds a sleeper.
    pub(super) fn count_wakes(&mut self, tag: Tag) {
        let seat = self.any_seat();
        let entity = self.model.entity(tag);
        let Some((seat, connection)) = seat.filter(|_| entity.is_sleepy() && entity.life == Life::Alive) else {
            return;
        };
        if (entity.standing.may | entity.standing.keepable) >> seat & 1 == 0 {
            return;
        }
        match self.server.explain_with(connection, entity.actor, &self.model.fog).map(|it| (it.presence, it.wait)) {
            Ok((Presence::Dormant, Some(Wait::Ack))) => self.paths.count(Path::WakeDuringClose),
            Ok((Presence::Pending, _)) => self.paths.count(Path::WakeWhilePending),
            Ok((Presence::Kept, _)) => self.paths.count(Path::KeptChanged),
            _ => {}
        }
    }
}
