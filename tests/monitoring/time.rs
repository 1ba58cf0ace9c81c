//! Where the time goes.

use std::any::Any;
use std::cell::Cell;

use repgraph::World;
use repgraph::graph::{Children, Graph, Node, Offers, View};

use super::*;

const MS: Duration = Duration::from_millis(1);

thread_local! {
    /// Each thread has its own time, which passes only in a `Slow` node.
    static NOW: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

fn clock() -> Duration {
    NOW.get()
}

/// Takes this many milliseconds to prepare, and ten times that to gather.
struct Slow(u32);

impl Node for Slow {
    type State = ();

    fn add(&mut self, _: Actor, _: &World) {}

    fn remove(&mut self, _: Actor, _: &World) {}

    fn prepare(&mut self, _: &World, _: &dyn Any) {
        NOW.set(NOW.get() + MS * self.0);
    }

    fn gather(&self, _: &View<'_>, _: &mut (), _: &mut Offers<'_>) {
        NOW.set(NOW.get() + MS * 10 * self.0);
    }
}

fn slow_rig(players: usize) -> Rig {
    let (mut rig, mut graph, mut children) = (crowd(players), Graph::new(&schema()), Children::new());
    children.push(Slow(4));
    graph.add_node(Slow(1));
    graph.add_node(Slow(2));
    graph.add_node(children);
    rig.server.set_driver(graph);
    rig.settle();
    rig
}

fn milliseconds(cost: &Cost<Duration>) -> Vec<(&str, u128)> {
    cost.parts.iter().map(|part| (&*part.name, part.amount.as_millis())).collect()
}

#[test]
fn time_goes_to_the_phase_and_the_node_that_spent_it() {
    let mut rig = slow_rig(2);
    rig.server.start_profiling(2, clock);
    rig.run(3);
    let time = rig.server.take_profile().unwrap().time;
    let parts = |path| milliseconds(time.part(path).unwrap());

    assert_eq!((&*time.name, time.amount), ("tick", MS * 441));
    assert_eq!(parts(&[]), [("commit", 0), ("prepare", 21), ("encode", 0), ("serve", 420), ("finish", 0)]);
    assert_eq!(parts(&["prepare", "Graph"]), [("Grid", 0), ("Slow", 3), ("Slow", 6), ("Children", 12)]);
    assert_eq!(parts(&["prepare", "Graph", "Children"]), [("Slow", 12)]);
    assert_eq!(parts(&["serve"]).into_iter().filter(|part| part.1 > 0).collect::<Vec<_>>(), [("gather", 420)]);
    assert_eq!(parts(&["serve", "gather", "Graph"])[4..], [("Slow", 60), ("Slow", 120), ("Children", 240)]);
    let nodes: Vec<_> = rig.server.graph_info().children.iter().map(|node| node.name).collect();
    assert_eq!(names(time.part(&["serve", "gather", "Graph"]).unwrap()), nodes);
}

#[test]
fn the_steps_of_serving_are_in_their_order_though_a_login_skips_some() {
    let mut rig = crowd(1);
    rig.server.start_profiling(1, clock);
    rig.settle();
    let time = rig.server.take_profile().unwrap().time;
    assert_eq!(names(time.part(&["serve"]).unwrap()), ["acks", "gather", "reconcile", "calls", "retire", "pack"]);
}

#[test]
fn a_sample_of_the_time_is_scaled_up_and_summed_over_threads() {
    let mut rig = slow_rig(80);
    rig.server.start_profiling(10, clock);
    rig.run(5);
    let time = rig.server.take_profile().unwrap().time;
    assert_eq!(amount(&time, &["serve", "gather"]), MS * 70 * 80 * 5);
    assert_eq!(amount(&time, &["prepare"]), MS * 7 * 5);
}

#[test]
fn with_no_connections_measured_the_stages_are_still_timed() {
    let mut rig = slow_rig(2);
    rig.server.start_profiling(0, clock);
    rig.tick();
    let profile = rig.server.take_profile().unwrap();
    let serve = profile.time.part(&["serve"]).unwrap();
    assert_eq!((serve.amount, serve.parts.len(), profile.bits.amount, profile.is_exact), (MS * 140, 0, 0, false));
}

#[test]
fn a_clock_that_runs_backwards_or_leaps_is_no_panic() {
    let mut rig = crowd(4);
    rig.server.start_profiling(1, || if fastrand::bool() { Duration::MAX } else { Duration::ZERO });
    fastrand::seed(1);
    rig.run(20);
    assert_eq!(rig.server.take_profile().unwrap().time.amount, Duration::MAX);
}

#[test]
fn the_clock_is_let_go_when_profiling_stops() {
    let (mut rig, held) = (crowd(2), Arc::new(Duration::ZERO));
    let lent = held.clone();
    rig.server.start_profiling(2, move || *lent);
    rig.settle();
    rig.server.stop_profiling();
    assert_eq!(Arc::strong_count(&held), 1);
}

#[test]
fn measuring_is_told_apart_and_takes_no_time_where_no_connection_is_measured() {
    let ticking_clock = || NOW.replace(NOW.get() + MS);
    for (per_tick, expected) in [(0, Duration::ZERO), (2, MS * 2 * 3)] {
        let mut rig = slow_rig(2);
        rig.server.start_profiling(per_tick, ticking_clock);
        rig.run(3);
        assert_eq!(rig.server.take_profile().unwrap().measuring, expected);
    }
}
