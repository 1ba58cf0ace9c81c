//! What each client is owed, and for how long: the promises of no starvation, and of a budget that is used.
//!
//! The clock runs only while the link has been free of faults for a while, since no bound holds across a loss.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use repgraph::{ConnectionId, Server, Wait};

use super::SeatCheck;
use crate::simulation::calls::Chat;
use crate::simulation::graphs::LONGEST_TURN;
use crate::simulation::model::{Entity, Model, Snapshot, Tag};
use crate::simulation::players::{Player, Stage};
use crate::simulation::report::{Checked, Path, ensure};

/// For a loss to be noticed and repaired, besides some round trips.
const RECOVERY: Duration = Duration::from_millis(1_500);
/// A saturated spell is judged on every tick, once its budget has paid for this many datagrams.
const SPELL_DATAGRAMS: f32 = 12.0;

struct Owed {
    tag: Tag,
    clock: Clock,
}

/// Times a wait against a bound in two parts: a number of ticks, and a turn at the budget that is longer under load.
///
/// A tick that goes on an update period or a round trip brings that turn no nearer, however light its load was. The
/// model cannot tell which ticks those were, so it takes them to be the lightest. Under a steady load that is the sum.
#[derive(Default)]
struct Clock {
    ticks: u32,
    /// The shares of the lightest ticks, as the bits of positive floats, which sort alike.
    excused: BinaryHeap<Reverse<u32>>,
    /// The share of the turn that the other ticks have used.
    used: f32,
}

impl Clock {
    /// Counts a tick that is worth `share` of the turn. Returns whether the wait is still within its bound.
    fn tick(&mut self, share: f32, fixed_ticks: u32) -> bool {
        self.ticks += 1;
        self.excused.push(Reverse(share.to_bits()));
        if self.excused.len() > fixed_ticks as usize {
            self.used += self.excused.pop().map_or(0.0, |Reverse(bits)| f32::from_bits(bits));
        }
        self.used < 1.0
    }
}

#[derive(Default)]
pub(super) struct Waits {
    owed: Vec<Owed>,
    /// About how many bytes of calls and large states are ahead in the streams.
    backlog: f32,
    /// The bytes that were allowed, and those that were sent, since the connection became saturated.
    spell: (f32, f32),
    skipped_ticks: u32,
    /// The client's answer to a reset may still be behind its own calls, and the server sends it nothing until then.
    pub is_answering: bool,
}

impl Waits {
    pub fn forget(&mut self, tag: Tag) {
        self.owed.retain(|owed| owed.tag != tag);
    }

