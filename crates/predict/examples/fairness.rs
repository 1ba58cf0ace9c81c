//! Measures inputs, prediction and rewinding at 60 Hz in virtual time, with a recorded match as the targets.
//!
//! `cargo run --release -p repgraph-predict --example fairness -- --help`

#[path = "../tests/play/game.rs"]
mod game;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Parser;
use repgraph::{Actor, Server, Vec3};
use repgraph_sim::scenes::drift::Scene;
use repgraph_sim::scenes::play::Movement;
use repgraph_sim::scenes::recorded::{FileError, RecordedLink, Recording, Replay};

use self::game::{Figures, Game, TICK, Target, link, quantile};

/// Each has another start in the match and the link, and another phase between its frames and the server's ticks.
const RUNS: u64 = 8;
const WARMUP_TICKS: u32 = 600;
const TICKS: u32 = 6_000;
const IP_AND_UDP_BYTES: u64 = 28;

/// Measures inputs, prediction and rewinding at 60 Hz in virtual time. docs/bench.md has the files' formats.
#[derive(Parser)]
struct Args {
    /// The targets move as in this match [default: there are none]
    #[arg(long, value_name = "FILE", requires = "hz")]
    recording: Option<PathBuf>,
    /// The recording's ticks a second
    #[arg(long, requires = "recording")]
    hz: Option<f64>,
    /// Each way takes half of these round trips, and has their losses
    #[arg(long, value_name = "FILE", conflicts_with_all = ["rtt_ms", "loss"])]
    link: Option<PathBuf>,
    /// The round trip
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u64).range(..=2000))]
    rtt_ms: u64,
    /// The share of datagrams that is lost, each way
    #[arg(long, default_value_t = 0.0)]
    loss: f64,
    /// The most that a datagram is delayed further, each way
    #[arg(long, default_value_t = 0, value_parser = clap::value_parser!(u64).range(..=2000))]
    jitter_ms: u64,
}

/// A match's players as the server's targets, in straight lines between the recording's ticks.
struct Targets {
    replay: Replay,
    hz: f64,
    /// The actor in each of the match's slots, with its life and its step of the recording.
    slots: Vec<Option<(Actor, u64, u64)>>,
}

impl Targets {
    fn new(recording: Arc<Recording>, hz: f64, seed: u64) -> Self {
        let movers = recording.contents().most_at_once;
        let scene = Scene { connections: 0, actors: movers, movers, side: 0.0 };
        Self { replay: Replay::new(recording, hz as f32, scene, seed), hz, slots: vec![None; movers] }
    }

    fn place(&mut self, server: &mut Server, time: Duration) -> repgraph::Result<()> {
        let steps = time.as_secs_f64() * self.hz;
        let step = steps as u64;
        for (index, slot) in self.slots.iter_mut().enumerate() {
            let now = self.replay.recall(index, step);
            if let Some((actor, ..)) = slot.take_if(|(_, life, _)| now.is_none_or(|now| now.life != *life)) {
                server.despawn(actor)?;
            }
            let Some(now) = now else { continue };
            let next = self.replay.recall(index, step + 1).filter(|next| next.life == now.life && !next.is_teleport);
            let to = next.unwrap_or(now).pose.position;
            let position = Vec3::from(now.pose.position).lerp(to.into(), steps.fract() as f32);
            let Some((actor, _, last_step)) = slot else {
                *slot = Some((server.spawn(Target { position })?, now.life, step));
                continue;
            };
            let mut passed = (std::mem::replace(last_step, step) + 1..=step).map(|at| self.replay.recall(index, at));
            if passed.any(|placement| placement.is_some_and(|placement| placement.is_teleport)) {
                server.mark_teleport(*actor)?;
            }
            server.write(*actor, Target { position })?;
        }
        Ok(())
    }
}

/// All the runs together.
#[derive(Default)]
struct Totals {
    figures: Figures,
    corrections: u64,
    bytes_up: u64,
    datagrams_up: u64,
    seconds: f64,
    cut_off: u32,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let recording = args.recording.as_deref().map(|path| load(path, Recording::read)).transpose()?.map(Arc::new);
    let recorded_link = args.link.as_deref().map(|path| load(path, RecordedLink::read)).transpose()?;
    anyhow::ensure!(args.hz.is_none_or(|hz| (1.0..=1000.0).contains(&hz)), "--hz must be from 1 to 1000");
    anyhow::ensure!((0.0..=0.5).contains(&args.loss), "--loss must be from 0 to 0.5");
    let mut totals = Totals::default();
    for seed in 0..RUNS {
        let targets = recording.clone().zip(args.hz).map(|(recording, hz)| Targets::new(recording, hz, seed));
        play(&args, seed, targets, recorded_link.as_ref(), &mut totals);
    }
    print(totals);
    Ok(())
}

