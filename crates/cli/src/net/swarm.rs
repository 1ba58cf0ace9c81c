//! The bots of one thread.

use std::f32::consts::TAU;
use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::Result;
use repgraph::{Client, ClientConfig, Schema};
use repgraph_quic::{ClientPool, QuicClientConfig};
use serde_json::{Map, Value};

use super::bot::{Bot, Moment, Window};
use super::tally::Tally;
use crate::scenes::{GAME_LOSS, game_lag_ticks};

const BOTS_PER_SOCKET: usize = 100;
/// How often each bot reads what it has been sent, and how much of a frame all that may take.
const READS_A_SECOND: f64 = 0.25;
const READING_IN_A_FRAME: Duration = Duration::from_millis(4);
const HURRIED_READING: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
pub(super) struct Habits {
    /// With `--game`, the length of the server's tick.
    pub(super) game_tick: Option<Duration>,
    pub(super) input_hz: u32,
    pub(super) send_rate: Option<f32>,
}

pub(super) struct Swarm {
    pools: Vec<(ClientPool, Vec<Bot>)>,
    inputs: Rota,
    reads: Rota,
    window: Window,
    random: fastrand::Rng,
    pub(super) tally: Tally,
}

/// Gives each bot a turn so many times a second, spread evenly. After a stall it makes up two rounds at most.
struct Rota {
    bots: usize,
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
        config: &QuicClientConfig,
        Habits { game_tick, input_hz, send_rate }: Habits,
        seed: u64,
    ) -> Result<Self> {
        let (mut pools, mut random) = (Vec::new(), fastrand::Rng::with_seed(seed));
        let mut settings = ClientConfig::default();
        // Bots draw nothing, so they need no states to interpolate between.
        (settings.history_ticks, settings.send_rate) = (0, send_rate);
        for first in numbers.clone().step_by(BOTS_PER_SOCKET) {
            let (mut pool, mut bots) = (ClientPool::new(config.clone())?, Vec::new());
            for number in first..numbers.end.min(first + BOTS_PER_SOCKET) {
                settings.nonce = Some(random.u64(..));
                let index = pool.connect(Client::new(schema.clone(), settings.clone())?)?;
                if let Some(tick) = game_tick {
                    pool.impair(index, tick * game_lag_ticks(number), GAME_LOSS, number as u64);
                }
                bots.push(Bot::new(schema, settings.clone(), game_tick.is_some(), random.f32() * TAU)?);
            }
            pool.transmit();
            pools.push((pool, bots));
        }
        let [inputs, reads] = [input_hz.into(), READS_A_SECOND].map(|rate| Rota::new(numbers.len(), rate));
        let window = Window { from: Moment::now(), until: None };
        Ok(Self { pools, inputs, reads, window, random, tally: Tally::new() })
    }

    pub(super) fn run_frame(&mut self) {
        let Self { pools, inputs, reads, window, random, tally } = self;
        let now = inputs.count_until(Instant::now());
        while let Some((pool, index)) = inputs.take_turn() {
            let (pool, bots) = &mut pools[pool];
            if bots[index].is_playing() {
                bots[index].make_input(&mut pool[index], random, now);
            }
        }
        for (pool, bots) in &mut *pools {
            let moment = Moment::now();
            pool.receive_with(|index, client, datagram, time| {
                bots[index].take_datagram(client, datagram, time, moment);
                if bots[index].must_read() {
                    bots[index].read(client, tally, window);
                }
            });
            while let Some(index) = pool.poll_active() {
                bots[index].take_events(&mut pool[index], tally, window);
            }
            pool.transmit();
        }
        let began = reads.count_until(Instant::now());
        // A thread that is short of time still reads for a fifth of it, or all its bots would be full at once.
        let allowed = if reads.hurried > 0 { HURRIED_READING } else { READING_IN_A_FRAME }.max((began - now) / 4);
        while began.elapsed() < allowed
            && let Some((pool, index)) = reads.take_turn()
        {
            let (pool, bots) = &mut pools[pool];
            bots[index].read(&mut pool[index], tally, window);
        }
    }

    pub(super) fn start_measuring(&mut self, from: Moment) {
        self.window = Window { from, until: None };
        self.tally.update_age.reset();
        self.tally.shown_age.reset();
        self.tally.input_echo.reset();
        self.tally.updates = 0;
    }

    /// Stops measuring, and has every bot read what came until now, in the next frames.
    pub(super) fn start_catching_up(&mut self, now: Moment) {
        self.window.until.get_or_insert(now);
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
        let replicas = self.pools.iter().flat_map(|(_, bots)| bots).filter_map(Bot::replica);
        replicas.map(|(pawn, digest)| (pawn.to_string(), digest.to_string().into())).collect()
    }
}

impl Rota {
    fn new(bots: usize, rounds_a_second: f64) -> Self {
        Self { bots, rounds_a_second, next: 0, owed: 0.0, counted: Instant::now(), hurried: 0 }
    }

    fn count_until(&mut self, now: Instant) -> Instant {
        let rounds = (now - std::mem::replace(&mut self.counted, now)).as_secs_f64() * self.rounds_a_second;
        self.owed = (self.owed + rounds * self.bots as f64).min(2.0 * self.bots as f64);
        now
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
        Some((number / BOTS_PER_SOCKET, number % BOTS_PER_SOCKET))
    }
}
