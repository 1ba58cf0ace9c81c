//! The flags, and the runs that they ask for.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::ValueEnum;
use clap::builder::RangedU64ValueParser;
use repgraph::{ServerConfig, SimdLevel};
use repgraph_sim::LinkConfig;
use repgraph_sim::scenes::recorded::RecordedLink;
use serde::Serialize;

use super::rate::TickRate;
use super::scene::{SceneArgs, Workload};

/// From this many pairs of a connection and an actor, a naive tick takes seconds, so it runs only when asked for.
const MAX_NAIVE_PAIRS: usize = 1_000_000_000;
const WARMUP: usize = 30;
const TICKS: usize = 100;

#[derive(clap::Args, Debug)]
#[command(allow_negative_numbers = true)]
pub(crate) struct Args {
    #[command(flatten)]
    pub(super) scene: SceneArgs,
    /// What finds the relevant actors [default: both, or graph with --record or from a billion pairs of connection and actor]
    #[arg(long)]
    driver: Option<Drivers>,
    /// The server's threads
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = count(1, 1024))]
    threads: usize,
    /// Which kernels run
    #[arg(long, default_value = "auto")]
    simd: Simd,
    /// Ticks between the join and the first timed one [default: 30, or fewer for a slow naive run]
    #[arg(long, value_name = "N", value_parser = count(0, 1_000_000))]
    warmup: Option<usize>,
    /// Timed ticks [default: 100, or fewer for a slow naive run]
    #[arg(long, value_name = "N", value_parser = count(1, 1_000_000))]
    ticks: Option<usize>,
    /// Decides the world and the losses
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// The share of datagrams that is lost, each way
    #[arg(long, value_name = "0..1", default_value_t = 0.0, value_parser = loss)]
    loss: f64,
    /// The round trip of every link
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = clap::value_parser!(u64).range(..=5000))]
    rtt_ms: u64,
    /// The most that each connection is sent [default: no limit, or the server's default with --game]
    #[arg(long, value_name = "BYTES_PER_SECOND", value_parser = clap::value_parser!(u32).range(1..))]
    budget: Option<u32>,
    /// Print a line of JSON for each driver, in place of the table
    #[arg(long)]
    pub(super) json: bool,
    /// Also run with the connections halved, up to six times, and draw tick time against them in this SVG file
    #[arg(long, value_name = "FILE")]
    pub(super) plot: Option<PathBuf>,
    /// Record the run to this file, for `repgraph replay`: of two drivers, the graph's. The tick's share of that is on the clock
    #[arg(long, value_name = "FILE", conflicts_with = "plot")]
    record: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Drivers {
    Graph,
    Naive,
    Both,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Simd {
    Auto,
    Portable,
    Scalar,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Driver {
    Graph,
    Naive,
}

impl Driver {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Graph => "graph",
            Self::Naive => "naive",
        }
    }
}

/// The settings of one run.
#[derive(Clone, Debug)]
pub(super) struct Plan {
    pub(super) driver: Driver,
    pub(super) threads: usize,
    pub(super) simd: SimdLevel,
    pub(super) warmup: usize,
    pub(super) ticks: usize,
    pub(super) seed: u64,
    pub(super) link: LinkConfig,
    pub(super) budget: Option<u32>,
    pub(super) is_game: bool,
    pub(super) has_inputs: bool,
    /// Whether the movement is a recording's.
    pub(super) is_replay: bool,
    pub(super) rate: TickRate,
    pub(super) recorded_link: Option<Arc<RecordedLink>>,
    pub(super) record: Option<PathBuf>,
}

impl Plan {
    /// Whether nothing can hold an update back, so that clients must be exact after every tick.
    pub(super) fn is_ideal(&self) -> bool {
        self.link == LinkConfig::perfect() && self.budget.is_none() && !self.is_game && self.recorded_link.is_none()
    }

    /// Whether every client is checked at the end, and not just a sample.
    pub(super) fn checks_everyone(&self) -> bool {
        self.is_game || self.is_replay || self.recorded_link.is_some()
    }
}

impl Args {
    pub(super) fn plans(&self, workload: &Workload) -> Vec<Plan> {
        let drivers: &[Driver] = match self.driver {
            Some(Drivers::Graph) => &[Driver::Graph],
            Some(Drivers::Naive) => &[Driver::Naive],
            None if workload.pairs() >= MAX_NAIVE_PAIRS || self.record.is_some() => &[Driver::Graph],
            Some(Drivers::Both) | None => &[Driver::Graph, Driver::Naive],
        };
        drivers.iter().map(|&driver| self.plan(driver, workload)).collect()
    }

    fn plan(&self, driver: Driver, workload: &Workload) -> Plan {
        // About how many ticks fit in two seconds.
        let affordable = if driver == Driver::Naive { MAX_NAIVE_PAIRS / workload.pairs() } else { TICKS };
        Plan {
            driver,
            threads: self.threads,
            simd: match self.simd {
                Simd::Auto => SimdLevel::Auto,
                Simd::Portable => SimdLevel::Portable,
                Simd::Scalar => SimdLevel::Scalar,
            },
            warmup: self.warmup.unwrap_or(affordable.clamp(1, WARMUP)),
            ticks: self.ticks.unwrap_or((affordable * 4).clamp(3, TICKS)),
            seed: self.seed,
            link: LinkConfig::lossy(self.loss).with_delay(Duration::from_millis(self.rtt_ms) / 2),
            budget: self.budget.or(ServerConfig::default().budget.filter(|_| self.scene.game)),
            is_game: self.scene.game,
            has_inputs: self.scene.inputs,
            is_replay: workload.recording.is_some(),
            rate: workload.rate,
            recorded_link: workload.link.clone(),
            record: self
                .record
                .clone()
                .filter(|_| driver == Driver::Graph || matches!(self.driver, Some(Drivers::Naive))),
        }
    }
}

pub(super) fn count(least: u64, most: u64) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(least..=most)
}

fn loss(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|loss| (0.0..1.0).contains(loss)).ok_or("give a share from 0 to below 1, such as 0.05")
}
