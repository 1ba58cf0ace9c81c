//! The bots of one thread.

use std::f32::consts::TAU;
use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::Result;
use repgraph::{Client, ClientConfig, Schema};
use repgraph_quic::{ClientPool, QuicClientConfig};
use serde_json::{Map, Value};

use super::bot::{Attention, Bot};
use super::game::stamp;
use super::tally::Tally;
use super::tape::Tape;
use crate::scenes::{GAME_LOSS, game_lag_ticks};

const MAX_BOTS_PER_SOCKET: usize = 100;
/// How many of a thread's bots read each datagram as it comes.
const TIMED_BOTS: usize = 200;
/// When no timed bot's pawn has changed for this long, the world is still, and the bots rest too.
const STILL_AFTER: Duration = Duration::from_secs(2);
/// How often each tape is looked at, and how much of a frame reading may take.
const READS_A_SECOND: f64 = 0.1;
const LEAST_READING: Duration = Duration::from_millis(4);
const MOST_READING: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
pub(super) struct Habits {
    pub(super) is_game: bool,
    pub(super) server_hz: u32,
    pub(super) input_hz: u32,
    pub(super) send_rate: Option<f32>,
    pub(super) are_checked: bool,
}

pub(super) struct Swarm {
    pools: Vec<(ClientPool, Vec<Bot>)>,
    inputs: Rota,
    reads: Rota,
    is_game: bool,
    /// Whether inputs wait for the next ack anyway. They are then made with it, which spares a visit to the client.
    sends_only_with_acks: bool,
    last_move: Option<Instant>,
    random: fastrand::Rng,
    pub(super) tally: Tally,
}

/// Gives each bot a turn so many times a second, spread evenly. After a stall it makes up two rounds at most.
struct Rota {
    bots: usize,
    per_socket: usize,
    rounds_a_second: f64,
    next: usize,
    owed: f64,
    counted: Instant,
    /// How many turns are left of a round that was asked for.
    hurried: usize,
}

impl Swarm {
    /// Starts to connect them all at once.
    pub(super) fn connect(
        numbers: Range<usize>,
        schema: &Schema,
        servers: &[QuicClientConfig],
        Habits { is_game, server_hz, input_hz, send_rate, are_checked }: Habits,
        seed: u64,
    ) -> Result<Self> {
        let (mut pools, mut random) = (Vec::new(), fastrand::Rng::with_seed(seed));
        let mut settings = ClientConfig::default();
        // Bots draw nothing, so they need no states to interpolate between.
        (settings.history_ticks, settings.send_rate) = (0, send_rate);
        let sockets = numbers.len().div_ceil(MAX_BOTS_PER_SOCKET).next_multiple_of(servers.len());
        let per_socket = numbers.len().div_ceil(sockets.max(1)).max(1);
        for (first, config) in numbers.clone().step_by(per_socket).zip(servers.iter().cycle()) {
            let (mut pool, mut bots) = (ClientPool::new(config.clone())?, Vec::new());
            for number in first..numbers.end.min(first + per_socket) {
                settings.nonce = Some(random.u64(..));
                let index = pool.connect(Client::new(schema.clone(), settings.clone())?)?;
                if is_game {
                    let tick = Duration::from_secs(1) / server_hz;
                    pool.impair(index, tick * game_lag_ticks(number), GAME_LOSS, number as u64);
                }
                let attention = match number - numbers.start {
                    ..TIMED_BOTS => Attention::Timed(Box::default()),
                    _ => Attention::Skimming(are_checked.then(|| Tape::new(schema, settings.clone())).transpose()?),
                };
                bots.push(Bot::new(attention, random.f32() * TAU));
            }
            pool.transmit();
            pools.push((pool, bots));
        }
        let sends_only_with_acks = send_rate.is_some_and(|rate| rate <= server_hz as f32);
        let [inputs, reads] = [input_hz.into(), READS_A_SECOND].map(|rate| Rota::new(numbers.len(), per_socket, rate));
        Ok(Self { pools, is_game, sends_only_with_acks, inputs, reads, last_move: None, random, tally: Tally::new() })
    }

