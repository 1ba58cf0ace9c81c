//! One run: join, warm up, time, settle, and check.

use std::collections::BTreeMap;

use anyhow::Result;
use indicatif::ProgressBar;
use rayon::prelude::*;
use repgraph_sim::scenes::Game;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::args::Plan;
use super::intervals::{self, Band, Intervals};
use super::peer::Peer;
use super::session::{Cost, Pace, Session};

/// How many clients are checked against brute force.
const CHECKED_CLIENTS: usize = 16;

/// What a run found. The counts are totals over its timed ticks.
#[derive(Default)]
pub(super) struct Measurement {
    pub(super) costs: Vec<Cost>,
    /// The actors that the clients held, without those of the map.
    pub(super) held: usize,
    /// The spawns and changes that the clients decoded.
    pub(super) decoded_updates: usize,
    /// Those that the game owed, or the same number if it cannot count them.
    pub(super) owed_updates: usize,
    pub(super) checked_clients: usize,
    /// The first fault of each checked client that had one.
    pub(super) wrong_clients: BTreeMap<usize, String>,
    pub(super) over_budget: usize,
    pub(super) intervals: Vec<Band>,
    pub(super) digest: u64,
    pub(super) digest_up: u64,
    pub(super) server_heap_bytes: u64,
}

impl Measurement {
    pub(super) fn take(game: Box<dyn Game>, plan: &Plan, progress: &ProgressBar) -> Result<Self> {
        progress.set_message("joining");
        let mut session = Session::start(game, plan)?;
        let stride = session.peers.len().div_ceil(CHECKED_CLIENTS);
        let last_stride = if plan.is_game { 1 } else { stride };
        let mut found = Self { checked_clients: session.peers.len().div_ceil(last_stride), ..Self::default() };
        found.check(&session, stride);
        session.game.count_updates();
        if plan.budget.is_some() {
            start_intervals(&mut session, stride);
        }

        for tick in 0..plan.warmup + plan.ticks {
            let is_timed = tick >= plan.warmup;
            progress.set_message(if is_timed { "timing" } else { "warming up" });
            if tick == plan.warmup {
                session.peers.iter_mut().flat_map(|peer| &mut peer.intervals).for_each(Intervals::restart);
            }
            let cost = session.frame(if is_timed { Pace::Timed } else { Pace::Playing })?;
            let owed = session.game.count_updates();
            if is_timed {
                found.record(&session.peers, cost, owed);
            }
            if plan.is_ideal() {
                found.check(&session, stride);
            }
            progress.inc(1);
        }
        found.intervals = finish_intervals(&mut session);

        progress.set_message("checking");
        session.settle()?;
        found.check(&session, last_stride);
        found.over_budget = session.peers.iter().filter(|peer| peer.passed_budget).count();
        found.digest = combine(session.peers.iter().map(|peer| peer.digest));
        found.digest_up = combine(session.peers.iter().map(|peer| peer.digest_up));
        found.server_heap_bytes = session.weigh_server();
        Ok(found)
    }

    pub(super) fn bytes(&self) -> usize {
        self.costs.iter().map(|cost| cost.bytes).sum()
    }

    fn record(&mut self, peers: &[Peer], cost: Cost, owed: Option<usize>) {
        let decoded = peers.iter().map(|peer| peer.updates).sum();
        self.costs.push(cost);
        self.held += peers.iter().map(|peer| peer.held).sum::<usize>();
        self.decoded_updates += decoded;
        self.owed_updates += owed.unwrap_or(decoded);
    }

    fn check(&mut self, session: &Session, stride: usize) {
        let fault = |peer: &Peer| {
            let mismatch = session.game.check(peer.player, &peer.client).err()?;
            Some((peer.player, format!("at tick {}, {mismatch}", peer.client.server_tick())))
        };
        for (player, fault) in session.peers.par_iter().step_by(stride).filter_map(fault).collect::<Vec<_>>() {
            self.wrong_clients.entry(player).or_insert(fault);
        }
    }
}

fn combine(digests: impl Iterator<Item = u64>) -> u64 {
    digests.fold(0, |all, digest| xxh3_64_with_seed(&digest.to_le_bytes(), all))
}

/// The tick that was last served.
fn last_tick(session: &Session) -> repgraph::Tick {
    repgraph::Tick(session.server.world().tick().0 - 1)
}

fn start_intervals(session: &mut Session, stride: usize) {
    let now = last_tick(session);
    for peer in session.peers.iter_mut().step_by(stride) {
        let held = peer.client.actors().map(|actor| actor.id());
        peer.intervals = Some(Intervals::new(held.filter(|&id| session.game.mover_position(id).is_some()), now));
    }
}

fn finish_intervals(session: &mut Session) -> Vec<Band> {
    let game = &*session.game;
    let finish = |peer: &mut Peer| Some(peer.intervals.take()?.finish(game, peer.player, peer.client.server_tick()));
    intervals::summarize(&session.peers.iter_mut().filter_map(finish).collect::<Vec<_>>())
}