fn load<T>(path: &Path, read: fn(File) -> Result<T, FileError>) -> Result<T> {
    let name = || path.display().to_string();
    read(File::open(path).with_context(name)?).with_context(name)
}

fn play(args: &Args, seed: u64, mut targets: Option<Targets>, recorded: Option<&RecordedLink>, totals: &mut Totals) {
    let mut round_trip = recorded.map_or(Duration::from_millis(args.rtt_ms), RecordedLink::best_round_trip);
    let steady = link(0).with_loss(args.loss).with_jitter(Duration::from_millis(args.jitter_ms));
    let mut game = Game::new(steady.with_delay(round_trip / 2), seed);
    game.possess_new_pawn(Vec3::ZERO);
    for tick in 0..WARMUP_TICKS + TICKS {
        if let Some(recorded) = recorded.filter(|_| tick >= WARMUP_TICKS) {
            let start = recorded.length().mul_f64(seed as f64 / RUNS as f64);
            let now = recorded.round_trip_at(start + TICK * (tick - WARMUP_TICKS));
            round_trip = now.unwrap_or(round_trip);
            game.rig.set_links(steady.with_delay(round_trip / 2).with_loss(if now.is_some() { 0.0 } else { 1.0 }));
        }
        let (corrections, up) = (game.pawns.corrections(), game.rig.peers[0].up.counters());
        game.tick(|server| targets.as_mut().map_or(Ok(()), |targets| targets.place(server, TICK * tick)));
        let figures = std::mem::take(&mut game.figures);
        if !game.rig.client(0).is_connected() || game.rig.server.connection_stats(game.rig.connection(0)).is_err() {
            totals.cut_off += 1;
            return;
        } else if tick >= WARMUP_TICKS {
            let (all, trip) = (&mut totals.figures, round_trip.div_duration_f64(TICK) / 2.0);
            all.inputs += figures.inputs;
            all.stand_ins += figures.stand_ins;
            all.held_back += figures.held_back;
            all.leads.extend(figures.leads.iter().map(|lead| lead - trip));
            all.misses.extend(figures.misses);
            totals.corrections += game.pawns.corrections() - corrections;
            totals.bytes_up += game.rig.peers[0].up.counters().sent_bytes - up.sent_bytes;
            totals.datagrams_up += game.rig.peers[0].up.counters().sent - up.sent;
            totals.seconds += TICK.as_secs_f64();
        }
    }
}

fn print(Totals { mut figures, corrections, bytes_up, datagrams_up, seconds, cut_off }: Totals) {
    let percent = |count: usize| 100.0 * count as f64 / figures.inputs as f64;
    println!("{} inputs in {seconds:.0} s, and {cut_off} of {RUNS} runs timed out", figures.inputs);
    println!("late inputs: {:.3}%", percent(figures.stand_ins));
    let [median, p99] = [0.5, 0.99].map(|share| quantile(&mut figures.leads, share));
    println!("lead beyond half the round trip: median {median:.2} ticks, p99 {p99:.2}");
    println!("corrections: {corrections}");
    if !figures.misses.is_empty() {
        let [median, p99] = [0.5, 0.99].map(|share| quantile(&mut figures.misses, share) * 100.0);
        let far = figures.misses.iter().filter(|&&miss| miss > 0.02).count();
        let far = 100.0 * far as f64 / figures.misses.len() as f64;
        println!("rewound against drawn: median {median:.2} cm, p99 {p99:.2} cm, and {far:.2}% over 2 cm");
    }
    println!("held back by the limit: {:.2}%", percent(figures.held_back));
    let [own, whole] = [0, IP_AND_UDP_BYTES].map(|more| (bytes_up + more * datagrams_up) as f64 / seconds);
    println!("upstream, for a stick that turns: {own:.0} B/s, and {whole:.0} with UDP and IPv4");
}
