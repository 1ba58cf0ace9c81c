//! The nodes that come with the library, and routing.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use repgraph::graph::{Children, DormancyNode, Grid, ListNode, NodeInfo, Predicate, Region, Rule};
use repgraph::{Dormancy, LevelId, SpaceId};

use super::*;

#[test]
fn a_list_offers_its_class_at_any_distance_and_leaves_other_classes_to_the_grid() {
    let mut rig = routing_tokens(ListNode::new());
    let (listed, rock) = (token(&mut rig, FAR), rig.server.spawn(Rock { position: FAR }).unwrap());
    assert_eq!(sees(&mut rig, [listed, rock]), [true, false]);
    let explanation = rig.server.explain(rig.connection(ME), listed).unwrap();
    assert_eq!((explanation.rule, explanation.node), (Rule::Listed, Some("List")));
}

#[test]
fn a_list_does_not_even_offer_the_actors_of_a_level_that_is_not_loaded() {
    let mut rig = routing_tokens(ListNode::new());
    let tokens = [(); 3].map(|()| token(&mut rig, FAR));
    rig.server.set_level(tokens[1], Some(LevelId(1))).unwrap();
    rig.server.set_level(tokens[2], Some(LevelId(2))).unwrap();
    rig.peers[ME].client.set_level_loaded(LevelId(1), true).unwrap();
    rig.settle();
    assert_eq!(sees(&mut rig, tokens), [true, true, false]);
    assert_eq!(rig.server.connection_stats(rig.connection(ME)).unwrap().slots, 2);
    rig.server.set_level(tokens[2], Some(LevelId(1))).unwrap();
    assert_eq!(sees(&mut rig, tokens), [true; 3]);
}

#[test]
fn a_long_list_stays_exact_when_more_changes_in_a_tick_than_it_logs() {
    let mut rig = routing_tokens(ListNode::new());
    let (mut tokens, mut random) = (Vec::new(), fastrand::Rng::with_seed(1));
    for changes in [400, 3, 300, 0, 64, 65, 500] {
        for _ in 0..changes {
            if tokens.is_empty() || random.u8(..3) > 0 {
                tokens.push(token(&mut rig, FAR));
            } else {
                rig.server.despawn(tokens.swap_remove(random.usize(..tokens.len()))).unwrap();
            }
        }
        rig.settle();
        assert_eq!(rig.client(ME).len(), tokens.len());
        assert!(tokens.iter().all(|&token| rig.holds(ME, token)));
    }
}

#[test]
fn a_predicate_is_asked_for_each_connection_on_each_tick() {
    let mut rig = routing_tokens(Predicate::new(|view, actor| {
        view.world().get(actor, Token::MARK) == Ok(view.connection().index() as u32)
    }));
    let (other, letter) = (rig.join(), token(&mut rig, FAR));
    assert_eq!((sees(&mut rig, [letter]), rig.holds(other, letter)), ([true], false));
    rig.server.set(letter, Token::MARK, 1).unwrap();
    assert_eq!((sees(&mut rig, [letter]), rig.holds(other, letter)), ([false], true));
}

#[test]
fn a_routed_actor_still_hides_follows_its_parent_and_reaches_its_owner() {
    let mut rig = routing_tokens(Predicate::new(|view, actor| view.world().position(actor) == Some(FAR)));
    let tokens @ [hidden, carried, owned] = [FAR, FAR, NEAR].map(|place| token(&mut rig, place));
    assert_eq!(sees(&mut rig, tokens), [true, true, false]);
    let rock = rig.server.spawn(Rock { position: FAR }).unwrap();
    rig.server.set_hidden(hidden, true).unwrap();
    rig.server.attach(carried, rock).unwrap();
    rig.server.set_owner(owned, rig.connection(ME)).unwrap();
    assert_eq!(sees(&mut rig, tokens), [false, false, true]);
}

#[test]
fn a_routed_actor_can_be_made_always_relevant() {
    let mut rig = routing_tokens(Grid::new());
    let flag = token(&mut rig, FAR);
    assert_eq!(sees(&mut rig, [flag]), [false]);
    rig.server.set_always_relevant(flag, true).unwrap();
    assert_eq!(sees(&mut rig, [flag]), [true]);
    rig.server.set_always_relevant(flag, false).unwrap();
    assert_eq!(sees(&mut rig, [flag]), [false]);
}

