//! The bots of one thread.

use std::collections::BTreeMap;
use std::f32::consts::TAU;
use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::Result;
use hdrhistogram::Histogram;
use repgraph::{ActorId, Client, ClientConfig, ClientEvent, Replica, Role, Schema};
use repgraph_quic::{ClientPool, QuicClientConfig};
use repgraph_sim::scenes::drift;
use repgraph_sim::scenes::play::Character;
use serde_json::{Map, Value};

use super::game::{Digest, Prop, STAMP_MICROS, Walk, Walker, stamp};
use super::inputs::Inputs;
use super::new_histogram;
use crate::scenes::{GAME_LOSS, game_lag_ticks};

const BOTS_PER_SOCKET: usize = 100;
/// How often the age of what a bot shows is sampled, in the unit of stamps: every 10 ms.
const SAMPLE_STAMPS: u32 = 100;
/// The largest turn between two calls, in radians.
const TURN: f32 = 0.1;

pub(super) struct Swarm {
    pools: Vec<(ClientPool, Vec<Bot>)>,
    random: fastrand::Rng,
    pub(super) tally: Tally,
}

struct Bot {
    began: Instant,
    pawn: Option<ActorId>,
    yaw: f32,
    /// The stamp on its pawn, and the time up to which the age of that was sampled.
    shown: Option<(u32, u32)>,
    /// Only with `--game`.
    inputs: Option<Inputs>,
}

/// Times are in microseconds.
pub(super) struct Tally {
    pub(super) join: Histogram<u64>,
    pub(super) last_joined: Option<Instant>,
    /// How many bots ended, for each reason, and how many of them had not joined.
    pub(super) endings: BTreeMap<String, usize>,
    pub(super) never_joined: usize,
    /// The age of each update of a bot's own pawn when it came.
    pub(super) update_age: Histogram<u64>,
    /// The age of the state that a bot holds of its own pawn, sampled evenly in time, so that gaps count.
    pub(super) shown_age: Histogram<u64>,
    /// From making an input until the pawn shows it as its last.
    pub(super) input_echo: Histogram<u64>,
    pub(super) updates: u64,
}

impl Swarm {
    /// Starts to connect them all at once. With `--game`, `game_tick` is the length of the server's tick.
    pub(super) fn connect(
        numbers: Range<usize>,
        schema: &Schema,
        config: &QuicClientConfig,
        game_tick: Option<Duration>,
        seed: u64,
    ) -> Result<Self> {
        let (mut pools, mut random) = (Vec::new(), fastrand::Rng::with_seed(seed));
        let mut settings = ClientConfig::default();
        // Bots draw nothing, so they need no states to interpolate between.
        settings.history_ticks = 0;
        for first in numbers.clone().step_by(BOTS_PER_SOCKET) {
            let (mut pool, mut bots) = (ClientPool::new(config.clone())?, Vec::new());
            for number in first..numbers.end.min(first + BOTS_PER_SOCKET) {
                let index = pool.connect(Client::new(schema.clone(), settings.clone())?)?;
                if let Some(tick) = game_tick {
                    pool.impair(index, tick * game_lag_ticks(number), GAME_LOSS, number as u64);
                }
                let (yaw, inputs) = (random.f32() * TAU, game_tick.map(|_| Inputs::default()));
                bots.push(Bot { began: Instant::now(), pawn: None, yaw, shown: None, inputs });
            }
            pool.transmit();
            pools.push((pool, bots));
        }
        Ok(Self { pools, random, tally: Tally::new() })
    }

    pub(super) fn run_frame(&mut self) {
        for (pool, bots) in &mut self.pools {
            pool.receive();
            let now = stamp();
            while let Some(index) = pool.poll_active() {
                bots[index].run_frame(&mut pool[index], &mut self.tally, &mut self.random, now);
            }
            pool.transmit();
        }
    }

    /// Brings the samples up to now, so that a bot that has stopped hearing counts against the figures.
    pub(super) fn sample(&mut self) {
        let now = stamp();
        self.pools.iter_mut().flat_map(|(_, bots)| bots).for_each(|bot| bot.sample(&mut self.tally, now));
    }

    pub(super) fn forget_ages(&mut self) {
        self.sample();
        self.tally.update_age.reset();
        self.tally.shown_age.reset();
        self.tally.input_echo.reset();
        self.tally.updates = 0;
    }

    /// The bytes of the engine's datagrams that the bots have received, and sent.
    pub(super) fn bytes(&self) -> [u64; 2] {
        let received = self.pools.iter().map(|(pool, _)| pool.bytes_received()).sum();
        [received, self.bots().map(|(client, _)| client.link_stats().bytes_sent).sum()]
    }

    /// What each bot holds, by its pawn.
    pub(super) fn replicas(&self) -> Map<String, Value> {
        let digest = |client: &Client| client.actors().fold(Digest::default(), add_to_digest).to_string();
        self.bots().filter_map(|(client, bot)| Some((bot.pawn?.to_string(), digest(client).into()))).collect()
    }

    fn bots(&self) -> impl Iterator<Item = (&Client, &Bot)> {
        self.pools.iter().flat_map(|(pool, bots)| bots.iter().enumerate().map(move |(index, bot)| (&pool[index], bot)))
    }
}

impl Bot {
    fn run_frame(&mut self, client: &mut Client, tally: &mut Tally, random: &mut fastrand::Rng, now: u32) {
        let mut has_moved = false;
        while let Some(event) = client.poll_event() {
            match event {
                ClientEvent::Changed(notice, _) => {
                    tally.updates += 1;
                    has_moved |= Some(notice.id) == self.pawn;
                }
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
                    self.sample(tally, now);
                    (self.shown, has_moved) = (None, false);
                }
                _ => {}
            }
        }
        let Some(pawn) = self.pawn.filter(|_| has_moved) else { return };
        if let Some(inputs) = &mut self.inputs {
            let now = Instant::now();
            if let Some(echo) = client.get(pawn, Character::LAST_INPUT).and_then(|number| inputs.echo(number, now)) {
                tally.input_echo.saturating_record(echo.as_micros() as u64);
            }
            // A character changes in every tick, so this is one call a tick. A failure is an ending, counted above.
            client.call(pawn, inputs.make(now)).ok();
        } else if let Some(written) = client.get(pawn, Walker::WRITTEN_AT) {
            self.sample(tally, now);
            self.shown = Some((written, self.shown.map_or(now, |(_, sampled)| sampled)));
            tally.update_age.saturating_record(micros_between(written, now));
            self.yaw = (self.yaw + (random.f32() * 2.0 - 1.0) * TURN).rem_euclid(TAU);
            // It fails only if the connection has just ended, which is counted above.
            client.call(pawn, Walk { yaw: self.yaw }).ok();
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

impl Tally {
    pub(super) fn new() -> Self {
        let [join, update_age, shown_age, input_echo] = [(); 4].map(|()| new_histogram());
        let endings = BTreeMap::new();
        Self { join, last_joined: None, endings, never_joined: 0, update_age, shown_age, input_echo, updates: 0 }
    }

    pub(super) fn add(&mut self, other: &Self) {
        self.join += &other.join;
        self.update_age += &other.update_age;
        self.shown_age += &other.shown_age;
        self.input_echo += &other.input_echo;
        self.last_joined = self.last_joined.max(other.last_joined);
        self.never_joined += other.never_joined;
        self.updates += other.updates;
        for (reason, count) in &other.endings {
            *self.endings.entry(reason.clone()).or_default() += count;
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
