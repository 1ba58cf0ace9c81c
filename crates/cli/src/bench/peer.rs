//! A real client and its two links. Nothing here is timed.

use std::time::Duration;

use anyhow::Result;
use repgraph::{Client, ClientConfig, ClientEvent, ConnectionId};
use repgraph_sim::scenes::Game;
use repgraph_sim::{BudgetMeter, Link};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::args::Plan;
use super::intervals::Intervals;

pub(super) struct Peer {
    pub(super) player: usize,
    pub(super) connection: ConnectionId,
    pub(super) client: Client,
    pub(super) up: Link,
    down: Link,
    /// A hash of every datagram that it was sent, lost or not.
    pub(super) digest: u64,
    /// The spawns and changes that it decoded in the last frame.
    pub(super) updates: usize,
    /// The actors that it was sent and still holds: all but those of its map.
    pub(super) held: usize,
    /// Kept for the checked clients of a run with a budget.
    pub(super) intervals: Option<Intervals>,
    pub(super) passed_budget: bool,
    meter: BudgetMeter,
    unmetered_bytes: usize,
}

impl Peer {
    pub(super) fn new(game: &dyn Game, plan: &Plan, player: usize, connection: ConnectionId) -> Result<Self> {
        let seed = xxh3_64_with_seed(&(player as u64).to_le_bytes(), plan.seed);
        let mut config = ClientConfig::default();
        (config.map, config.nonce, config.history_ticks) = (game.map(), Some(seed), 0);
        Ok(Self {
            player,
            connection,
            client: Client::new(game.schema(), config)?,
            up: Link::new(plan.link, seed)?,
            down: Link::new(plan.link, !seed)?,
            digest: 0,
            updates: 0,
            held: 0,
            intervals: None,
            passed_budget: false,
            meter: BudgetMeter::default(),
            unmetered_bytes: 0,
        })
    }

    pub(super) fn send_down(&mut self, datagram: &[u8], now: Duration) {
        self.digest = xxh3_64_with_seed(datagram, self.digest);
        self.unmetered_bytes += datagram.len();
        self.down.send(datagram, now);
    }

    pub(super) fn meter_tick(&mut self, tick_length: Duration, budget: Option<u32>, datagram_size: usize) {
        let bytes = std::mem::take(&mut self.unmetered_bytes);
        self.passed_budget |= !self.meter.record(bytes, tick_length, budget, datagram_size);
    }

    /// Runs the client from one tick of the server to the next. It answers each datagram at the time that it arrives,
    /// so that the round trip is the links' own, and is not rounded up to ticks.
    pub(super) fn run(&mut self, game: &dyn Game, from: Duration, until: Duration) {
        self.updates = 0;
        let mut next = Some(from);
        while let Some(now) = next {
            while let Some(datagram) = self.down.receive(now) {
                // One that is not used is no fault: it may repeat the handshake. A fault ends the connection.
                self.client.handle_datagram(&datagram, now.into()).ok();
                self.take_events(game);
            }
            while let Some(datagram) = self.client.poll_datagram(now.into()) {
                self.up.send(datagram, now);
            }
            next = self.down.next_arrival().filter(|&arrival| arrival < until);
        }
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
