//! How the graph files sleepers.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use repgraph::graph::{DormancyNode, Graph, Grid, NaiveDriver, Node, NodeId, Predicate};
use repgraph::{Dormancy, Routing, Vec3};
use repgraph_sim::Rig;

use crate::fixture::{Chest, FAR, NEAR, Story, chest_at, schema, with_chest};

fn route_chests<N: Node>(rig: &mut Rig, node: N) -> NodeId<N> {
    let mut graph = Graph::new(rig.server.world().schema());
    let node = graph.add_node(node);
    graph.route::<Chest>(node).unwrap();
    rig.server.set_driver(graph);
    node
}

#[test]
fn a_dormancy_driven_actor_is_static_asleep_and_moving_awake() {
    for (routing, expected) in [(Routing::DormancyDriven, [1, 0]), (Routing::Static, [0, 0]), (Routing::Moving, [1, 1])]
    {
        let (mut rig, player, chest) = with_chest(|class| class.routing = routing);
        let grid = route_chests(&mut rig, Grid::new());
        let moving = [Dormancy::Awake, Dormancy::All].map(|mode| {
            rig.server.set_dormancy(chest, mode).unwrap();
            rig.settle();
            rig.server.node_mut(grid).unwrap().moving_len()
        });
        assert_eq!(moving, expected, "{routing:?}");
        assert_eq!(rig.seen(player), [], "the client is told nothing of the filing");
    }
}

#[test]
fn an_actor_that_wakes_travels_and_sleeps_is_found_at_its_new_place() {
    let (mut rig, stayer, chest) = with_chest(|_| ());
    let traveller = rig.join();
    rig.walk(traveller, FAR);
    rig.server.set_dormancy(chest, Dormancy::Awake).unwrap();
    for step in 1..=20 {
        rig.server.set_position(chest, FAR * step as f32 / 20.0).unwrap();
        rig.tick();
    }
    rig.server.set_dormancy(chest, Dormancy::All).unwrap();
    rig.settle();
    assert_eq!((rig.shown(stayer, chest), rig.shown(traveller, chest)), (None, Some(chest_at(FAR))));
}

#[test]
fn a_sleeper_that_is_moved_goes_to_its_new_cell_even_right_after_its_spawn() {
    for ticks in 0..3 {
        let mut rig = Rig::new(schema(|_| ()));
        let (player, chest) = (rig.join(), rig.server.spawn(chest_at(FAR)).unwrap());
        rig.run(ticks);
        rig.server.set_position(chest, NEAR).unwrap();
        rig.settle();
        assert_eq!(rig.shown(player, chest), Some(chest_at(NEAR)));
    }
}

#[test]
fn no_connection_looks_at_a_sleeper_that_no_viewer_is_near() {
    let (mut rig, player, _) = with_chest(|_| ());
    let grid = route_chests(&mut rig, Grid::new());
    (0..1000).for_each(|step| assert!(rig.server.spawn(chest_at(FAR + Vec3::Y * step as f32)).is_ok()));
    rig.settle();
    assert_eq!(rig.server.connection_stats(rig.connection(player)).unwrap().slots, 1);
    assert_eq!(rig.server.node_mut(grid).unwrap().moving_len(), 0);
}

#[test]
fn the_dormancy_node_asks_its_costly_child_only_about_actors_that_are_awake() {
    let (mut rig, player, chest) = with_chest(|_| ());
    let asked = Arc::new(AtomicUsize::new(0));
    let counter = asked.clone();
    let costly = Predicate::new(move |_, _| {
        counter.fetch_add(1, Ordering::Relaxed);
        true
    });
    route_chests(&mut rig, DormancyNode::new(costly, Grid::new()));
    for (mode, questions) in [(Dormancy::All, 0), (Dormancy::Awake, 10), (Dormancy::All, 0)] {
        rig.server.set_dormancy(chest, mode).unwrap();
        rig.run(10);
        assert_eq!(asked.swap(0, Ordering::Relaxed), questions, "{mode:?}");
    }
    assert_eq!((rig.seen(player), rig.sleeps(player, chest)), (vec![], true));
    rig.server.despawn(chest).unwrap();
    rig.settle();
    assert!(rig.client(player).is_empty());
}

#[test]
fn actors_sleep_and_flush_under_any_driver() {
    let (mut rig, player, chest) = with_chest(|_| ());
    rig.server.set_driver(NaiveDriver::new());
    rig.server.set(chest, Chest::GOLD, 7).unwrap();
    rig.settle();
    assert_eq!((rig.gold(player, chest), rig.channels(player)), (Some(7), 0));
}