    pub(super) fn run_frame(&mut self) {
        let now = Instant::now();
        self.make_inputs(now);
        for (pool, bots) in &mut self.pools {
            pool.receive_with(|index, client, datagram, time| bots[index].take_datagram(client, datagram, time));
            let stamp = stamp();
            while let Some(index) = pool.poll_active() {
                if bots[index].take_events(&mut pool[index], &mut self.tally, stamp) {
                    self.last_move = Some(now);
                }
                bots[index].make_inputs(&mut pool[index], self.is_game, &mut self.random, now);
            }
            pool.transmit();
        }
        self.read_tapes(now.elapsed());
    }

    fn make_inputs(&mut self, now: Instant) {
        let is_playing = self.last_move.is_some_and(|last| now - last < STILL_AFTER);
        self.inputs.count_until(now);
        while let Some((pool, index)) = self.inputs.take_turn() {
            let (pool, bots) = &mut self.pools[pool];
            if is_playing {
                bots[index].owe_input();
            }
            if is_playing && (bots[index].is_timed() || !self.sends_only_with_acks) {
                bots[index].make_inputs(&mut pool[index], self.is_game, &mut self.random, now);
            }
        }
    }

    fn read_tapes(&mut self, frame_so_far: Duration) {
        let (began, is_hurried) = (Instant::now(), self.reads.hurried > 0);
        self.reads.count_until(began);
        // A thread that is short of time still reads, or all its tapes would be full at once.
        let allowed = if is_hurried { MOST_READING } else { frame_so_far.clamp(LEAST_READING, MOST_READING) };
        while began.elapsed() < allowed
            && let Some((pool, index)) = self.reads.take_turn()
        {
            self.pools[pool].1[index]
                .tape()
                .into_iter()
                .filter(|tape| is_hurried || tape.is_long())
                .for_each(Tape::read);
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

    /// Has every bot read what came until now, in the next frames.
    pub(super) fn start_catching_up(&mut self) {
        self.reads.hurried = self.reads.bots;
    }

    pub(super) fn has_caught_up(&self) -> bool {
        self.reads.hurried == 0
    }

    /// The bytes of the engine's datagrams that the bots have received, and sent.
    pub(super) fn bytes(&self) -> [u64; 2] {
        let sent = |pool: &ClientPool| (0..pool.len()).map(|index| pool[index].link_stats().bytes_sent).sum::<u64>();
        [ClientPool::bytes_received, sent].map(|count| self.pools.iter().map(|(pool, _)| count(pool)).sum())
    }

    /// What each bot has read, by its pawn.
    pub(super) fn replicas(&self) -> Map<String, Value> {
        let replicas = self
            .pools
            .iter()
            .flat_map(|(pool, bots)| bots.iter().enumerate().filter_map(|(index, bot)| bot.replica(&pool[index])));
        replicas.map(|(pawn, digest)| (pawn.to_string(), digest.to_string().into())).collect()
    }
}

impl Rota {
    fn new(bots: usize, per_socket: usize, rounds_a_second: f64) -> Self {
        Self { bots, per_socket, rounds_a_second, next: 0, owed: 0.0, counted: Instant::now(), hurried: 0 }
    }

    fn count_until(&mut self, now: Instant) {
        let rounds = (now - std::mem::replace(&mut self.counted, now)).as_secs_f64() * self.rounds_a_second;
        self.owed = (self.owed + rounds * self.bots as f64).min(2.0 * self.bots as f64);
    }

    /// The pool and the index of the next bot whose turn has come.
    fn take_turn(&mut self) -> Option<(usize, usize)> {
        if self.hurried > 0 {
            self.hurried -= 1;
        } else if self.owed >= 1.0 {
            self.owed -= 1.0;
        } else {
            return None;
        }
        let number = self.next;
        self.next = (number + 1) % self.bots;
        Some((number / self.per_socket, number % self.per_socket))
    }
}