#[test]
fn a_dormancy_node_never_asks_its_costly_child_about_a_sleeper() {
    let asked = Arc::new(AtomicUsize::new(0));
    let counter = asked.clone();
    let costly = Predicate::new(move |_, _| counter.fetch_add(1, Ordering::Relaxed) < usize::MAX);
    let mut rig = routing_tokens(DormancyNode::new(costly, Grid::new()));
    let tokens = [NEAR, FAR].map(|place| token(&mut rig, place));
    assert_eq!((sees(&mut rig, tokens), asked.load(Ordering::Relaxed)), ([true; 2], 2));
    tokens.into_iter().for_each(|token| rig.server.set_dormancy(token, Dormancy::All).unwrap());
    rig.settle();
    assert_eq!((sees(&mut rig, tokens), asked.load(Ordering::Relaxed)), ([true, false], 2));
    rig.server.set_dormancy(tokens[1], Dormancy::Awake).unwrap();
    assert_eq!((sees(&mut rig, tokens), asked.load(Ordering::Relaxed)), ([true; 2], 3));
}

#[test]
fn children_all_hear_of_an_actor_and_any_of_them_may_offer_it() {
    let mut children = Children::new();
    children.push(Grid::new());
    children.push(Predicate::new(|view, actor| view.world().user_data(actor) == Ok(1)));
    let mut rig = routing_tokens(children);
    let tokens = [NEAR, FAR, FAR].map(|place| token(&mut rig, place));
    rig.server.set_user_data(tokens[1], 1).unwrap();
    assert_eq!(sees(&mut rig, tokens), [true, true, false]);
    let nodes = tokens.map(|token| rig.server.explain(rig.connection(ME), token).unwrap().node);
    assert_eq!(nodes, [Some("Grid"), Some("Predicate"), None]);
    let expected =
        NodeInfo::new("Children", 0).with_children([NodeInfo::new("Grid", 3), NodeInfo::new("Predicate", 3)]);
    assert_eq!(rig.server.graph_info().children.last(), Some(&expected));
}

#[test]
fn the_nodes_for_groups_and_for_one_connection_count_each_living_actor_once() {
    let mut rig = routing_tokens(ListNode::new());
    let [owned, listed, twice, dead] = [(); 4].map(|()| token(&mut rig, FAR));
    let (connection, server) = (rig.connection(ME), &mut rig.server);
    for actor in [owned, twice, dead] {
        server.set_owner(actor, connection).unwrap();
    }
    for actor in [listed, twice, dead] {
        server.set_listed(connection, actor, true).unwrap();
        (1..3).for_each(|group| server.add_to_group(actor, repgraph::GroupId(group)).unwrap());
    }
    server.despawn(dead).unwrap();
    assert_eq!(server.graph_info().children[1..3], [NodeInfo::new("Groups", 2), NodeInfo::new("ForConnection", 3)]);
}

#[test]
fn a_route_to_a_node_of_another_graph_is_refused() {
    let foreign = Graph::new(&schema()).add_node(ListNode::new());
    let error = Graph::new(&schema()).route::<Token>(foreign).unwrap_err();
    assert_eq!(error.to_string(), "that node was not added to this graph");
}

#[test]
fn a_query_finds_routed_hidden_and_attached_actors_and_no_dead_ones() {
    let mut rig = routing_tokens(ListNode::new());
    let [routed, hidden, attached, dead, elsewhere] = [NEAR, NEAR, FAR, NEAR, NEAR].map(|at| token(&mut rig, at));
    rig.server.set_hidden(hidden, true).unwrap();
    rig.server.attach(attached, routed).unwrap();
    rig.server.set_space(elsewhere, SpaceId(1)).unwrap();
    rig.tick();
    rig.server.despawn(dead).unwrap();
    assert_eq!(rig.server.query(SpaceId(0), Region::sphere(Vec3::ZERO, 10.0)), [routed, hidden, attached]);
    assert_eq!(rig.server.query(SpaceId(1), Region::cuboid(Vec3::NEG_INFINITY, Vec3::INFINITY)), [elsewhere]);
    for empty in [Region::sphere(NEAR, -1.0), Region::sphere(Vec3::NAN, 5.0), Region::cuboid(FAR, Vec3::ZERO)] {
        assert_eq!(rig.server.query(SpaceId(0), empty), []);
    }
}