    pub fn restart(&mut self) {
        self.owed.iter_mut().for_each(|owed| owed.clock = Clock::default());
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

/// An actor's size with its parents', which may have to go with it.
pub(super) fn size_of_family(model: &Model, entity: &Entity) -> usize {
    size_of(&entity.now) + entity.parent.map_or(0, |parent| size_of_family(model, model.entity(parent)))
}

impl SeatCheck<'_> {
    /// Whether a client lacks something of an actor, or holds one that it should not.
    fn is_owed(&self, tag: Tag) -> bool {
        let (entity, mirror) = (self.model.entity(tag), &self.account.mirror);
        let [must, may, keepable, haunted] =
            [entity.standing.must, entity.standing.may, entity.standing.keepable, entity.standing.haunted]
                .map(|seats| self.is_among(seats));
        let Some(shown) = mirror.shown(tag) else { return must };
        let is_as_on_map = entity.is_rooted_at(mirror.tick(tag)) && !haunted;
        if !must && (keepable || is_as_on_map || may && entity.is_from_map) {
            return false;
        }
        !may || shown.state.place != entity.now.state.place
            || *shown != entity.now.shown_to(self.seat, self.model.sights[self.seat].groups)
    }

    /// Whether the client plays in the server's round, with its map loaded.
    fn is_in_step(&self) -> bool {
        let Player { stage, round, awaits_map, .. } = *self.player;
        stage == Stage::Joined && round == self.model.past_rounds.len() && !awaits_map
    }

    pub(super) fn reassess(&mut self, tag: Tag) {
        if !self.is_in_step() {
            return;
        }
        let (is_owed, size) = (self.is_owed(tag), size_of(&self.model.entity(tag).now));
        if is_owed && size > self.player.datagram_size {
            self.account.waits.add_backlog(size);
        }
        match (self.account.waits.owed.iter().position(|owed| owed.tag == tag), is_owed) {
            (None, true) => self.account.waits.owed.push(Owed { tag, clock: Clock::default() }),
            (Some(place), false) => drop(self.account.waits.owed.swap_remove(place)),
            _ => {}
        }
    }

    pub fn reassess_touched(&mut self) {
        self.model.touched.iter().for_each(|&tag| self.reassess(tag));
    }

    pub(super) fn reassess_all(&mut self) {
        self.account.waits.owed.clear();
        (0..self.model.round.entities.len()).for_each(|tag| self.reassess(tag));
    }

    /// The least and the most by which an actor's score can grow in a tick.
    fn gains(&self, tag: Tag) -> (f32, f32) {
        let (entity, eyes) = (self.model.entity(tag), &self.model.sights[self.seat].eyes);
        let is_aimed_at = eyes.iter().filter_map(|eye| eye.target).any(|at| at == tag || entity.instigator == Some(at));
        let (least, most) = if eyes.iter().any(|eye| eye.has_direction) { (0.2, 2.0) } else { (1.0, 1.0) };
        let priority = entity.priority * entity.scales[self.seat];
        (priority * least, priority * if is_aimed_at { 4.0 } else { most })
    }

    pub fn check_waits(&mut self) -> Checked {
        let Some((server, connection)) = self.host().filter(|_| self.is_in_step()) else { return Ok(()) };
        let (line, stats) = (self.line, server.connection_stats(connection)?);
        let [up, down] = [&line.up, &line.down].map(|link| link.config().delay + link.config().jitter);
        let is_answering = self.account.waits.is_answering && self.player.client.backlog::<Chat>()? > 0;
        let is_calm = !(self.player.is_dismissed || is_answering)
            && self.model.tick > line.troubled_at + self.cx.plan.ticks_in(RECOVERY + 4 * stats.link.rtt.max(up + down));
        let allowance = stats.budget.map(|rate| rate as f32 / self.cx.plan.ticks_a_second as f32);
        let (was_open, most) = self.account.channels;
        (was_open..stats.channels.min(most)).for_each(|_| self.cx.paths.count(Path::ChannelReused));
        self.account.channels = (stats.channels, most.max(stats.channels));
        let waits = &mut self.account.waits;
        waits.is_answering = is_answering;
        if stats.is_settled {
            waits.backlog = 0.0;
        }
        if !is_calm {
            waits.restart();
            return Ok(());
        }
        // State and the streams are each sure of half the budget.
        waits.backlog = allowance.map_or(0.0, |allowance| (waits.backlog - allowance / 4.0).max(0.0));
        let mut owed = std::mem::take(&mut waits.owed);
        let checked = self.time_waits(&mut owed, allowance, up + down);
        self.account.waits.owed = owed;
        checked?;
        allowance.map_or(Ok(()), |allowance| self.check_saturation(server, connection, allowance))
    }

    fn time_waits(&mut self, owed: &mut [Owed], allowance: Option<f32>, round_trip: Duration) -> Checked {
        if owed.is_empty() {
            return Ok(());
        }
        let (mut due, mut highest) = (self.account.waits.backlog, 0.0_f32);
        // An actor that began to linger before it came is not owed, but it is still sent.
        let is_lingering_unseen = |&tag: &Tag| {
            let standing = &self.model.entity(tag).standing;
            self.is_among(standing.may & !standing.must) && self.account.mirror.shown(tag).is_none()
        };
        let lingering = (0..self.model.round.entities.len()).filter(is_lingering_unseen);
        for tag in owed.iter().map(|owed| owed.tag).chain(lingering).take_while(|_| allowance.is_some()) {
            due += size_of_family(self.model, self.model.entity(tag)) as f32;
            highest = highest.max(self.gains(tag).1);
        }
        // A removal may wait for its calls, and a spawn for that of each parent.
        let slack = 6 * (self.cx.plan.ticks_in(round_trip) as u32 + 2 + self.model.sights[self.seat].send_period);
        let may_lack_channels = self.game.server().config().max_channels < self.cx.plan.population;
        for owed in owed {
            let entity = self.model.entity(owed.tag);
            if may_lack_channels && self.account.mirror.shown(owed.tag).is_none() {
                owed.clock = Clock::default();
                continue;
            } else if owed.clock.ticks == 0 {
                self.cx.paths.count(Path::WaitTimed);
            }
            let share = allowance.map_or(1.0, |bytes| self.gains(owed.tag).0 / highest * bytes / (2.0 * due));
            let turn = if self.model.route(entity.class).is_paced() { LONGEST_TURN } else { 0 };
            self.cx.trace.subject = (Some(self.seat), Some(owed.tag));
            ensure!(
                owed.clock.tick(share, entity.period + turn + slack),
                "no starvation",
                "it has waited {} ticks, which is past its bound, on a link with no faults. {}",
                owed.clock.ticks,
                self.describe(owed.tag)
            );
        }
        Ok(())
    }

    fn check_saturation(&mut self, server: &Server, connection: ConnectionId, allowance: f32) -> Checked {
        let is_saturated = !self.account.waits.owed.is_empty()
            && server.holdings(connection)?.any(|holding| holding.wait == Some(Wait::Budget));
        let (size, second) = (self.player.datagram_size as f32, allowance * self.cx.plan.ticks_a_second as f32);
        // Under a send rate, the ticks between two turns are spent in the second.
        let period = self
            .game
            .server()
            .send_rate(self.player.connection)?
            .map_or(0, |_| self.model.sights[self.seat].send_period);
        let skipped = &mut self.account.waits.skipped_ticks;
        if is_saturated && self.line.sent.bytes == 0 && *skipped < period {
            *skipped += 1;
            return Ok(());
        }
        let allowance = allowance * (std::mem::take(skipped) + 1) as f32;
        let (allowed, sent) = &mut self.account.waits.spell;
        (*allowed, *sent) =
            if is_saturated { (*allowed + allowance, *sent + self.line.sent.bytes as f32) } else { (0.0, 0.0) };
        // A long run of full ticks must not hide a later run of slack ones.
        *sent = sent.min(0.95 * *allowed + size + 0.05 * second);
        if *allowed >= SPELL_DATAGRAMS * size {
            // What is not spent is saved up, to one datagram.
            ensure!(*sent + size >= 0.95 * *allowed, "budget", "saturated, it used {sent} of {allowed} bytes");
            self.cx.paths.count(Path::SaturationChecked);
        }
        Ok(())
    }

    /// How the model and the engine each see an actor.
    pub(super) fn describe(&self, tag: Tag) -> String {
        let entity = self.model.entity(tag);
        let engine = self.explain(tag);
        format!(
            "Actor {tag} is {}held, and {}relevant. The server says: {}",
            if self.account.mirror.shown(tag).is_some() { "" } else { "not " },
            if self.is_among(entity.standing.must) { "" } else { "not " },
            engine.map_or_else(|error| error.to_string(), |explanation| explanation.to_string())
        )
    }
}

#[cfg(test)]
mod tests {
    use super::Clock;

    /// The tick in which a wait with 10 fixed ticks passes its bound.
    fn bound(share_at: impl Fn(u32) -> f32) -> Option<u32> {
        let mut clock = Clock::default();
        (1..1000).find(|&tick| !clock.tick(share_at(tick), 10))
    }

    #[test]
    fn under_a_steady_load_the_bound_is_the_sum_of_its_parts() {
        assert_eq!(bound(|_| 1.0), Some(10 + 1));
        assert_eq!(bound(|_| 1.0 / 64.0), Some(10 + 64));
    }

    #[test]
    fn a_light_load_uses_up_the_turn_only_once_it_outlasts_the_fixed_ticks() {
        assert_eq!(bound(|tick| if tick <= 10 { 0.5 } else { 1.0 / 64.0 }), Some(10 + 64));
        assert_eq!(bound(|tick| if tick <= 11 { 0.5 } else { 1.0 / 64.0 }), Some(11 + 32));
        assert_eq!(bound(|tick| if tick <= 12 { 0.5 } else { 1.0 / 64.0 }), Some(12));
    }
}
