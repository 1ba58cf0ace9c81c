//! A panic in the game's own code comes out of the tick, with its payload, and leaves no worker stuck.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

use repgraph::graph::{Graph, Node, Offers, Predicate, View};
use repgraph::rayon::ThreadPoolBuilder;
use repgraph::{Actor, Client, ConnectionId, Server, Vec3, World};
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

/// Panics in the method that it names.
struct Brittle(&'static str);

impl Brittle {
    fn enter(&self, method: &'static str) {
        if self.0 == method {
            resume_unwind(Box::new(method));
        }
    }
}

impl Node for Brittle {
    type State = ();

    fn add(&mut self, _: Actor, _: &World) {
        self.enter("add");
    }

    fn remove(&mut self, _: Actor, _: &World) {
        self.enter("remove");
    }

    fn prepare(&mut self, _: &World, _: &dyn Any) {
        self.enter("prepare");
    }

    fn gather(&self, _: &View<'_>, _: &mut (), _: &mut Offers<'_>) {}
}

#[test]
fn so_does_one_before_any_connection_is_served() {
    for method in ["add", "prepare", "remove"] {
        let (mut rig, mut graph) = (Rig::new(schema()), Graph::new(&schema()));
        let node = graph.add_node(Brittle(method));
        graph.route::<Barrel>(node).unwrap();
        rig.server.set_driver(graph);
        let barrel = rig.server.spawn(Barrel::default()).unwrap();
        let payload = catch_unwind(AssertUnwindSafe(|| {
            rig.tick();
            rig.server.despawn(barrel).unwrap();
            rig.run(2);
        }));
        assert_eq!(payload.unwrap_err().downcast_ref(), Some(&method));
        let again = catch_unwind(AssertUnwindSafe(|| rig.tick())).unwrap_err();
        assert!(again.downcast_ref::<&str>().unwrap().contains("an earlier tick panicked"));
    }
}

#[test]
fn a_panic_in_the_closure_or_the_iterator_of_a_write_changes_nothing() {
    let (mut rig, barrel) = two_clients(|_| ());
    let edit = |items: &mut Vec<u16>| {
        items.push(1);
        resume_unwind(Box::new(()))
    };
    assert!(catch_unwind(AssertUnwindSafe(|| rig.server.update(barrel, Barrel::ITEMS, edit))).is_err());
    let writes = (0..3).map(|step| if step < 2 { (barrel, Vec3::X) } else { resume_unwind(Box::new(())) });
    assert!(catch_unwind(AssertUnwindSafe(|| rig.server.set_positions(writes))).is_err());
    assert_eq!(rig.server.read(barrel), Ok(Barrel::default()));
    assert_bystander_is_served(&mut rig, barrel);
}
