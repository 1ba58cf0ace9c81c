//! One run: join, warm up, time, settle, and check.

use std::collections::BTreeMap;

use anyhow::Result;
use rayon::prelude::*;
use repgraph_sim::scenes::Game;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::args::Plan;
use super::drawn::{DrawTime, Drawn, DrawnReport};
use super::intervals::{self, Band, Intervals};
use super::machine::{ProgressBar, Recorded, Recording};
use super::peer::{CutOff, Peer};
use super::session::{Cost, Pace, Session};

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
    /// What decoding took one client, on average.
    pub(super) client_seconds: f64,
    pub(super) checked_clients: usize,
    /// The first fault of each checked client that had one.
    pub(super) wrong_clients: BTreeMap<usize, String>,
    pub(super) cut_off: Vec<CutOff>,
    pub(super) drawn: Option<DrawnReport>,
    pub(super) over_budget: usize,
    pub(super) intervals: Vec<Band>,
    pub(super) digest: u64,
    pub(super) digest_up: u64,
    pub(super) server_heap_bytes: u64,
    pub(super) recorded: Option<Recorded>,
}

impl Measurement {
    pub(super) fn take(game: Box<dyn Game>, plan: &Plan, progress: &ProgressBar) -> Result<Self> {
        progress.set_message("joining");
        let mut session = Session::start(game, plan)?;
        let mut found = Self::default();
        found.check(&session, |peer| peer.is_sampled);
        session.game.count_updates();
        if plan.budget.is_some() {
            start_intervals(&mut session);
        }
        start_playback(&mut session, plan);
        let (start_tick, mut drawn) = (session.last_tick(), plan.is_replay.then(Drawn::new));

        let recording = plan.record.as_ref().map(|path| Recording::start(&mut session.server, path)).transpose()?;
        for tick in 0..plan.warmup + plan.ticks {
            let is_timed = tick >= plan.warmup;
            progress.set_message(if is_timed { "timing" } else { "warming up" });
            if tick == plan.warmup {
                session.peers.iter_mut().flat_map(|peer| &mut peer.intervals).for_each(Intervals::restart);
            }
            let cost = session.frame(if is_timed { Pace::Timed } else { Pace::Playing })?;
            // A game goes on counting what it owes to the clients that were cut off.
            let owed = session.game.count_updates().filter(|_| plan.recorded_link.is_none());
            if let Some(drawn) = &mut drawn {
                draw(&mut session, plan, start_tick, is_timed.then_some(drawn));
            }
            if is_timed {
                found.record(&session.peers, cost, owed);
            }
            if plan.is_ideal() {
                found.check(&session, |peer| peer.is_sampled);
            }
            progress.inc(1);
        }
        found.recorded = recording.map(Recording::finish).transpose()?;
        found.intervals = finish_intervals(&mut session, plan);
        found.drawn = drawn.as_ref().map(Drawn::report);

        progress.set_message("checking");
        session.peers.iter_mut().for_each(|peer| peer.route.stop_playback());
        session.settle()?;
        let is_checked = |peer: &Peer| peer.cut_off.is_none() && (peer.is_sampled || plan.checks_everyone());
        found.check(&session, is_checked);
        found.checked_clients = session
            .peers
            .iter()
            .filter(|peer| is_checked(peer) || found.wrong_clients.contains_key(&peer.player))
            .count();
        found.cut_off = session.peers.iter().filter_map(|peer| peer.cut_off.clone()).collect();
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
        self.client_seconds +=
            peers.iter().map(|peer| peer.decoding.as_secs_f64()).sum::<f64>() / peers.len().max(1) as f64;
        self.owed_updates += owed.unwrap_or(decoded);
    }

    fn check(&mut self, session: &Session, is_checked: impl Fn(&Peer) -> bool + Sync) {
        let fault = |peer: &Peer| {
            let mismatch = session.game.check(peer.player, &peer.client).err()?;
            Some((peer.player, format!("at tick {}, {mismatch}", peer.client.server_tick())))
        };
        for (player, fault) in
            session.peers.par_iter().filter(|peer| is_checked(peer)).filter_map(fault).collect::<Vec<_>>()
        {
            self.wrong_clients.entry(player).or_insert(fault);
        }
    }
}

fn combine(digests: impl Iterator<Item = u64>) -> u64 {
    digests.fold(0, |all, digest| xxh3_64_with_seed(&digest.to_le_bytes(), all))
}

/// Spreads the connections' starts evenly over the recorded link, if there is one.
fn start_playback(session: &mut Session, plan: &Plan) {
    let Some(link) = &plan.recorded_link else { return };
    let (now, players) = (plan.rate.time_of(session.last_tick() + 1), session.peers.len());
    for peer in &mut session.peers {
        peer.route.start_playback(link.clone(), peer.player as f64 / players as f64, now);
    }
}

/// Has each sampled client draw a frame, as the next tick begins. With no `drawn`, it only keeps their clocks going.
fn draw(session: &mut Session, plan: &Plan, start_tick: u32, mut drawn: Option<&mut Drawn>) {
    let tick = session.last_tick() + 1;
    let now = DrawTime { tick: tick.into(), start_tick: start_tick.into(), tick_ms: plan.rate.tick_ms() };
    for peer in session.peers.iter_mut().filter(|peer| peer.is_sampled && peer.cut_off.is_none()) {
        peer.client.advance_clock(plan.rate.time_of(tick).into());
        if let Some(drawn) = &mut drawn {
            drawn.sample(&*session.game, &peer.client, now);
        }
    }
}

fn start_intervals(session: &mut Session) {
    let now = repgraph::Tick(session.last_tick().into());
    for peer in session.peers.iter_mut().filter(|peer| peer.is_sampled) {
        let held = peer.client.actors().map(|actor| actor.id());
        peer.intervals = Some(Intervals::new(held.filter(|&id| session.game.mover_position(id).is_some()), now));
    }
}

fn finish_intervals(session: &mut Session, plan: &Plan) -> Vec<Band> {
    let game = &*session.game;
    let finish = |peer: &mut Peer| Some(peer.intervals.take()?.finish(game, peer.player, peer.client.server_tick()));
    intervals::summarize(&session.peers.iter_mut().filter_map(finish).collect::<Vec<_>>(), plan.rate.tick_ms())
}
