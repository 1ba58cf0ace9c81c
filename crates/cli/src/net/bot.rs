//! One bot.

use std::f32::consts::TAU;
use std::time::Instant;

use repgraph::{ActorId, Change, Client, ClientEvent, Replica, Role, Time};
use repgraph_sim::scenes::drift;
use repgraph_sim::scenes::play::{Character, Input};

use super::game::{Digest, Prop, STAMP_MICROS, Walk, Walker};
use super::inputs::Inputs;
use super::tally::Tally;
use super::tape::Tape;

/// How often the age of what a bot shows is sampled, in the unit of stamps: every 10 ms.
const SAMPLE_STAMPS: u32 = 100;
/// The largest turn between two calls, in radians.
const TURN: f32 = 0.1;

pub(super) struct Bot {
    began: Instant,
    pawn: Option<ActorId>,
    yaw: f32,
    inputs_made: u16,
    inputs_owed: u8,
    attention: Attention,
}

/// Thousands of replicas on one thread are cold in the cache at each tick, so few bots keep theirs up to date. What goes
/// on the wire is the same for all.
pub(super) enum Attention {
    /// It reads each datagram, and times its pawn's updates.
    Timed(Box<Timing>),
    /// Once it has its pawn it only acks, and keeps the datagrams if it is to be checked.
    Skimming(Option<Tape>),
}

#[derive(Default)]
pub(super) struct Timing {
    inputs: Inputs,
    /// The stamp on its pawn, and the time up to which the age of that was sampled.
    shown: Option<(u32, u32)>,
}

impl Bot {
    pub(super) fn new(attention: Attention, yaw: f32) -> Self {
        Self { began: Instant::now(), pawn: None, yaw, inputs_made: 0, inputs_owed: 0, attention }
    }

    /// An error of the client's needs no action, since an ending has its event.
    pub(super) fn take_datagram(&mut self, client: &mut Client, datagram: &[u8], now: Time) {
        match (&self.attention, self.pawn) {
            (Attention::Skimming(_), Some(_)) => client.skim_datagram(datagram, now).ok(),
            _ => client.handle_datagram(datagram, now).ok(),
        };
        if let Some(tape) = self.tape() {
            tape.push(datagram);
        }
    }

    pub(super) fn tape(&mut self) -> Option<&mut Tape> {
        match &mut self.attention {
            Attention::Skimming(tape) => tape.as_mut(),
            Attention::Timed(_) => None,
        }
    }

    pub(super) fn is_timed(&self) -> bool {
        matches!(self.attention, Attention::Timed(_))
    }

    pub(super) fn owe_input(&mut self) {
        self.inputs_owed = self.inputs_owed.saturating_add(1);
    }

    pub(super) fn make_inputs(&mut self, client: &mut Client, is_game: bool, random: &mut fastrand::Rng, now: Instant) {
        (0..std::mem::take(&mut self.inputs_owed)).for_each(|_| self.make_input(client, is_game, random, now));
    }

    /// A call fails only if the connection has ended, which its event counts.
    fn make_input(&mut self, client: &mut Client, is_game: bool, random: &mut fastrand::Rng, now: Instant) {
        let Some(pawn) = self.pawn else { return };
        if is_game {
            self.inputs_made = self.inputs_made.wrapping_add(1);
            if let Attention::Timed(timing) = &mut self.attention {
                timing.inputs.note_made(self.inputs_made, now);
            }
            client.call(pawn, Input::numbered(self.inputs_made)).ok();
        } else {
            self.yaw = (self.yaw + (random.f32() * 2.0 - 1.0) * TURN).rem_euclid(TAU);
            client.call(pawn, Walk { yaw: self.yaw }).ok();
        }
    }

    /// Returns whether it saw its pawn change.
    pub(super) fn take_events(&mut self, client: &mut Client, tally: &mut Tally, now: u32) -> bool {
        let mut has_moved = false;
        while let Some(event) = client.poll_event() {
            match (event, &mut self.attention) {
                (ClientEvent::Changed(notice, change), Attention::Timed(timing)) => {
                    tally.updates += 1;
                    if Some(notice.id) == self.pawn {
                        timing.note_update(&change, tally, now);
                        has_moved = true;
                    }
                }
                (ClientEvent::Spawned(notice) | ClientEvent::OwnerChanged(notice), _)
                    if self.pawn.is_none()
                        && client.actor(notice.id).is_some_and(|actor| actor.role() == Role::Autonomous) =>
                {
                    (self.pawn, tally.last_joined) = (Some(notice.id), Some(Instant::now()));
                    tally.join.saturating_record(self.began.elapsed().as_micros() as u64);
                    tally.timed += u64::from(self.is_timed());
                }
                (ClientEvent::Disconnected { reason, .. }, attention) => {
                    *tally.endings.entry(reason.to_string()).or_default() += 1;
                    tally.never_joined += usize::from(self.pawn.is_none());
                    if let Attention::Timed(timing) = attention {
                        // The silence before a timeout counts too.
                        timing.sample(tally, now);
                        timing.shown = None;
                    }
                }
                _ => {}
            }
        }
        has_moved
    }

