//! The figures of one run. Scripts depend on these names.

use std::time::Duration;

use repgraph_sim::scenes::recorded::Contents;
use serde::Serialize;

use super::args::{Driver, Plan};
use super::drawn::DrawnReport;
use super::intervals::Band;
use super::measure::Measurement;
use super::peer::CutOff;
use super::scene::Workload;

/// A plain test of one pair takes about 2 ns. A naive driver that is slower than this must not flatter the graph.
pub(super) const MAX_NS_PER_PAIR: f64 = 2.5;

#[derive(Debug, Serialize)]
pub(super) struct Report {
    subject: &'static str,
    pub(super) scene: String,
    pub(super) game: bool,
    inputs: bool,
    pub(super) driver: Driver,
    pub(super) simd: String,
    pub(super) threads: usize,
    pub(super) connections: usize,
    pub(super) actors: usize,
    hz: f64,
    seed: u64,
    warmup: usize,
    pub(super) ticks: usize,
    pub(super) total_ms: Total,
    pub(super) phases_ms: Phases,
    pub(super) relevant_per_conn: f64,
    pub(super) updates_per_tick: f64,
    datagrams_per_tick: f64,
    pub(super) bytes_per_conn_s: f64,
    pub(super) bytes_per_update: f64,
    pub(super) replica_checks: usize,
    pub(super) replica_exact: usize,
    pub(super) digest: String,
    digest_up: String,
    pub(super) server_heap_mb: f64,
    pub(super) allocations_per_tick: f64,
    pub(super) client_us: f64,
    /// The naive driver's whole time, on all of its threads, for each pair of a connection and an actor.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) ns_per_pair: Option<f64>,
    /// How many times faster the graph is, when both drivers ran.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) speedup: Option<f64>,
    /// What a forest's trees that never changed cost: its bytes, less those of the same run without them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) unchanged_dormant_bytes_per_conn_s: Option<f64>,
    #[serde(flatten)]
    pub(super) budget: Option<Budget>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) recording: Option<RecordingSizes>,
    #[serde(flatten)]
    pub(super) drawn: Option<DrawnReport>,
    /// With a recorded link, the connections that it ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) cut_off: Option<Vec<CutOff>>,
    /// With `--record`, the file's bytes for each changed actor and tick, keyframes included.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) recorded_bytes_per_change: Option<f64>,
}

/// What the file was read as, so that wrong units or lost rows show.
#[derive(Debug, Serialize)]
pub(super) struct RecordingSizes {
    pub(super) rows: usize,
    pub(super) ticks: u64,
    pub(super) actors: usize,
    pub(super) most_at_once: usize,
    pub(super) teleports: usize,
}

impl From<Contents> for RecordingSizes {
    fn from(Contents { rows, ticks, actors, most_at_once, teleports }: Contents) -> Self {
        Self { rows, ticks, actors, most_at_once, teleports }
    }
}

#[derive(Debug, Serialize)]
pub(super) struct Total {
    pub(super) median: f64,
    pub(super) p99: f64,
}

/// The median of each phase.
#[derive(Debug, Serialize)]
pub(super) struct Phases {
    pub(super) receive: f64,
    pub(super) write: f64,
    pub(super) viewers: f64,
    pub(super) tick: f64,
    pub(super) drain: f64,
}

#[derive(Debug, Serialize)]
pub(super) struct Budget {
    pub(super) budget: u32,
    pub(super) connections_over_budget: usize,
    pub(super) update_intervals: Vec<Band>,
    pub(super) longest_wait_ms: f64,
}

impl Report {
    pub(super) fn new(workload: &Workload, plan: &Plan, found: &Measurement) -> Self {
        let (ticks, connections, costs) = (plan.ticks as f64, workload.connections(), &found.costs);
        let totals = sorted_ms(costs.iter().map(|cost| cost.phases.iter().sum()));
        let median = totals[totals.len() / 2];
        let [receive, write, viewers, tick, drain] = std::array::from_fn(|phase| {
            round(sorted_ms(costs.iter().map(|cost| cost.phases[phase]))[costs.len() / 2], 4)
        });
        Self {
            subject: "repgraph",
            scene: workload.name.clone(),
            game: plan.is_game,
            inputs: plan.has_inputs,
            driver: plan.driver,
            simd: plan.simd.instruction_set(),
            threads: plan.threads,
            connections,
            actors: workload.actors(),
            hz: plan.rate.hz(),
            seed: plan.seed,
            warmup: plan.warmup,
            ticks: plan.ticks,
            total_ms: Total { median: round(median, 4), p99: round(totals[totals.len() * 99 / 100], 4) },
            phases_ms: Phases { receive, write, viewers, tick, drain },
            relevant_per_conn: round(found.held as f64 / ticks / connections as f64, 2),
            updates_per_tick: round(found.decoded_updates as f64 / ticks, 1),
            datagrams_per_tick: round(costs.iter().map(|cost| cost.datagrams).sum::<usize>() as f64 / ticks, 1),
            bytes_per_conn_s: round(found.bytes() as f64 / ticks / connections as f64 * plan.rate.hz(), 0),
            bytes_per_update: round(found.bytes() as f64 / found.owed_updates.max(1) as f64, 2),
            replica_checks: found.checked_clients,
            replica_exact: found.checked_clients - found.wrong_clients.len(),
            digest: format!("{:016x}", found.digest),
            digest_up: format!("{:016x}", found.digest_up),
            server_heap_mb: round(found.server_heap_bytes as f64 / 1e6, 2),
            client_us: round(found.client_seconds * 1e6 / ticks, 1),
            allocations_per_tick: round(costs.iter().map(|cost| cost.allocations).sum::<u64>() as f64 / ticks, 2),
            ns_per_pair: (plan.driver == Driver::Naive)
                .then(|| round(median * 1e6 * plan.threads as f64 / workload.pairs() as f64, 3)),
            speedup: None,
            unchanged_dormant_bytes_per_conn_s: None,
            recording: workload.recording.as_ref().map(|recording| recording.contents().into()),
            drawn: found.drawn,
            recorded_bytes_per_change: found
                .recorded
                .map(|it| round(it.bytes as f64 / it.changed_actors.max(1) as f64, 2)),
            cut_off: plan.recorded_link.is_some().then(|| found.cut_off.clone()),
            budget: plan.budget.map(|budget| Budget {
                budget,
                connections_over_budget: found.over_budget,
                update_intervals: found.intervals.clone(),
                longest_wait_ms: found.intervals.iter().map(|band| band.longest_ms).fold(0.0, f64::max),
            }),
        }
    }

    pub(super) fn charge_to_dormant(&mut self, found: &Measurement, control: &Measurement) {
        let extra = (found.bytes() as f64 - control.bytes() as f64) / (self.ticks * self.connections) as f64;
        self.unchanged_dormant_bytes_per_conn_s = Some(round(extra * self.hz, 2));
    }

    pub(super) fn compare_with(&mut self, naive: &Self) {
        let fair_share = naive.ns_per_pair.map_or(1.0, |ns| (MAX_NS_PER_PAIR / ns).min(1.0));
        self.speedup = Some(round(naive.total_ms.median * fair_share / self.total_ms.median, 2));
    }
}

fn sorted_ms(times: impl Iterator<Item = Duration>) -> Vec<f64> {
    let mut times: Vec<f64> = times.map(|time| time.as_secs_f64() * 1e3).collect();
    times.sort_by(f64::total_cmp);
    times
}

fn round(value: f64, decimals: i32) -> f64 {
    (value * 10_f64.powi(decimals)).round() / 10_f64.powi(decimals)
}
