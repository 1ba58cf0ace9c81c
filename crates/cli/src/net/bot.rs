//! One bot. It answers each datagram at once, and reads it later, with many others.
//!
//! A replica is cold in the cache at each tick when one thread has thousands, and reading was most of what bots cost.
//! What goes on the wire is the same, and each update is timed by when its datagram came.

use std::f32::consts::TAU;
use std::time::Instant;

use anyhow::Result;
use repgraph::{ActorId, Client, ClientConfig, ClientEvent, Replica, Role, Schema, Time};
use repgraph_sim::scenes::drift;
use repgraph_sim::scenes::play::Character;

use super::game::{Digest, Prop, STAMP_MICROS, Walk, Walker, stamp};
use super::inputs::Inputs;
use super::tally::Tally;

/// How often the age of what a bot shows is sampled, in the unit of stamps: every 10 ms.
const SAMPLE_STAMPS: u32 = 100;
/// The largest turn between two calls, in radians.
const TURN: f32 = 0.1;
/// A bot with this much unread reads it at once.
const MAX_UNREAD_BYTES: usize = 256 << 10;

/// One moment by both clocks.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    pub(super) instant: Instant,
    stamp: u32,
}

/// The time that is being measured.
#[derive(Clone, Copy)]
pub(super) struct Window {
    pub(super) from: Moment,
    pub(super) until: Option<Moment>,
}

pub(super) struct Bot {
    began: Instant,
    pawn: Option<ActorId>,
    yaw: f32,
    /// Only with `--game`.
    inputs: Option<Inputs>,
    /// Whether its pawn changed in what it read last. Otherwise the world is still, and it rests too.
    is_playing: bool,
    /// Datagrams end to end, and where each ends.
    unread: Vec<u8>,
    arrivals: Vec<(usize, Time, Moment)>,
    /// Reads what the bot's own client was sent, and sends nothing.
    reader: Box<Client>,
    /// The stamp on its pawn, and the time up to which the age of that was sampled.
    shown: Option<(u32, u32)>,
}

impl Moment {
    pub(super) fn now() -> Self {
        Self { instant: Instant::now(), stamp: stamp() }
    }
}

impl Window {
    fn contains(&self, moment: Moment) -> bool {
        self.from.instant <= moment.instant && self.until.is_none_or(|until| moment.instant <= until.instant)
    }
}

impl Bot {
    /// `config` is that of the bot's own client, with its nonce.
    pub(super) fn new(schema: &Schema, config: ClientConfig, is_game: bool, yaw: f32) -> Result<Self> {
        let (reader, inputs) = (Box::new(Client::new(schema.clone(), config)?), is_game.then(Inputs::default));
        let (pawn, is_playing, unread, arrivals, shown) = Default::default();
        Ok(Self { began: Instant::now(), pawn, yaw, inputs, is_playing, unread, arrivals, reader, shown })
    }

    /// An error of the client's needs no action, since an ending has its event.
    pub(super) fn take_datagram(&mut self, client: &mut Client, datagram: &[u8], time: Time, moment: Moment) {
        match self.pawn {
            Some(_) => client.skim_datagram(datagram, time).ok(),
            None => client.handle_datagram(datagram, time).ok(),
        };
        self.unread.extend_from_slice(datagram);
        self.arrivals.push((self.unread.len(), time, moment));
    }

    pub(super) fn must_read(&self) -> bool {
        self.unread.len() >= MAX_UNREAD_BYTES || self.pawn.is_some() && !self.is_playing
    }

    pub(super) fn is_playing(&self) -> bool {
        self.is_playing
    }

    /// A call fails only if the connection has just ended, which its event counts.
    pub(super) fn make_input(&mut self, client: &mut Client, random: &mut fastrand::Rng, now: Instant) {
        let Some(pawn) = self.pawn else { return };
        if let Some(inputs) = &mut self.inputs {
            client.call(pawn, inputs.make(now)).ok();
        } else {
            self.yaw = (self.yaw + (random.f32() * 2.0 - 1.0) * TURN).rem_euclid(TAU);
            client.call(pawn, Walk { yaw: self.yaw }).ok();
        }
    }

