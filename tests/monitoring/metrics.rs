//! What a `metrics` recorder is told.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use ::metrics::{Counter, Gauge, Histogram, HistogramFn, Key, KeyName, Metadata, Recorder, SharedString, Unit};
use repgraph::{Server, ServerConfig, Time};
use repgraph_sim::LinkConfig;

use super::*;

/// By name, followed by the labels.
#[derive(Default)]
struct Recording {
    numbers: Mutex<BTreeMap<String, Arc<AtomicU64>>>,
    samples: Mutex<BTreeMap<String, Arc<Samples>>>,
}

#[derive(Default)]
struct Samples(Mutex<Vec<f64>>);

impl HistogramFn for Samples {
    fn record(&self, value: f64) {
        self.0.lock().unwrap().push(value);
    }
}

fn entry<T: Default>(table: &Mutex<BTreeMap<String, Arc<T>>>, key: &Key) -> Arc<T> {
    let labels: String = key.labels().map(|label| format!(" {}={}", label.key(), label.value())).collect();
    table.lock().unwrap().entry(format!("{}{labels}", key.name())).or_default().clone()
}

impl Recorder for Recording {
    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn register_counter(&self, key: &Key, _: &Metadata<'_>) -> Counter {
        Counter::from_arc(entry::<AtomicU64>(&self.numbers, key))
    }

    fn register_gauge(&self, key: &Key, _: &Metadata<'_>) -> Gauge {
        Gauge::from_arc(entry::<AtomicU64>(&self.numbers, key))
    }

    fn register_histogram(&self, key: &Key, _: &Metadata<'_>) -> Histogram {
        Histogram::from_arc(entry::<Samples>(&self.samples, key))
    }
}

impl Recording {
    /// The server's clock goes on a second each time that it is read.
    fn watch(&self, server: &mut Server, labels: &[(&str, &str)]) {
        let reads = AtomicU64::new(0);
        let clock = move || Duration::from_secs(reads.fetch_add(1, Ordering::Relaxed));
        ::metrics::with_local_recorder(self, || server.publish_metrics(labels, clock));
    }

    fn counter(&self, name: &str) -> u64 {
        self.numbers.lock().unwrap()[name].load(Ordering::Relaxed)
    }

    fn gauge(&self, name: &str) -> usize {
        f64::from_bits(self.counter(name)) as usize
    }

    fn samples(&self, name: &str) -> Vec<f64> {
        self.samples.lock().unwrap()[name].0.lock().unwrap().clone()
    }
}

#[test]
fn the_counters_and_gauges_are_the_statistics() {
    let (mut rig, recording) = (crowd(3), Recording::default());
    recording.watch(&mut rig.server, &[]);
    rig.set_links(common::LOSSY);
    play(&mut rig);
    // Asking again counts nothing twice.
    recording.watch(&mut rig.server, &[]);
    rig.peers[1].client.send(Chat("hello".into())).unwrap();
    rig.settle();
    rig.server.handle_datagram(rig.connection(0), &[0; 40], rig.time()).unwrap_err();
    connect(&mut rig, 2);
    rig.now += Duration::from_secs(1);
    rig.server.tick(rig.time());

    let stats = rig.server.stats();
    let counters = [
        ("ticks", stats.ticks),
        ("connections_opened", 5),
        ("sent_bytes", stats.bytes_sent),
        ("sent_datagrams", stats.datagrams_sent),
        ("acked_datagrams", stats.datagrams_acked),
        ("lost_datagrams", stats.datagrams_lost),
        ("received_bytes", stats.bytes_received),
        ("received_datagrams", stats.datagrams_received),
        ("rejected_datagrams", stats.datagrams_rejected),
        ("received_calls", 1),
        ("dropped_calls", 0),
    ];
    assert_eq!(counters.map(|(name, _)| (name, recording.counter(&format!("repgraph_{name}_total")))), counters);
    let gauges = [
        ("actors", 21),
        ("connections", 3),
        ("pending_logins", 2),
        ("saturated_connections", 0),
        ("channels", stats.channels),
    ];
    assert_eq!(gauges.map(|(name, _)| (name, recording.gauge(&format!("repgraph_{name}")))), gauges);
}

#[test]
fn times_are_recorded_each_tick_and_round_trips_each_second() {
    let (mut rig, recording) = (crowd(2), Recording::default());
    rig.set_links(LinkConfig::perfect().with_delay(Duration::from_millis(100)));
    rig.tick_length = Duration::from_millis(100);
    rig.settle();
    recording.watch(&mut rig.server, &[("match", "7")]);
    rig.run(25);

    assert_eq!(recording.samples("repgraph_tick_seconds match=7"), [11.0; 25]);
    for phase in ["commit", "prepare", "encode", "serve", "finish"] {
        assert_eq!(recording.samples(&format!("repgraph_phase_seconds match=7 phase={phase}")), [1.0; 25]);
    }
    let round_trips = recording.samples("repgraph_rtt_seconds match=7");
    assert_eq!(round_trips.len(), 2 * 3);
    assert!(round_trips.iter().all(|rtt| (0.19..0.31).contains(rtt)), "{round_trips:?}");
}

#[test]
fn the_manual_lists_every_metric() {
    let (mut rig, recording) = (crowd(0), Recording::default());
    recording.watch(&mut rig.server, &[]);
    let (numbers, samples) = (recording.numbers.lock().unwrap(), recording.samples.lock().unwrap());
    assert_eq!(numbers.len() + samples.len(), 24);
    for name in numbers.keys().chain(samples.keys()).filter_map(|key| key.split(' ').next()) {
        assert!(include_str!("../../docs/monitoring.md").contains(&format!("`{name}`")), "{name}");
    }
}

#[test]
fn with_no_recorder_a_tick_allocates_nothing() {
    for publishes in [false, true] {
        let mut server = Server::new(schema(), ServerConfig::default()).unwrap();
        if publishes {
            server.publish_metrics(&[("match", "7")], stopped_clock);
        }
        server.spawn(Soldier::default()).unwrap();
        let mut run = |ticks: std::ops::Range<u32>| {
            ticks.for_each(|tick| server.tick(Time::from(Duration::from_millis(50) * tick)));
        };
        run(0..100);
        assert_eq!(allocation_counter::measure(|| run(100..200)).count_total, 0);
    }
}
