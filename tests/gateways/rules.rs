//! The game's own rules of sight run on its gateways. Leaving them out is an error, and never a leak.

use repgraph::gateway::{BusState, GatewayConfig};
use repgraph::graph::{Graph, ListNode};
use repgraph::{Result, Schema, Server, ServerConfig};

use crate::game::*;
use crate::rig::{Rig, assert_says};

fn hide_the_wounded(server: &mut Server) -> Result<()> {
    server.set_filter::<Soldier>(|view, actor| view.world().get(actor, Soldier::HEALTH) == Ok(100))
}

fn list_the_soldiers(server: &mut Server) -> Result<()> {
    let mut graph = Graph::new(server.world().schema());
    let list = graph.add_node(ListNode::new());
    graph.route::<Soldier>(list)?;
    server.set_driver(graph);
    Ok(())
}

fn rig_with(set_up: fn(&mut Server) -> Result<()>) -> Rig {
    let mut authority = Server::new(schema(), ServerConfig::default()).unwrap();
    set_up(&mut authority).unwrap();
    Rig::around(authority)
}

#[track_caller]
fn failure(rig: &Rig, gateway: usize) -> String {
    let BusState::Failed(error) = rig.state(gateway) else { panic!("it is {:?}", rig.state(gateway)) };
    error.to_string()
}

#[test]
fn a_set_up_that_spawns_is_an_error_and_no_phantom() {
    let spawns = |server: &mut Server| server.spawn(soldier(0.0)).map(drop);
    let spawns_and_despawns = |server: &mut Server| server.spawn(soldier(0.0)).and_then(|it| server.despawn(it));
    for set_up in [spawns, spawns_and_despawns] {
        let mut rig = rig_with(|_| Ok(()));
        let gateway = rig.add_gateway(GatewayConfig::new("own").set_up(schema(), set_up));
        assert_says(failure(&rig, gateway), "the set-up spawned or despawned actors");
    }
}

#[test]
fn one_function_sets_up_both_and_its_rules_see_the_whole_world() {
    let both = |server: &mut Server| hide_the_wounded(server).and_then(|()| list_the_soldiers(server));
    let mut rig = rig_with(both);
    let gateway = rig.add_gateway(GatewayConfig::new("own").set_up(schema(), both));
    let player = rig.join(gateway, 0.0);
    let [whole, wounded] = [100, 1].map(|health| rig.authority.spawn(Soldier { health, ..soldier(9_000.0) }).unwrap());
    rig.run(2);
    assert!(rig.holds(player, whole) && !rig.holds(player, wounded));
}

#[test]
fn a_gateway_that_lacks_a_filter_or_a_node_takes_no_player() {
    for (set_up, cause) in
        [(hide_the_wounded as fn(&mut _) -> _, "a filter on Soldier"), (list_the_soldiers, "other nodes")]
    {
        let mut rig = rig_with(set_up);
        let gateway = rig.add_gateway(GatewayConfig::new("stock"));
        assert_says(failure(&rig, gateway), cause);
        assert_says(rig.gateways[gateway].server.connect(rig.now.into()).unwrap_err(), "GatewayConfig::set_up");
        rig.tick();
        assert_eq!(rig.authority.gateways().count(), 0);
    }
}

#[test]
fn a_rule_that_is_changed_later_ends_the_players_before_it_could_be_broken() {
    let changes: [fn(&mut Server); 3] = [
        |server| server.set_filter::<Purse>(|_, _| false).unwrap(),
        |server| server.set_filter::<Soldier>(|_, _| false).unwrap(),
        |server| _ = server.driver_mut::<Graph>(),
    ];
    let both = |server: &mut Server| hide_the_wounded(server).and_then(|()| list_the_soldiers(server));
    for change in changes {
        let mut rig = rig_with(both);
        let gateway = rig.add_gateway(GatewayConfig::new("own").set_up(schema(), both));
        let player = rig.join(gateway, 0.0);
        change(&mut rig.authority);
        rig.authority.spawn(soldier(0.0)).unwrap();
        rig.run(5);
        assert_says(rig.ending(player), "the gateway has failed");
        assert!(!rig.players[player].events.iter().any(|event| matches!(event, repgraph::ClientEvent::Spawned(_))));
        assert_eq!(rig.endings().len(), 1);
    }
}

#[test]
fn a_gateway_must_lend_a_context_if_its_authority_does() {
    let mut rig = rig_with(hide_the_wounded);
    let gateway = rig.add_gateway(GatewayConfig::new("own").set_up(schema(), hide_the_wounded));
    rig.authority.tick_with(rig.now.into(), &"fog");
    rig.tick();
    assert_says(failure(&rig, gateway), "call tick_with here too");
}

#[test]
fn a_gateway_of_another_build_fails_even_if_only_its_tuning_differs() {
    let further = Schema::builder().class_with::<Soldier>(|settings| settings.cull_distance = 900.0);
    let further = calls(further.class::<Scroll>().class::<Purse>()).build().unwrap();
    let mut rig = rig_with(|_| Ok(()));
    let gateway = rig.add_gateway(GatewayConfig::new("own").set_up(further, |_| Ok(())));
    assert_says(failure(&rig, gateway), "run the same build on both");
}
