//! A real client and its two links. Nothing here is timed.

use std::time::Duration;

use anyhow::Result;
use repgraph::{Client, ClientConfig, ClientEvent, ConnectionId};
use repgraph_sim::BudgetMeter;
use repgraph_sim::scenes::Game;
use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::args::Plan;
use super::intervals::Intervals;
use super::machine::Instant;
use super::route::Route;

/// How many clients are sampled: for the checks after each tick, and for what a player would feel.
const SAMPLED_CLIENTS: usize = 16;

/// A connection that its link ended.
#[derive(Clone, Debug, Serialize)]
pub(super) struct CutOff {
    pub(super) client: usize,
    /// The side that gave up first: `client` or `server`.
    pub(super) by: &'static str,
    pub(super) reason: String,
    /// The server's tick.
    pub(super) tick: u32,
}

pub(super) struct Peer {
    pub(super) player: usize,
    pub(super) connection: ConnectionId,
    pub(super) client: Client,
    pub(super) route: Route,
    pub(super) is_sampled: bool,
    pub(super) cut_off: Option<CutOff>,
    /// A hash of every datagram that it was sent, lost or not.
    pub(super) digest: u64,
    /// A hash of every datagram that it sent.
    pub(super) digest_up: u64,
    /// The spawns and changes that it decoded in the last frame.
    pub(super) updates: usize,
    /// What decoding them took, with the events.
    pub(super) decoding: Duration,
    /// The actors that it was sent and still holds: all but those of its map.
    pub(super) held: usize,
    /// Kept for the sampled clients of a run with a budget.
    pub(super) intervals: Option<Intervals>,
    pub(super) passed_budget: bool,
    has_inputs: bool,
    meter: BudgetMeter,
    unmetered_bytes: usize,
}

impl Peer {
    pub(super) fn new(game: &dyn Game, plan: &Plan, player: usize, connection: ConnectionId) -> Result<Self> {
        let seed = xxh3_64_with_seed(&(player as u64).to_le_bytes(), plan.seed);
        let mut config = ClientConfig::default();
        (config.map, config.nonce) = (game.map(), Some(seed));
        let is_sampled = player.is_multiple_of(game.players().div_ceil(SAMPLED_CLIENTS));
        // Only a client that draws needs states to interpolate between.
        if !(is_sampled && plan.is_replay) {
            config.history_ticks = 0;
        }
        Ok(Self {
            player,
            connection,
            client: Client::new(game.schema(), config)?,
            route: Route::new(plan, player, seed)?,
            is_sampled,
            cut_off: None,
            digest_up: 0,
            digest: 0,
            updates: 0,
            decoding: Duration::ZERO,
            held: 0,
            intervals: None,
            passed_budget: false,
            has_inputs: plan.has_inputs,
            meter: BudgetMeter::default(),
            unmetered_bytes: 0,
        })
    }

    pub(super) fn send_down(&mut self, datagram: &[u8], now: Duration) {
        self.digest = xxh3_64_with_seed(datagram, self.digest);
        self.unmetered_bytes += datagram.len();
        self.route.send_down(datagram, now);
    }

    pub(super) fn meter_tick(&mut self, tick_length: Duration, budget: Option<u32>, datagram_size: usize) {
        let bytes = std::mem::take(&mut self.unmetered_bytes);
        self.passed_budget |= !self.meter.record(bytes, tick_length, budget, datagram_size);
    }

    /// Runs the client from one tick of the server to the next. It answers each datagram at the time that it arrives,
    /// so that the round trip is the links' own, and is not rounded up to ticks.
    pub(super) fn run(&mut self, game: &dyn Game, from: Duration, until: Duration, is_playing: bool) -> Result<()> {
        self.updates = 0;
        self.decoding = Duration::ZERO;
        // Input rides with the tick's first ack, as it does in a game that sends once a frame.
        let input_time = is_playing.then(|| self.route.next_arrival_down(until).unwrap_or(from));
        let mut next = Some(from);
        while let Some(now) = next {
            while let Some(datagram) = self.route.receive_down(now) {
                let start = Instant::now();
                // One that is not used is no fault: it may repeat the handshake. A fault ends the connection.
                self.client.handle_datagram(&datagram, now.into()).ok();
                self.take_events(game);
                self.decoding += start.elapsed();
            }
            if input_time == Some(now) && self.client.is_connected() {
                if self.has_inputs {
                    self.client.advance_clock(now.into());
                }
                game.act(self.player, &mut self.client)?;
            }
            while let Some(datagram) = self.client.poll_datagram(now.into()) {
                self.digest_up = xxh3_64_with_seed(datagram, self.digest_up);
                self.route.send_up(datagram, now);
            }
            next = self.route.next_arrival_down(until);
        }
        Ok(())
    }

    fn take_events(&mut self, game: &dyn Game) {
        while let Some(event) = self.client.poll_event() {
            self.updates += usize::from(matches!(event, ClientEvent::Spawned(_) | ClientEvent::Changed(..)));
            match &event {
                ClientEvent::Spawned(notice) if !game.is_on_map(notice.id) => self.held += 1,
                ClientEvent::Removed(notice, ..) if !game.is_on_map(notice.id) => self.held -= 1,
                _ => {}
            }
            if let Some(intervals) = &mut self.intervals {
                intervals.observe(&event, game, self.player);
            }
        }
    }
}
