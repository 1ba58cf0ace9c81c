//! A panic in the game's own code comes out of the tick, with its payload, and leaves no worker stuck.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

use repgraph::graph::{Graph, Predicate, View};
use repgraph::rayon::ThreadPoolBuilder;
use repgraph::{Actor, Client, ConnectionId, Server};
use repgraph_sim::Rig;

use crate::fixture::*;

/// More than two workers' shares.
const CONNECTIONS: usize = 100;

/// Panics for the connection that the tick's context names.
fn judge(view: &View<'_>, _: Actor) -> bool {
    if view.context() == Some(&view.connection()) {
        resume_unwind(Box::new(view.connection()));
    }
    true
}

fn assert_the_panic_reaches_the_caller(install: fn(&mut Server)) {
    for (threads, victim) in [(1, 0), (1, CONNECTIONS - 1), (2, 0), (2, 40), (2, CONNECTIONS - 1)] {
        let pool = Arc::new(ThreadPoolBuilder::new().num_threads(threads).build().unwrap());
        let mut rig = Rig::with_config(schema(), |config| config.thread_pool = Some(pool.clone()));
        install(&mut rig.server);
        for _ in 0..CONNECTIONS {
            let peer = rig.connect(Client::new(schema(), rig.client_config()).unwrap());
            rig.server.set_viewers(rig.connection(peer), &[repgraph::Viewer::at([0.0; 3])]).unwrap();
        }
        rig.tick_until(|rig| rig.server.connections().count() == CONNECTIONS);
        rig.server.spawn(Barrel::default()).unwrap();

        let (now, victim) = (rig.time(), rig.connection(victim));
        let payload = catch_unwind(AssertUnwindSafe(|| rig.server.tick_with(now, &victim))).unwrap_err();
        assert_eq!(payload.downcast_ref::<ConnectionId>(), Some(&victim));
        assert_eq!(pool.broadcast(|worker| worker.index()).len(), threads);
        let again = catch_unwind(AssertUnwindSafe(|| rig.server.tick(now))).unwrap_err();
        assert!(again.downcast_ref::<&str>().unwrap().contains("an earlier tick panicked"));
    }
}

#[test]
fn a_panic_in_a_filter_reaches_the_caller() {
    assert_the_panic_reaches_the_caller(|server| server.set_filter::<Barrel>(judge).unwrap());
}

#[test]
fn a_panic_in_a_node_reaches_the_caller() {
    assert_the_panic_reaches_the_caller(|server| {
        let mut graph = Graph::new(&schema());
        let node = graph.add_node(Predicate::new(judge));
        graph.route::<Barrel>(node).unwrap();
        server.set_driver(graph);
    });
}
