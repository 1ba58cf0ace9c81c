//! Publishes the server's figures through the `metrics` facade.

use std::time::Duration;

use metrics::{Counter, Gauge, Histogram, Label, Unit};

use super::Stage;
use super::stats::ServerStats;
use crate::ids::Time;
use crate::server::Server;
use crate::session::Phase;

/// The counts take a pass over the connections, which is too much for every tick.
const COUNT_PERIOD: Duration = Duration::from_secs(1);

/// A name, its description, and where its value is.
type Figure<T> = (&'static str, &'static str, fn(&ServerStats) -> T);

const COUNTERS: [Figure<u64>; 11] = [
    ("repgraph_ticks_total", "Ticks run", |stats| stats.ticks),
    ("repgraph_connections_opened_total", "Connections opened, accepted or not", |stats| stats.connections_opened),
    ("repgraph_sent_bytes_total", "Bytes sent, headers included", |stats| stats.bytes_sent),
    ("repgraph_sent_datagrams_total", "Datagrams sent", |stats| stats.datagrams_sent),
    ("repgraph_acked_datagrams_total", "Datagrams that asked for an ack and got it", |stats| stats.datagrams_acked),
    ("repgraph_lost_datagrams_total", "Datagrams that asked for an ack and were lost", |stats| stats.datagrams_lost),
    ("repgraph_received_bytes_total", "Bytes received", |stats| stats.bytes_received),
    ("repgraph_received_datagrams_total", "Datagrams received", |stats| stats.datagrams_received),
    ("repgraph_rejected_datagrams_total", "Datagrams received that gave an error", |stats| stats.datagrams_rejected),
    ("repgraph_received_calls_total", "Calls and messages that clients made", |stats| stats.calls_received),
    ("repgraph_dropped_calls_total", "Calls from clients that were dropped", |stats| stats.calls_dropped),
];

const GAUGES: [Figure<usize>; 5] = [
    ("repgraph_actors", "Living actors", |stats| stats.actors),
    ("repgraph_connections", "Accepted connections", |stats| stats.connections),
    ("repgraph_pending_logins", "Connections not yet accepted", |stats| stats.pending_logins),
    ("repgraph_saturated_connections", "Connections with more to send than room", |stats| stats.saturated_connections),
    ("repgraph_channels", "Open channels, on all connections", |stats| stats.channels),
];

/// The handles are registered once, so that a tick looks nothing up and allocates nothing.
pub(in crate::server) struct Publisher {
    pub(super) clock: Box<dyn Fn() -> Duration + Send + Sync>,
    counters: [Counter; COUNTERS.len()],
    gauges: [Gauge; GAUGES.len()],
    stages: [(Stage, Histogram); Stage::ALL.len()],
    round_trips: Histogram,
    /// What the counters have been told, and when.
    counted: ServerStats,
    counted_at: Option<Time>,
}

fn seconds(name: &'static str, description: &'static str, labels: Vec<Label>) -> Histogram {
    metrics::describe_histogram!(name, Unit::Seconds, description);
    metrics::histogram!(name, labels)
}

impl Server {
    /// From now on, publishes the server's counts and times to the `metrics` recorder. Install that first.
    ///
    /// Every metric gets `labels`, which tell apart the servers of one process. `clock` times the ticks, and gives the
    /// time since any fixed moment. The manual's page on monitoring has the names.
    ///
    /// This method needs the `metrics` feature.
    pub fn publish_metrics(&mut self, labels: &[(&str, &str)], clock: impl Fn() -> Duration + Send + Sync + 'static) {
        let labels: Vec<_> = labels.iter().map(|&(key, value)| Label::new(key.to_owned(), value.to_owned())).collect();
        let counters = COUNTERS.map(|(name, description, _)| {
            metrics::describe_counter!(name, description);
            metrics::counter!(name, labels.clone())
        });
        let gauges = GAUGES.map(|(name, description, _)| {
            metrics::describe_gauge!(name, description);
            metrics::gauge!(name, labels.clone())
        });
        let stages = Stage::ALL.map(|stage| match stage {
            Stage::Tick => (stage, seconds("repgraph_tick_seconds", "The time of each tick", labels.clone())),
            _ => {
                let labels = labels.iter().cloned().chain([Label::new("phase", stage.name())]).collect();
                (stage, seconds("repgraph_phase_seconds", "The time of each phase of each tick", labels))
            }
        });
        let round_trips = seconds("repgraph_rtt_seconds", "Each connection's round trip, once a second", labels);
        // Called again, it does not count anything twice.
        let counted = self.monitor.publisher.take().map(|former| former.counted).unwrap_or_default();
        let clock = Box::new(clock);
        self.monitor.publisher =
            Some(Box::new(Publisher { clock, counters, gauges, stages, round_trips, counted, counted_at: None }));
    }

    /// Publishes the time of a stage that has just ended, and after a tick the counts, if they are due.
    #[cold]
    pub(super) fn publish(&mut self, stage: Stage, began: Duration) {
        let Some(mut publisher) = self.monitor.publisher.take() else { return };
        let time = (publisher.clock)().saturating_sub(began);
        publisher.stages.iter().filter(|each| each.0 == stage).for_each(|(_, times)| times.record(time));
        if stage == Stage::Tick && publisher.counted_at.is_none_or(|then| self.now.since(then) >= COUNT_PERIOD) {
            publisher.count(self);
        }
        self.monitor.publisher = Some(publisher);
    }
}

impl Publisher {
    fn count(&mut self, server: &Server) {
        let stats = server.stats();
        for (counter, (.., value)) in self.counters.iter().zip(COUNTERS) {
            counter.increment(value(&stats).saturating_sub(value(&self.counted)));
        }
        self.gauges.iter().zip(GAUGES).for_each(|(gauge, (.., value))| gauge.set(value(&stats) as f64));
        let joined = server.connections.iter().filter(|connection| connection.phase() == Phase::Joined);
        let round_trips = joined.map(|connection| connection.link().sent.stats().rtt);
        round_trips.filter(|rtt| !rtt.is_zero()).for_each(|rtt| self.round_trips.record(rtt));
        (self.counted, self.counted_at) = (stats, Some(server.now));
    }
}