    pub(super) fn sample(&mut self, tally: &mut Tally, now: u32) {
        if let Attention::Timed(timing) = &mut self.attention {
            timing.sample(tally, now);
        }
    }

    /// Its pawn, and what it has read.
    pub(super) fn replica(&self, client: &Client) -> Option<(ActorId, Digest)> {
        let reader = match &self.attention {
            Attention::Skimming(tape) => tape.as_ref()?.reader(),
            Attention::Timed(_) => client,
        };
        Some((self.pawn?, reader.actors().fold(Digest::default(), add_to_digest)))
    }
}

impl Timing {
    /// By the update's own values. A bot that is behind reads several at once, and its replica has only the newest.
    fn note_update(&mut self, change: &Change, tally: &mut Tally, now: u32) {
        if let Some(written) = change.value(Walker::WRITTEN_AT) {
            self.sample(tally, now);
            self.shown = Some((written, self.shown.map_or(now, |(_, sampled)| sampled)));
            tally.update_age.saturating_record(micros_between(written, now));
        } else if let Some(echo) =
            change.value(Character::LAST_INPUT).and_then(|it| self.inputs.echo(it, Instant::now()))
        {
            tally.input_echo.saturating_record(echo.as_micros() as u64);
        }
    }

    fn sample(&mut self, tally: &mut Tally, now: u32) {
        let Some((written, sampled)) = &mut self.shown else { return };
        while now.wrapping_sub(*sampled) as i32 >= SAMPLE_STAMPS as i32 {
            *sampled = sampled.wrapping_add(SAMPLE_STAMPS);
            tally.shown_age.saturating_record(micros_between(*written, *sampled));
        }
    }
}

/// Zero if the server's clock is ahead of this machine's.
fn micros_between(earlier: u32, later: u32) -> u64 {
    (later.wrapping_sub(earlier) as i32).max(0) as u64 * STAMP_MICROS
}

fn add_to_digest(digest: Digest, actor: Replica<'_>) -> Digest {
    if let Some(character) = actor.read() {
        return digest.with_character(actor.id(), character);
    }
    let walker = actor.read().map(|Walker { position, yaw, health, .. }| (position, yaw, health));
    let prop = || actor.read().map(|Prop { position, yaw, health }| (position, yaw, health));
    let game_prop = || actor.read().map(|drift::Prop { position, yaw, health }| (position.into(), yaw, health));
    digest.with(actor.id(), walker.or_else(prop).or_else(game_prop).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use repgraph_sim::Rig;

    use super::super::game;
    use super::*;

    #[test]
    fn a_bot_that_is_behind_times_each_update_that_it_reads() {
        let mut rig = Rig::new(game::schema(false).unwrap());
        let peer = rig.join();
        let pawn = rig.server.spawn(Walker { position: [0.0; 3].into(), yaw: 0.0, health: 1, written_at: 0 }).unwrap();
        rig.server.possess(rig.connection(peer), pawn).unwrap();
        rig.settle();
        let (mut bot, mut tally) = (Bot::new(Attention::Timed(Box::default()), 0.0), Tally::new());
        bot.pawn = Some(rig.id(pawn));
        for written in [1_000, 2_000, 3_000] {
            rig.server.set(pawn, Walker::WRITTEN_AT, written).unwrap();
            rig.tick_server();
            let (now, peer) = (rig.time(), &mut rig.peers[peer]);
            peer.last_sent.iter().for_each(|datagram| bot.take_datagram(&mut peer.client, datagram, now));
        }
        assert!(bot.take_events(&mut rig.peers[peer].client, &mut tally, 3_000));
        assert_eq!((tally.update_age.len(), tally.update_age.max() / 1_000), (3, 200));
    }
}