    pub(super) fn take_events(&mut self, client: &mut Client, tally: &mut Tally, window: &Window) {
        while let Some(event) = client.poll_event() {
            match event {
                ClientEvent::Spawned(notice) | ClientEvent::OwnerChanged(notice)
                    if self.pawn.is_none()
                        && client.actor(notice.id).is_some_and(|actor| actor.role() == Role::Autonomous) =>
                {
                    (self.pawn, tally.last_joined) = (Some(notice.id), Some(Instant::now()));
                    tally.join.saturating_record(self.began.elapsed().as_micros() as u64);
                }
                ClientEvent::Disconnected { reason, .. } => {
                    *tally.endings.entry(reason.to_string()).or_default() += 1;
                    tally.never_joined += usize::from(self.pawn.is_none());
                    // The silence before a timeout counts too.
                    self.read(client, tally, window);
                    (self.shown, self.is_playing) = (None, false);
                }
                _ => {}
            }
        }
    }

    /// Reads all that has come. A bot that has stopped hearing then counts against the figures.
    pub(super) fn read(&mut self, client: &mut Client, tally: &mut Tally, window: &Window) {
        let (arrivals, mut start, mut has_moved) = (std::mem::take(&mut self.arrivals), 0, false);
        for &(end, time, moment) in &arrivals {
            self.reader.handle_datagram(&self.unread[std::mem::replace(&mut start, end)..end], time).ok();
            while let Some(event) = self.reader.poll_event() {
                match event {
                    ClientEvent::Changed(notice, _) => {
                        tally.updates += u64::from(window.contains(moment));
                        if Some(notice.id) == self.pawn {
                            has_moved = true;
                            self.time_pawn(notice.id, moment, tally, window);
                        }
                    }
                    ClientEvent::Disconnected { reason, .. } => client.disconnect(reason.to_string()),
                    _ => {}
                }
            }
        }
        // One datagram or two, as in a short wait, need not have been about the pawn.
        self.is_playing = has_moved || self.is_playing && arrivals.len() < 3;
        self.sample(stamp(), tally, window);
        self.arrivals = arrivals;
        self.arrivals.clear();
        self.unread.clear();
    }

    fn time_pawn(&mut self, pawn: ActorId, moment: Moment, tally: &mut Tally, window: &Window) {
        if let Some(inputs) = &mut self.inputs {
            let last_input = self.reader.get(pawn, Character::LAST_INPUT);
            if let Some(echo) = last_input.and_then(|number| inputs.echo(number, moment.instant))
                && window.contains(moment)
            {
                tally.input_echo.saturating_record(echo.as_micros() as u64);
            }
        } else if let Some(written) = self.reader.get(pawn, Walker::WRITTEN_AT) {
            self.sample(moment.stamp, tally, window);
            self.shown = Some((written, self.shown.map_or(moment.stamp, |(_, sampled)| sampled)));
            if window.contains(moment) {
                tally.update_age.saturating_record(micros_between(written, moment.stamp));
            }
        }
    }

    fn sample(&mut self, now: u32, tally: &mut Tally, window: &Window) {
        let Some((written, sampled)) = &mut self.shown else { return };
        while now.wrapping_sub(*sampled) as i32 >= SAMPLE_STAMPS as i32 {
            *sampled = sampled.wrapping_add(SAMPLE_STAMPS);
            let is_after = |moment: Moment| micros_between(moment.stamp, *sampled) > 0;
            if is_after(window.from) && !window.until.is_some_and(is_after) {
                tally.shown_age.saturating_record(micros_between(*written, *sampled));
            }
        }
    }

    /// Its pawn, and what it has read.
    pub(super) fn replica(&self) -> Option<(ActorId, Digest)> {
        Some((self.pawn?, self.reader.actors().fold(Digest::default(), add_to_digest)))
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
